"""One training's files, made into a run."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3 import layout, models, steps, zoo
from runlake.transforms.readers.sb3.episodes import Episodes, merge
from runlake.transforms.readers.sb3.logs import Logs
from runlake.transforms.readers.sb3.models import Model
from runlake.transforms.readers.sb3.monitors import Monitor, group_trainings

_SEED_IN_NAME = re.compile(r"(?<![a-z])seed[-_=]?\d+", re.IGNORECASE)


@dataclass(eq=False)
class Training:
    name: str
    monitors: list[Monitor] = field(default_factory=list)
    test_monitors: list[Monitor] = field(default_factory=list)
    logs: Logs = field(default_factory=Logs)
    board: str = ""
    """The name of the event files' folder."""
    models: list[Model] = field(default_factory=list)
    other_models: list[Model] = field(default_factory=list)
    """Those that were saved by a training of which nothing else is left."""
    arguments: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)

    @property
    def environment(self) -> str | None:
        names = {monitor.environment for monitor in self.monitors or self.test_monitors} - {None}
        return names.pop() if len(names) == 1 else None

    @property
    def files(self) -> list[File]:
        launches = self.logs.events.launches if self.logs.events else []
        return [monitor.file for monitor in self.monitors] + [file for launch in launches for file in launch.files]

    @property
    def starts(self) -> list[float]:
        return sorted(monitor.started_at for monitor in self.monitors if monitor.started_at is not None)

    def saved(self, model: Model, slack: float) -> bool:
        """Whether the model's `learn` began during this training. True where either has no time."""
        launches = self.logs.events.launches if self.logs.events else []
        starts = self.starts + [launch.started_at for launch in launches if launch.started_at]
        if model.started_at is None or not starts:
            return True
        ends = [monitor.ended_at for monitor in self.monitors] + [launch.ended_at for launch in launches]
        # The last of many short calls of `learn` can begin after the last episode has ended.
        went_on = bool(model.count("_num_timesteps_at_start"))
        until = math.inf if went_on else max(filter(None, ends), default=math.inf)
        return min(starts) - slack <= model.started_at <= until + slack


def make_run(claim: Claim, training: Training) -> Run:
    run = Run(training.name, environment=training.environment)
    logs = training.logs
    saved = max(
        (model for model in training.models if model.data),
        key=lambda model: (model.started_at or 0, model.count("num_timesteps") or 0),
        default=None,
    )
    _add_settings(run, claim, training, saved)
    _infer_from_names(run, claim, training)
    run.marks = _marks(training)

    logs.add_metrics(run)
    rounds = logs.add_evaluations(run)
    models.add_checkpoints(run, claim.location, training.models, training.other_models, rounds)
    finals = [model for model in training.models if model.is_final(run.environment)]
    final_step = max(filter(None, (model.count("num_timesteps") for model in finals)), default=None)
    saves = [model.count("num_timesteps") for model in training.models]
    counted = max(filter(None, (logs.max_step, *saves)), default=None)

    # Files that are named as evaluations are the whole run where no file shows a training.
    only_tests = not (training.monitors or counted or training.arguments or run.metrics)
    tests = group_trainings(training.test_monitors)
    if only_tests and tests:
        run.mode = "test"
        run.inferred.add("mode")
    elif run.mode == "test" and not claim.lone and (counted or training.arguments):
        run.mode = "train"
        run.inferred.discard("mode")
    own = tests.pop() if only_tests and len(tests) == 1 else training.monitors
    episodes = merge(own)
    _add_times(run, training, own, episodes)
    if episodes:
        _align(episodes, run, training, counted, final_step)
        episodes.add_to(run)
    for group in tests:
        if merged := merge(group):
            merged.add_to(run, "test")
    _add_progress(run, episodes, counted, final_step, bool(finals))
    return run


def _add_settings(run: Run, claim: Claim, training: Training, saved: Model | None) -> None:
    if training.arguments or training.config:
        zoo.add_settings(run, claim.location, training.arguments, training.config)
    elif saved:
        models.add_settings(run, saved)
        run.seed, run.step_budget = saved.count("seed"), saved.count("_total_timesteps")
    if saved:
        models.add_spaces(run, saved)
    if training.logs.events and training.logs.events.hparams:
        run.add_settings(training.logs.events.hparams, "hparams")
    run.experiment = _SEED_IN_NAME.sub("", training.name)


