"""Finds a table's header and delimiter below any title, comments or export details."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from runlake.transforms.formats import limits

SEARCHED_LINES = 40

_NUMBER = re.compile(r"[-+\u2212]?(?:[.,]?\d[\d.,\xa0\u202f]*(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)

# The default of 128 KiB is less than one of RLlib's lists of episodes.
csv.field_size_limit(max(csv.field_size_limit(), limits.TABLE_LINE_BYTES))


class Header(NamedTuple):
    line: int
    """Counted from 1."""
    delimiter: str
    names: list[str]
    """One for each field. A column may have no name."""
    preamble: list[str]

    @property
    def width(self) -> int:
        """How many fields a row has, less any after the last name."""
        return _named_width(self.names)


def find_header(lines: list[str]) -> Header | None:
    """Pick, among a file's first lines, the row of names that fits the rows below it best."""
    best: tuple[tuple[bool, int, bool], int, str, list[str]] | None = None
    for index, line in enumerate(lines):
        above_numbers = line.startswith("#") and _is_savetxt_header(line, lines[index + 1 : index + 2])
        if not line.strip() or line.lstrip('"').startswith(("{", "#{") if above_numbers else ("{", "#")):
            continue
        line = line.removeprefix("#")
        delimiter = max("\t;,", key=line.count)
        names = cells(line, delimiter)
        distinct = set(names) - {""}
        if not distinct or 2 * sum(map(is_number, distinct)) >= len(distinct):
            continue
        below = [row for row in lines[index + 1 : index + 9] if row.strip(" \t;,")]
        fits = not below or any(_fits(cells(row, delimiter), names) for row in below[:3])
        # A title is one name too, but has no number right below it.
        if len(distinct) == 1 and not (_fits(cells(below[0], delimiter), names) if below else best is None):
            continue
        rank = fits, len(distinct), index > 0 and not lines[index - 1].strip(" \t;,")
        if best is None or rank > best[0]:
            best = rank, index, delimiter, names
        if fits and len(distinct) == len(names) > 2 and all(row.count(delimiter) >= len(names) - 1 for row in below):
            break
    if best is None:
        return None
    _, index, delimiter, names = best
    return Header(index + 1, delimiter, names, list(_preamble(lines[:index], delimiter)))


def cells(line: str, delimiter: str) -> list[str]:
    """Split one line leniently."""
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if '"' in line else None
    return [field.strip() for field in fields or line.split(delimiter)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _named_width(names: list[str]) -> int:
    return max(index for index, name in enumerate(names) if name) + 1


def _fits(row: list[str], names: list[str]) -> bool:
    named = _named_width(names)
    return len(row) >= named and not any(row[named:]) and any(map(is_number, row))


def _is_savetxt_header(line: str, below: list[str]) -> bool:
    """Whether a comment names the columns of the numbers right below it, as numpy.savetxt has it."""
    delimiter = max("\t;,", key=line.count)
    row = cells(below[0], delimiter) if below else []
    return len(row) == line.count(delimiter) + 1 > 1 and all(map(is_number, row))


def _preamble(lines: list[str], delimiter: str) -> Iterable[str]:
    for line in lines:
        # A spreadsheet splits such a line at its commas, quotes the pieces and pads them to the table's width.
        if line.startswith('"'):
            line = ",".join(next(csv.reader([line], delimiter=delimiter, skipinitialspace=False)))
        elif delimiter != ",":
            line = line.replace(delimiter, ",")
        if line := line.rstrip(", "):
            yield line
