"""Choosing runs, by what a user calls them and by filters. `sql/staging/runs_called.sql` has the rule for names."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from runlake.core.errors import RunlakeError
from runlake.report.conditions import meeting
from runlake.report.near import near_matches, offer
from runlake.report.words import listed
from runlake.warehouse.catalog import Connection, literal


class ListedRun(NamedTuple):
    run_id: str
    name: str
    environment: str | None
    algorithm: str | None


class Filters(NamedTuple):
    """A run must pass every filter that is given, by fitting any of its patterns."""

    environments: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    runs: Sequence[str] = ()
    where: str | None = None


def one_run(connection: Connection, word: str) -> str:
    """Return the id of the run that fits the word best. DuckDB raises if there is a tie, or none comes close."""
    is_unknown = not _ids(connection, f"select run_id from internal.runs_called({_word_and_location(word)})")
    if is_unknown and (near := _near_runs(connection, word)):
        raise RunlakeError(f"No run has the id, name or path {word!r}. {near}")
    (run_id,) = _ids(connection, f"select run_id from internal.find_run({_word_and_location(word)})")
    return run_id


def runs_called_exactly(connection: Connection, word: str) -> set[str]:
    """Return the ids of all runs that the word names with no guessing: no wildcard, id prefix or other letter case."""
    called = f"select run_id from internal.runs_called({_word_and_location(word)})"
    if found := _ids(connection, f"{called} where is_exact"):
        return found
    advice = _near_runs(connection, word) or "`runlake runs` lists them."
    if near := _ids(connection, called):
        names = [f"{run.name} ({run.run_id})" for run in all_runs(connection) if run.run_id in near]
        advice = f"It must be exact. These come close: {listed(names, 10)}"
    raise RunlakeError(f"No run has the id, name or path {word!r}. {advice}")


def check_metric(connection: Connection, tag: str) -> None:
    """Raise unless some run logged the tag. The error offers the tags that come close."""
    if connection.execute(f"select 1 from metrics where tag = {literal(tag)} limit 1").fetchall():
        return
    known = [known for (known,) in connection.execute("select distinct tag from metrics order by tag").fetchall()]
    raise RunlakeError(f"No run has the metric {tag!r}. {offer(tag, known) or 'The warehouse has no metrics.'}")


def _near_runs(connection: Connection, word: str) -> str | None:
    near = near_matches(word, dict.fromkeys(run.name for run in all_runs(connection)))
    return f"Did you mean: {listed(near, 10)}" if near else None


def _word_and_location(word: str) -> str:
    return f"{literal(word)}, {literal(Path(word).resolve().as_posix())}"


def all_runs(connection: Connection) -> list[ListedRun]:
    query = "select run_id, coalesce(name, run_id) as shown, environment, algorithm from runs order by shown, run_id"
    return [ListedRun(*row) for row in connection.execute(query).fetchall()]


def select_runs(connection: Connection, filters: Filters) -> list[ListedRun]:
    """Return at least one run. A pattern that fits none is an error: a typo must not silently drop a curve."""
    runs = all_runs(connection)
    if not runs:
        raise RunlakeError("The warehouse has no runs. Add some with: runlake ingest PATH")
    wanted = {run.run_id for run in runs}
    by_column = {"environment": filters.environments, "algorithm": filters.algorithms, "name": filters.runs}
    for column, patterns in by_column.items():
        if patterns:
            wanted &= {run_id for pattern in patterns for run_id in _fitting(connection, column, pattern)}
    if filters.where is not None:
        wanted &= meeting(connection, filters.where)
    if not wanted:
        raise RunlakeError("No run passes all the filters together, though each fits some.")
    return [run for run in runs if run.run_id in wanted]


def _fitting(connection: Connection, column: str, pattern: str) -> set[str]:
    if column == "name":
        what = "name, path or id"
        query = f"""
            select run_id from internal.runs_called({_word_and_location(pattern)})
            qualify way = 'pattern' or not bool_or(way = 'pattern') over ()
        """
    else:
        what = column
        query = f"select run_id from runs where internal.fits_pattern({column}, {literal(pattern)})"
    if found := _ids(connection, query):
        return found
    known = sorted({text for run in all_runs(connection) if (text := getattr(run, column))})
    there_are = offer(pattern, known) or "No run states one."
    raise RunlakeError(f"No run has the {what} {pattern!r}. {there_are}")


def _ids(connection: Connection, query: str) -> set[str]:
    return {run_id for (run_id,) in connection.execute(query).fetchall()}
