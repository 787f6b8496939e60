"""The logger's progress.csv and progress.json: one sparse row for each dump."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from runlake.transforms.formats.records import read_records
from runlake.transforms.formats.table import read_table
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.model.files import File
from runlake.transforms.readers.sb3 import kinds

_ELAPSED_TAGS = ("time/time_elapsed", "misc/time_elapsed", "time_elapsed")


class Progress(NamedTuple):
    points: pl.DataFrame
    """Rows of `metrics`."""
    tags: list[str]
    start_fingerprint: str
    """The first row, which stays the same while the file gains columns."""
    max_step: int | None
    duration: float | None
    """The trainer's own time, if the file holds one launch."""


def read_progress(file: File, kind: str | None) -> Progress | None:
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
    tags = sorted(numeric.keys() - {axis})
    if not tags:
        return None
    rows = label_launches(pl.DataFrame({"step": steps}))
    values = np.column_stack([numeric[tag].to_numpy() for tag in tags])
    row, column = np.nonzero(np.column_stack([numeric[tag].is_not_null().to_numpy() for tag in tags]))
    points = rows[row].hstack([pl.Series("tag", tags).gather(column), pl.Series("value", values[row, column])])
    first_cells = sorted(f"{tags[at].lower()}={values[0, at]:.6g}" for at in column[row == 0])
    max_step = steps.filter(~rows["superseded"]).max()
    elapsed = find_tag(tags, *_ELAPSED_TAGS)
    seconds = np.fmax.reduce(values[:, tags.index(elapsed)]) if elapsed and rows["launch"][-1] == 1 else np.nan
    return Progress(
        points,
        tags,
        start_fingerprint=f"progress:{steps[0]}:{','.join(first_cells)}",
        max_step=max_step if isinstance(max_step, int) else None,
        duration=float(seconds) if np.isfinite(seconds) else None,
    )


def find_tag(tags: Collection[str], *names: str) -> str | None:
    """Return the first of these lower-case names that is a tag, in any case and with spaces or underscores."""
    spelled = {tag.lower().replace(" ", "_"): tag for tag in tags}
    return next(filter(None, (spelled.get(name.replace(" ", "_")) for name in names)), None)
