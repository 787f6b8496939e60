"""The data of the HTML report, cut to fit a size, with a note for every cut."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from runlake.report.colors import PALETTE
from runlake.report.curves import Choices, Curve, Numbers, axis_title, left_out, read_curves
from runlake.report.page.run_curves import RunCurve, read_run_curves
from runlake.report.selection import ListedRun, all_runs
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection

_COMPARISONS = {
    "Training reward by steps": Choices(),
    "Training reward by episodes": Choices(axis="episodes"),
    "Training reward by logged steps": Choices(axis="logged"),
    "Training reward by wall time": Choices(axis="seconds"),
    "Evaluation reward by steps": Choices(phase="eval"),
    "Evaluation reward by logged steps": Choices(axis="logged", phase="eval"),
    "Whole algorithms by steps": Choices(group_by="algorithm"),
}
_MOST_RUN_POINTS, _FEWEST_POINTS, _LONGEST_TEXT = 1000, 10, 1000

# Each table with its share of the room and what its rows are. What matters least comes last, where a cut falls.
_TABLES = {
    "problems": (
        0.05,
        "problems, errors first",
        """select run_id, severity, code, path, line, message from problems
           order by list_position(['error', 'warning'], severity), path, line, code""",
    ),
    "health": (
        0.06,
        "health findings, the gravest first",
        """select run_id, name, environment, finding, detail, severity from run_health
           order by list_position(['error', 'warning'], severity),
                    row_number() over (partition by finding order by run_id), finding""",
    ),
    "leaderboard": (
        0.15,
        "leaderboard rows, the best of each environment first",
        """select environment, algorithm, variant, run_count, reward_mean, ci_low, ci_high, reward_iqm,
                  steps_min, steps_max, caveats,
                  case when not self_play and not barely_begun then standing end as place
           from (
               select *, rank() over (
                   partition by environment order by self_play, barely_begun, elo desc, reward_mean desc
               ) as standing
               from internal.method_scores('train', null, null, 'variant', null)
           )
           order by standing, environment, algorithm, variant""",
    ),
    "runs": (
        0.45,
        "runs, the latest first",
        """select run_id, r.name, r.path, r.framework, r.environment, r.algorithm, v.variant, r.seed::varchar as seed,
                  r.mode, r.status, nullif(r.source_state, 'present') as source_state, r.inferred,
                  v.left_out_of_steps, strftime(r.started_at, '%Y-%m-%d %H:%M') as started, r.duration_seconds,
                  s.total_steps, s.final_reward, s.best_reward, s.mean_reward, s.point_count,
                  case when b.score_kind is distinct from 'elo' then b.score end as saved_reward,
                  b.score as saved_score,
                  b.score_kind as saved_kind, b.step as saved_step,
                  b.step_unit as saved_unit, b.env_step as saved_env_step, b.path as saved_path,
                  b.file_exists as saved_exists
           from runs r
           join run_summary s using (run_id)
           join variants v using (run_id)
           left join best_checkpoints b using (run_id)
           order by r.started_at desc nulls last, r.name, run_id""",
    ),
}


def to_json(value: object) -> str:
    """Return JSON that is safe inside a script element."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False, ensure_ascii=False).replace("<", "\\u003c")


