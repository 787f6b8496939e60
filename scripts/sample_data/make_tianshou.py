"""Write the tianshou-2 test fixture: a few epochs of DQN on CartPole-v1 with Tianshou's TensorboardLogger."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from common import FIXTURES, publish, record_expected, scratch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils import TensorboardLogger
from tianshou.utils.net.common import Net
from torch.utils.tensorboard import SummaryWriter

ENV = "CartPole-v1"
SEED = 51


class KeepingLogger(TensorboardLogger):
    """Also holds the mean returns that it writes."""

    def __init__(self, writer: SummaryWriter) -> None:
        super().__init__(writer, training_interval=250, update_interval=10, save_interval=1)
        self.returns: dict[str, list[dict[str, float]]] = {"training": [], "test": []}

    def write(self, step_type: str, step: int, data: dict[str, Any]) -> None:
        super().write(step_type, step, data)
        if "returns_stat/mean" in data:
            self.returns[step_type.split("/")[0]].append(
                {
                    "step": int(step),
                    "mean_reward": float(data["returns_stat/mean"]),
                    "episodes": int(data["n_collected_episodes"]),
                }
            )


def environments(count: int, seed: int) -> DummyVectorEnv:
    vector = DummyVectorEnv([lambda: gym.make(ENV)] * count)
    vector.seed(seed)
    return vector


def main() -> None:
    np.random.seed(SEED)  # Tianshou draws from the global generator.
    torch.manual_seed(SEED)
    policy = DiscreteQLearningPolicy(
        model=Net(state_shape=(4,), action_shape=2, hidden_sizes=[64, 64]),
        action_space=gym.make(ENV).action_space,
        eps_training=0.2,
    )
    algorithm = DQN(policy=policy, optim=AdamOptimizerFactory(lr=0.001), n_step_return_horizon=3, target_update_freq=50)
    with scratch():
        run = Path("log", ENV, "dqn")
        logger = KeepingLogger(SummaryWriter(str(run)))

        def save_checkpoint(epoch: int, env_step: int, update_step: int) -> str:
            path = run / f"checkpoint_{epoch}.pth"
            torch.save(algorithm.state_dict(), path)
            return str(path)

        result = algorithm.run_training(
            OffPolicyTrainerParams(
                training_collector=Collector(
                    algorithm, environments(2, SEED), VectorReplayBuffer(10_000, 2), exploration_noise=True
                ),
                test_collector=Collector(algorithm, environments(1, SEED + 2)),
                max_epochs=3,
                epoch_num_steps=1000,
                collection_step_num_env_steps=50,
                update_step_num_gradient_steps_per_sample=0.2,
                test_step_num_episodes=3,
                save_best_fn=lambda best: torch.save(best.state_dict(), run / "policy.pth"),
                save_checkpoint_fn=save_checkpoint,
                logger=logger,
                show_progress=False,
            )
        )
        logger.finalize()
        facts = {
            "run": run.as_posix(),
            "algorithm": "DQN",
            "environment": ENV,
            "seed": SEED,
            "steps": int(result.train_step),
            "episodes": int(result.train_episode),
            "best_reward": float(result.best_reward),
            "training_means": logger.returns["training"],
            "evaluations": logger.returns["test"],
            "checkpoints": sorted(path.name for path in run.glob("*.pth")),
        }
        publish(Path(), FIXTURES / "tianshou-2", stand_ins=True)
        record_expected("tianshou-2", facts)


if __name__ == "__main__":
    main()
