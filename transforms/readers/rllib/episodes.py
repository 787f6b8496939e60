"""Single episodes, which only the old API stack logs: as a window of the last hundred in each result."""

from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.readers.rllib.results import Reported, Results

Episode = tuple[float | None, float | None]
"""Reward and length."""


def windows_of(results: Results, scope: str = "") -> dict[int, list[Episode]]:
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


def new_episodes(results: Results) -> Reported | None:
    """Return each episode once: the row that first listed it, and its reward and length."""
    windows = windows_of(results)
    counts = results.column("env_runners/episodes_this_iter", "episodes_this_iter", "env_runners/num_episodes")
    if not windows or counts is None:
        return None
    new = {row: int(counts[row]) for row in windows if 0 <= counts[row] < 2**31}
    last, last_fit = _take(windows, new, at_end=True)
    first, first_fit = _take(windows, new, at_end=False)
    # These sections came after the new episodes had moved to the end of the list.
    is_recent = results.tag("env_runners/episode_len_mean", "sampler_results/episode_len_mean") is not None
    if not (last_fit or first_fit or is_recent) and first != last:
        message = "its lists of episodes do not show which are the new ones, so only their means are read"
        results.file.report("ambiguous", message, severity="warning")
        return None
    taken = first if first_fit > last_fit and not is_recent else last
    rows = [row for row, episodes in taken.items() for _ in episodes]
    schema = {"reward": pl.Float64, "length": pl.Float64}
    frame = pl.DataFrame([episode for episodes in taken.values() for episode in episodes], schema, orient="row")
    _report_missing(results, len(rows))
    return Reported(rows, frame.cast({"length": pl.Int64}, strict=False))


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


def _report_missing(results: Results, found: int) -> None:
    totals = results.column("episodes_total")
    if totals is not None and results.rows["launch"][-1] == 1 and (total := np.fmax.reduce(totals)) > found:
        message = f"lists {found:,} of the {total:,.0f} episodes that it counts; the others' results are not in it"
        results.file.report("missing_episodes", message, severity="info")
