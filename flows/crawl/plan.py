"""Comparing what the crawl found with what the warehouse knows, to decide what to read."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from typing import Any

from runlake.core import remote
from runlake.core.config import Settings
from runlake.core.paths import relative, within, within_any
from runlake.core.rules import facts_for
from runlake.flows.crawl.claims import Kinds, find_claims, is_never_opened, recognise, recognise_side_by_side
from runlake.flows.crawl.listing import Crawl
from runlake.flows.crawl.sources import Roots, find_roots, require_known
from runlake.flows.history.state import ClaimRecord, ProblemRow, RunRecord, State, claim_key
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Problem
from runlake.transforms.readers import registry, revision


@dataclass
class Task:
    """One claim to read."""

    key: str
    reader: str
    files: list[File]
    record: ClaimRecord
    facts: dict[str, Any]
    """What the user's rules say."""
    earlier: list[RunRecord]
    """The runs that these files, or others at this place, gave before."""
    files_changed: bool

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files if not is_never_opened(file))


@dataclass
class Plan:
    now: float
    tasks: list[Task] = field(default_factory=list)
    unchanged: list[RunRecord] = field(default_factory=list)
    gone: list[RunRecord] = field(default_factory=list)
    """Present at the last ingest, and not now."""
    problems: list[ProblemRow] = field(default_factory=list)
    """All that concern no run, those of other sources included."""
    notes: list[str] = field(default_factory=list)


def problem_row(problem: Problem, source: str, run_id: str | None = None) -> ProblemRow:
    row = problem._asdict()
    return {"source": source, "path": relative(row.pop("location"), source), "run_id": run_id, **row}


def make_plan(settings: Settings, state: State) -> Plan:
    """Crawl the sources, and pick the claims that are new, changed or due."""
    roots = find_roots(settings, state)
    crawl = Crawl({root for root, only in roots.items() if only is None}, settings.exclude, settings.live_seconds)
    plan = Plan(crawl.now)
    found = _find(settings, state, roots, crawl, plan)
    known_runs = state.runs_by_claim()

    def out_of_sight(claim: ClaimRecord) -> bool:
        return bool(crawl.unreadable) and any(within_any(path, crawl.unreadable) for path in claim.file_locations())

    scope = {*crawl.roots, *(f"{root}/{name}" for root, only in roots.items() for name in only or ())}
    vanished = {
        key: claim
        for key, claim in state.claims.items()
        if key not in found and within_any(claim.location, scope) and not out_of_sight(claim)
    }
    heirs = {path: key for key, claim in vanished.items() for path in (claim.location, *claim.file_locations())}
    used_rules: set[str] = set()
    for key, (reader, location, source, files) in found.items():
        known = state.claims.get(key)
        earlier = known_runs.get(key, [])
        facts = {"time_zone": settings.time_zone} | facts_for(location, settings.rules, used_rules)
        files_digest = _digest("\n".join(f"{file.location} {file.stamp}" for file in files))
        reading_digest = _digest(revision(reader) + json.dumps(facts, sort_keys=True))
        if known and not within(known.source, source):  # of overlapping sources, a run keeps the widest
            source = known.source
        same_reading = known is not None and (known.reading_digest, known.source) == (reading_digest, source)
        files_changed = known is None or known.files_digest != files_digest
        if known and (
            out_of_sight(known)
            or (same_reading and not files_changed and (known.read_again_at is None or crawl.now < known.read_again_at))
        ):
            plan.unchanged += [run for run in earlier if run.row["source_state"] == "present"]
            continue
        # Files can pass from one claim to another: a reader knows them once they have content, or a wider folder
        # is ingested. Their runs are then this claim's earlier runs, and not missing.
        for old in {heirs[path] for path in (location, *(file.location for file in files)) if path in heirs}:
            if vanished.pop(old, None):
                earlier = [*earlier, *known_runs.get(old, [])]
        names = [f"~{f.location[len(location) :]}" if within(f.location, location) else f.location for f in files]
        memo = known.memo if known and same_reading else {}
        record = ClaimRecord(location, source, names, files_digest, reading_digest, None, memo)
        plan.tasks.append(Task(key, reader, files, record, facts, earlier, files_changed))

    for key, claim in vanished.items():
        present = [run for run in known_runs.get(key, []) if run.row["source_state"] == "present"]
        if not any(within_any(path, crawl.excluded) for path in claim.file_locations()):
            plan.gone += present
        elif present:
            message = "is excluded now, but its run stays in the warehouse until `runlake forget` removes it"
            plan.problems.append(
                problem_row(Problem(claim.location, None, "warning", "excluded", message), claim.source)
            )
    plan.notes += [
        f"The rule for {rule.path!r} matches no run here." for rule in settings.rules if rule.path not in used_rules
    ]
    plan.notes += [f"The reader {name!r} could not be loaded: {fault}" for name, fault in registry().faults.items()]
    plan.problems += [
        row
        for row in state.problems
        if row["code"] != "user_view" and not within_any(f"{row['source']}/{row['path']}", scope)
    ]
    return plan


def _find(
    settings: Settings, state: State, roots: Roots, crawl: Crawl, plan: Plan
) -> dict[str, tuple[str, str, str, list[File]]]:
    """Return each claim's reader, location, source and files, by its key."""
    kinds = Kinds(settings.warehouse)
    listed: set[str] = set()
    found: dict[str, tuple[str, str, str, list[File]]] = {}
    for root, only in roots.items():
        try:
            top = crawl.list(root, only)
        except FileNotFoundError:
            require_known(root, state)
            plan.notes.append(f"{root} is gone. Its runs stay in the warehouse, with source_state 'missing'.")
            continue
        files = top.walk()
        for file in files:
            file.recogniser = kinds
        if remote.is_s3(root):
            recognise_side_by_side(files)
        listed.update(file.location for file in files)
        for reader, claim in find_claims(top, crawl.problems):
            key = claim_key(reader.name, claim.location)
            *_, held = found.setdefault(key, (reader.name, claim.location, top.location, []))
            held[:] = sorted({*held, *claim.files}, key=lambda file: file.location)
            if only and claim.location == root:
                crawl.problems += _left_out(root, claim.files, only)
        for file in files:
            file.recogniser = file.recogniser and recognise  # the cache stays here when files go to a worker
        plan.problems += [problem_row(problem, top.location) for problem in crawl.problems]
        crawl.problems.clear()
    kinds.save(listed, crawl.roots)
    return found


def _left_out(folder: str, files: list[File], named: set[str]) -> list[Problem]:
    """Warn where a named file is one of several, as with the monitors of a vectorised environment."""

    def sort(name: str) -> str:
        return "tfevents" if "tfevents" in name else re.sub(r"\d+", "", name)

    others = {sort(name) for name in os.listdir(folder) if name not in named}
    message = "has others like it beside it, which may belong to the same run: ingest the folder to read them all"
    return [
        Problem(file.location, None, "warning", "part_of_a_run", message) for file in files if sort(file.name) in others
    ]


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
