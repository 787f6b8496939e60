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
    batch: list[dict[str, str]] = []
    names: set[str] = set()
    lines: list[int] = []
    with limits.refusals(file):
        limits.check(file.size, limits.TEXT_BYTES, "bytes")
        for line, record in read_json_lines(file):
            if row := dict(cells_of(record)):
                if len(batch) == _BATCH_ROWS:
                    frames.append(pl.DataFrame(batch, infer_schema_length=None))
                    batch = []
                batch.append(row)
                lines.append(line)
                names.update(row)
                limits.check(len(names), limits.TABLE_COLUMNS, "columns")
                limits.check(len(lines) * max(len(names), 2), limits.TABLE_CELLS // 2, "cells")
        frames.append(pl.DataFrame(batch, infer_schema_length=None))
        return typed(Table(file, pl.concat(frames, how="diagonal"), [], lines)) if lines else None


def cells_of(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from cells_of(value, f"{prefix}{key}/")
        elif key and not (isinstance(value, list) and len(value) != 1):
            yield column_name(prefix + key), str(value)
