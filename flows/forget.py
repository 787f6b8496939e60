"""Removing runs from the warehouse. Nothing else ever does."""

from collections.abc import Collection

from runlake.core.config import Settings
from runlake.flows.history.state import load_state
from runlake.flows.ingest import Observer, changing
from runlake.flows.publish.commit import publish
from runlake.flows.read.pool import Runner
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import Warehouse


def forget(settings: Settings, run_ids: Collection[str], observer: Observer) -> None:
    """Publish a snapshot without these runs. One whose files are still there comes back when they are ingested."""
    warehouse = Warehouse(settings.warehouse)
    warehouse.current()
    with changing(warehouse, settings, observer):
        previous = warehouse.current()
        state = load_state(previous)
        touched = {state.runs.pop(run_id).claim for run_id in state.runs.keys() & run_ids}
        remaining = state.runs_by_claim()
        for key in touched:
            if key in remaining:
                state.claims[key].reading_digest = ""
            else:
                del state.claims[key]
        with Draft(warehouse, previous) as draft:
            publish(draft, state, previous.parts, [], set(run_ids), previous.extras, None, Runner())
