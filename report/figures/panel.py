"""One environment's part of a plot: title, curves, legend and notes.

It is laid out in inches from its measured text, so no number of labels or caveats can squeeze or cover the curves.
"""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from runlake.report.curves import Choices, Curve, axis_title
from runlake.report.figures.lettering import Lettering

GREY, MUTED, WARNING = "#c3c7cc", "#5b6470", "#8a4b00"
LEFT, RIGHT = 0.9, 0.3
NOTE_SIZE, NOTE_LINE = 8, 0.16
_TITLE_SIZE, _TITLE_LINE = 12, 0.24
_LABEL_SIZE, _LABEL_LINE = 9, 0.19
_BELOW_AXES, _SWATCH = 0.58, 0.36


def write(figure: Figure, left: float, top: float, lines: Sequence[str], size: float, step: float, color: str) -> float:
    """Write lines downwards from `top`, in inches from the figure's foot. Return where they end."""
    for line in lines:
        top -= step
        figure.text(left, top + step / 4, line, size=size, color=color, transform=figure.dpi_scale_trans)
    return top


class Panel:
    def __init__(
        self,
        curves: Sequence[Curve],
        colors: Mapping[str, str],
        notes: Sequence[str],
        choices: Choices,
        lettering: Lettering,
        width: float,
    ) -> None:
        """The curves that `colors` has get a band and a label, and the others are grey."""
        self.curves, self.colors, self.choices = curves, colors, choices
        self.width = width - LEFT - RIGHT
        self.axes_height = self.width * 0.56
        self.title = lettering.wrap(curves[0].environment or "Unknown environment", _TITLE_SIZE, self.width, most=2)
        self.quantity = "\n".join(lettering.wrap(choices.quantity, _LABEL_SIZE, self.axes_height, most=2))

        caveats = list(dict.fromkeys(caveat for curve in curves for caveat in curve.caveats))
        shared = [caveat for caveat in caveats if all(caveat in curve.caveats for curve in curves)]
        named = [curve for curve in curves if curve.label in colors]
        others = [curve for curve in curves if curve.label not in colors]
        numbered = [caveat for caveat in caveats if caveat not in shared]

        def footnotes(group: Sequence[Curve]) -> str:
            numbers = [str(n) for n, text in enumerate(numbered, 1) if any(text in one.caveats for one in group)]
            return f" [{', '.join(numbers)}]" if numbers else ""

        entries = [(colors[curve.label], f"{curve.label} ({curve.runs}){footnotes([curve])}") for curve in named]
        if others:
            entries.append((GREY, f"{len(others):,} more, ending lower{footnotes(others)}"))
        widest = max(lettering.width(lettering.drawable(text), _LABEL_SIZE) for _, text in entries) + _SWATCH + 0.1
        self.columns = max(1, min(3, int(self.width / widest)))
        room = self.width / self.columns - _SWATCH
        self.entries = [(color, lettering.wrap(text, _LABEL_SIZE, room, most=3)) for color, text in entries]
        self.rows = ceil(len(entries) / self.columns)

        texts = [f"Caveat: {'; '.join(shared)}."] if shared else []
        texts += [f"[{number}] {caveat}" for number, caveat in enumerate(numbered, 1)]
        self.notes = [line for text in (*texts, *notes) for line in lettering.wrap(text, NOTE_SIZE, self.width)]
        self._legend_height = sum(len(lines) for _, lines in self.entries[: self.rows]) * _LABEL_LINE + 0.06
        above = len(self.title) * _TITLE_LINE + 0.08
        self.height = above + self.axes_height + _BELOW_AXES + self._legend_height + len(self.notes) * NOTE_LINE + 0.3

    def draw(self, figure: Figure, left: float, top: float) -> None:
        left += LEFT
        top = write(figure, left, top, self.title, _TITLE_SIZE, _TITLE_LINE, "black") - 0.08 - self.axes_height
        across, down = figure.get_size_inches()
        self._chart(figure.add_axes((left / across, top / down, self.width / across, self.axes_height / down)))
        top -= _BELOW_AXES
        for column in range(self.columns):
            x, y = left + column * self.width / self.columns, top
            for color, lines in self.entries[column * self.rows : (column + 1) * self.rows]:
                middle = [y - _LABEL_LINE / 2] * 2
                ends = [x, x + _SWATCH - 0.12]
                figure.add_artist(Line2D(ends, middle, color=color, linewidth=2.5, transform=figure.dpi_scale_trans))
                y = write(figure, x + _SWATCH, y, lines, _LABEL_SIZE, _LABEL_LINE, "black")
        write(figure, left, top - self._legend_height, self.notes, NOTE_SIZE, NOTE_LINE, WARNING)

    def _chart(self, axes: Axes) -> None:
        for curve in reversed(self.curves):
            if curve.label in self.colors:
                _draw_curve(axes, curve, self.colors[curve.label])
            else:
                marker = "." if len(curve.x) == 1 else ""
                axes.plot(curve.x, curve.mean, color=GREY, linewidth=0.6, marker=marker, zorder=0.9)
        axes.set_xlim(0, max(curve.x[-1] for curve in self.curves) * 1.02)
        axes.set_ylim(_vertical_range(self.curves, [curve for curve in self.curves if curve.label in self.colors]))
        axes.set_xlabel(axis_title(self.choices.axis, self.curves), size=_LABEL_SIZE)
        axes.set_ylabel(self.quantity, size=_LABEL_SIZE)
        axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=self.choices.axis != "seconds"))
        axes.xaxis.set_major_formatter(FuncFormatter(_short))
        axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 5))
        axes.tick_params(labelsize=NOTE_SIZE, color=GREY)
        axes.grid(color="#e9ebee", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)


def _draw_curve(axes: Axes, curve: Curve, color: str) -> None:
    axes.fill_between(curve.x, curve.low, curve.high, color=color, alpha=0.14, linewidth=0)
    whole = curve.run_counts == curve.group_size
    axes.plot(curve.x, np.where(whole, curve.mean, np.nan), color=color, linewidth=1.6)
    if not whole.all():
        beside = np.convolve(~whole, [1, 1, 1])[1:-1] > 0  # reach to the solid line's end
        axes.plot(curve.x, np.where(beside, curve.mean, np.nan), color=color, linewidth=1.3, linestyle=(0, (1, 1.2)))
    drawn = np.isfinite(curve.mean)
    alone = drawn & (np.convolve(drawn, [1, 1, 1])[1:-1] == 1)
    if alone.any():  # a line and a band through one point are invisible
        axes.plot(curve.x[alone], curve.mean[alone], "o", color=color, markersize=4)
        axes.vlines(curve.x[alone], curve.low[alone], curve.high[alone], color=color, alpha=0.3, linewidth=4)


def _vertical_range(curves: Sequence[Curve], banded: Sequence[Curve]) -> tuple[float, float]:
    """Fit the means, and the bands only so far: that of two runs can be ten times as tall as all the curves."""
    means = np.concatenate([curve.mean for curve in curves])
    values = np.concatenate([means, *(curve.low for curve in banded), *(curve.high for curve in banded)])
    lowest, highest = np.nanmin(means), np.nanmax(means)
    span = highest - lowest or abs(highest) or 1
    bottom, top = max(np.nanmin(values), lowest - span / 5), min(np.nanmax(values), highest + span / 5)
    return bottom - span / 25, top + span / 25


def _short(value: float, _: object) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"
