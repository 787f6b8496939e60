"""One training's monitor files as one list of episodes, on the trainer's own step axis."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.files import File
from runlake.transforms.formats.events import Launch
from runlake.transforms.readers.sb3.monitors import Monitor
from runlake.transforms.run import Run

_ATARI = re.compile(r"NoFrameskip-v\d$|Deterministic-v\d$|^ALE/")
_ATARI_SKIP = 4
_LAUNCH_SECONDS = 1e8
"""Added to a time for each restart before it, so that launches sort one after the other."""


@dataclass
class Episodes:
    """Columns in the order in which the episodes ended."""

    file: File
    columns: dict[str, pl.Series]
    extras: dict[str, pl.Series]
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
        last = self.elapsed[-100:]
        return None if np.isnan(last).all() else float(np.nanmax(last))

    def doubt(self, message: str, severity: str = "warning") -> None:
        """Mark every step as an estimate, and say why."""
        self.estimated_from = 0
        self.file.report("estimated_steps", message, severity="info" if severity == "info" else "warning")

    def add_to(self, run: Run, phase: str | None = None) -> None:
        """Add the rows. Those of a `phase` other than the run's have no place on its step axis."""
        columns: dict[str, pl.Series | NDArray[np.generic]] = dict(self.columns)
        holes = bool(np.isnan(self.elapsed.sum()))
        if self.started_at is not None:
            columns["ended_at"] = pl.Series(self.elapsed + self.started_at, nan_to_null=holes)
        shift = self.started_at - run.started_at if self.started_at and run.started_at else 0
        columns["elapsed_seconds"] = pl.Series(self.elapsed + shift if shift else self.elapsed, nan_to_null=holes)
        labels = {"launch": self.launches, "superseded": self.superseded}
        labelled = {name: values for name, values in labels.items() if values is not None}
        if phase is not None:
            run.add_episodes(pl.DataFrame(columns | labelled), phase=phase)
            return
        columns["env_step"] = self.steps
        if self.estimated_from < len(self.steps):
            columns["env_step_estimated"] = np.arange(len(self.steps)) >= self.estimated_from
        run.add_episodes(pl.DataFrame(columns | labelled))
        for tag, values in self.extras.items():
            points = {"step": self.steps, "value": values, "logged_at": columns.get("ended_at"), **labelled}
            frame = pl.DataFrame({name: column for name, column in points.items() if column is not None})
            run.add_metrics(frame.filter(values.is_not_null()), tag=tag, step_unit="env_step")


def merge(monitors: list[Monitor]) -> Episodes | None:
    """Merge the files by time. The step axis is the running sum of the lengths."""
    started_at = min((monitor.started_at for monitor in monitors if monitor.started_at is not None), default=None)
    played = [monitor for monitor in monitors if monitor.seconds.size]
    if not played:
        return None
    sizes = [monitor.seconds.size for monitor in played]
    columns = {
        "reward": pl.concat([monitor.rewards for monitor in played]),
        "length": pl.concat([monitor.lengths for monitor in played]),
    }
    if (workers := _workers(monitors)) is not None:
        numbers = [number for number, monitor in zip(workers, monitors, strict=True) if monitor.seconds.size]
        columns["worker"] = pl.Series(np.repeat(numbers, sizes))
    extras = {
        name: pl.concat([monitor.extras.get(name, monitor.rewards.clear(monitor.seconds.size)) for monitor in played])
        for name in dict.fromkeys(name for monitor in played for name in monitor.extras)
    }
    elapsed, keys, launches = _times(played, started_at)
    gaps = [
        start + monitor.first_gap - 1 if monitor.first_gap else -1
        for start, monitor in zip(np.cumsum([0, *sizes]).tolist(), played, strict=False)
        if monitor.first_gap is not None
    ]
    """The last row before each file's first lost one."""
    if len(played) > 1:
        # numpy's stable sort merges runs that are in order already, as each file's is.
        order = np.argsort(keys, kind="stable")
        gaps = [row if row < 0 else int(np.argmax(order == row)) for row in gaps]
        index = pl.Series(order).cast(pl.get_index_type())
        columns = {name: column.gather(index) for name, column in columns.items()}
        extras = {name: column.gather(index) for name, column in extras.items()}
        elapsed = elapsed[order]
        launches = None if launches is None else launches[order]

    lengths = columns["length"]
    if lengths.null_count():
        gaps.append(int(np.argmax(lengths.is_null().to_numpy())) - 1)
        lengths = lengths.fill_null(0)
    if launches is not None:
        gaps.append(int(np.argmax(launches > 1)) - 1)
        message = "its time starts again where a later launch appended to it; steps from there on assume a resume"
        restarted = next(monitor for monitor in played if monitor.restarts.size)
        restarted.file.report("restarted", message, severity="info")
    counts = lengths.to_numpy()
    estimated_from = min(gaps, default=len(counts)) + 1
    unfinished = 2 * len(monitors) * int(counts.max())
    episodes = Episodes(
        played[0].file, columns, extras, started_at, elapsed, np.cumsum(counts), estimated_from, unfinished, launches
    )
    if any(problem.severity == "error" for each in monitors if not each.seconds.size for problem in each.file.problems):
        episodes.estimated_from = 0
    elif workers is not None and len(workers) > 1 and max(workers) - min(workers) >= len(workers):
        episodes.doubt("the files of some sub-environments are missing, so the steps are too low")
    return episodes


