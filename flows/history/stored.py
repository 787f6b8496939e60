"""The rows that the warehouse holds of some runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from runlake.transforms import frames
from runlake.warehouse.snapshot.store import Part


class StoredRows:
    """Each part is asked only for the runs that it lists. `locate` says where a part's file is."""

    def __init__(self, parts: Iterable[Part], locate: Callable[[Part], Path]) -> None:
        self._locate = locate
        self._parts: dict[tuple[str, str], list[Part]] = {}
        self._by_name: dict[str, Part] = {}
        for part in parts:
            self._by_name[part.name] = part
            for run_id in part.runs:
                self._parts.setdefault((part.table, run_id), []).append(part)
        self._by_run = lru_cache(maxsize=8)(self._read_by_run)  # neighbours ask for the same parts

    def rows(self, table: str, run_id: str, without_segments: Collection[str] = ()) -> pl.DataFrame:
        """Return a run's rows in a table's columns, less those of the segments with these keys."""
        parts = self._parts.get((table, run_id), ())
        pieces = [
            self.scan_part(part).collect() if part.slab else self._by_run(part.name).get((run_id,))
            for part in parts
            if part.slab not in without_segments
        ]
        found = [piece for piece in pieces if piece is not None]
        return pl.concat(found) if found else frames.empty(table)

    def scan(self, table: str, run_ids: Iterable[str]) -> pl.LazyFrame:
        """The rows of several runs."""
        held: dict[str, list[str]] = {}
        for run_id in run_ids:
            for part in self._parts.get((table, run_id), ()):
                held.setdefault(part.name, []).append(run_id)
        scans = (self.scan_part(self._by_name[name]).filter(pl.col("run_id").is_in(ids)) for name, ids in held.items())
        return pl.concat([frames.empty(table).lazy(), *scans])

    def segments(self, run_ids: Iterable[str], table: str = "metrics") -> dict[str, Part]:
        """Return the parts that each hold one segment of a large file, by the segment's key."""
        parts = (part for run_id in run_ids for part in self._parts.get((table, run_id), ()))
        return {part.slab: part for part in parts if part.slab}

    def recall(self, run_ids: Iterable[str], key: str) -> pl.LazyFrame | None:
        """Serves as `Claim.recall`."""
        part = self.segments(run_ids).get(key)
        return self.scan_part(part) if part else None

    def recall_rows(self, run_ids: Iterable[str], key: str, columns: list[str], rows: range) -> pa.Table | None:
        """Serves as `Claim.recall_rows`. Only the row groups that hold the rows are read."""
        part = self.segments(run_ids).get(key)
        if part is None or rows.stop > part.rows:
            return None
        with pq.ParquetFile(self._locate(part), read_dictionary=["tag"], pre_buffer=False) as file:
            starts = [0, *accumulate(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))]
            groups = range(bisect_right(starts, rows.start) - 1, bisect_left(starts, rows.stop))
            table = file.read_row_groups(groups, columns, use_threads=False)
        return table.slice(rows.start - starts[groups.start], len(rows))

    def _read_by_run(self, name: str) -> dict[tuple[object, ...], pl.DataFrame]:
        part = self._by_name[name]
        return (
            self.scan_part(part)
            .filter(pl.col("run_id").is_in(part.runs))
            .collect()
            .partition_by("run_id", as_dict=True)
        )

    def scan_part(self, part: Part) -> pl.LazyFrame:
        return pl.scan_parquet(self._locate(part), glob=False, hive_partitioning=False)
