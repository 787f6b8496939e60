"""Write the fixtures `trl` and `verl`: made-up numbers, through the loggers of Transformers and verl.

No model is trained, and PyTorch is not needed. The folders of saves and Ray's prefixes are laid out here.
"""

import importlib.util
import json
import os
import pprint
import runpy
import shutil
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tensorboardX
from transformers.integrations import TensorBoardCallback
from transformers.trainer_callback import TrainerState

FIXTURES = Path(__file__).resolve().parents[2] / "tests/trainers"
PREFIX = "\x1b[36m(TaskRunner pid=100)\x1b[0m "


def launch_trl(state: TrainerState, last_step: int, bonus: float) -> None:
    """Train from the state's step. Every fourth step is evaluated and saved."""
    settings = {"output_dir": "grpo", "learning_rate": 1e-6, "per_device_train_batch_size": 8, "seed": 7}
    arguments = SimpleNamespace(output_dir="grpo", to_json_string=lambda: json.dumps(settings, indent=2))
    callback = TensorBoardCallback()
    callback.on_train_begin(arguments, state, None)
    for step in range(state.global_step + 1, last_step + 1):
        state.global_step = step
        rows = [{"loss": 0.1 / step, "reward": step / 10 + bonus}]
        rows += [{"eval_reward": step / 20}] if step % 4 == 0 else []
        for row in rows:
            state.log_history.append(row | {"epoch": step / 8, "step": step})
            callback.on_log(arguments, state, None, row | {"epoch": step / 8})
        if step % 4 == 0:
            touch(f"grpo/checkpoint-{step}/model.safetensors", f"grpo/checkpoint-{step}/training_args.bin")
            state.save_to_json(f"grpo/checkpoint-{step}/trainer_state.json")
    callback.on_train_end(arguments, state, None)


def make_trl() -> None:
    launch_trl(TrainerState(max_steps=8, logging_steps=1, save_steps=4), last_step=6, bonus=0)
    time.sleep(2)
    launch_trl(TrainerState.load_from_json("grpo/checkpoint-4/trainer_state.json"), last_step=8, bonus=0.05)
    history = [{"loss": 2 / step, "step": step} for step in range(1, 5)]
    touch("sft/training_args.bin")
    TrainerState(global_step=4, max_steps=4, log_history=history).save_to_json("sft/trainer_state.json")


def verl_steps(gain: float) -> list[dict[str, float]]:
    steps = [{"val-core/gsm8k/acc/mean@1": np.float64(gain)}]
    steps += [{"actor/lr": 1e-6, "critic/score/mean": np.float64(step * gain)} for step in range(1, 5)]
    steps[-1]["val-core/gsm8k/acc/mean@1"] = np.float64(3 * gain)
    return steps


def make_verl() -> None:
    """Its modules are run by their paths, since importing the package needs PyTorch and Ray."""
    source = Path(importlib.util.find_spec("verl").origin).parent / "utils"
    sys.modules["torch"] = SimpleNamespace()
    as_line = runpy.run_path(source / "logger/aggregate_logger.py")["concat_dict_to_str"]
    del sys.modules["torch"]
    sys.modules["torch.utils.tensorboard"] = tensorboardX
    tensorboardX.summary._clean_tag = str  # PyTorch's writer, which verl uses, keeps the @ of a tag
    tracking = runpy.run_path(source / "tracking.py")
    for name, logger, gain in (("file", "FileLogger", 0.1875), ("events", "_TensorboardAdapter", 0.25)):
        writer = tracking[logger]("maths", name)
        for step, values in enumerate(verl_steps(gain)):
            writer.log(values, step)
        writer.finish()
        saves = f"checkpoints/maths/{name}"
        touch(f"{saves}/global_step_4/data.pt", f"{saves}/latest_checkpointed_iteration.txt")

    settings = {
        "actor_rollout_ref": {"actor": {"optim": {"lr": 1e-6}}, "model": {"path": "Qwen/Qwen2.5-0.5B-Instruct"}},
        "algorithm": {"adv_estimator": "grpo"},
        "trainer": {"experiment_name": "console", "project_name": "maths", "save_freq": 4, "total_epochs": 1},
    }
    lines = [*pprint.pformat(settings).splitlines(), "Total training steps: 4"]
    lines += [as_line(values, step) for step, values in enumerate(verl_steps(0.125))]
    lines.insert(-1, "local_global_step_folder: checkpoints/maths/console/global_step_4")
    Path("console.log").write_text("".join(f"{PREFIX}{line}\n" for line in lines))


def touch(*paths: str) -> None:
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


if __name__ == "__main__":
    socket.gethostname = lambda: "host"
    for fixture, make in (("trl", make_trl), ("verl", make_verl)):
        shutil.rmtree(FIXTURES / fixture, ignore_errors=True)
        (FIXTURES / fixture).mkdir()
        os.chdir(FIXTURES / fixture)
        make()