def _workers(monitors: list[Monitor]) -> list[int] | None:
    """Return the number in each file's name or, where the names have no one number, their places in order."""
    found = [re.findall(r"(?<![^\W_])\d{1,6}(?=\.)", monitor.file.name) for monitor in monitors]
    if all(len(numbers) == 1 for numbers in found) and len({int(numbers[0]) for numbers in found}) == len(found):
        numbered = len(monitors) > 1 or monitors[0].file.name[0].isdigit()
        return [int(numbers[0]) for numbers in found] if numbered else None
    return list(range(len(monitors))) if len(monitors) > 1 else None


def _times(
    monitors: list[Monitor], started_at: float | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64] | None]:
    """Return, file after file, the seconds since the start, the keys to sort by, and the launches if several."""
    elapsed = np.concatenate([monitor.seconds for monitor in monitors])
    edges = np.cumsum([0, *(monitor.seconds.size for monitor in monitors)]).tolist()
    for monitor, start, end in zip(monitors, edges, edges[1:], strict=False):
        if monitor.started_at is not None and started_at is not None:
            elapsed[start:end] += monitor.started_at - started_at
    keys = elapsed
    if np.isnan(elapsed.sum()):
        keys = pl.Series(elapsed, nan_to_null=True).fill_null(strategy="forward").fill_null(0).to_numpy()
    if not any(monitor.restarts.size for monitor in monitors):
        return elapsed, keys, None
    launches = np.concatenate(
        [np.searchsorted(monitor.restarts, np.arange(monitor.seconds.size), "right") + 1 for monitor in monitors]
    )
    return np.where(launches > 1, np.nan, elapsed), keys + launches * _LAUNCH_SECONDS, launches


def count_frames_as_steps(episodes: Episodes, environment: str | None, skip: int | None, counted: int | None) -> None:
    """Divide the steps by the frame skip on Atari, where the monitor counts frames and the trainer does not.

    `skip` is what the settings say, and `counted` the highest step that the trainer logged.
    """
    if skip is None and environment and _ATARI.search(environment):
        if counted:
            skip = _ATARI_SKIP if episodes.total > 2 * counted else 1
        elif "NoFrameskip" in environment:
            skip = _ATARI_SKIP
        else:
            episodes.doubt("Atari lengths may count skipped frames, and no file here says whether they do", "info")
    if skip is not None and skip > 1:
        episodes.steps //= skip
        episodes.unfinished //= skip
        episodes.doubt(f"Atari lengths count frames, so steps are taken to be their sum divided by {skip}", "info")


def follow_launches(episodes: Episodes, launches: list[Launch], began_at_step: int | None) -> None:
    """Give each episode the launch of the event files in which it ended, and that launch's steps.

    `began_at_step` is the step from which a saved model says that the monitored training went on.
    """
    if episodes.launches is not None:
        return
    if began_at_step:
        episodes.steps += began_at_step
    begun = [launch for launch in launches if launch.spans and launch.started_at is not None]
    if len(begun) < 2 or episodes.started_at is None:
        return
    monitored = [launch for launch in begun if (launch.ended_at or 0) >= episodes.started_at] or begun[-1:]
    times = np.fmax.accumulate(np.nan_to_num(episodes.elapsed)) + episodes.started_at
    edges = [0, *np.searchsorted(times, [launch.started_at or 0 for launch in monitored[1:]]).tolist(), len(times)]
    episodes.launches = np.ones(len(times), np.int64)
    episodes.superseded = np.zeros(len(times), np.bool_)
    for launch, start, end in zip(monitored, edges, edges[1:], strict=False):
        episodes.launches[start:end] = launch.number
        episodes.superseded[start:end] = launch.verdict.lost
        if start and not launch.verdict.resumed:
            episodes.steps[start:] -= episodes.steps[start - 1]
    first = monitored[0]
    if first.verdict.resumed and not began_at_step:
        span = max(first.spans.values(), key=lambda span: span.points)
        interval = (span.high - span.low) // max(span.points - 1, 1)
        episodes.steps += max((first.first_step or 0) - interval, 0)
        episodes.doubt("a resumed training began this file anew; its first step is taken from the event files", "info")


def compare_with_trainer(episodes: Episodes, counted: int | None, is_final: bool) -> None:
    """Doubt the steps if they are far from the trainer's own count, which may lag behind unless it `is_final`."""
    if not counted:
        return
    total = episodes.total
    short = counted - total > episodes.unfinished + counted / 10
    if short or total > (1.1 if is_final else 3) * counted + episodes.unfinished:
        episodes.doubt(
            f"the episodes add up to {total:,} steps and the trainer counted {counted:,}: the monitor files hold "
            + ("only a part of the training" if short else "skipped frames, or episodes that were no part of it")
        )
