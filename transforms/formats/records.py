"""JSON Lines as a table."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from runlake.transforms.formats import limits
from runlake.transforms.formats.json import read_json_lines
from runlake.transforms.formats.table import Table, column_name, typed
from runlake.transforms.model.files import File

_BATCH_ROWS = 10_000


def read_records(file: File) -> Table | None:
    """Read one row from each line, as `read_table` would. Nested keys are joined by "/", and lists are left out."""
    frames: list[pl.DataFrame] = []
    batch: dict[str, dict[int, str]] = {}
    names: set[str] = set()
    lines: list[int] = []
    try:
        limits.check(file.size, limits.TEXT_BYTES, "bytes")
        for line, record in read_json_lines(file):
            cells = list(cells_of(record))
            if not cells:
                continue
            for name, cell in cells:
                if name not in batch:
                    batch[name] = {}
                    names.add(name)
                    limits.check(len(names), limits.TABLE_COLUMNS, "columns")
                batch[name][len(lines) % _BATCH_ROWS] = cell
            lines.append(line)
            limits.check(len(lines) * max(len(names), 2), limits.TABLE_CELLS // 2, "cells")
            if len(lines) % _BATCH_ROWS == 0:
                frames.append(_frame(batch, _BATCH_ROWS))
                batch = {}
    except limits.LimitError as error:
        file.report("limit", str(error))
        return None
    if not names:
        return None
    if batch:
        frames.append(_frame(batch, len(lines) % _BATCH_ROWS))
    return typed(Table(file, pl.concat(frames, how="diagonal"), [], lines))


def cells_of(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from cells_of(value, f"{prefix}{key}/")
        elif key and not (isinstance(value, list) and len(value) != 1):
            yield column_name(prefix + key), str(value)


def _frame(columns: dict[str, dict[int, str]], height: int) -> pl.DataFrame:
    return pl.DataFrame(
        [pl.Series(name, list(map(cells.get, range(height))), pl.String) for name, cells in columns.items()]
    )
