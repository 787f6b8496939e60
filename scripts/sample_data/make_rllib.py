"""Write the rllib-new and rllib-old test fixtures: PPO on CartPole-v1 through Ray Tune, on either API stack."""

import json
from pathlib import Path
from typing import Any

import ray
from common import FIXTURES, publish, record_expected, scratch, start_local_ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig

SEED = 41


class KeepResults(tune.Callback):
    """Holds each iteration's result as Tune received it, before any logger has written it."""

    def __init__(self) -> None:
        self.results: list[dict[str, Any]] = []

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        self.results.append(json.loads(json.dumps(result, default=plain)))


def plain(value: Any) -> Any:
    """NumPy values as Python ones, anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def iteration_facts(result: dict[str, Any]) -> dict[str, Any]:
    runners = result["env_runners"]
    return {
        "iteration": result["training_iteration"],
        "step": int(result["num_env_steps_sampled_lifetime"]),
        "episodes": int(runners["num_episodes"]),
        "mean_reward": runners["episode_return_mean"],
        "evaluation_mean_reward": result.get("evaluation", {}).get("env_runners", {}).get("episode_return_mean"),
    }


def make(name: str, *, new_stack: bool) -> None:
    config = (
        PPOConfig()
        .api_stack(enable_rl_module_and_learner=new_stack, enable_env_runner_and_connector_v2=new_stack)
        .environment("CartPole-v1")
        .env_runners(num_env_runners=0)
        .training(train_batch_size=512, minibatch_size=128, num_epochs=4, lr=0.001)
        .evaluation(evaluation_interval=2, evaluation_duration=3)
        .debugging(seed=SEED)
    )
    with scratch() as folder:
        kept = KeepResults()
        run_config = tune.RunConfig(
            name=name,
            storage_path=str(folder),
            stop={"training_iteration": 4},
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=2),
            callbacks=[kept],
            verbose=0,
        )
        # A checkpoint's own paths are long, and leave no room for the name that Tune gives a trial.
        short_names = tune.TuneConfig(trial_dirname_creator=lambda trial: "PPO_0")
        (result,) = tune.Tuner("PPO", param_space=config, run_config=run_config, tune_config=short_names).fit()
        if result.error:
            raise result.error
        iterations = [iteration_facts(each) for each in kept.results]
        facts = {
            "run": Path(result.path).name,
            "algorithm": "PPO",
            "environment": "CartPole-v1",
            "seed": SEED,
            "steps": iterations[-1]["step"],
            "episodes": sum(each["episodes"] for each in iterations),
            "evaluation_interval": 2,
            "iterations": iterations,
            "checkpoint_iterations": {
                Path(checkpoint.path).name: metrics["training_iteration"]
                for checkpoint, metrics in result.best_checkpoints
            },
        }
        if not new_stack:
            rewards = [
                reward
                for each, counts in zip(kept.results, iterations, strict=True)
                for reward in each["env_runners"]["hist_stats"]["episode_reward"][-counts["episodes"] :]
            ]
            facts["episode_reward_sum"] = sum(rewards)
        for state in folder.glob(f"{name}/*state-*.json"):
            state.write_text("{}")  # Tune's experiment state is hex-encoded pickles, with paths inside.
        publish(folder / name, FIXTURES / name, stand_ins=True)
        record_expected(name, facts)


def main() -> None:
    start_local_ray(num_cpus=2)
    try:
        make("rllib-new", new_stack=True)
        make("rllib-old", new_stack=False)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main()
