"""Choosing the runs to draw."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import duckdb

from runlake.core.errors import RunlakeError
from runlake.report.words import listed
from runlake.warehouse.catalog import Connection


class Run(NamedTuple):
    run_id: str
    name: str
    path: str | None
    environment: str | None
    algorithm: str | None
    mode: str
    variant: str | None
    left_out: str | None
    """Why no comparison uses it, whatever the axis."""


class Filters(NamedTuple):
    """A run must pass every filter that is given, by fitting any of its patterns."""

    environments: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    runs: Sequence[str] = ()
    where: str | None = None


def all_runs(connection: Connection) -> list[Run]:
    query = """
        select run_id, coalesce(r.name, run_id) as shown, r.path, r.environment, r.algorithm, r.mode, v.variant,
               coalesce(replace(v.left_out, ' of ' || r.duplicate_of, ''), v.left_out)
        from runs r join variants v using (run_id)
        order by shown, run_id
    """
    return [Run(*row) for row in connection.execute(query).fetchall()]


def select_runs(connection: Connection, filters: Filters) -> list[Run]:
    """Return at least one run. A pattern that fits none is an error: a typo must not silently drop a curve."""
    runs = all_runs(connection)
    if not runs:
        raise RunlakeError("The warehouse has no runs. Add some with: runlake ingest PATH")
    passed = [
        _fitting(runs, filters.environments, "environment", ("environment",)),
        _fitting(runs, filters.algorithms, "algorithm", ("algorithm",)),
        _fitting(runs, filters.runs, "name, path or id", ("name", "path", "run_id")),
    ]
    if filters.where is not None:
        passed.append(_meeting(connection, filters.where))
    wanted = set.intersection(*passed)
    if not wanted:
        raise RunlakeError("No run passes all the filters together, though each fits some.")
    return [run for run in runs if run.run_id in wanted]


def _fitting(runs: Sequence[Run], patterns: Sequence[str], what: str, fields: Sequence[str]) -> set[str]:
    if not patterns:
        return {run.run_id for run in runs}
    texts = [(run.run_id, text.casefold()) for run in runs for field in fields if (text := getattr(run, field))]
    found: set[str] = set()
    for pattern in patterns:
        wildcard = pattern.casefold().replace("[", "[[]")  # only * and ? are special: names often have brackets
        fits = {run_id for run_id, text in texts if fnmatchcase(text, wildcard)}
        if not fits:
            known = sorted({text for run in runs if (text := getattr(run, fields[0]))})
            there_are = f"There are: {listed(known, 30)}" if known else "No run states one."
            raise RunlakeError(f"No run has the {what} {pattern!r}. {there_are}")
        found |= fits
    return found


def _meeting(connection: Connection, condition: str) -> set[str]:
    query = f"""
        select run_id from (
            select r.*, v.variant, s.final_reward, s.best_reward
            from runs r join variants v using (run_id) join run_summary s using (run_id)
        ) as runs
        where (\n{condition}\n)
    """
    try:
        found = {run_id for (run_id,) in connection.execute(query).fetchall()}
    except duckdb.Error as error:
        raise RunlakeError(f"Cannot use the condition {condition!r}: {error}") from error
    if not found:
        raise RunlakeError(f"No run meets the condition {condition!r}.")
    return found
