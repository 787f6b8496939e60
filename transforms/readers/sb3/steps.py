"""A run's steps: the running sum of episode lengths, brought in line with the trainer's own count."""

import re
from typing import NamedTuple

import numpy as np

from runlake.transforms.kit.events import Launch
from runlake.transforms.kit.status import status_from
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.episodes import MergedEpisodes
from runlake.transforms.readers.sb3.models import Model
from runlake.transforms.readers.sb3.monitors import Monitor

_ATARI = re.compile(r"NoFrameskip-v\d$|Deterministic-v\d$|^ALE/")
_ATARI_SKIP = 4


class TrainerCount(NamedTuple):
    highest: int | None
    """The highest step in the logs and models. Without a `final` one, the training may have gone further."""
    final: int | None
    has_final_model: bool
    """Ctrl-C leaves one too, and a damaged one tells no step."""


def trainer_count(logged: int | None, models: list[Model], environment: str | None) -> TrainerCount:
    finals = [model.steps for model in models if model.is_final(environment)]
    highest = max(filter(None, (logged, *(model.steps for model in models))), default=None)
    return TrainerCount(highest, max(filter(None, finals), default=None), bool(finals))


def align(
    episodes: MergedEpisodes,
    count: TrainerCount,
    models: list[Model],
    launches: list[Launch],
    run: Run,
    skip: int | None,
) -> None:
    # A model whose `learn` began before the first episode ended says at which step the monitor came in.
    began_at_step = 0
    for model in models:
        if episodes.started_at and 0 <= (model.started_at or 0) - episodes.started_at <= episodes.elapsed[0]:
            began_at_step = max(began_at_step, model.steps_at_start or 0)
    monitored = count.highest - began_at_step if count.highest else None
    _count_frames_as_steps(episodes, run.environment, skip, monitored)
    if episodes.launches is None:
        episodes.steps += began_at_step
        _follow_launches(episodes, launches, start_is_known=began_at_step > 0)
    if count.highest:
        _compare_with_trainer(episodes, count.highest, is_final=count.final is not None)


def are_the_training(monitors: list[Monitor], count: TrainerCount) -> bool:
    """Whether episodes add up to the trainer's own count of steps, as those of an evaluation hardly would."""
    total = sum(float(np.nansum(monitor.lengths)) for monitor in monitors)
    return count.highest is not None and abs(total - count.highest) <= 0.05 * count.highest


def _count_frames_as_steps(
    episodes: MergedEpisodes, environment: str | None, skip: int | None, counted: int | None
) -> None:
    """Divide the steps by the frame skip, where the monitor counts frames and the trainer does not.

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
        episodes.doubt(f"lengths count frames, so steps are taken to be their sum divided by {skip}", "info")


def _follow_launches(episodes: MergedEpisodes, launches: list[Launch], start_is_known: bool) -> None:
    """Give each episode the launch of the event files in which it ended, and that launch's steps."""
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
    if first.verdict.resumed and not start_is_known:
        span = max(first.spans.values(), key=lambda span: span.points)
        interval = (span.high - span.low) // max(span.points - 1, 1)
        episodes.steps += max((first.first_step or 0) - interval, 0)
        episodes.doubt("a resumed training began this file anew; its first step is taken from the event files", "info")


def _compare_with_trainer(episodes: MergedEpisodes, counted: int, is_final: bool) -> None:
    """Doubt the steps if they are far from the trainer's own count, which may lag behind unless it `is_final`."""
    total = episodes.total
    said = f"the episodes add up to {total:,} steps and the trainer counted {counted:,}: the monitor files hold"
    if counted - total > episodes.unfinished + counted / 10:
        episodes.doubt(f"{said} only a part of the training")
    elif total > (1.1 if is_final else 3) * counted + episodes.unfinished:
        episodes.doubt(f"{said} skipped frames, or episodes that were no part of it")


def set_total_and_status(run: Run, episodes: MergedEpisodes | None, count: TrainerCount) -> None:
    counted, summed = count.highest, episodes.total if episodes else 0
    estimated = episodes is not None and episodes.estimated_from < len(episodes.steps)
    if counted and (counted >= summed or counted == count.final or (estimated and summed > 1.1 * counted)):
        run.total_steps = counted
    elif episodes:
        run.total_steps, run.total_steps_estimated = summed, estimated
    run.status = status_from(run.total_steps, run.step_budget)
    if run.status == "stopped" and count.final is None:
        # With no final count, the steps that are missing may be those of episodes that never ended.
        if episodes and status_from(run.total_steps, 0.99 * (run.step_budget or 0), episodes.unfinished) == "finished":
            run.status = "finished" if count.has_final_model else "unknown"
        elif count.has_final_model and not episodes:
            run.status = "unknown"
