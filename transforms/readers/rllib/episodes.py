"""Episodes and evaluation rounds, each taken once from results that repeat them.

Only the old API stack logs single episodes: as a window of the last hundred in each result. An evaluation round is a
section of the result of the iteration that it follows.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.kit.settings import setting_count
from runlake.transforms.model.run import Run
from runlake.transforms.readers.rllib.results import REWARD_KEYS, Results

_EVALUATION = "evaluation/"
_COUNT_KEYS = ("env_runners/num_episodes", "env_runners/episodes_this_iter", "episodes_this_iter")

Episode = tuple[float | None, float | None]
"""Reward and length."""


def _windows(results: Results, scope: str = "") -> dict[int, list[Episode]]:
    """Return each row's listed episodes."""
    rewards, lengths = (
        results.other(f"{scope}env_runners/hist_stats/{name}", f"{scope}hist_stats/{name}")
        for name in ("episode_reward", "episode_lengths")
    )
    windows = {}
    for row, values in sorted(rewards.items()):
        if values is None:
            results.file.report("malformed", f"result {row + 1} has a list of episodes that cannot be read")
            continue
        counts = lengths.get(row) or []
        counts = counts if len(counts) == len(values) else [None] * len(values)
        windows[row] = list(zip(map(_number, values), map(_number, counts), strict=True))
    return windows


def _number(value: Any) -> float | None:
    return float(value) if type(value) is float or (type(value) is int and abs(value) < 2**63) else None


def add_episodes(run: Run, results: Results) -> None:
    """Add each episode at the result that first listed it. It ended at some time during that iteration."""
    windows = _windows(results)
    counts = results.column("env_runners/episodes_this_iter", "episodes_this_iter", "env_runners/num_episodes")
    if not windows or not any(map(results.has, _COUNT_KEYS)):
        return
    new = {row: int(counts[row]) for row in windows if 0 <= counts[row] < 2**31}
    last, last_fit = _take(windows, new, at_end=True)
    first, first_fit = _take(windows, new, at_end=False)
    # These sections came after the new episodes had moved to the end of the list.
    is_recent = results.tag("env_runners/episode_len_mean", "sampler_results/episode_len_mean") is not None
    if not (last_fit or first_fit or is_recent) and first != last:
        message = "its lists of episodes do not show which are the new ones, so only their means are read"
        results.file.report("ambiguous", message, severity="warning")
        return
    taken = first if first_fit > last_fit and not is_recent else last
    rows = [row for row, episodes in taken.items() for _ in episodes]
    schema = {"reward": pl.Float64, "length": pl.Float64}
    frame = pl.DataFrame([episode for episodes in taken.values() for episode in episodes], schema, orient="row")
    placed = results.rows[rows].drop("step").rename({"logged_at": "ended_at"})
    run.add_episodes(placed.hstack(frame.cast({"length": pl.Int64}, strict=False)), env_step_estimated=True)
    if results.rows["launch"][-1] == 1 and (total := np.fmax.reduce(results.column("episodes_total"))) > len(rows):
        message = f"lists {len(rows):,} of the {total:,.0f} episodes that it counts; the others' results are not in it"
        results.file.report("missing_episodes", message, severity="info")


def _take(windows: dict[int, list[Episode]], new: dict[int, int], at_end: bool) -> tuple[dict[int, list[Episode]], int]:
    """Take the new episodes from one end, and count the rows in which the rest are then the ones seen before."""
    taken, fit = {}, 0
    seen: list[Episode] = []
    for row, count in new.items():
        window = windows[row]
        old_count = max(len(window) - count, 0)
        old, taken[row] = (window[:old_count], window[old_count:]) if at_end else (window[count:], window[:count])
        fit += bool(old and count) and seen[-old_count:] == old
        seen += taken[row]
    return taken, fit


def add_evaluations(run: Run, results: Results, unit: str | None) -> dict[int, float]:
    """Add each new round, and return the rewards by row."""
    rewards = results.column(*(_EVALUATION + key for key in REWARD_KEYS))
    counts = results.column(*(_EVALUATION + key for key in _COUNT_KEYS))
    if not any(results.has(_EVALUATION + key) for key in REWARD_KEYS):
        return {}
    present = (counts > 0) | (np.isnan(counts) & ~np.isnan(rewards))
    rows = np.flatnonzero(present & ~_is_repeat(results, rewards, setting_count(run, "evaluation_interval"))).tolist()
    spreads = {
        row: float(np.std(np.array([reward for reward, _ in window], np.float64)))
        for row, window in _windows(results, _EVALUATION).items()
        if 0 < len(window) == counts[row]
    }
    measures = [
        pl.Series("reward", rewards[rows]),
        pl.Series("reward_std", [spreads.get(row) for row in rows], pl.Float64),
        pl.Series("episode_count", counts[rows]).cast(pl.Int64, strict=False),
    ]
    run.add_evaluations(results.rows[rows].hstack(measures), step_unit=unit)
    return {row: float(rewards[row]) for row in rows}


def _is_repeat(results: Results, rewards: NDArray[np.float64], interval: int | None) -> NDArray[np.bool_]:
    """Find the results that carry the last round again, as `always_attach_evaluation_results` and the new stack do."""
    repeats = np.concatenate([[False], rewards[1:] == rewards[:-1]])
    if interval and results.has("training_iteration"):
        return np.asarray(repeats & (results.column("training_iteration") % interval != 0))
    # An equal reward may be a new round's. Equal timers and counters are not.
    for tag in results.tags:
        key = tag.removeprefix(results.prefix)
        if repeats.any() and key.startswith(_EVALUATION) and "throughput" not in key:
            values = results.column(key)
            repeats[1:] &= (values[1:] == values[:-1]) | np.isnan(values[1:]) | (values[1:] == 0)
    return repeats
