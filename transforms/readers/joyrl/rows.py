"""A JoyRL run's series as rows of the warehouse's tables."""

from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.model.run import Constant, Run
from runlake.transforms.readers.joyrl.clock import Clock
from runlake.transforms.readers.joyrl.log import Launch
from runlake.transforms.readers.joyrl.messages import Kind
from runlake.transforms.readers.joyrl.records import Floats
from runlake.transforms.readers.joyrl.series import Series, count_steps, integers, known_floats, rewards_of

Labels = dict[str, Constant]
"""The `launch` and `superseded` of rows, where they are not the defaults."""


def place_on_step_axis(launch: Launch) -> None:
    """Give episodes and evaluations the columns `env_step` and `estimated`, where episode lengths allow."""
    episodes, evaluations = launch.episodes, launch.evaluations
    counted = count_steps(episodes, 0 if launch.dialect in (Kind.SINGLE, Kind.WORKER) else None)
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


def add_episodes(run: Run, episodes: Series, clock: Clock, start: float, phase: str, labels: Labels) -> None:
    if not len(episodes):
        return
    columns: dict[str, Any] = {"logged_episode": integers(episodes["index"]), "reward": rewards_of(episodes)}
    columns |= {name: integers(episodes[name]) for name in ("worker", "length") if name in episodes.columns}
    run.add_episodes(_frame(run, columns, episodes, clock, start, "ended_at"), phase=phase, **labels)
    _add_extras(run, episodes, clock, "episode", labels)


def add_evaluations(run: Run, launch: Launch, clock: Clock, episode_count: int | None, labels: Labels) -> None:
    evaluations = launch.evaluations
    if not len(evaluations):
        return
    columns = {"step": integers(evaluations["index"]), "reward": rewards_of(evaluations)}
    frame = _frame(run, columns, evaluations, clock, launch.first_time, "logged_at")
    unit = step_unit(launch)
    run.add_evaluations(frame, step_unit=unit, episode_count=episode_count, best_only=launch.best_only, **labels)
    _add_extras(run, evaluations, clock, unit, labels)


def step_unit(launch: Launch) -> str:
    return "episode" if launch.best_only else "update"


def instants(series: Series, clock: Clock) -> Floats:
    """Return when each row was logged, by the log's own time where its zone is known."""
    epochs = clock.epochs(series["time"])
    return np.where(np.isnan(epochs), series["epoch"], epochs) if "epoch" in series.columns else epochs


def _frame(
    run: Run, columns: dict[str, Any], series: Series, clock: Clock, start: float, time_column: str
) -> pl.DataFrame:
    if "env_step" in series.columns:
        columns |= {"env_step": integers(series["env_step"]), "env_step_estimated": series["estimated"] == 1}
    if "epoch" in series.columns or (clock.zone and "time" in series.columns):
        epochs = instants(series, clock)
        columns[time_column] = known_floats(epochs)
        origin = run.started_at if np.isnan(start) else clock.epochs(np.array([start]))[0]
        if origin is not None and not np.isnan(origin):
            columns["elapsed_seconds"] = known_floats(epochs - origin)
    if "time" in series.columns and "elapsed_seconds" not in columns:
        columns["elapsed_seconds"] = known_floats(series["time"] - start)
    return pl.DataFrame([pl.Series(name, values) for name, values in columns.items()])


def _add_extras(run: Run, series: Series, clock: Clock, unit: str, labels: Labels) -> None:
    """Store the other numbers of result lines, such as epsilon and the parts of a vector reward."""
    for name, values in series.columns.items():
        if name.startswith(":"):
            columns = {"step": integers(series["index"]), "value": values}
            frame = pl.DataFrame(columns | ({"logged_at": known_floats(instants(series, clock))} if clock.zone else {}))
            if (absent := np.isnan(values)).any():
                frame = frame.filter(~absent)
            run.add_metrics(frame, tag=name[1:], step_unit=unit, **labels)
