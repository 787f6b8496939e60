"""CSV and TSV files as typed columns."""

import io
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import polars as pl

from runlake.core import lockstep
from runlake.transforms.formats import csv, limits, numbers
from runlake.transforms.formats.numbers import Parsed
from runlake.transforms.formats.sparse import Sparse
from runlake.transforms.formats.table_header import SEARCHED_LINES, Header, find_header, preamble
from runlake.transforms.formats.text import read_utf8, report_line, unix_lines
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Problem


@dataclass
class Table:
    """A file's good rows. Look-ups by name ignore case, and take the first of several names that is there."""

    file: File
    frame: pl.DataFrame
    """Columns in the file's spelling: Float64 for numbers, else String. Empty and `None` are NULL; NaN stays NaN."""
    preamble: list[str]
    """The lines above the header that are not empty, such as a title or a monitor's `#{...}`."""
    lines: Sequence[int]
    first_gap: int | None = None
    """The index of the first row that is damaged or follows a lost one. Sums over rows are estimates from there."""
    restarts: tuple[int, ...] = ()
    """The indexes of the rows that follow a repeated header."""
    first_ambiguous: Problem | None = None
    """The problem of the first number that can be read in two ways, such as 1,234."""
    sparse: dict[str, Sparse] = field(default_factory=dict)
    """The rare columns of large JSON Lines, which are not in `frame`. A look-up by name moves one there."""

    @property
    def names(self) -> list[str]:
        return [*self.frame.columns, *self.sparse]

    def line(self, row: int) -> int:
        """Return a row's line in the file, from 1."""
        return self.lines[row]

    def name(self, *names: str) -> str | None:
        """Return a column's name as the file spells it."""
        for name in names:
            if found := self._spellings.get(name) or self._spellings.get(name.lower()):
                if found in self.sparse:
                    self.frame = self.frame.hstack([self.sparse.pop(found).filled(self.frame.height)])
                return found
        return None

    def numbers(self, *names: str) -> pl.Series | None:
        """Return a column as Float64, or None if it is absent. Text in it is reported by line and becomes NULL."""
        name = self.name(*names)
        if name is None:
            return None
        column = self.frame.get_column(name)
        if column.dtype == pl.Float64:
            return column
        parsed = numbers.parse([column])[name]
        self.report_text(parsed)
        return parsed.numbers

    @lockstep.step
    def integers(self, *names: str) -> pl.Series | None:
        """Return a column as Int64, or None if it is absent. What is no whole number is reported and becomes NULL."""
        if (name := self.name(*names)) and self.frame[name].dtype == pl.Int64:
            return self.frame[name]
        column = self.numbers(*names)
        if column is None:
            return None
        if (whole := numbers.if_all_whole(column)) is not None:
            return whole
        whole = column.cast(pl.Int64, strict=False)
        wrong = whole.cast(pl.Float64).ne_missing(column)
        for row in (wrong & column.is_not_nan()).arg_true().head(limits.PROBLEMS_PER_FILE + 1):
            self._report_cell(row, f"{column.name} is {column[row]}, which is no whole number")
        return whole.set(wrong, None)

    def numeric(self, *expected: str) -> dict[str, pl.Series]:
        """Return the frame's columns of numbers. One of the `expected` that holds text is reported, not passed over."""
        found = {column.name: column for column in self.frame.get_columns() if column.dtype.is_float()}
        for name in filter(None, map(self.name, expected)):
            if name not in found and (values := self.numbers(name)) is not None:
                found[name] = values
        return found

    def sparse_numeric(self) -> dict[str, Sparse]:
        """Return the other columns of numbers. Call it after all look-ups by name."""
        return {name: column for name, column in self.sparse.items() if column.values.dtype.is_float()}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        names = self.names
        return {name.lower(): name for name in reversed(names)} | {name: name for name in names}

    def report_text(self, column: Parsed) -> None:
        failed = column.numbers.is_null() & column.text.is_not_null()
        for row in failed.arg_true().head(limits.PROBLEMS_PER_FILE + 1):
            cell = column.text[row]
            cause = "no number"
            if numbers.is_ambiguous(cell):
                cause = "ambiguous: save it with a decimal point and no mark between thousands"
            message = f"{column.text.name} is {cell[:40]!r}, which is {cause}"
            self._report_cell(row, message)
            if self.first_ambiguous is None and numbers.is_ambiguous(cell):
                self.first_ambiguous = Problem(self.file.location, self.line(row), "error", "bad_value", message)

    def _report_cell(self, row: int, message: str) -> None:
        self.first_gap = row if self.first_gap is None else min(row, self.first_gap)
        if not any(problem.line == self.line(row) and problem.message == message for problem in self.file.problems):
            report_line(self.file, "bad_value", message, self.line(row))


def header_of(text: str) -> list[str]:
    """Return the column names of the table that `text` starts with, in lower case. Empty if it holds no table."""
    return list(_names(text))


