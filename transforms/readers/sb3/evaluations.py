"""EvalCallback's evaluations.npz."""

import numpy as np
import polars as pl

from runlake.transforms.formats.arrays import read_npz
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.model.files import File


def read_evaluations(file: File) -> pl.DataFrame | None:
    """Return a row for each round: step, reward, reward_std, episode_count, launch and superseded."""
    arrays = read_npz(file) if file.size else None
    if arrays is None:
        return None
    steps, results = arrays.get("timesteps"), arrays.get("results")
    if steps is None or results is None:
        if not file.has_problem():
            file.report("malformed", "lacks the arrays timesteps and results")
        return None
    if steps.ndim != 1 or results.shape[:1] != steps.shape or not np.isfinite(steps).all():
        file.report("malformed", f"has timesteps of shape {steps.shape} that do not fit results of {results.shape}")
        return None
    if not results.size:
        return None
    if results.ndim > 2 and results.size != steps.size * results.shape[1]:
        file.report("malformed", f"has results of shape {results.shape}, which is not one reward for each episode")
        return None
    rewards = results.reshape(len(steps), -1).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        rounds = {"step": steps.astype(np.int64), "reward": rewards.mean(axis=1)}
        if results.ndim > 1:
            rounds |= {"reward_std": rewards.std(axis=1), "episode_count": np.full(len(steps), rewards.shape[1])}
    return label_launches(pl.DataFrame(rounds), repeats=False)
