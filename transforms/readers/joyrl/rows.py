"""A JoyRL run's series as rows of the warehouse's tables."""

from typing import Any

import numpy as np
import polars as pl

from runlake.core import lockstep
from runlake.transforms.formats.columns import frame_of
from runlake.transforms.model.run import Constant, Run
from runlake.transforms.readers.joyrl.clock import LocalClock
from runlake.transforms.readers.joyrl.log import LoggedLaunch
from runlake.transforms.readers.joyrl.messages import Message
from runlake.transforms.readers.joyrl.records import Flags, Floats
from runlake.transforms.readers.joyrl.series import RewardSeries

Labels = dict[str, Constant]
"""The `launch` and `superseded` of rows, where they are not the defaults."""


@lockstep.step
def place_on_step_axis(launch: LoggedLaunch) -> None:
    """Give episodes and evaluations the columns `env_step` and `estimated`, where episode lengths allow."""
    episodes, evaluations = launch.episodes, launch.evaluations
    counted = _count_steps(episodes, 0 if launch.dialect in (Message.SINGLE, Message.WORKER) else None)
    if counted is None:
        return
    steps, estimated = counted
    if launch.first_unread < np.inf:
        estimated |= np.logical_or.accumulate(~(episodes["row"] <= launch.first_unread))
    episodes.columns |= {"env_step": steps, "estimated": estimated.astype(float)}
    if not len(evaluations):
        return
    # A classic log names the episode. Others are placed by their line, or by their time if another file holds them.
    orders = ["index"] if launch.best_only else ["row", "time", "epoch"]
    by = next((name for name in orders if name in episodes.columns and name in evaluations.columns), None)
    if by is None:
        return
    done = np.searchsorted(np.fmax.accumulate(np.nan_to_num(episodes[by])), evaluations[by], "right")
    placed = np.where(np.isnan(evaluations[by]), np.nan, np.concatenate(([0], steps))[done])
    exact = launch.best_only & (episodes["index"][done - 1] == evaluations["index"]) & ~estimated[done - 1]
    # The model of update 0 is evaluated in the background, while training has gone on.
    evaluations.columns["env_step"] = np.where(evaluations["index"] == 0, 0, placed)
    evaluations.columns["estimated"] = (~exact & ~np.isnan(evaluations["env_step"])).astype(float)


def add_episodes(run: Run, episodes: RewardSeries, clock: LocalClock, start: float, phase: str, labels: Labels) -> None:
    if not len(episodes):
        return
    columns: dict[str, Any] = {"logged_episode": _integers(episodes["index"]), "reward": _rewards_of(episodes)}
    columns |= {name: _integers(episodes[name]) for name in ("worker", "length") if name in episodes.columns}
    run.add_episodes(_frame(run, columns, episodes, clock, start, "ended_at"), phase=phase, **labels)
    _add_extras(run, episodes, clock, "episode", labels)


def add_evaluations(
    run: Run, launch: LoggedLaunch, clock: LocalClock, episode_count: int | None, labels: Labels
) -> None:
    evaluations = launch.evaluations
    if not len(evaluations):
        return
    columns = {"step": _integers(evaluations["index"]), "reward": _rewards_of(evaluations)}
    frame = _frame(run, columns, evaluations, clock, launch.first_time, "logged_at")
    unit = step_unit(launch)
    run.add_evaluations(frame, step_unit=unit, episode_count=episode_count, best_only=launch.best_only, **labels)
    _add_extras(run, evaluations, clock, unit, labels)


def step_unit(launch: LoggedLaunch) -> str:
    return "episode" if launch.best_only else "update"


def instants(series: RewardSeries, clock: LocalClock) -> Floats:
    """Return when each row was logged, by the log's own time where its zone is known."""
    epochs = clock.epochs(series["time"])
    return np.where(np.isnan(epochs), series["epoch"], epochs) if "epoch" in series.columns else epochs


@lockstep.step
def _frame(
    run: Run, columns: dict[str, Any], series: RewardSeries, clock: LocalClock, start: float, time_column: str
) -> pl.DataFrame:
    if "env_step" in series.columns:
        columns |= {"env_step": _integers(series["env_step"]), "env_step_estimated": series["estimated"] == 1}
    if "epoch" in series.columns or (clock.zone and "time" in series.columns):
        epochs = instants(series, clock)
        columns[time_column] = epochs
        origin = run.started_at if np.isnan(start) else clock.epochs(np.array([start]))[0]
        if origin is not None and not np.isnan(origin):
            columns["elapsed_seconds"] = epochs - origin
    if "time" in series.columns and "elapsed_seconds" not in columns:
        columns["elapsed_seconds"] = series["time"] - start
    # A Series, as the rewards are, keeps its NaN.
    return frame_of(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


def _add_extras(run: Run, series: RewardSeries, clock: LocalClock, unit: str, labels: Labels) -> None:
    """Store the other numbers of result lines, such as epsilon and the parts of a vector reward."""
    for name, values in series.columns.items():
        if name.startswith(":"):
            columns = {"step": _integers(series["index"]), "value": values}
            if clock.zone:
                columns["logged_at"] = instants(series, clock)
            frame = pl.DataFrame(columns, nan_to_null=True)
            if frame["value"].has_nulls():
                frame = frame.drop_nulls("value")
            run.add_metrics(frame, tag=name[1:], step_unit=unit, **labels)


@lockstep.step
def _integers(values: Floats) -> pl.Series:
    """Return a frame's column of whole numbers, with NULL for NaN."""
    if np.abs(values).max(initial=0) < 2**63:  # there is no NaN, and numpy converts ten times faster
        return pl.Series(values.astype(np.int64))
    return pl.Series(values).cast(pl.Int64, strict=False)


def _rewards_of(series: RewardSeries) -> pl.Series:
    """Return a frame's column of rewards, in which NaN is what the trainer wrote."""
    rewards = pl.Series(series["reward"])
    return rewards.scatter(np.flatnonzero(series["no_reward"] == 1), None) if "no_reward" in series.columns else rewards


def _count_steps(episodes: RewardSeries, first_index: int | None) -> tuple[Floats, Flags] | None:
    """Return the environment steps taken by the end of each episode, and which of those are estimates.

    Numbers that the episodes skip were sampled away or lost. The next recorded episode stands in for them.
    """
    lengths = episodes["length"]
    guessed = np.isnan(lengths)
    if guessed.all():
        return None
    if guessed.any():
        lengths = np.where(guessed, np.round(lengths[~guessed].mean()), lengths)
    index = np.sort(episodes["index"], kind="stable")
    skipped = index - np.arange(len(index)) - min(index[0], 1 if first_index is None else first_index)
    if skipped[-1] > 0:
        # Two interactors can read one number and skip another. A gap counts only if no repeat makes up for it.
        skipped = np.minimum.accumulate(skipped[::-1])[::-1].clip(0)
        lengths = lengths * (1 + np.diff(skipped, prepend=0))
        guessed |= skipped > 0
    steps = lengths.cumsum()
    return np.where(steps < 2**53, steps, np.nan), np.logical_or.accumulate(guessed)
