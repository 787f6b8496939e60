"""What a figure shows, before it is laid out. Each kind of figure makes a Chart."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.axes import Axes

from runlake.report.figures.looks import Look

MOST_PANELS = 60
"""In one picture."""


class PanelEntry(NamedTuple):
    """One method's part of a panel: a line in the legend, or a row."""

    method: str
    caveats: Sequence[str] = ()
    runs: tuple[int, int] | None = None
    """The fewest and the most runs behind a point."""
    beside: str | None = None
    """A row's label on the right."""


@dataclass
class Panel:
    title: str
    x_label: str
    y_label: str
    series: Sequence[PanelEntry]
    draw: Callable[[Axes, Sequence[Look]], None]
    """It gets a look for each series, and writes no text but numbers."""
    greyed: Sequence[PanelEntry] = ()
    """Those that are drawn without a colour or a label."""
    categories: Sequence[str] = ()
    """The labels of x = 0, 1, 2 and so on, if x is no number."""


@dataclass
class Chart:
    panels: Sequence[Panel]
    group_by: str
    explanation: str
    """What the marks mean."""
    left_out: list[str] = field(default_factory=list)
    """Sentences for the picture on what it does not show."""
    remarks: list[str] = field(default_factory=list)
    """Sentences for the terminal."""
    has_rows: bool = False
    """Whether each series is a row, from y = 0 down, labelled at the side and not in a legend."""
    has_markers: bool = False
    """Whether every series is drawn with its marker."""

    def texts(self) -> Iterator[str]:
        yield from (self.explanation, *self.left_out)
        for panel in self.panels:
            yield from (panel.title, panel.x_label, panel.y_label, *panel.categories)
            for series in (*panel.series, *panel.greyed):
                yield from (series.method, series.beside or "", *series.caveats)
