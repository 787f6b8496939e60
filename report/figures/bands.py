"""The spread that is drawn around a mean over runs."""

from collections.abc import Iterable

import numpy as np

from runlake.report.curves import Numbers

FEWEST_FOR_INTERVAL = 5
"""The t interval of two runs is 13 times as tall as their range, and that of three runs 2.5 times."""
MEANINGS = {
    "ci": "95% Student t interval",
    "se": "one standard error",
    "sd": "one standard deviation",
    "range": "lowest to highest run",
}


def default_band(group_sizes: Iterable[int], tolerated: float = 0) -> str:
    """One figure has one kind of band: the interval, unless means have too few runs for a readable one.

    `tolerated` is the share of the means that may have too few, if the caller draws no band for those.
    """
    several = [size for size in group_sizes if size > 1]
    if not several:
        return "none"
    too_few = sum(size < FEWEST_FOR_INTERVAL for size in several)
    return "ci" if too_few <= tolerated * len(several) else "range"


def band_opacity(count: int) -> float:
    """More than four bands in a panel get fainter, or together they would hide the lines."""
    return max(0.05, 0.64 / max(count, 4))


def band_ends(
    band: str, mean: Numbers, counts: Numbers, deviation: Numbers, margin: Numbers, lowest: Numbers, highest: Numbers
) -> tuple[Numbers, Numbers]:
    """Return the lower and upper ends, which are NaN for one run."""
    if band == "range":
        return np.where(counts > 1, lowest, np.nan), np.where(counts > 1, highest, np.nan)
    reach = {"ci": margin, "se": deviation / np.sqrt(counts), "sd": deviation, "none": mean * np.nan}[band]
    return mean - reach, mean + reach
