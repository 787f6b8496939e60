"""Comparing what the crawl found with what the warehouse knows, to decide what to read."""

import hashlib
import json
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from runlake.core.config import Settings
from runlake.core.paths import within, within_any
from runlake.core.rules import RuleFacts, facts_for
from runlake.flows.crawl.find import Crawl, Found, crawl_sources
from runlake.flows.history.state import ClaimRecord, ProblemRow, RunRecord, State, problem_row
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers import is_never_opened, registry, revision


@dataclass
class ReadJob:
    """One claim to read."""

    key: str
    reader: str
    claim: Claim
    source: str
    facts: RuleFacts
    earlier: list[RunRecord]
    """The runs that these files, or others at this place, gave before."""
    files_digest: str
    reading_digest: str
    files_changed: bool

    @property
    def size(self) -> int:
        return sum(file.size for file in self.claim.files if not is_never_opened(file))


@dataclass
class Plan:
    now: float
    jobs: list[ReadJob] = field(default_factory=list)
    unchanged: list[RunRecord] = field(default_factory=list)
    gone: list[RunRecord] = field(default_factory=list)
    """Present at the last ingest, and not now."""
    problems: list[ProblemRow] = field(default_factory=list)
    """All that concern no run, those of other sources included."""
    notes: list[str] = field(default_factory=list)


def make_plan(settings: Settings, state: State) -> Plan:
    """Crawl the sources, and pick the claims that are new, changed or due."""
    crawl = crawl_sources(settings, state)
    plan = Plan(crawl.listing.now, problems=crawl.problems, notes=crawl.notes)
    known_runs = state.runs_by_claim()
    used_rules: set[str] = set()
    for key, found in crawl.found.items():
        facts = facts_for(found.claim.location, settings.rules, settings.time_zone, used_rules)
        known, earlier = state.claims.get(key), known_runs.get(key, [])
        if job := _job_if_needed(key, found, facts, known, earlier, crawl):
            plan.jobs.append(job)
        else:
            plan.unchanged += [run for run in earlier if run.is_present]

    vanished = {key: claim for key, claim in state.claims.items() if _has_vanished(key, claim, crawl)}
    _hand_over(vanished, plan.jobs, known_runs)
    for key, claim in vanished.items():
        _plan_vanished(plan, claim, [run for run in known_runs.get(key, []) if run.is_present], crawl)

    plan.problems += _problems_elsewhere(state, crawl)
    unused = [rule.path for rule in settings.rules if rule.path not in used_rules]
    plan.notes += [f"The rule for {path!r} matches no run here." for path in unused]
    plan.notes += [f"The reader {name!r} could not be loaded: {fault}" for name, fault in registry().faults.items()]
    return plan


def _job_if_needed(
    key: str, found: Found, facts: RuleFacts, known: ClaimRecord | None, earlier: list[RunRecord], crawl: Crawl
) -> ReadJob | None:
    reader, claim, source = found
    files_digest = _digest("\n".join(f"{file.location} {file.stamp}" for file in claim.files))
    reading_digest = _digest(revision(reader) + json.dumps(facts, sort_keys=True))
    files_changed = known is None or known.files_digest != files_digest
    if known:
        if not within(known.source, source):  # of overlapping sources, a run keeps the widest
            source = known.source
        same_reading = known.reading_digest == reading_digest and known.source == source
        is_due = known.read_again_at is not None and known.read_again_at <= crawl.listing.now
        if crawl.could_not_see(known) or (same_reading and not files_changed and not is_due):
            return None
        if same_reading:
            claim.memo = known.resume_state
    claim.time_zone = ZoneInfo(facts.time_zone) if facts.time_zone else None
    return ReadJob(key, reader, claim, source, facts, list(earlier), files_digest, reading_digest, files_changed)


def _has_vanished(key: str, claim: ClaimRecord, crawl: Crawl) -> bool:
    return key not in crawl.found and within_any(claim.location, crawl.scope) and not crawl.could_not_see(claim)


def _hand_over(vanished: dict[str, ClaimRecord], jobs: list[ReadJob], known_runs: dict[str, list[RunRecord]]) -> None:
    """Give the runs of a vanished claim to the job that has its files now, and take it out of `vanished`.

    Files pass from one claim to another when a reader knows them once they have content, or a wider folder is ingested.
    """
    owners = {path: key for key, claim in vanished.items() for path in (claim.location, *claim.file_locations())}
    for job in jobs if owners else ():
        for path in (job.claim.location, *(file.location for file in job.claim.files)):
            if path in owners and owners[path] in vanished:
                del vanished[owners[path]]
                job.earlier += known_runs.get(owners[path], [])


def _plan_vanished(plan: Plan, claim: ClaimRecord, present: list[RunRecord], crawl: Crawl) -> None:
    if not crawl.excluded(claim):
        plan.gone += present
    elif present:
        message = "is excluded now, but its run stays in the warehouse until `runlake forget` removes it"
        plan.problems.append(problem_row(Problem(claim.location, None, "warning", "excluded", message), claim.source))


def _problems_elsewhere(state: State, crawl: Crawl) -> list[ProblemRow]:
    """The problems of sources that this ingest did not look at still stand."""
    of_sources = (row for row in state.problems if row["code"] != "user_view")
    return [row for row in of_sources if not within_any(f"{row['source']}/{row['path']}", crawl.scope)]


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
