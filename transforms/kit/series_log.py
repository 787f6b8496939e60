"""A log in which each tag has steps of its own, as a tracker keeps them."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import polars as pl

from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.pairing import paired
from runlake.transforms.model.run import Run

_START_SECONDS = 1
"""No trainer is started again in less."""


class SeriesLog:
    """A `Log` made of each tag's points in the order in which they were written: step, value and perhaps logged_at."""

    def __init__(self, points: Mapping[str, pl.DataFrame], started_at: float | None, fingerprint: str | None) -> None:
        self._series = {tag: _with_launches(frame) for tag, frame in sorted(points.items()) if frame.height}
        times = (frame["logged_at"].max() for frame in self._series.values() if "logged_at" in frame)
        self.started_at = started_at
        self.ended_at = max((time for time in times if isinstance(time, float)), default=None)
        self.duration_seconds: float | None = None
        self.start_fingerprints = [fingerprint] if fingerprint else []

    @property
    def tags(self) -> list[str]:
        return list(self._series)

    def find(self, *tags: str | None) -> str | None:
        return next((tag for tag in tags if tag in self._series), None)

    def last_step(self, tags: Collection[str]) -> int | None:
        frames = (self._series[tag] for tag in tags)
        counted = (frame["step"].to_numpy()[~frame["superseded"].to_numpy()] for frame in frames)
        return max((int(steps.max()) for steps in counted if len(steps)), default=None)

    def series(self, tag: str) -> pl.DataFrame:
        return self._series[tag]

    def beside(self, tag: str, other: str) -> pl.Series:
        return paired(self._series[tag], self._series[other])

    def add_to(self, run: Run, step_unit: Callable[[str], str | None]) -> None:
        for tag, frame in self._series.items():
            run.add_metrics(frame, tag=tag, step_unit=step_unit(tag))


def _with_launches(points: pl.DataFrame) -> pl.DataFrame:
    """A launch begins where the step goes back, unless that is only the disorder of workers that log side by side."""
    steps = points["step"].to_numpy()
    backs = np.flatnonzero(steps[1:] < steps[:-1])
    if len(backs) and "logged_at" in points:
        at_once = np.diff(points["logged_at"].to_numpy())[backs] < _START_SECONDS
        slightly = steps[backs] - steps[backs + 1] < steps.max() / 10
        if (at_once & slightly).all():
            return points.with_columns(launch=pl.lit(1, pl.Int64), superseded=False)
    return label_launches(points)
