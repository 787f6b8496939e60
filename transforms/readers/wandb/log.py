"""A run's history as the kit's `Log`. A folder is one launch, so no point is superseded."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from runlake.transforms.formats.wandb import LogContent
from runlake.transforms.kit.pairing import paired
from runlake.transforms.kit.settings import whole_numbers
from runlake.transforms.model.run import Run
from runlake.transforms.readers.wandb.axes import Axes, is_global_step

_BOOKKEEPING = ("_step", "_runtime", "_timestamp")
_YEAR_3000 = 32_503_680_000


class HistoryLog:
    def __init__(self, content: LogContent) -> None:
        self._points = content.history.points()
        self.axes = Axes(self._points, content.history.row_count, content.step_keys)
        self.tags = [key for key in self._points if not _is_bookkeeping(key)]
        self.axis = {tag: self.axes.of(tag) for tag in self.tags}
        """The key that holds each tag's steps."""
        self._steps = {key: whole_numbers(pl.Series("step", self.axes.column(key))) for key in {*self.axis.values()}}

        times = self.axes.column("_timestamp")
        is_real = (times > 0) & (times < _YEAR_3000)
        self._times = pl.Series("logged_at", np.where(is_real, times, np.nan), nan_to_null=True)
        starts = (times - np.nan_to_num(self.axes.column("_runtime")))[is_real]
        self.started_at: float | None = content.started_at or (float(starts[0]) if len(starts) else None)
        self.ended_at = float(times[is_real].max()) if len(starts) else None
        self.duration_seconds = max(self.ended_at - self.started_at, 0) if self.started_at and self.ended_at else None
        self.start_fingerprints = [f"wandb:{content.id}:{self.started_at:.0f}"] if self.started_at else []

    def find(self, *tags: str | None) -> str | None:
        return next((tag for tag in tags if tag in self.axis), None)

    def last_step(self, tags: Collection[str]) -> int | None:
        steps = (self._steps[self.axis[tag]].gather(self._points[tag].rows).max() for tag in tags)
        return max((step for step in steps if isinstance(step, int)), default=None)

    def series(self, tag: str) -> pl.DataFrame:
        points = self._frame([tag]) if tag in self.axis else pl.DataFrame(schema=["step", "value", "logged_at"])
        labels = {"launch": np.ones(points.height, np.int64), "superseded": np.zeros(points.height, np.bool_)}
        return points.hstack(pl.DataFrame(labels))

    def beside(self, tag: str, other: str) -> pl.Series:
        """Return, for each point of `tag`, the value of `other` in its row, or else in another row of its step."""
        values = pl.Series("value", self.axes.column(other)[self._points[tag].rows], nan_to_null=True)
        return values.fill_null(paired(self.series(tag), self.series(other))) if values.has_nulls() else values

    def add_to(self, run: Run, step_unit: Callable[[str], str | None]) -> None:
        groups: dict[tuple[str, str | None], list[str]] = {}
        for tag, axis in self.axis.items():
            groups.setdefault((axis, step_unit(tag)), []).append(tag)
        for (_, unit), tags in groups.items():
            counts = [len(self._points[tag].rows) for tag in tags]
            names = pl.Series("tag", tags).gather(np.repeat(np.arange(len(tags), dtype=np.uint32), counts))
            run.add_metrics(self._frame(tags).hstack([names]), step_unit=unit)

    def _frame(self, tags: list[str]) -> pl.DataFrame:
        """Return the points of tags that share an axis, one tag after another."""
        rows, values = map(np.concatenate, zip(*(self._points[tag] for tag in tags), strict=True))
        places, steps = pl.Series(rows.astype(np.uint32)), self._steps[self.axis[tags[0]]]
        return pl.DataFrame([steps.gather(places), pl.Series("value", values), self._times.gather(places)])


def _is_bookkeeping(key: str) -> bool:
    return key in _BOOKKEEPING or key.startswith("_wandb") or is_global_step(key)
