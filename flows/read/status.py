"""A run's status: what its files say, unless it is still running or has no results."""

from collections.abc import Sequence
from typing import NamedTuple

from runlake.transforms.model.problems import BEING_WRITTEN, Problem
from runlake.transforms.model.run import Run


class Clock(NamedTuple):
    now: float
    live_seconds: float
    """How long after its last sign of life a run counts as running."""


def decide_status(
    run: Run, has_results: bool, problems: Sequence[Problem], written_at: float | None, clock: Clock
) -> tuple[str, float | None]:
    """Return a run's status, and when that must be decided again. `written_at` is None unless a file is fresh.

    A copy or a clone has fresh files too, so a run is live only if its own last timestamp is recent as well, or it
    has none, or a file ends mid-way.
    """
    codes = {problem.code for problem in problems}
    if written_at is not None:
        quiet_at = written_at + clock.live_seconds
        if BEING_WRITTEN in codes:
            return "finished" if run.status == "finished" else "running", quiet_at
        times = [time for time in (run.ended_at, run.latest_possible_end, run.started_at) if time is not None]
        if run.status != "finished":
            if not times and has_results:
                return "running", quiet_at
            if times and clock.now < times[0] + clock.live_seconds:
                return "running", min(quiet_at, times[0] + clock.live_seconds)
    if not (has_results or run.end_is_recorded):
        return "unknown" if any(problem.severity == "error" for problem in problems) else "empty", None
    return "stopped" if run.status == "unknown" and "cut_off" in codes else run.status, None
