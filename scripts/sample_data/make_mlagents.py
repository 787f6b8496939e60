"""Write data/ml-agents-synthetic: ML-Agents' own bookkeeping, fed with seeded random episodes instead of Unity.

Nothing is trained. `RLTrainer` decides when to summarise and checkpoint, and ML-Agents' writers make every file.
"""

import math
import multiprocessing
import os
import random
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mlagents.trainers
import mlagents_envs
import numpy as np
import torch
import yaml
from common import DATA, publish, scratch
from mlagents.plugins.stats_writer import get_default_stats_writers
from mlagents.trainers import learn
from mlagents.trainers.environment_parameter_manager import EnvironmentParameterManager
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.stats import StatsReporter
from mlagents.trainers.trainer.rl_trainer import RLTrainer
from mlagents.trainers.training_status import GlobalTrainingStatus, StatusType
from mlagents_envs import timers

FIRST_LAUNCH_TIME = 1_796_112_000  # 2026-12-01 08:00 UTC
SECONDS_PER_STEP = {"ppo": 0.0012, "sac": 0.0045}


@dataclass(frozen=True)
class LogisticCurve:
    """A logistic learning curve from `low` to `high`, half-way at `midpoint` steps."""

    low: float
    high: float
    midpoint: float
    noise: float
    first_length: int
    last_length: int


@dataclass(frozen=True)
class TrainerCall:
    """One call of mlagents-learn."""

    run_id: str
    config: dict[str, Any]
    curves: dict[str, LogisticCurve]
    flags: list[str] = field(default_factory=list)
    start_step: int = 0
    killed_at_step: int | None = None


class SimulatedClock:
    """Simulated time, so that a run seems to take as long as a real one."""

    def __init__(self, start: float) -> None:
        self.now = start

    def __call__(self) -> float:
        return self.now


class NamesOnlySaver:
    """Names checkpoints as TorchModelSaver does, and writes no weights."""

    def __init__(self, model_path: str) -> None:
        self.model_path = model_path

    def save_checkpoint(self, behavior: str, step: int) -> tuple[str, list[str]]:
        stem = os.path.join(self.model_path, f"{behavior}-{step}")
        return f"{stem}.onnx", [f"{stem}.pt"]

    def copy_final_model(self, source: str) -> None:
        pass


