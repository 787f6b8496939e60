"""An ingest's steps in order: crawl, read changed runs in batches, audit, publish. Prefect runs these same steps."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import duckdb

from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.crawl.plan import Plan, Task, make_plan
from runlake.flows.crawl.sources import check_sources
from runlake.flows.history.state import ProblemRow, RunRecord, State, load_state
from runlake.flows.publish.commit import WHOLE, extras_digest, load_extras, publish
from runlake.flows.read.batch import Batch, BatchResult
from runlake.flows.read.pool import Runner, WorkerDiedError
from runlake.transforms.model.files import TransientError
from runlake.warehouse import catalog
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.lock import writing
from runlake.warehouse.snapshot.store import CATALOG, Part, Snapshot, Warehouse
from runlake.warehouse.snapshot.tidy import tidy


@dataclass
class IngestResult:
    """What an ingest did."""

    ingest_id: str | None
    """None if nothing had changed, so that nothing was published."""
    snapshot: Path
    runs_read: int = 0
    runs_unchanged: int = 0
    runs_failed: int = 0
    runs_missing: int = 0
    """Runs that were on disk at the last ingest and are not now."""
    frameworks: dict[str, int] = field(default_factory=dict)
    """The runs found in these sources, by framework."""
    problems: list[ProblemRow] = field(default_factory=list)
    """The rows of `problems` for what was read this time."""
    notes: list[str] = field(default_factory=list)

    @property
    def has_errors(self) -> bool:
        return any(problem["severity"] == "error" for problem in self.problems)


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
        check_sources(settings, State())  # so that a mistyped path leaves no warehouse behind
    with changing(warehouse, settings, observer), closing(runner or Runner()) as runner:
        return _ingest(settings, warehouse, runner, observer, repair)


@contextmanager
def changing(warehouse: Warehouse, settings: Settings, observer: Observer) -> Iterator[None]:
    """Hold the writer's lock, tidy up, and give the faults of a disk or a store as one clear error."""
    try:
        with writing(warehouse, settings.lock_wait_seconds, observer.say):
            tidy(warehouse, settings.grace_seconds)  # first, since it may be what frees a full disk
            yield
            tidy(warehouse, settings.grace_seconds)
    except (OSError, TransientError, WorkerDiedError, duckdb.IOException, duckdb.TransactionException) as error:
        raise RunlakeError(f"Nothing was published to {warehouse.root}: {error}") from error


def _ingest(settings: Settings, warehouse: Warehouse, runner: Runner, observer: Observer, repair: bool) -> IngestResult:
    started_at = time.time()
    previous = warehouse.latest()
    state = load_state(previous)
    check_sources(settings, state)
    faults = integrity.damaged_parts(previous, thorough=repair) if previous else {}
    sound = [part for part in previous.parts if part.path not in faults] if previous else []
    damaged = [part for part in previous.parts if part.path in faults] if previous else []
    losses = _note_losses(state, damaged)

    plan = make_plan(settings, state)
    plan.notes += [
        f"The warehouse's file {path} was damaged ({fault}), and is replaced." for path, fault in faults.items()
    ]
    standing = [row for row in state.problems if row["code"] != "user_view"]
    if (
        previous
        and not (plan.tasks or plan.gone or damaged or state.rebuilt or (repair and integrity.verify(previous)))
        and sorted(map(repr, plan.problems)) == sorted(map(repr, standing))
        and state.views_digest == extras_digest(settings)
        and catalog.is_up_to_date(previous)
        and (previous.path / CATALOG).exists()
    ):
        return _result(None, previous, plan, [], [])

    with Draft(warehouse, previous) as draft:
        batches = [_batch(tasks, draft, sound, plan.now, settings) for tasks in runner.split(plan.tasks)]
        read = BatchResult()
        observer.progress(0, len(plan.tasks))
        for finished in runner.read(batches):
            read.outcomes += finished.outcomes
            read.parts += finished.parts
            observer.progress(len(read.outcomes), len(plan.tasks))
        aside = _set_aside(state)
        stale = _absorb(state, plan, read)

        state.views_digest = extras_digest(settings)
        extras, view_problems = load_extras(settings)
        new_problems = [row for row in (*plan.problems, *view_problems) if row not in state.problems]
        new_problems += [row for row in losses if row["run_id"] not in stale]
        state.problems = plan.problems + view_problems
        records = [record for outcome in read.outcomes for record in outcome.runs]
        result = _result(draft.id, draft, plan, records, new_problems)
        receipt = vars(result) | {"started_at": started_at, "ended_at": time.time(), "version": version("runlake")}
        receipt["sources"] = json.dumps(settings.sources, ensure_ascii=False)
        publish(draft, state, sound, read.parts, stale, extras, receipt, runner)
    reasons = Counter(reason for run_id, reason in _set_aside(state).items() if run_id not in aside)
    result.notes += [f"Now left out of comparisons, as {reason}: {count}." for reason, count in reasons.items()]
    environments = {record.row["environment"] for record in state.runs.values()}
    unknown = sorted(settings.reference_scores.keys() - environments)
    result.notes += [f"reference_scores names {name!r}, which is no run's environment." for name in unknown]
    return result