def _infer_from_names(run: Run, claim: Claim, training: Training) -> None:
    """Only names that SB3 or RL Zoo make up say anything."""
    *_, parent, name = ["", *claim.location.split("/")]
    run.infer("algorithm", layout.algorithm_of_board(training.board))
    if run.environment is not None:
        environment = run.environment.replace("/", "-")
        if re.fullmatch(rf"{re.escape(environment)}_\d+(_[-0-9a-f]{{36}})?", name):
            run.infer("algorithm", known_algorithm(parent))
    algorithm, _, environment = name.partition("-")
    if "benchmark" in parent.lower() and re.search(r"-v\d+$", environment) and len(claim.files) == 1:
        # RL Zoo's benchmark plays a trained agent, and saves the episodes as <algo>-<env>/0.monitor.csv.
        run.infer("algorithm", "RecurrentPPO" if algorithm == "ppo_lstm" else known_algorithm(algorithm))
        run.infer("environment", environment)
        run.mode = "test"
    elif layout.is_evaluation_folder(name) and "test" not in name.lower() and training.monitors:
        run.mode = "test"
    if run.mode == "test":
        run.inferred.add("mode")


def _marks(training: Training) -> list[str]:
    """A monitor's start comes first: the environments are made before any other file is written."""
    marks = [f"monitor:{start!r}" for start in training.starts]
    marks += training.logs.marks
    for monitor in [*training.monitors, *training.test_monitors]:
        if monitor.started_at is None and monitor.seconds.size:
            marks.append(f"episode:{monitor.columns['reward'][0]!r}:{monitor.columns['length'][0]}")
    marks += [f"test:{monitor.started_at!r}" for monitor in training.test_monitors if monitor.started_at is not None]
    if training.arguments:
        marks.append(f"zoo:{training.arguments.get('seed')}")
    return marks


def _add_times(run: Run, training: Training, monitors: list[Monitor], episodes: Episodes | None) -> None:
    events = training.logs.events
    starts = [monitor.started_at for monitor in monitors if monitor.started_at is not None]
    ends = [episodes.started_at + episodes.duration] if episodes and episodes.started_at and episodes.duration else []
    if events and events.ended_at is not None and events.ended_at >= min(starts, default=0):
        starts += filter(None, [events.started_at])
        ends.append(events.ended_at)
    run.started_at = min(starts, default=None)
    appended = episodes is not None and episodes.launches is not None
    run.ended_at = max(ends, default=None) if events or not appended else None
    if run.ended_at is None and appended:
        run.latest_possible_end = max(monitor.file.modified for monitor in monitors)
    elif run.ended_at is None:
        run.duration_seconds = (episodes.duration if episodes else None) or training.logs.duration


def _align(episodes: Episodes, run: Run, training: Training, counted: int | None, final_step: int | None) -> None:
    # A model whose `learn` began before the first episode ended says at which step the monitor came in.
    first_end = (episodes.started_at or math.nan) + episodes.elapsed[0]
    began = [
        model.count("_num_timesteps_at_start")
        for model in training.models
        if (episodes.started_at or math.inf) <= (model.started_at or 0) <= first_end
    ]
    began_at_step = max(filter(None, began), default=0)
    monitored = counted - began_at_step if counted else None
    steps.count_frames_as_steps(episodes, run.environment, zoo.frame_skip(training.config), monitored)
    steps.follow_launches(episodes, training.logs.launches, began_at_step)
    steps.compare_with_trainer(episodes, counted, final_step is not None)


def _add_progress(
    run: Run, episodes: Episodes | None, counted: int | None, final_step: int | None, saved: bool
) -> None:
    """Set the steps taken and the status. `saved` says that there is a final model, which Ctrl-C leaves too."""
    summed = episodes.total if episodes else 0
    estimated = episodes is not None and episodes.estimated_from < len(episodes.steps)
    if counted and (counted >= summed or final_step == counted or (estimated and summed > 1.1 * counted)):
        run.total_steps = counted
    elif episodes:
        run.total_steps, run.total_steps_estimated = summed, estimated
    if not run.step_budget or run.total_steps is None:
        return
    if run.total_steps >= run.step_budget:
        run.status = "finished"
    elif final_step is not None:
        run.status = "stopped"
    elif episodes and run.total_steps + episodes.unfinished >= 0.99 * run.step_budget:
        run.status = "finished" if saved else "unknown"
    elif episodes or not saved:
        run.status = "stopped"