class SyntheticTrainer(RLTrainer):
    """An RLTrainer whose episodes and losses are drawn from a curve."""

    def __init__(
        self, behavior: str, settings: TrainerSettings, path: str, curve: LogisticCurve, step: int, rng: random.Random
    ) -> None:
        super().__init__(behavior, settings, True, False, os.path.join(path, behavior), 100)
        self.policies[behavior] = None
        self.curve = curve
        self.rng = rng
        self._step = self.last_update_step = step
        self.midpoint = curve.midpoint * rng.uniform(0.8, 1.2)
        self.ceiling = rng.uniform(0.88, 0.99)
        self.elo = 1200.0

    @staticmethod
    def create_model_saver(trainer_settings: TrainerSettings, model_path: str, load: bool) -> NamesOnlySaver:
        return NamesOnlySaver(model_path)

    def _unused(self, *args: Any) -> None:
        raise NotImplementedError

    add_policy = create_optimizer = create_policy = _unused

    @property
    def skill(self) -> float:
        return self.ceiling / (1 + math.exp(-5 * (self._step / self.midpoint - 1)))

    def play_episode(self) -> int:
        """Report one episode and return its length."""
        curve, add = self.curve, self.stats_reporter.add_stat
        spread = curve.noise * (0.1 + math.sqrt(self.skill * (1 - self.skill)))
        quality = min(1.0, max(0.0, self.rng.gauss(self.skill, spread)))
        length = round(curve.first_length + quality * (curve.last_length - curve.first_length))
        reward = curve.low + quality * (curve.high - curve.low)
        self._process_trajectory(SimpleNamespace(steps=range(length), behavior_id=self.brain_name))
        if self.trainer_settings.self_play:
            # The opponent is a recent copy of the learner, so wins barely outnumber losses while ELO climbs.
            reward = 1.0 if self.rng.random() < 0.51 + 0.2 * self.skill * (1 - self.skill) else -1.0
            self.elo += reward / 2
            add("Self-play/ELO", self.elo)
            GlobalTrainingStatus.set_parameter_state(self.brain_name, StatusType.ELO, self.elo)
        value_tag = "Value Estimate" if self.trainer_settings.trainer_type == "ppo" else "Value"
        add("Policy/Entropy", 1.42 - 0.5 * self.skill + self.rng.gauss(0, 0.02))
        add("Environment/Episode Length", length - 1)
        add(f"Policy/Extrinsic {value_tag}", reward * min(1.0, 100 / length))
        add("Policy/Extrinsic Reward", reward)
        self.collected_rewards["environment"]["agent"] = reward
        self._update_end_episode_stats("agent", None)
        if self._is_ready_update():
            with timers.hierarchical_timer("_update_policy"):
                self._update_policy()
        return length

    def _process_trajectory(self, trajectory: Any) -> None:
        super()._process_trajectory(trajectory)

    def _is_ready_update(self) -> bool:
        settings = self.trainer_settings
        return settings.trainer_type == "sac" or (
            self._step - self.last_update_step > settings.hyperparameters.buffer_size
        )

    def _update_policy(self) -> bool:
        # SAC updates all the time, which is why its checkpoints have no reward.
        self.cumulative_returns_since_policy_update.clear()
        self.last_update_step = self._step
        settings = self.trainer_settings.hyperparameters
        remaining = max(0.0, 1 - self._step / self.get_max_steps)
        error = (0.05 + self.skill * (1 - self.skill)) * self.rng.lognormvariate(0, 0.2)
        stats = {"Losses/Policy Loss": 0.07 * self.rng.lognormvariate(0, 0.1), "Losses/Value Loss": error}
        if self.trainer_settings.trainer_type == "ppo":
            stats["Policy/Learning Rate"] = settings.learning_rate * remaining
            stats["Policy/Epsilon"] = 0.1 + (settings.epsilon - 0.1) * remaining
            stats["Policy/Beta"] = 1e-5 + (settings.beta - 1e-5) * remaining
        else:
            stats["Losses/Policy Loss"] -= 10 * self.skill
            stats["Losses/Q1 Loss"] = error * self.rng.uniform(1.8, 2.2)
            stats["Losses/Q2 Loss"] = error * self.rng.uniform(1.8, 2.2)
            stats["Policy/Continuous Entropy Coeff"] = 0.01 + 0.5 * (1 - self.skill) ** 2
            stats["Policy/Learning Rate"] = settings.learning_rate
        for tag, value in stats.items():
            self.stats_reporter.add_stat(tag, value)
        return True


def run_launch(launch: TrainerCall, number: int) -> None:
    """Follow `mlagents.trainers.learn.run_training`. ML-Agents keeps global state, so this needs its own process."""
    clock = SimulatedClock(FIRST_LAUNCH_TIME + 3600 * number)
    time.time = time.perf_counter = clock
    Path("config.yaml").write_text(yaml.safe_dump(launch.config))
    sys.argv = ["mlagents-learn", "config.yaml", f"--run-id={launch.run_id}", *launch.flags]
    options = learn.parse_command_line()
    timers.reset_timers()
    timers.add_metadata("mlagents_version", mlagents.trainers.__version__)
    timers.add_metadata("mlagents_envs_version", mlagents_envs.__version__)
    timers.add_metadata("pytorch_version", torch.__version__)
    timers.add_metadata("numpy_version", np.__version__)
    paths = options.checkpoint_settings
    os.makedirs(paths.run_logs_dir, exist_ok=True)
    if paths.resume:
        GlobalTrainingStatus.load_state(os.path.join(paths.run_logs_dir, learn.TRAINING_STATUS_FILE_NAME))
    writers = get_default_stats_writers(options)
    for writer in writers:
        StatsReporter.add_writer(writer)
    parameters = EnvironmentParameterManager(options.environment_parameters, number, restore=paths.resume)
    trainers = {
        name: SyntheticTrainer(
            name,
            options.behaviors[name],
            paths.write_path,
            curve,
            launch.start_step,
            random.Random(f"{launch.run_id}/{name}"),
        )
        for name, curve in launch.curves.items()
    }
    with timers.hierarchical_timer("TrainerController.start_learning"):
        while active := [trainer for trainer in trainers.values() if trainer.should_still_train]:
            trainer = min(active, key=lambda candidate: candidate.get_step)
            if launch.killed_at_step is not None and trainer.get_step >= launch.killed_at_step:
                break
            for name, lesson in parameters.get_current_lesson_number().items():
                trainer.stats_reporter.set_stat(f"Environment/Lesson Number/{name}", lesson)
            clock.now += trainer.play_episode() * SECONDS_PER_STEP[trainer.trainer_settings.trainer_type]
            parameters.update_lessons(
                {name: each.get_step for name, each in trainers.items()},
                {name: each.get_max_steps for name, each in trainers.items()},
                {name: list(each.reward_buffer) for name, each in trainers.items()},
            )
    for summary_writer in writers[0].summary_writers.values():
        summary_writer.close()
    if launch.killed_at_step is not None:
        return
    for trainer in trainers.values():
        trainer.save_model()
    learn.write_run_options(paths.write_path, options)
    learn.write_timing_tree(paths.run_logs_dir)
    learn.write_training_status(paths.run_logs_dir)


