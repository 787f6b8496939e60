"""Collecting the rows of a batch's runs, and writing them as one Parquet part for each table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from runlake.flows.history.carry_over import Kept
from runlake.flows.history.stored import StoredRows
from runlake.transforms import frames
from runlake.transforms.model.run import Run
from runlake.warehouse.snapshot.parquet import write_part
from runlake.warehouse.snapshot.store import Part


def write_frames(
    folder: Path, table: str, groups: Iterable[pl.DataFrame], runs: Iterable[str], segment: str | None = None
) -> Part:
    return write_part(folder, table, (frame.to_arrow() for frame in groups), runs, segment)


class NewParts:
    def __init__(self, staging: Path, stored: StoredRows) -> None:
        self._staging = staging
        self._stored = stored
        self._segments: list[Part] = []
        self._series: dict[str, list[frames.Block]] = {"episodes": [], "evaluations": [], "metrics": []}
        self._checkpoints: list[dict[str, Any]] = []
        self._configs: list[tuple[Any, ...]] = []
        self._attributes: list[tuple[Any, ...]] = []

    def add(self, run_id: str, run: Run, checkpoints: list[dict[str, Any]], kept: Kept) -> None:
        self._checkpoints += checkpoints
        self._configs += [(run_id, key, *setting, kept.settings.get(key)) for key, setting in run.settings.items()]
        self._attributes += [(run_id, *name, text, kept.attributes.get(name)) for name, text in run.attributes.items()]
        self._series["episodes"] += frames.episode_blocks(run_id, run.episodes)
        self._series["evaluations"] += [frames.Block(run_id, rows) for rows in run.evaluations]
        self._series["metrics"] += [frames.Block(run_id, rows) for rows in run.metrics]
        if run.slabs:
            self._add_segments(run_id, run)

    def _add_segments(self, run_id: str, run: Run) -> None:
        """Each segment is a part of its own. It is written at once, to bound memory, unless it is stored already."""
        stored = self._stored.segments([run_id])
        for segment in run.slabs:
            part = stored.pop(segment.key, None)
            if part is None:
                groups = frames.stack("metrics", [frames.Block(run_id, segment.load())])
                part = write_frames(self._staging, "metrics", groups, [run_id], segment.key)
            self._segments.append(part)

    def write(self) -> list[Part]:
        parts = list(self._segments)
        for table, blocks in self._series.items():
            if blocks:
                run_ids = [block.run_id for block in blocks]
                parts.append(write_frames(self._staging, table, frames.stack(table, blocks), run_ids))
        for table, frame in (
            ("checkpoints", frames.from_records("checkpoints", self._checkpoints)),
            ("configs", frames.from_rows("configs", self._configs)),
            ("run_attributes", frames.from_rows("run_attributes", self._attributes)),
        ):
            if frame.height:
                parts.append(write_frames(self._staging, table, [frame], frame["run_id"].unique()))
        return parts
