"""A log whose rows each hold other tags, kept as one row for each point."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.kit.launches import judge
from runlake.transforms.kit.pairing import paired
from runlake.transforms.model.run import Run
from runlake.transforms.model.span import Span

POINT = {"row": pl.Int64, "step": pl.Int64, "tag": pl.String, "value": pl.Float64}
"""The columns of points as they were written. `row` numbers the lines or records that hold them."""


@dataclass
class PointLog:
    points: pl.DataFrame
    """tag, step, value, launch, superseded and, where known, logged_at."""
    start_fingerprints: list[str] = field(default_factory=list)
    started_at: float | None = None
    ended_at: float | None = None
    duration_seconds: float | None = None

    @cached_property
    def tags(self) -> list[str]:
        return self.points["tag"].unique(maintain_order=True).to_list()

    def find(self, *tags: str | None) -> str | None:
        return next((tag for tag in tags if tag in self.tags), None)

    def last_step(self, tags: Collection[str]) -> int | None:
        last = self.points.filter(pl.col("tag").is_in(list(tags)), ~pl.col("superseded"))["step"].max()
        return last if isinstance(last, int) else None

    def series(self, tag: str) -> pl.DataFrame:
        return self.points.filter(tag=pl.lit(tag)).drop("tag")

    def beside(self, tag: str, other: str) -> pl.Series:
        return paired(self.series(tag), self.series(other))

    def add_to(self, run: Run, step_unit: Callable[[str], str | None]) -> None:
        units = self.points["tag"].replace_strict({tag: step_unit(tag) for tag in self.tags}, return_dtype=pl.String)
        run.add_metrics(self.points.with_columns(step_unit=units))


def points_in(rows: Iterable[tuple[int, Mapping[str, Any]]]) -> pl.DataFrame:
    """Return the numbers among each step's values by tag, with the columns of POINT."""
    cells = [
        (row, step, tag, float(value))
        for row, (step, values) in enumerate(rows)
        for tag, given in values.items()
        for value in [printed_value(given) if isinstance(given, str) else given]
        if type(value) is float or (type(value) is int and value.bit_length() < 1024)
    ]
    return pl.DataFrame(cells, POINT, orient="row")


def start_fingerprints(kind: str, points: pl.DataFrame) -> list[str]:
    """Describe the first row, if there is one."""
    first = points.filter(pl.col("row") == pl.col("row").min()).sort("tag")
    return (
        [":".join([kind, str(first["step"][0]), *(f"{value:.6g}" for value in first["value"])])] if len(first) else []
    )


def judged(points: pl.DataFrame) -> pl.DataFrame:
    """Give points a `launch` and `superseded` in place of `row`. A launch begins where the step goes back."""
    points = points.drop("row").with_columns(launch=(pl.col("step").diff() < 0).fill_null(True).cum_sum().cast(int))
    extents = points.group_by("launch", "tag").agg(low=pl.min("step"), high=pl.max("step"), points=pl.len())
    spans: dict[int, dict[str, Span]] = {}
    for launch, tag, *span in extents.sort("launch").iter_rows():
        spans.setdefault(launch, {})[tag] = Span(*span)
    cutoffs = [
        (launch, tag, span.low if verdict.lost else verdict.cutoffs.get(tag))
        for (launch, own), verdict in zip(spans.items(), judge(list(spans.values())), strict=True)
        for tag, span in own.items()
    ]
    limits = pl.DataFrame(cutoffs, {"launch": pl.Int64, "tag": pl.String, "cutoff": pl.Int64}, orient="row")
    points = points.join(limits, on=["launch", "tag"], how="left", maintain_order="left")
    return points.with_columns(superseded=(pl.col("step") >= pl.col("cutoff")).fill_null(False)).drop("cutoff")
