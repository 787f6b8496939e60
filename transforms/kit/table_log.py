"""A table, or JSON Lines, as a log: each column of numbers is a tag."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import polars as pl

from runlake.core import lockstep
from runlake.transforms.formats.columns import frame_of
from runlake.transforms.formats.sparse import Sparse, first_values, long_form
from runlake.transforms.kit.pairing import paired
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run


@dataclass
class TableLog:
    """A file's rows. Without any, as while the trainer starts, it has no tags and no `step_column`."""

    file: File
    step_column: str | None = None
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Each row's step, launch and superseded, and its logged_at and elapsed_seconds where the file has them."""
    columns: dict[str, pl.Series] = field(default_factory=dict)
    """By tag, a value or NULL for each row."""
    start_fingerprints: list[str] = field(default_factory=list)
    started_at: float | None = None
    ended_at: float | None = None
    duration_seconds: float | None = None
    sparse: dict[str, Sparse] = field(default_factory=dict)
    """The tags that few rows of a large file have. They are not in `columns`."""

    @property
    def tags(self) -> list[str]:
        return [*self.columns, *self.sparse]

    @property
    def first_row(self) -> dict[str, float]:
        """The values of the first row, by tag."""
        values = {tag: column[0] for tag, column in self.columns.items()} | first_values(self.sparse)
        return {tag: value for tag, value in values.items() if value is not None}

    def column(self, tag: str) -> pl.Series:
        """Return a tag's value or NULL for each row."""
        return self.sparse[tag].filled(self.rows.height) if tag in self.sparse else self.columns[tag]

    def without(self, tags: Collection[str]) -> "TableLog":
        columns = {tag: column for tag, column in self.columns.items() if tag not in tags}
        sparse = {tag: column for tag, column in self.sparse.items() if tag not in tags}
        return replace(self, columns=columns, sparse=sparse)

    def find(self, *tags: str | None) -> str | None:
        """Return the first of these tags that is there, as the file spells it. Letter case is ignored."""
        spellings = _spellings((*self.columns, *self.sparse))
        return next(filter(None, (spellings.get(tag) or spellings.get(tag.lower()) for tag in tags if tag)), None)

    @lockstep.step
    def extent(self, values: pl.Series) -> tuple[float, float] | tuple[None, None]:
        """Return a column's lowest and highest finite value in the rows that are not superseded."""
        numbers = values.to_numpy()[~self.rows["superseded"].to_numpy()]
        numbers = numbers[np.isfinite(numbers)]
        return (float(numbers.min()), float(numbers.max())) if len(numbers) else (None, None)

    def last_step(self, tags: Collection[str]) -> int | None:
        """Return the highest step that counts. All tags share it."""
        highest = self.extent(self.rows["step"])[1] if tags else None
        return None if highest is None else int(highest)

    def series(self, tag: str) -> pl.DataFrame:
        """Return the `rows` in which a tag has a value, with that as `value`."""
        return _with_values(self.rows.hstack([self.column(tag).alias("value")]))

    def beside(self, tag: str, other: str) -> pl.Series:
        """Return, for each point of `tag`, the value of `other` in its row, or else in another row of its step."""
        own, values = self.column(tag), self.column(other)
        if own.has_nulls():
            values = values.filter(own.is_not_null())
        return values.fill_null(paired(self.series(tag), self.series(other))) if values.has_nulls() else values

    @lockstep.step
    def add_to(self, run: Run, step_unit: Callable[[str], str | None]) -> None:
        """Put every number in the run's `metrics`."""
        by_unit: dict[str | None, list[str]] = {}
        for tag in self.tags:
            by_unit.setdefault(step_unit(tag), []).append(tag)
        shared = [column for column in self.rows.get_columns() if column.name != "elapsed_seconds"]
        for unit, tags in by_unit.items():
            if common := [tag for tag in tags if tag in self.columns]:
                # Column by column, since for a frame polars plans a query.
                repeated = [pl.concat([column] * len(common), rechunk=True) for column in shared]
                values = pl.concat([self.columns[tag] for tag in common], rechunk=True).alias("value")
                points = frame_of([*repeated, _tag_of_each_point(tuple(common), self.rows.height), values])
                run.add_metrics(_with_values(points), step_unit=unit)
            if rare := {tag: self.sparse[tag] for tag in tags if tag in self.sparse}:
                points = long_form(rare)
                run.add_metrics(pl.DataFrame(shared)[points["row"]].hstack(points.drop("row")), step_unit=unit)


@lru_cache(maxsize=8)
def _spellings(tags: tuple[str, ...]) -> dict[str, str]:
    return {tag.lower(): tag for tag in reversed(tags)} | {tag: tag for tag in tags}


@lru_cache(maxsize=2)  # the runs of a sweep have the same tags and length
def _tag_of_each_point(tags: tuple[str, ...], height: int) -> pl.Series:
    return pl.Series("tag", tags).gather(np.repeat(np.arange(len(tags)), height))


def _with_values(points: pl.DataFrame) -> pl.DataFrame:
    # Even with nothing to drop, polars plans a query, which for a small run costs as much as reading it.
    return points.drop_nulls("value") if points["value"].has_nulls() else points
