"""From a run's reward points to its rows of `curve_summaries`."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]

_MOST_BINS = 200
_MANY_POINTS = 4096
"""From here on, it pays to see whether the points are in order, and to add up whole stretches."""
_ROUND_WIDTHS = np.array([digit * 10.0**power for power in range(18) for digit in (1, 2, 5)])
_LAST_STEP = 2**63 - 1
_BLOCK_POINTS = 1 << 13


class RewardPoints(NamedTuple):
    """A curve's points, as in `internal.own_points`. NULL is NaN, and a column that its kind never has is None."""

    reward: Numbers
    env_step: Numbers
    env_step_estimated: Numbers
    episode: Numbers
    launch: Numbers | None = None
    step: Numbers | None = None
    is_update: Numbers | None = None
    seconds: Numbers | None = None


def summarise_curve(kind: str, points: RewardPoints) -> dict[str, Any]:
    """Return the columns that need no other curve. `run_jumps` is of this one alone."""
    return {"run_jumps": _jumps(points)} | _summarise(kind, points)


def rows_of_run(run_id: str, mode: str, curves: Mapping[tuple[str, str], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield a row for each of the summarised curves, which are given by phase and kind."""

    def rank(curve: tuple[str, str]) -> tuple[int, str, str]:
        phase, kind = curve
        return (
            {"evaluation": 2, "checkpoint": 3}.get(kind, 1 if phase == "train" or mode != "train" else 4),
            kind,
            phase,
        )

    main = min(curves, key=rank)
    jumps = any(summary["run_jumps"] for summary in curves.values())
    for (phase, kind), summary in curves.items():
        names = {"run_id": run_id, "phase": phase, "reward_kind": kind, "is_main": (phase, kind) == main}
        yield summary | names | {"run_jumps": jumps}


def _summarise(kind: str, points: RewardPoints) -> dict[str, Any]:
    reward, step = points.reward, points.step
    basis, place, last = _basis(points)
    if place is not None and last and _is_long_count(place):
        tenths, counts, sums = _add_up_to(np.arange(1, 11) * int(last) // 10, place, reward)
    else:
        tenths, counts, sums = _add_up(_tenth_of_each(kind, points, place, last), reward)
    updates = step[points.is_update] if step is not None else reward[:0]
    x = np.where(points.is_update, step, points.env_step) if len(updates) else points.env_step  # type: ignore[arg-type]
    highest = reward.max()
    return {
        "basis": basis,
        "point_count": len(reward),
        "mean_reward": sums.sum() / len(reward),
        "final_reward": sums[-1] / counts[-1] if tenths[-1] == 10 else None,
        "final_evaluation": _final_evaluation(points) if kind == "evaluation" else None,
        "first_reward": _first_reward(points, place),
        "lowest_reward": reward.min(),
        "highest_reward": highest,
        "highest_own_reward": highest,
        "square_sum": np.square(reward).sum(),
        "last_env_step": _highest(points.env_step),
        "env_step_estimated": bool(points.env_step_estimated.any()),
        "counts_updates": len(updates) > 0,
        "last_update": _highest(updates),
        "tenths": tenths,
        "tenth_counts": counts,
        "tenth_means": sums / counts,
        **_bins(x, reward),
    }


def _basis(points: RewardPoints) -> tuple[str, Numbers | None, float | None]:
    """Return the first axis on which all points lie, their places on it, and the last place."""
    for basis, place in (("steps", points.env_step), ("episodes", points.episode), ("logged steps", points.step)):
        if place is not None and not math.isnan(last := float(place.max())):
            return basis, place, last
    return "all points", points.step, None


def _tenth_of_each(kind: str, points: RewardPoints, place: Numbers | None, last: float | None) -> Numbers:
    if place is not None and last is not None and last > 0:
        return _bin_of_each(place, last, times=10.0)
    if last == 0 and kind == "mean" and points.seconds is not None:
        since_first = points.seconds - np.fmin.reduce(points.seconds)
        if (seconds := np.fmax.reduce(since_first)) > 0:
            return np.fmax(np.ceil(since_first / seconds * 10), 1)  # type: ignore[no-any-return]
    return np.full(len(points.reward), 10)


def _bin_of_each(x: Numbers, width: float, times: float = 1.0) -> Numbers:
    """A block at a time: for a long curve, fresh memory costs more than the arithmetic."""
    bins = np.empty(len(x), np.uint16)
    for start in range(0, len(x), _BLOCK_POINTS):
        own = slice(start, start + _BLOCK_POINTS)
        bins[own] = np.maximum(np.ceil(x[own] * times / width), 1)
    return bins


def _add_up(numbers: Numbers, reward: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Return the numbers that occur, how many points have each, and the sum of their rewards."""
    if len(numbers) >= _MANY_POINTS and (numbers[1:] >= numbers[:-1]).all():
        starts = np.concatenate([[0], (numbers[1:] != numbers[:-1]).nonzero()[0] + 1])
        return numbers[starts].astype(np.intp), np.diff(starts, append=len(numbers)), np.add.reduceat(reward, starts)
    numbers = numbers.astype(np.intp)
    counts = np.bincount(numbers)
    (found,) = counts.nonzero()
    return found, counts[found], np.bincount(numbers, reward)[found]


def _is_long_count(x: Numbers) -> bool:
    """Whether these are many whole numbers in order, and so small that floats would put each in the same bin."""
    return len(x) >= _MANY_POINTS and x.dtype.kind == "i" and 0 < x[-1] < 2**48 and bool((x[1:] >= x[:-1]).all())


def _add_up_to(edges: Numbers, x: Numbers, reward: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Return what `_add_up` does, for points in order and bins that end at these edges. No point needs its number."""
    ends = x.searchsorted(edges, "right")
    counts = np.diff(ends, prepend=0)
    (found,) = counts.nonzero()
    return found + 1, counts[found], np.add.reduceat(reward, (ends - counts)[found])


def _bins(x: Numbers, reward: Numbers) -> dict[str, Any]:
    if x.dtype.kind == "f":
        is_known = ~np.isnan(x)
        x, reward = x[is_known], reward[is_known]
    if not len(x):
        return {}
    position = int(_ROUND_WIDTHS.searchsorted(x.max() / _MOST_BINS))
    width = _ROUND_WIDTHS[position - 1 if position % 3 == 1 else position]  # 2 does not divide 5
    if _is_long_count(x):
        bins, counts, sums = _add_up_to(np.arange(int(width), x[-1] + int(width), int(width)), x, reward)
    else:
        bins, counts, sums = _add_up(_bin_of_each(x, width), reward)
    return {"first_step": float(x.min()), "bin_width": width, "bins": bins, "bin_counts": counts, "bin_sums": sums}


def _highest(steps: Numbers) -> int | None:
    highest = np.fmax.reduce(steps) if len(steps) else math.nan
    return None if math.isnan(highest) else min(int(highest), _LAST_STEP)


def _first_reward(points: RewardPoints, place: Numbers | None) -> float | None:
    if place is None or math.isnan(lowest := np.fmin.reduce(place)):
        return None
    (first,) = (place == lowest).nonzero()
    ties = [key[first] for key in (points.reward, points.seconds, points.episode) if key is not None]
    return float(points.reward[first[np.lexsort(ties)[0]]])


def _final_evaluation(points: RewardPoints) -> float | None:
    assert points.step is not None
    place = np.where(np.isnan(points.env_step), points.step, points.env_step) * 1.0
    rewards = points.reward[place * 10 >= 9 * np.fmax.reduce(place)]
    return float(rewards.mean()) if len(rewards) else None


def _jumps(points: RewardPoints) -> bool:
    """Whether `internal.resume_jumps` lists it."""
    if points.launch is None or points.launch.max() <= 1:
        return False
    place = points.episode if points.step is None else points.step
    launches = [own for launch in np.unique(points.launch) if len(own := np.flatnonzero(points.launch == launch)) >= 3]
    if len(launches) < 2:
        return False
    least_jump = np.ptp(points.reward[np.concatenate(launches)]) / 4
    placed = (own[~np.isnan(place[own])] for own in launches)
    rewards = [points.reward[own[place[own].argsort(kind="stable")]] for own in placed]
    for before, after in ((earlier[-5:], later[:5]) for earlier, later in pairwise(rewards)):
        if len(before) and len(after):
            scatter = sum(np.median(abs(side - np.median(side))) for side in (before, after))
            if abs(np.median(after) - np.median(before)) > max(least_jump, 3 * scatter):
                return True
    return False
