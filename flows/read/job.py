"""One claim's way through a worker: its reader gives runs, history identifies them, and their rows are queued."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from runlake.core.lockstep import map_in_lockstep
from runlake.core.paths import relative
from runlake.flows.crawl.claims import failure
from runlake.flows.crawl.jobs import ReadJob
from runlake.flows.history.carry_over import Kept, carry_over, row_counts
from runlake.flows.history.continuity import Evidence, has_results
from runlake.flows.history.course import course_of
from runlake.flows.history.identity import Match, identify
from runlake.flows.history.likeness import event_names, saves, series_digest
from runlake.flows.history.losses import Losses, is_damaged, known_file
from runlake.flows.history.records import ClaimRecord, RunRecord, problem_row
from runlake.flows.history.stored import StoredRows
from runlake.flows.history.update import Outcome
from runlake.flows.read.checkpoints import checkpoint_rows
from runlake.flows.read.describe import describe
from runlake.flows.read.parts import NewParts
from runlake.flows.read.status import Clock, decide_status
from runlake.transforms.kit.hydra import read_with_hydra
from runlake.transforms.kit.pauses import leave_out_pauses
from runlake.transforms.kit.run_names import RunNames
from runlake.transforms.model.files import TransientError
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.redaction import redact
from runlake.transforms.model.run import Run
from runlake.transforms.model.secrets import holds_secret
from runlake.transforms.readers import is_plug_in, registry, revision_of_all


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
    refused: bool
    """Whether the reader did not get to the end."""

    @property
    def damaged(self) -> bool:
        return self.refused or any(map(is_damaged, self.claim.files))


class Worksite(NamedTuple):
    """What the jobs of one batch share."""

    stored: StoredRows
    parts: NewParts
    ingest_id: str
    clock: Clock
    refusal: Refusal | None


class _NewRows(NamedTuple):
    run_id: str
    run: Run
    checkpoints: list[dict[str, Any]]
    kept: Kept


def read_jobs(jobs: Sequence[ReadJob], site: Worksite) -> dict[str, Outcome]:
    """Return the outcomes by key. A plug-in's claims are read one by one, as there is no telling what it holds."""
    read = partial(_read_job, site)
    has_plug_in = any(is_plug_in(registry().readers[name]) for name in {job.reader for job in jobs})
    outcomes = {}
    for job, (outcome, rows) in zip(jobs, map(read, jobs) if has_plug_in else map_in_lockstep(read, jobs), strict=True):
        outcomes[job.key] = outcome
        for own in rows:
            site.parts.add(*own)
    return outcomes


def _read_job(site: Worksite, job: ReadJob) -> tuple[Outcome, list[_NewRows]]:
    reading = _run_reader(job, site.stored, site.refusal)
    claim = reading.claim
    reading.runs = [run for run in reading.runs if not run.unused or _has_just_started(run, reading, site.clock)]
    matches, fates = identify(job.key, reading.runs, job.earlier, Evidence(job.changes, reading.damaged, site.stored))
    losses = {key: Losses(seen, claim.location, claim.files, reading.refused) for key, seen in job.changes.items()}
    shares = _Shares(reading, matches)
    records, rows = [], []
    due_times = [0.0] if any(problem.code in ("io_error", "worker_died") for problem in reading.problems) else []
    for match in matches:
        own_losses = losses[match.earlier.claim] if match.earlier else None
        record, own_rows, due = _record_run(job, match, own_losses, shares, site)
        records.append(record)
        rows.append(own_rows)
        due_times += [] if due is None else [due]
    known = ClaimRecord(
        reader=job.reader,
        location=claim.location,
        source=job.source,
        files=[known_file(file, reading.refused) for file in claim.files],
        files_digest=job.files_digest,
        reading_digest=job.reading_digest,
        software=revision_of_all(),
        read_again_at=min(due_times, default=None),
        resume_state=claim.memo,
        problems=[problem_row(problem, job.source) for problem in shares.of_no_run],
    )
    candidates = {
        run_id: json.loads(tags)
        for run_id, run, _ in matches
        if run.reward_tag is None and not run.episodes and (tags := run.attributes.get(("guess", "reward_candidates")))
    }
    return Outcome(known, records, [earlier.run_id for earlier in job.earlier], fates, candidates), rows


def _has_just_started(run: Run, reading: Reading, clock: Clock) -> bool:
    written_at = max((file.modified for file in reading.claim.files if file.fresh), default=None)
    return decide_status(run, False, reading.problems, written_at, clock)[0] == "running"


