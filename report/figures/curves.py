"""Learning curves: a panel for each environment."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from runlake.core.errors import RunlakeError
from runlake.report.colors import PALETTE, oldest_methods_first
from runlake.report.curves import (
    Choices,
    Curve,
    Reason,
    axis_of_budget,
    axis_title,
    left_out,
    method_names,
    read_curves,
)
from runlake.report.figures.bands import FEWEST_FOR_INTERVAL, MEANINGS, band_ends, band_opacity, default_band
from runlake.report.figures.chart import MOST_PANELS, Chart, Panel, PanelEntry
from runlake.report.figures.legend import MOST_SHARED
from runlake.report.figures.looks import GREY, Look
from runlake.report.figures.notes import budget_phrase, left_out_sentence
from runlake.report.figures.options import Options
from runlake.report.figures.scales import fitted_range
from runlake.report.selection import Filters, ListedRun, select_runs
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection

_HINTS = {
    "no_steps": "--axis episodes or --axis logged",
    "no_episodes": "--axis steps",
    "no_seconds": "--axis steps",
    "no_train_reward": "--phase eval",
}
"""What to try when nothing is left to plot, by the code of the reason."""

_USUAL_SMOOTH, _MANY_BINS = 5, 80
_IF_LONG = 0
"""As `smooth`: only curves of many bins are smoothed, since a moving mean would change the shape of the others."""

_Methods = Mapping[tuple[str | None, str | None, str], str]


class _Subject(NamedTuple):
    """What one panel shows."""

    environment: str | None
    choices: Choices
    unit: str


def curves_chart(connection: Connection, options: Options, filters: Filters) -> Chart:
    runs = select_runs(connection, filters)
    group_by = options.group_by or ("run" if filters.runs else "variant")
    choices, *fallbacks = _attempts(connection, options, group_by, runs)
    curves, missing = _gather(connection, choices, fallbacks, runs, is_filtered=any(filters))
    names = {reason: [run.name for run in group] for reason, group in missing.items()}
    remarks = [left_out_sentence(reason.text, group, 10) for reason, group in names.items()]
    if not curves:
        codes = {reason.code for reason in missing}
        remarks += [f"Try {hint}." for code, hint in _HINTS.items() if code in codes]
        raise RunlakeError("\n".join([f"Nothing to plot on the {choices.axis} axis.", *remarks]))

    curves = {subject: _stubs_last(group) for subject, group in curves.items()}
    methods = method_names(connection, group_by)
    is_dealt = group_by == "run" and not options.top and _panels_of_runs(curves.values()) <= MOST_PANELS
    top = options.top or (len(runs) if is_dealt else _usual_top(group_by, curves.values(), methods))
    if greyed := sum(len(group[top:]) for group in curves.values()):
        remarks.append(f"In grey, without a label: {counted(greyed, 'curve')}. Filter, or use --group-by or --top.")
    labelled = [curve for group in curves.values() for curve in group[:top]]
    band = options.band or default_band((curve.group_size for curve in labelled), tolerated=0.25)
    fewest = FEWEST_FOR_INTERVAL if band == "ci" and not options.band else 2
    ages = {name: place for place, name in enumerate(oldest_methods_first(connection, group_by))} if is_dealt else {}
    panels = [
        Panel(
            title=(subject.environment or "Unknown environment") + which,
            x_label=axis_title(subject.choices.axis, group),
            y_label=subject.choices.quantity,
            series=[_series(curve, methods, group_by) for curve in own[:top]],
            greyed=[_series(curve, methods, group_by) for curve in own[top:]],
            draw=partial(_draw, curves=own[:top], greyed=own[top:], band=band, fewest=fewest),
        )
        for subject, group in curves.items()
        for which, own in (_dealt(group, lambda one: ages[methods[one.group]]) if is_dealt else [("", group)])
    ]
    # Tests and duplicates are never expected in a learning curve, so the picture does not mention them.
    notes = [left_out_sentence(reason.text, group, 2) for reason, group in names.items() if not reason.is_excluded]
    explanation = _explanation(choices, labelled, band, fewest)
    explanation += " Panels: oldest runs first, each on its own scales." if len(panels) > len(curves) else ""
    return Chart(panels, group_by, explanation, notes, remarks)


def _panels_of_runs(groups: Iterable[Sequence[Curve]]) -> int:
    return sum(1 if len(group) <= MOST_SHARED else ceil(len(group) / len(PALETTE)) for group in groups)


def _dealt(curves: Sequence[Curve], age: Callable[[Curve], int]) -> Iterator[tuple[str, Sequence[Curve]]]:
    """Yield the runs of each panel, after the end of its title. Colours too go by age, so they seldom repeat in one."""
    count = _panels_of_runs([curves])
    if count == 1:
        yield "", curves
        return
    for number, places in enumerate(np.array_split(np.argsort(list(map(age, curves))), count), 1):
        yield f" ({number} of {count})", [curves[place] for place in sorted(places)]


def _usual_top(group_by: str, groups: Iterable[Sequence[Curve]], methods: _Methods) -> int:
    """If one legend can hold all methods, none turns grey in the panel where it comes last."""
    if group_by == "run":
        return 100
    method_count = len({methods[curve.group] for group in groups for curve in group})
    return MOST_SHARED if method_count <= MOST_SHARED else 10


def _attempts(connection: Connection, options: Options, group_by: str, runs: Sequence[ListedRun]) -> list[Choices]:
    """Return the choices to draw with. A run that the first cannot draw goes to the next, in a panel apart."""
    phase, axis = options.phase or "train", options.axis or "steps"
    smooth = options.smooth or (1 if options.bin_width else _IF_LONG)
    choices = Choices(group_by, axis, phase, options.metric, options.bin_width, options.budget, smooth)
    has_one_unit = options.bin_width or options.budget not in (None, "common")
    if has_one_unit and not options.axis:
        choices = axis_of_budget(connection, choices, runs)
    axes = [choices.axis] if options.axis or has_one_unit else ["steps", "logged"]
    phases = [phase] if options.phase or options.metric else ["train", "eval"]
    return [choices._replace(axis=axis, phase=phase) for phase in phases for axis in axes]


def _gather(
    connection: Connection, choices: Choices, fallbacks: Sequence[Choices], runs: Sequence[ListedRun], is_filtered: bool
) -> tuple[dict[_Subject, list[Curve]], dict[Reason, list[ListedRun]]]:
    """Return each panel's curves, and the runs that are in none, by the reason that `choices` has."""
    curves = _by_panel(connection, choices, runs if is_filtered else None)
    missing = left_out(connection, choices, runs)
    for fallback in fallbacks:
        waiting = [run for reason, group in missing.items() if reason.code in _HINTS for run in group]
        if not waiting:
            break
        undrawn = {run for group in left_out(connection, fallback, waiting).values() for run in group}
        if drawn := set(waiting) - undrawn:
            curves |= _by_panel(connection, fallback, list(drawn))
            missing = {
                reason: rest for reason, group in missing.items() if (rest := [r for r in group if r not in drawn])
            }
    return curves, missing


