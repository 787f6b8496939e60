"""rsl_rl, as Isaac Lab, legged_gym and Genesis use it. Every reward is a mean, and a step is an iteration from 0."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FactKeys
from runlake.transforms.kit.isaac_lab import NUM_ENVS, IsaacLabReader, describe_start, describe_task
from runlake.transforms.kit.logs import EventFiles, Log
from runlake.transforms.kit.settings import setting_count, setting_text, whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import StepSize, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

_RATE = ("Perf/total_fps", "Performance/steps_per_second")
_COLLECTING = ("Perf/collection time", "Perf/collection_time", "Performance/collection_time")
_LEARNING = ("Perf/learning_time", "Performance/learning_time")
_SIZE = StepSize("iteration", ["num_steps_per_env", NUM_ENVS], from_zero=True)
_TIMED_FOLDER = re.compile(r"/([^/]+)/(?:\d{4}-\d\d-\d\d|[A-Z][a-z]{2}\d\d)_\d\d-\d\d-\d\d[^/]*$", re.ASCII)
"""`<experiment>/<time>`, as Isaac Lab and legged_gym write it."""


class RslRlReader(IsaacLabReader):
    name = "rsl-rl"
    looks_for = "event files with rsl_rl's speed tags, and Isaac Lab's params/"
    log = EventFiles(list(zip(_RATE, _LEARNING, strict=True)))
    own_words = (b"num_steps_per_env:", b"max_iterations:")
    tags = Tags(
        step_units={".*/time": "second", ".*": "iteration"},
        step_size=_SIZE,
        mean_reward=["Train/mean_reward", "Training/mean_reward"],
    )
    incidental = r"save_interval|logger|(wandb|neptune)_.*|load_run|load_checkpoint|upload_model"
    auxiliary = ("env", "rnd_cfg")
    parameters = (
        ("algorithm.value_loss_coef", "value_coefficient"),
        ("algorithm.num_learning_epochs", "update_epochs"),
    )
    facts = FactKeys(algorithm=["algorithm.class_name"], experiment=["experiment_name"], seed=["seed"])
    checkpoints = r"model_(\d+)\.pt"
    checkpoint_unit = "iteration"

    @property
    def in_trackers(self) -> list[Tracked]:
        signatures = [*zip(_RATE, _LEARNING, strict=True), ("runner_cfg.num_steps_per_env",)]
        return [Tracked(signatures, self.tags_of, self.facts, self.incidental, _complete_tracked, _as_saved)]

    def tags_of(self, run: Run, log: Log) -> Tags:
        stated, estimate = _SIZE.in_run(run), _estimated_size(log)
        if stated:
            gpus = round((estimate or 0) / stated)  # the settings count the environments of one
            estimate = gpus * stated if gpus > 1 else None
        size = replace(_SIZE, factors=[estimate], estimated=True) if estimate else _SIZE
        return replace(self.tags, step_size=size)

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        folders = _TIMED_FOLDER.search(claim.location)
        describe_task(run, run.experiment or (folders and folders[1]))
        run.algorithm = run.algorithm and re.split("[:.]", run.algorithm)[-1]  # a class may come with its module
        run.infer("algorithm", "PPO" if log.find("Loss/surrogate") else None)
        counted = [launch.spans for launch in log.launches if launch.counts]
        spans = [own[tag] for own in counted for tag in _RATE if tag in own]
        if not spans:
            return
        first, last = min(span.low for span in spans), spans[-1].high
        # It is a pattern, and the last folder that matches is loaded. So only a plain name tells which that was.
        loaded = setting_text(run, "load_run") if setting_text(run, "resume") == "true" else None
        describe_start(run, first, last, loaded if re.fullmatch(r"[\w.-]+", loaded or "") else None)
        if loaded and not first:
            run.add_attribute("launch", "warm_start", run.parent or True)

        for save in run.checkpoints:
            if save.step == last + 1:  # version 1 numbers its last save by the count of iterations
                save.env_step = run.total_steps
        if iterations := setting_count(run, "max_iterations"):
            end = first + iterations  # a resume does that many more
            run.step_budget = whole_number(end * run.step_scale.size) if run.step_scale else None
            for save in run.checkpoints:
                save.is_final = save.step in (end - 1, end)
            is_saved = any(save.is_final for save in run.checkpoints)
            run.status = "finished" if is_saved else status_from(last + 1, end)


def _as_saved(settings: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A tracker gets the two files of `params/` as sections, beside copies of their parts."""
    agent = settings.get("runner_cfg") or settings.get("train_cfg")
    if not isinstance(agent, dict):
        return settings
    others = {key: value for key, value in settings.items() if not str(key).endswith("_cfg")}
    return others | agent | ({"env": settings["env_cfg"]} if "env_cfg" in settings else {})


def _complete_tracked(run: Run, log: Log) -> None:
    describe_task(run, run.experiment)
    run.infer("algorithm", "PPO" if log.find("Loss/surrogate") else None)
    steps = log.series(rate)["step"].drop_nulls() if (rate := log.find(*_RATE)) else pl.Series()
    if len(steps) and (iterations := setting_count(run, "max_iterations")):
        end = steps[0] + iterations
        run.step_budget = whole_number(end * run.step_scale.size) if run.step_scale else None
        run.status = status_from(steps[-1] + 1, end)


def _estimated_size(log: Log) -> int | None:
    """Return the steps of an iteration as its rate times its seconds. Rates are rounded down, so take the highest."""
    rate, collecting, learning = (log.find(*tags) for tags in (_RATE, _COLLECTING, _LEARNING))
    if not (rate and collecting and learning):
        return None
    points = log.series(rate)
    sizes = (points["value"] * (log.beside(rate, collecting) + log.beside(rate, learning))).filter(
        ~points["superseded"]
    )
    sizes = sizes.filter(sizes.is_finite())
    usual = sizes.median()
    highest = sizes.filter(sizes <= 1.01 * usual).max() if isinstance(usual, float) else None
    return whole_number(round(highest)) if isinstance(highest, float) else None


READER = RslRlReader()
