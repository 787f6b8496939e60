"""Which files are a run: a Trainer's output folder, or else a state file or a folder of its events alone."""

import re
from collections.abc import Iterator

from runlake.transforms.formats.tfevents import event_files, is_event_file, looks_like_events
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head

STATE_NAME = "trainer_state.json"
SAVE = re.compile(r"checkpoint-(\d{1,18})|(?:final|best|last)(?:[-_](?:model|checkpoint|adapter))?", re.I | re.ASCII)
"""The name of a saved model's folder."""

_STATE, _EVENTS = "trl/state", "trl/events"
_LAUNCH = re.compile(r"([A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d)_.*")
"""The name of a launch's folder under `runs`: its time, and then the host."""
_GENERAL_NAME = re.compile(r"outputs?|output_dir|trainer_output|results|checkpoints|checkpoint-\d+|logs|runs")
_LOG_FOLDERS = ("runs", "logs", "log", "tensorboard")
_BESIDE_STATE = re.compile(
    r"(adapter_config|trainer_state|(all|train|eval)_results)\.json|trainer_log\.jsonl|readme\.md|.*\.(safetensors|bin)"
)


def kind_of(head: Head) -> str | None:
    if head.name.endswith(".json"):
        return _STATE if '"log_history":' in head.text and '"is_world_process_zero":' in head.text else None
    if b"args/text_summary" in head.data and b'"output_dir": ' in head.data and looks_like_events(head.data):
        return _EVENTS if b'"per_device_train_batch_size"' in head.data or b"\x0btrain/epoch" in head.data else None
    return None


def claims_in(folder: Folder) -> Iterator[Claim]:
    files = _run_files(folder)
    if files:
        yield Claim(folder.location, files)
    for file in folder.files.values():
        if file.kind == _STATE and file not in files:
            yield Claim(file.location, [file])


def logs_of(claim: Claim) -> tuple[list[File], list[File]]:
    """Return the state files and the event files."""
    states = [file for file in claim.files if claim.lone or file.name.lower() == STATE_NAME]
    return states, list(filter(is_event_file, claim.files))


def name_of(claim: Claim) -> str:
    """Leave the host out, and put the folder above before a name that says nothing."""
    if launch := _LAUNCH.fullmatch(claim.name):
        return launch[1]
    return "/".join(claim.location.split("/")[-2:]) if _GENERAL_NAME.fullmatch(claim.name) else claim.name


def _run_files(folder: Folder) -> list[File]:
    saves = [child for name, child in folder.folders.items() if SAVE.fullmatch(name)]
    # A folder that is only called `best` or `final` may be an experiment among others.
    has_state = any(map(_has_state, [folder, *(save for save in saves if "checkpoint" in save.name.lower())]))
    runs = folder.folders.get("runs")
    logs = [folder, *(child for child in (runs.folders.values() if runs else ()) if _LAUNCH.fullmatch(child.name))]
    if has_state:
        logs += [folder.folders[name] for name in _LOG_FOLDERS if name in folder.folders]
    events = [file for log in logs for file in _own_events(log)]
    if not (has_state or events):
        return []
    beside = [file for name, file in folder.files.items() if _BESIDE_STATE.fullmatch(name)]
    return [*beside, *events, *(file for save in saves for file in save.walk() if not is_event_file(file))]


def _has_state(folder: Folder) -> bool:
    """The Trainer's arguments vouch for a state file that is too damaged to be recognised."""
    state = folder.files.get(STATE_NAME)
    return state is not None and (state.kind == _STATE or "training_args.bin" in folder.files)


def _own_events(folder: Folder) -> list[File]:
    """An evaluation after training writes a file with no arguments, so one that is recognised vouches for all."""
    files = event_files(folder)
    return files if any(file.kind == _EVENTS for file in files) else []
