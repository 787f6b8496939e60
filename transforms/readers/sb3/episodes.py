"""One training's monitor files as one list of episodes."""

import re
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.core import lockstep
from runlake.transforms.formats.columns import frame_of
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Severity
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.monitors import NO_VALUES, Monitor, start_times

_LAUNCH_SECONDS = 1e8
"""Added to a time for each restart before it, so that launches sort one after the other."""
_Order = NDArray[np.intp] | None
"""What sorts the files' rows, put end to end, by time. None for one file."""


@dataclass
class MergedEpisodes:
    """Columns in the order in which the episodes ended."""

    file: File
    columns: list[pl.Series]
    """reward, length and, where there are several, worker."""
    extras: list[pl.Series]
    started_at: float | None
    elapsed: NDArray[np.float64]
    steps: NDArray[np.int64]
    unfinished: int
    """How many steps the episodes that had not ended may hold."""
    launches: NDArray[np.int64] | None
    estimated_from: int
    """The first row whose step is an estimate."""
    superseded: NDArray[np.bool_] | None = None

    @property
    def total(self) -> int:
        return int(self.steps[-1] if self.superseded is None else self.steps[~self.superseded].max(initial=0))

    def doubt(self, message: str, severity: Severity = "warning") -> None:
        """Mark every step as an estimate, and say why."""
        self.estimated_from = 0
        self.file.report("estimated_steps", message, severity=severity)


@lockstep.step
def merge(monitors: list[Monitor]) -> MergedEpisodes | None:
    """Merge the files by time. The step axis is the running sum of the lengths."""
    played = [monitor for monitor in monitors if monitor.seconds.size]
    if not played:
        return None
    started_at = min(start_times(monitors), default=None)
    elapsed, launches, order = _times(played, started_at)
    lengths = _merged("length", [monitor.lengths for monitor in played], order)
    columns = [_merged("reward", [monitor.rewards for monitor in played], order), lengths]
    for monitor in played:
        monitor.rewards = monitor.lengths = NO_VALUES  # A large run is not held twice.
    if workers := _workers(monitors):
        numbers = np.repeat(np.array(workers, np.int32), [monitor.seconds.size for monitor in monitors])
        columns.append(pl.Series("worker", numbers if order is None else numbers[order]))
    extras = []
    for name in dict.fromkeys(name for monitor in played for name in monitor.extras):
        parts = [monitor.extras.get(name, NO_VALUES.clear(monitor.seconds.size)) for monitor in played]
        extras.append(_merged(name, parts, order))
    first_estimate = _first_estimate(played, order, lengths, launches)
    del order
    counts = (lengths.fill_null(0) if lengths.null_count() else lengths).to_numpy()
    unfinished = 2 * len(monitors) * int(counts.max())
    episodes = MergedEpisodes(
        played[0].file, columns, extras, started_at, elapsed, counts.cumsum(), unfinished, launches, first_estimate
    )
    if any(monitor.file.has_problem(severity="error") for monitor in monitors if not monitor.seconds.size):
        episodes.estimated_from = 0
    elif blank := [monitor.file.name for monitor in monitors if not monitor.file.size and not monitor.file.fresh]:
        episodes.doubt(f"{blank[0]} beside it lacks even a header, so episodes may be missing and the steps too low")
    elif workers and max(workers) - min(workers) >= len(workers):
        episodes.doubt("the files of some sub-environments are missing, so the steps are too low")
    if restarted := [monitor for monitor in played if monitor.restarts.size]:
        message = "its time starts again where a later launch appended to it; steps from there on assume a resume"
        restarted[0].file.report("restarted", message, severity="info")
    return episodes


