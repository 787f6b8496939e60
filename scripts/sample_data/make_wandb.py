"""Write the fixture `wandb` with the real SDK, offline. The numbers are fixed: nothing is trained.

Each word that starts with `planted` stands for something personal, which no warehouse may hold.
"""

import os
from pathlib import Path

import numpy as np
import wandb
from common import FIXTURES, publish, scratch, scrub
from google.protobuf import text_format
from tensorboardX import SummaryWriter
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", WANDB_SILENT="true", WANDB_DISABLE_CODE="true")
os.environ.update(WANDB_USERNAME="planted-user", WANDB_USER_EMAIL="planted@example.com")
os.environ.update(WANDB_DISABLE_GIT="true", WANDB_CACHE_DIR="cache", WANDB_CONFIG_DIR="cache", WANDB_DATA_DIR="cache")

CONFIG = {"algo": "q_learning", "env_id": "CartPole-v1", "optim": {"lr": 0.2}, "gamma": 0.99}


def start(run_id: str, config: dict, host: str | None = None, **options):
    settings = wandb.Settings(mode="offline", host=host, x_disable_stats=True, x_disable_machine_info=True)
    return wandb.init(id=run_id, project="demo", entity="planted-team", config=config, settings=settings, **options)


def home_made() -> None:
    config = CONFIG | {"seed": 1, "wandb_entity": "planted-team", "api_key": "planted-key"}
    with start("own", config, host="planted-host", name="brave-fox-1", tags=["first"]) as run:
        run.define_metric("train.*", step_metric="env_step")
        print("planted-console")
        for episode in range(1, 21):
            row = {"env_step": 10 * episode, "train": {"episode_return": episode}, "solved": episode > 15}
            row |= {"loss": [float("nan"), float("inf"), 0.5][min(episode - 1, 2)], "note": "planted-prompt"}
            # The histograms make some records cross into the next block.
            run.log(row | {"weights": wandb.Histogram(np.arange(7) / 7, num_bins=32)})
        run.log({"picture": wandb.Image(np.zeros((2, 2, 3), np.uint8))})
        run.config.update({"gamma": 0.98}, allow_val_change=True)
        Path(run.dir, "model_200.pt").touch()


def copied_event_file() -> None:

    config = {"exp_name": "dqn", "env_id": "CartPole-v1", "seed": 2, "total_timesteps": 100}
    with start("copy", config, sync_tensorboard=True), SummaryWriter("runs/dqn") as writer:
        for episode in range(1, 6):
            writer.add_scalar("charts/episodic_return", episode, 20 * episode)
            writer.add_scalar("charts/episodic_length", 20, 20 * episode)


def failed() -> None:
    """SB3's tags from a callback that passes no step."""
    run = start("calls", {"algo": "PPO", "env_name": "CartPole-v1", "seed": 3})
    for reward in (20, 30, 50):
        run.log({"rollout/ep_rew_mean": reward})
    run.finish(exit_code=1)


def scrub_log(path: Path) -> None:
    """Write a log again, with the SDK's own writer, without this machine's folders."""

    source, target = DataStore(), DataStore()
    source.open_for_scan(str(path))
    records = [text_format.MessageToString(Record.FromString(data)) for data in iter(source.scan_data, None)]
    path.unlink()
    target.open_for_write(str(path))
    for record in records:
        target.write(text_format.Parse(scrub(record), Record()))
    target.close()


def main() -> None:
    home_made()
    copied_event_file()
    failed()
    for path in Path("wandb").glob("offline-run-*/*.wandb"):
        scrub_log(path)
    publish(Path(), FIXTURES / "wandb", stand_ins=True, keep=is_result)


def is_result(path: Path) -> bool:
    return not path.is_symlink() and (path.suffix in (".wandb", ".pt") or "tfevents" in path.name)


if __name__ == "__main__":
    with scratch():
        main()