def _set_aside(state: State) -> dict[str, str]:
    """Return why each run that cross-run views do not use any more was set aside."""
    rows = [record.row for record in state.runs.values()]
    copies = {row["run_id"]: "copied or moved runs (see duplicate_of)" for row in rows if row.get("duplicate_of")}
    taken = "runs whose folder a new training took (source_state 'overwritten')"
    return copies | {row["run_id"]: taken for row in rows if row["source_state"] == "overwritten"}


def _note_losses(state: State, damaged: Sequence[Part]) -> list[ProblemRow]:
    """Have the runs of damaged parts read again. Those that cannot be keep the problem that says what they lost."""
    losses = []
    for part in damaged:
        for record in (state.runs[run_id] for run_id in part.runs if part.table not in WHOLE):
            state.claims[record.claim].reading_digest = ""
            message = (
                f"its rows in {part.table} were in a damaged file of the warehouse; ingest its source to restore them"
            )
            place = {name: record.row[name] for name in ("source", "path", "run_id")}
            record.problems.append(place | {"line": None, "severity": "error", "code": "rows_lost", "message": message})
            losses.append(record.problems[-1])
    return losses


def _batch(tasks: Sequence[Task], draft: Draft, sound: Sequence[Part], now: float, settings: Settings) -> Batch:
    earlier = {record.run_id for task in tasks for record in task.earlier}
    parts = [
        part._replace(runs=runs) for part in sound if earlier and (runs := sorted(earlier.intersection(part.runs)))
    ]
    snapshot = draft.previous.path if draft.previous else None
    return Batch(tasks, draft.id, draft.staging, snapshot, parts, now, settings.live_seconds)


def _absorb(state: State, plan: Plan, read: BatchResult) -> set[str]:
    """Bring the state up to date. Return the runs whose stored rows are replaced."""
    stale = set()
    for record in plan.gone:
        record.row["source_state"] = "missing"
        state.claims[record.claim].reading_digest = ""  # a disk that comes back has the same files as before
    outcomes = {outcome.key: outcome for outcome in read.outcomes}
    for task in plan.tasks:
        outcome = outcomes[task.key]
        for record in task.earlier:
            state.claims.pop(record.claim, None)
            if record.run_id in outcome.left:
                record.row["source_state"], record.claim = outcome.left[record.run_id], task.key
            else:
                stale.add(record.run_id)
                del state.runs[record.run_id]
        state.claims[task.key] = outcome.record
        state.runs.update((record.run_id, record) for record in outcome.runs)
    for record in state.runs.values():
        if record.row["status"] == "running" and record.row["source_state"] != "present":
            record.row["status"] = "stopped" if record.row["source_state"] == "overwritten" else "unknown"
    return stale


def _result(
    ingest_id: str | None, at: Snapshot | Draft, plan: Plan, read: Sequence[RunRecord], problems: list[ProblemRow]
) -> IngestResult:
    troubled = sum(record.has_errors for record in plan.unchanged)
    standing = f"Something is still unreadable in {troubled} of the unchanged runs: the problems table says what."
    return IngestResult(
        ingest_id,
        at.path,
        runs_read=len(read),
        runs_unchanged=len(plan.unchanged),
        runs_failed=sum(record.has_errors for record in read),
        runs_missing=len(plan.gone),
        frameworks=dict(Counter(record.row["framework"] for record in (*read, *plan.unchanged)).most_common()),
        problems=[*(problem for record in read for problem in record.problems), *problems],
        notes=plan.notes + [standing] * bool(troubled),
    )
