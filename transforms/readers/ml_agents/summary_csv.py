"""The CSV that releases up to 0.18 wrote beside the event files. It repeats a part of them."""

import polars as pl

from runlake.transforms.formats.table import read_table
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

REWARD = "Environment/Cumulative Reward"


def add_csv(run: Run, file: File) -> int | None:
    """Add the rows as metrics, and return the last step. Every launch empties the file, so it holds one."""
    table = read_table(file)
    if table is None:
        return None
    steps = table.integers("Steps")
    if steps is None:
        file.report("bad_header", "has no Steps column")
        return None
    for name in table.frame.columns:
        column = table.frame[name]
        is_note = column.dtype == pl.String and not column.str.contains(r"\d").any()
        if name != table.name("Steps") and not is_note:
            points = pl.DataFrame({"step": steps, "value": table.numbers(name)}).drop_nulls()
            tag = REWARD if name == table.name(REWARD) else name
            run.add_metrics(points, tag=tag, step_unit="env_step")
            if tag == REWARD and points.height:
                run.reward_tag = REWARD
    return max(steps.drop_nulls(), default=None)
