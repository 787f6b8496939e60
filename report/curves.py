"""The curves of the `reward_vs` macro, and the runs that it leaves out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from runlake.core.errors import RunlakeError
from runlake.report.selection import ListedRun
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection, literal

Numbers = NDArray[np.float64]

AXIS_TITLES = {
    "steps": "Environment steps",
    "episodes": "Episodes",
    "seconds": "Wall time (seconds)",
    "logged": "Logged steps",
}
_UNIT_TITLES = {"env_step": "Environment steps", "unknown": "Logged steps"}


class Choices(NamedTuple):
    """The arguments of the macro."""

    group_by: str = "variant"
    axis: str = "steps"
    phase: str = "train"
    metric: str | None = None
    bin_width: float | None = None
    budget: float | str | None = None
    smooth: int = 1

    @property
    def quantity(self) -> str:
        return self.metric or ("Training reward" if self.phase == "train" else "Evaluation reward")


class Curve(NamedTuple):
    """The arrays are NaN where there is no value: the band of one run, and a gap that no run covers."""

    environment: str | None
    label: str
    x: Numbers
    mean: Numbers
    low: Numbers
    high: Numbers
    run_counts: Numbers
    group_size: int
    caveats: list[str]
    """Those that the run counts do not already tell."""
    unit: str
    """What x counts."""
    group: tuple[str | None, str | None, str]
    """Its environment, algorithm and group name, by which `method_names` knows it."""
    deviation: Numbers
    lowest: Numbers
    highest: Numbers

    @property
    def ending(self) -> float:
        return float(np.nanmean(self.mean[self.x >= self.x[-1] * 0.9]))

    @property
    def runs(self) -> str:
        fewest, most = int(np.nanmin(self.run_counts)), int(np.nanmax(self.run_counts))
        return run_range(fewest, most)


class Reason(NamedTuple):
    """Why a run is in no curve."""

    code: str
    text: str
    is_excluded: bool
    """Whether nobody expects such a run in a curve: a test, a duplicate, an overwritten or a supervised run."""


def run_range(fewest: int, most: int) -> str:
    return counted(most, "run") if fewest == most else f"{fewest:,} to {most:,} runs"


def read_curves(
    connection: Connection, choices: Choices, runs: Sequence[ListedRun] | None = None
) -> dict[str | None, list[Curve]]:
    """Return each environment's curves, the one that ends highest first."""
    run_ids = None if runs is None else [run.run_id for run in runs]
    group_by, axis, phase, metric, bin_width, budget, smooth = choices
    arguments = ", ".join(map(literal, (group_by, axis, phase, metric, bin_width, budget, run_ids)))
    source = "stored" if (axis, metric, bin_width, budget) == ("auto", None, None, None) else "any"
    query = f"""
        select environment, algorithm, variant, unit, any_value(bin_width), any_value(group_size),
               internal.caveat_texts(list_filter(any_value(group_caveats), lambda one: one.code <> 'one_run')),
               list(x::double), list(reward_mean), list(ci_low), list(ci_high), list(run_count),
               list(deviation), list(lowest), list(highest)
        from internal.group_curves({arguments}, smooth := {smooth:d}, source := '{source}')
        where isfinite(reward_mean)
        group by environment, algorithm, variant, unit
        order by lower(environment), environment, algorithm, variant, unit
    """
    try:
        rows = connection.execute(query).fetchall()
    except duckdb.InvalidInputException as error:
        raise RunlakeError(str(error).removeprefix("Invalid Input Error: ")) from error
    found: dict[str | None, list[Curve]] = {}
    for environment, algorithm, variant, unit, width, size, caveats, *columns in rows:
        name = algorithm or "Unknown algorithm"
        label = name if choices.group_by == "algorithm" else f"{name} · {variant}"
        x, mean, low, high, run_counts, *spread = _with_gaps(np.array(columns, dtype=float), width)
        group = (environment, algorithm, variant)
        curve = Curve(environment, label, x, mean, low, high, run_counts, size, caveats, unit, group, *spread)
        found.setdefault(environment, []).append(curve)
    return {environment: sorted(curves, key=lambda curve: -curve.ending) for environment, curves in found.items()}


def method_names(connection: Connection, group_by: str) -> dict[tuple[str | None, str | None, str], str]:
    """Return what each group is called in every table and figure, by its environment, algorithm and group name."""
    query = f"select environment, algorithm, group_name, method from internal.methods({literal(group_by)})"
    rows = connection.execute(query).fetchall()
    return {(environment, algorithm, group): method for environment, algorithm, group, method in rows}


def axis_of_budget(connection: Connection, choices: Choices, runs: Sequence[ListedRun]) -> Choices:
    """Settle the one axis of a budget or a bin width: steps, unless the runs that can be drawn all count updates."""
    query = f"""
        select list(distinct unit is not null)
        from internal.axis_extents('auto', {literal(choices.phase)}, {literal(choices.metric)}, null)
        where end_x is not null and run_id in (select unnest({literal([run.run_id for run in runs])}::varchar[]))
    """
    return choices._replace(axis="logged" if connection.execute(query).fetchall() == [([True],)] else "steps")


def axis_title(axis: str, curves: Iterable[Curve]) -> str:
    """Logged steps are called what they count, if all these curves agree."""
    units = {curve.unit for curve in curves}
    if axis != "logged" or len(units) != 1:
        return AXIS_TITLES[axis]
    return unit_title(units.pop())


def unit_title(unit: str) -> str:
    return _UNIT_TITLES.get(unit, f"{unit.replace('_', ' ').capitalize()}s")


def _with_gaps(points: Numbers, width: float) -> Numbers:
    """Sort the columns by their first row, x, and put a column of NaN wherever bins are missing."""
    points = points[:, np.argsort(points[0])]
    points[~np.isfinite(points)] = np.nan
    gaps = np.flatnonzero(np.diff(points[0]) > 1.5 * width) + 1
    return np.insert(points, gaps, np.nan, axis=1)


def left_out(connection: Connection, choices: Choices, runs: Sequence[ListedRun]) -> dict[Reason, list[ListedRun]]:
    """Return the runs that are in no curve, by reason."""
    budget = None if choices.budget == "common" else choices.budget
    arguments = ", ".join(map(literal, (choices.axis, choices.phase, choices.metric, budget)))
    query = f"select run_id, code, reason, is_excluded from internal.runs_without_a_curve({arguments})"
    reasons = {run_id: Reason(*reason) for run_id, *reason in connection.execute(query).fetchall()}
    found: dict[Reason, list[ListedRun]] = {}
    for run in runs:
        if run.run_id in reasons:
            found.setdefault(reasons[run.run_id], []).append(run)
    return found
