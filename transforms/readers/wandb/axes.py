"""Which key is a tag's step. W&B's own `_step` counts calls of `log`, unless the script passed a step."""

import re

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.formats.wandb import KeyPoints

OWN_STEP = "_step"
GLOBAL_STEP = "global_step"

_SECTION = r"(.*[/.])?"
_COUNTERS = {
    r"(train|trainer)/global_step": "update",
    r"(.*/)?global_step": None,
    _SECTION + r"((total_|num_)?(env(ironment)?_?steps?|time_?steps?)|(env_steps|timesteps)_total)": "env_step",
}
"""The keys that may be an axis, the best first, and what they count."""
_LESSER_COUNTERS = {
    _SECTION + r"(global_steps|total_steps?|steps?|frames?)": None,
    _SECTION + r"(episodes?|i_episode|episode_(num|number|idx))": "episode",
    _SECTION + r"(iter|iteration)": "iteration",
    _SECTION + r"(updates?|num_updates|gradient_steps?)": "update",
    _SECTION + r"epoch": "epoch",
}
"""A step that the script passed goes before these."""


def unit_in_name(axis: str) -> str | None:
    units = (_COUNTERS | _LESSER_COUNTERS).items()
    return next((unit for pattern, unit in units if re.fullmatch(pattern, axis, re.IGNORECASE)), None)


def is_global_step(key: str) -> bool:
    return key.rpartition("/")[2] == GLOBAL_STEP


class Axes:
    def __init__(self, points: dict[str, KeyPoints], row_count: int, defined: dict[str, str]) -> None:
        self._points, self._row_count, self._defined = points, row_count, defined
        self._columns: dict[str, NDArray[np.float64]] = {}
        steps = self.column(OWN_STEP)
        self.counts_calls = bool(np.median(np.diff(steps)) <= 1 if row_count > 1 else not steps.any())
        """Whether `_step` goes up by one, so that the script may have passed none."""
        patterns = _COUNTERS | _LESSER_COUNTERS if self.counts_calls else _COUNTERS
        self._counters = [key for pattern in patterns for key in points if re.fullmatch(pattern, key, re.IGNORECASE)]

    def column(self, key: str) -> NDArray[np.float64]:
        """Return a key's value in each row, or NaN."""
        if key not in self._columns:
            self._columns[key] = np.full(self._row_count, np.nan)
            if key in self._points:
                self._columns[key][self._points[key].rows] = self._points[key].values
        return self._columns[key]

    def of(self, tag: str) -> str:
        """Return the key that `define_metric` named, else a counter that was logged with the tag, else `_step`."""
        rows = self._points[tag].rows
        globs = [name for name in self._defined if name.endswith("*") and tag.startswith(name[:-1])]
        named = self._defined.get(tag) or self._defined.get(max(globs, key=len, default=""))
        # Where several folders of event files were copied, each has its own prefix.
        own = [key for key in self._counters if is_global_step(key) and tag.startswith(key.removesuffix(GLOBAL_STEP))]
        for key in filter(None, (named, *sorted(own, key=len, reverse=True))):
            if 2 * len(self._whole_steps(key, rows)) >= len(rows):
                return key
        for key in self._counters:
            steps = self._whole_steps(key, rows)
            # `steps` or `episodes` may also be an episode's length, or the size of an evaluation.
            rises = len(steps) == 1 or (len(steps) > 1 and steps[-1] > steps[0] and (np.diff(steps) >= 0).all())
            if 2 * len(steps) >= len(rows) and rises:
                return key
        return OWN_STEP

    def _whole_steps(self, key: str, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        steps = self.column(key)[rows]
        return np.extract(steps == np.floor(steps), steps)
