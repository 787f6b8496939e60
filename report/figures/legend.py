"""Legends: which panels share one, and how its entries fit a width."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from runlake.report.figures.chart import Chart
from runlake.report.figures.lettering import Lettering
from runlake.report.figures.looks import GREY, Look
from runlake.report.figures.style import points

MOST_SHARED = 12
_HANDLE, _PAD, _SPACING = 2.2, 0.5, 1.2
"""In font sizes."""


def is_shared(chart: Chart) -> bool:
    """One legend serves all panels, unless it would be long and mostly about other panels."""
    methods = {series.method for panel in chart.panels for series in panel.series}
    return len(methods) <= max(MOST_SHARED, *(len(panel.series) for panel in chart.panels))


def legend_arguments(
    labels: Mapping[str | None, str], looks: Mapping[str, Look], has_markers: bool, lettering: Lettering, inches: float
) -> dict[str, Any]:
    """Return the arguments of matplotlib's `legend`, with as many columns as fit in that width."""
    size = points("legend.fontsize")
    em = size / 72
    room = inches - (_HANDLE + _PAD + 0.5) * em
    lines = [lettering.wrap(label, size, room, most=3) for label in labels.values()]
    widths = [max(lettering.width(line, size) for line in label) + (_HANDLE + _PAD + _SPACING) * em for label in lines]
    return {
        "handles": [
            Line2D([], [], **(Look(GREY) if one is None else looks[one]).line(has_markers and one is not None))
            for one in labels
        ],
        "labels": ["\n".join(label) for label in lines],
        "ncols": _columns(widths, inches + (_SPACING - 0.5) * em),
        "handlelength": _HANDLE,
        "handletextpad": _PAD,
        "columnspacing": _SPACING,
        "labelspacing": 0.3,
        "borderpad": 0.2,
    }


def _columns(widths: list[float], inches: float) -> int:
    """Return the fewest columns that give the fewest rows. Matplotlib fills column by column, the first ones fuller."""
    for rows in range(1, len(widths)):
        columns = -(-len(widths) // rows)
        if sum(part.max() for part in np.array_split(widths, columns)) <= inches:
            return columns
    return 1
