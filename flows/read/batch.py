"""Reading a batch of claims into new Parquet parts. This is the step that runs in workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from runlake.core import remote
from runlake.core.paths import relative
from runlake.flows.crawl.claims import failure, is_never_opened
from runlake.flows.crawl.plan import Task, problem_row
from runlake.flows.history import duplicates as twins
from runlake.flows.history.carry_over import Memory, patch, pruned_checkpoints, row_counts
from runlake.flows.history.identity import Heir, has_results, saves, succeed
from runlake.flows.history.state import ClaimRecord, RunRecord
from runlake.flows.publish.compaction import write_frames
from runlake.flows.read import describe
from runlake.transforms import frames
from runlake.transforms.model.files import TransientError
from runlake.transforms.model.problems import BEING_WRITTEN, Problem
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers import registry
from runlake.warehouse.snapshot.store import Part


@dataclass
class Batch:
    tasks: Sequence[Task]
    ingest_id: str
    staging: Path
    snapshot: Path | None
    parts: Sequence[Part]
    """The sound parts of `snapshot` that hold the tasks' earlier runs, listing only those."""
    now: float
    live_seconds: float
    last_attempt: bool = False
    """Whether a passing I/O error becomes a problem. Until then it fails the batch, which is tried again."""
    verdict: tuple[str, str] | None = None
    """A problem's code and message, for a claim that is known to bring down whatever reads it."""

    def halves(self) -> list["Batch"]:
        middle = len(self.tasks) // 2
        return [replace(self, tasks=self.tasks[:middle]), replace(self, tasks=self.tasks[middle:])]


@dataclass
class Outcome:
    """What replaces all that the warehouse knew of one claim."""

    key: str
    record: ClaimRecord
    runs: list[RunRecord]
    left: dict[str, str]
    """The `source_state` of earlier runs that keep their rows."""


@dataclass
class BatchResult:
    outcomes: list[Outcome] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    """New parts, and the slabs of the previous snapshot that still hold."""

    def __add__(self, other: "BatchResult") -> "BatchResult":
        return BatchResult(self.outcomes + other.outcomes, self.parts + other.parts)


def read_batch(batch: Batch) -> BatchResult:
    """Read and write a batch. A failure to write is raised; whatever a reader does costs only its own claim."""
    try:
        return _Work(batch).run()
    except OSError:
        raise
    except TransientError as error:
        if not batch.last_attempt or any(remote.is_url(task.record.location) for task in batch.tasks):
            raise
        verdict = ("io_error", f"could not be read, and is tried again at the next ingest: {error}")
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in polars and a reader's sys.exit are no Exception
        if batch.verdict:
            raise
        verdict = ("reader_failed", failure(registry().readers[batch.tasks[0].reader], error))
    if len(batch.tasks) == 1:
        return read_batch(replace(batch, verdict=verdict))
    return sum(map(read_batch, batch.halves()), BatchResult())


