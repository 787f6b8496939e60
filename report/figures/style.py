"""The look of the page: runlake's own, or a matplotlib style of the user's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties

from runlake.core.errors import RunlakeError
from runlake.report.colors import PALETTE
from runlake.report.figures.lettering import Lettering
from runlake.report.near import offer

CURRENT = "current"
"""The style that matplotlib has now, from a matplotlibrc or from `rcParams`."""
_OWN: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlepad": 4,
    "axes.labelpad": 2.5,
    "axes.edgecolor": "#6b7280",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9ebee",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "figure.titlesize": 10,
    "savefig.dpi": 300,
    **{f"{axis}tick.labelsize": 7 for axis in "xy"},
    **{
        f"{axis}tick.major.{name}": value
        for axis in "xy"
        for name, value in (("size", 2.5), ("width", 0.6), ("pad", 2))
    },
}
_KEPT_IN_EVERY_STYLE: dict[Any, Any] = {
    # Users' names are never formulas.
    "text.usetex": False,
    "text.parse_math": False,
    # The figure keeps its stated width, and its text stays text.
    "savefig.bbox": "standard",
    "text.hinting": "no_hinting",  # or small letters are drawn wider than they were measured
    "svg.fonttype": "none",
    "svg.hashsalt": "runlake",
}


@contextmanager
def styled(style: str | None, texts: Iterable[str]) -> Iterator[Lettering]:
    """Draw in a style, with fonts for `texts`. A named style changes only what it mentions of runlake's own."""
    with matplotlib.rc_context():
        if style != CURRENT:
            matplotlib.style.use(["default", _OWN])
        if style not in (None, CURRENT):
            _use(style)
        lettering = Lettering(texts)
        # Publishers refuse Type 3, but only it can hold every kind of installed font.
        kind = 42 if all(file.lower().endswith(".ttf") for file in lettering.files) else 3
        matplotlib.rcParams.update(_KEPT_IN_EVERY_STYLE | {"font.family": lettering.families, "pdf.fonttype": kind})
        yield lettering


def _use(style: str) -> None:
    try:
        matplotlib.style.use(style)
    except OSError as error:
        known = [CURRENT, *matplotlib.style.available]
        raise RunlakeError(f"{style!r} is no matplotlib style or style file. {offer(style, known)}") from error


def palette_of_style() -> Sequence[str]:
    """Return the colours of the style in use, if it has any but matplotlib's own."""
    cycle = matplotlib.rcParams["axes.prop_cycle"]
    if cycle == matplotlib.rcParamsDefault["axes.prop_cycle"] or "color" not in cycle.keys:
        return PALETTE
    return [to_hex(color) for color in cycle.by_key()["color"]]


def points(key: Any) -> float:
    """Return a font size of the style in use, which may be a word such as `small`."""
    return FontProperties(size=matplotlib.rcParams[key]).get_size_in_points()
