"""Telling whether two logs in different places were written by one training, from times, steps and equal values."""

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.flows.history.course import START_SECONDS, log_shape, path_words, rerun_keys
from runlake.flows.history.pairing import pair_rows
from runlake.flows.history.records import RunRecord
from runlake.flows.history.stored import StoredRows

_WINDOWS = (1, 100, 10, 20, 50)
"""The numbers of episodes that trainers and scripts average over."""
_AGREEING = 0.9
"""The share of a curve's points that must be found again. Logs end, and are flushed, at different moments."""
_TELLING_VALUES = 3
_SAME_START_SECONDS = 5


class Companions:
    def __init__(self, stored: StoredRows) -> None:
        self._stored = stored
        self._curve = lru_cache(maxsize=256)(self._load_curve)

    def cost(self, main: RunRecord, lesser: RunRecord) -> tuple[int, float] | None:
        """Return None if the two are different trainings. Of several that fit, the lowest cost is the likeliest."""
        if not _facts_agree(main, lesser):
            return None
        if log_shape(main) == log_shape(lesser):  # a rerun is no further sample
            return (0, 0) if are_equal_reruns(main, lesser) else (1, 0) if self._was_cut_short(main, lesser) else None
        same_path = path_words(main.location) == path_words(lesser.location)
        gap = main.start_gap(lesser)
        if gap is not None and gap > START_SECONDS and not same_path:
            return None
        if gap is None and not same_path and _table(lesser) == _table(main) and not _same_length(main, lesser):
            return None  # a fixed seed gives other trainings the same start
        agree = self._values_agree(main, lesser)
        if agree is not None:
            return (int(not same_path), gap or 0) if agree else None
        # The values cannot tell, so the steps must, with the time or the path.
        at_one_time = gap is not None and gap < _SAME_START_SECONDS and _end_together(main, lesser)
        fits = _same_steps(main, lesser) and (at_one_time or (same_path and gap is None))
        return (2 + int(not same_path), gap or 0) if fits else None

    def _was_cut_short(self, main: RunRecord, lesser: RunRecord) -> bool:
        """Whether a rerun is most of the other. Trainings with one seed but other code share a short start too."""
        if not rerun_keys(main) or rerun_keys(main) != rerun_keys(lesser):
            return False
        long, short = (self._curve(run.run_id, _table(run), run.row["reward_tag"]) for run in (main, lesser))
        return len(long) / 2 <= len(short) < len(long) and np.array_equal(long[: len(short)], short)

    def _values_agree(self, main: RunRecord, lesser: RunRecord) -> bool | None:
        """Return None if they have nothing to compare, or only values that any run could have."""
        if not (main.course and lesser.course):
            return None
        if lesser.course.table == "evaluations":
            rounds = [self._stored.rows("evaluations", record.run_id) for record in (main, lesser)]
            only_main, only_lesser, pairs = pair_rows("evaluations", rounds[0], rounds[1])
            if only_main.height and only_lesser.height:
                return False
            return True if rounds[1][pairs["other_row"]]["reward"].n_unique() >= _TELLING_VALUES - 1 else None
        finer, coarser = (
            (lesser, main) if _table(lesser) == "episodes" and _table(main) != "episodes" else (main, lesser)
        )
        episodes, means = (
            self._curve(record.run_id, _table(record), record.row["reward_tag"]) for record in (finer, coarser)
        )
        if len(np.unique(means)) < _TELLING_VALUES or not len(episodes):
            return None if len(np.unique(episodes)) < _TELLING_VALUES or not len(means) else False
        if _table(finer) == _table(coarser) or len(means) == len(episodes):
            shared = min(len(episodes), len(means))
            if np.allclose(episodes[:shared], means[:shared], rtol=1e-5, atol=0.0051):
                return True
        if _table(finer) != "episodes" or _table(coarser) == "episodes":
            return False
        # Single rewards such as 500 are found in any run, so only means of several are looked for in any order.
        return any(_share_found(means, _running_means(episodes, window)) >= _AGREEING for window in _WINDOWS[1:])

    def _load_curve(self, run_id: str, table: str, tag: str | None) -> NDArray[Any]:
        rows = self._stored.rows(table, run_id).filter(superseded=False)
        values = rows.filter(phase="train")["reward"] if table == "episodes" else rows.filter(tag=pl.lit(tag))["value"]
        return values.filter(values.is_finite()).to_numpy()


def are_equal_reruns(one: RunRecord, other: RunRecord) -> bool:
    same_curve = one.course and other.course and one.course.checksum == other.course.checksum
    return bool(same_curve and rerun_keys(one)) and rerun_keys(one) == rerun_keys(other)


def _table(record: RunRecord) -> str:
    return record.course.table if record.course else ""


def _facts_agree(one: RunRecord, other: RunRecord) -> bool:
    pairs = ((one.row[name], other.row[name]) for name in ("algorithm", "environment", "seed", "behavior"))
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in pairs)


def _same_length(one: RunRecord, other: RunRecord) -> bool:
    short, long = sorted(record.counts[_table(record)] for record in (one, other))
    return short >= _AGREEING * long


def _end_together(one: RunRecord, other: RunRecord) -> bool:
    ends = one.row["ended_at"], other.row["ended_at"]
    return None in ends or abs(ends[0] - ends[1]) < max(START_SECONDS, 0.05 * (one.row["duration_seconds"] or 0))


def _same_steps(main: RunRecord, lesser: RunRecord) -> bool:
    steps, course = main.row["total_steps"], lesser.course
    reach = course.last if course and course.unit != "logged_episode" else lesser.row["total_steps"]
    if not steps or not reach:
        return False
    return bool(abs(steps - reach) <= max(0.02 * steps, 1.5 * course.interval if course else 0))


def _running_means(rewards: NDArray[Any], window: int) -> NDArray[Any]:
    return pl.Series(rewards).rolling_mean(window, min_samples=1).to_numpy()


def _share_found(values: NDArray[Any], among: NDArray[Any]) -> float:
    """Each value counts once, so that a long plateau is no proof."""
    values, among = np.unique(values), np.sort(among)
    above = np.searchsorted(among, values).clip(max=len(among) - 1)
    nearest = np.minimum(np.abs(among[above] - values), np.abs(among[(above - 1).clip(min=0)] - values))
    return float(np.mean(nearest <= 2e-7 * np.abs(values) + 1e-9))
