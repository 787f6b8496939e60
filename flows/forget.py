"""Removing runs from the warehouse. Nothing else ever does."""

from collections.abc import Collection

from runlake.flows.ingest import Observer, changing
from runlake.flows.publish import publish
from runlake.flows.runner import Runner
from runlake.flows.settings import Settings
from runlake.flows.state import load_state
from runlake.warehouse.commit import Draft
from runlake.warehouse.store import Warehouse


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
