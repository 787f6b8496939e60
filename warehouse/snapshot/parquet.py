"""Writing the Parquet files of a snapshot. `Draft.gather` flushes them to the disk."""

import os
import secrets
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from runlake.warehouse.schema.summaries import STORED_TABLES
from runlake.warehouse.schema.tables import INT, LAUNCH, TEXT, TIME
from runlake.warehouse.snapshot.disk import crc32c
from runlake.warehouse.snapshot.store import STATE_HOLDINGS, Part

ROW_GROUP_ROWS = 1 << 20
SEGMENT_GROUP_ROWS = 1 << 15
"""A segment of `metrics` is in the order of its tags, so small groups let one tag be read without the others."""
_PAGE_ROWS = 1 << 17
_SAMPLE_ROWS = 4096
BULK = ("episodes", "metrics")
"""The tables that can be large. Their text columns repeat a few values, and travel as dictionaries."""

_TYPES = {
    "VARCHAR": pa.large_string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "BIGINT[]": pa.list_(pa.int64()),
    "DOUBLE[]": pa.list_(pa.float64()),
}


@cache
def arrow_schema(table: str) -> pa.Schema:
    types = (_TYPES | {TEXT: pa.dictionary(pa.uint32(), pa.large_string())}) if table in BULK else _TYPES
    columns = STORED_TABLES[table].columns
    # A column that cannot be NULL is written faster.
    with_default = [column.name for column in columns if column.default is not None]
    never_null = ("run_id", "episode", *with_default) if table in BULK else ()
    return pa.schema([pa.field(column.name, types[column.type], column.name not in never_null) for column in columns])


class PartWriter:
    """Writes a new file in `folder`. It is closed on leaving a `with` block, and is a part only after `finish`."""

    def __init__(self, folder: Path, table: str, slab: str | None = None) -> None:
        self._path = folder / f"{secrets.token_hex(8)}.parquet"
        self._table, self._slab = table, slab
        self._rows = 0
        self._closing = ExitStack()
        self._writer: pq.ParquetWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def add(self, group: pa.Table) -> None:
        """Write at least one row group."""
        self._writer = self._writer or self._open(group)
        group_rows = SEGMENT_GROUP_ROWS if self._slab and self._table == "metrics" else ROW_GROUP_ROWS
        self._writer.write_table(group.cast(arrow_schema(self._table)), row_group_size=group_rows)
        self._rows += group.num_rows

    def finish(self, runs: Iterable[str]) -> Part:
        self._writer = self._writer or self._open(None)
        self._closing.close()
        return describe_part(self._path, self._table, self._rows)._replace(runs=sorted(set(runs)), slab=self._slab)

    def _open(self, first_group: pa.Table | None) -> pq.ParquetWriter:
        schema, columns = arrow_schema(self._table), STORED_TABLES[self._table].columns
        whole_numbers = [column.name for column in columns if column.type in (INT, TIME) and column is not LAUNCH]
        if self._table == "metrics" and _steps_repeat(first_group):
            whole_numbers.remove("step")
        whole_numbers += [f"{column.name}.list.element" for column in columns if column.type == "BIGINT[]"]
        # Outside segments the tags of `metrics` take turns, so their range would rule no group out.
        searched = ("run_id", "phase", "tag") if self._slab else ("run_id", "phase")
        writer = pq.ParquetWriter(
            self._closing.enter_context(pa.OSFile(os.fsencode(self._path), "w")),
            schema,
            compression={name: _codec(name, first_group) for name in schema.names},
            data_page_version="1.0",  # version 2 pages encode booleans in a way that some BI tools refuse
            store_schema=False,
            use_dictionary=[column.name for column in columns if column.type == TEXT],
            column_encoding=dict.fromkeys(whole_numbers, "DELTA_BINARY_PACKED"),
            write_statistics=[name for name in schema.names if name in searched],
            write_batch_size=_PAGE_ROWS if self._table in BULK else 16384,
            max_rows_per_page=_PAGE_ROWS,
        )
        return self._closing.enter_context(writer)


def write_part(
    folder: Path, table: str, groups: Iterable[pa.Table], runs: Iterable[str], slab: str | None = None
) -> Part:
    """Write `groups`, each as at least one row group, to a new file in `folder`."""
    with PartWriter(folder, table, slab) as writer:
        for group in groups:
            writer.add(group)
        return writer.finish(runs)


def _steps_repeat(first_group: pa.Table | None) -> bool:
    """Whether most points share their step with the one before. Snappy alone then packs them, in less time."""
    if first_group is None or first_group.num_rows < _SAMPLE_ROWS:
        return False
    steps = first_group["step"].slice(0, _SAMPLE_ROWS).to_numpy()
    return bool((steps[1:] == steps[:-1]).mean() > 0.5)


def _codec(name: str, first_group: pa.Table | None) -> str:
    """Snappy is slowest on what it hardly shrinks: differences of times, and floats that seldom repeat.

    zstd makes the files a quarter smaller, and takes a third longer to write them.
    """
    if first_group is None or first_group.num_rows < _SAMPLE_ROWS:
        return "snappy"
    column = first_group[name].slice(0, _SAMPLE_ROWS)
    if column.null_count:
        return "snappy"
    if column.type == pa.float64():
        sample = column.to_numpy().tobytes()
        return "snappy" if len(pa.compress(sample, "snappy")) < 0.6 * len(sample) else "none"
    return "none" if pa.types.is_timestamp(column.type) else "snappy"


def write_state_part(folder: Path, table: str, content: pa.Table) -> Part:
    path = folder / f"{secrets.token_hex(8)}.parquet"
    with open(path, "xb") as stream:
        pq.write_table(content, stream, write_statistics=False, use_dictionary=table == STATE_HOLDINGS)
    return describe_part(path, table, content.num_rows)


def describe_part(path: Path, table: str, rows: int) -> Part:
    status = path.stat()
    return Part(table, path.name, rows, status.st_size, status.st_mtime_ns, crc32c(path), [])
