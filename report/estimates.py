"""The estimates over environments, as figures need them: each with its 95% bootstrap interval and its caveats.

`arguments` are those of the macro `scores`, from `Scoring.arguments`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runlake.report.curves import Numbers
from runlake.warehouse.catalog import Connection


class Estimate(NamedTuple):
    """One number of a method. `low` and `high` are None where there is no interval."""

    method: str
    subject: str
    """The statistic, or the baseline that the method is compared with."""
    value: float
    low: float | None
    high: float | None
    caveats: list[str]


class EstimateLine(NamedTuple):
    """A method's estimates along an axis. The arrays are NaN where there is no value."""

    method: str
    unit: str
    """What x counts."""
    caveats: list[str]
    x: Numbers
    y: Numbers
    low: Numbers
    high: Numbers


class RunInFigure(NamedTuple):
    name: str
    environment: str | None
    method: str
    left_out: str | None


_CAVEATS = "coalesce(string_split(caveat, '; '), [])"


def read_scored_runs(connection: Connection, arguments: str) -> list[RunInFigure]:
    query = f"select name, environment, method, left_out from scores({arguments}) order by name, run_id"
    return [RunInFigure(*row) for row in connection.execute(query).fetchall()]


def read_aggregates(connection: Connection, arguments: str) -> list[Estimate]:
    """Return the statistics of each method, the method with the highest IQM first."""
    query = f"""
        select method, statistic, value, ci_low, ci_high, {_CAVEATS}
        from aggregate_scores_by({arguments})
        where value is not null
        order by max(value) filter (statistic = 'iqm') over (partition by method) desc, method
    """
    return [Estimate(*row) for row in connection.execute(query).fetchall()]


def read_improvements(connection: Connection, arguments: str) -> list[Estimate]:
    """Return both orders of each pair, those that share the most environments first."""
    query = f"""
        select method, baseline, probability, ci_low, ci_high, {_CAVEATS}
        from probability_of_improvement_by({arguments})
        where probability is not null
        order by environment_count desc, avg(probability) over (partition by method) desc, method, probability, baseline
    """
    return [Estimate(*row) for row in connection.execute(query).fetchall()]


def read_profiles(connection: Connection, arguments: str) -> list[EstimateLine]:
    rows = f"select *, threshold as x, fraction as y, 'score' as unit from performance_profile({arguments})"
    return _lines(connection, rows, "avg(y)")


def read_efficiency(connection: Connection, arguments: str) -> list[EstimateLine]:
    rows = f"select *, step as x, iqm as y from sample_efficiency({arguments})"
    return _lines(connection, rows, "arg_max(y, x)")


def _lines(connection: Connection, rows: str, merit: str) -> list[EstimateLine]:
    query = f"""
        select method, unit, flatten(list({_CAVEATS} order by x)),
               list(x::double order by x), list(y order by x), list(ci_low order by x), list(ci_high order by x)
        from ({rows})
        group by method, unit
        having count(y) > 0
        order by {merit} desc, method, unit
    """
    return [
        EstimateLine(method, unit, _once_each(caveats), *np.array(columns, dtype=float))
        for method, unit, caveats, *columns in connection.execute(query).fetchall()
    ]


def _once_each(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(texts))
