"""The plot: a panel for each environment, as PNG, SVG or PDF."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import matplotlib
import matplotlib.style
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from runlake.core.errors import RunlakeError
from runlake.report.curves import PALETTE, Choices, Curve, Reason, left_out, read_curves
from runlake.report.figures.lettering import Lettering
from runlake.report.figures.panel import LEFT, MUTED, NOTE_LINE, NOTE_SIZE, RIGHT, Panel, write
from runlake.report.output import file_format, save
from runlake.report.selection import Filters, ListedRun, select_runs
from runlake.report.words import counted, listed
from runlake.warehouse.catalog import Connection

MOST_PANELS = 60
_PANELS_ON_A_PAGE = 4
_MORE_COLORS = (
    "#393b79", "#e41a1c", "#00c5b5", "#f032e6", "#556b2f", "#ff9896", "#7b0c4b", "#7fdc4f", "#c49c94", "#b5a3ff",
)  # fmt: skip
_HINTS = {
    "no_steps": "--axis episodes or --axis logged",
    "no_episodes": "--axis steps",
    "no_seconds": "--axis steps",
    "no_train_reward": "--phase eval",
}
"""What to try when nothing is left to plot, by the code of the reason."""


class _Subject(NamedTuple):
    """What one panel shows."""

    environment: str | None
    choices: Choices
    unit: str


def write_plot(
    connection: Connection,
    path: Path,
    choices: Choices,
    filters: Filters,
    top: int = 10,
    title: str | None = None,
    fallbacks: Sequence[Choices] = (),
) -> list[str]:
    """Write the plot, and return what the user should know about it, a sentence each.

    A run that `choices` cannot draw is drawn by the first of `fallbacks` that can, in a panel apart.
    """
    form = file_format(path, ("png", "svg", "pdf"))
    runs = select_runs(connection, filters)
    curves, missing = _gather(connection, choices, fallbacks, runs, is_filtered=any(filters))
    remarks = [_left_out_sentence(reason, group, 10) for reason, group in missing.items()]
    if not curves:
        codes = {reason.code for reason in missing}
        remarks += [f"Try {hint}." for code, hint in _HINTS.items() if code in codes]
        raise RunlakeError("\n".join([f"Nothing to plot on the {choices.axis} axis.", *remarks]))
    if len(curves) > MOST_PANELS and form != "pdf":
        raise RunlakeError(
            f"{len(curves)} environments are too many for one picture, which holds {MOST_PANELS}. "
            "Choose some with --environment, or write a .pdf, which has pages."
        )
    if greyed := sum(len(group[top:]) for group in curves.values()):
        remarks.append(f"In grey, without a label: {counted(greyed, 'curve')}. Filter, or use --group-by or --top.")

    # Tests and duplicates are never expected in a learning curve, so the picture does not mention them.
    expected = {reason: group for reason, group in missing.items() if not reason.is_excluded}
    notes = {subject: _notes(expected, {subject.environment}) for subject in curves}
    undrawn = {run.environment for run in runs} - {subject.environment for subject in curves}
    footer = [_method(choices), *_notes(expected, undrawn, "With no panel")]
    texts = [title or "", choices.quantity, *footer, *(note for group in notes.values() for note in group)]
    texts += [subject.environment or "" for subject in curves]
    texts += [text for group in curves.values() for curve in group for text in (curve.label, *curve.caveats)]

    buffer = io.BytesIO()
    with _style(texts) as lettering:
        width = 8.0 if len(curves) == 1 else 6.8
        colors = _colors(curves, top)
        panels = [Panel(curves[one], colors[one], notes[one], one.choices, lettering, width) for one in curves]
        if form == "pdf":
            with PdfPages(buffer, metadata={"CreationDate": None}) as pages:
                for start in range(0, len(panels), _PANELS_ON_A_PAGE):
                    pages.savefig(_figure(panels[start : start + _PANELS_ON_A_PAGE], width, title, footer, lettering))
        else:
            figure = _figure(panels, width, title, footer, lettering)
            undated = {"Date": None} if form == "svg" else None
            figure.savefig(buffer, format=form, dpi=200 if len(panels) <= 9 else 110, metadata=undated)
    if lettering.missing:
        letters = listed(sorted(lettering.missing), 10)
        remarks.append(f"No installed font has {letters}, so their codes are shown. Install one, such as Noto Sans.")
    save(path, buffer.getvalue())
    return remarks


def _gather(
    connection: Connection, choices: Choices, fallbacks: Sequence[Choices], runs: Sequence[ListedRun], is_filtered: bool
) -> tuple[dict[_Subject, list[Curve]], dict[Reason, list[ListedRun]]]:
    """Return each panel's curves, and the runs that are in none, by the reason that `choices` has."""
    curves = _by_panel(connection, choices, runs if is_filtered else None)
    missing = left_out(connection, choices, runs)
    for fallback in fallbacks:
        waiting = [run for reason, group in missing.items() if reason.code in _HINTS for run in group]
        if not waiting:
            break
        undrawn = {run for group in left_out(connection, fallback, waiting).values() for run in group}
        if drawn := set(waiting) - undrawn:
            curves |= _by_panel(connection, fallback, list(drawn))
            missing = {
                reason: rest for reason, group in missing.items() if (rest := [r for r in group if r not in drawn])
            }
    return curves, missing


