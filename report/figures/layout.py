"""A chart as a grid of a stated width: a heading, the panels, a legend and the notes.

It is laid out in inches from its measured text. The figure grows downwards, so no label can squeeze or cover a panel.
"""

from collections.abc import Sequence
from math import ceil

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, ScaledTranslation

from runlake.core.errors import RunlakeError
from runlake.report.figures.options import Options
from runlake.report.figures.panels import Painter
from runlake.report.figures.style import points

_EDGE, _GAP = 0.04, 0.08
_OVERHANG = 0.1
"""Room for the half of the last number on an x axis that sticks out."""
_TEXT_WIDTH = 6.75


def lay_out(figure: Figure, painter: Painter, options: Options) -> None:
    chart = painter.chart
    width, columns = _grid(painter, options)
    FigureCanvasAgg(figure)
    figure.set_size_inches(width, 1)
    all_axes = [figure.add_axes((0, 0, 1, 1)) for _ in chart.panels]
    rows = [all_axes[start : start + columns] for start in range(0, len(all_axes), columns)]

    height = _draw_marks(painter, all_axes, columns, width)
    _align_y_labels(all_axes[::columns])
    lefts, panel_width = _columns(all_axes, columns, width)
    for index, axes in enumerate(all_axes):
        _place(axes, lefts[index % columns], 0, panel_width, height)
    _draw_words(painter, all_axes, columns, panel_width)

    # From here on, `depth` is the distance from the top, and each thing is moved there once the height is known.
    room, depth = width - 2 * _EDGE, _EDGE
    texts = []
    if options.title:
        size = points("figure.titlesize")
        heading = figure.text(
            0.5, 0, painter.lettering.fit(options.title, size, room, 3), size=size, ha="center", va="top"
        )
        texts.append((heading, depth))
        depth += _box(heading).height + _GAP
    tops = []
    for row in rows:
        boxes = [_box(axes) for axes in row]
        tops.append(depth + max(box.y1 for box in boxes) - height)
        depth = tops[-1] + height - min(box.y0 for box in boxes) + _GAP
    legend, legend_depth = None, depth - _GAP / 2
    if painter.shares_legend and not chart.has_rows:
        legend = figure.legend(**painter.legend(chart.panels, room), loc="upper center", borderaxespad=0)
        depth += _box(legend).height + _GAP / 2
    if notes := painter.notes.under_figure():
        size = points("font.size") * 0.8
        lines = "\n".join(painter.lettering.fit(note, size, room * 0.98) for note in notes)
        footer = figure.text(_EDGE / width, 0, lines, size=size, va="top", alpha=0.72, linespacing=1.25)
        texts.append((footer, depth))
        depth += _box(footer).height + _GAP

    total = depth - _GAP + _EDGE
    figure.set_size_inches(width, total)
    for index, axes in enumerate(all_axes):
        _place(axes, lefts[index % columns], total - tops[index // columns] - height, panel_width, height)
    for text, top in texts:
        text.set_y(1 - top / total)
    if legend:
        legend.set_bbox_to_anchor((0.5, 1 - legend_depth / total))


def _grid(painter: Painter, options: Options) -> tuple[float, int]:
    """Return the width and the number of columns. Rows are filled evenly: five panels are three and two."""
    count = len(painter.chart.panels)
    narrowest = (1.6 if painter.shares_legend else 3.2) * points("font.size") / 8
    if options.width or painter.chart.has_rows:
        most = max(1, int((options.width or _TEXT_WIDTH) / narrowest))
    else:
        most = 2 if count <= 4 else 3 if count <= 9 else 4
    columns = min(count, options.columns or ceil(count / ceil(count / most)))
    usual = _TEXT_WIDTH if painter.chart.has_rows else max(_TEXT_WIDTH, columns * _TEXT_WIDTH / 2)
    return options.width or usual, columns


def _draw_marks(painter: Painter, all_axes: Sequence[Axes], columns: int, width: float) -> float:
    """Draw all that takes room at a panel's sides. Return the height of a panel."""
    panels = painter.chart.panels
    about = max(0.5, width / columns - 0.45)
    height = min(about * 0.78, 0.9 + about * 0.32)
    has_one_y_label = len({panel.y_label for panel in panels}) == 1
    lines = 1
    for index, (axes, panel) in enumerate(zip(all_axes, panels, strict=True)):
        if painter.chart.has_rows:
            painter.marks(axes, panel, width * 0.7 / columns, height)
            if index % columns == 0:
                lines = painter.row_labels(axes, panel, min(2.2, width * 0.27))
        else:
            painter.marks(axes, panel, about, height)
            if index % columns == 0 or not has_one_y_label:
                painter.y_label(axes, panel, height)
        _place(axes, 0, 0, about, height)
    row_height = (lines * 1.2 + 0.5) * points("axes.labelsize") / 72
    return (len(panels[0].series) + 0.2) * row_height if painter.chart.has_rows else height


def _align_y_labels(column: Sequence[Axes]) -> None:
    """Move each label out as far as the one beside the longest numbers."""
    reaches = [-_box(axes).x0 for axes in column]
    for axes, reach in zip(column, reaches, strict=True):
        axes.yaxis.labelpad += (max(reaches) - reach) * 72


def _columns(all_axes: Sequence[Axes], columns: int, width: float) -> tuple[list[float], float]:
    """Return where the panels of each column begin, and the width that is left for each."""
    before, after = [0.0] * columns, [_OVERHANG] * columns
    for index, axes in enumerate(all_axes):
        box, frame = _box(axes), axes.bbox.transformed(axes.figure.dpi_scale_trans.inverted())
        before[index % columns] = max(before[index % columns], frame.x0 - box.x0, _OVERHANG)
        after[index % columns] = max(after[index % columns], box.x1 - frame.x1)
    panel_width = (width - 2 * _EDGE - sum(before) - sum(after)) / columns
    if panel_width < 0.4:
        raise RunlakeError(f"{width:g} inches leave no room for {columns} columns. Change --width or --columns.")
    return [_EDGE + sum(before[: n + 1]) + sum(after[:n]) + n * panel_width for n in range(columns)], panel_width


def _draw_words(painter: Painter, all_axes: Sequence[Axes], columns: int, width: float) -> None:
    """Draw all that takes room above and below a panel, and so must fit its width."""
    panels = painter.chart.panels
    has_one_x_label = painter.shares_legend and len({panel.x_label for panel in panels}) == 1
    for index, (axes, panel) in enumerate(zip(all_axes, panels, strict=True)):
        painter.title(axes, panel, width)
        painter.categories(axes, panel, width)
        if index + columns >= len(panels) or not has_one_x_label:
            painter.x_label(axes, panel, width)
        if not painter.shares_legend:
            below = axes.transAxes + ScaledTranslation(0, _box(axes).y0 - 0.02, axes.figure.dpi_scale_trans)
            place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": below, "borderaxespad": 0}
            axes.legend(**painter.legend([panel], width), **place)


def _place(axes: Axes, left: float, bottom: float, width: float, height: float) -> None:
    across, down = axes.figure.bbox.width / axes.figure.dpi, axes.figure.bbox.height / axes.figure.dpi
    axes.set_position((left / across, bottom / down, width / across, height / down))


def _box(artist: Artist) -> Bbox:
    """Return what an artist covers, with its labels, in inches."""
    box, figure = artist.get_tightbbox(), artist.figure
    assert box is not None and figure is not None
    return box.transformed(figure.dpi_scale_trans.inverted())
