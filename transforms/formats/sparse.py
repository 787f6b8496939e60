"""Columns that have a value in few of a table's rows, held without their gaps."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl


class Sparse(NamedTuple):
    rows: pl.Series
    """The index of each value's row, rising."""
    values: pl.Series

    def filled(self, height: int) -> pl.Series:
        """Return the column with a value or NULL for each row."""
        if len(self.values) == height:
            return self.values
        places = pl.Series(dtype=pl.UInt32).clear(height).scatter(self.rows, np.arange(len(self.rows), dtype=np.uint32))
        return self.values.gather(places)


def long_form(columns: Mapping[str, Sparse]) -> pl.DataFrame:
    """Return each value's row, tag and value, one column after another. There must be a column."""
    lengths = [len(column.rows) for column in columns.values()]
    return pl.DataFrame(
        {
            "row": pl.concat([column.rows for column in columns.values()], rechunk=True),
            "tag": pl.Series(list(columns)).gather(np.repeat(np.arange(len(columns)), lengths)),
            "value": pl.concat([column.values for column in columns.values()], rechunk=True),
        }
    )


def first_values(columns: Mapping[str, Sparse]) -> dict[str, float]:
    """Return what columns of numbers hold in the table's first row."""
    return {name: values[0] for name, (rows, values) in columns.items() if len(rows) and rows[0] == 0}
