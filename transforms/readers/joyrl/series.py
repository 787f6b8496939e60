"""Episodes and evaluations as arrays, and how the copies in logs, csv and event files become one."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from runlake.transforms.formats.table import Table
from runlake.transforms.model.files import File
from runlake.transforms.readers.joyrl.records import Flags, Floats, Ints

VECTOR_PART = ":reward_"


@dataclass(slots=True)
class Series:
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


def concatenate(parts: list[Series]) -> Series:
    names = dict.fromkeys(name for part in parts for name in part.columns)
    return Series({name: np.concatenate([part[name] for part in parts]) for name in names})


def from_logs(parts: list[Series]) -> Series:
    """Put the rows of a run's log files in order. A row that a copy of a file repeats counts once."""
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        return parts[0] if parts else Series()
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


def from_table(table: Table, first_index: int = 0, lengths: bool = True) -> Series:
    """Read a csv of episodes or evaluations. `first_index` is what the log calls the csv's episode 0."""
    name = table.name("rewards", "reward", "online_eval_reward")
    if name is None:
        table.file.report("malformed", "has no column of rewards")
        return Series()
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
        return Series()
    columns["reward"] = _floats(rewards)
    if rewards.has_nulls():
        columns["no_reward"] = rewards.is_null().to_numpy().astype(float)
    if lengths and (steps := table.integers("steps", "step")) is not None:
        columns |= measured_lengths(_floats(steps))
    numbered = ~np.isnan(columns["index"])
    return Series(columns) if numbered.all() else Series(columns).take(numbered)


def measured_lengths(steps: Floats) -> dict[str, Floats]:
    """Return a `length` column, unless the trainer never counted and wrote zeros."""
    measured = (steps > 0) & (steps < 2**53) & (steps == np.floor(steps))
    return {"length": np.where(measured, steps, np.nan)} if measured.any() else {}


def merge(known: Series, other: Series, file: File, what: str, finer: bool = True) -> Series:
    """Complete `known` from another file's copy of the same rows, and report where the two disagree.

    `finer` says that the copy's rewards have more digits, and replace those that they agree with.
    """
    if not len(known) or not len(other):
        return known if len(known) else other
    here, there = _pairs(known, other)
    mine, theirs = known.take(here), other.take(there)
    with np.errstate(invalid="ignore"):
        # The second term covers rewards that were summed or stored as float32.
        slack = np.fmax(mine["rounding"], 1e-12) + 1e-6 * np.minimum(np.abs(mine["reward"]), np.abs(theirs["reward"]))
        differs = (np.abs(mine["reward"] - theirs["reward"]) > slack) | (np.abs(mine["length"] - theirs["length"]) > 0)
    differs |= (
        (np.isnan(mine["reward"]) != np.isnan(theirs["reward"])) & (mine["no_reward"] != 1) & (theirs["no_reward"] != 1)
    )
    if differs.any():
        at = differs.argmax()
        file.report(
            "disagreement",
            f"disagrees with the run's other files, whose values are kept, on {differs.sum()} of {len(mine)} {what}s; "
            f"first on {what} {mine['index'][at]:.0f}: {_shown(theirs, at)} against {_shown(mine, at)}",
            severity="warning",
        )
        if differs.mean() > 0.5:
            return known
    merged = Series(dict(known.columns))
    for name, values in theirs.columns.items():
        replaces = finer and (name == "reward" or name.startswith(VECTOR_PART))
        if name not in ("index", "no_reward"):
            filled = merged.columns[name] = known[name].copy()
            filled[here] = np.where(
                ~differs & ~np.isnan(values) & (replaces | np.isnan(mine[name])), values, mine[name]
            )
    if "no_reward" in merged.columns:
        merged.columns["no_reward"] = merged["no_reward"] * np.isnan(merged["reward"])
    if len(theirs) == len(other):
        return merged
    unpaired = np.ones(len(other), bool)
    unpaired[there] = False
    added = other.take(unpaired).by_index()
    places = np.searchsorted(np.maximum.accumulate(known["index"]), added["index"], "right")
    order = np.insert(np.arange(len(known)), places, len(known) + np.arange(len(added)))
    return concatenate([merged, added]).take(order)


def count_steps(episodes: Series, first_index: int | None) -> tuple[Floats, Flags] | None:
    """Return the environment steps taken by the end of each episode, and which of those are estimates.

    Numbers that the episodes skip were sampled away or lost. The next recorded episode stands in for them.
    """
    lengths = episodes["length"]
    guessed = np.isnan(lengths)
    if guessed.all():
        return None
    if guessed.any():
        lengths = np.where(guessed, np.round(lengths[~guessed].mean()), lengths)
    index = np.sort(episodes["index"], kind="stable")
    skipped = index - np.arange(len(index)) - min(index[0], 1 if first_index is None else first_index)
    if skipped[-1] > 0:
        # Two interactors can read one number and skip another. A gap counts only if no repeat makes up for it.
        skipped = np.minimum.accumulate(skipped[::-1])[::-1].clip(0)
        lengths = lengths * (1 + np.diff(skipped, prepend=0))
        guessed |= skipped > 0
    steps = lengths.cumsum()
    return np.where(steps < 2**53, steps, np.nan), np.logical_or.accumulate(guessed)


def first_row_mark(kind: str, series: Series) -> list[str]:
    """Return a mark for `Run.marks`, with as few digits as outlast a trip through a spreadsheet."""
    return [f"{kind}:{series['index'][0]:.0f}:{series['reward'][0]:.6g}"] if len(series) else []


def integers(values: Floats) -> Ints | pl.Series:
    """Return a frame's column of whole numbers, with NULL for NaN."""
    if np.isnan(values).any():
        return pl.Series(values, nan_to_null=True).cast(pl.Int64, strict=False)
    return values.astype(np.int64)


def known_floats(values: Floats) -> Floats | pl.Series:
    """Return a frame's column with NULL for NaN."""
    return pl.Series(values, nan_to_null=True) if np.isnan(values).any() else values


def rewards_of(series: Series) -> Floats | pl.Series:
    """Return a frame's column of rewards, in which NaN is what the trainer wrote."""
    if "no_reward" not in series.columns:
        return series["reward"]
    return pl.Series(series["reward"]).scatter(np.flatnonzero(series["no_reward"] == 1), None)


def _pairs(known: Series, other: Series) -> tuple[Ints | slice, Ints | slice]:
    """Return the positions in each of the rows that they share. Rows that repeat an index pair up by size."""
    if np.array_equal(known["index"], other["index"]) and (np.diff(known["index"]) > 0).all():
        return slice(None), slice(None)
    keys = []
    for series in known, other:
        order = np.lexsort((series["reward"], series["length"], series["index"]))
        index = series["index"][order]
        key = np.empty(len(index), complex)
        key[order] = index + 1j * (np.arange(len(index)) - np.searchsorted(index, index))
        keys.append(key)
    _, here, there = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    return here, there


def _floats(column: pl.Series) -> Floats:
    return column.to_numpy().astype(float, copy=False)


def _shown(series: Series, at: np.intp) -> str:
    length = series["length"][at]
    return f"reward {series['reward'][at]:g}" + ("" if np.isnan(length) else f" in {length:.0f} steps")
