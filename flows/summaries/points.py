"""Picking the reward points out of a batch's rows as they are written, as `internal.own_points` does."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from runlake.flows.summaries.curve import Numbers, RewardPoints, rows_of_run, summarise_curve
from runlake.transforms.frames import Block, CodedTexts, complete
from runlake.transforms.model.run import Run, StepScale
from runlake.warehouse.schema.summaries import SUMMARIES
from runlake.warehouse.snapshot.parquet import arrow_schema

_SCHEMA = arrow_schema(SUMMARIES.name)
_TYPES = {pa.large_string(): pl.String, pa.int64(): pl.Int64, pa.float64(): pl.Float64, pa.bool_(): pl.Boolean}
_METRIC_COLUMNS = ("run_id", "tag", "step", "step_unit", "value", "logged_at", "launch", "superseded")
_EPISODE_COLUMNS = ("run_id", "phase", "episode", "reward", "env_step", "env_step_estimated", "launch", "superseded")
_UNIT = pl.col("step_unit").cast(pl.String)
_OF_STEPS = {
    "episode": pl.when(_UNIT == "episode").then("step"),
    "is_update": pl.col("env_step").is_null() & _UNIT.eq_missing("update"),
}


class _Facts(NamedTuple):
    """What decides which of a run's rows are rewards, and where they lie."""

    mode: str
    reward_tag: str | None
    scale: StepScale | None
    is_scale_estimated: bool
    started_at: float | None
    pauses: list[tuple[float, float]]


