"""Frames from columns, for the many small tables of a sweep."""

from collections.abc import Iterable

import polars as pl

from runlake.core import lockstep


@lockstep.step
def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Put one or more named columns side by side. `pl.DataFrame` takes three times as long, to work out their types."""
    first, *others = columns
    return first.to_frame().hstack(others, in_place=True)
