"""Every change to the state."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import polars as pl

from runlake.flows.history import duplicates, pieces, tracker_copies
from runlake.flows.history.columns import parent_location, to_bytes
from runlake.flows.history.identity import Fate
from runlake.flows.history.likeness import link_keys
from runlake.flows.history.records import ClaimRecord, ProblemRow, RunRecord
from runlake.flows.history.state import State
from runlake.flows.history.stored import StoredRows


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


def absorb(
    state: State, outcomes: Iterable[Outcome], gone: Iterable[RunRecord], retired: Iterable[RunRecord]
) -> list[RunRecord]:
    """Record what was read, and which runs are gone from disk. Return the runs whose stored rows leave."""
    for record in gone:
        record.row["source_state"] = "missing"
        _read_again(state, record)  # a disk that comes back has the same files as before
    replaced = _remove(state, [record.run_id for record in retired])
    for outcome in outcomes:
        for record in [state.runs[run_id] for run_id in outcome.earlier]:
            state.claims.pop(record.claim, None)
            fate = outcome.fates.get(record.run_id)
            if fate in ("missing", "overwritten"):
                record.row["source_state"], record.claim = fate, outcome.claim.key
            else:
                replaced.append(state.runs.pop(record.run_id))
        state.claims[outcome.claim.key] = outcome.claim
        state.runs.update((record.run_id, record) for record in outcome.runs)
    for record in state.runs.values():
        if record.row["status"] == "running" and not record.is_present:
            record.row["status"] = "stopped" if record.is_overwritten else "unknown"
    return replaced


def forget(state: State, run_ids: Collection[str]) -> list[RunRecord]:
    state.load_runs(pl.col("run_id").is_in(list(run_ids)))
    return _remove(state, state.runs.keys() & run_ids)


def _remove(state: State, run_ids: Iterable[str]) -> list[RunRecord]:
    removed = [state.runs.pop(run_id) for run_id in run_ids]
    remaining = state.runs_by_claim()
    for record in removed:
        if record.claim in remaining:
            _read_again(state, record)
        else:
            state.claims.pop(record.claim, None)
    return removed


def note_lost_rows(state: State, table: str, run_ids: list[str]) -> list[ProblemRow]:
    """Have the runs of a damaged part read again. Those that cannot be keep the problem that says what they lost."""
    message = f"its rows in {table} were in a damaged file of the warehouse; ingest its source to restore them"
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


def load_relatives(state: State, removed: Collection[RunRecord]) -> list[RunRecord]:
    """Load and return the runs that may be a copy, a piece, the parent or a child of a loaded or removed one."""
    loaded = set(state.runs)
    seen: set[str] = set()
    records = [*state.runs.values(), *removed]
    while records and state.has_stored_runs:
        seen.update(record.run_id for record in records)
        claimed = [(record, state.claims[record.claim]) for record in records if record.claim in state.claims]
        keys = [link_keys(record) for record in records]
        offered, asked = ({key for own in side for key in own} for side in zip(*keys, strict=True))
        state.load_runs(
            pl.col("offered_keys").list.eval(pl.element().is_in(list(asked))).list.any()
            | pl.col("asked_keys").list.eval(pl.element().is_in(list(offered))).list.any()
            | pl.col("parent_location").is_in([to_bytes(claim.location) for _, claim in claimed] or [b""])
            | pl.col("parent_run_id").is_in([record.run_id for record in records])
        )
        state.load(filter(None, (parent_location(record, claim) for record, claim in claimed)))
        records = [record for record in state.runs.values() if record.run_id not in seen]
    return [record for record in state.runs.values() if record.run_id not in loaded]


def link(state: State, stored: StoredRows) -> None:
    """Point copies to their originals, warm starts to parents, and pieces to wholes. `load_relatives` comes first."""
    records = duplicates.by_precedence(state)
    pieces.unlink_pieces(records)
    tracker_copies.unlink_tracker_copies(records)
    duplicates.link_duplicates(records, stored)
    tracker_copies.link_tracker_copies(records, stored)
    by_place: dict[tuple[str | None, str | None], RunRecord] = {}
    for record in records:
        by_place.setdefault((state.claims[record.claim].location, record.behavior), record)
    for record in records:
        parent = by_place.get((parent_location(record, state.claims[record.claim]), record.behavior))
        record.row["parent_run_id"] = parent.run_id if parent and parent is not record else None
    pieces.link_pieces(records, stored)
