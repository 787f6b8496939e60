"""Every change to the state."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from runlake.flows.history.columns import Edit, edit_of
from runlake.flows.history.identity import Fate
from runlake.flows.history.records import ClaimRecord, ProblemRow, RunRecord
from runlake.flows.history.state import State
from runlake.warehouse.schema.summaries import SUMMARIES


@dataclass
class Outcome:
    """What replaces all that the warehouse knew of one claim."""

    claim: ClaimRecord
    runs: list[RunRecord]
    earlier: list[str]
    """The ids of the runs that its files gave before."""
    fates: dict[str, Fate]
    """What becomes of those among them that no run continues."""
    reward_candidates: dict[str, list[str]] = field(default_factory=dict)
    """For the runs whose reward is not known, by id: the tags that may be it."""


def as_edit(
    outcomes: Iterable[Outcome], earlier: Mapping[str, RunRecord], claims: Mapping[str, ClaimRecord]
) -> tuple[Edit, list[RunRecord]]:
    """Return what was read as columns, and the runs whose stored rows leave. `claims` are those of the earlier runs."""
    new_claims, runs, dropped, replaced = {}, {}, [], []
    for outcome in outcomes:
        for record in map(earlier.__getitem__, outcome.earlier):
            dropped.append(claims[record.claim])
            fate = outcome.fates.get(record.run_id)
            if fate in ("missing", "overwritten"):
                runs[record.run_id] = replace(record, row=_absent(record, fate), claim=outcome.claim.key)
            else:
                replaced.append(record)
        new_claims[outcome.claim.key] = outcome.claim
        runs.update((record.run_id, record) for record in outcome.runs)
    return edit_of(new_claims, runs.values(), dropped), replaced


def note_unfound(state: State, gone: Iterable[RunRecord], retired: Iterable[RunRecord]) -> None:
    """Record which runs are gone from disk, and remove those that are runs no more."""
    for record in gone:
        record.row = _absent(record, "missing")
        _read_again(state, record)  # a disk that comes back has the same files as before
    _remove(state, [record.run_id for record in retired])


def _absent(record: RunRecord, source_state: str) -> dict[str, Any]:
    """Return the row of a run that is no longer on disk."""
    status = record.row["status"]
    if status == "running":
        status = "stopped" if source_state == "overwritten" else "unknown"
    return record.row | {"source_state": source_state, "status": status}


def forget(state: State, run_ids: Collection[str]) -> None:
    state.load_runs(pl.col("run_id").is_in(list(run_ids)))
    _remove(state, state.runs.keys() & run_ids)


def _remove(state: State, run_ids: Iterable[str]) -> None:
    removed = [state.runs.pop(run_id) for run_id in run_ids]
    remaining = state.runs_by_claim()
    for record in removed:
        if record.claim in remaining:
            _read_again(state, record)
        else:
            state.claims.pop(record.claim, None)


def note_lost_rows(state: State, table: str, run_ids: list[str]) -> list[ProblemRow]:
    """Have the runs of a damaged part read again. Those that cannot be keep the problem that says what they lost."""
    message = f"its rows in {table} were in a damaged file of the warehouse; ingest its source to restore them"
    state.outdated_summaries.update(run_ids)
    if table == SUMMARIES.name:  # they are made again from the points, so nothing is lost
        return []
    state.load_runs(pl.col("run_id").is_in(run_ids))
    problems = []
    for run_id in run_ids:
        record = state.runs[run_id]
        source, path = record.row["source"], record.row["path"]
        problem = ProblemRow(
            source=source, path=path, run_id=run_id, line=None, severity="error", code="rows_lost", message=message
        )
        record.problems.append(problem)
        problems.append(problem)
        _read_again(state, record)
    return problems


def replace_problems(state: State, problems: list[ProblemRow]) -> list[ProblemRow]:
    """Record the problems that concern no claim. Return the new ones."""
    standing = set(map(repr, state.problems))
    state.problems = problems
    return [row for row in problems if repr(row) not in standing]


def _read_again(state: State, record: RunRecord) -> None:
    state.claims[record.claim].reading_digest = ""
