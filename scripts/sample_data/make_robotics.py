"""Train rsl_rl, rl_games and skrl for a moment, and replace their fixtures.

Isaac Lab needs a GPU. So the environments are small ones, and `params/` is written here in Isaac Lab's shape.
"""

import copy
import time
from pathlib import Path

import gymnasium
import torch
import yaml
from common import FIXTURES, publish, scratch

ENVS = 4
SEED = 7


def save_params(run: Path, agent: dict) -> None:
    env = {"seed": SEED, "scene": {"num_envs": ENVS}, "rewards": {"distance": {"weight": -1.0}}, "log_dir": str(run)}
    (run / "params").mkdir(parents=True)
    for name, values in (("agent", agent), ("env", env)):
        (run / "params" / f"{name}.yaml").write_text(yaml.dump(values, sort_keys=False))


def make_rsl_rl() -> None:
    from rsl_rl.runners import OnPolicyRunner
    from tensordict import TensorDict

    class Reach:
        """A point that is rewarded for being near zero, in episodes of five steps."""

        num_envs, num_actions, max_episode_length, device, cfg = ENVS, 1, 5, "cpu", None

        def __init__(self):
            self.place, self.episode_length_buf = torch.randn(ENVS, 1), torch.zeros(ENVS, dtype=torch.long)

        def get_observations(self):
            return TensorDict({"policy": self.place}, [ENVS])

        def step(self, actions):
            self.place = self.place + 0.1 * actions
            self.episode_length_buf = (self.episode_length_buf + 1) % self.max_episode_length
            return self.get_observations(), -self.place.abs()[:, 0], self.episode_length_buf == 0, {}

    model = {"class_name": "MLPModel", "hidden_dims": [8]}
    agent = {
        "seed": SEED,
        "experiment_name": "reach",
        "num_steps_per_env": 8,
        "max_iterations": 6,
        "save_interval": 4,
        "resume": False,
        "load_run": ".*",
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "algorithm": {"class_name": "PPO", "learning_rate": 0.001},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": model,
    }
    first, second = Path("reach/2026-01-01_10-00-00"), Path("reach/2026-01-01_11-00-00")
    for run in (first, second):
        save_params(run, agent | {"resume": run is second})
        runner = OnPolicyRunner(Reach(), copy.deepcopy(agent), str(run))
        if run is second:
            runner.load(first / "model_5.pt")
        runner.learn(agent["max_iterations"])
        runner.logger.writer.close()
    publish(Path(), FIXTURES / "rsl-rl", stand_ins=True, keep=lambda path: path.suffix != ".diff")


def make_rl_games() -> None:
    from rl_games.common import env_configurations, vecenv
    from rl_games.torch_runner import Runner

    class Poles(vecenv.IVecEnv):
        def __init__(self):
            self.envs = gymnasium.make_vec("CartPole-v1", ENVS)

        def reset(self):
            return self.envs.reset(seed=SEED)[0]

        def step(self, actions):
            observations, rewards, ended, cut, _ = self.envs.step(actions)
            return observations, rewards, ended | cut, {}

        def get_env_info(self):
            spaces = self.envs.single_observation_space, self.envs.single_action_space
            return dict(zip(("observation_space", "action_space"), spaces, strict=True))

    vecenv.register("POLES", lambda *arguments, **options: Poles())
    env_configurations.register("poles", {"vecenv_type": "POLES"})
    settings = """
    params:
      seed: 7
      algo: {name: a2c_discrete}
      model: {name: discrete_a2c}
      network:
        name: actor_critic
        space: {discrete: null}
        mlp: {units: [8], activation: relu, initializer: {name: default}}
      config: {name: pole, full_experiment_name: first, train_dir: pole, env_name: poles, device: cpu, ppo: true,
        num_actors: 4, horizon_length: 32, minibatch_size: 64, mini_epochs: 1, max_epochs: 8, save_frequency: 4,
        save_best_after: 2, reward_shaper: {scale_value: 1}, gamma: 0.99, tau: 0.95, learning_rate: 0.001,
        lr_schedule: null, e_clip: 0.2, entropy_coef: 0, critic_coef: 1, clip_value: true, grad_norm: 1,
        normalize_input: false, normalize_advantage: true, torch_compile: false}
    """
    save_params(Path("pole/first"), yaml.safe_load(settings))
    runner = Runner()
    runner.load(yaml.safe_load(settings))
    agent = runner.algo_factory.create(runner.algo_name, base_name="run", params=runner.params)
    agent.train()
    time.sleep(1)
    agent.writer.close()
    publish(Path(), FIXTURES / "rl-games", stand_ins=True)


def make_skrl() -> None:
    from skrl.envs.wrappers.torch import wrap_env
    from skrl.utils.runner.torch import Runner

    network = [{"name": "net", "input": "OBSERVATIONS", "layers": [8], "activations": "elu"}]
    agent = {
        "seed": SEED,
        "models": {
            "separate": True,
            "policy": {"class": "CategoricalMixin", "network": network, "output": "ACTIONS"},
            "value": {"class": "DeterministicMixin", "network": network, "output": "ONE"},
        },
        "memory": {"class": "RandomMemory", "memory_size": -1},
        "agent": {
            "class": "PPO",
            "rollouts": 16,
            "experiment": {
                "directory": "pole",
                "experiment_name": "2026-01-01_10-00-00_ppo",
                "write_interval": 30,
                "checkpoint_interval": 60,
            },
        },
        "trainer": {"class": "SequentialTrainer", "timesteps": 200, "disable_progressbar": True},
    }
    save_params(Path("pole/2026-01-01_10-00-00_ppo"), agent)
    runner = Runner(wrap_env(gymnasium.make_vec("CartPole-v1", ENVS, "sync")), copy.deepcopy(agent))
    runner.run()
    runner.agent.writer.close()
    publish(Path(), FIXTURES / "skrl", stand_ins=True)


if __name__ == "__main__":
    for make in (make_rsl_rl, make_rl_games, make_skrl):
        torch.manual_seed(SEED)
        with scratch():
            make()
