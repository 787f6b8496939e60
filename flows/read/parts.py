"""Collecting the rows of a batch's runs, and writing them as one Parquet part for each table."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import google_crc32c
import polars as pl

from runlake.flows.history.carry_over import Kept
from runlake.flows.history.stored import StoredRows
from runlake.flows.summaries.points import BatchSummaries
from runlake.transforms import frames
from runlake.transforms.model.run import Run
from runlake.warehouse.schema.summaries import SUMMARIES
from runlake.warehouse.snapshot.parquet import write_part
from runlake.warehouse.snapshot.store import Part

SEGMENT_EPISODES = 1 << 17


def write_frames(
    folder: Path, table: str, groups: Iterable[pl.DataFrame], runs: Iterable[str], segment: str | None = None
) -> Part:
    return write_part(folder, table, (frame.to_arrow() for frame in groups), runs, segment)


def _digest(episodes: frames.Block) -> str:
    """Return text that changes with any of the rows that the block gives."""
    frame, constants = episodes.rows
    checksums = {column.name: _checksums(column) for column in frame.get_columns()}
    content = episodes.run_id, episodes.first_episode, frame.height, frame.schema, sorted(constants.items()), checksums
    return hashlib.sha256(repr(content).encode()).hexdigest()[:32]


def _checksums(column: pl.Series) -> list[int]:
    if column.has_nulls():
        return _checksums(column.is_null()) + _checksums(column.drop_nulls())
    numbers = column if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(pl.String).hash()
    return [google_crc32c.value(numbers.to_numpy().view("u1"))]


class NewParts:
    def __init__(self, staging: Path, stored: StoredRows) -> None:
        self._staging = staging
        self._stored = stored
        self._segments: list[Part] = []
        self._summaries = BatchSummaries()
        self._series: dict[str, list[frames.Block]] = {"episodes": [], "evaluations": [], "metrics": []}
        self._checkpoints: list[dict[str, Any]] = []
        self._configs: list[tuple[Any, ...]] = []
        self._attributes: list[tuple[Any, ...]] = []

    def add(self, run_id: str, run: Run, checkpoints: list[dict[str, Any]], kept: Kept) -> None:
        self._summaries.add_run(run_id, run)
        self._checkpoints += checkpoints
        self._configs += [(run_id, key, *setting, kept.settings.get(key)) for key, setting in run.settings.items()]
        self._attributes += [(run_id, *name, text, kept.attributes.get(name)) for name, text in run.attributes.items()]
        episodes = frames.episode_blocks(run_id, run.episodes)
        if run.slabs and sum(block.rows.frame.height for block in episodes) > SEGMENT_EPISODES:
            self._add_episode_segments(run_id, episodes)
        else:
            self._series["episodes"] += episodes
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
                part = self._write_series("metrics", [frames.Block(run_id, segment.load())], segment.key)
            elif run.reward_tag is not None:
                self._summaries.add_stored_metrics(self._stored.scan_part(part), run.reward_tag)
            self._segments.append(part)

    def _add_episode_segments(self, run_id: str, blocks: list[frames.Block]) -> None:
        """The episodes of a very large log are cut up too, so that an append writes only the last of them."""
        stored = self._stored.segments([run_id], "episodes")
        for block in blocks:
            self._summaries.add_episode_block(block)
            for piece in frames.in_pieces(block, SEGMENT_EPISODES):
                key = _digest(piece)
                self._segments.append(
                    stored.get(key)
                    or write_frames(self._staging, "episodes", [frames.complete("episodes", [piece])], [run_id], key)
                )

    def _write_series(self, table: str, blocks: list[frames.Block], segment: str | None = None) -> Part:
        groups = self._summaries.watch(table, frames.stack(table, blocks))
        return write_frames(self._staging, table, groups, [block.run_id for block in blocks], segment)

    def write(self) -> list[Part]:
        parts = self._segments + [self._write_series(table, blocks) for table, blocks in self._series.items() if blocks]
        checkpoints = frames.from_records("checkpoints", self._checkpoints)
        if checkpoints.height:
            self._summaries.add_checkpoints(checkpoints)
        if (summaries := self._summaries.table()).num_rows:
            parts.append(write_part(self._staging, SUMMARIES.name, [summaries], summaries["run_id"].to_pylist()))
        for table, frame in (
            ("checkpoints", checkpoints),
            ("configs", frames.from_rows("configs", self._configs)),
            ("run_attributes", frames.from_rows("run_attributes", self._attributes)),
        ):
            if frame.height:
                parts.append(write_frames(self._staging, table, [frame], frame["run_id"].unique()))
        return parts
