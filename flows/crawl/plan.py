"""Comparing what the crawl found with what the warehouse knows, to decide what to read."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from runlake.core.config import Settings
from runlake.core.paths import joined, upwards, within, within_any
from runlake.core.rules import RuleFacts, facts_for
from runlake.flows.crawl.changes import can_be_opened_now, file_changes
from runlake.flows.crawl.find import Crawl, crawl_sources
from runlake.flows.crawl.found import Found
from runlake.flows.crawl.jobs import Jobs, PlannedJob, ReadJob
from runlake.flows.crawl.listing import Listing
from runlake.flows.crawl.memory import Memory
from runlake.flows.crawl.sources import is_known
from runlake.flows.crawl.stored import StoredClaims
from runlake.flows.history.records import ClaimRecord, ProblemRow, RunRecord, problem_row
from runlake.flows.history.state import ClaimSummary, State
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.secrets import mask
from runlake.transforms.readers import registry, revision
from runlake.warehouse.snapshot.store import Snapshot


@dataclass
class Plan:
    now: float
    jobs: Jobs = field(default_factory=Jobs)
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
    excluded: list[ClaimSummary] = field(default_factory=list)
    """The claims whose runs stay present, though the user's patterns now keep the crawl from them."""
    memory: Memory | None = None
    """What the next ingest can build on, once this one is done."""
    if_unchanged: "Plan | None" = None
    """The next ingest's plan if it lists the same, less its counts. None if it must try something again."""

    @property
    def bytes_to_read(self) -> int:
        return sum(job.found.size for job in self.jobs.planned)

    def leave_all_alone(self, stored: StoredClaims, frameworks: Iterable[str], but: Iterable[ClaimSummary]) -> None:
        """`frameworks` gives the order in which they are named."""
        self.unchanged = Counter({name: self.unchanged[name] for name in (*frameworks, *self.unchanged)})
        for reader, present, troubled in stored.totals():
            self.unchanged[reader] += present
            self.troubled += troubled
        for known in but:
            self.unchanged[known.reader] -= known.present_runs
            self.troubled -= known.troubled_runs

    def leave_unsettled(self, known: ClaimSummary) -> None:
        """For a claim that stays as it is stored only because something of it cannot be seen."""
        self.leave_alone(known)
        if self.memory:
            self.memory.unsettled.append(known.location)

    def leave_alone(self, known: ClaimSummary) -> None:
        self.unchanged[known.reader] += known.present_runs
        self.troubled += known.troubled_runs

    def reached(self, sources: Iterable[str]) -> list[str]:
        """Return the sources that were there, and could be listed."""
        faults = (row for row in self.problems if row["code"] in ("source_gone", "unreadable"))
        out_of_reach = {joined(row["source"], row["path"]) for row in faults}
        return [source for source in sources if not within_any(source, out_of_reach)]


def make_plan(
    settings: Settings, state: State, snapshot: Snapshot | None = None, listing: Listing | None = None
) -> Plan:
    """Crawl the sources, and pick the claims that are new, changed or due.

    With the sound `snapshot` that the state is of, only the folders that have changed since are offered.
    """
    crawl = crawl_sources(settings, state, snapshot, listing)
    plan = Plan(crawl.listing.now, problems=crawl.problems, notes=crawl.notes, passed_over=crawl.passed_over)
    plan.memory = crawl.memory
    has_failures = not plan.memory or bool(plan.memory.unsettled)
    known = crawl.known
    used_rules: set[str] = set()
    for key, (found, source) in crawl.found.items():
        facts = facts_for(found.location, settings.rules, settings.time_zone, used_rules)
        job = _job(found, source, facts, known.get(key))
        if key in known and not _is_needed(job, known[key], state, crawl):
            plan.leave_alone(known[key])
        else:
            plan.jobs.planned.append(job)

    # A claim whose runs are all missing already matters only if its files have come back under a new one.
    new = (job for job in plan.jobs.planned if job.key not in known) if known or crawl.stored else ()
    new_places = {place for job in new for file in job.found.claim().files for place in upwards(file.location)}
    if crawl.stored:
        known |= crawl.stored.at(new_places)
        plan.leave_all_alone(crawl.stored, plan.memory.frameworks if plan.memory else (), known.values())
    unfound = {
        key: claim
        for key, claim in known.items()
        if key not in crawl.found and within_any(claim.location, crawl.scope)
        if claim.present_runs or claim.location in new_places
    }
    state.load(claim.location for claim in unfound.values())
    runs = state.runs_by_claim()
    vanished = {key: state.claims[key] for key in unfound if not crawl.could_not_read(state.claims[key])}
    for key in unfound.keys() - vanished.keys():
        plan.leave_unsettled(unfound[key])
    _leave_out_unlisted(plan, state, crawl)
    _add_vanished(plan, vanished, runs, crawl)
    plan.jobs.add_own_history = partial(_add_own_history, state, crawl)
    for key, claim in vanished.items():
        _plan_vanished(plan, claim, runs.get(key, []), crawl)

    plan.problems += _problems_elsewhere(state, crawl)
    plan.notes += [f"The rule for {path!r} matches no run here." for path in _unused(settings, used_rules, crawl)]
    plan.notes += [
        f"The reader {name!r} could not be loaded: {mask(fault)}" for name, fault in registry().faults.items()
    ]
    if not has_failures:
        plan.if_unchanged = Plan(plan.now, notes=list(plan.notes), passed_over=crawl.always_passed_over)
    return plan


