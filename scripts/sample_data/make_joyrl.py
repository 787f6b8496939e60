"""Train with JoyRL on CartPole-v1: `sample` writes data/joyrl, `fixture` the joyrl test fixture.

JoyRL makes several Ray calls per environment step, which is too slow for nine runs on a small machine. For the sample
its actors are therefore plain objects in one process, with their own threads; the fixture runs on real Ray.
"""

import argparse
import csv
import os
import queue
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import yaml
from common import DATA, FIXTURES, publish, record_expected, scratch, start_local_ray

SEEDS = (1, 2, 3)
LAYERS = [{"layer_type": "linear", "layer_size": [64], "activation": "relu"} for _ in range(2)]
Q_LEARNING = {
    "batch_size": 64,
    "buffer_type": "REPLAY_QUE",
    "epsilon_decay": 1000,
    "gamma": 0.99,
    "lr": 0.002,
    "merge_layers": LAYERS,
    "target_update": 25,
}
PPO = {
    "buffer_type": "ONPOLICY_QUE",
    "critic_loss_coef": 0.5,
    "k_epochs": 8,
    "lr": 0.001,
    "merge_layers": LAYERS,
    "mini_batch_normalize": True,
    "sgd_batch_size": 64,
}
# Not DoubleDQN: in JoyRL 0.6.8 it gives the same episodes as DQN, seed for seed.
ALGORITHMS = {"DQN": Q_LEARNING, "DuelingDQN": Q_LEARNING, "PPO": PPO}


def config(algorithm: str, seed: int, **general: Any) -> dict[str, Any]:
    """A JoyRL configuration. The Q-learners update every 4 steps and PPO every 256, hence the two cadences."""
    cadence = {"model_save_fre": 200, "policy_summary_fre": 50, "exps_trucation_size": 4}
    if algorithm == "PPO":
        cadence = {
            "model_save_fre": 2,
            "policy_summary_fre": 2,
            "exps_trucation_size": 256,
            "exps_trucation_size_input_only": True,
        }
    return {
        "general_cfg": {
            "joyrl_version": "0.6.8",
            "algo_name": algorithm,
            "env_name": "gym",
            "device": "cpu",
            "mode": "train",
            "seed": seed,
            "max_episode": 100,
            "max_step": 500,
            "online_eval": True,
            "online_eval_episode": 1,  # Every evaluation episode starts from the same seed, so more would be copies.
            "interact_summary_fre": 1,
            **cadence,
            **general,
        },
        "algo_cfg": ALGORITHMS[algorithm],
        "env_cfg": {
            "id": "CartPole-v1",
            "wrappers": [{"wrapper_name": "MultiHeadObsWrapper"}, {"wrapper_name": "MultiHeadActionWrapper"}],
        },
    }


class LocalActor:
    """Stands in for a Ray actor handle: `actor.method.remote(...)` is a direct call."""

    def __init__(self, instance: object) -> None:
        self.instance = instance

    def __getattr__(self, name: str) -> SimpleNamespace:
        return SimpleNamespace(remote=getattr(self.instance, name))


class LocalActorClass:
    """Stands in for the result of `ray.remote(cls)`."""

    def __init__(self, cls: type) -> None:
        self.cls = cls

    def options(self, **_: Any) -> "LocalActorClass":
        return self

    def remote(self, *args: Any, **kwargs: Any) -> LocalActor:
        return LocalActor(self.cls(*args, **kwargs))


class PatientQueue(queue.Queue):
    """JoyRL's threads poll `empty()` every millisecond. Waiting for an item keeps them from starving the training."""

    def empty(self) -> bool:
        with self.not_empty:
            return not self.not_empty.wait_for(self._qsize, timeout=1)


