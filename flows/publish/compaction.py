"""Writing parts from frames, and deciding which stored parts to rewrite or merge."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from runlake.core.errors import RunlakeError
from runlake.warehouse.schema.tables import TABLES, TEXT
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.parquet import BULK, write_part
from runlake.warehouse.snapshot.store import Part

SMALL_BYTES = 1 << 17
MERGED_ROWS = 1 << 20
MERGE_AT = 4
GROUP_ROWS = 1 << 17


def write_frames(
    folder: Path, table: str, frames: Iterable[pl.DataFrame], runs: Iterable[str], slab: str | None = None
) -> Part:
    return write_part(folder, table, (frame.to_arrow() for frame in frames), runs, slab)


class Rewrite(NamedTuple):
    """One new part from these, each with its file and the runs to leave out."""

    table: str
    inputs: list[tuple[Part, Path, list[str]]]
    staging: Path


def select_rewrites(parts: Sequence[tuple[Part, list[str]]]) -> tuple[list[Part], list[list[tuple[Part, list[str]]]]]:
    """Given one table's parts, each with its stale runs, return those to keep and the groups to write anew.

    A small part is one that costs more to open than to read. Those are merged once there are a few, so a run that
    grows at every tick keeps replacing a small part of its own, and leaves the large ones alone.
    """
    live = [(part, stale) for part, stale in parts if len(stale) < len(part.runs)]
    total = sum(part.rows for part, _ in live)
    small = [
        (part, stale)
        for part, stale in live
        if not part.slab and part.rows < MERGED_ROWS // 2 and (part.size < SMALL_BYTES or part.rows < total // 32)
    ]
    groups: list[list[tuple[Part, list[str]]]] = []
    rows = MERGED_ROWS
    for entry in small if len(small) >= MERGE_AT else ():
        if rows >= MERGED_ROWS:
            groups.append([])
            rows = 0
        groups[-1].append(entry)
        rows += entry[0].rows
    groups = [group for group in groups if len(group) > 1]
    merged = {part.name for group in groups for part, _ in group}
    rest = [(part, stale) for part, stale in live if part.name not in merged]
    return [part for part, stale in rest if not stale], groups + [[(part, stale)] for part, stale in rest if stale]


def rewrite(job: Rewrite) -> Part:
    runs = [run for part, _, stale in job.inputs for run in set(part.runs).difference(stale)]
    return write_part(job.staging, job.table, _regrouped(_pieces(job)), runs)


def _pieces(job: Rewrite) -> Iterator[pa.Table]:
    texts = [column.name for column in TABLES[job.table].columns if column.type == TEXT]
    for part, path, stale in job.inputs:
        if found := disk.fault(path, part.sha256):  # or the damage would get a new, matching checksum
            raise RunlakeError(f"{path} is damaged: {found}. `runlake ingest --repair` reads its rows again.")
        with pq.ParquetFile(path, read_dictionary=texts if job.table in BULK else None) as file:
            for index in range(file.num_row_groups):
                yield _without(file.read_row_group(index, use_threads=False), stale)


def _without(table: pa.Table, runs: Collection[str]) -> pa.Table:
    if not runs:
        return table
    ids = pl.Series(table["run_id"]).cast(pl.String)
    return table.filter((~ids.is_in(list(runs))).to_arrow())


def _regrouped(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for piece in pieces:
        if piece.num_rows:
            held.append(piece)
        if sum(table.num_rows for table in held) >= GROUP_ROWS:
            yield pa.concat_tables(held).unify_dictionaries()
            held = []
    if held:
        yield pa.concat_tables(held).unify_dictionaries()
