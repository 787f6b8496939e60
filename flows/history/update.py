"""Every change to the state."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from runlake.flows.history import duplicates
from runlake.flows.history.state import ClaimRecord, ProblemRow, RunRecord, State


@dataclass
class Outcome:
    """What replaces all that the warehouse knew of one claim."""

    key: str
    record: ClaimRecord
    runs: list[RunRecord]
    earlier: list[str]
    """The ids of the runs that its files gave before."""
    left_behind: dict[str, str]
    """The new `source_state` of those among them that keep their rows."""


def absorb(state: State, outcomes: Iterable[Outcome], gone: Iterable[RunRecord]) -> set[str]:
    """Record what was read, and which runs are gone from disk. Return the runs whose stored rows are replaced."""
    for record in gone:
        record.row["source_state"] = "missing"
        _read_again(state, record)  # a disk that comes back has the same files as before
    replaced = set()
    for outcome in outcomes:
        for record in (state.runs[run_id] for run_id in outcome.earlier):
            state.claims.pop(record.claim, None)
            if record.run_id in outcome.left_behind:
                record.row["source_state"], record.claim = outcome.left_behind[record.run_id], outcome.key
            else:
                replaced.add(record.run_id)
                del state.runs[record.run_id]
        state.claims[outcome.key] = outcome.record
        state.runs.update((record.run_id, record) for record in outcome.runs)
    for record in state.runs.values():
        if record.row["status"] == "running" and not record.is_present:
            record.row["status"] = "stopped" if record.is_overwritten else "unknown"
    _link(state)
    return replaced


def forget(state: State, run_ids: Collection[str]) -> None:
    removed = [state.runs.pop(run_id) for run_id in state.runs.keys() & run_ids]
    remaining = state.runs_by_claim()
    for record in removed:
        if record.claim in remaining:
            _read_again(state, record)
        else:
            state.claims.pop(record.claim, None)
    _link(state)


def note_lost_rows(state: State, table: str, run_ids: Iterable[str]) -> list[ProblemRow]:
    """Have the runs of a damaged part read again. Those that cannot be keep the problem that says what they lost."""
    message = f"its rows in {table} were in a damaged file of the warehouse; ingest its source to restore them"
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


def replace_problems(state: State, problems: list[ProblemRow], views_digest: str) -> list[ProblemRow]:
    """Record the problems that concern no run, and the user's views that were checked. Return the new problems."""
    new = [row for row in problems if row not in state.problems]
    state.problems, state.views_digest = problems, views_digest
    return new


def _read_again(state: State, record: RunRecord) -> None:
    state.claims[record.claim].reading_digest = ""


def _link(state: State) -> None:
    """Point each copy to its original, and each warm start to its parent."""
    records = duplicates.by_precedence(state)
    duplicates.link_duplicates(records)
    by_place: dict[tuple[str, str | None], RunRecord] = {}
    for record in records:
        by_place.setdefault((state.claims[record.claim].location, record.behavior), record)
    for record in records:
        above = state.claims[record.claim].location.rpartition("/")[0]
        parent = by_place.get((f"{above}/{record.parent}", record.behavior)) if record.parent else None
        record.row["parent_run_id"] = parent.run_id if parent and parent is not record else None
