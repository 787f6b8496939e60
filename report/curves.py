"""The curves of the `reward_vs` macro, and the runs that it leaves out."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from runlake.core.errors import RunlakeError
from runlake.report.selection import Run
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection, literal

Numbers = NDArray[np.float64]

UNKNOWN_ENVIRONMENT = "Unknown environment"
AXIS_TITLES = {"steps": "Environment steps", "episodes": "Episodes", "seconds": "Wall time (seconds)"}
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4bb8", "#8c564b", "#222222", "#9a9f1c")
"""It starts with Okabe and Ito's colours, which colour-blind readers can tell apart."""

_AXIS_NEEDS = {"steps": "step counts", "episodes": "episode counts", "seconds": "times"}
_FEWER_RUNS = re.compile(r"fewer runs here \(\d+ of (\d+)\)")


class Choices(NamedTuple):
    """The arguments of the macro."""

    group_by: str = "variant"
    axis: str = "steps"
    phase: str = "train"
    metric: str | None = None
    bin_width: float | None = None
    budget: float | None = None

    @property
    def quantity(self) -> str:
        return self.metric or ("Training reward" if self.phase == "train" else "Evaluation reward")


class Curve(NamedTuple):
    """The arrays are NaN where there is no value: the band of one run, and a gap that no run covers."""

    label: str
    x: Numbers
    mean: Numbers
    low: Numbers
    high: Numbers
    run_counts: Numbers
    group_size: int
    caveats: list[str]
    """Those that the run counts do not already tell."""

    @property
    def ending(self) -> float:
        return float(np.nanmean(self.mean[self.x >= self.x[-1] * 0.9]))

    @property
    def runs(self) -> str:
        fewest, most = int(np.nanmin(self.run_counts)), int(np.nanmax(self.run_counts))
        return counted(most, "run") if fewest == most else f"{fewest:,} to {most:,} runs"


def read_curves(
    connection: Connection, choices: Choices, runs: Sequence[Run] | None = None
) -> dict[str | None, list[Curve]]:
    """Return each environment's curves, the one that ends highest first."""
    arguments = [f"{name} := {_constant(value)}" for name, value in choices._asdict().items()]
    if runs is not None:
        arguments.append(f"run_ids := [{', '.join(literal(run.run_id) for run in runs)}]")
    query = f"""
        select environment, algorithm, variant, any_value(bin_width), list(distinct caveat),
               list(x::double), list(reward_mean), list(ci_low), list(ci_high), list(run_count)
        from reward_vs({", ".join(arguments)})
        where isfinite(reward_mean)
        group by environment, algorithm, variant
        order by lower(environment), environment, algorithm, variant
    """
    try:
        rows = connection.execute(query).fetchall()
    except duckdb.InvalidInputException as error:
        raise RunlakeError(str(error).removeprefix("Invalid Input Error: ")) from error
    found: dict[str | None, list[Curve]] = {}
    for environment, algorithm, variant, width, caveats, *columns in rows:
        name = algorithm or "Unknown algorithm"
        label = name if choices.group_by == "algorithm" else f"{name} · {variant}"
        found.setdefault(environment, []).append(_curve(label, width, caveats, np.array(columns, dtype=float)))
    return {environment: sorted(curves, key=lambda curve: -curve.ending) for environment, curves in found.items()}


def _curve(label: str, width: float, caveats: Iterable[str | None], points: Numbers) -> Curve:
    points = points[:, np.argsort(points[0])]
    points[~np.isfinite(points)] = np.nan
    gaps = np.flatnonzero(np.diff(points[0]) > 1.5 * width) + 1
    x, mean, low, high, run_counts = np.insert(points, gaps, np.nan, axis=1)
    clauses = dict.fromkeys(clause for caveat in sorted(filter(None, caveats)) for clause in caveat.split("; "))
    sizes = [int(fewer[1]) for fewer in map(_FEWER_RUNS.fullmatch, clauses) if fewer]
    others = [clause for clause in clauses if clause != "one run" and not _FEWER_RUNS.fullmatch(clause)]
    return Curve(label, x, mean, low, high, run_counts, max([int(np.nanmax(run_counts)), *sizes]), others)


def left_out(connection: Connection, choices: Choices, runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Return the runs that are in no curve, by reason."""
    source = ", ".join(map(_constant, (choices.axis, choices.phase, choices.metric)))
    query = f"select run_id, min(x) from internal.axis_points({source}) group by run_id"
    starts = dict(connection.execute(query).fetchall())
    found: dict[str, list[Run]] = {}
    for run in runs:
        if run.variant is None:
            reason = run.left_out or "not compared"
        elif run.run_id not in starts:
            reason = f"no {choices.metric or choices.quantity.lower()} logged"
        elif starts[run.run_id] is None:
            reason = f"no {_AXIS_NEEDS[choices.axis]}"
        elif choices.budget is not None and starts[run.run_id] > choices.budget:
            reason = "no point within the budget"
        else:
            continue
        found.setdefault(reason, []).append(run)
    return found


def _constant(value: str | float | None) -> str:
    if value is None:
        return "null"
    return literal(value) if isinstance(value, str) else f"{literal(repr(value))}::double"
