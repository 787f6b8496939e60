"""One training's monitor files as one list of episodes."""

import math
import re
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Severity
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.monitors import Monitor

_LAUNCH_SECONDS = 1e8
"""Added to a time for each restart before it, so that launches sort one after the other."""


@dataclass
class Episodes:
    """Columns in the order in which the episodes ended."""

    file: File
    columns: list[pl.Series]
    extras: list[pl.Series]
    started_at: float | None
    elapsed: NDArray[np.float64]
    steps: NDArray[np.int64]
    estimated_from: int
    """The first row whose step is an estimate."""
    unfinished: int
    """How many steps the episodes that had not ended may hold."""
    launches: NDArray[np.int64] | None = None
    superseded: NDArray[np.bool_] | None = None

    @property
    def total(self) -> int:
        return int(self.steps[-1] if self.superseded is None else self.steps[~self.superseded].max(initial=0))

    @property
    def duration(self) -> float | None:
        last = float(np.fmax.reduce(self.elapsed[-100:]))
        return None if math.isnan(last) else last

    def doubt(self, message: str, severity: Severity = "warning") -> None:
        """Mark every step as an estimate, and say why."""
        self.estimated_from = 0
        self.file.report("estimated_steps", message, severity=severity)

    def add_to(self, run: Run, phase: str | None = None) -> None:
        """Add the rows. Those of a `phase` other than the run's have no place on its step axis."""
        shift = self.started_at - run.started_at if self.started_at and run.started_at else 0
        holes = bool(np.isnan(self.elapsed.sum()))
        columns = [
            *self.columns,
            pl.Series("elapsed_seconds", self.elapsed + shift if shift else self.elapsed, nan_to_null=holes),
        ]
        labels = {"launch": self.launches, "superseded": self.superseded}
        shared = [pl.Series(name, values) for name, values in labels.items() if values is not None]
        if self.started_at is not None:
            shared.append(pl.Series("ended_at", self.elapsed + self.started_at, nan_to_null=holes))
        if phase is not None:
            run.add_episodes(pl.DataFrame(columns + shared), phase=phase)
            return
        columns.append(pl.Series("env_step", self.steps))
        if self.estimated_from < len(self.steps):
            columns.append(pl.Series("env_step_estimated", np.arange(len(self.steps)) >= self.estimated_from))
        run.add_episodes(pl.DataFrame(columns + shared))
        for values in self.extras:
            points = pl.DataFrame([pl.Series("step", self.steps), values.alias("value"), *shared])
            points = points.rename({"ended_at": "logged_at"}, strict=False).filter(values.is_not_null())
            run.add_metrics(points, tag=values.name, step_unit="env_step")


def merge(monitors: list[Monitor]) -> Episodes | None:
    """Merge the files by time. The step axis is the running sum of the lengths."""
    started_at = min((monitor.started_at for monitor in monitors if monitor.started_at is not None), default=None)
    played = [monitor for monitor in monitors if monitor.seconds.size]
    if not played:
        return None
    edges = [0, *accumulate(monitor.seconds.size for monitor in played)]
    elapsed, launches, order = _times(played, edges, started_at)
    columns = [_merged(name, [monitor.columns.pop(name) for monitor in played], order) for name in ("reward", "length")]
    if (workers := _workers(monitors)) is not None:
        numbers = [number for number, monitor in zip(workers, monitors, strict=True) if monitor.seconds.size]
        places = np.repeat(np.array(numbers, np.int32), [monitor.seconds.size for monitor in played])
        columns.append(pl.Series("worker", places if order is None else places[order]))
    extras = []
    for name in dict.fromkeys(name for monitor in played for name in monitor.extras):
        parts = [monitor.extras.get(name, columns[0].clear(monitor.seconds.size)) for monitor in played]
        extras.append(_merged(name, parts, order))

    # A lost row ended some time after the one before it in its file.
    gaps = [
        monitor.first_gap and _place(start + monitor.first_gap - 1, order) + 1
        for start, monitor in zip(edges, played, strict=False)
        if monitor.first_gap is not None
    ]
    del order
    lengths = columns[1]
    if lengths.null_count():
        gaps.append(int(np.argmax(lengths.is_null().to_numpy())))
        lengths = lengths.fill_null(0)
    if launches is not None:
        gaps.append(int(np.argmax(launches > 1)))
        message = "its time starts again where a later launch appended to it; steps from there on assume a resume"
        next(monitor for monitor in played if monitor.restarts.size).file.report("restarted", message, severity="info")
    counts = lengths.to_numpy()
    unfinished = 2 * len(monitors) * int(counts.max())
    first_estimate = min(gaps, default=len(counts))
    episodes = Episodes(
        played[0].file, columns, extras, started_at, elapsed, counts.cumsum(), first_estimate, unfinished, launches
    )
    if any(monitor.file.has_problem(severity="error") for monitor in monitors if not monitor.seconds.size):
        episodes.estimated_from = 0
    elif workers is not None and len(workers) > 1 and max(workers) - min(workers) >= len(workers):
        episodes.doubt("the files of some sub-environments are missing, so the steps are too low")
    return episodes


def _merged(name: str, parts: list[pl.Series], order: NDArray[np.intp] | None) -> pl.Series:
    if order is None:
        return parts[0].alias(name)
    if any(part.null_count() for part in parts):
        return pl.concat(parts).gather(order).alias(name)
    return pl.Series(name, np.concatenate([part.to_numpy() for part in parts]).take(order))


def _place(row: int, order: NDArray[np.intp] | None) -> int:
    return row if order is None else int(np.argmax(order == row))


def _workers(monitors: list[Monitor]) -> list[int] | None:
    """Return the number in each file's name or, where the names have no one number, their places in order."""
    found = [re.findall(r"(?<![^\W_])\d{1,6}(?=\.)", monitor.file.name) for monitor in monitors]
    if all(len(numbers) == 1 for numbers in found) and len({int(numbers[0]) for numbers in found}) == len(found):
        numbered = len(monitors) > 1 or monitors[0].file.name[0].isdigit()
        return [int(numbers[0]) for numbers in found] if numbered else None
    return list(range(len(monitors))) if len(monitors) > 1 else None


def _times(
    monitors: list[Monitor], edges: list[int], started_at: float | None
) -> tuple[NDArray[np.float64], NDArray[np.int64] | None, NDArray[np.intp] | None]:
    """Return the merged seconds since the start, the launches if there are several, and the order that merges."""
    elapsed = np.concatenate([monitor.seconds for monitor in monitors])
    for monitor, start, end in zip(monitors, edges, edges[1:], strict=False):
        if monitor.started_at != started_at and monitor.started_at is not None and started_at is not None:
            elapsed[start:end] += monitor.started_at - started_at
    keys, launches = elapsed, None
    if len(monitors) > 1 and np.isnan(elapsed.sum()):
        keys = pl.Series(elapsed, nan_to_null=True).fill_null(strategy="forward").fill_null(0).to_numpy()
    if any(monitor.restarts.size for monitor in monitors):
        launches = np.concatenate(
            [np.searchsorted(monitor.restarts, np.arange(monitor.seconds.size), "right") + 1 for monitor in monitors]
        )
        elapsed, keys = np.where(launches > 1, np.nan, elapsed), keys + launches * _LAUNCH_SECONDS
    if len(monitors) == 1:
        return elapsed, launches, None
    # numpy's stable sort merges stretches that are in order already, as each file's is.
    order = np.argsort(keys, kind="stable")
    return elapsed.take(order), None if launches is None else launches[order], order
