"""Bringing the running sum of episode lengths in line with the trainer's own count of steps."""

import re

import numpy as np

from runlake.transforms.kit.events import Launch
from runlake.transforms.readers.sb3.episodes import Episodes

_ATARI = re.compile(r"NoFrameskip-v\d$|Deterministic-v\d$|^ALE/")
_ATARI_SKIP = 4


def count_frames_as_steps(episodes: Episodes, environment: str | None, skip: int | None, counted: int | None) -> None:
    """Divide the steps by the frame skip on Atari, where the monitor counts frames and the trainer does not.

    `skip` is what the settings say, and `counted` the highest step that the trainer logged.
    """
    if skip is None and environment and _ATARI.search(environment):
        if counted:
            skip = _ATARI_SKIP if episodes.total > 2 * counted else 1
        elif "NoFrameskip" in environment:
            skip = _ATARI_SKIP
        else:
            episodes.doubt("Atari lengths may count skipped frames, and no file here says whether they do", "info")
    if skip is not None and skip > 1:
        episodes.steps //= skip
        episodes.unfinished //= skip
        episodes.doubt(f"Atari lengths count frames, so steps are taken to be their sum divided by {skip}", "info")


def follow_launches(episodes: Episodes, launches: list[Launch], began_at_step: int | None) -> None:
    """Give each episode the launch of the event files in which it ended, and that launch's steps.

    `began_at_step` is the step from which a saved model says that the monitored training went on.
    """
    if episodes.launches is not None:
        return
    if began_at_step:
        episodes.steps += began_at_step
    begun = [launch for launch in launches if launch.spans and launch.started_at is not None]
    if len(begun) < 2 or episodes.started_at is None:
        return
    monitored = [launch for launch in begun if (launch.ended_at or 0) >= episodes.started_at] or begun[-1:]
    times = np.fmax.accumulate(np.nan_to_num(episodes.elapsed)) + episodes.started_at
    edges = [0, *np.searchsorted(times, [launch.started_at or 0 for launch in monitored[1:]]).tolist(), len(times)]
    episodes.launches = np.ones(len(times), np.int64)
    episodes.superseded = np.zeros(len(times), np.bool_)
    for launch, start, end in zip(monitored, edges, edges[1:], strict=False):
        episodes.launches[start:end] = launch.number
        episodes.superseded[start:end] = launch.verdict.lost
        if start and not launch.verdict.resumed:
            episodes.steps[start:] -= episodes.steps[start - 1]
    first = monitored[0]
    if first.verdict.resumed and not began_at_step:
        span = max(first.spans.values(), key=lambda span: span.points)
        interval = (span.high - span.low) // max(span.points - 1, 1)
        episodes.steps += max((first.first_step or 0) - interval, 0)
        episodes.doubt("a resumed training began this file anew; its first step is taken from the event files", "info")


def compare_with_trainer(episodes: Episodes, counted: int | None, is_final: bool) -> None:
    """Doubt the steps if they are far from the trainer's own count, which may lag behind unless it `is_final`."""
    if not counted:
        return
    total = episodes.total
    short = counted - total > episodes.unfinished + counted / 10
    if short or total > (1.1 if is_final else 3) * counted + episodes.unfinished:
        episodes.doubt(
            f"the episodes add up to {total:,} steps and the trainer counted {counted:,}: the monitor files hold "
            + ("only a part of the training" if short else "skipped frames, or episodes that were no part of it")
        )