class _Shares:
    """Which of a claim's files and problems concern which of its runs."""

    def __init__(self, reading: Reading, matches: list[Match]) -> None:
        self._reading = reading
        self._owners = {file.location: match.run_id for match in matches for file in match.run.own_files}
        self._one_file_for_many = reading.claim.lone and len(matches) > 1
        owned_lines = {line for match in matches for line in match.run.own_lines}
        unowned = [problem for problem in reading.problems if problem.line not in owned_lines]
        self.of_no_run = unowned if self._one_file_for_many or not matches else []

    def affecting(self, match: Match) -> list[Problem]:
        """The problems of all the run's files."""
        return [problem for problem in self._reading.problems if self._concerns(problem.location, match)]

    def listed_with(self, match: Match) -> list[Problem]:
        problems = self.affecting(match)
        return [one for one in problems if one.line in match.run.own_lines] if self._one_file_for_many else problems

    def written_at(self, match: Match) -> float | None:
        """When the run's newest file was written, if that was just now."""
        fresh = (file for file in self._reading.claim.files if file.fresh and self._concerns(file.location, match))
        return max((file.modified for file in fresh), default=None)

    def _concerns(self, location: str, match: Match) -> bool:
        return self._owners.get(location, match.run_id) == match.run_id


def _run_reader(job: ReadJob, stored: StoredRows, refusal: Refusal | None) -> Reading:
    """The reader gets copies of the files, so that each attempt reports its own problems."""
    reader = registry().readers[job.reader]
    files = [replace(file, problems=[], was_opened=False) for file in job.claim.files]
    earlier = [record.run_id for record in job.earlier]
    recall, recall_rows = partial(stored.recall, earlier), partial(stored.recall_rows, earlier)
    claim = replace(job.claim, files=files, recall=recall, recall_rows=recall_rows)
    runs: list[Run] = []
    if refusal is None:
        try:
            runs = [redact(run) for run in read_with_hydra(reader, claim)]
            for run in runs:
                leave_out_pauses(run)
        except TransientError:
            raise
        except Exception as error:
            refusal = Refusal("reader_failed", failure(reader, error))
    problems = list(dict.fromkeys(problem for file in files for problem in file.problems))
    if refusal:
        problems.append(Problem(claim.location, None, "error", *refusal))
    if refusal or holds_secret(claim.memo):  # masked, it could mislead the reader
        claim.memo = {}
    if not runs and any(problem.code != "not_a_run" for problem in problems):
        runs = [Run(claim.name)]  # a broken run is listed too
    return Reading(claim, runs, problems, refusal is not None)


def _record_run(
    job: ReadJob, match: Match, losses: Losses | None, shares: _Shares, site: Worksite
) -> tuple[RunRecord, _NewRows, float | None]:
    """Return a run's record, its rows, and when its status must be decided again."""
    run_id, run, earlier = match
    location = job.claim.location
    names = RunNames(run, job.claim, job.source, job.reader)
    names.guess_facts()
    kept = carry_over(run, earlier, site.stored, losses) if earlier and losses else Kept()
    problems = shares.listed_with(match)
    row, as_read = describe(run, names, job.facts, problems, location)
    run.attributes.update(kept.names)
    checkpoints = checkpoint_rows(job, match, losses, site.stored, kept)

    results = has_results(run) or bool(checkpoints)
    status, due = decide_status(run, results, shares.affecting(match), shares.written_at(match), site.clock)
    if status == "running":
        row["ended_at"] = None
    for kept_from, count in sorted(kept.rows.items()):
        if losses and (status != "running" or losses.condition(kept_from) != "damaged"):
            problems.append(_kept_rows(location, run_id, kept_from, count, losses))

    row |= {"run_id": run_id, "framework": job.reader, "status": status, "ingest_id": site.ingest_id}
    row |= {"source": job.source, "path": relative(location, job.source), "source_state": "present"}
    record = RunRecord(
        row=row,
        claim=job.key,
        fingerprints=run.marks,
        counts=row_counts(run) | {"checkpoints": len(checkpoints)},
        digest=series_digest(run, max((file.modified for file in job.claim.files), default=0.0)),
        saves=saves((save["step"], save["created_at"]) for save in checkpoints),
        course=course_of(run),
        rule_count=job.facts.weight,
        parent=run.parent,
        as_read=as_read,
        has_kept_rows=bool(kept.rows),
        problems=[problem_row(problem, job.source, run_id) for problem in problems],
        is_tracker_copy=run.is_tracker_copy,
        event_names=event_names(run, job.claim.files),
    )
    return record, _NewRows(run_id, run, checkpoints, kept), due


def _kept_rows(location: str, run_id: str, kept_from: str, count: int, losses: Losses) -> Problem:
    """A damaged file has its own problem, so what is kept from it is only noted."""
    files = ", ".join(json.loads(kept_from)) or "a file"
    condition = losses.condition(kept_from)
    state = {"away": "gone or unreadable", "damaged": "damaged", "whole": "shorter"}[condition]
    message = (
        f"keeps {count:,} {'row' if count == 1 else 'rows'} from {files}, now {state}; "
        f"to drop what is kept, run `runlake forget {run_id}` and ingest again"
    )
    return Problem(location, None, "info" if condition == "damaged" else "warning", "remembered", message)
