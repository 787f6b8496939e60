"""An ingest's steps in order: crawl, read, history, publish. The Prefect flow runs these same steps."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.crawl.plan import Plan, make_plan
from runlake.flows.crawl.sources import check_before_starting, check_sources
from runlake.flows.history import update
from runlake.flows.history.opening import Stored, open_stored
from runlake.flows.history.state import State
from runlake.flows.publish.advice import advice_on_runs
from runlake.flows.publish.commit import Change, publish
from runlake.flows.publish.result import IngestResult, closing_notes, receipt, retirement_notes, set_aside, summarise
from runlake.flows.publish.views import extras_digest, load_extras
from runlake.flows.read.batch import Batch, BatchResult
from runlake.flows.read.pool import WorkerDiedError
from runlake.flows.read.runner import Runner
from runlake.flows.read.status import Clock
from runlake.flows.upgrade import upgrade
from runlake.transforms.model.files import TransientError
from runlake.warehouse import catalog
from runlake.warehouse.checks import record_checks
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft, mend
from runlake.warehouse.snapshot.lock import writing
from runlake.warehouse.snapshot.store import CATALOG, Snapshot, Warehouse
from runlake.warehouse.snapshot.tidy import tidy

__all__ = ["IngestResult", "Observer", "changing", "ingest"]


class Observer:
    """Hears how an ingest is getting on. This one keeps it to itself."""

    def say(self, message: str) -> None:
        pass

    def progress(self, done: int, total: int) -> None:
        """Counts the folders and lone files to be read."""


def ingest(
    settings: Settings, runner: Runner | None = None, observer: Observer | None = None, repair: bool = False
) -> IngestResult:
    """Bring the warehouse up to date with the sources. With `repair`, check every stored file's checksum first."""
    warehouse = Warehouse(settings.warehouse)
    observer = observer or Observer()
    if warehouse.latest() is None:
        if not settings.sources:
            raise RunlakeError("Nothing to ingest: name a folder, or list `sources` in runlake.toml.")
        check_before_starting(settings)
    with changing(warehouse, settings, observer) as recovery, closing(runner or Runner()) as runner:
        result = _run_steps(settings, warehouse, runner, observer, repair)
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
    settings: Settings, warehouse: Warehouse, runner: Runner, observer: Observer, repair: bool
) -> IngestResult:
    started_at = time.time()
    previous = warehouse.latest()
    stored = open_stored(previous, repair)
    state = stored.state
    check_sources(settings, state)

    # 1. Crawl
    plan = runner.step("crawl", make_plan, settings, state)
    plan.notes += stored.notes
    if previous and not stored.notes and _is_current(previous, state, plan, settings, repair):
        record_checks(warehouse.root, plan.reached(settings.sources))
        return summarise(None, previous.path, plan, [])

    with Draft(warehouse, previous) as draft:
        # 2. Read
        read = _read(plan, draft, stored, Clock(plan.now, settings.live_seconds), runner, observer)

        # 3. History
        aside_before = set_aside(state.runs.values())
        removed = update.absorb(state, read.outcomes, plan.gone, plan.retired)
        extras, view_problems = load_extras(settings)
        new_problems = update.replace_problems(state, plan.problems + view_problems)
        change = Change(
            stored.sound, read.parts, {run.run_id for run in removed}, extras, extras_digest(settings), stored.holdings
        )
        aside_before |= set_aside(update.load_relatives(state, removed))
        update.link(state, change.rows_of(state.runs, draft))

        # 4. Publish
        result = summarise(draft.id, draft.path, plan, read.outcomes)
        result.advice += advice_on_runs(read.outcomes, state)
        change.receipt = receipt(result, settings, started_at)
        runner.step("publish", publish, draft, state, change, runner)
    record_checks(warehouse.root, plan.reached(settings.sources))
    result.problems += new_problems + [row for row in stored.losses if row["run_id"] not in change.replaced]
    retired = {run_id for outcome in read.outcomes for run_id, fate in outcome.fates.items() if fate == "retired"}
    result.notes += retirement_notes([*plan.retired, *(run for run in removed if run.run_id in retired)])
    result.notes += closing_notes(state, aside_before, settings)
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


def _read(plan: Plan, draft: Draft, stored: Stored, clock: Clock, runner: Runner, observer: Observer) -> BatchResult:
    """Return the outcomes in the order of the plan, however the batches finish."""
    snapshot = draft.previous.path if draft.previous else Path()
    batches = []
    for jobs in runner.split(plan.jobs):
        earlier = {record.run_id for job in jobs for record in job.earlier}
        batches.append(
            Batch(jobs, draft.id, draft.staging, snapshot, stored.holdings.among(stored.sound, earlier), clock)
        )
    read = BatchResult()
    observer.progress(0, len(plan.jobs))
    for finished in runner.read(batches):
        read += finished
        observer.progress(len(read.outcomes), len(plan.jobs))
    order = {job.key: position for position, job in enumerate(plan.jobs)}
    read.outcomes.sort(key=lambda outcome: order[outcome.claim.key])
    return read
