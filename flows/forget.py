"""Removing runs from the warehouse. Nothing else ever does."""

from collections.abc import Collection
from functools import partial

from runlake.core.config import Settings
from runlake.flows.history import update
from runlake.flows.history.linking import link_changed
from runlake.flows.history.opening import open_stored
from runlake.flows.ingest import Observer, changing
from runlake.flows.publish.commit import Change, publish
from runlake.flows.read.runner import Runner
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import Warehouse


def forget(settings: Settings, run_ids: Collection[str], observer: Observer) -> None:
    """Publish a snapshot without these runs. One whose files are still there comes back when they are ingested."""
    warehouse = Warehouse(settings.warehouse)
    warehouse.current()
    with changing(warehouse, settings, observer) as recovery:
        previous = warehouse.current()
        stored = open_stored(previous)
        update.forget(stored.state, run_ids)
        change = Change(
            stored.sound,
            [],
            set(run_ids),
            previous.extras,
            previous.manifest.extras_digest,
            stored.holdings,
            stored.tags,
        )
        with Draft(warehouse, previous) as draft:
            stored.state.save(draft.staging)
            link_changed(stored.state, partial(change.rows_of, draft=draft), draft.staging)
            recovery += stored.tags.notes + stored.tags.hand_over(stored.state, {})
            publish(draft, stored.state, change, Runner())
    for sentence in recovery:
        observer.say(sentence)
