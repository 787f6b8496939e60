"""A run's metrics, episodes, evaluations and steps, from its log and what the tags mean."""

import polars as pl

from runlake.transforms.formats.columns import frame_of
from runlake.transforms.kit.logs import Log
from runlake.transforms.kit.settings import setting_count, whole_number, whole_numbers
from runlake.transforms.kit.tags import Tags
from runlake.transforms.model.run import Run, StepScale


def add_results(run: Run, log: Log, tags: Tags) -> None:
    """Add all that the log holds to a run that has its settings and checkpoints."""
    log.add_to(run, tags.step_unit)
    run.reward_tag = log.find(*tags.mean_reward)
    if log.find(*tags.rewardless) and not log.find(*tags.rewards):
        run.add_attribute("training", "has_reward", False)
    _add_episodes(run, log, tags)
    _add_evaluations(run, log, tags)
    _count_steps(run, log, tags)


def _add_episodes(run: Run, log: Log, tags: Tags) -> None:
    for choice in tags.episodes:
        if reward := log.find(choice.reward):
            columns = _reward_columns(log, reward)
            steps, unit = columns.pop("step"), tags.step_unit(reward)
            if unit == "episode":
                columns["logged_episode"] = steps
            elif (env_steps := _env_steps(run, tags, steps, unit)) is not None:
                columns["env_step"] = env_steps
            if "logged_at" in columns:
                columns["ended_at"] = columns.pop("logged_at")
            if length := log.find(choice.length):
                columns["length"] = whole_numbers(log.beside(reward, length))
            run.add_episodes(_as_frame(columns))
            return


def _add_evaluations(run: Run, log: Log, tags: Tags) -> None:
    for choice in tags.evaluations:
        if reward := log.find(choice.reward):
            columns, unit = _reward_columns(log, reward), tags.step_unit(reward)
            if (env_steps := _env_steps(run, tags, columns["step"], unit)) is not None:
                columns["env_step"] = env_steps
            if spread := log.find(choice.reward_std):
                columns["reward_std"] = log.beside(reward, spread)
            if counts := log.find(choice.episode_count):
                columns["episode_count"] = whole_numbers(log.beside(reward, counts))
            count = setting_count(run, choice.episode_count_setting) if choice.episode_count_setting else None
            run.add_evaluations(_as_frame(columns), step_unit=unit, episode_count=count)
            return


def _count_steps(run: Run, log: Log, tags: Tags) -> None:
    """Set the total of environment steps, and those of checkpoints that are numbered in another unit."""

    def last_step(unit: str) -> int | None:
        return log.last_step([tag for tag in log.tags if tags.step_unit(tag) == unit])

    run.total_steps = last_step("env_step")
    if tags.step_size and (size := tags.step_size.in_run(run)):
        unit, ahead = tags.step_size.unit, tags.step_size.from_zero
        run.step_scale = StepScale(unit, size, int(ahead))
        if estimated := tags.step_size.estimated:
            run.inferred.add("step_size")
        if run.total_steps is None and (last := last_step(unit)) is not None:
            run.total_steps, run.total_steps_estimated = whole_number((last + ahead) * size), estimated
        for checkpoint in run.checkpoints:
            if checkpoint.step is not None and checkpoint.step_unit == unit:
                checkpoint.env_step = whole_number((checkpoint.step + ahead) * size)
                checkpoint.env_step_estimated = estimated


def _as_frame(columns: dict[str, pl.Series]) -> pl.DataFrame:
    return frame_of(column.alias(name) for name, column in columns.items())


def _reward_columns(log: Log, tag: str) -> dict[str, pl.Series]:
    columns = log.series(tag).to_dict()
    columns["reward"] = columns.pop("value")
    if "logged_at" in columns and "elapsed_seconds" not in columns:
        columns["elapsed_seconds"] = columns["logged_at"] - (log.started_at or 0)
    return columns


def _env_steps(run: Run, tags: Tags, steps: pl.Series, unit: str | None) -> pl.Series | None:
    if unit == "env_step":
        return steps
    if tags.step_size and tags.step_size.unit == unit and (size := tags.step_size.in_run(run)):
        # As floats, a product past 64 bits becomes NULL and does not wrap around.
        return whole_numbers((steps.cast(pl.Float64) + int(tags.step_size.from_zero)) * size)
    return None
