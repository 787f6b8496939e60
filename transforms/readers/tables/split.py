"""Tells apart the runs in one table, and declines tables that are no series."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from runlake.transforms.formats.limits import PROBLEMS_PER_FILE
from runlake.transforms.formats.sparse import long_form
from runlake.transforms.formats.table import Table
from runlake.transforms.formats.text import report_line
from runlake.transforms.readers.tables.columns import Columns
from runlake.transforms.readers.tables.last_cell import without_cut_cell

MOST_RUNS = 10_000
ROW = "\nrow"
"""Where a table has sparse numbers, the column of each row's index in it."""

_PHASES = {"train": "train", "training": "train"} | dict.fromkeys(
    ("test", "testing", "eval", "evaluation", "val", "valid", "validation"), "test"
)
_TOTALS = ("total", "totals", "sum", "average", "mean")
_TURN, _ROWS = "\nturn", "\nrows"

Value = str | float | None


class NoSeriesError(Exception):
    """The table has the right columns, but its rows are no run's progress. The message says why."""


@dataclass
class RunPart:
    """One run's rows."""

    keys: dict[str, Value]
    """The value of each column that names the run."""
    settings: list[str]
    """Those of the keys that were found by their values and not by their names."""
    phases: dict[str, pl.DataFrame]
    """The rows of train and of test, in order."""
    rare: pl.DataFrame | None = None
    """The sparse numbers of the whole table: ROW, tag and value."""

    @property
    def title(self) -> str:
        return ", ".join(f"{name}={shown(value)}" for name, value in self.keys.items() if value is not None)


def shown(value: Value) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def split_runs(table: Table, columns: Columns) -> list[RunPart]:
    """Return the table's runs, with number types for the columns that have a role."""
    frame = _typed(table, columns)
    naming = [columns.algorithm, columns.environment, columns.seed, *columns.labels, columns.phase]
    if table.file.has_problem("no_line_end"):
        steady = [name for name in naming if name and not _varies_within_run(frame, name, columns)]
        frame = without_cut_cell(frame, table, columns, steady)
    frame = _without_unplaced_rows(frame, table, columns)
    phase = None
    if columns.phase and (phases := _known_phases(frame[columns.phase])) is not None:
        frame, phase = frame.with_columns(phases), columns.phase
    # A column such as `mode` whose values are no phases names runs, as a label does.
    keys = [name for name in naming if name and name != phase]
    if blank := [name for name in keys if frame[name].null_count()]:
        # A name may be given only once, as in merged cells. It holds for as long as the axis rises.
        segment = _restarts_so_far(pl.col(columns.axis))
        frame = frame.with_columns(pl.col(blank).forward_fill().backward_fill().over(segment))
    keys = [name for name in keys if not _varies_within_run(frame, name, columns)]
    frame = frame.with_columns(_one_spelling(frame[name]) for name in keys)
    settings = _swept_settings(frame, [name for name in (*keys, columns.worker, phase) if name], columns)
    keys += settings

    count = frame.select(keys).n_unique() if keys else 1
    if count == frame.height and (count > 1 or (keys and columns.reward is None)):
        raise NoSeriesError("it has one row for each run, like a summary")
    # JSON Lines are written to be added to, so one line is the start of a log.
    is_lines = table.file.name.lower().endswith((".jsonl", ".ndjson"))
    if frame.height == 1 and (frame[columns.axis][0] or 0) > 1 and not is_lines:
        raise NoSeriesError("it has a single row, like a table of final scores")
    if count > MOST_RUNS:
        raise NoSeriesError(f"it holds more than the limit of {MOST_RUNS:,} runs")
    rare = long_form(table.sparse_numeric()).rename({"row": ROW}) if ROW in frame else None
    parts = []
    for values, rows in (frame.partition_by(keys, as_dict=True) if keys else {(): frame}).items():
        by_phase = rows.partition_by(phase, as_dict=True) if phase else {("train",): rows}
        ordered = {str(name): _in_order(rows, columns, name == "train") for (name,), rows in by_phase.items()}
        parts.append(RunPart(dict(zip(keys, values, strict=True)), settings, ordered, rare))
    return parts


def _typed(table: Table, columns: Columns) -> pl.DataFrame:
    for name in columns.with_role:
        table.name(name)  # which makes a sparse column a whole one
    counts = [table.integers(name) for name in (columns.episode, columns.counter) if name]
    measures = (columns.reward, columns.mean_reward, columns.evaluation_reward, columns.length)
    measured = [table.numbers(name) for name in measures if name]
    frame = table.frame.with_columns(column for column in counts + measured if column is not None)
    if 2 * frame[columns.axis].count() <= table.frame[columns.axis].count():
        raise NoSeriesError(f"its column {columns.axis} holds too few whole numbers")
    return frame.with_row_index(ROW) if table.sparse_numeric() else frame


