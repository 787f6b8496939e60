"""Write the tensorboard-torch or tensorboard-tf2 test fixture: fixed numbers through that library's summary writer."""

import argparse
from pathlib import Path
from typing import Any

from common import FIXTURES, publish, record_expected, scratch

STEPS = [100 * index for index in range(1, 21)]
REWARDS = [10.0 + 2.5 * index + 4 * (index % 3) for index in range(20)]
LOSSES = [2.0 ** -(index // 4) for index in range(20)]
HPARAMS = {"algorithm": "PPO", "env_id": "CartPole-v1", "seed": 61, "learning_rate": 0.001, "normalize": True}
NOTES = "A short run with fixed numbers."


def series(values: list[float]) -> dict[str, Any]:
    return {"points": len(values), "sum": sum(values), "first_step": STEPS[0], "last_step": STEPS[-1]}


def write_torch() -> dict[str, Any]:
    import torch
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("run") as writer:
        writer.add_text("notes", NOTES, 0)
        for step, reward, loss in zip(STEPS, REWARDS, LOSSES, strict=True):
            writer.add_scalar("train/episode_reward", reward, step)
            writer.add_scalar("train/loss", loss, step, new_style=True)
            writer.add_scalars("losses", {"actor": loss, "critic": 2 * loss}, step)
        writer.add_histogram("rewards", torch.tensor(REWARDS), STEPS[-1])
        writer.add_hparams(HPARAMS, {"hparam/final_reward": REWARDS[-1]})
    (hparams_folder,) = Path("run").glob("[0-9]*")
    return {
        "scalars": {
            "run": {"train/episode_reward": series(REWARDS), "train/loss": series(LOSSES)},
            "run/losses_actor": {"losses": series(LOSSES)},
            "run/losses_critic": {"losses": series([2 * loss for loss in LOSSES])},
            hparams_folder.as_posix(): {
                "hparam/final_reward": {"points": 1, "sum": REWARDS[-1], "first_step": 0, "last_step": 0}
            },
        },
        "text": {"notes/text_summary": NOTES},
        "hparams_folder": hparams_folder.as_posix(),
    }


def write_tf2() -> dict[str, Any]:
    import tensorflow as tf
    from tensorboard.plugins.hparams import api as hp

    writer = tf.summary.create_file_writer("run")
    with writer.as_default():
        hp.hparams(HPARAMS)
        tf.summary.text("notes", NOTES, step=0)
        for step, reward, loss in zip(STEPS, REWARDS, LOSSES, strict=True):
            tf.summary.scalar("train/episode_reward", reward, step=step)
            tf.summary.scalar("train/loss", loss, step=step)
        tf.summary.histogram("rewards", REWARDS, step=STEPS[-1])
    writer.close()
    return {
        "scalars": {"run": {"train/episode_reward": series(REWARDS), "train/loss": series(LOSSES)}},
        "text": {"notes": NOTES},
        "hparams_folder": "run",
    }


def main() -> None:
    writers = {"torch": write_torch, "tf2": write_tf2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=writers)
    library = parser.parse_args().library
    with scratch():
        facts = {"run": "run", "hparams": HPARAMS, "histograms": ["rewards"]} | writers[library]()
        publish(Path(), FIXTURES / f"tensorboard-{library}", stand_ins=True)
        record_expected(f"tensorboard-{library}", facts)


if __name__ == "__main__":
    main()
