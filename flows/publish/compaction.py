"""Rewriting the stored parts that hold replaced runs, and merging small ones."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from runlake.core.errors import RunlakeError
from runlake.warehouse.schema.summaries import STORED_TABLES
from runlake.warehouse.schema.tables import TEXT
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.parquet import BULK, write_part
from runlake.warehouse.snapshot.store import Part

SMALL_BYTES = 1 << 17
MERGED_ROWS = 1 << 20
MERGED_RUNS = 1024
"""A change to one run rewrites its parts, so none is merged beyond this many, or a 256th of all if that is more."""
MERGE_AT = 4
GROUP_ROWS = 1 << 17


class Candidate(NamedTuple):
    """A part that may go into the next snapshot."""

    part: Part
    path: Path
    replaced: list[str]
    """The runs whose rows it must lose."""


def select_rewrites(candidates: Sequence[Candidate]) -> tuple[list[Part], list[list[Candidate]]]:
    """Given one table's parts, return those to keep as they are, and the groups to write anew as one part each."""
    wanted = [candidate for candidate in candidates if len(candidate.replaced) < candidate.part.run_count]
    groups = _groups_to_merge(wanted)
    merged = {candidate.part.name for group in groups for candidate in group}
    kept = []
    for candidate in wanted:
        if candidate.part.name in merged:
            continue
        if candidate.replaced:
            groups.append([candidate])
        else:
            kept.append(candidate.part)
    return kept, groups


def _groups_to_merge(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Small parts, which cost more to open than to read, are merged once there are a few.

    So a run that grows at every tick keeps replacing a small part of its own, and leaves the large ones alone.
    """
    total = sum(candidate.part.rows for candidate in candidates)
    most_runs = max(MERGED_RUNS, sum(candidate.part.run_count for candidate in candidates) // 256)

    def is_small(part: Part) -> bool:
        has_room = part.rows < MERGED_ROWS // 2 and part.run_count < most_runs // 2
        return not part.slab and has_room and (part.size < SMALL_BYTES or part.rows < total // 32)

    small = [candidate for candidate in candidates if is_small(candidate.part)]
    if len(small) < MERGE_AT:
        return []
    groups: list[list[Candidate]] = [[]]
    rows = runs = 0
    for candidate in small:
        if rows >= MERGED_ROWS or runs >= most_runs:
            groups.append([])
            rows = runs = 0
        groups[-1].append(candidate)
        rows += candidate.part.rows
        runs += candidate.part.run_count
    return [group for group in groups if len(group) > 1]


def rewrite(table: str, group: Sequence[Candidate], staging: Path, is_remote: bool = False) -> Part:
    runs: set[str] = set()

    def noting_runs(rows: pa.Table) -> pa.Table:
        runs.update(rows["run_id"].unique().to_pylist())
        return rows

    part = write_part(staging, table, map(noting_runs, _regrouped(_row_groups(table, group))), [])
    if is_remote:
        disk.flush(staging / part.name)
    return part._replace(runs=sorted(runs))


def _row_groups(table: str, group: Sequence[Candidate]) -> Iterator[pa.Table]:
    texts = [column.name for column in STORED_TABLES[table].columns if column.type == TEXT]
    for part, path, replaced in group:
        if found := disk.fault(path, part.checksum):  # or the damage would get a new, matching checksum
            raise RunlakeError(f"{path} is damaged: {found}. `runlake ingest --repair` reads its rows again.")
        with pq.ParquetFile(path, read_dictionary=texts if table in BULK else None) as file:
            for index in range(file.num_row_groups):
                yield _without(file.read_row_group(index, use_threads=False), replaced)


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