def _known_phases(column: pl.Series) -> pl.Series | None:
    """Return a column as train and test, or None if it has other values."""
    if column.dtype != pl.String:
        return None
    known = column.str.to_lowercase().replace_strict(_PHASES, default=None, return_dtype=pl.String)
    return known.fill_null("train") if known.null_count() == column.null_count() else None


def _restarts_so_far(axis: pl.Expr) -> pl.Expr:
    return (axis.diff() <= 0).fill_null(False).cum_sum()


def _without_unplaced_rows(frame: pl.DataFrame, table: Table, columns: Columns) -> pl.DataFrame:
    """Leave out a total below the other rows, and rows that have neither episode nor step."""
    totals = {name: cell for name, cell in frame.row(-1, named=True).items() if str(cell).lower() in _TOTALS}
    if frame.height > 1 and any((frame[name] == cell).sum() == 1 for name, cell in totals.items()):
        report_line(table.file, "bad_line", "is a total, and was left out", table.line(frame.height - 1), "warning")
        frame = frame.head(-1)
    axes = [name for name in (columns.episode, columns.counter) if name]
    if not all(frame[name].null_count() for name in axes):
        return frame
    placed = frame.select(pl.any_horizontal(pl.col(name).is_not_null() for name in axes)).to_series()
    for row in (~placed).arg_true().head(PROBLEMS_PER_FILE + 1):
        report_line(table.file, "bad_line", f"has no {' or '.join(axes)}, and was left out", table.line(row), "warning")
    return frame.filter(placed)


def _one_spelling(column: pl.Series) -> pl.Series:
    """Spell PPO and ppo alike, as the first row does."""
    if column.dtype != pl.String:
        return column
    cell = pl.first().str.normalize("NFKC")
    alike = cell.str.to_lowercase().str.strip_chars_end(".")
    return column.to_frame().select(cell.first().over(alike)).to_series()


def _varies_within_run(frame: pl.DataFrame, name: str, columns: Columns) -> bool:
    """Whether a column such as seed changes from one episode of a run to the next."""
    if columns.episode is None or columns.reward is None or frame.height < 3:
        return False
    follows = pl.col(columns.episode).diff() == 1
    changes = pl.col(name).ne_missing(pl.col(name).shift())
    return bool(frame.select(2 * (follows & changes).sum() > pl.len()).item())


def _swept_settings(frame: pl.DataFrame, keys: list[str], columns: Columns) -> list[str]:
    """Return the columns that tell a sweep's runs apart: each time the axis starts again, they take a new value."""
    axis = pl.col(columns.axis)
    roles = {*keys, columns.axis, columns.counter, columns.length, columns.reward, columns.mean_reward, ROW}
    others = [name for name in frame.columns if name not in roles and name != columns.evaluation_reward]
    rows = frame.drop_nulls(columns.axis)
    repeats = rows.group_by(*keys, axis).len(_ROWS)[_ROWS].to_numpy()
    if not others or len(repeats) < 2 or np.median(repeats) < 1.5:
        return []
    restarts = _restarts_so_far(axis)
    # Runs follow each other, or take turns at each step.
    for turn in (restarts.over(keys) if keys else restarts, pl.int_range(pl.len()).over(*keys, axis)):
        segments = rows.group_by(*keys, turn.alias(_TURN))
        most = segments.agg(pl.exclude(*keys, _TURN, ROW).n_unique()).max()
        fixed = [name for name in others if most[name].item() == 1 and rows[name].n_unique() > 1]
        if fixed and 2 * segments.len(_ROWS).height <= rows.height:
            return fixed
    return []


def _in_order(rows: pl.DataFrame, columns: Columns, training: bool) -> pl.DataFrame:
    """Return a series in the order in which it happened, undoing a spreadsheet's sort where that is certain."""
    axis = columns.axis
    scored, values = columns.reward or columns.mean_reward or axis, rows[axis]
    if values.null_count() or rows[scored].null_count():
        values = rows.drop_nulls([scored, axis])[axis]
    if columns.worker or not training or len(values) < 2:
        return rows
    changes = np.diff(values.to_numpy())
    repeats, falls = np.count_nonzero(changes == 0), np.count_nonzero(changes < 0)
    if repeats == len(changes) and values[0] > 1:
        raise NoSeriesError(f"its {axis} stands still, like that of a summary")
    if repeats > 1 and 2 * repeats >= len(changes):
        if columns.episode:
            raise NoSeriesError(f"it has several rows for each {axis}, like a log of single steps")
        if np.count_nonzero(changes) < 2:
            raise NoSeriesError(f"its {axis} stands still, like that of a summary")
    # A column named episodes may also count those of each batch. Only numbers that lie close together are an index.
    gaps = np.diff(np.sort(values.to_numpy()))
    is_index = columns.episode is not None and gaps.min() > 0 and np.median(gaps) == gaps.min()
    if falls == len(changes) or (falls and is_index):
        return rows.sort(axis, nulls_last=True, maintain_order=True)
    if falls > max(2, len(changes) // 4):
        raise NoSeriesError(f"its {axis} goes up and down; sort it, or add a column named run that tells runs apart")
    return rows
