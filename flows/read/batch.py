"""Reading a batch of claims into new Parquet parts. This is the step that runs in workers."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runlake.core import storage
from runlake.flows.crawl.claims import failure
from runlake.flows.crawl.jobs import ReadJob
from runlake.flows.history.columns import Edit
from runlake.flows.history.stored import StoredRows
from runlake.flows.history.update import Outcome, as_edit
from runlake.flows.read.job import Refusal, Worksite, read_jobs
from runlake.flows.read.parts import NewParts
from runlake.flows.read.status import Clock
from runlake.flows.read.tally import Tally
from runlake.transforms.model.files import TransientError
from runlake.transforms.readers import is_never_opened, registry
from runlake.warehouse.snapshot.store import Part

HELD_RUNS = 4096
"""A batch is cut by its bytes, and one small table may hold thousands of runs. So many are written out at a time."""
BYTES_TOGETHER = 1 << 20
"""Claims of so many bytes in all are read in lockstep."""


@dataclass
class Batch:
    jobs: Sequence[ReadJob]
    ingest_id: str
    staging: Path
    snapshot: Path
    parts: Sequence[Part]
    """The sound parts of `snapshot` that hold the jobs' earlier runs, listing only those."""
    clock: Clock
    last_attempt: bool = False
    """Whether a transient I/O error becomes a problem. Until then it fails the batch, which is tried again."""
    refusal: Refusal | None = None
    """Given for a lone claim that is known to bring down whatever reads it."""

    def halves(self) -> list["Batch"]:
        middle = len(self.jobs) // 2
        return [replace(self, jobs=self.jobs[:middle]), replace(self, jobs=self.jobs[middle:])]


@dataclass
class BatchResult:
    edits: list[Edit] = field(default_factory=list)
    """The records, as columns."""
    parts: list[Part] = field(default_factory=list)
    """New parts, and the segments of the previous snapshot that still hold."""
    replaced: list[str] = field(default_factory=list)
    """The ids of the runs whose stored rows leave."""
    tallies: list[Tally] = field(default_factory=list)

    def __add__(self, other: "BatchResult") -> "BatchResult":
        return BatchResult(*(mine + vars(other)[name] for name, mine in vars(self).items()))


def read_batch(batch: Batch) -> BatchResult:
    """Read and write a batch. A failure to write is raised; whatever a reader does costs only its own claim."""
    try:
        return _read_and_write(batch)
    except OSError:
        raise
    except TransientError as error:
        if not batch.last_attempt or any(storage.is_url(job.claim.location) for job in batch.jobs):
            raise
        refusal = Refusal("io_error", f"could not be read, and is tried again at the next ingest: {error}")
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in polars and a reader's sys.exit are no Exception
        if batch.refusal or type(error).__name__ == "TerminationSignal":  # what Prefect makes of SIGTERM
            raise
        refusal = Refusal("reader_failed", failure(registry().readers[batch.jobs[0].reader], error))
    if len(batch.jobs) == 1:
        return read_batch(replace(batch, refusal=refusal))
    return sum(map(read_batch, batch.halves()), BatchResult())


def _read_and_write(batch: Batch) -> BatchResult:
    _prefetch(batch.jobs)
    stored = StoredRows(batch.parts, lambda part: batch.snapshot / part.path)
    # One reader at a time: for small runs, taking turns costs an eighth more, in fetching each reader's code again.
    waiting = deque(sorted(batch.jobs, key=lambda job: job.reader))
    result = BatchResult()
    while waiting:
        with NewParts(batch.staging, stored) as parts:
            site = Worksite(stored, parts, batch.ingest_id, batch.clock, batch.refusal)
            by_key: dict[str, Outcome] = {}
            run_count = 0
            while waiting and run_count < HELD_RUNS:
                outcomes = read_jobs(_take_some(waiting), site)
                by_key |= outcomes
                run_count += sum(len(outcome.runs) for outcome in outcomes.values())
            result += _written([job for job in batch.jobs if job.key in by_key], by_key, site)
    return result


def _take_some(waiting: deque[ReadJob]) -> list[ReadJob]:
    """Take the next job, and as many more as are small enough to be read together."""
    jobs = [waiting.popleft()]
    size = jobs[0].size
    while waiting and (size := size + waiting[0].size) < BYTES_TOGETHER:
        jobs.append(waiting.popleft())
    return jobs


def _written(jobs: Sequence[ReadJob], by_key: Mapping[str, Outcome], site: Worksite) -> BatchResult:
    outcomes = [by_key[job.key] for job in jobs]
    earlier = {record.run_id: record for job in jobs for record in job.earlier}
    claims = {key: changes.claim for job in jobs for key, changes in job.changes.items()}
    edit, replaced = as_edit(outcomes, earlier, claims)
    return BatchResult([edit], site.parts.write(), [run.run_id for run in replaced], [Tally.of(outcomes, replaced)])


def _prefetch(jobs: Sequence[ReadJob]) -> None:
    objects = [file for job in jobs if storage.is_s3(job.claim.location) for file in job.claim.files]
    try:
        storage.prefetch(
            storage.StoredObject(f.location, f.size, f.modified, f.stamp) for f in objects if not is_never_opened(f)
        )
    except storage.StoreError as error:
        raise TransientError(str(error)) from None