@lockstep.step
def _times(
    monitors: list[Monitor], started_at: float | None
) -> tuple[NDArray[np.float64], NDArray[np.int64] | None, _Order]:
    """Return the merged seconds since the start, the launches if there are several, and the order that merges."""
    elapsed = np.concatenate([monitor.seconds for monitor in monitors])
    for monitor, first in zip(monitors, _first_rows(monitors), strict=False):
        if started_at is not None and monitor.started_at is not None:
            elapsed[first : first + monitor.seconds.size] += monitor.started_at - started_at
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
    # numpy's stable sort is quick on pieces that are in order already, as each file's rows are.
    # The bits of floats above 0 sort as the floats do, and are compared a third faster.
    order = np.argsort(keys.view(np.int64) if keys.min() >= 0 else keys, kind="stable")
    return elapsed.take(order), None if launches is None else launches[order], order


def _first_rows(monitors: list[Monitor]) -> list[int]:
    return [0, *accumulate(monitor.seconds.size for monitor in monitors)]


def _merged(name: str, parts: list[pl.Series], order: _Order) -> pl.Series:
    if order is None:
        return parts[0].alias(name)
    if any(part.null_count() for part in parts):
        return pl.concat(parts).gather(order).alias(name)
    return pl.Series(name, np.concatenate([part.to_numpy() for part in parts]).take(order))


def _workers(monitors: list[Monitor]) -> list[int]:
    """Return the number in each file's name or, where the names have no one number, their places in order."""
    if len(monitors) == 1 and not monitors[0].file.name[0].isdigit():
        return []
    found = [re.findall(r"(?<![^\W_])\d{1,6}(?=\.)", monitor.file.name) for monitor in monitors]
    numbers = [int(matches[0]) for matches in found if len(matches) == 1]
    if len(set(numbers)) == len(monitors):
        return numbers
    return list(range(len(monitors))) if len(monitors) > 1 else []


def _first_estimate(
    monitors: list[Monitor], order: _Order, lengths: pl.Series, launches: NDArray[np.int64] | None
) -> int:
    """Return the first merged row that comes after a lost row, an unknown length or a restart."""
    rows = [len(lengths)]
    for monitor, first in zip(monitors, _first_rows(monitors), strict=False):
        if monitor.first_gap == 0:
            rows.append(0)
        elif monitor.first_gap:
            # A lost row ended some time after the one before it in its file.
            before = first + monitor.first_gap - 1
            rows.append(1 + (before if order is None else int(np.argmax(order == before))))
    if lengths.null_count():
        rows.append(lengths.is_null().arg_true()[0])
    if launches is not None:
        rows.append(int(np.argmax(launches > 1)))
    return min(rows)


@lockstep.step
def add_episodes(run: Run, episodes: MergedEpisodes, phase: str | None = None) -> None:
    """Add the rows. Those of a `phase` other than the run's have no place on its step axis."""
    elapsed, steps = episodes.elapsed, episodes.steps
    labels = {"launch": episodes.launches, "superseded": episodes.superseded}
    shared = [pl.Series(name, values) for name, values in labels.items() if values is not None]
    has_nan = bool(np.isnan(elapsed.sum()))
    if episodes.started_at is not None:
        shared.append(pl.Series("ended_at", elapsed + episodes.started_at, nan_to_null=has_nan))
    if episodes.started_at and run.started_at and episodes.started_at != run.started_at:
        elapsed = elapsed + (episodes.started_at - run.started_at)
    columns = [*episodes.columns, *shared, pl.Series("elapsed_seconds", elapsed, nan_to_null=has_nan)]
    if phase is not None:
        run.add_episodes(frame_of(columns), phase=phase)
        return
    if episodes.estimated_from < len(steps):
        columns.append(pl.Series("env_step_estimated", np.arange(len(steps)) >= episodes.estimated_from))
    run.add_episodes(frame_of([*columns, pl.Series("env_step", steps)]))
    for values in episodes.extras:
        points = pl.DataFrame([pl.Series("step", steps), values.alias("value"), *shared]).drop_nulls("value")
        run.add_metrics(points.rename({"ended_at": "logged_at"}, strict=False), tag=values.name, step_unit="env_step")
