"""An ingest's steps in order: crawl, read, history, publish. The Prefect flow runs these same steps."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb
import numpy.ma  # noqa: F401  # before polars, which would otherwise look it up anew for each column

from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.caller import IngestResult, Observer
from runlake.flows.crawl.jobs import ReadJob
from runlake.flows.crawl.plan import Plan, make_plan
from runlake.flows.crawl.sources import check_before_starting, check_sources
from runlake.flows.history import update
from runlake.flows.history.holdings import FILE_ROWS
from runlake.flows.history.linking import link_changed
from runlake.flows.history.opening import open_stored
from runlake.flows.history.state import State
from runlake.flows.publish.advice import advice_on_runs
from runlake.flows.publish.commit import Change, publish
from runlake.flows.publish.result import closing_notes, receipt, retirement_notes, set_aside, summarise
from runlake.flows.publish.views import extras_digest, load_extras
from runlake.flows.read.batch import Batch
from runlake.flows.read.pool import WorkerDiedError
from runlake.flows.read.runner import Runner
from runlake.flows.read.status import Clock
from runlake.flows.read.tally import Tally
from runlake.flows.remember import remember
from runlake.flows.unchanged import Listed
from runlake.flows.upgrade import upgrade
from runlake.transforms.model.files import TransientError
from runlake.warehouse import catalog
from runlake.warehouse.checks import record_checks
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft, mend
from runlake.warehouse.snapshot.lock import writing
from runlake.warehouse.snapshot.store import CATALOG, Extras, Snapshot, Warehouse
from runlake.warehouse.snapshot.tidy import tidy

__all__ = ["IngestResult", "Observer", "changing", "ingest"]


def ingest(
    settings: Settings,
    runner: Runner | None = None,
    observer: Observer | None = None,
    repair: bool = False,
    listed: Listed | None = None,
) -> IngestResult:
    """Bring the warehouse up to date with the sources. With `repair`, check every stored file's checksum first."""
    warehouse = Warehouse(settings.warehouse)
    observer = observer or Observer()
    if warehouse.latest() is None:
        if not settings.sources:
            raise RunlakeError("Nothing to ingest: name a folder, or list `sources` in runlake.toml.")
        check_before_starting(settings)
    with changing(warehouse, settings, observer) as recovery, closing(runner or Runner()) as runner:
        result = _run_steps(settings, warehouse, runner, observer, repair, listed)
    result.notes += recovery
    return result


@contextmanager
def changing(warehouse: Warehouse, settings: Settings, observer: Observer) -> Iterator[list[str]]:
    """Hold the writer's lock, tidy up, recover, upgrade an older format, and give any fault of a disk as one error.

    It lends the sentences that say what was recovered. If the change fails, the observer hears them instead.
    """
    recovery: list[str] = []
    try:
        with writing(warehouse, settings.lock_wait_seconds, observer.say):
            found = warehouse.latest()
            tidy(warehouse, settings.grace_seconds)  # before any write, since it may be what frees a full disk
            if found and (recovery := found.recovery):
                mend(found)
            if upgraded := upgrade(warehouse):
                observer.say(upgraded)
                tidy(warehouse, settings.grace_seconds)  # the old snapshots may hold secrets
            yield recovery
            recovery = []
            tidy(warehouse, settings.grace_seconds)
    except (OSError, TransientError, WorkerDiedError, duckdb.IOException, duckdb.TransactionException) as error:
        raise RunlakeError(f"Nothing was published to {warehouse.root}: {error}") from error
    finally:
        for sentence in recovery:
            observer.say(sentence)


