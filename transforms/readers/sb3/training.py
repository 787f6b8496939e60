"""One training's files, made into a run."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from runlake.transforms.kit.isaac_lab import describe_task
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import setting_count
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3 import layout, models, steps, zoo
from runlake.transforms.readers.sb3.episodes import MergedEpisodes, add_episodes, merge
from runlake.transforms.readers.sb3.logs import Logs
from runlake.transforms.readers.sb3.models import Model
from runlake.transforms.readers.sb3.monitors import Monitor, group_trainings, last_time, start_times

CLOCK_SECONDS = 5
"""Slack for writers that round their times or buffer their rows."""


@dataclass(eq=False)
class Training:
    name: str
    monitors: list[Monitor] = field(default_factory=list)
    test_monitors: list[Monitor] = field(default_factory=list)
    logs: Logs = field(default_factory=Logs)
    event_folder: str = ""
    """The name of the event files' folder."""
    models: list[Model] = field(default_factory=list)
    other_models: list[Model] = field(default_factory=list)
    """Those that were saved by a training of which nothing else is left."""
    arguments: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    isaac_params: dict[str, Any] = field(default_factory=dict)

    @property
    def environment(self) -> str | None:
        names = {monitor.environment for monitor in self.monitors or self.test_monitors} - {None}
        return names.pop() if len(names) == 1 else None

    @property
    def files(self) -> list[File]:
        launches = self.logs.events.launches if self.logs.events else []
        return [monitor.file for monitor in self.monitors] + [file for launch in launches for file in launch.files]

    def may_have_saved(self, model: Model) -> bool:
        """Whether the model's `learn` began during this training. True where either has no time."""
        launches = self.logs.events.launches if self.logs.events else []
        starts = start_times(self.monitors) + [launch.started_at for launch in launches if launch.started_at]
        if model.started_at is None or not starts:
            return True
        ends = [monitor.ended_at for monitor in self.monitors] + [launch.ended_at for launch in launches]
        # The last of many short calls of `learn` can begin after the last episode has ended.
        until = math.inf if model.steps_at_start else max(filter(None, ends), default=math.inf)
        return min(starts) - CLOCK_SECONDS <= model.started_at <= until + CLOCK_SECONDS


def make_run(claim: Claim, training: Training) -> Run:
    run = Run(training.name, environment=training.environment, marks=_start_fingerprints(training))
    _add_settings(run, claim, training)
    _infer_from_names(run, claim, training)
    training.logs.add_metrics(run)
    rounds = training.logs.add_evaluations(run)
    models.add_checkpoints(run, claim.location, training.models, training.other_models, rounds)
    count = steps.trainer_count(training.logs.max_step, training.models, run.environment)

    monitors, tests = training.monitors, group_trainings(training.test_monitors)
    if len(tests) == 1 and not monitors and rounds is None and steps.are_the_training(tests[0], count):
        monitors = tests.pop()  # Its name is the experiment's, such as `test_0`.
    if tests and not (monitors or count.highest or training.arguments or run.metrics):
        # No file shows a training, so those that are named as evaluations are the whole run.
        run.mode = "test"
        monitors = tests.pop() if len(tests) == 1 else []
    elif not claim.lone and (count.highest or training.arguments):
        run.mode = "train"
    if run.mode == "test":
        run.inferred.add("mode")

    episodes = merge(monitors)
    _add_times(run, training.logs, monitors, episodes)
    if episodes:
        steps.align(episodes, count, training.models, training.logs.launches, run, zoo.frame_skip(training.config))
        add_episodes(run, episodes)
    for test_episodes in filter(None, map(merge, tests)):
        add_episodes(run, test_episodes, "test")
    steps.set_total_and_status(run, episodes, count)
    return run


def _add_settings(run: Run, claim: Claim, training: Training) -> None:
    readable = [model for model in training.models if model.data]
    latest = max(readable, key=lambda model: (model.started_at or 0, model.steps or 0), default=None)
    if training.arguments or training.config:
        zoo.add_settings(run, claim.location, training.arguments, training.config)
    elif training.isaac_params:
        run.add_settings(training.isaac_params, auxiliary=["env"])
        run.seed, run.step_budget = setting_count(run, "seed"), setting_count(run, "n_timesteps")
    elif latest:
        models.add_settings(run, latest)
    if latest:
        models.add_spaces(run, latest)
    if training.logs.events:
        run.add_settings(training.logs.events.hparams, "hparams")
    run.experiment = training.name
    if training.isaac_params:  # its folders are <task>/<time>
        run.experiment = claim.location.rpartition("/")[0].rpartition("/")[2]
        describe_task(run, run.experiment)


def _infer_from_names(run: Run, claim: Claim, training: Training) -> None:
    """Only names that SB3 or RL Zoo make up say anything."""
    *_, parent, name = ["", *claim.location.split("/")]
    run.infer("algorithm", layout.algorithm_of_event_folder(training.event_folder))
    # RL Zoo's folders are <algorithm>/<environment>_<n>, perhaps with a UUID.
    in_zoo = re.fullmatch(r"(.*)_\d+(_[-0-9a-f]{36})?", name)
    if in_zoo and run.environment and in_zoo[1] == run.environment.replace("/", "-"):
        run.infer("algorithm", known_algorithm(parent))
    algorithm, _, environment = name.partition("-")
    if "benchmark" in parent.lower() and re.search(r"-v\d+$", environment) and len(claim.files) == 1:
        # RL Zoo's benchmark plays a trained agent, and saves the episodes as <algo>-<env>/0.monitor.csv.
        run.infer("algorithm", "RecurrentPPO" if algorithm == "ppo_lstm" else known_algorithm(algorithm))
        run.infer("environment", environment)
        run.mode = "test"
    elif layout.is_evaluation_folder(name) and "test" not in name.lower() and training.monitors:
        run.mode = "test"


def _start_fingerprints(training: Training) -> list[str]:
    """A monitor's start comes first: the environments are made before any other file is written."""
    found = [f"monitor:{start!r}" for start in sorted(start_times(training.monitors))]
    found += training.logs.start_fingerprints
    for monitor in [*training.monitors, *training.test_monitors]:
        if monitor.started_at is None and monitor.seconds.size:
            found.append(f"episode:{monitor.rewards[0]!r}:{monitor.lengths[0]}")
    found += [f"test:{start!r}" for start in start_times(training.test_monitors)]
    if training.arguments:
        found.append(f"zoo:{training.arguments.get('seed')}")
    return found


def _add_times(run: Run, logs: Logs, monitors: list[Monitor], episodes: MergedEpisodes | None) -> None:
    events, starts = logs.events, start_times(monitors)
    duration = last_time(episodes.elapsed) if episodes else None
    ends = [min(starts) + duration] if duration and starts and min(starts) else []
    if events and events.ended_at is not None and events.ended_at >= min(starts, default=0):
        starts += filter(None, [events.started_at])
        ends.append(events.ended_at)
    run.started_at = min(starts, default=None)
    if episodes and episodes.launches is not None and not (events and ends):
        # A launch that appends leaves no time of its start.
        run.latest_possible_end = max(monitor.file.modified for monitor in monitors)
    elif ends:
        run.ended_at = max(ends)
    else:
        run.duration_seconds = duration or (logs.progress.duration_seconds if logs.progress else None)
