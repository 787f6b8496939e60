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
    is_unended = table.file.has_problem("no_line_end", lines=range(line, line + 1))
    if not is_unended or frame.height < 2 or frame[name][-1] is None:
        return frame
    if name in keys:
        is_cut = _starts_another_name(frame[name])
    elif name in (columns.episode, columns.counter):
        same_run = frame.filter(True, *(pl.col(key).eq_missing(pl.col(key).last()) for key in keys))
        is_cut = _starts_next_count(same_run[name].drop_nulls().tail(_ROWS_ABOVE + 1))
    else:
        is_cut = False
    if not is_cut:
        return frame
    table.file.problems[:] = [problem for problem in table.file.problems if problem.code != "no_line_end"]
    if name in (*keys, columns.axis):
        table.file.report_cut("a row", line)
        return frame.head(-1)
    table.file.report("cut_off", f"has no line end, and its {name} is cut short; that was left out", line, "warning")
    return frame.with_columns(frame[name].clone().scatter(frame.height - 1, None))


def _starts_another_name(column: pl.Series) -> bool:
    """Whether no row above has the last name, and one has a longer name that starts with it."""
    names = column.cast(pl.String).str.strip_suffix(".0")
    above, last = names.head(-1), names[-1]
    return last not in above and bool(above.str.starts_with(last).any())


def _starts_next_count(column: pl.Series) -> bool:
    """Whether only the last count goes back, and more digits would carry the others on at about their pace."""
    above, last = column.head(-1).to_numpy(), int(column[-1])
    strides = np.diff(above) if len(above) > 1 else above
    if not len(above) or strides.min() < 0 or not 0 < last < above[-1]:
        return False
    lowest, highest = last, last
    while highest < above[-1]:
        lowest, highest = 10 * lowest, 10 * highest + 9
    return bool(lowest <= above[-1] + 2 * strides.max())
