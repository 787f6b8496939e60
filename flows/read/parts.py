"""Collecting the rows of a batch's runs, and writing them as one Parquet part for each table."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Self

import google_crc32c
import polars as pl

from runlake.flows.history.carry_over import Kept
from runlake.flows.history.records import SERIES_TABLES
from runlake.flows.history.stored import StoredRows
from runlake.flows.summaries.points import BatchSummaries
from runlake.transforms import frames
from runlake.transforms.model.run import Run
from runlake.transforms.model.settings import Setting
from runlake.warehouse.schema.summaries import SUMMARIES
from runlake.warehouse.snapshot.parquet import PartWriter, write_part
from runlake.warehouse.snapshot.store import Part

SEGMENT_EPISODES = 1 << 17
WAITING_ROWS = 1 << 19
"""With more, each run needs fresh memory. With fewer, reading and writing keep driving each other out of the cache."""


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


class _SeriesPart:
    """A batch's rows of one series table. Once there are enough they are written, and the next run has their memory."""

    def __init__(self, table: str, writer: PartWriter, summaries: BatchSummaries) -> None:
        self._table, self._writer, self._summaries = table, writer, summaries
        self._run_ids: set[str] = set()
        self._waiting: list[frames.Block] = []
        self._height = 0

    def add(self, blocks: list[frames.Block]) -> None:
        """Give it all of a run's blocks at once."""
        self._waiting += blocks
        self._height += sum(block.rows.frame.height for block in blocks)
        if self._height >= WAITING_ROWS:
            self._write_waiting()

    def finish(self) -> list[Part]:
        self._write_waiting()
        return [self._writer.finish(self._run_ids)] if self._run_ids else []

    def _write_waiting(self) -> None:
        for frame in self._summaries.watch(self._table, frames.stack(self._table, self._waiting)):
            self._writer.add(frame.to_arrow())
        self._summaries.reduce(["episode"])  # a curve of means may have more points in segments
        self._run_ids.update(block.run_id for block in self._waiting)
        self._waiting, self._height = [], 0


class _Configs:
    """A batch's rows of `configs`. Its runs share nearly all their settings, so each distinct one is converted once."""

    def __init__(self) -> None:
        self._numbers: defaultdict[tuple[str, Setting], int] = defaultdict(count().__next__)
        self._picked: list[int] = []
        self._run_ids: list[str] = []
        self._kept_from: list[str | None] = []

    def add(self, run_id: str, settings: Mapping[str, Setting], kept_from: Mapping[str, str]) -> None:
        self._picked += map(self._numbers.__getitem__, settings.items())
        self._run_ids += [run_id] * len(settings)
        self._kept_from += map(kept_from.get, settings)

    def frame(self) -> pl.DataFrame:
        distinct = frames.from_rows("configs", [(None, key, *setting, None) for key, setting in self._numbers])
        own = frames.from_columns("configs", {"run_id": self._run_ids, "kept_from": self._kept_from})
        return distinct[pl.Series(self._picked, dtype=pl.UInt32)].with_columns(own)


class NewParts:
    """Leaving a `with` block closes the files that `write` has not finished."""

    def __init__(self, staging: Path, stored: StoredRows) -> None:
        self._staging = staging
        self._stored = stored
        self._segments: list[Part] = []
        self._summaries = BatchSummaries()
        self._closing = ExitStack()
        self._series = {
            table: _SeriesPart(table, self._closing.enter_context(PartWriter(staging, table)), self._summaries)
            for table in SERIES_TABLES
        }
        self._checkpoints: list[dict[str, Any]] = []
        self._configs = _Configs()
        self._attributes: list[tuple[Any, ...]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def add(self, run_id: str, run: Run, checkpoints: list[dict[str, Any]], kept: Kept) -> None:
        self._summaries.add_run(run_id, run)
        self._checkpoints += checkpoints
        self._configs.add(run_id, run.settings, kept.settings)
        self._attributes += [(run_id, *name, text, kept.attributes.get(name)) for name, text in run.attributes.items()]
        episodes = frames.episode_blocks(run_id, run.episodes)
        if run.slabs and sum(block.rows.frame.height for block in episodes) > SEGMENT_EPISODES:
            self._add_episode_segments(run_id, episodes)
        else:
            self._series["episodes"].add(episodes)
        self._series["evaluations"].add([frames.Block(run_id, rows) for rows in run.evaluations])
        self._series["metrics"].add([frames.Block(run_id, rows) for rows in run.metrics])
        if run.slabs:
            self._add_segments(run_id, run)

    def _add_segments(self, run_id: str, run: Run) -> None:
        """Each segment is a part of its own. It is written at once, to bound memory, unless it is stored already."""
        stored = self._stored.segments([run_id])
        for segment in run.slabs:
            part = stored.pop(segment.key, None)
            if part is None:
                part = self._write_segment(frames.Block(run_id, segment.load()), segment.key)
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

    def _write_segment(self, metrics: frames.Block, key: str) -> Part:
        groups = self._summaries.watch("metrics", frames.stack("metrics", [metrics]))
        return write_frames(self._staging, "metrics", groups, [metrics.run_id], key)

    def write(self) -> list[Part]:
        parts = self._segments + [part for series in self._series.values() for part in series.finish()]
        checkpoints = frames.from_records("checkpoints", self._checkpoints)
        if checkpoints.height:
            self._summaries.add_checkpoints(checkpoints)
        if (summaries := self._summaries.table()).num_rows:
            parts.append(write_part(self._staging, SUMMARIES.name, [summaries], summaries["run_id"].to_pylist()))
        for table, frame in (
            ("checkpoints", checkpoints),
            ("configs", self._configs.frame()),
            ("run_attributes", frames.from_rows("run_attributes", self._attributes)),
        ):
            if frame.height:
                parts.append(write_frames(self._staging, table, [frame], frame["run_id"].unique()))
        return parts
