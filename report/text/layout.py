"""Laying out a table in lines of a given width. Nothing is left out: text wraps, and further columns follow below."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

_GAP = 2
_NARROWEST_TEXT = 24
_MOST_LINES = 4
_JOINT = re.compile(r"(?<=[/\\])|(?<=\.)(?=\D.{4})")
"""Between the parts of a path or a dotted key, but not in a number or before a file's ending."""


class TextColumn(NamedTuple):
    """The heading, then a text for each row. Numbers stand flush right, and do not wrap."""

    cells: Sequence[str]
    numeric: bool
    narrowest: int | None = None
    """If given, the column may get this narrow, and no narrower, whatever its words."""

    def full_width(self) -> int:
        return max(map(cell_len, self.cells))

    def least_width(self) -> int:
        """Wide enough for every word, and for the longest text to take only a few lines."""
        full = self.full_width()
        if self.narrowest is not None:
            return min(full, self.narrowest)
        if self.numeric or full <= _NARROWEST_TEXT:
            return full
        longest_word = max(cell_len(word) for cell in self.cells for word in cell.split(" "))
        return max(longest_word, _NARROWEST_TEXT, full // _MOST_LINES)


def unlimited_lines(columns: Sequence[TextColumn]) -> Iterator[str]:
    """One line to a row."""
    widths = [column.full_width() for column in columns]
    if not columns[-1].numeric:  # long text in the last column runs on, and does not lengthen the rule
        widths[-1] = min(widths[-1], max(40, cell_len(columns[-1].cells[0])))
    heading, *rows = zip(*(column.cells for column in columns), strict=True)
    for cells in (heading, ["-" * width for width in widths], *rows):
        yield _line(cells, columns, widths)


def fits(columns: Sequence[TextColumn], room: int) -> bool:
    """Whether the columns can all stand side by side."""
    return _span([column.least_width() for column in columns]) <= room


def fitted_lines(columns: Sequence[TextColumn], room: int) -> Iterator[str]:
    """No line is wider than `room`. Columns that do not fit go into further blocks, which name the rows again."""
    if fits(columns, room) or len(columns) == 1:
        yield from _block(columns, room)
        return
    keys = _keys(columns[0], room)
    others = [column for column in columns if not any(column is key for key in keys)]
    blocks, used = [keys.copy()], _span([key.least_width() for key in keys])
    start = used
    for column in others:
        needed = _GAP + column.least_width()
        if used + needed > room and used > start:
            blocks.append(keys.copy())
            used = start
        blocks[-1].append(column)
        used += needed
    for number, block in enumerate(blocks):
        if number:
            yield ""
        yield from _block(block, room)


def wrapped(text: str, width: int) -> list[str]:
    """Break at spaces. Only a word that is wider than a whole line is itself broken."""
    if cell_len(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines += _broken(word, max(width, 2))
    return lines or [""]


def _broken(word: str, width: int) -> list[str]:
    lines: list[str] = []
    for part in filter(None, _JOINT.split(word)):
        if lines and cell_len(lines[-1] + part) <= width:
            lines[-1] += part
        else:
            lines += chop_cells(part, width)
    return lines


def _keys(first: TextColumn, room: int) -> list[TextColumn]:
    """What each block starts with: the first column if it is narrow, and numbers unless that tells the rows apart."""
    rows = first.cells[1:]
    keys = [first] if first.least_width() <= room // 3 else []
    if len(rows) > 1 and not (keys and len(set(rows)) == len(rows)):
        keys.insert(0, TextColumn(["#", *map(str, range(1, len(rows) + 1))], numeric=True))
    return keys


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _block(columns: Sequence[TextColumn], room: int) -> Iterator[str]:
    widths = [column.least_width() for column in columns]
    widths[-1] = max(2, min(widths[-1], widths[-1] + room - _span(widths)))
    lacking = [column.full_width() - width for column, width in zip(columns, widths, strict=True)]
    for index in sorted(range(len(columns)), key=lacking.__getitem__):
        widths[index] += max(0, min(lacking[index], room - _span(widths)))
    heading, *rows = zip(*(column.cells for column in columns), strict=True)
    for cells in (heading, ["-" * width for width in widths], *rows):
        pieces = list(map(wrapped, cells, widths))
        for line in range(max(map(len, pieces))):
            yield _line([piece[line] if line < len(piece) else "" for piece in pieces], columns, widths)


def _line(cells: Sequence[str], columns: Sequence[TextColumn], widths: Sequence[int]) -> str:
    padded = []
    for text, column, width in zip(cells, columns, widths, strict=True):
        gap = " " * (width - cell_len(text))
        padded.append(gap + text if column.numeric else text + gap)
    return (" " * _GAP).join(padded).rstrip()
