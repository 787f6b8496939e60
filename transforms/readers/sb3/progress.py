"""The logger's progress.csv and progress.json: one sparse row for each dump."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.files import File
from runlake.transforms.formats.documents import read_json_lines
from runlake.transforms.formats.table import read_table
from runlake.transforms.launches import label_launches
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
        spelled = {tag.lower(): tag for tag in self.tags}
        return next((spelled[name] for name in names if name in spelled), None)

    def points(self, tags: list[str]) -> pl.DataFrame:
        """Return these tags' values as rows of `metrics`."""
        wanted = np.array([tag in tags for tag in self.tags], np.bool_)
        row, column = np.nonzero(self.logged & wanted)
        names = pl.Series("tag", self.tags, pl.String).gather(column)
        return self.rows[row].hstack([names, pl.Series("value", self.values[row, column])])


def read_progress(file: File, kind: str) -> Progress | None:
    """Return None for a file with no rows."""
    table = None
    if kind == kinds.PROGRESS_JSON:
        records = [record for _, record in read_json_lines(file)]
        numbers = [{key: float(value) for key, value in row.items() if _is_number(value)} for row in records]
        frame = pl.DataFrame(numbers, {key: pl.Float64 for row in numbers for key in row})
    elif table := read_table(file):
        frame = table.frame.drop(name for name, dtype in table.frame.schema.items() if dtype != pl.Float64)
    else:
        return None
    if frame.is_empty():
        return None
    spelled = {name.lower(): name for name in frame.columns}
    axis = next((spelled[key] for key in kinds.STEP_KEYS if key in spelled), None)
    steps = pl.Series(dtype=pl.Int64).clear(frame.height)
    if axis:
        whole = table.integers(axis) if table else frame[axis].cast(pl.Int64, strict=False)
        # Where 1.024 stands for 1024, a 1.000 cannot be trusted either.
        if whole is not None and (whole.null_count() == frame[axis].null_count()):
            steps = whole
    # The logger takes new columns from a set, so their order differs between two runs of one script.
    columns = sorted((column for column in frame.iter_columns() if column.name != axis), key=lambda c: c.name)
    if not columns:
        return None
    return Progress(
        label_launches(pl.DataFrame({"step": steps})),
        [column.name for column in columns],
        np.column_stack([column.to_numpy() for column in columns]),
        np.column_stack([column.is_not_null().to_numpy() for column in columns]),
    )


def _is_number(value: object) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**1000)
