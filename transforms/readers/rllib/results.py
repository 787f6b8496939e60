"""A trial's results in one shape, whichever log they come from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.model.files import File

REWARD_KEYS = (
    "env_runners/episode_return_mean",
    "env_runners/episode_reward_mean",
    "env_runner_results/episode_return_mean",
    "episode_reward_mean",
    "sampler_results/episode_reward_mean",
)
"""The mean reward, as Ray's versions have spelled it."""


@dataclass
class Results:
    """One row for each reported result. Scalars are points, since a key may come and go."""

    file: File
    rows: pl.DataFrame
    """launch and superseded. The trial adds step, env_step, logged_at and elapsed_seconds."""
    tags: list[str]
    row: NDArray[np.int64]
    code: NDArray[np.int64]
    """Each point's place in `tags`."""
    value: NDArray[np.float64]
    others: dict[str, dict[int, Any]] = field(default_factory=dict)
    """The lists of episodes and the texts that are needed, by key and row."""
    config: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""
    """What the file puts before each key."""
    given: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """Columns that are no points."""

    def has(self, key: str) -> bool:
        return key in self.given or self.prefix + key in self.tags

    def column(self, *keys: str) -> NDArray[np.float64]:
        """Return each row's value of the first of these keys that it has, else NaN."""
        merged = np.full(self.rows.height, np.nan)
        for key in filter(self.has, keys):
            values = self.given.get(key)
            if values is None:
                points = self.code == self.tags.index(self.prefix + key)
                values = np.full(self.rows.height, np.nan)
                values[self.row[points]] = self.value[points]
            merged = np.where(np.isnan(merged), values, merged)
        return merged

    def number(self, key: str, row: int) -> float | None:
        """Return one row's value, if it has a finite one."""
        value = float(self.column(key)[row])
        return value if np.isfinite(value) else None

    def tag(self, *keys: str) -> str | None:
        return next((self.prefix + key for key in keys if self.prefix + key in self.tags), None)

    def other(self, *keys: str) -> dict[int, Any]:
        return {row: value for key in reversed(keys) for row, value in self.others.get(key, {}).items()}
