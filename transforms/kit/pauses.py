"""The time between one launch and the next, which is no training time."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from runlake.transforms.model.run import Pause, Rows, Run

SHORTEST_SECONDS = 60
"""A shorter gap may be a script's own work between two calls of its trainer."""


def pauses_between(launches: Iterable[tuple[float | None, float | None]]) -> list[Pause]:
    """Return the gaps between launches, given each one's start and end, earliest first."""
    pauses = []
    busy_until = None
    for started_at, ended_at in launches:
        if started_at is None or ended_at is None:
            continue
        if busy_until is not None and started_at - busy_until >= SHORTEST_SECONDS:
            pauses.append(Pause(busy_until, started_at))
        busy_until = max(ended_at, busy_until or ended_at)
    return pauses


def leave_out_pauses(run: Run) -> None:
    """Take the pauses out of the run's duration and `elapsed_seconds`, and list them for the views on `metrics`."""
    start, end = run.started_at, run.ended_at
    if start is None or end is None:
        return
    found = run.pauses or _pauses_in_rows(run)
    pauses = [Pause(began - start, ended - start) for began, ended in found if start <= began and ended <= end]
    if not pauses:
        return
    if run.duration_seconds in (None, end - start):  # any other is the trainer's own count
        run.duration_seconds = end - start - sum(ended - began for began, ended in pauses)
    run.episodes = [_without(pauses, rows) for rows in run.episodes]
    run.evaluations = [_without(pauses, rows) for rows in run.evaluations]
    for began, ended in pauses:
        run.add_attribute("pause", f"{began:.3f}", round(ended - began, 3))


def _pauses_in_rows(run: Run) -> list[Pause]:
    """Find the pauses of a log that all launches append to."""
    for frame, _ in (*run.episodes, *run.metrics):
        time = "ended_at" if "ended_at" in frame else "logged_at"
        if "launch" in frame and time in frame and frame["launch"].min() != frame["launch"].max():
            launches = frame.group_by("launch").agg(start=pl.col(time).min(), end=pl.col(time).max())
            return pauses_between(launches.sort("start").select("start", "end").iter_rows())
    return []


def _without(pauses: list[Pause], rows: Rows) -> Rows:
    frame, constants = rows
    if "elapsed_seconds" in frame:
        elapsed = frame["elapsed_seconds"].cast(pl.Float64)
    elif isinstance(constant := constants.get("elapsed_seconds"), float):
        elapsed = pl.Series("elapsed_seconds", np.full(frame.height, constant))
    else:
        return rows
    if any(elapsed.is_between(began + 1, ended - 1).any() for began, ended in pauses):
        return rows  # these are timed by a clock that stood still meanwhile
    paused = sum((elapsed - began).clip(0, ended - began) for began, ended in pauses)
    others = {name: value for name, value in constants.items() if name != "elapsed_seconds"}
    return Rows(frame.with_columns(elapsed_seconds=elapsed - paused), others)