def _job(found: Found, source: str, facts: RuleFacts, known: ClaimSummary | None) -> PlannedJob:
    if known and not within(known.source, source):  # of overlapping sources, a run keeps the widest
        source = known.source
    reading = revision(found.reader) + json.dumps(facts, sort_keys=True)
    return PlannedJob(found, source, facts, sys.intern(hashlib.blake2b(reading.encode(), digest_size=8).hexdigest()))


def _is_needed(job: PlannedJob, known: ClaimSummary, state: State, crawl: Crawl) -> bool:
    now = (job.found.files_digest, job.reading_digest, job.source)
    if (known.files_digest, known.reading_digest, known.source) != now:
        return True
    if known.read_again_at is not None and known.read_again_at <= crawl.listing.now:
        return True
    if not known.has_unreadable:
        return False
    state.load([known.location])  # unlocking a file, or restoring an archived object, leaves its stamp as it is
    unreadable = (crawl.file(file.location) for file in state.claims[job.key].files if file.unreadable)
    return any(map(can_be_opened_now, filter(None, unreadable)))


def _unused(settings: Settings, used: set[str], crawl: Crawl) -> Iterator[str]:
    """Yield the pattern of each rule that matches no claim. `used` are those that match one that was found."""
    for rule in settings.rules:
        others = (place for offering in crawl.offerings.values() for place in offering.places()) if crawl.stored else ()
        if rule.path not in used and all(rule.match(place) is None for place in others):
            yield rule.path


def _leave_out_unlisted(plan: Plan, state: State, crawl: Crawl) -> None:
    """A claim waits while a folder of its files cannot be listed."""
    if crawl.listing.unreadable:
        state.load(job.found.location for job in plan.jobs.planned)
        stored = (job.key for job in plan.jobs.planned if job.key in state.claims)
        waiting = {key for key in stored if crawl.could_not_list(state.claims[key])}
        for key in sorted(waiting):
            plan.leave_unsettled(crawl.known[key])
        plan.jobs.planned = [job for job in plan.jobs.planned if job.key not in waiting]


def _add_vanished(plan: Plan, vanished: dict[str, ClaimRecord], runs: dict[str, list[RunRecord]], crawl: Crawl) -> None:
    """Give each job the runs of each vanished claim whose files it has now.

    Files pass from one claim to another when a reader knows them once they have content, when a wider folder is
    ingested, or when the readers improve. Such a claim is taken out of `vanished`.
    """
    owners = {path: key for key, claim in vanished.items() for path in (claim.location, *claim.file_locations())}
    for job in plan.jobs.planned if owners else ():
        new, claims = job.found.claim(), []
        for path in (new.location, *(file.location for file in new.files)):
            if owners.get(path) in vanished and path not in new.shared:
                claims.append(vanished.pop(owners[path]))
        if claims:
            job.earlier = [record for claim in claims for record in runs.get(claim.key, [])]
            job.changes = {
                claim.key: file_changes(claim, runs.get(claim.key, []), new.files, crawl.file) for claim in claims
            }


def _add_own_history(state: State, crawl: Crawl, jobs: list[ReadJob]) -> None:
    """Give each job the runs of its own claim. The state lets go of these records once they are replaced."""
    state.load(job.claim.location for job in jobs)
    runs = state.runs_by_claim()
    for job in jobs:
        if own := state.claims.get(job.key):
            earlier = runs.get(job.key, [])
            job.earlier = earlier + job.earlier
            job.changes = {job.key: file_changes(own, earlier, job.claim.files, crawl.file)} | job.changes
            if own.reading_digest == job.reading_digest:
                job.claim.memo = own.resume_state


def _plan_vanished(plan: Plan, claim: ClaimRecord, runs: list[RunRecord], crawl: Crawl) -> None:
    present = [record for record in runs if record.is_present]
    changes = file_changes(claim, runs, [], crawl.file)
    if not crawl.excluded(claim):
        saw_all = within_any(claim.source, crawl.scope) and not crawl.reader_failed
        for record in present:
            (plan.retired if saw_all and changes.may_retire(record) else plan.gone).append(record)
    elif present:
        plan.excluded.append(crawl.known[claim.key])
        if plan.memory:
            plan.memory.unsettled.append(claim.location)
        message = "is excluded now, but its run stays in the warehouse until `runlake forget` removes it"
        plan.problems.append(problem_row(Problem(claim.location, None, "warning", "excluded", message), claim.source))


def _problems_elsewhere(state: State, crawl: Crawl) -> list[ProblemRow]:
    """The problems of sources that this ingest did not look at still stand."""
    of_sources = (row for row in state.problems if row["code"] != "user_view")
    elsewhere = (row for row in of_sources if not within_any(f"{row['source']}/{row['path']}", crawl.scope))
    return [row for row in elsewhere if row["code"] != "source_gone" or _is_still_gone(row["source"], state, crawl)]


def _is_still_gone(source: str, state: State, crawl: Crawl) -> bool:
    """A file in it shows that it is back. Once its runs are forgotten, nobody misses it."""
    return is_known(source, state) and not crawl.has_files_in(source)
