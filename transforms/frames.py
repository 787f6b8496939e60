"""From what readers return to frames with a table's declared columns."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from operator import attrgetter, itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.columns import frame_of
from runlake.transforms.model.run import Checkpoint, Constant, Rows, Run
from runlake.warehouse.schema.tables import TABLES, TEXT, TIME, Column

LARGE_ROWS = 65536
"""From this size a block is worth a row group of its own, and is never copied into a larger frame."""
GROUP_ROWS = 262144

_TYPES: dict[str, pl.DataType] = {
    "VARCHAR": pl.String(),
    "BIGINT": pl.Int64(),
    "DOUBLE": pl.Float64(),
    "BOOLEAN": pl.Boolean(),
    "TIMESTAMPTZ": pl.Float64(),
}
_TIME = pl.Datetime("us", "UTC")
_LAST_SECOND = 253402300799.0
_LAST_SECOND_BITS = np.float64(_LAST_SECOND).view(np.uint64)
"""As bits, NaN and floats below 0 are larger than all others."""
_CHECKPOINT_FIELDS = [field.name for field in fields(Checkpoint)]
_values_of_checkpoint = attrgetter(*_CHECKPOINT_FIELDS)


class Block(NamedTuple):
    run_id: str
    rows: Rows
    first_episode: int = 1


def from_rows(table: str, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    """Make a table's frame from rows of plain values in the declared order, with times in epoch seconds."""
    columns = TABLES[table].columns
    if set(map(len, rows)) - {len(columns)}:
        raise ValueError(f"each row of {table} must have {len(columns)} values")
    return pl.DataFrame([_series(column, list(map(itemgetter(at), rows))) for at, column in enumerate(columns)])


@cache
def empty(table: str) -> pl.DataFrame:
    return from_rows(table, [])


def whole(table: str, blocks: Sequence[Block]) -> pl.DataFrame:
    """Return the blocks' rows as one frame, as it would come back from the warehouse."""
    return pl.concat([empty(table), *(piece.cast({pl.Enum: pl.String}) for piece in stack(table, blocks))])