def read_table(
    file: File,
    *,
    keep: Callable[[str], bool] | None = None,
    text: Collection[str] = (),
    counts: Collection[str] = (),
    by_hand: bool = False,
    missing_header: Callable[[str], list[str]] | None = None,
) -> Table | None:
    """Read a table, however it was saved. Bad lines are reported and left out.

    `keep` is given each lower-case column name and picks those to read. `text` names, in lower case, columns that
    stay String whatever they hold. `counts` names those that only `Table.integers` is asked for, which may then be
    read as Int64 at once. `by_hand` says that the file's writer may not end its last line: otherwise the last value of
    such a line may be cut short, and is NULL. An empty file gives None and no problem; a header alone gives a table
    with no rows. Columns with no name are left out. `missing_header` is given the file's first lines, and returns the
    names of the comma-separated columns if those lines show that no header was written.
    """
    data = read_utf8(file, keep_crlf=True)
    if data is None:
        return None
    reported = len(file.problems)
    if data.endswith(b"\r"):
        data += b"\n"
    elif file.fresh and data[(end := data.rfind(b"\n") + 1) :].strip():
        file.report_cut("a row", data.count(b"\n") + 1)
        data = data[:end]
    with limits.refusals(file):
        first_lines = list(islice(io.BytesIO(data[: data.find(b"\n", limits.MIB) + 1 or None]), SEARCHED_LINES))
        limits.check(max(map(len, first_lines), default=0), limits.TABLE_LINE_BYTES, "bytes in one line")
        lines = b"".join(first_lines).replace(b"\r", b"").decode().removesuffix("\n").split("\n")
        names = missing_header("\n".join(lines)) if missing_header else []
        header = Header(0, ",", names) if names else find_header(lines)
        if header is None:
            if len(file.problems) == reported:
                _report_headless(file, lines, data.endswith(b"\n"))
            return None
        if header.line and not first_lines[header.line - 1].endswith(b"\n"):
            file.report_cut("its header", header.line)
        data = data[sum(map(len, first_lines[: header.line])) :]
        table = _read_rows(file, data, header, _places(header, keep), text, counts, by_hand)
        table.preamble = list(preamble(lines, header))
        del data
        return typed(table, text, semicolons=header.delimiter == ";")


def column_name(name: str) -> str:
    """Put a name in quotes if polars would take it for a pattern that selects columns."""
    return f'"{name}"' if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def typed(table: Table, text: Collection[str] = (), semicolons: bool = False) -> Table:
    """Turn the String columns that mostly hold numbers into Float64, and report their other cells."""
    if pl.String not in table.frame.dtypes:
        return table
    strings = [column for column in table.frame.get_columns() if column.dtype == pl.String]
    columns = {column.name: column for column in table.frame.get_columns()}
    columns |= {column.name: numbers.trimmed(column) for column in strings if column.name.lower() in text}
    parsed = numbers.parse([column for column in strings if column.name.lower() not in text], semicolons)
    columns |= {name: column.numbers if column.is_numeric else column.text for name, column in parsed.items()}
    table.frame = pl.DataFrame(columns)
    if damaged := [column for column in parsed.values() if column.is_numeric and column.failed]:
        for column in damaged:
            table.report_text(column)
        _drop_rows_of_words(table, damaged)
    return table


def _drop_rows_of_words(table: Table, damaged: list[Parsed]) -> None:
    """Leave out rows with text in place of all their numbers, such as a row of units."""
    has_text = pl.DataFrame([column.text for column in damaged]).select(pl.any_horizontal(pl.all().is_not_null()))
    has_number = table.frame.select(pl.any_horizontal(pl.col(pl.Float64).is_not_null()))
    kept = (has_number.to_series() | ~has_text.to_series()).to_numpy()
    if not kept.all():
        table.frame = table.frame.filter(kept)
        table.lines = np.asarray(table.lines)[kept].tolist()
        table.restarts = tuple(int(kept[:row].sum()) for row in table.restarts)


@lru_cache(maxsize=2)  # every reader asks about the same file in turn
def _names(text: str) -> tuple[str, ...]:
    if text.startswith("{"):
        return ()
    header = find_header(text.split("\n", SEARCHED_LINES)[:SEARCHED_LINES])
    return tuple(name.lower() for name in header.names if name) if header else ()


def _report_headless(file: File, lines: list[str], ended: bool) -> None:
    if not any(map(str.strip, lines)):
        return
    if all(line.startswith("#") for line in (lines if ended else lines[:-1])):
        file.report_cut("its header", len(lines))
    else:
        file.report("malformed", f"has no row of column names in its first {SEARCHED_LINES} lines")


def _places(header: Header, keep: Callable[[str], bool] | None) -> dict[str, int]:
    limits.check(len(header.names), limits.TABLE_COLUMNS, "columns")
    places: dict[str, int] = {}
    for place, name in enumerate(header.names):
        if name and (keep is None or keep(name.lower())):
            places[f"{name} (column {place + 1})" if name in places else column_name(name)] = place
    return places


def _read_rows(
    file: File,
    body: bytes,
    header: Header,
    columns: dict[str, int],
    text: Collection[str],
    counts: Collection[str],
    by_hand: bool,
) -> Table:
    if len(body) * max(len(columns), 2) > limits.TABLE_CELLS:
        limits.check(body.count(b"\n") * max(len(columns), 2), limits.TABLE_CELLS, "cells")
    if b'"' in body:
        body = csv.one_line_a_row(unix_lines(body), header)
    if (frame := csv.read_regular(body, header, columns, text, counts)) is not None:
        return Table(file, frame, [], range(header.line + 1, header.line + 1 + frame.height))
    rows = csv.IrregularRows(file, header, columns, by_hand)
    frame = rows.read(unix_lines(body))
    lines = frame.drop_in_place(csv.LINE).to_list()
    restarts = {bisect_left(lines, line) for line in rows.header_lines} - {0, len(lines)}
    first_gap = bisect_left(lines, min(rows.lost)) if rows.lost else None
    return Table(file, frame, [], lines, first_gap, tuple(sorted(restarts)))
