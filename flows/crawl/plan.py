"""Comparing what the crawl found with what the warehouse knows, to decide what to read."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from runlake.core.config import Settings
from runlake.core.paths import joined, upwards, within, within_any
from runlake.core.rules import RuleFacts, facts_for
from runlake.flows.crawl.changes import can_be_opened_now, file_changes, files_digest
from runlake.flows.crawl.find import Crawl, Found, crawl_sources
from runlake.flows.crawl.sources import is_known
from runlake.flows.history.losses import FileChanges
from runlake.flows.history.records import ClaimRecord, ProblemRow, RunRecord, problem_row
from runlake.flows.history.state import ClaimSummary, State
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.secrets import mask
from runlake.transforms.readers import is_never_opened, registry, revision


@dataclass
class ReadJob:
    """One claim to read."""

    key: str
    reader: str
    claim: Claim
    source: str
    facts: RuleFacts
    files_digest: str
    reading_digest: str
    earlier: list[RunRecord] = field(default_factory=list)
    """The runs that these files, or others at this place, gave before."""
    changes: dict[str, FileChanges] = field(default_factory=dict)
    """What became of the files of those runs' claims, by key."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.claim.files if not is_never_opened(file))


@dataclass
class Plan:
    now: float
    jobs: list[ReadJob] = field(default_factory=list)
    unchanged: Counter[str] = field(default_factory=Counter)
    """The runs that need no reading, by framework."""
    troubled: int = 0
    """How many of them have an error."""
    gone: list[RunRecord] = field(default_factory=list)
    """Present at the last ingest, and not now."""
    retired: list[RunRecord] = field(default_factory=list)
    """Those whose files are as they were, and are no run to the readers of today."""
    problems: list[ProblemRow] = field(default_factory=list)
    """All that concern no claim, those of other sources included."""
    notes: list[str] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)
    """See `Crawl.passed_over`."""

    def leave_alone(self, known: ClaimSummary) -> None:
        self.unchanged[known.reader] += known.present_runs
        self.troubled += known.troubled_runs

    def reached(self, sources: Iterable[str]) -> list[str]:
        """Return the sources that were there, and could be listed."""
        faults = (row for row in self.problems if row["code"] in ("source_gone", "unreadable"))
        out_of_reach = {joined(row["source"], row["path"]) for row in faults}
        return [source for source in sources if not within_any(source, out_of_reach)]


def make_plan(settings: Settings, state: State) -> Plan:
    """Crawl the sources, and pick the claims that are new, changed or due. Load the records of those alone."""
    crawl = crawl_sources(settings, state)
    plan = Plan(crawl.listing.now, problems=crawl.problems, notes=crawl.notes, passed_over=crawl.passed_over)
    known = crawl.known
    used_rules: set[str] = set()
    for key, found in crawl.found.items():
        facts = facts_for(found.claim.location, settings.rules, settings.time_zone, used_rules)
        job = _job(key, found, facts, known.get(key))
        if key in known and not _is_needed(job, known[key], state, crawl):
            plan.leave_alone(known[key])
        else:
            plan.jobs.append(job)

    # A claim whose runs are all missing already matters only if its files have come back under a new one.
    new_files = (file.location for job in plan.jobs if job.key not in known for file in job.claim.files)
    new_places = {place for location in new_files for place in upwards(location)} if known else set()
    unfound = {
        key: claim
        for key, claim in known.items()
        if key not in crawl.found and within_any(claim.location, crawl.scope)
        if claim.present_runs or claim.location in new_places
    }
    state.load([*(job.claim.location for job in plan.jobs), *(claim.location for claim in unfound.values())])
    runs = state.runs_by_claim()
    vanished = {key: state.claims[key] for key in unfound if not crawl.could_not_read(state.claims[key])}
    for key in unfound.keys() - vanished.keys():
        plan.leave_alone(unfound[key])
    _add_history(plan, state, vanished, runs, crawl)
    for key, claim in vanished.items():
        _plan_vanished(plan, claim, runs.get(key, []), crawl)

    plan.problems += _problems_elsewhere(state, crawl)
    unused = [rule.path for rule in settings.rules if rule.path not in used_rules]
    plan.notes += [f"The rule for {path!r} matches no run here." for path in unused]
    plan.notes += [
        f"The reader {name!r} could not be loaded: {mask(fault)}" for name, fault in registry().faults.items()
    ]
    return plan


