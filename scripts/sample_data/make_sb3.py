"""Train with Stable-Baselines3 on CartPole-v1: `sample` writes data/sb3, `fixtures` the three sb3-* test fixtures."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, FIXTURES, publish, record_expected, scratch
from rl_zoo3.train import train as zoo_train
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.save_util import load_from_zip_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ENV = "CartPole-v1"
SEEDS = (1, 2, 3, 4, 5)
STEPS = 20_480  # A multiple of every algorithm's rollout length, so that all stop at the same step.
# Each algorithm counts its log interval in its own unit: rollouts for PPO and A2C, episodes for DQN.
LOG_INTERVALS = {"ppo": 5, "a2c": 32, "dqn": 20}


def zoo(arguments: str) -> None:
    """Run RL Zoo's train script."""
    sys.argv = ["train.py", *f"--env {ENV} --device cpu --num-threads 1 --verbose 0 {arguments}".split()]
    sys.orig_argv = ["python", *sys.argv]  # The Zoo copies this into command.txt.
    zoo_train()


def make_sample() -> None:
    with scratch() as folder:
        for algorithm, interval in LOG_INTERVALS.items():
            for seed in SEEDS:
                zoo(
                    f"--algo {algorithm} --seed {seed} --n-timesteps {STEPS} --eval-freq 2560 --eval-episodes 5"
                    f" --log-interval {interval} --tensorboard-log tensorboard"
                )
                # The Zoo keeps events in a tree of their own. Inside the run's folder it is plain whose they are.
                name = f"{algorithm.upper()}_1"
                Path("tensorboard", ENV, name).rename(Path("logs", algorithm, f"{ENV}_{seed}", name))
        publish(folder / "logs", DATA / "sb3" / "logs", stand_ins=False)


def folder_facts(run: Path) -> dict[str, Any]:
    """What SB3's own loaders find in a folder of monitor files, evaluations and models."""
    episodes = load_results(str(run))
    evaluations = np.load(run / "evaluations.npz")
    return {
        "environment": ENV,
        "episodes": len(episodes),
        "episode_reward_sum": float(episodes["r"].sum()),
        "episode_length_sum": int(episodes["l"].sum()),
        "evaluations": [
            {"step": int(step), "mean_reward": float(rewards.mean()), "episodes": len(rewards)}
            for step, rewards in zip(evaluations["timesteps"], evaluations["results"], strict=True)
        ],
        "checkpoint_steps": {
            path.relative_to(run).as_posix(): load_from_zip_file(path)[0]["num_timesteps"]
            for path in sorted(run.rglob("*.zip"))
        },
    }


def event_facts(folder: Path) -> dict[str, Any]:
    """What TensorBoard finds in a folder of event files."""
    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return {
        "scalar_points": sum(len(events.Scalars(tag)) for tag in events.Tags()["scalars"]),
        "rollout_ep_rew_mean": [
            {"step": point.step, "value": point.value} for point in events.Scalars("rollout/ep_rew_mean")
        ],
    }


def make_plain() -> None:
    with scratch():
        run = Path("cartpole")
        model = PPO("MlpPolicy", make_vec_env(ENV, n_envs=2, seed=11, monitor_dir=str(run)), n_steps=128, seed=11)
        model.set_logger(configure(str(run), ["csv", "json", "tensorboard"]))
        evaluate = EvalCallback(
            make_vec_env(ENV, seed=12), eval_freq=250, n_eval_episodes=3, log_path=run, best_model_save_path=run
        )
        model.learn(2048, callback=[evaluate, CheckpointCallback(save_freq=500, save_path=str(run))])
        model.save(run / "final_model")
        model.logger.close()
        model.env.close()
        facts = {"run": run.name, "algorithm": "PPO", "seed": 11, "steps": model.num_timesteps}
        publish(Path(), FIXTURES / "sb3-plain", stand_ins=True)
        record_expected("sb3-plain", facts | folder_facts(run) | event_facts(run))


def make_tensorboard() -> None:
    with scratch():
        model = PPO("MlpPolicy", ENV, n_steps=256, seed=21, tensorboard_log=".")
        model.learn(1024).logger.close()
        model.learn(768, reset_num_timesteps=False).logger.close()
        facts = {
            "run": "PPO_1",
            "algorithm": "PPO",
            "environment": ENV,
            "seed": 21,
            "steps": model.num_timesteps,
            "continued_at_step": 1024,
        }
        publish(Path(), FIXTURES / "sb3-tensorboard", stand_ins=True)
        record_expected("sb3-tensorboard", facts | event_facts(Path("PPO_1")))


def make_zoo() -> None:
    with scratch():
        zoo(
            "--algo ppo --seed 31 --n-timesteps 2048 --eval-freq 512 --eval-episodes 3 --save-freq 1024"
            " --hyperparams n_envs:2 n_steps:128 --tensorboard-log tensorboard"
        )
        run = Path("logs/ppo") / f"{ENV}_1"
        events = Path("tensorboard") / ENV / "PPO_1"
        facts = {"run": run.as_posix(), "events": events.as_posix(), "algorithm": "ppo", "seed": 31}
        facts |= folder_facts(run) | event_facts(events)
        facts["steps"] = facts["checkpoint_steps"][f"{ENV}.zip"]
        publish(Path(), FIXTURES / "sb3-zoo", stand_ins=True)
        record_expected("sb3-zoo", facts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["sample", "fixtures"])
    if parser.parse_args().action == "sample":
        make_sample()
    else:
        make_plain()
        make_tensorboard()
        make_zoo()


if __name__ == "__main__":
    main()