class BatchSummaries:
    """Give it each run, and then the run's rows."""

    def __init__(self) -> None:
        self._runs: dict[str, _Facts] = {}
        self._tags: set[str] = set()
        self._points: dict[tuple[str, str, str], list[RewardPoints]] = {}
        """By run, phase and kind, of the curves that are not summarised yet."""
        self._curves: dict[str, dict[tuple[str, str], dict[str, Any]]] = {}
        self._with_episodes: set[str] = set()

    def add_run(self, run_id: str, run: Run) -> None:
        attributes = run.attributes.items()
        pauses = [(float(start), float(length or 0)) for (kind, start), length in attributes if kind == "pause"]
        estimated = "step_size" in run.inferred
        self._runs[run_id] = _Facts(run.mode, run.reward_tag, run.step_scale, estimated, run.started_at, pauses)
        if run.reward_tag is not None:
            self._tags.add(run.reward_tag)

    def watch(self, table: str, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Pass on the frames of a series table, noting their rewards."""
        add = {"episodes": self._add_episodes, "evaluations": self._add_evaluations, "metrics": self._add_metrics}[
            table
        ]
        for frame in frames:
            add(frame)
            yield frame

    def add_episode_block(self, block: Block) -> None:
        """For episodes that are not watched, since most of them are stored already."""
        self._add_episodes(complete("episodes", [block], only=_EPISODE_COLUMNS))

    def add_stored_metrics(self, rows: pl.LazyFrame, tag: str) -> None:
        self._add_metrics(rows.filter(tag=pl.lit(tag)).select(_METRIC_COLUMNS).collect())

    def add_checkpoints(self, frame: pl.DataFrame) -> None:
        """They come after the episodes, which take their place."""
        frame = _counted(frame).with_columns(**_OF_STEPS)
        for (run_id,), points in _split(frame, ["run_id"], ["step", "is_update"]):
            run = self._runs[run_id]
            if run.mode == "train" and run.reward_tag is None and run_id not in self._with_episodes:
                self._add(run_id, "train", "checkpoint", points)

    def _add_episodes(self, frame: pl.DataFrame) -> None:
        kinds = (kind for kind, _ in _stretches(frame, ["run_id", "phase", "superseded"]))
        self._with_episodes.update(run_id for run_id, phase, lost in kinds if phase == "train" and not lost)
        for (run_id, phase), points in _split(_counted(frame), ["run_id", "phase"], ["launch"]):
            run = self._runs[run_id]
            if run.reward_tag is None or phase != run.mode:
                if run.reward_tag is not None or phase != "train":  # only the training curve can jump at a resume
                    points = points._replace(launch=None)
                self._add(run_id, _phase(phase), "episode", points)

    def _add_evaluations(self, frame: pl.DataFrame) -> None:
        frame = _counted(frame.filter(~frame["best_only"])).with_columns(**_OF_STEPS)
        for (run_id,), points in _split(frame, ["run_id"], ["step", "is_update"]):
            self._add(run_id, "eval", "evaluation", points)

    def _add_metrics(self, frame: pl.DataFrame) -> None:
        """A column at a time: to plan a query takes longer than to pick one run's rows."""
        if not self._tags:
            return
        rows = pl.Series(np.flatnonzero(CodedTexts(frame["tag"]).is_among(self._tags)).astype(np.uint32))
        if rows.is_empty():
            return
        picked = {name: frame[name][rows] for name in _METRIC_COLUMNS}
        means = _counted(pl.DataFrame([picked.pop("value").alias("reward"), *picked.values()]))
        tags, units = CodedTexts(means["tag"]), CodedTexts(means["step_unit"])
        numbers = means["reward"], means["step"], means["launch"], means["logged_at"].cast(pl.Int64)
        columns = [column.to_numpy() for column in numbers]
        for (run_id,), stretch in _stretches(means, ["run_id"]):
            run = self._runs[run_id]
            if len(own := np.flatnonzero(tags.is_among([run.reward_tag], stretch)) + stretch.start):
                reward, step, launch, microseconds = (column[own] for column in columns)
                seconds = _training_seconds(microseconds, run)
                points = RewardPoints(reward, launch=launch, seconds=seconds, **_axes(step, units, own, run))
                self._add(run_id, _phase(run.mode), "mean", points)

    def _add(self, run_id: str, phase: str, kind: str, points: RewardPoints) -> None:
        self._points.setdefault((run_id, phase, kind), []).append(points)

    def reduce(self, wanted_kinds: Collection[str]) -> None:
        """Summarise these curves, and let go of their points. Each must have all of them by now."""
        with np.errstate(all="ignore"):  # a sum may be infinite
            for run_id, phase, kind in [curve for curve in self._points if curve[2] in wanted_kinds]:
                points = _joined(self._points.pop((run_id, phase, kind)))
                self._curves.setdefault(run_id, {})[phase, kind] = summarise_curve(kind, points)

    def table(self) -> pa.Table:
        self.reduce({kind for _, _, kind in self._points})
        rows: list[dict[str, Any]] = []
        for run_id, curves in self._curves.items():
            rows += rows_of_run(run_id, self._runs[run_id].mode, curves)
        columns = [_array([row.get(field.name) for row in rows], field.type) for field in _SCHEMA]
        return pa.Table.from_arrays(columns, schema=_SCHEMA)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Through polars, because Arrow imports pandas, where that is installed, to look at a Python list."""
    if not pa.types.is_list(kind):
        return pl.Series(values, dtype=_TYPES[kind]).to_arrow().cast(kind)
    flat = np.concatenate([np.empty(0, int), *(own for own in values if own is not None)])
    ends = np.cumsum([0, *(0 if own is None else len(own) for own in values)], dtype=np.int32)
    is_null = pl.Series([own is None for own in values], dtype=pl.Boolean).to_arrow()
    items = pl.Series(flat).to_arrow().cast(kind.value_type)
    return pa.ListArray.from_arrays(pl.Series(ends).to_arrow(), items, mask=is_null)


def _phase(mode: str) -> str:
    return "train" if mode == "train" else "eval"


def _counted(frame: pl.DataFrame) -> pl.DataFrame:
    is_finite, superseded = np.isfinite(frame["reward"].to_numpy()), frame["superseded"]
    if is_finite.all() and superseded.any(ignore_nulls=False) is False:
        return frame
    return frame.filter(pl.Series(is_finite) & ~superseded)


def _starts(frame: pl.DataFrame, keys: list[str]) -> list[int]:
    """Return the rows whose keys differ from those of the row before."""
    starts = {0} if frame.height else set()
    for column in (frame[key].to_physical() for key in keys if not _is_plainly_constant(frame[key])):
        starts.update((column[1:].ne_missing(column[:-1]).arg_true() + 1).to_list())
    return sorted(starts)


def _is_plainly_constant(column: pl.Series) -> bool:
    if column.has_nulls():
        return False
    dtype = column.dtype
    return len(dtype.categories) == 1 if isinstance(dtype, pl.Enum) else column.min() == column.max()


def _stretches(frame: pl.DataFrame, keys: list[str]) -> Iterator[tuple[tuple[Any, ...], slice]]:
    """Yield the keys and the rows of each stretch in which they are equal."""
    columns = [frame[key] for key in keys]
    for start, end in pairwise([*_starts(frame, keys), frame.height]):
        yield tuple(column.item(start) for column in columns), slice(start, end)


def _split(frame: pl.DataFrame, keys: list[str], optional: list[str]) -> Iterator[tuple[tuple[Any, ...], RewardPoints]]:
    """Yield the keys and the points of each stretch."""
    columns = {name: frame[name].to_numpy() for name in ("reward", "env_step", "episode", *optional)}
    estimated = frame["env_step_estimated"]
    columns["env_step_estimated"] = (estimated.fill_null(False) if estimated.has_nulls() else estimated).to_numpy()
    for key, own in _stretches(frame, keys):
        yield key, RewardPoints(**{name: values[own] for name, values in columns.items()})


def _axes(step: Numbers, units: CodedTexts, rows: Numbers, run: _Facts) -> dict[str, Numbers]:
    """Return where a metric's points lie. `rows` are theirs among the `units`."""
    is_env_step, is_episode, is_update, is_scaled = (
        units.is_among([unit], rows) for unit in ("env_step", "episode", "update", run.scale and run.scale.unit)
    )
    scaled = (step + float(run.scale.offset)) * run.scale.size if run.scale else np.nan
    other = np.where(is_scaled & (np.abs(scaled) < 2**63), scaled, np.nan)
    env_step = step if is_env_step.all() else np.where(is_env_step, step, other)
    return {
        "step": step,
        "env_step": env_step,
        "env_step_estimated": is_scaled & run.is_scale_estimated,
        "episode": np.where(is_episode, step, np.nan),
        "is_update": is_update & np.isnan(env_step),
    }


def _joined(pieces: list[RewardPoints]) -> RewardPoints:
    if len(pieces) == 1:
        return pieces[0]
    columns: list[Any] = [None if own[0] is None else np.concatenate(own) for own in zip(*pieces, strict=True)]
    return RewardPoints(*columns)


def _training_seconds(microseconds: Numbers, run: _Facts) -> Numbers | None:
    if run.started_at is None:
        return None
    seconds: Numbers = microseconds / 1e6 - np.rint(run.started_at * 1e6) / 1e6
    return seconds - sum(np.clip(seconds - start, 0, length) for start, length in run.pauses)
