"""Episodes and evaluations as arrays, from a log, a csv or an event file."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from runlake.transforms.formats.table import Table
from runlake.transforms.kit.events import EventLog
from runlake.transforms.readers.joyrl.records import Flags, Floats, Ints

VECTOR_PART = ":reward_"


@dataclass(slots=True)
class RewardSeries:
    """Columns of one length, in which NaN means unknown.

    Always there: `index` and `reward`. Where known: `length`, `worker`, `time` (local), `epoch`, `row` (in the log),
    `rounding`, `no_reward` (1 where NaN is not what was logged), and metrics under their tag with `:` before it.
    """

    columns: dict[str, Floats] = field(default_factory=lambda: {"index": np.empty(0), "reward": np.empty(0)})

    def __len__(self) -> int:
        return len(self.columns["index"])

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def take(self, rows: Ints | Flags | slice) -> Self:
        return type(self)({name: values[rows] for name, values in self.columns.items()})

    def by_index(self) -> Self:
        return self.take(np.argsort(self["index"], kind="stable"))


def concatenate(parts: list[RewardSeries]) -> RewardSeries:
    names = dict.fromkeys(name for part in parts for name in part.columns)
    return RewardSeries({name: np.concatenate([part[name] for part in parts]) for name in names})


def from_logs(parts: list[RewardSeries]) -> RewardSeries:
    """Put the rows of a run's log files in order. A row that a copy of a file repeats counts once."""
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        return parts[0] if parts else RewardSeries()
    whole = concatenate(parts).by_index()
    whole.columns.pop("row", None)
    if (np.diff(whole["index"]) > 0).all():
        return whole
    source = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    source = source[np.argsort(np.concatenate([part["index"] for part in parts]), kind="stable")]
    keys = ["index", "time", "worker", "reward", "length"]
    frame = pl.DataFrame({"source": source} | {name: whole[name] for name in keys})
    first_source = frame.select(pl.col("source") == pl.col("source").min().over(keys))
    return whole.take(first_source.to_series().to_numpy())


def from_table(table: Table, first_index: int = 0, lengths: bool = True) -> RewardSeries:
    """Read a csv of episodes or evaluations. `first_index` is what the log calls the csv's episode 0."""
    name = table.name("rewards", "reward", "online_eval_reward")
    if name is None:
        table.file.report("malformed", "has no column of rewards")
        return RewardSeries()
    index = table.integers("episodes", "interactor_step", "interact_step", "online_tester_step")
    columns = {"index": np.arange(table.frame.height, dtype=float) if index is None else _floats(index)}
    columns["index"] = columns["index"] + first_index
    cells = table.frame[name]
    if cells.dtype == pl.String and cells.str.starts_with("[").all():
        parts = cells.str.extract_all(r"[^\[\],\s]+")
        for at in range(min(max(parts.list.len().fill_null(0), default=0), 64)):
            columns[f"{VECTOR_PART}{at}"] = _floats(parts.list.get(at, null_on_oob=True).cast(pl.Float64, strict=False))
        rewards = pl.Series([None] * len(cells), dtype=pl.Float64)
    elif (rewards := table.numbers(name)) is None:  # type: ignore[assignment]
        return RewardSeries()
    columns["reward"] = _floats(rewards)
    if rewards.has_nulls():
        columns["no_reward"] = rewards.is_null().to_numpy().astype(float)
    if lengths and (steps := table.integers("steps", "step")) is not None:
        columns |= measured_lengths(_floats(steps))
    numbered = ~np.isnan(columns["index"])
    return RewardSeries(columns) if numbered.all() else RewardSeries(columns).take(numbered)


def measured_lengths(steps: Floats) -> dict[str, Floats]:
    """Return a `length` column, unless the trainer never counted and wrote zeros."""
    measured = (steps > 0) & (steps < 2**53) & (steps == np.floor(steps))
    return {"length": np.where(measured, steps, np.nan)} if measured.any() else {}


def start_fingerprints(kind: str, series: RewardSeries) -> list[str]:
    """Return the first row, with as few digits as outlast a trip through a spreadsheet."""
    return [f"{kind}:{series['index'][0]:.0f}:{series['reward'][0]:.6g}"] if len(series) else []


def _floats(column: pl.Series) -> Floats:
    return column.to_numpy().astype(float, copy=False)


def from_events(log: EventLog, reward_tag: str, length_tag: str | None = None) -> RewardSeries:
    rewards = log.series(reward_tag).filter(~pl.col("superseded"))
    names = {"index": "step", "reward": "value", "epoch": "logged_at"}
    series = RewardSeries({name: rewards[column].to_numpy().astype(float) for name, column in names.items()})
    if length_tag is not None:
        lengths = log.series(length_tag).filter(~pl.col("superseded")).head(len(series))
        if lengths["step"].equals(rewards["step"].head(len(lengths))):
            unwritten = np.zeros(len(series) - len(lengths))
            series.columns |= measured_lengths(np.concatenate((lengths["value"].to_numpy(), unwritten)))
    return series
