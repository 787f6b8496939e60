"""Score against a setting: a panel for each environment where it varies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from runlake.core.errors import RunlakeError
from runlake.report.effects import Effect, known_settings, read_effects, varying_settings
from runlake.report.figures.bands import MEANINGS, band_ends, default_band
from runlake.report.figures.chart import Chart, Panel, PanelEntry
from runlake.report.figures.looks import Look
from runlake.report.figures.options import Options
from runlake.report.figures.scales import fitted_range
from runlake.report.figures.scored import Scored
from runlake.report.near import offer
from runlake.report.selection import Filters
from runlake.report.words import counted, listed
from runlake.warehouse.catalog import Connection

_MOST_CATEGORIES = 8
"""More numbers than these get a scale, and are not spaced evenly."""


def effects_chart(connection: Connection, options: Options, filters: Filters) -> Chart:
    scored = Scored(connection, options, filters)
    varying = varying_settings(connection, scored.run_ids)
    setting = options.setting or next(iter(varying), None)
    if setting is None:
        raise scored.nothing_to_plot("no setting varies among the runs of one algorithm in one environment")
    if setting not in (known := known_settings(connection)):
        raise RunlakeError(f"No run has the setting or label {setting!r}. {offer(setting, known)}")
    others = [name for name in varying if name != setting]
    advice = f"These vary too, for --setting: {listed(others, 10)}" if others else ""

    found = defaultdict(list)
    for effect in read_effects(connection, scored.scoring, scored.run_ids, setting):
        found[effect.environment or "Unknown environment"].append(effect)
    shown = {name: group for name, group in found.items() if len({effect.value for effect in group} - {None}) > 1}
    # Only set or unset is a difference too, if it is all that there is.
    shown = shown or {name: group for name, group in found.items() if len({effect.value for effect in group}) > 1}
    if not shown:
        raise scored.nothing_to_plot(f"{setting} has one value in each environment. {advice}".rstrip(". "))

    band = options.band or default_band(len(effect.scores) for group in shown.values() for effect in group)
    omitted: list[str] = []
    panels = [
        _panel(name, group, setting, scored.quantity, band, options.top, omitted) for name, group in shown.items()
    ]
    if constant := [name for name in found if name not in shown]:
        omitted.append(f"No panel where {setting} does not vary: {listed(constant, 3)}")
    bars = "" if band == "none" else f" Bars: {MEANINGS[band]}."
    marks = f"Small dots: runs. Large: their mean.{bars} Other settings may vary too, so this shows no cause."
    scored.keep_environments(shown)
    chart = scored.chart(panels, marks, omitted, has_markers=True)
    if advice and not options.setting:
        chart.remarks.append(f"This is {setting}. {advice}")
    return chart


def _panel(
    title: str, effects: Sequence[Effect], setting: str, quantity: str, band: str, top: int | None, omitted: list[str]
) -> Panel:
    """Whatever the panel cannot show is added to `omitted`."""
    values = list(dict.fromkeys(effect.value for effect in effects))
    has_scale = len(values) > _MOST_CATEGORIES and all(one.number is not None or one.value is None for one in effects)
    if has_scale and (unset := sum(len(effect.scores) for effect in effects if effect.value is None)):
        omitted.append(f"Left out in {title}: {counted(unset, 'run')} without {setting}")
        effects = [effect for effect in effects if effect.value is not None]
    methods = defaultdict(list)
    for effect in sorted(effects, key=lambda effect: effect.method):
        methods[effect.method].append(effect)
    best = sorted(methods, key=lambda method: -max(effect.mean for effect in methods[method]))[: top or 10]
    if more := len(methods) - len(best):
        omitted.append(f"Not shown in {title}: {counted(more, 'method')} with lower scores. See --top.")
    groups = [group for method, group in methods.items() if method in best]
    places = None if has_scale else {value: place for place, value in enumerate(values)}
    categories = [] if has_scale else ["unset" if value is None else value for value in values]
    draw = partial(_draw, groups=groups, places=places, band=band)
    return Panel(title, setting, quantity, [_series(group) for group in groups], draw, categories=categories)


def _series(effects: Sequence[Effect]) -> PanelEntry:
    sizes = [len(effect.scores) for effect in effects]
    return PanelEntry(effects[0].method, effects[0].caveats, (min(sizes), max(sizes)))


def _draw(
    axes: Axes,
    looks: Sequence[Look],
    groups: Sequence[Sequence[Effect]],
    places: Mapping[str | None, int] | None,
    band: str,
) -> None:
    every_score, bands = [], []
    for index, (group, look) in enumerate(zip(groups, looks, strict=True)):
        rows = [(e.number, e.mean, len(e.scores), e.deviation, e.margin, e.scores[0], e.scores[-1]) for e in group]
        numbers, mean, counts, *spread = np.array(rows, dtype=float).T
        shift = (index - (len(groups) - 1) / 2) * min(0.15, 0.6 / len(groups))
        x = numbers if places is None else np.array([places[effect.value] + shift for effect in group])
        scores = np.concatenate([effect.scores for effect in group])
        low, high = band_ends(band, mean, counts, *spread)
        axes.scatter(
            np.repeat(x if places is None else x + 0.05, counts.astype(int)),
            scores,
            s=7,
            color=look.color,
            alpha=0.45,
            linewidths=0,
        )
        axes.vlines(x, low, high, color=look.color, linewidth=0.8)
        axes.plot(x, mean, color=look.color, marker=look.marker, markersize=4.5, linestyle="none")
        if places is not None:  # only numbers have an order that a line can follow
            axes.plot(x, np.where(np.isnan(numbers), np.nan, mean), **look.line(marker="none", alpha=0.5))
        every_score.append(scores)
        bands += [low, high]
    axes.set_ylim(fitted_range(every_score, bands))
    numbers = np.array([effect.number for group in groups for effect in group], dtype=float)
    if places is None and numbers.min() > 0 and numbers.max() > 20 * numbers.min():
        axes.set_xscale("log")
