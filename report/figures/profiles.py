"""Estimates over environments as lines: performance profiles, and sample efficiency."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from runlake.report.curves import unit_title
from runlake.report.estimates import EstimateLine, read_efficiency, read_profiles
from runlake.report.figures.bands import band_opacity
from runlake.report.figures.chart import Chart, Panel, PanelEntry
from runlake.report.figures.looks import GREY, Look
from runlake.report.figures.options import Options
from runlake.report.figures.scales import fitted_range
from runlake.report.figures.scored import NO_SCALE, Scored
from runlake.report.selection import Filters
from runlake.warehouse.catalog import Connection


def profile_chart(connection: Connection, options: Options, filters: Filters) -> Chart:
    scored = Scored(connection, options, filters)
    lines = read_profiles(connection, scored.arguments)
    if not lines:
        raise scored.nothing_to_plot(NO_SCALE)
    panel = _panel(lines, "Normalised score τ", "Fraction of runs with score > τ", options)
    omitted = scored.without((line.method for line in lines), NO_SCALE)
    return scored.chart([panel], _marks(options, "Lines: each environment weighs the same."), omitted)


def efficiency_chart(connection: Connection, options: Options, filters: Filters) -> Chart:
    scored = Scored(connection, options, filters)
    lines = read_efficiency(connection, scored.arguments)
    if not lines:
        raise scored.nothing_to_plot(f"{NO_SCALE}, and step counts")
    panels = [
        _panel([line for line in lines if line.unit == unit], unit_title(unit), "IQM of normalised score", options)
        for unit in sorted({line.unit for line in lines})
    ]
    omitted = scored.without((line.method for line in lines), "no step at which all its runs have a normalised score")
    points = (
        "Points: the runs as if they had ended there, on one scale for all steps, so not as in a table at one step."
    )
    if options.budget == "common":
        points += " They end with the shortest run of all."
        scored.scoring = scored.scoring._replace(budget=None)  # the usual words for it would be untrue
    return scored.chart(panels, _marks(options, points), omitted, has_markers=True)


def _marks(options: Options, lines: str) -> str:
    return lines if options.band == "none" else f"{lines} Bands: 95% stratified bootstrap interval."


def _panel(lines: Sequence[EstimateLine], x_label: str, y_label: str, options: Options) -> Panel:
    top = options.top or 10
    series = [PanelEntry(line.method, line.caveats) for line in lines]
    draw = partial(_draw, lines=lines[:top], greyed=lines[top:], options=options)
    return Panel("", x_label, y_label, series[:top], draw, greyed=series[top:])


def _draw(
    axes: Axes, looks: Sequence[Look], lines: Sequence[EstimateLine], greyed: Sequence[EstimateLine], options: Options
) -> None:
    is_profile = options.kind == "profile"
    for line in greyed:
        axes.plot(line.x, line.y, color=GREY, linewidth=0.5, linestyle="-", marker="none", zorder=0.9)
    for line, look in reversed(list(zip(lines, looks, strict=True))):
        if options.band != "none":
            axes.fill_between(
                line.x, line.low, line.high, color=look.color, alpha=band_opacity(len(lines)), linewidth=0
            )
        every = max(1, len(line.x) // 8) if is_profile else 1
        axes.plot(line.x, line.y, markevery=every, **look.line(always_marked=not is_profile))
    if is_profile:
        axes.margins(x=0)
        axes.set_ylim(-0.02, 1.02)
    else:
        bands = [] if options.band == "none" else [end for line in lines for end in (line.low, line.high)]
        axes.set_xlim(0, max(line.x[-1] for line in lines) * 1.03)
        axes.set_ylim(fitted_range([line.y for line in lines], bands))