class Contents:
    """Each part takes at most its share of the room that is still free."""

    def __init__(self, connection: Connection, room: int) -> None:
        self._connection, self._room = connection, room
        self._thinned: list[str] = []

    def gather(self) -> dict[str, Any]:
        query = "select strftime(max(ended_at), '%Y-%m-%d %H:%M UTC') from ingests"
        ((ingested,),) = self._connection.execute(query).fetchall()
        tables = {name: self._table(*table) for name, table in _TABLES.items()}
        runs = all_runs(self._connection)
        comparisons = [
            self._comparison(name, choices, runs, share=0.25 if choices == Choices() else 0.18)
            for name, choices in _COMPARISONS.items()
            if choices.axis != "logged" or self._some_lack_steps(choices.phase)
        ]
        run_curves = self._run_curves([row[0] for row in tables["runs"]["rows"]])
        parts = {"comparisons": comparisons, "run_curves": run_curves, "thinned": self._thinned}
        return {"ingested": ingested, "palette": PALETTE, **tables, **parts}

    def _some_lack_steps(self, phase: str) -> bool:
        """Whether a curve has the trainer's own counter alone. Otherwise logged steps would repeat another chart."""
        query = f"from reward_curves where phase = '{phase}' and env_step is null and step is not null limit 1"
        return bool(self._connection.execute(query).fetchall())

    def _take(self, items: Iterable[Any], total: int, share: float, what: str) -> list[Any]:
        """Return the first items that fit."""
        taken: list[Any] = []
        left = self._room * share
        for item in items:
            size = len(to_json(item).encode()) + 1
            if size > left:
                self._thinned.append(f"Only {len(taken):,} of {total:,} fit: {what}.")
                break
            taken.append(item)
            left -= size
            self._room -= size
        return taken

    def _table(self, share: float, what: str, query: str) -> dict[str, Any]:
        result = self._connection.execute(query)
        columns, rows = [column[0] for column in result.description], result.fetchall()
        kept = self._take(([_cell(value) for value in row] for row in rows), len(rows), share, what)
        return {"columns": columns, "rows": kept, "total": len(rows)}

    def _comparison(self, name: str, choices: Choices, runs: Sequence[ListedRun], share: float) -> dict[str, Any]:
        found = read_curves(self._connection, choices)
        ranked = [(rank, curve) for curves in found.values() for rank, curve in enumerate(curves)]
        ranked.sort(key=lambda entry: entry[0])
        if len({curve.unit for _, curve in ranked}) > 1:  # the chart's title cannot say what each counts
            ranked = [(rank, _with_unit(curve)) for rank, curve in ranked]

        # The curves that the page opens with keep more of their points than those that a reader has to tick.
        first = [curve for rank, curve in ranked if rank < len(PALETTE)]
        others = [curve for rank, curve in ranked if rank >= len(PALETTE)]
        room = self._room * share * 0.95
        most_first = _points_that_fit(first, max(room / 2, room - _estimated_size(others, 1000)))
        most_others = _points_that_fit(others, room - _estimated_size(first, most_first))
        limits = [most_first] * len(first) + [most_others] * len(others)
        thinned = [most for curve, most in zip(first + others, limits, strict=True) if len(curve.x) > most]
        if thinned:
            self._thinned.append(
                f"{name}: {counted(len(thinned), 'curve')} cut to as few as {min(thinned)} evenly spaced bins."
            )
        items = map(_curve, first + others, limits)
        curves = self._take(items, len(ranked), share, f"curves of {name.lower()}, those that end highest first")

        reasons = left_out(self._connection, choices, runs)
        missing = Counter((run.environment, reason.text) for reason, group in reasons.items() for run in group)
        notes = (
            {"environment": _cell(environment), "reason": text, "count": count}
            for (environment, text), count in missing.items()
        )
        return {
            "name": name,
            "x_title": axis_title(choices.axis, (curve for _, curve in ranked)),
            "y_title": choices.quantity,
            "curves": curves,
            "left_out": self._take(notes, len(missing), 0.02, f"notes on the runs left out of {name.lower()}"),
        }

    def _run_curves(self, run_ids: Sequence[str]) -> dict[str, Any]:
        query = "select run_id, count(*) from reward_curves group by run_id, phase, reward_kind"
        listed = set(run_ids)
        lengths = np.array([count for run_id, count in self._connection.execute(query).fetchall() if run_id in listed])
        most = _MOST_RUN_POINTS
        while most > _FEWEST_POINTS and np.sum(np.minimum(lengths, most) * 19 + 190) > self._room:
            most = max(_FEWEST_POINTS, most * 9 // 10)
        if longer := int(np.sum(lengths > most)):
            self._thinned.append(f"Single runs: {counted(longer, 'curve')} averaged down to {most:,} points.")
        found = read_run_curves(self._connection, most)
        wanted = [run_id for run_id in run_ids if run_id in found]
        items = ((run_id, [_run_curve(curve) for curve in found[run_id]]) for run_id in wanted)
        return dict(self._take(items, len(wanted), 1, "curves of single runs, the latest first"))


def _with_unit(curve: Curve) -> Curve:
    return curve._replace(label=f"{curve.label} (by {axis_title('logged', [curve]).lower()})")


def _estimated_size(curves: Sequence[Curve], most: int) -> int:
    points = sum(min(len(curve.x), most) * (19 if curve.group_size == 1 else 40) for curve in curves)
    return points + sum(130 + len(curve.label) + sum(map(len, curve.caveats)) for curve in curves)


def _points_that_fit(curves: Sequence[Curve], room: float) -> int:
    sizes = (1000, 150, 100, 70, 50, 35, 25, 15)
    return next((most for most in sizes if _estimated_size(curves, most) <= room), _FEWEST_POINTS)


def _curve(curve: Curve, most: int) -> dict[str, Any]:
    spaced = np.linspace(0, len(curve.x) - 1, min(most, len(curve.x))).round().astype(int)
    kept = np.union1d(spaced, np.flatnonzero(np.isnan(curve.x)))
    item = {
        "environment": _cell(curve.environment),
        "label": _cell(curve.label),
        "runs": curve.runs,
        "size": curve.group_size,
        "caveats": curve.caveats,
        "x": _numbers(curve.x[kept], 12),
        "mean": _numbers(curve.mean[kept]),
    }
    if curve.group_size > 1:
        band = {"low": curve.low, "high": curve.high, "counts": curve.run_counts}
        item |= {key: _numbers(values[kept]) for key, values in band.items()}
    return item


def _run_curve(curve: RunCurve) -> dict[str, Any]:
    return curve._asdict() | {"x": _numbers(curve.x, 5), "reward": _numbers(curve.reward)}


def _numbers(values: Numbers, digits: int = 6) -> list[float | None]:
    """Round to significant digits, but never to tens. What is not finite becomes null, which JSON can hold."""
    with np.errstate(all="ignore"):
        decimals = np.maximum(0, digits - 1 - np.floor(np.log10(np.abs(values))))
        rounded = np.where(decimals <= 22, np.round(values * 10**decimals) / 10**decimals, values)
        whole = (rounded == np.round(rounded)) & (np.abs(rounded) < 1e15)
    cells = rounded.astype(object)
    cells[whole] = rounded[whole].astype(np.int64)
    cells[~np.isfinite(rounded)] = None
    return list(cells)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else None
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return value[:_LONGEST_TEXT] + "…"
    return value
