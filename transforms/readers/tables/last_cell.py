"""A table's last line may have no end because an editor left it out, or because the file was cut in its last cell.

Such a cell is read as it stands, unless the rows above show that it is only the start of a value.
"""

import numpy as np
import polars as pl

from runlake.transforms.formats.table import Table
from runlake.transforms.readers.tables.columns import Columns

_ROWS_ABOVE = 8


def without_cut_cell(frame: pl.DataFrame, table: Table, columns: Columns, keys: list[str]) -> pl.DataFrame:
    """Leave out a last count or name that is cut short. It would reorder the rows, or start a launch or a run."""
    name, line = table.frame.columns[-1], table.line(frame.height - 1)
    if frame.height < 2 or not table.file.has_problem("no_line_end", lines=range(line, line + 1)):
        return frame
    if name in keys:
        is_cut = _is_start_of_a_name(frame, name, [key for key in keys if key != name], columns.axis)
    else:
        is_cut = name in (columns.episode, columns.counter) and _is_start_of_a_count(frame, name, keys, columns)
    if not is_cut:
        return frame
    table.file.problems[:] = [problem for problem in table.file.problems if problem.code != "no_line_end"]
    if name in (*keys, columns.axis):
        table.file.report_cut("a row", line)
        return frame.head(-1)
    table.file.report("cut_off", f"has no line end, and its {name} is cut short; that was left out", line, "warning")
    return frame.with_columns(frame[name].clone().scatter(frame.height - 1, None))


def _like_the_last(frame: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return the rows above the last that have its values of these keys."""
    return frame.filter(True, *(pl.col(key).eq_missing(pl.col(key).last()) for key in keys)).head(-1)


def _is_start_of_a_name(frame: pl.DataFrame, name: str, other_keys: list[str], axis: str) -> bool:
    """Whether the last row would carry on a run whose name starts with its own, and no run of its own name."""
    frame = frame.with_columns(pl.col(name).cast(pl.String).str.strip_suffix(".0"))
    names, last, place = frame[name].head(-1), frame[name][-1], frame[axis][-1]
    if last is None:
        return not names.has_nulls()
    if place is None:
        return False
    past = _like_the_last(frame, other_keys).filter(pl.col(axis) >= place)[name]
    carried_on = set(names.filter(names.str.starts_with(last))) - set(past)
    return bool(carried_on) and last not in carried_on


def _is_start_of_a_count(frame: pl.DataFrame, name: str, keys: list[str], columns: Columns) -> bool:
    """Whether only the last count goes back, and more digits would carry the others on at about their pace."""
    last = frame.row(-1, named=True)
    above = _like_the_last(frame, [*keys, *filter(None, [columns.worker])]).drop_nulls(name).tail(_ROWS_ABOVE)
    if above.is_empty() or not 0 < (last[name] or 0) < above[name][-1]:
        return False
    settings = [column for column in above.drop(columns.with_role) if len(column) > 1 and column.n_unique() == 1]
    if any(column[0] != last[column.name] for column in settings):  # the next run of a sweep has begun
        return False
    counts = above[name].to_numpy()
    strides = np.diff(counts) if len(counts) > 1 else counts
    lowest = highest = last[name]
    while highest < counts[-1]:
        lowest, highest = 10 * lowest, 10 * highest + 9
    return bool(strides.min() >= 0 and lowest <= counts[-1] + 2 * strides.max())