def from_records(table: str, records: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    columns = TABLES[table].columns
    return pl.DataFrame([_series(column, list(map(methodcaller("get", column.name), records))) for column in columns])


def from_columns(table: str, values: Mapping[str, list[Any]]) -> pl.DataFrame:
    """Make a frame of some of a table's columns."""
    columns = [column for column in TABLES[table].columns if column.name in values]
    return pl.DataFrame([_series(column, values[column.name]) for column in columns])


def _series(column: Column, values: list[Any]) -> pl.Series:
    try:
        series = pl.Series(column.name, values, _TYPES[column.type])
    except (TypeError, ValueError, OverflowError):
        if column.type == TEXT:  # half a surrogate pair, from a file name that is not UTF-8 or from JSON
            values = [value if value is None else str(value).encode(errors="replace").decode() for value in values]
        series = pl.Series(column.name, values, _TYPES[column.type], strict=False)
    return _stored(series, column)


def _stored(series: pl.Series, column: Column) -> pl.Series:
    """Turn epoch seconds into timestamps. A time that no calendar has is NULL."""
    if column.type != TIME:
        return series
    if series.null_count() == len(series):
        return series.cast(_TIME)
    seconds = series.to_numpy()
    if seconds.view(np.uint64).max() <= _LAST_SECOND_BITS:
        microseconds = seconds * 1e6
        return pl.Series(column.name, np.rint(microseconds, out=microseconds).astype(np.int64)).cast(_TIME)
    real = pl.when(series.is_between(0, _LAST_SECOND)).then(series)
    return pl.select((real * 1e6).round().cast(pl.Int64).cast(_TIME).alias(column.name)).to_series()


def with_epoch_seconds(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn stored timestamps back into what readers give."""
    return frame.with_columns(pl.col(pl.Datetime).dt.epoch("us") / 1e6)


class CodedTexts:
    """A column of text as numbers, to be searched in numpy. For a small run, polars takes longer to plan a search."""

    def __init__(self, texts: pl.Series) -> None:
        coded = texts.to_arrow().dictionary_encode()
        self._codes = coded.indices.to_numpy(zero_copy_only=False)
        self._code_of = {text: code for code, text in enumerate(coded.dictionary.to_pylist())}

    def is_among(
        self, wanted: Collection[str | None], rows: slice | NDArray[np.intp] = slice(None)
    ) -> NDArray[np.bool_]:
        """Tell which of the rows have one of these texts."""
        codes = self._codes[rows]
        found: NDArray[np.bool_] = np.isnan(codes) if None in wanted else np.zeros(len(codes), np.bool_)
        for text in self._code_of.keys() & wanted:
            found |= codes == self._code_of[text]
        return found


def checkpoint_record(run_id: str, checkpoint: Checkpoint) -> dict[str, Any]:
    record = dict(zip(_CHECKPOINT_FIELDS, _values_of_checkpoint(checkpoint), strict=True))
    if checkpoint.step_unit == "env_step" and checkpoint.env_step is None:
        record["env_step"] = checkpoint.step
    others = json.dumps(checkpoint.other_paths, ensure_ascii=False) if checkpoint.other_paths else None
    return record | {"run_id": run_id, "other_paths": others, "remembered": False}


def uniform_episodes(run: Run) -> list[Rows]:
    """Split a run's episodes so that `phase` and `superseded` are constants."""
    uniform: list[Rows] = []
    for frame, constants in run.episodes:
        constants = {"phase": run.mode, "superseded": False, **constants}
        varying = [name for name in ("phase", "superseded") if name in frame]
        if not varying:
            uniform.append(Rows(frame, constants))
            continue
        if all(frame[name].min() == frame[name].max() for name in varying):
            pieces = [frame]
        else:
            pieces = frame.partition_by(varying, maintain_order=True)
        for piece in pieces:
            fixed = {name: piece[name][0] for name in varying}
            others = [column for column in piece.get_columns() if column.name not in fixed]  # `drop` plans a query
            uniform.append(Rows(pl.DataFrame(others), {**constants, **fixed}))
    return uniform


def episode_blocks(run_id: str, uniform: Sequence[Rows]) -> list[Block]:
    """Number a run's episodes within each phase, the superseded ones last."""
    counts: dict[Constant, int] = {}
    blocks = []
    for rows in sorted(uniform, key=lambda rows: bool(rows.constants["superseded"])):
        before = counts.get(rows.constants["phase"], 0)
        counts[rows.constants["phase"]] = before + rows.frame.height
        blocks.append(Block(run_id, rows, before + 1))
    return blocks


def stack(table: str, blocks: Sequence[Block]) -> Iterator[pl.DataFrame]:
    """Yield the blocks' rows, in order, as frames of the table's columns. Text may come as an Enum."""
    group: list[Block] = []
    height = 0
    for block in blocks:
        large = block.rows.frame.height >= LARGE_ROWS
        if group and (large or height >= GROUP_ROWS):
            yield complete(table, group)
            group, height = [], 0
        if large:
            yield from (complete(table, [piece]) for piece in in_pieces(block, 4 * GROUP_ROWS))
        else:
            group.append(block)
            height += block.rows.frame.height
    if group:
        yield complete(table, group)


def in_pieces(block: Block, height: int) -> Iterator[Block]:
    for start in range(0, block.rows.frame.height, height):
        piece = Rows(block.rows.frame.slice(start, height), block.rows.constants)
        yield Block(block.run_id, piece, block.first_episode + start)


def complete(table: str, blocks: Sequence[Block], only: Collection[str] | None = None) -> pl.DataFrame:
    """Return the blocks' rows as one frame of the table's columns, or of `only` some of them."""
    heights = np.array([block.rows.frame.height for block in blocks])
    given = [{series.name: series for series in block.rows.frame.get_columns()} for block in blocks]
    named = set().union(*given, *(block.rows.constants for block in blocks))
    if unknown := named - {column.name for column in TABLES[table].columns}:
        raise ValueError(f"{table} has no column {', '.join(sorted(unknown))}")
    columns = []
    for column in TABLES[table].columns:
        name = column.name
        if only is not None and name not in only:
            continue
        constants = [block.rows.constants.get(name, column.default) for block in blocks]
        if name == "run_id":
            series = _repeat(column, [block.run_id for block in blocks], heights)
        elif name == "episode":
            shift = np.array([block.first_episode for block in blocks]) - (np.cumsum(heights) - heights)
            numbers = np.arange(shift[0], shift[0] + heights.sum())
            series = pl.Series(numbers + np.repeat(shift - shift[0], heights) if len(blocks) > 1 else numbers)
        elif any(name in names for names in given):
            series = _join(column, [names.get(name) for names in given], constants, heights.tolist())
        else:
            series = _repeat(column, constants, heights)
        if column.default is not None and series.has_nulls():
            series = series.fill_null(column.default)
        columns.append(series.alias(name))
    frame = frame_of(columns)
    if table == "evaluations":
        counted = pl.when(pl.col("step_unit").cast(pl.String) == "env_step").then("step")
        frame = frame.with_columns(env_step=pl.coalesce("env_step", counted))
    return frame


def _repeat(column: Column, values: list[Any], heights: NDArray[np.int64]) -> pl.Series:
    if len(set(values)) == 1:
        return _one(column, values[0]).new_from_index(0, int(heights.sum()))
    return _labels(column, values)[pl.Series(np.repeat(np.arange(len(values), dtype=np.uint32), heights))]


@lru_cache(maxsize=64, typed=True)
def _one(column: Column, value: Any) -> pl.Series:
    return _labels(column, [value])


def _labels(column: Column, values: list[Any]) -> pl.Series:
    series = _series(column, values)
    if column.type != TEXT:
        return series
    return series.cast(pl.Enum([text for text in dict.fromkeys(series.to_list()) if text is not None]))


def _join(column: Column, pieces: list[pl.Series | None], constants: list[Any], heights: list[int]) -> pl.Series:
    dtype = _TYPES[column.type]
    if len(pieces) == 1 and (only := pieces[0]) is not None:
        return only if isinstance(only.dtype, pl.Enum) else _stored(only.cast(dtype).rechunk(), column)
    given = [piece for piece in pieces if piece is not None]
    known_texts = [piece.dtype.categories for piece in given if isinstance(piece.dtype, pl.Enum)]
    if len(known_texts) == len(pieces):  # codes are joined and written in half the time of their texts
        common = pl.Enum(pl.concat(known_texts).unique().sort())
        return pl.concat([piece.cast(common) for piece in given], rechunk=True)
    fillers = {value: pl.Series([value], dtype=dtype) for value in set(constants)}
    filled = []
    for piece, value, height in zip(pieces, constants, heights, strict=True):
        series = fillers[value].new_from_index(0, height) if piece is None else piece
        filled.append(series if series.dtype == dtype else series.cast(dtype))
    return _stored(pl.concat(filled, rechunk=True).alias(column.name), column)