def _by_panel(
    connection: Connection, choices: Choices, runs: Sequence[ListedRun] | None
) -> dict[_Subject, list[Curve]]:
    panels: dict[_Subject, list[Curve]] = {}
    for environment, curves in read_curves(connection, choices, runs).items():
        for curve in curves:
            panels.setdefault(_Subject(environment, choices, curve.unit), []).append(curve)
    return panels


@contextmanager
def _style(texts: Sequence[str]) -> Iterator[Lettering]:
    """Ignore the user's matplotlibrc, which could hand names to TeX or undo the layout."""
    with matplotlib.style.context("default"):
        lettering = Lettering(texts)
        matplotlib.rcParams["font.family"] = lettering.families
        matplotlib.rcParams["text.parse_math"] = False
        # Publishers refuse Type 3, but only it can hold every kind of installed font.
        matplotlib.rcParams["pdf.fonttype"] = 42 if len(lettering.families) == 1 else 3
        matplotlib.rcParams["svg.hashsalt"] = "runlake"
        yield lettering


def _colors(curves: Mapping[_Subject, Sequence[Curve]], top: int) -> dict[_Subject, dict[str, str]]:
    """Give the first curves of each panel a colour: the same in every panel, if there are enough."""
    palette = (*PALETTE, *_MORE_COLORS)
    labels = {name: [curve.label for curve in group[:top]] for name, group in curves.items()}
    everywhere = list(dict.fromkeys(label for group in labels.values() for label in group))
    shared = len(everywhere) <= max(top, len(PALETTE))
    colors = {}
    for name, group in labels.items():
        order = everywhere if shared else group
        colors[name] = {label: palette[order.index(label)] for label in group}
    return colors


def _left_out_sentence(reason: Reason, runs: Sequence[ListedRun], most: int, opening: str = "Left out") -> str:
    return f"{opening}, {counted(len(runs), 'run')} ({reason.text}): {listed([run.name for run in runs], most)}"


def _notes(
    missing: Mapping[Reason, Sequence[ListedRun]], environments: set[str | None], opening: str = "Left out"
) -> list[str]:
    here = {reason: [run for run in runs if run.environment in environments] for reason, runs in missing.items()}
    return [_left_out_sentence(reason, runs, 2, opening) for reason, runs in here.items() if runs]


def _method(choices: Choices) -> str:
    unit = "logged steps" if choices.axis == "logged" else choices.axis
    bins = f", in bins of {choices.bin_width:,.12g} {unit}" if choices.bin_width else ""
    budget = f", up to {choices.budget:,.12g} {unit}" if choices.budget else ""
    return (
        f"Lines: mean over runs{bins}{budget}; dotted where some runs have no data. "
        "Bands: 95% Student t interval, cut at the frame; none for one run."
    )


def _figure(
    panels: Sequence[Panel], width: float, title: str | None, footer: Sequence[str], lettering: Lettering
) -> Figure:
    columns = min(len(panels), 2 if len(panels) <= 4 else 3)
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    heights = [max(panel.height for panel in row) for row in rows]
    room = columns * width - LEFT - RIGHT
    heading = lettering.wrap(title, 14, room, most=3) if title else []
    foot = [line for text in footer for line in lettering.wrap(text, NOTE_SIZE, room)]
    top = len(heading) * 0.34 + sum(heights) + len(foot) * NOTE_LINE - 0.07
    figure = Figure(figsize=(columns * width, top + 0.15))
    top = write(figure, LEFT, top, heading, 14, 0.34, "black")
    for row, height in zip(rows, heights, strict=True):
        for column, panel in enumerate(row):
            panel.draw(figure, column * width, top)
        top -= height
    write(figure, LEFT, top + 0.22, foot, NOTE_SIZE, NOTE_LINE, MUTED)
    return figure
