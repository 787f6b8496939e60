"""The runs that one word names. An ML-Agents folder holds a run for each behavior, all under one name."""

from pathlib import Path

from runlake.report.selection import one_run
from runlake.warehouse.catalog import Connection, literal


def among(run_ids: list[str] | None, column: str = "run_id") -> str:
    """Return an SQL condition. None stands for all runs."""
    return "true" if run_ids is None else f"{column} in ({', '.join(map(literal, run_ids))})"


def in_number_order(column: str) -> str:
    """Return an SQL key that sorts Test2 before Test10."""
    return rf"""list_transform(
        regexp_extract_all(lower({column}), '\d+|\D+'),
        lambda piece: case when regexp_matches(piece, '^\d') then lpad(piece, 40, '0') else piece end
    )"""


def best_fits(connection: Connection, word: str) -> list[str]:
    """Return the ids of all the runs that tie as the word's best fit. It is an error if none fits."""
    location = Path(word).resolve().as_posix()
    found = connection.execute(f"""
        select run_id
        from internal.runs_called({literal(word)}, {literal(location)}) join runs using (run_id)
        qualify rank() over (
            order by priority,
                way not in ('pattern', 'folder') and (duplicate_of is not null or source_state = 'overwritten')
        ) = 1
        order by behavior, run_id
    """).fetchall()
    return [run_id for (run_id,) in found] or [one_run(connection, word)]


def runs_of_one_folder(connection: Connection, word: str) -> list[str]:
    """Return the run that the word names, or all the behaviors of the one folder that it names."""
    run_ids = best_fits(connection, word)
    query = f"select count(distinct (source, path)), count(distinct behavior) from runs where {among(run_ids)}"
    if len(run_ids) == 1 or connection.execute(query).fetchall() == [(1, len(run_ids))]:
        return run_ids
    return [one_run(connection, word)]


def with_pieces(connection: Connection, run_ids: list[str]) -> list[str]:
    """Add the earlier stretches and other logs of these trainings, which have checkpoints of their own."""
    pieces = connection.execute(f"select run_id from runs where {among(run_ids, 'part_of')} order by all").fetchall()
    return list(dict.fromkeys([*run_ids, *(run_id for (run_id,) in pieces)]))
