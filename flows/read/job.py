"""One claim's way through a worker: its reader gives runs, history identifies them, and their rows are queued."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from runlake.core import storage
from runlake.core.paths import relative, within
from runlake.flows.crawl.claims import failure
from runlake.flows.crawl.plan import ReadJob
from runlake.flows.history.carry_over import carry_over, row_counts
from runlake.flows.history.duplicates import series_digest
from runlake.flows.history.identity import Match, has_results, identify
from runlake.flows.history.state import ClaimRecord, RunRecord, problem_row
from runlake.flows.history.stored import StoredRows
from runlake.flows.history.update import Outcome
from runlake.flows.read.checkpoints import checkpoint_rows
from runlake.flows.read.describe import describe
from runlake.flows.read.parts import NewParts
from runlake.flows.read.status import Clock, decide_status
from runlake.transforms.model.files import TransientError
from runlake.transforms.model.problems import BEING_WRITTEN, Problem
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers import registry


class Refusal(NamedTuple):
    """The problem that a claim gets in place of being read."""

    code: str
    message: str


@dataclass
class Reading:
    """What a reader made of a claim."""

    claim: Claim
    runs: list[Run]
    problems: list[Problem]
    damaged: bool
    """Whether a file could not be read whole."""


class Worksite(NamedTuple):
    """What the jobs of one batch share."""

    stored: StoredRows
    parts: NewParts
    ingest_id: str
    clock: Clock
    refusal: Refusal | None


def read_job(job: ReadJob, site: Worksite) -> Outcome:
    reading = _run_reader(job, site.stored, site.refusal)
    matches, left_behind = identify(job.key, reading.runs, job.earlier, reading.damaged, site.stored.saves)
    owners = {file.location: match.run_id for match in matches for file in match.run.own_files}
    records = []
    due_times = [0.0] if _may_pass(reading) else []
    for match in matches:
        others_files = {location for location, owner in owners.items() if owner != match.run_id}
        record, due = _add_run(job, match, reading, others_files, site)
        records.append(record)
        if due is not None:
            due_times.append(due)
    claim = _claim_record(job, reading.claim.memo, min(due_times, default=None))
    return Outcome(job.key, claim, records, [earlier.run_id for earlier in job.earlier], left_behind)


def _run_reader(job: ReadJob, stored: StoredRows, refusal: Refusal | None) -> Reading:
    """The reader gets copies of the files, so that each attempt reports its own problems."""
    reader = registry().readers[job.reader]
    files = [replace(file, problems=[]) for file in job.claim.files]
    claim = replace(job.claim, files=files, recall=partial(stored.recall, [record.run_id for record in job.earlier]))
    runs: list[Run] = []
    if refusal is None:
        try:
            runs = list(reader.read(claim))
        except TransientError:
            raise
        except Exception as error:
            refusal = Refusal("reader_failed", failure(reader, error))
    problems = list(dict.fromkeys(problem for file in files for problem in file.problems))
    if refusal:
        problems.append(Problem(claim.location, None, "error", *refusal))
        claim.memo = {}
    if problems and not runs:
        runs = [Run(claim.name)]  # a broken run is listed too
    damaged = any(problem.severity == "error" or problem.code in (BEING_WRITTEN, "cut_off") for problem in problems)
    return Reading(claim, runs, problems, damaged)


def _add_run(
    job: ReadJob, match: Match, reading: Reading, others_files: set[str], site: Worksite
) -> tuple[RunRecord, float | None]:
    """Queue a run's rows. Return its record, and when its status must be decided again."""
    run_id, run, location = match.run_id, match.run, job.claim.location
    problems = [problem for problem in reading.problems if problem.location not in others_files]
    carried_over = _keep_what_was_known(job, match, reading.damaged, site)
    row, as_read = describe(run, job.facts, problems, location)
    checkpoints = checkpoint_rows(job, match, reading.damaged, site.stored)
    site.parts.add(run_id, run, checkpoints)

    fresh = [file.modified for file in reading.claim.files if file.fresh and file.location not in others_files]
    results = has_results(run) or bool(checkpoints)
    status, due = decide_status(run, results, problems, max(fresh, default=None), site.clock)
    if status == "running":
        row["ended_at"] = None
    elif carried_over:
        message = "keeps what an earlier ingest read from a file that is gone or damaged now"
        problems.append(Problem(location, None, "warning" if match.start_file_gone else "info", "remembered", message))

    row |= {"run_id": run_id, "framework": job.reader, "status": status, "ingest_id": site.ingest_id}
    row |= {"source": job.source, "path": relative(location, job.source), "source_state": "present"}
    record = RunRecord(
        row=row,
        claim=job.key,
        fingerprints=run.marks,
        counts=row_counts(run) | {"checkpoints": len(checkpoints), "configs": len(run.settings)},
        digest=series_digest(run, max((file.modified for file in job.claim.files), default=0.0)),
        rule_count=job.facts.weight,
        parent=run.parent,
        as_read=as_read,
        carried_over=carried_over,
        problems=[problem_row(problem, job.source, run_id) for problem in problems],
    )
    return record, due


def _keep_what_was_known(job: ReadJob, match: Match, damaged: bool, site: Worksite) -> bool:
    if match.earlier is None or not (damaged or match.start_file_gone):
        return False
    # If the files are as they were, fewer rows mean that the reader has changed its mind.
    files_at_fault = job.files_changed or match.earlier.carried_over or site.refusal is not None
    return files_at_fault and carry_over(match.run, match.earlier, site.stored)


def _may_pass(reading: Reading) -> bool:
    """Whether a problem may go with no change to the files."""
    codes = {problem.code for problem in reading.problems}
    archived = "unreadable" in codes and storage.is_url(reading.claim.location)  # a restored object keeps its stamp
    return archived or "io_error" in codes or "worker_died" in codes


def _claim_record(job: ReadJob, resume_state: dict[str, Any], read_again_at: float | None) -> ClaimRecord:
    location = job.claim.location
    paths = [file.location for file in job.claim.files]
    names = [f"~{path[len(location) :]}" if within(path, location) else path for path in paths]
    return ClaimRecord(location, job.source, names, job.files_digest, job.reading_digest, read_again_at, resume_state)