def _by_panel(
    connection: Connection, choices: Choices, runs: Sequence[ListedRun] | None
) -> dict[_Subject, list[Curve]]:
    panels: dict[_Subject, list[Curve]] = {}
    curves = _read(connection, choices._replace(smooth=choices.smooth or 1), runs)
    if choices.smooth == _IF_LONG and any(len(curve.x) >= _MANY_BINS for curve in curves.values()):
        smoothed = _read(connection, choices._replace(smooth=_USUAL_SMOOTH), runs)
        curves |= {key: curve for key, curve in smoothed.items() if len(curve.x) >= _MANY_BINS}
    for curve in curves.values():
        panels.setdefault(_Subject(curve.environment, choices, curve.unit), []).append(curve)
    return panels


def _read(connection: Connection, choices: Choices, runs: Sequence[ListedRun] | None) -> dict[object, Curve]:
    return {(one.group, one.unit): one for group in read_curves(connection, choices, runs).values() for one in group}


def _stubs_last(curves: Sequence[Curve]) -> list[Curve]:
    """A curve too short to be seen takes no label from the others, however high it ends."""
    longest = max(curve.x[-1] for curve in curves)
    return sorted(curves, key=lambda curve: bool(curve.x[-1] < longest / 20))


def _series(curve: Curve, methods: _Methods, group_by: str) -> PanelEntry:
    runs = (int(np.nanmin(curve.run_counts)), int(np.nanmax(curve.run_counts)))
    return PanelEntry(methods[curve.group], curve.caveats, None if group_by == "run" else runs)


