"""Finds a table's header and delimiter below any title, comments or export details."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from runlake.core import lockstep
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

    @property
    def width(self) -> int:
        """How many fields a row has, less any after the last name."""
        return max(index for index, name in enumerate(self.names) if name) + 1

    def fits(self, line: str) -> bool:
        """Whether a line is a row under this header, with a number in it."""
        row, width = cells(line, self.delimiter), self.width
        return len(row) >= width and not any(row[width:]) and any(map(is_number, row))


@lockstep.step
def find_header(lines: list[str]) -> Header | None:
    """Pick, among a file's first lines, the row of names that fits the rows below it best."""
    best, best_rank = None, (False, 0, False)
    for index, line in enumerate(lines):
        delimiter = max("\t;,", key=line.count)
        above_numbers = line.startswith("#") and _is_savetxt_header(line, delimiter, lines[index + 1 : index + 2])
        if line.lstrip('"').startswith(("{", "#{") if above_numbers else ("{", "#")):
            continue
        header = Header(index + 1, delimiter, cells(line.removeprefix("#"), delimiter))
        distinct = set(header.names) - {""}
        if 2 * sum(map(is_number, distinct)) >= len(distinct):
            continue
        below = [row for row in lines[index + 1 : index + 9] if row.strip(" \t;,")]
        # A title is one name too, but has no number right below it.
        if len(distinct) == 1 and not (header.fits(below[0]) if below else best is None):
            continue
        fits = not below or any(map(header.fits, below[:3]))
        rank = fits, len(distinct), index > 0 and not lines[index - 1].strip(" \t;,")
        if rank > best_rank:
            best, best_rank = header, rank
        width = len(header.names)
        if fits and len(distinct) == width > 2 and all(row.count(delimiter) >= width - 1 for row in below):
            break
    return best


def preamble(lines: list[str], header: Header) -> Iterator[str]:
    """Yield the lines above the header, which a spreadsheet splits at their commas, quotes and pads."""
    for line in lines[: header.line][:-1]:
        pieces = next(csv.reader([line], delimiter=header.delimiter)) if line.startswith('"') else None
        if line := ",".join(pieces or line.split(header.delimiter)).rstrip(", "):
            yield line


def cells(line: str, delimiter: str) -> list[str]:
    """Split one line leniently."""
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if '"' in line else None
    return [field.strip() for field in fields or line.split(delimiter)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_savetxt_header(line: str, delimiter: str, below: list[str]) -> bool:
    """Whether a comment names the columns of the numbers right below it, as numpy.savetxt has it."""
    row = cells(below[0], delimiter) if below else []
    return len(row) == line.count(delimiter) + 1 > 1 and all(map(is_number, row))