def _run_steps(
    settings: Settings, warehouse: Warehouse, runner: Runner, observer: Observer, repair: bool, listed: Listed | None
) -> IngestResult:
    started_at = time.time()
    previous = warehouse.latest()
    stored = open_stored(previous, repair)
    state = stored.state
    check_sources(settings, state)

    # 1. Crawl
    listing = listed.listing if listed and previous and listed.snapshot == previous.id else None
    plan = runner.step("crawl", make_plan, settings, state, None if repair or stored.notes else previous, listing)
    plan.notes += stored.notes
    if previous and not stored.notes and _is_current(previous, state, plan, settings, repair):
        record_checks(warehouse.root, plan.reached(settings.sources))
        remember(settings, plan, previous)
        return summarise(None, previous.path, plan, Tally())

    with Draft(warehouse, previous) as draft:
        aside_before = set_aside(state.runs.values())
        change = Change(stored.sound, [], set(), Extras({}, {}), extras_digest(settings), stored.holdings, stored.tags)

        # 2. Read
        read = _read(plan, draft, state, change, Clock(plan.now, settings.live_seconds), runner, observer)
        change.extras, view_problems = load_extras(settings, partial(change.likely_columns, draft))

        # 3. History
        update.note_unfound(state, plan.gone, plan.retired)
        change.replaced.update(record.run_id for record in plan.retired)
        new_problems = update.replace_problems(state, plan.problems + view_problems)
        state.save(draft.staging)
        link_changed(state, partial(change.rows_of, draft=draft), draft.staging)
        plan.notes += change.tags.hand_over(state, read.successors)

        # 4. Publish
        result = summarise(draft.id, draft.path, plan, read)
        result.advice += advice_on_runs(read, state)
        result.notes += retirement_notes([*plan.retired, *read.retired])
        result.notes += closing_notes(state, aside_before, settings)
        change.receipt = receipt(result, settings, started_at)
        runner.step("publish", publish, draft, state, change, runner)
    record_checks(warehouse.root, plan.reached(settings.sources))
    with suppress(OSError):  # the snapshot is published, whatever becomes of the cache
        remember(settings, plan, warehouse.current())
    result.problems += new_problems + [row for row in stored.losses if row["run_id"] not in change.replaced]
    return result


def _is_current(snapshot: Snapshot, state: State, plan: Plan, settings: Settings, repair: bool) -> bool:
    """Whether a new snapshot would hold the same."""
    if plan.jobs or plan.gone or plan.retired or (repair and integrity.verify(snapshot)):
        return False
    standing = [row for row in state.problems if row["code"] != "user_view"]
    if sorted(map(repr, plan.problems)) != sorted(map(repr, standing)):
        return False
    same_views = snapshot.manifest.extras_digest == extras_digest(settings) and catalog.is_up_to_date(snapshot)
    return same_views and (snapshot.path / CATALOG).exists()


def _read(
    plan: Plan, draft: Draft, state: State, change: Change, clock: Clock, runner: Runner, observer: Observer
) -> Tally:
    """Read the plan's jobs into the state and the change. The tally is in their order, however the batches finish."""
    snapshot = draft.previous.path if draft.previous else Path()

    def batch_of(jobs: list[ReadJob]) -> Batch:
        parts = change.holdings.among(change.stored, [record.run_id for job in jobs for record in job.earlier])
        return Batch(jobs, draft.id, draft.staging, snapshot, parts, clock)

    batches = map(batch_of, runner.split(plan.jobs, len(plan.jobs), plan.bytes_to_read))
    tallies, done = {}, 0
    observer.progress(done, len(plan.jobs))
    for number, finished in runner.read(batches, draft.prepare_catalog):
        draft.flush_early(finished.parts)
        for edit in finished.edits:
            state.replace(edit, draft.staging)
        change.new = change.holdings.move_lists([*change.new, *finished.parts], draft.staging, FILE_ROWS)
        change.replaced.update(finished.replaced)
        tallies[number] = finished.tallies
        done += sum(tally.claims for tally in finished.tallies)
        observer.progress(done, len(plan.jobs))
    whole = Tally()
    for number in sorted(tallies):
        for tally in tallies[number]:
            whole.add(tally)
    return whole