def _explanation(choices: Choices, curves: Sequence[Curve], band: str, fewest: int) -> str:
    unit = "logged steps" if choices.axis == "logged" else choices.axis
    is_mean = any(curve.group_size > 1 for curve in curves)
    text = "Lines: mean over runs" if is_mean else "Lines: one run each"
    text += f", in bins of {choices.bin_width:,.12g} {unit}" if choices.bin_width else ""
    text += f", smoothed over {choices.smooth} bins" if choices.smooth > 1 else ""
    are_long = [len(curve.x) >= _MANY_BINS for curve in curves]
    if choices.smooth == _IF_LONG and any(are_long):
        text += f", smoothed over {_USUAL_SMOOTH} bins" + (
            "" if all(are_long) else f" if there are {_MANY_BINS} or more"
        )
    text += budget_phrase(choices.budget, unit)
    counts = [(count, curve.group_size) for curve in curves for count in np.unique(curve.run_counts)]
    text += "; dotted where some runs have no data." if any(count < size for count, size in counts) else "."
    if is_mean and band != "none":
        text += f" Bands: {MEANINGS[band]}"
        text += f", from {fewest} runs up." if any(count < fewest for count, _ in counts) else "."
    return text


def _draw(
    axes: Axes, looks: Sequence[Look], curves: Sequence[Curve], greyed: Sequence[Curve], band: str, fewest: int
) -> None:
    for curve in greyed:
        marker = "." if len(curve.x) == 1 else "none"
        axes.plot(curve.x, curve.mean, color=GREY, linewidth=0.5, linestyle="-", marker=marker, zorder=0.9)
    axes.set_xlim(0, max(curve.x[-1] for curve in curves) * 1.02)
    bands, opacity = [], band_opacity(sum(curve.group_size > 1 for curve in curves))
    for curve, look in reversed(list(zip(curves, looks, strict=True))):
        margin = curve.high - curve.mean
        ends = band_ends(band, curve.mean, curve.run_counts, curve.deviation, margin, curve.lowest, curve.highest)
        low, high = np.where(curve.run_counts >= fewest, ends, np.nan)
        _draw_curve(axes, curve, look, low, high, opacity)
        bands += [low, high]
    axes.set_ylim(fitted_range([curve.mean for curve in curves], bands))


def _draw_curve(axes: Axes, curve: Curve, look: Look, low: np.ndarray, high: np.ndarray, opacity: float) -> None:
    axes.fill_between(curve.x, low, high, color=look.color, alpha=opacity, linewidth=0)
    whole = curve.run_counts == curve.group_size
    every = max(1, int(len(curve.x) * axes.get_xlim()[1] / curve.x[-1] / 10))  # ten markers across the panel
    axes.plot(curve.x, np.where(whole, curve.mean, np.nan), **look.line(markevery=every))
    if not whole.all():
        beside = np.convolve(~whole, [1, 1, 1])[1:-1] > 0  # reach to the solid line's end
        axes.plot(curve.x, np.where(beside, curve.mean, np.nan), **look.line(markevery=every, linestyle=(0, (1, 1.2))))
    drawn = np.isfinite(curve.mean)
    alone = drawn & (np.convolve(drawn, [1, 1, 1])[1:-1] == 1)
    if alone.any():  # a line and a band through one point are invisible
        axes.plot(curve.x[alone], curve.mean[alone], **look.line(always_marked=True, linestyle="none"))
        axes.vlines(curve.x[alone], low[alone], high[alone], color=look.color, alpha=0.3, linewidth=3)
