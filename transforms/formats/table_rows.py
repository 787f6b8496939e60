"""Splits a messy table into rows of text, line by line. Clean tables never come here."""

import csv
import io
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from runlake.transforms.formats import limits
from runlake.transforms.formats.table_header import Header, cells
from runlake.transforms.formats.text import LOST, report_line, report_no_line_end
from runlake.transforms.model.files import File

_BATCH_CELLS = 200_000
_BLOCK_BYTES = 2**18
_WHOLE_WORDS = ("", "true", "false", "none", "nan", "inf", "-inf")


@dataclass
class RowSplitter:
    file: File
    header: Header
    columns: dict[str, int]
    """The place among the fields of each column to read."""
    by_hand: bool
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    """The line of each good row."""
    first_lost_line: int | None = None
    header_lines: list[int] = field(default_factory=list)
    """Where the header comes again."""
    bad_lines: int = 0
    width: int = 0
    places: list[int] = field(default_factory=list)
    """Where the columns are under the latest header. -1 for one that it lacks."""
    frames: list[pl.DataFrame] = field(default_factory=list)
    batch: list[list[str]] = field(default_factory=list)

    def split(self, data: bytes) -> pl.DataFrame:
        """Return the good rows of a whole file's clean text as String columns."""
        for row in self._rows(data):
            self.batch.append(row)
            if len(self.batch) * (len(row) or 1) >= _BATCH_CELLS:
                self._flush()
        self._flush()
        return pl.concat(self.frames) if len(self.frames) > 1 else self.frames[0]

    def _flush(self) -> None:
        if self.batch or not self.frames:
            schema = dict.fromkeys(self.columns, pl.String)
            self.frames.append(pl.DataFrame(list(zip(*self.batch, strict=True)) or None, schema, orient="col"))
            self.batch = []

    def _take_block(self, block: bytes, line: int) -> int:
        """Take lines all at once if each is a whole row of numbers, so that one bad line does not slow a million."""
        delimiter, height = self.header.delimiter.encode(), block.count(b"\n")
        empty_row = delimiter * (self.width - 1) + b"\n"
        layout = block.translate(None, b"0123456789+-.eE" + (b"" if delimiter == b"," else b","))
        if not self.places or -1 in self.places or len(layout) != self.width * height or layout != empty_row * height:
            return 0
        if b"\n" + empty_row in b"\n" + block.translate(None, b"" if delimiter == b"," else b","):
            return 0
        fields = pl.read_csv(block, has_header=False, separator=self.header.delimiter, infer_schema=False)
        self._flush()
        columns = zip(self.columns, self.places, strict=True)
        self.frames.append(pl.DataFrame([fields.to_series(place).alias(name) for name, place in columns]))
        self.lines.frombytes(np.arange(line, line + height, dtype=np.int64).tobytes())
        return height

    def _rows(self, data: bytes) -> Iterator[list[str]]:
        names = [name.lower() for name in self.header.names]
        known = {name for name in (*self.header.names, *names) if name}
        self.places, self.width = list(self.columns.values()), _named_width(names)
        for number, line, row, ended in self._records(data):
            if row is not None and not known.isdisjoint(row) and _is_header(row, names):
                self.places = self._follow_header(number, row, names)
            elif line.startswith(("#", '"#')) and (row is None or len(row) != self.width or line[1] in " {#"):
                continue
            elif not ended and (row is None or len(row) < self.width):
                self.file.report_cut("a quoted field" if row is None else "a row", number)
            elif row is None:
                self._lose(number, "has a quote that is never closed, or text after one")
            elif len(row) < self.width or "".join(row[self.width :]).strip():
                cause = "two rows may be fused" if len(row) > self.width else "part of the row is missing"
                self._lose(number, f"has {len(row)} fields where the header has {self.width}: {cause}")
            else:
                if not ended and len(row) == self.width:
                    self._check_last_value(number, line, row)
                self.lines.append(number)
                row.append("")
                yield [row[place] for place in self.places]

    def _records(self, data: bytes) -> Iterator[tuple[int, str, list[str] | None, bool]]:
        """Yield each record's line, text and fields (None if its quotes are wrong), and whether a line end follows."""
        delimiter = self.header.delimiter
        stream = io.BytesIO(data)
        number = empty = block_end = 0
        while raw := stream.readline(limits.TABLE_LINE_BYTES + 1):
            number += 1
            if len(raw) > limits.TABLE_LINE_BYTES:
                limits.check(len(raw), limits.TABLE_LINE_BYTES, f"bytes in line {number}")
            if number <= self.header.line:
                continue
            if (start := stream.tell() - len(raw)) >= block_end and len(data) - start > _BLOCK_BYTES:
                block_end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
                if block_end < min(len(data), start + 2 * _BLOCK_BYTES) and (
                    taken := self._take_block(data[start:block_end], number)
                ):
                    stream.seek(block_end)
                    number += taken - 1
                    continue
            line = raw.decode()
            if not line.strip(' \t\n,;"'):
                # A doubled line end puts one empty line after each row.
                empty += 1
                limits.check(empty - len(self.lines), limits.BAD_LINES, "empty lines")
            elif line.rstrip() == LOST:
                self._lose(number, None)
            elif '"' not in line:
                yield number, line, line.removesuffix("\n").split(delimiter), line.endswith("\n")
            else:
                row, is_open = _quoted(line, delimiter)
                if is_open:
                    line += self._rest_of_field(stream)
                    row, is_open = _quoted(line, delimiter)
                at_end = is_open and stream.tell() == len(data)
                yield number, line, row, line.endswith("\n") and not at_end
                number += line.count("\n", 0, -1)

    def _rest_of_field(self, stream: io.BytesIO) -> str:
        """Read on until the open quote closes. A line that is a whole row shows that it never will."""
        lines: list[str] = []
        quotes, size = 1, 0
        while quotes % 2 and (raw := stream.readline(limits.TABLE_LINE_BYTES + 1)):
            size += len(raw)
            limits.check(size, limits.TABLE_LINE_BYTES, "bytes in one quoted field")
            line = raw.decode()
            if line.count('"') % 2 == 0 and len(cells(line, self.header.delimiter)) == self.width:
                stream.seek(-len(raw), io.SEEK_CUR)
                break
            lines.append(line)
            quotes += line.count('"')
        return "".join(lines)

    def _follow_header(self, number: int, row: list[str], names: list[str]) -> list[int]:
        """Return the columns' places under a header that comes again, perhaps in another order."""
        again = [name.strip().lower() for name in row]
        self.header_lines.append(number)
        limits.check(len(self.header_lines), limits.BAD_LINES, "headers")
        self.width = _named_width(again)
        if added := sorted(set(again) - {"", *names}):
            message = f"a second header adds columns, which were not read: {', '.join(added)[:200]}"
            report_line(self.file, "header_changed", message, number, "warning")
        if again[: self.width] == names[: _named_width(names)]:
            return list(self.columns.values())
        places = {name: place for place, name in enumerate(again)}
        return [places.get(names[place], -1) for place in self.columns.values()]

    def _check_last_value(self, number: int, line: str, row: list[str]) -> None:
        if line.endswith('"') or (row[-1] and row[-1].strip().lower() in _WHOLE_WORDS):
            return
        if self.by_hand:
            report_no_line_end(self.file, number)
        else:
            message = "has no line end, so its last value may be cut short; it was left out"
            self.file.report("cut_off", message, number, "warning")
            row[-1] = ""

    def _lose(self, number: int, cause: str | None) -> None:
        self.bad_lines += 1
        limits.check(self.bad_lines, limits.BAD_LINES, "bad lines")
        self.first_lost_line = self.first_lost_line or number
        if cause:
            report_line(self.file, "bad_line", cause, number)


def _quoted(record: str, delimiter: str) -> tuple[list[str] | None, bool]:
    """Return a record's fields if its quotes are right, and whether it ends inside one."""
    try:
        return next(csv.reader([record], delimiter=delimiter, skipinitialspace=True, strict=True)), False
    except csv.Error as error:
        return None, "end of data" in str(error)


def _named_width(names: list[str]) -> int:
    return max(place for place, name in enumerate(names) if name) + 1


def _is_header(row: list[str], names: list[str]) -> bool:
    again = {name.strip().lower() for name in row} - {""}
    shared = len(again.intersection(names))
    return shared == len(again) == len(set(names) - {""}) or (shared > 1 and 2 * shared >= len(again))
