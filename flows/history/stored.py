"""The rows that the last snapshot holds of a batch's earlier runs."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from runlake.flows.history.identity import Saves, saves
from runlake.flows.history.state import RunRecord
from runlake.transforms.frames import with_epoch_seconds
from runlake.transforms.model.run import Rows
from runlake.warehouse.snapshot.store import Part


class StoredRows:
    """Rows come back as readers give them, with times in epoch seconds."""

    def __init__(self, snapshot: Path, parts: Sequence[Part]) -> None:
        self._snapshot = snapshot
        self._parts = parts

    def rows(self, table: str, run_id: str) -> pl.DataFrame:
        """Return a run's rows, apart from those in segments."""
        parts = [part for part in self._parts if part.table == table and run_id in part.runs and not part.slab]
        if not parts:
            return pl.DataFrame()
        return with_epoch_seconds(self._scan(parts).filter(run_id=run_id).drop("run_id").collect())

    def checkpoints(self, run_id: str) -> list[dict[str, Any]]:
        return self._checkpoints.get(run_id, [])

    def saves(self, record: RunRecord) -> Saves:
        return saves((row["step"], row["created_at"]) for row in self.checkpoints(record.run_id))

    def segments(self, run_ids: Collection[str]) -> dict[str, Part]:
        """Return the parts that each hold one segment of a large file, by the segment's key."""
        return {part.slab: part for part in self._parts if part.slab and part.runs[0] in run_ids}

    def recall(self, run_ids: Collection[str], key: str) -> pl.LazyFrame | None:
        """Serves as `Claim.recall`."""
        part = self.segments(run_ids).get(key)
        return self._scan([part]) if part else None

    def load_segment(self, part: Part) -> Rows:
        return Rows(with_epoch_seconds(self._scan([part]).drop("run_id").collect()), {})

    @cached_property
    def _checkpoints(self) -> dict[str, list[dict[str, Any]]]:
        """Nearly every run asks for its own, so they are read together."""
        by_run: dict[str, list[dict[str, Any]]] = {}
        if parts := [part for part in self._parts if part.table == "checkpoints"]:
            wanted = pl.col("run_id").is_in([run for part in parts for run in part.runs])
            for row in with_epoch_seconds(self._scan(parts).filter(wanted).collect()).iter_rows(named=True):
                by_run.setdefault(row["run_id"], []).append(row)
        return by_run

    def _scan(self, parts: Sequence[Part]) -> pl.LazyFrame:
        return pl.scan_parquet([self._snapshot / part.path for part in parts], glob=False, hive_partitioning=False)