def replace_ray() -> None:
    """Install the small part of Ray's interface that JoyRL uses."""
    ray, queues = ModuleType("ray"), ModuleType("ray.util.queue")
    vars(ray).update(
        remote=LocalActorClass,
        get=lambda value: value,
        init=lambda: None,
        shutdown=lambda: None,
        actor=SimpleNamespace(ActorHandle=LocalActor),
    )
    vars(queues).update(Queue=PatientQueue, Empty=queue.Empty, Full=queue.Full)
    sys.modules.update({"ray": ray, "ray.util": ModuleType("ray.util"), "ray.util.queue": queues})


def train_here(use_ray: bool) -> None:
    """Run JoyRL on ./run.yaml."""
    if use_ray:
        import ray

        start_local_ray(num_cpus=8)  # JoyRL reserves a CPU for each of several actors that mostly wait.
        ray.init = lambda: None
    else:
        replace_ray()
    import joyrl

    sys.argv = ["joyrl", "--yaml", "run.yaml"]
    joyrl.run()


def train(settings: dict[str, Any], *, use_ray: bool) -> None:
    """Train in a child process, since JoyRL's loggers and threads outlive a run."""
    # JoyRL's wrappers import these two; CartPole needs neither.
    stubs = Path("stubs")
    stubs.mkdir(exist_ok=True)
    (stubs / "turtle.py").write_text("")
    (stubs / "torchvision.py").write_text("transforms = None\n")
    Path("run.yaml").write_text(yaml.safe_dump(settings))
    command = [sys.executable, __file__, "train-on-ray" if use_ray else "train-in-process"]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": str(stubs.resolve())})


def shorten(name: str) -> str:
    """Give an event file a short host name and process id. JoyRL's own folder names leave little room."""
    return re.sub(r"\.host\.(\d+)\.", lambda match: f".pc.{int(match[1]) % 100}.", name)


def make_sample() -> None:
    with scratch() as folder:
        for algorithm in ALGORITHMS:
            for seed in SEEDS:
                train(config(algorithm, seed), use_ray=False)
        publish(folder / "tasks", DATA / "joyrl", stand_ins=False, rename=shorten)


def make_fixture() -> None:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    with scratch() as folder:
        train(config("DQN", 7, max_episode=20, model_save_fre=25, policy_summary_fre=10), use_ray=True)
        (run,) = (folder / "tasks").iterdir()
        episodes = list(csv.DictReader((run / "results" / "interactor.csv").read_text().splitlines()))
        evaluations = list(csv.DictReader((run / "results" / "online_tester.csv").read_text().splitlines()))
        meta = yaml.safe_load((run / "models" / "model_meta.yaml").read_text())
        events = EventAccumulator(str(run / "tb_logs" / "interactor")).Reload()
        publish(folder / "tasks", FIXTURES / "joyrl", stand_ins=True, rename=shorten)
        facts = {
            "run": run.name,
            "algorithm": "DQN",
            "environment": "CartPole-v1",
            "seed": 7,
            "episodes": len(episodes),
            "episode_reward_sum": sum(float(row["reward"]) for row in episodes),
            "episode_length_sum": sum(int(row["step"]) for row in episodes),
            "episodes_in_events": len(events.Scalars("train_reward")) if events.Tags()["scalars"] else 0,
            "steps": meta["Interactor_0"]["sample_count"],
            "evaluations": [
                {"update": int(row["online_tester_step"]), "mean_reward": float(row["online_eval_reward"])}
                for row in evaluations
            ],
            "checkpoint_updates": sorted(int(path.name) for path in (run / "models").glob("[0-9]*")),
            "best_checkpoint_update": meta["OnlineTester"]["best_model_step"],
        }
        record_expected("joyrl", facts)


def main() -> None:
    actions = {
        "sample": make_sample,
        "fixture": make_fixture,
        "train-on-ray": lambda: train_here(use_ray=True),
        "train-in-process": lambda: train_here(use_ray=False),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions, metavar="{sample,fixture}")
    actions[parser.parse_args().action]()


if __name__ == "__main__":
    main()
