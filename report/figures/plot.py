"""Making a figure: read the chart of its kind, lay it out, and write it as PNG, SVG or PDF."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import duckdb
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runlake.core.errors import RunlakeError
from runlake.report.colors import PALETTE, method_colors
from runlake.report.figures.chart import MOST_PANELS, Chart
from runlake.report.figures.curves import curves_chart
from runlake.report.figures.effects import effects_chart
from runlake.report.figures.intervals import improvement_chart, intervals_chart
from runlake.report.figures.layout import lay_out
from runlake.report.figures.lettering import Lettering
from runlake.report.figures.options import Options
from runlake.report.figures.panels import Painter, fill_axes
from runlake.report.figures.profiles import efficiency_chart, profile_chart
from runlake.report.figures.saving import RecordedFigure, file_content
from runlake.report.figures.style import CURRENT, palette_of_style, styled
from runlake.report.output import file_format, save
from runlake.report.selection import Filters, check_metric
from runlake.report.words import counted, listed
from runlake.warehouse.catalog import Connection

_PANELS_ON_A_PAGE = 4
_CHARTS = {
    "curves": curves_chart,
    "intervals": intervals_chart,
    "profile": profile_chart,
    "efficiency": efficiency_chart,
    "improvement": improvement_chart,
    "effects": effects_chart,
}


def make_figure(
    connection: Connection, snapshot: str, options: Options, filters: Filters, path: Path | None = None
) -> tuple[Figure, list[str]]:
    """Return the figure, and what the user should know about it, a sentence each. With a path, write it there.

    A PDF of too many panels for one picture gets pages, and the first is returned.
    """
    form = file_format(path, ("png", "svg", "pdf")) if path else None
    chart = _read(connection, options, filters)
    count = len(chart.panels)
    if count > MOST_PANELS and form != "pdf":
        raise RunlakeError(
            f"{count} environments are too many for one picture, which holds {MOST_PANELS}. "
            "Choose some with --environment, or write a .pdf, which has pages."
        )
    size = count if count <= MOST_PANELS else _PANELS_ON_A_PAGE
    record = _record(snapshot, options, filters, chart)
    pages, remarks = [], list(chart.remarks)
    with styled(options.style, [options.title or "", *chart.texts()]) as lettering:
        colors = method_colors(connection, chart.group_by, palette_of_style())
        for start in range(0, count, size):
            painter = Painter(
                replace(chart, panels=chart.panels[start : start + size]), colors, lettering, options.notes
            )
            pages.append(RecordedFigure(record=record))
            lay_out(pages[-1], painter, options)
            remarks += [] if options.notes else painter.notes.for_caption()
    if path and form:
        save(path, file_content(pages, form))
    return pages[0], list(dict.fromkeys(remarks + _missing_letters(lettering)))


def draw_into(
    connection: Connection, options: Options, filters: Filters, ax: Axes | Iterable[Axes]
) -> tuple[Figure, list[str]]:
    """Draw a panel into each of the user's axes. They have no room for notes, so those are among the sentences."""
    given: list[Axes] = list(np.ravel(np.array(ax if isinstance(ax, Axes) else list(ax))))
    if options.width or options.columns or options.title:
        raise RunlakeError("With ax, the figure is yours: width, columns and title do not apply.")
    chart = _read(connection, options, filters)
    if len(given) < len(chart.panels):
        titles = listed([panel.title or panel.x_label for panel in chart.panels], 10)
        raise RunlakeError(
            f"This has {counted(len(chart.panels), 'panel')} ({titles}). Pass that many axes, or filter."
        )
    with styled(options.style or CURRENT, chart.texts()) as lettering:
        colors = method_colors(connection, chart.group_by, palette_of_style() if options.style else PALETTE)
        painter = Painter(chart, colors, lettering, with_notes=False)
        fill_axes(painter, given)
    figure = given[0].get_figure(root=True)
    assert figure is not None
    return figure, [*chart.remarks, *painter.notes.for_caption(), *_missing_letters(lettering)]


def _read(connection: Connection, options: Options, filters: Filters) -> Chart:
    if options.metric is not None:
        check_metric(connection, options.metric)
    try:
        return _CHARTS[options.kind](connection, options, filters)
    except duckdb.InvalidInputException as error:
        raise RunlakeError(str(error).removeprefix("Invalid Input Error: ")) from error


def _record(snapshot: str, options: Options, filters: Filters, chart: Chart) -> str:
    """The options have the names that `runlake.plot` takes, so they make the figure again."""
    chosen = dict(zip(("environment", "algorithm", "run", "where"), filters, strict=True))
    chosen = {name: value for name, value in chosen.items() if value}
    chosen |= {name: value for name, value in asdict(options).items() if value is not None}
    record = {"runlake": version("runlake"), "snapshot": snapshot, "options": chosen, "shows": chart.explanation}
    return json.dumps(record, default=float)


def _missing_letters(lettering: Lettering) -> list[str]:
    if not lettering.missing:
        return []
    letters = listed(sorted(lettering.missing), 10)
    return [f"No installed font has {letters}, so their codes are shown. Install one, such as Noto Sans."]
