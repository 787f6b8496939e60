"""What an ingest tells its caller, and the receipt that it leaves in `ingests`."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from runlake.core.config import Settings
from runlake.flows.crawl.plan import Plan
from runlake.flows.history.records import ProblemRow, RunRecord, count_errors
from runlake.flows.history.state import State
from runlake.flows.history.update import Outcome
from runlake.flows.publish.advice import advice_on_files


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
    advice: list[str] = field(default_factory=list)
    """Lines on what was guessed, what could not be told and what was passed over, with a rule to paste."""

    @property
    def has_errors(self) -> bool:
        return any(problem["severity"] == "error" for problem in self.problems)


def summarise(ingest_id: str | None, snapshot: Path, plan: Plan, outcomes: Sequence[Outcome]) -> IngestResult:
    read = [record for outcome in outcomes for record in outcome.runs]
    of_claims = [problem for outcome in outcomes for problem in outcome.claim.problems]
    notes = list(plan.notes)
    if troubled := plan.troubled:
        notes.append(
            f"Something is still unreadable in {troubled} of the unchanged runs: the problems table says what."
        )
    return IngestResult(
        ingest_id,
        snapshot,
        runs_read=len(read),
        runs_unchanged=plan.unchanged.total(),
        runs_failed=sum(record.has_errors for record in read)
        + sum(count_errors(outcome.claim.problems) > 0 for outcome in outcomes),
        runs_missing=len(plan.gone),
        frameworks=dict((Counter(record.row["framework"] for record in read) + plan.unchanged).most_common()),
        problems=[problem for record in read for problem in record.problems] + of_claims,
        notes=notes,
        advice=advice_on_files(plan.passed_over),
    )


def receipt(result: IngestResult, settings: Settings, started_at: float) -> dict[str, Any]:
    sources = json.dumps(settings.sources, ensure_ascii=False)
    times = {"started_at": started_at, "ended_at": time.time()}
    return vars(result) | times | {"version": version("runlake"), "sources": sources}


def set_aside(records: Iterable[RunRecord]) -> dict[str, str]:
    """Return why each run that cross-run views do not use any more was set aside."""
    reasons = {}
    for record in records:
        if record.is_overwritten:
            reasons[record.run_id] = "runs whose folder a new training took (source_state 'overwritten')"
        elif record.row.get("duplicate_of"):
            reasons[record.run_id] = "copied or moved runs (see duplicate_of)"
        elif record.row.get("part_of"):
            reasons[record.run_id] = "pieces of a training that another run stands for (see part_of)"
    return reasons


def retirement_notes(records: Sequence[RunRecord]) -> list[str]:
    named = [f"{record.row['path']} ({record.run_id})" for record in records if record.result_rows]
    reason = "Their files are unchanged, and this version finds in them no run of their own"
    return [f"Retired: {', '.join(named)}. {reason}."] if named else []


def closing_notes(state: State, aside_before: dict[str, str], settings: Settings) -> list[str]:
    reasons = Counter(reason for run_id, reason in set_aside(state.runs.values()).items() if run_id not in aside_before)
    notes = [f"Now left out of comparisons, as {reason}: {count}." for reason, count in sorted(reasons.items())]
    environments = {record.row["environment"] for record in state.runs.values()}
    if settings.reference_scores:
        environments.update(state.scan_runs().select("environment").unique().collect()["environment"])
    unknown = sorted(settings.reference_scores.keys() - environments)
    return notes + [f"reference_scores names {name!r}, which is no run's environment." for name in unknown]
