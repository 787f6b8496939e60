"""Reads clean tables whole-column fast, and declines all others."""

from collections.abc import Collection

import numpy as np
import polars as pl

from runlake.transforms.formats import numbers
from runlake.transforms.formats.table_header import Header, is_number

_SMALL_BYTES = 40_000
"""Up to here, splitting in Python is done before the CSV reader of polars or Arrow has started."""
_EMPTY = ("", "None")
_NOT_LAYOUT = {delimiter: bytes(set(range(256)) - set(f"{delimiter}\r\n".encode())) for delimiter in ",\t"}


def count_of(data: bytes, character: str, start: int = 0) -> int:
    """Count as `bytes.count` does, which is several times slower on large files."""
    if len(data) < _SMALL_BYTES:
        return data.count(ord(character), start)
    codes, step = np.frombuffer(data, np.uint8), 2**18
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(character))) for at in range(start, len(data), step))


def read_clean(
    data: bytes, start: int, height: int, header: Header, columns: dict[str, int], text: Collection[str]
) -> pl.DataFrame | None:
    """Read a table whose every line is one whole row with no quotes. Return None for any other."""
    delimiter, width = header.delimiter, len(header.names)
    if any(data.find(mark, start) >= 0 for mark in (b'"#' if delimiter == "," else b'"#,')):
        return None
    first = data[start : data.find(b"\n", start)].decode().strip("\r").split(delimiter)
    if len(first) != width:
        return None
    numeric = [
        name.lower() not in text and (is_number(cell.strip()) or cell in numbers.NULL_WORDS)
        for name, cell in zip(header.names, first, strict=True)
    ]
    # Only a column of numbers would show that a line is no row, such as a second header.
    if not any(numeric[place] for place in columns.values()):
        return None
    if len(data) < _SMALL_BYTES:
        return _read_small(data[start:], height, header, columns, numeric)
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            skip_lines=header.line,
            separator=delimiter,
            quote_char=None,
            null_values="None" if data.find(b"N", start) >= 0 else None,
            schema={str(place): pl.Float64 if number else pl.String for place, number in enumerate(numeric)},
        )
    except pl.exceptions.PolarsError:
        return None
    # polars refuses a long row, but fills a short or empty one with NULL.
    if frame.height != height or (
        frame.to_series(-1).null_count()
        and (
            count_of(data, delimiter, start) != height * (width - 1)
            or frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        )
    ):
        return None
    return pl.DataFrame([frame.to_series(place).alias(name) for name, place in columns.items()])


def _read_small(
    body: bytes, height: int, header: Header, columns: dict[str, int], numeric: list[bool]
) -> pl.DataFrame | None:
    delimiter, width = header.delimiter.encode(), len(numeric)
    empty_row = delimiter * (width - 1) + (b"\r\n" if body.endswith(b"\r\n") else b"\n")
    if body.translate(None, _NOT_LAYOUT[header.delimiter]) != empty_row * height:
        return None
    body = body.replace(empty_row[width - 1 :], b"\n")
    if b"\r" in body or b"\n" + delimiter * (width - 1) + b"\n" in b"\n" + body:
        return None
    cells = body.replace(b"\n", delimiter).decode().split(header.delimiter)
    series = []
    for name, place in columns.items():
        column = pl.Series(name, cells[place:-1:width], pl.String)
        if numeric[place]:
            column = column.cast(pl.Float64, strict=False)
            if column.null_count() and column.null_count() != sum(map(cells[place:-1:width].count, _EMPTY)):
                return None
        series.append(column)
    return pl.DataFrame(series)
