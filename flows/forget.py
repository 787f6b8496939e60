"""Removing runs from the warehouse. Nothing else ever does."""

from collections.abc import Collection

from runlake.core.config import Settings
from runlake.flows.history import update
from runlake.flows.history.state import load_state
from runlake.flows.ingest import Observer, changing
from runlake.flows.publish.commit import Change, publish
from runlake.flows.read.runner import Runner
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import Warehouse


def forget(settings: Settings, run_ids: Collection[str], observer: Observer) -> None:
    """Publish a snapshot without these runs. One whose files are still there comes back when they are ingested."""
    warehouse = Warehouse(settings.warehouse)
    warehouse.current()
    with changing(warehouse, settings, observer):
        previous = warehouse.current()
        state = load_state(previous)
        update.forget(state, run_ids)
        with Draft(warehouse, previous) as draft:
            publish(draft, state, Change(previous.parts, [], set(run_ids), previous.extras), Runner())
