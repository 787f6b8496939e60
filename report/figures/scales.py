"""The ranges and ticks of axes. Numbers are written as plain text, which any style can set."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import XAxis, YAxis
from matplotlib.ticker import Formatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from runlake.report.curves import Numbers


class _Short(Formatter):
    """250k and 1.5M, with one suffix for a whole axis."""

    def format_ticks(self, values: list[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        suffixes = ((1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k"))
        size, letter = next(((size, letter) for start, size, letter in suffixes if largest >= start), (1, ""))
        return [
            "0" if abs(value) <= largest * 1e-12 else self.fix_minus(f"{value / size:.8g}{letter}") for value in values
        ]

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]


def tick_numbers(axis: XAxis | YAxis, inches: float) -> None:
    """Put as many round numbers on an axis as have room in that length."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(numticks=max(3, int(inches / 0.5)), subs=[1] if high > 100 * low else [1, 3]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    else:
        most = min(7, max(3 if isinstance(axis, XAxis) else 4, int(inches / 0.36)))
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3 if inches > 0.8 else 2))
        axis.set_major_formatter(_Short())


def fitted_range(values: Sequence[Numbers], bands: Sequence[Numbers]) -> tuple[float, float]:
    """Fit the values, and the bands only so far: an interval of two runs can be ten times as tall as all the rest."""
    lowest, highest = np.nanmin(np.concatenate(values)), np.nanmax(np.concatenate(values))
    everything = np.concatenate([*values, *bands])
    span = highest - lowest or abs(highest) or 1
    bottom, top = max(np.nanmin(everything), lowest - span / 2), min(np.nanmax(everything), highest + span / 2)
    return bottom - span / 25, top + span / 25
