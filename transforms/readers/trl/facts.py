"""A run's settings, algorithm, status and checkpoints. training_args.bin is a pickle, and is never opened."""

import json
import re
from contextlib import suppress
from typing import Any

from runlake.transforms.formats.text import read_text
from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.point_log import PointLog
from runlake.transforms.kit.settings import read_settings, setting_count
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tracker_tags import drop_personal
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.trl.history import SavedState
from runlake.transforms.readers.trl.layout import SAVE

INCIDENTAL = re.compile(
    r"data_seed|logging_.*|log_.*|save_.*|hub_.*|push_to_hub.*|report_to|disable_tqdm|resume_from_checkpoint|project"
    r"|overwrite_output_dir|local_rank|vllm_server_.*|trackio_.*|wandb_.*|adapter\.(peft_version|inference_mode)"
)
_PERSONAL = re.compile(r"logging_dir|push_to_hub_(organization|model_id)|vllm_server_base_url|trackio_.*_id")
"""Beyond the usual keys. `logging_dir` ends in the host's name."""
_IN_STATE = ("max_steps", "num_train_epochs", "train_batch_size", "logging_steps", "eval_steps", "save_steps")
_WEIGHTS = re.compile(r"(adapter_|pytorch_)?model.*\.(safetensors|bin)")
_METHOD = re.compile(r"^This model was trained with ([A-Za-z][\w-]{1,20}(?: DPO)?)[,.]", re.MULTILINE)
_VERSION = re.compile(r"^- TRL: (\d[\w.]{1,20})$", re.MULTILINE)


def add_settings(run: Run, claim: Claim, states: list[SavedState], events: EventLog) -> None:
    arguments = _arguments(events)
    settings = dict(arguments)
    if states:  # it has the number of steps that the Trainer worked out, where the arguments say -1
        settings |= {key: states[0].fields[key] for key in _IN_STATE if key in states[0].fields}
    if adapter := _adapter(claim, states):
        settings["adapter"] = adapter
    # Without the arguments, not even the learning rate is known. Then equal settings are no sign of a repeat.
    run.add_settings(settings, incidental=lambda key: not arguments or bool(INCIDENTAL.fullmatch(key)))
    drop_own_personal(run)
    run.seed = setting_count(run, "seed")
    run.experiment = run.name  # the data and the reward functions are in the user's code


def drop_own_personal(run: Run) -> None:
    drop_personal(run)
    run.settings = {key: setting for key, setting in run.settings.items() if not _PERSONAL.fullmatch(key)}


def add_model_card(run: Run, claim: Claim) -> None:
    """Only the card that TRL writes names the algorithm. A README of the user's own is none of the run's files."""
    if file := claim.folder.file("README.md"):
        text = read_text(file.stand_in()) or ""
        if (method := _METHOD.search(text)) and (version := _VERSION.search(text)):
            run.algorithm, run.framework_version = method[1], version[1]


def add_status(run: Run, states: list[SavedState], log: PointLog, has_events: bool) -> None:
    reached = max(log.last_step(log.tags) or 0, states[0].step if states else 0)
    budget = setting_count(run, "max_steps")
    run.status = status_from(reached, budget)
    if not budget and log.find("train_runtime"):
        run.status = "finished"
    elif run.status == "stopped" and not log.find("train_runtime"):
        unseen = setting_count(run, "logging_steps" if has_events else "save_steps") or 0
        if reached + unseen > (budget or 0):  # the end would have left no trace
            run.status = "unknown"


def add_checkpoints(run: Run, claim: Claim, states: list[SavedState]) -> None:
    abandoned = {state.file.location.rpartition("/")[0] for state in states if state.is_abandoned}
    for folder in claim.folder.folders.values():
        if (name := SAVE.fullmatch(folder.name)) and name[1]:
            save = Checkpoint(int(name[1]), "update", path=folder.name, file_exists=_has_weights(folder))
            save.superseded = folder.location in abandoned
            save.is_final = run.status == "finished" and save.step == setting_count(run, "max_steps")
            run.checkpoints.append(save)
    run.checkpoints.sort(key=lambda save: save.step or 0)
    if states and (best := re.search(r"checkpoint-\d+$", str(states[0].fields.get("best_model_checkpoint")))):
        run.add_attribute("status", "best_model_checkpoint", best[0])  # by the user's metric; a resume loads it
    if not run.checkpoints and _has_weights(claim.folder):
        step = states[0].step if states else None
        is_final = run.status == "finished"
        run.checkpoints = [
            Checkpoint(step, "update" if states else None, path=".", file_exists=True, is_final=is_final)
        ]


def _arguments(events: EventLog) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(events.texts.get("args/text_summary", "")), dict):
            return arguments
    return {}


def _adapter(claim: Claim, states: list[SavedState]) -> dict[Any, Any]:
    """Return the settings of the furthest state's adapter. PEFT writes its lists in any order."""
    places = [f"{state.file.location.rpartition('/')[0]}/adapter_config.json" for state in states[:1]]
    beside = next((file for file in claim.files if file.location in places), None)
    settings = read_settings(beside or claim.folder.file("adapter_config.json"))
    if isinstance(modules := settings.get("target_modules"), list):
        settings["target_modules"] = sorted(modules, key=str)
    return settings


def _has_weights(folder: Folder) -> bool:
    return any(map(_WEIGHTS.fullmatch, folder.files))
