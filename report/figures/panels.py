"""Drawing a chart's panels into axes, with their titles and labels."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes

from runlake.report.figures.chart import Chart, Panel
from runlake.report.figures.legend import is_shared, legend_arguments
from runlake.report.figures.lettering import Lettering
from runlake.report.figures.looks import Look, looks_of
from runlake.report.figures.notes import FigureNotes
from runlake.report.figures.scales import tick_numbers
from runlake.report.figures.style import points


class Painter:
    """Sizes are in inches."""

    def __init__(self, chart: Chart, colors: Mapping[str, str], lettering: Lettering, with_notes: bool) -> None:
        self.chart, self.lettering = chart, lettering
        self.notes = FigureNotes(chart, with_notes)
        self.shares_legend = is_shared(chart)
        self._colors = colors

    def marks(self, axes: Axes, panel: Panel, width: float, height: float) -> None:
        """Draw the data, and the numbers on the axes."""
        looks = self._looks(self.chart.panels if self.shares_legend else [panel])
        panel.draw(axes, [looks[series.method] for series in panel.series])
        scale = 7 / points("xtick.labelsize")
        if not panel.categories:
            tick_numbers(axes.xaxis, width * scale * 0.8)
        if self.chart.has_rows:
            axes.set_ylim(len(panel.series) - 0.4, -0.6)
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        else:
            tick_numbers(axes.yaxis, height * scale * 1.3)

    def row_labels(self, axes: Axes, panel: Panel, width: float) -> int:
        """Label the rows, in that width at each side. Return the most lines that a label has."""
        size = points("axes.labelsize")
        left = [self.lettering.fit(self.notes.row(panel, one), size, width, most=3) for one in panel.series]
        right = [self.lettering.fit(one.beside, size, width, most=3) for one in panel.series if one.beside is not None]
        axes.set_yticks(range(len(left)), left, size=size)
        axes.tick_params(axis="y", which="both", length=0)
        axes.grid(visible=False, axis="y")
        for y, label in enumerate(right):
            place = {"xycoords": axes.get_yaxis_transform(), "xytext": (4, 0), "textcoords": "offset points"}
            axes.annotate(label, (1, y), size=size, va="center_baseline", **place)  # type: ignore[arg-type]
        return max(label.count("\n") + 1 for label in left + right)

    def y_label(self, axes: Axes, panel: Panel, height: float) -> None:
        axes.set_ylabel(self.lettering.fit(panel.y_label, points("axes.labelsize"), height + 0.15, most=2))

    def x_label(self, axes: Axes, panel: Panel, width: float) -> None:
        axes.set_xlabel(self.lettering.fit(panel.x_label, points("axes.labelsize"), width + 0.1, most=2))

    def title(self, axes: Axes, panel: Panel, width: float) -> None:
        """A title that is a little too long is set smaller, not broken."""
        text, size = self.notes.title(panel), points("axes.titlesize")
        share = (width + 0.1) / max(self.lettering.width(self.lettering.drawable(text), size), 0.01)
        size *= min(1, share * 0.98) if share > 0.8 else 0.85
        axes.set_title(self.lettering.fit(text, size, width + 0.1, most=3), size=size)

    def categories(self, axes: Axes, panel: Panel, width: float) -> None:
        """Labels that have no room side by side stand upright."""
        if not panel.categories:
            return
        size = points("xtick.labelsize")
        labels = [self.lettering.fit(text, size, 1, most=1) for text in panel.categories]
        widths = [self.lettering.width(label, size) for label in labels]
        # A long label may use the room that its neighbour leaves, and stick out a little at either end.
        pairs = pairwise([widths[0] - 0.3, *widths, widths[-1] - 0.3])
        is_tight = max((left + right) / 2 for left, right in pairs) > width / len(labels) - 0.04
        every = max(1, round(len(labels) * size / 72 * 1.1 / width + 0.5))
        axes.set_xticks(range(0, len(labels), every), labels[::every], rotation=90 if is_tight else 0)
        axes.set_xlim(-0.5, len(labels) - 0.5)

    def legend(self, panels: Sequence[Panel], width: float) -> dict[str, Any]:
        labels = self.notes.legend(panels)
        return legend_arguments(labels, self._looks(panels), self.chart.has_markers, self.lettering, width)

    def _looks(self, panels: Sequence[Panel]) -> dict[str, Look]:
        return looks_of((series.method for panel in panels for series in panel.series), self._colors)


def fill_axes(painter: Painter, given: Sequence[Axes]) -> None:
    """Draw into the user's own axes, whose places stay as they are. A shared legend goes into the first."""
    chart = painter.chart
    for axes, panel in zip(given, chart.panels, strict=False):
        width, height = axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi
        painter.marks(axes, panel, width, height)
        painter.title(axes, panel, width)
        painter.x_label(axes, panel, width)
        painter.y_label(axes, panel, height)
        painter.categories(axes, panel, width)
        if chart.has_rows:
            if axes is given[0] or axes.bbox.x0 <= given[0].bbox.x0:
                painter.row_labels(axes, panel, 2)
        elif axes is given[0] or not painter.shares_legend:
            axes.legend(**painter.legend(chart.panels if painter.shares_legend else [panel], width * 0.7))
