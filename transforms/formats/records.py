"""JSON Lines as a table, in memory that follows the number of values and not lines times keys."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.formats import limits
from runlake.transforms.formats.json import read_json_lines
from runlake.transforms.formats.sparse import Sparse
from runlake.transforms.formats.table import Table, column_name, typed
from runlake.transforms.model.files import File

SMALL_CELLS = 1_000_000
"""Up to so many lines times keys, all columns are in the table's frame."""
_BATCH_CELLS = 100_000
_CELL = {"row": pl.UInt32, "name": pl.String, "text": pl.String}


def read_records(file: File) -> Table | None:
    """Read one row from each line, as `read_table` would. Nested keys are joined by "/", and lists are left out.

    In a large file, the keys that most lines lack go to `Table.sparse`.
    """
    with limits.refusals(file):
        limits.check(file.size, limits.TEXT_BYTES, "bytes")
        lines, columns = _read_cells(file)
        if not lines:
            return None
        fewest = len(lines) / 2 if len(lines) * len(columns) > SMALL_CELLS else 0
        common = [name for name, column in columns.items() if len(column.rows) >= fewest]
        frame = pl.DataFrame([columns.pop(name).filled(len(lines)) for name in common], height=len(lines))
        table = typed(Table(file, frame, [], lines))
        if columns:
            _add_sparse(table, columns, lines)
        return table


def _read_cells(file: File) -> tuple[list[int], dict[str, Sparse]]:
    """Return each row's line, and each key's cells as text."""
    lines: list[int] = []
    known: set[str] = set()
    batches: list[pl.DataFrame] = []
    rows: list[int] = []
    names: list[str] = []
    texts: list[str] = []
    count = 0
    for line, record in read_json_lines(file):
        if cells := dict(cells_of(record)):
            if len(rows) >= _BATCH_CELLS:
                batches.append(pl.DataFrame([rows, names, texts], _CELL, orient="col"))
                rows, names, texts = [], [], []
            rows += [len(lines)] * len(cells)
            names += cells
            texts += cells.values()
            lines.append(line)
            known.update(cells)
            count += max(len(cells), 2)
            limits.check(len(known), limits.TABLE_COLUMNS, "columns")
            limits.check(count, limits.TABLE_CELLS // 2, "values")
    batches.append(pl.DataFrame([rows, names, texts], _CELL, orient="col"))
    pieces: dict[str, list[pl.DataFrame]] = {}
    while batches:
        for (name,), piece in batches.pop(0).partition_by("name", as_dict=True, include_key=False).items():
            pieces.setdefault(str(name), []).append(piece)
    frames = ((name, pl.concat(parts)) for name, parts in pieces.items())
    return lines, {name: Sparse(frame["row"], frame["text"].alias(name)) for name, frame in frames}


def _add_sparse(table: Table, columns: dict[str, Sparse], lines: list[int]) -> None:
    """Type each column as a table of its own. That may drop rows, here and there, so they are matched by line."""
    all_lines, kept_lines = np.asarray(lines), np.asarray(table.lines)
    for name, column in columns.items():
        own = typed(Table(table.file, column.values.to_frame(), [], all_lines[column.rows.to_numpy()].tolist()))
        rows = np.searchsorted(kept_lines, own.lines)
        kept = (rows < np.searchsorted(kept_lines, own.lines, side="right")) & own.frame[name].is_not_null().to_numpy()
        table.sparse[name] = Sparse(pl.Series(rows[kept], dtype=pl.UInt32), own.frame[name].filter(kept))


def cells_of(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from cells_of(value, f"{prefix}{key}/")
        elif key and not (isinstance(value, list) and len(value) != 1):
            yield column_name(prefix + key), str(value)
