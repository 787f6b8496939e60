"""A trial's results in one shape, whichever log they come from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
    """launch and superseded."""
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

    def column(self, *keys: str) -> NDArray[np.float64] | None:
        """Return each row's value of the first of these keys that it has, else NaN. None if no row has one."""
        merged = None
        for key in keys:
            values = self.given.get(key)
            if values is None and self.prefix + key in self.tags:
                points = self.code == self.tags.index(self.prefix + key)
                values = np.full(self.rows.height, np.nan)
                values[self.row[points]] = self.value[points]
            if values is not None:
                merged = values if merged is None else np.where(np.isnan(merged), values, merged)
        return merged

    def number(self, key: str, row: int) -> float | None:
        """Return one row's value, if it has a finite one."""
        column = self.column(key)
        return None if column is None or not np.isfinite(column[row]) else float(column[row])

    def tag(self, *keys: str) -> str | None:
        return next((self.prefix + key for key in keys if self.prefix + key in self.tags), None)

    def other(self, *keys: str) -> dict[int, Any]:
        return {row: value for key in reversed(keys) for row, value in self.others.get(key, {}).items()}


class Reported(NamedTuple):
    """Episodes or evaluation rounds, and for each the row of the result that reported it."""

    rows: list[int]
    values: pl.DataFrame
