"""What an ingest tells its caller, and the receipt that it leaves in `ingests`."""

import json
import time
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from runlake.core.config import Settings
from runlake.flows.caller import IngestResult
from runlake.flows.crawl.plan import Plan
from runlake.flows.history.records import RunRecord
from runlake.flows.history.state import State
from runlake.flows.publish.advice import advice_on_files
from runlake.flows.read.tally import Tally


def summarise(ingest_id: str | None, snapshot: Path, plan: Plan, read: Tally) -> IngestResult:
    notes = list(plan.notes)
    if troubled := plan.troubled:
        notes.append(
            f"Something is still unreadable in {troubled} of the unchanged runs: the problems table says what."
        )
    return IngestResult(
        ingest_id,
        snapshot,
        runs_read=read.frameworks.total(),
        runs_unchanged=plan.unchanged.total(),
        runs_failed=read.failed,
        runs_missing=len(plan.gone),
        frameworks=dict((read.frameworks + plan.unchanged).most_common()),
        problems=read.of_runs + read.of_claims,
        notes=notes,
        advice=advice_on_files(plan.passed_over),
    )


def receipt(result: IngestResult, settings: Settings, started_at: float) -> dict[str, Any]:
    sources = json.dumps(settings.sources, ensure_ascii=False)
    times = {"started_at": started_at, "ended_at": time.time()}
    return vars(result) | times | {"version": version("runlake"), "sources": sources}


def set_aside(records: Iterable[RunRecord]) -> list[str]:
    """Return the ids of those that cross-run views do not use."""
    return [run.run_id for run in records if run.is_overwritten or run.row["duplicate_of"] or run.row["part_of"]]


def retirement_notes(records: Sequence[RunRecord]) -> list[str]:
    named = [f"{record.row['path']} ({record.run_id})" for record in records if record.result_rows]
    reason = "Their files are unchanged, and this version finds in them no run of their own"
    return [f"Retired: {', '.join(named)}. {reason}."] if named else []


def closing_notes(state: State, aside_before: list[str], settings: Settings) -> list[str]:
    """`aside_before` adds to what the replaced pages say, since a damaged one says nothing."""
    reason = (
        pl.when(source_state="overwritten")
        .then(pl.lit("runs whose folder a new training took (source_state 'overwritten')"))
        .when(pl.col("duplicate_of").is_not_null())
        .then(pl.lit("copied or moved runs (see duplicate_of)"))
        .when(pl.col("part_of").is_not_null())
        .then(pl.lit("pieces of a training that another run stands for (see part_of)"))
    )
    now, before = (
        runs.select("run_id", reason=reason).drop_nulls()
        for runs in (state.scan_changed_runs(), state.scan_former_runs())
    )
    new = now.join(before, on="run_id", how="anti").filter(~pl.col("run_id").is_in(aside_before))
    counts = sorted(new.group_by("reason").len().collect().iter_rows())
    notes = [f"Now left out of comparisons, as {reason}: {count}." for reason, count in counts]
    environments: set[str] = set()
    if settings.reference_scores:
        environments.update(state.scan_runs().select("environment").unique().collect()["environment"])
    unknown = sorted(settings.reference_scores.keys() - environments)
    return notes + [f"reference_scores names {name!r}, which is no run's environment." for name in unknown]
