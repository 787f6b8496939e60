"""Estimates over environments as rows of bars: the aggregate scores, and the probability of improvement."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from runlake.core.errors import RunlakeError
from runlake.report.estimates import Estimate, read_aggregates, read_improvements
from runlake.report.figures.chart import Chart, Panel, PanelEntry
from runlake.report.figures.looks import Look
from runlake.report.figures.options import Options
from runlake.report.figures.scored import NO_SCALE, Scored
from runlake.report.near import offer
from runlake.report.selection import Filters
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection

_STATISTICS = {"median": "Median", "iqm": "IQM", "mean": "Mean", "optimality_gap": "Optimality gap"}
_MOST_ROWS = 20
_BARS = "Bars: 95% stratified bootstrap interval."


def intervals_chart(connection: Connection, options: Options, filters: Filters) -> Chart:
    scored = Scored(connection, options, filters)
    estimates = read_aggregates(connection, scored.arguments)
    if not estimates:
        raise scored.nothing_to_plot(NO_SCALE)
    top = options.top or _MOST_ROWS
    panels = []
    for statistic, title in _STATISTICS.items():
        rows = [one for one in estimates if one.subject == statistic][:top]
        series = [PanelEntry(one.method, one.caveats) for one in rows]
        panels.append(Panel(title, "Normalised score", "", series, partial(_draw, rows=rows)))
    more = len({one.method for one in estimates}) - top
    omitted = [f"Not shown: {counted(more, 'method')} with a lower IQM. See --top."] if more > 0 else []
    omitted += scored.without((one.method for one in estimates), NO_SCALE)
    return scored.chart(panels, _marks(estimates), omitted, has_rows=True)


def improvement_chart(connection: Connection, options: Options, filters: Filters) -> Chart:
    scored = Scored(connection, options, filters)
    estimates = read_improvements(connection, scored.arguments)
    if not estimates:
        raise scored.nothing_to_plot("no two methods share an environment. Try another --group-by")
    if options.baseline is None:  # each pair once, with the better on the left
        pairs = [one for one in estimates if one.value > 0.5 or (one.value == 0.5 and one.method < one.subject)]
    elif not (pairs := [one for one in estimates if one.subject == options.baseline]):
        known = sorted({one.subject for one in estimates})
        raise RunlakeError(f"No compared method is called {options.baseline!r}. {offer(options.baseline, known)}")
    rows = pairs[: options.top or _MOST_ROWS]
    series = [PanelEntry(one.method, one.caveats, beside=one.subject) for one in rows]
    panel = Panel("", "P(left scores above right)", "", series, partial(_draw_probabilities, rows=rows))
    more = len(pairs) - len(rows)
    omitted = [f"Not shown: {counted(more, 'more pair')}. See --top and --baseline."] if more else []
    omitted += scored.without((name for one in pairs for name in (one.method, one.subject)), "no environment shared")
    marks = _marks(rows) + (" A row's caveats may be of either method." if any(one.caveats for one in rows) else "")
    return scored.chart([panel], marks, omitted, has_rows=True)


def _marks(estimates: Sequence[Estimate]) -> str:
    return _BARS + (" A dot has no interval." if any(one.low is None for one in estimates) else "")


def _draw(axes: Axes, looks: Sequence[Look], rows: Sequence[Estimate]) -> None:
    for y, (row, look) in enumerate(zip(rows, looks, strict=True)):
        if row.low is None or row.high is None:
            axes.plot([row.value], [y], "o", color=look.color, markersize=4, clip_on=False)
        else:
            axes.barh(y, row.high - row.low, left=row.low, height=0.6, color=look.color, alpha=0.65, linewidth=0)
            axes.vlines(row.value, y - 0.3, y + 0.3, color=axes.xaxis.label.get_color(), linewidth=1, clip_on=False)
    axes.use_sticky_edges = False
    axes.margins(x=0.08)


def _draw_probabilities(axes: Axes, looks: Sequence[Look], rows: Sequence[Estimate]) -> None:
    _draw(axes, looks, rows)
    axes.axvline(0.5, color="grey", linewidth=0.8, linestyle="--", zorder=0.9)
    lowest = min(row.value if row.low is None else row.low for row in rows)
    axes.set_xlim(max(0, min(lowest, 0.5) - 0.1) - 0.01, 1.01)