def _job(key: str, found: Found, facts: RuleFacts, known: ClaimSummary | None) -> ReadJob:
    reader, claim, source = found
    if known and not within(known.source, source):  # of overlapping sources, a run keeps the widest
        source = known.source
    claim.time_zone = ZoneInfo(facts.time_zone) if facts.time_zone else None
    reading = revision(reader) + json.dumps(facts, sort_keys=True)
    reading_digest = hashlib.blake2b(reading.encode(), digest_size=8).hexdigest()
    return ReadJob(key, reader, claim, source, facts, files_digest(claim.files), reading_digest)


def _is_needed(job: ReadJob, known: ClaimSummary, state: State, crawl: Crawl) -> bool:
    if (known.files_digest, known.reading_digest, known.source) != (job.files_digest, job.reading_digest, job.source):
        return True
    if known.read_again_at is not None and known.read_again_at <= crawl.listing.now:
        return True
    if not known.has_unreadable:
        return False
    state.load([known.location])  # unlocking a file, or restoring an archived object, leaves its stamp as it is
    unreadable = (file.location for file in state.claims[job.key].files if file.unreadable)
    return any(can_be_opened_now(crawl.files[location]) for location in unreadable)


def _add_history(
    plan: Plan, state: State, vanished: dict[str, ClaimRecord], runs: dict[str, list[RunRecord]], crawl: Crawl
) -> None:
    """Give each job the runs of its own claim, and of each vanished one whose files it has now.

    Files pass from one claim to another when a reader knows them once they have content, when a wider folder is
    ingested, or when the readers improve. Such a claim is taken out of `vanished`.
    """
    owners = {path: key for key, claim in vanished.items() for path in (claim.location, *claim.file_locations())}
    jobs = []
    for job in plan.jobs:
        claims = []
        if own := state.claims.get(job.key):
            if crawl.could_not_list(own):
                plan.leave_alone(crawl.known[job.key])
                continue
            claims.append(own)
            if own.reading_digest == job.reading_digest:
                job.claim.memo = own.resume_state
        for path in (job.claim.location, *(file.location for file in job.claim.files)) if owners else ():
            if owners.get(path) in vanished and path not in job.claim.shared:
                claims.append(vanished.pop(owners[path]))
        for claim in claims:
            job.earlier += runs.get(claim.key, [])
            job.changes[claim.key] = file_changes(claim, runs.get(claim.key, []), job.claim.files, crawl.files)
        jobs.append(job)
    plan.jobs = jobs


def _plan_vanished(plan: Plan, claim: ClaimRecord, runs: list[RunRecord], crawl: Crawl) -> None:
    present = [record for record in runs if record.is_present]
    changes = file_changes(claim, runs, [], crawl.files)
    if not crawl.excluded(claim):
        saw_all = within_any(claim.source, crawl.scope) and not crawl.reader_failed
        for record in present:
            (plan.retired if saw_all and changes.may_retire(record) else plan.gone).append(record)
    elif present:
        message = "is excluded now, but its run stays in the warehouse until `runlake forget` removes it"
        plan.problems.append(problem_row(Problem(claim.location, None, "warning", "excluded", message), claim.source))


def _problems_elsewhere(state: State, crawl: Crawl) -> list[ProblemRow]:
    """The problems of sources that this ingest did not look at still stand."""
    of_sources = (row for row in state.problems if row["code"] != "user_view")
    elsewhere = (row for row in of_sources if not within_any(f"{row['source']}/{row['path']}", crawl.scope))
    return [row for row in elsewhere if row["code"] != "source_gone" or _is_still_gone(row["source"], state, crawl)]


def _is_still_gone(source: str, state: State, crawl: Crawl) -> bool:
    """A file in it shows that it is back. Once its runs are forgotten, nobody misses it."""
    return is_known(source, state) and not any(within(location, source) for location in crawl.files)
