"""Telling which rows of two readings are the same logged point, by what a file says of it and no other file changes."""

from typing import NamedTuple

import polars as pl

from runlake.transforms import frames
from runlake.transforms.model.run import Run

_SAME_MOMENT = pl.duration(seconds=5)
"""Two files of a run may stamp one point this far apart."""


class SeriesColumns(NamedTuple):
    """The columns of a table by their role."""

    names: tuple[str, ...]
    """Those that tell a run's series apart."""
    position: str
    time: str
    value: str


SERIES_COLUMNS = {
    "episodes": SeriesColumns(("phase",), "logged_episode", "ended_at", "reward"),
    "metrics": SeriesColumns(("tag",), "step", "logged_at", "value"),
    "evaluations": SeriesColumns((), "step", "logged_at", "reward"),
}


class Pairing(NamedTuple):
    """Each frame has `row`, the position of a row in the frame that was given."""

    only_one: pl.DataFrame
    only_other: pl.DataFrame
    pairs: pl.DataFrame
    """`row` in the one, and `other_row`."""


def rows_of(run: Run, table: str, without_segments: frozenset[str] = frozenset()) -> pl.DataFrame:
    """Return a run's rows as they would be stored, less those of the segments with these keys."""
    if table == "episodes":
        blocks = frames.episode_blocks("", frames.uniform_episodes(run))
    else:
        blocks = [frames.Block("", rows) for rows in getattr(run, table)]
    if table == "metrics":
        blocks += [frames.Block("", segment.load()) for segment in run.slabs if segment.key not in without_segments]
    return frames.whole(table, blocks)


def pair_rows(table: str, one: pl.DataFrame, other: pl.DataFrame, in_order: bool = False) -> Pairing:
    """Pair equal rows, and then those that differ only as another file or a spreadsheet would round them.

    Where rows have neither a number nor a time, any equal value will do, unless they must come `in_order`.
    """
    names, position, time, value = SERIES_COLUMNS[table]
    one, other = one.with_row_index("row"), other.with_row_index("row")
    place = place_columns(table, one, other)
    if in_order and len(place) == len(names):
        ordinal = _turn(list(names)).alias(position)
        one, other, place = one.with_columns(ordinal), other.with_columns(ordinal), [*names, position]
    details = [name for name in (time, "length") if name not in place and _known_in_both(name, one, other)]
    equal = _join_in_turn(one, other, [*place, *details, value], [])
    one, other = _unpaired(one, equal["row"]), _unpaired(other, equal["other_row"])

    at_same_time = ((pl.col(time) - pl.col(f"other_{time}")).abs() < _SAME_MOMENT).fill_null(True)
    # The time of an episode that has a number is not asked, since a rule's time zone moves it.
    alike = _rounds_to(pl.col(value), pl.col(f"other_{value}"))
    if table != "episodes" and time not in place:
        alike &= at_same_time
    close = _join_in_turn(one, other, place, [name for name in (value, time) if name not in place])
    close = close.filter(alike)
    pairs = pl.concat([equal, close.select("row", "other_row")]).sort("row")
    return Pairing(_unpaired(one, close["row"]), _unpaired(other, close["other_row"]), pairs)


def place_columns(table: str, one: pl.DataFrame, other: pl.DataFrame) -> list[str]:
    """Return the columns that say where in which series a row stands, as far as both frames have them."""
    names, position, time, _ = SERIES_COLUMNS[table]
    known = [name for name in (position, time) if _known_in_both(name, one, other)]
    return [*names, *known[:1]]


def _known_in_both(name: str, one: pl.DataFrame, other: pl.DataFrame) -> bool:
    return name in one and one[name].count() > 0 and other[name].count() > 0


def _join_in_turn(one: pl.DataFrame, other: pl.DataFrame, keys: list[str], also: list[str]) -> pl.DataFrame:
    """Join on the keys, pairing the first row that has them with the first, the second with the second, and so on."""
    turn = _turn(keys).alias("turn")
    left = one.select(*keys, turn, "row", *also)
    right = other.select(*keys, turn, pl.col("row", *also).name.prefix("other_"))
    return left.join(right, on=[*keys, "turn"], nulls_equal=True).drop(*keys, "turn")


def _turn(keys: list[str]) -> pl.Expr:
    return pl.int_range(pl.len()).over(keys) if keys else pl.int_range(pl.len())


def _unpaired(frame: pl.DataFrame, paired: pl.Series) -> pl.DataFrame:
    return frame.filter(~pl.col("row").is_in(paired.implode()))


def _rounds_to(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    gap = (one - other).abs()
    ways = [gap <= 1e-5 * one.abs(), one.is_nan() & other.is_nan()]
    for decimals in range(2, 8):
        is_rounded = (one.round(decimals) == one) | (other.round(decimals) == other)
        ways.append(is_rounded & (gap <= 0.5001 * 10**-decimals))
    return pl.any_horizontal(ways).fill_null(False)
