"""What the warehouse remembers of a run when its files no longer say it."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from runlake.flows.history.state import RunRecord
from runlake.transforms.frames import with_epoch_seconds
from runlake.transforms.model.run import Rows, Run, Segment
from runlake.transforms.model.settings import Setting
from runlake.warehouse.snapshot.store import Part

_FACTS = (
    *("framework_version", "algorithm", "environment", "seed", "started_at", "ended_at", "duration_seconds"),
    *("total_steps", "step_budget", "episode_cap", "reward_tag"),
)


class Memory:
    """The stored rows of a batch's earlier runs."""

    def __init__(self, snapshot: Path | None, parts: Sequence[Part]) -> None:
        self._snapshot = snapshot or Path()
        self._parts = parts
        self._checkpoints: dict[str, list[dict[str, Any]]] | None = None

    def _scan(self, parts: Sequence[Part]) -> pl.LazyFrame:
        return pl.scan_parquet([self._snapshot / part.path for part in parts], glob=False, hive_partitioning=False)

    def rows(self, table: str, run_id: str) -> pl.DataFrame:
        parts = [part for part in self._parts if part.table == table and run_id in part.runs and not part.slab]
        if not parts:
            return pl.DataFrame()
        return with_epoch_seconds(self._scan(parts).filter(run_id=run_id).drop("run_id").collect())

    def checkpoints(self, run_id: str) -> list[dict[str, Any]]:
        if self._checkpoints is None:
            self._checkpoints = {}
            if parts := [part for part in self._parts if part.table == "checkpoints"]:
                wanted = pl.col("run_id").is_in([run for part in parts for run in part.runs])
                for row in with_epoch_seconds(self._scan(parts).filter(wanted).collect()).iter_rows(named=True):
                    self._checkpoints.setdefault(row["run_id"], []).append(row)
        return self._checkpoints.get(run_id, [])

    def slabs(self, run_ids: Collection[str]) -> dict[str, Part]:
        return {part.slab: part for part in self._parts if part.slab and part.runs[0] in run_ids}

    def recall(self, run_ids: Collection[str], key: str) -> pl.LazyFrame | None:
        part = self.slabs(run_ids).get(key)
        return self._scan([part]) if part else None

    def load_slab(self, part: Part) -> Rows:
        return Rows(with_epoch_seconds(self._scan([part]).drop("run_id").collect()), {})


def pruned_checkpoints(
    listed: Sequence[dict[str, Any]],
    stored: Sequence[dict[str, Any]],
    taken: Collection[str | None],
    on_disk: Collection[str],
    started_at: float | None,
) -> list[dict[str, Any]]:
    """Return the stored checkpoints that the trainer no longer lists.

    One whose step is listed, or whose file a listed one has `taken`, was replaced and not pruned. One saved before
    the run began came from a status file that an earlier training left behind.
    """
    steps = {row["step"] for row in listed} - {None}
    has_final = any(row["is_final"] for row in listed)
    return [
        row
        | {
            "remembered": True,
            "is_final": row["is_final"] and not has_final,
            "file_exists": row["path"] in on_disk,
            "superseded": row["superseded"] or (row["created_at"] or math.inf) < (started_at or 0),
        }
        for row in stored
        if row["step"] not in steps and (row["path"] not in taken or (row["path"] is None and row["step"] is not None))
    ]


def patch(run: Run, earlier: RunRecord, memory: Memory) -> bool:
    """Give a run with a damaged or half-written file back what was known from it. Return whether there was any."""
    patched = False
    lost_settings = earlier.counts.get("configs", 0) > len(run.settings)
    for row in memory.rows("configs", earlier.run_id).iter_rows(named=True) if lost_settings else ():
        run.settings.setdefault(row.pop("key"), Setting(**row))
        patched = True
    for row in memory.rows("run_attributes", earlier.run_id).iter_rows(named=True):
        if row["kind"] != "label" and (row["kind"], row["key"]) not in run.attributes:
            run.attributes[row["kind"], row["key"]] = row["value"]
            patched = True
    for table, count in row_counts(run).items():
        if count < earlier.counts.get(table, 0):
            frame = memory.rows(table, earlier.run_id).drop("episode", strict=False)
            slabs = memory.slabs([earlier.run_id]) if table == "metrics" else {}
            if frame.height + sum(part.rows for part in slabs.values()) > count:
                setattr(run, table, [Rows(frame, {})] if frame.height else [])
                if table == "metrics":
                    run.slabs = [
                        Segment(key, part.rows, partial(memory.load_slab, part)) for key, part in slabs.items()
                    ]
                run.total_steps, run.total_steps_estimated = None, earlier.row["total_steps_estimated"]
                patched = True
    inferred = (earlier.row["inferred"] or "").split(",")
    for name in _FACTS:
        value = earlier.as_read.get(name, earlier.row[name])
        if value is not None and (getattr(run, name) is None or (name in run.inferred and name not in inferred)):
            setattr(run, name, value)
            run.inferred = run.inferred - {name} | {name}.intersection(inferred)
            patched = True
    return patched


def row_counts(run: Run) -> dict[str, int]:
    counts = {
        name: sum(rows.frame.height for rows in getattr(run, name)) for name in ("episodes", "evaluations", "metrics")
    }
    counts["metrics"] += sum(slab.size for slab in run.slabs)
    return counts
