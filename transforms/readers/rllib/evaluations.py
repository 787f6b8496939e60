"""Evaluation rounds, which are a section of the result of the iteration that they follow."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.readers.rllib.episodes import windows_of
from runlake.transforms.readers.rllib.results import REWARD_KEYS, Reported, Results

_COUNT_KEYS = ("env_runners/num_episodes", "env_runners/episodes_this_iter", "episodes_this_iter")
_SCOPE = "evaluation/"


def evaluation_rounds(results: Results, interval: int | None) -> Reported | None:
    """Return the rows that hold a new round, and its reward, reward_std and episode_count."""
    rewards = results.column(*(_SCOPE + key for key in REWARD_KEYS))
    if rewards is None:
        return None
    counts = results.column(*(_SCOPE + key for key in _COUNT_KEYS))
    counts = np.full(len(rewards), np.nan) if counts is None else counts
    present = (counts > 0) | (np.isnan(counts) & ~np.isnan(rewards))
    rows = np.flatnonzero(present & ~_is_repeat(results, rewards, interval))
    windows = windows_of(results, _SCOPE)
    spreads = [
        float(np.std(np.array([reward for reward, _ in windows[row]], np.float64)))
        if len(windows.get(row, ())) == counts[row]
        else None
        for row in rows.tolist()
    ]
    frame = {
        "reward": pl.Series(rewards[rows]),
        "reward_std": pl.Series(spreads, dtype=pl.Float64),
        "episode_count": pl.Series(counts[rows]).cast(pl.Int64, strict=False),
    }
    return Reported(rows.tolist(), pl.DataFrame(frame))


def _is_repeat(results: Results, rewards: NDArray[np.float64], interval: int | None) -> NDArray[np.bool_]:
    """Find the results that carry the last round again, as `always_attach_evaluation_results` and the new stack do."""
    repeats = np.concatenate([[False], rewards[1:] == rewards[:-1]])
    iterations = results.column("training_iteration")
    if interval and iterations is not None:
        return np.asarray(repeats & (iterations % interval != 0))
    # An equal reward may be a new round's. Equal timers and counters are not.
    for tag in results.tags:
        key = tag.removeprefix(results.prefix)
        if repeats.any() and key.startswith(_SCOPE) and "throughput" not in key:
            values = results.column(key)
            if values is not None:
                repeats[1:] &= (values[1:] == values[:-1]) | np.isnan(values[1:]) | (values[1:] == 0)
    return repeats
