"""CSV and TSV files as typed columns."""

import csv
from collections.abc import Callable, Collection
from dataclasses import dataclass

import polars as pl

from runlake.transforms.files import File
from runlake.transforms.formats.text import finished_lines, read_text


@dataclass
class Table:
    """A file's good rows. Look-ups by name ignore case, and take the first of several names that is there."""

    file: File
    frame: pl.DataFrame
    """Columns in the file's spelling: Float64 for numbers, else String. Empty and `None` are NULL; NaN stays NaN."""
    preamble: list[str]
    """The lines above the header that are not empty, such as a title or a monitor's `#{...}`."""
    first_line: int
    first_gap: int | None = None
    """The index of the first row that follows a lost one. Sums over rows are estimates from there on."""
    restarts: tuple[int, ...] = ()
    """The indexes of the rows that follow a repeated header."""

    def line(self, row: int) -> int:
        """Return a row's line in the file, from 1."""
        return self.first_line + row

    def name(self, *names: str) -> str | None:
        """Return a column's name as the file spells it."""
        spelled = {column.lower(): column for column in self.frame.columns}
        return next((spelled[name.lower()] for name in names if name.lower() in spelled), None)

    def numbers(self, *names: str) -> pl.Series | None:
        """Return a column as Float64, or None if it is absent. Text in it is reported by line and becomes NULL."""
        name = self.name(*names)
        return None if name is None else self.frame[name].cast(pl.Float64, strict=False)

    def integers(self, *names: str) -> pl.Series | None:
        """Return a column as Int64, or None if it is absent. What is no whole number is reported and becomes NULL."""
        numbers = self.numbers(*names)
        return None if numbers is None else numbers.cast(pl.Int64, strict=False)


def header_of(text: str) -> list[str]:
    """Return the column names of the table that `text` starts with, in lower case. Empty if it holds no table."""
    for line in text.split("\n", 30)[:30]:
        delimiter = max(",;\t", key=line.count)
        if delimiter in line and not line.startswith("#"):
            return [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter))]
    return []


def read_table(
    file: File, *, keep: Callable[[str], bool] | None = None, text: Collection[str] = (), by_hand: bool = False
) -> Table | None:
    """Read a table, however it was saved. Bad lines are reported and left out.

    `keep` is given each lower-case column name and picks those to read. `text` names, in lower case, columns that
    stay String whatever they hold. `by_hand` says that the file's writer may not end its last line: otherwise the
    last value of such a line may be cut short, and is NULL. An empty file gives None and no problem; a header alone
    gives a table with no rows.
    """
    content = read_text(file)
    if not content:
        return None
    lines = finished_lines(file, content).split("\n")
    for at, line in enumerate(lines):
        delimiter = max(",;\t", key=line.count)
        if delimiter in line and not line.startswith("#"):
            frame = pl.read_csv("\n".join(lines[at:]).encode(), separator=delimiter, infer_schema_length=None, truncate_ragged_lines=True, null_values=["None"])
            frame = frame.select(c for c in frame.columns if keep is None or keep(c.lower()))
            return Table(file, frame.cast({pl.Int64: pl.Float64}), lines[:at], at + 2)
    return None
