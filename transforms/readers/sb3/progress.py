"""The logger's progress.csv and progress.json: one sparse row for each dump."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.records import read_records
from runlake.transforms.formats.table import read_table
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.model.files import File
from runlake.transforms.readers.sb3 import kinds


@dataclass
class Progress:
    rows: pl.DataFrame
    """Each row's step, launch and superseded."""
    tags: list[str]
    values: NDArray[np.float64]
    """A row for each dump and a column for each tag."""
    logged: NDArray[np.bool_]
    """Which cells have a value. NaN is one."""

    @property
    def max_step(self) -> int | None:
        step = self.rows["step"].filter(~self.rows["superseded"]).max()
        return step if isinstance(step, int) else None

    @property
    def mark(self) -> str:
        """The first row, which stays the same while the file gains columns."""
        first = zip(self.tags, self.values[0].tolist(), self.logged[0].tolist(), strict=True)
        cells = sorted(f"{tag.lower()}={value:.6g}" for tag, value, logged in first if logged)
        return f"progress:{self.rows['step'][0]}:{','.join(cells)}"

    def tag(self, *names: str) -> str | None:
        """Return the first of these lower-case names that is a tag, as the file spells it."""
        return kinds.find_tag(self.tags, *names)

    def points(self, tags: list[str]) -> pl.DataFrame:
        """Return these tags' values as rows of `metrics`."""
        wanted = np.array([tag in tags for tag in self.tags], np.bool_)
        row, column = np.nonzero(self.logged & wanted)
        names = pl.Series("tag", self.tags, pl.String).gather(column)
        return self.rows[row].hstack([names, pl.Series("value", self.values[row, column])])


def read_progress(file: File, kind: str) -> Progress | None:
    """Return None for a file with no rows."""
    table = read_records(file) if kind == kinds.PROGRESS_JSON else read_table(file)
    if table is None or table.frame.is_empty():
        return None
    numeric = table.numeric(*kinds.REWARD_TAGS, kinds.EVALUATION_TAG)
    axis = table.name(*kinds.STEP_KEYS)
    steps = table.integers(axis) if axis else None
    # Where 1.024 stands for 1024, a 1.000 cannot be trusted either.
    if axis is None or steps is None or steps.null_count() != table.frame[axis].null_count():
        steps = pl.Series(dtype=pl.Int64).clear(table.frame.height)
    # The logger takes new columns from a set, so their order differs between two runs of one script.
    columns = [numeric[name] for name in sorted(numeric) if name != axis]
    if not columns:
        return None
    return Progress(
        label_launches(pl.DataFrame({"step": steps})),
        [column.name for column in columns],
        np.column_stack([column.to_numpy() for column in columns]),
        np.column_stack([column.is_not_null().to_numpy() for column in columns]),
    )