def behavior(trainer_type: str, **extra: Any) -> dict[str, Any]:
    """The trainer settings of one behavior."""
    return {
        "trainer_type": trainer_type,
        "hyperparameters": {"batch_size": 64, "buffer_size": 12_000 if trainer_type == "ppo" else 200_000},
        "max_steps": 500_000,
        "summary_freq": 20_000,
        "checkpoint_interval": 50_000,
        "time_horizon": 1000,
        **extra,
    }


def curriculum(behavior_name: str, values: list[float]) -> dict[str, Any]:
    """Lessons that end at even fractions of the behavior's step budget."""
    lessons: list[dict[str, Any]] = [{"name": f"Lesson{index}", "value": value} for index, value in enumerate(values)]
    for index, lesson in enumerate(lessons[:-1], start=1):
        lesson["completion_criteria"] = {
            "measure": "progress",
            "behavior": behavior_name,
            "min_lesson_length": 100,
            "threshold": index / len(values),
        }
    return {"curriculum": lessons}


def launches() -> list[TrainerCall]:
    """Every launch of the sample, in the order of their simulated start times."""
    repeats = [
        TrainerCall(
            f"ball-{algorithm}-{seed}",
            {"behaviors": {"SyntheticBall": behavior(algorithm)}},
            {"SyntheticBall": LogisticCurve(1, 100, midpoint, 0.4, 20, 1000)},
            [f"--seed={seed}"],
        )
        for algorithm, midpoint in (("ppo", 150_000), ("sac", 80_000))
        for seed in (1, 2, 3)
    ]
    push = {"behaviors": {"SyntheticPush": behavior("ppo", checkpoint_interval=100_000)}}
    push_curves = {"SyntheticPush": LogisticCurve(-1, 5, 220_000, 0.5, 600, 40)}
    walls = {
        "behaviors": {"SyntheticBigWall": behavior("ppo"), "SyntheticSmallWall": behavior("ppo", max_steps=300_000)},
        "environment_parameters": {
            "big_wall_height": curriculum("SyntheticBigWall", [0.0, 4.0, 6.0, 8.0]),
            "small_wall_height": curriculum("SyntheticSmallWall", [1.5, 4.0]),
        },
    }
    wall_curves = {
        "SyntheticBigWall": LogisticCurve(-1, 1, 240_000, 0.5, 200, 30),
        "SyntheticSmallWall": LogisticCurve(-1, 1, 90_000, 0.5, 200, 20),
    }
    tennis = {"behaviors": {"SyntheticTennis": behavior("ppo", self_play={"save_steps": 20_000, "window": 10})}}
    return [
        *repeats,
        TrainerCall("push-resumed", push, push_curves, killed_at_step=265_000),
        TrainerCall("push-resumed", push, push_curves, ["--resume"], start_step=199_900),
        TrainerCall("walls-curriculum", walls, wall_curves),
        TrainerCall("tennis-self-play", tennis, {"SyntheticTennis": LogisticCurve(-1, 1, 250_000, 0.5, 15, 120)}),
    ]


def main() -> None:
    with scratch() as folder:
        for number, launch in enumerate(launches()):
            process = multiprocessing.get_context("fork").Process(target=run_launch, args=(launch, number))
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(f"{launch.run_id} failed")
        publish(folder / "results", DATA / "ml-agents-synthetic" / "results", stand_ins=False)


if __name__ == "__main__":
    main()