class _Work:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.memory = Memory(batch.snapshot, batch.parts)
        self.result = BatchResult()
        self.blocks: dict[str, list[frames.Block]] = {"episodes": [], "evaluations": [], "metrics": []}
        self.checkpoints: list[dict[str, Any]] = []
        self.configs: list[tuple[Any, ...]] = []
        self.attributes: list[tuple[Any, ...]] = []

    def run(self) -> BatchResult:
        objects = [file for task in self.batch.tasks if remote.is_s3(task.record.location) for file in task.files]
        try:
            remote.prefetch(
                remote.Entry(f.location, f.size, f.modified, f.stamp) for f in objects if not is_never_opened(f)
            )
        except remote.StoreError as error:
            raise TransientError(str(error)) from None
        self.result.outcomes = [self._read(task) for task in self.batch.tasks]
        write = partial(write_frames, self.batch.staging)
        for table, blocks in self.blocks.items():
            if blocks:
                self.result.parts.append(write(table, frames.stack(table, blocks), (block.run_id for block in blocks)))
        for table, frame in (
            ("checkpoints", frames.from_records("checkpoints", self.checkpoints)),
            ("configs", frames.from_rows("configs", self.configs)),
            ("run_attributes", frames.from_rows("run_attributes", self.attributes)),
        ):
            if frame.height:
                self.result.parts.append(write(table, [frame], frame["run_id"].unique()))
        return self.result

    def _read(self, task: Task) -> Outcome:
        location, zone = task.record.location, task.facts["time_zone"]
        recall = partial(self.memory.recall, [record.run_id for record in task.earlier])
        claim = Claim(location, task.files, ZoneInfo(zone) if zone else None, task.record.memo, recall)
        runs, problems = self._attempt(task.reader, claim)
        damaged = any(problem.severity == "error" or problem.code in (BEING_WRITTEN, "cut_off") for problem in problems)

        def saves_of(record: RunRecord) -> set[tuple[int, float]]:
            return saves((row["step"], row["created_at"]) for row in self.memory.checkpoints(record.run_id))

        heirs, left = succeed(task.key, runs, task.earlier, damaged, saves_of)
        owners = {file.location: heir.run_id for heir in heirs for file in heir.run.own_files}
        passing = any(problem.code in ("io_error", "worker_died") for problem in problems)
        # An object that is restored from an archive keeps its stamp.
        passing |= remote.is_url(location) and any(problem.code == "unreadable" for problem in problems)
        record = replace(task.record, memo=claim.memo, read_again_at=0.0 if passing else None)
        described = []
        for heir in heirs:
            own = [problem for problem in problems if owners.get(problem.location, heir.run_id) == heir.run_id]
            foreign = {place for place, owner in owners.items() if owner != heir.run_id}
            written_at = max((f.modified for f in task.files if f.fresh and f.location not in foreign), default=None)
            run_record, due = self._add(task, claim, heir, own, damaged, written_at)
            described.append(run_record)
            if due is not None:
                record.read_again_at = min(due, due if record.read_again_at is None else record.read_again_at)
        return Outcome(task.key, record, described, left)

    def _attempt(self, reader_name: str, claim: Claim) -> tuple[list[Run], list[Problem]]:
        reader = registry().readers[reader_name]
        for file in claim.files:
            file.problems.clear()
        runs: list[Run] = []
        verdict = self.batch.verdict
        if verdict is None:
            try:
                runs = list(reader.read(claim))
            except TransientError:
                raise
            except Exception as error:
                verdict = ("reader_failed", failure(reader, error))
        problems = list(dict.fromkeys(problem for file in claim.files for problem in file.problems))
        if verdict:
            problems.append(Problem(claim.location, None, "error", *verdict))
            claim.memo = {}
        return runs or ([Run(claim.name)] if problems else []), problems

    def _add(
        self, task: Task, claim: Claim, heir: Heir, problems: list[Problem], damaged: bool, written_at: float | None
    ) -> tuple[RunRecord, float | None]:
        """Queue a run's rows. Return its record, and when its status must be decided again."""
        run_id, run, earlier, bereft = heir
        source = task.record.source
        path = relative(claim.location, source)
        patched = False
        if earlier and (damaged or bereft) and (task.files_changed or earlier.patched or self.batch.verdict):
            patched = patch(run, earlier, self.memory)
        row, as_read = describe.describe(run, task.facts, problems, claim.location)

        checkpoints = self._checkpoints(task, heir, claim.lone, damaged)
        results = has_results(run) or bool(checkpoints)
        status, due = describe.status(run, results, problems, written_at, self.batch.now, self.batch.live_seconds)
        row |= {"run_id": run_id, "source": source, "path": path, "framework": task.reader, "status": status}
        row |= {"source_state": "present", "ingest_id": self.batch.ingest_id}
        if status == "running":
            row["ended_at"] = None
        elif patched:
            message = "keeps what an earlier ingest read from a file that is gone or damaged now"
            problems.append(Problem(claim.location, None, "warning" if bereft else "info", "remembered", message))

        self.checkpoints += checkpoints
        self.configs += [(run_id, key, *setting) for key, setting in run.settings.items()]
        self.attributes += [(run_id, *key, value) for key, value in run.attributes.items()]
        self.blocks["episodes"] += frames.episode_blocks(run_id, run.episodes)
        self.blocks["evaluations"] += [frames.Block(run_id, rows) for rows in run.evaluations]
        self.blocks["metrics"] += [frames.Block(run_id, rows) for rows in run.metrics]
        self.result.parts += self._slabs(run_id, run)
        counts = row_counts(run) | {"checkpoints": len(checkpoints), "configs": len(run.settings)}
        rows = [problem_row(problem, source, run_id) for problem in problems]
        likeness = twins.likeness(run, max((file.modified for file in task.files), default=0.0))
        ruled = len(task.facts) + len(task.facts.get("labels", ()))
        return RunRecord(row, task.key, run.marks, counts, likeness, ruled, run.parent, as_read, patched, rows), due

    def _checkpoints(self, task: Task, heir: Heir, lone: bool, damaged: bool) -> list[dict[str, Any]]:
        run_id, run, earlier, _ = heir
        source = task.record.source
        from_source = partial(describe.checkpoint_path, run_path=relative(task.record.location, source), lone=lone)
        rows = [frames.checkpoint_record(run_id, save) | {"path": from_source(save.path)} for save in run.checkpoints]
        if not (earlier and earlier.counts.get("checkpoints")):
            return rows
        rebased = partial(describe.checkpoint_path, run_path=relative(earlier.row["source"], source), lone=lone)
        stored = [row | {"path": rebased(row["path"])} for row in self.memory.checkpoints(earlier.run_id)]
        if not (task.files_changed or damaged):  # then it is the reader that has changed its mind
            stored = [row for row in stored if row["remembered"]]
        taken = {from_source(path) for save in run.checkpoints for path in (save.path, *save.other_paths)}
        on_disk = {relative(file.location, source) for file in task.files}
        return [
            row | {"run_id": run_id} for row in pruned_checkpoints(rows, stored, taken, on_disk, run.started_at)
        ] + rows

    def _slabs(self, run_id: str, run: Run) -> Iterator[Part]:
        stored = self.memory.slabs([run_id]) if run.slabs else {}
        for slab in run.slabs:
            if slab.key in stored:
                yield stored.pop(slab.key)
            else:
                groups = frames.stack("metrics", [frames.Block(run_id, slab.load())])
                yield write_frames(self.batch.staging, "metrics", groups, [run_id], slab.key)
