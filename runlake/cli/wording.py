"""Numbers and lines as the commands about single runs show them to people."""

from collections.abc import Sequence

from runlake.core.escaping import printable
from runlake.report.text.layout import TextColumn, wrapped
from runlake.report.text.output import print_columns, terminal_width

_NARROWEST_NAME, _NARROWEST_TEXT = 28, 14
_UNITS = {"env_step": "step", "unknown": "step", None: "step"}


def score_text(score: float | None, kind: str | None = None) -> str:
    if score is None:
        return "-"
    text = f"{score:,.0f}" if 1000 <= abs(score) < 1e12 else f"{score:.4g}"
    return {"elo": f"ELO {text}", "curve": f"{text} (curve)"}.get(kind or "", text)


def count_text(count: float | None) -> str:
    return "-" if count is None else f"{count:,.0f}"


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def unit_text(unit: str | None) -> str:
    return _UNITS.get(unit, unit or "").replace("_", " ")


def print_hanging(label: str, text: str) -> None:
    """Print text after a label of ASCII, and go on under its own start where the terminal is too narrow."""
    room = terminal_width()
    lines = [printable(text)] if room is None else wrapped(printable(text), max(room - len(label), 10))
    print((label + f"\n{' ' * len(label)}".join(lines)).rstrip())


def print_texts(headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[str]) -> None:
    """Print a table. The columns named in `numeric` stand flush right. The others wrap, to keep it in one piece."""
    columns: list[TextColumn] = []
    for cells in zip(headings, *rows, strict=True):
        is_numeric = cells[0] in numeric
        narrowest = _NARROWEST_TEXT if columns else _NARROWEST_NAME
        columns.append(TextColumn(list(map(printable, cells)), is_numeric, None if is_numeric else narrowest))
    print_columns(columns)
