"""Weights & Biases: each folder `wandb/run-<time>-<id>/` is a run. Its tags and steps are the script's.

`layout` finds a run's files, `axes` each tag's steps, and `log` hands the history to the kit.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

from runlake.transforms.formats.tfevents.names import is_event_file, is_event_name
from runlake.transforms.formats.wandb import LogContent, read_binary_log, read_text_log
from runlake.transforms.kit.checkpoints import find_checkpoints
from runlake.transforms.kit.reward_names import reward_name
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.kit.tracker_tags import add_tracked
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers import registry
from runlake.transforms.readers.wandb.axes import OWN_STEP, is_global_step, unit_in_name
from runlake.transforms.readers.wandb.layout import BULK_FOLDERS, TEXT_LOG, WEIGHTS, find_claims, is_binary_log
from runlake.transforms.readers.wandb.log import HistoryLog

_NEARLY_ALL = 0.9


class WandbReader(Reader):
    name = "wandb"
    looks_for = "run-<id>.wandb or wandb-history.jsonl"
    bulk_folders = BULK_FOLDERS

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return find_claims(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        file = next((file for file in claim.files if is_binary_log(file) or file.name.lower() == TEXT_LOG), None)
        if file is None:
            message = "holds only each key's last value. The curves are in run-<id>.wandb, which is not here"
            claim.files[0].report("not_a_run", message, severity="info")
            return []
        content = read_binary_log(file) if is_binary_log(file) else read_text_log(file)
        log = HistoryLog(content)
        run = Run(content.name or claim.name, marks=log.start_fingerprints, is_tracker_copy=True)
        run.started_at, run.ended_at, run.duration_seconds = log.started_at, log.ended_at, log.duration_seconds
        weights = [file for file in claim.files if not (claim.lone or is_event_file(file))]
        run.checkpoints = find_checkpoints(weights, claim.location, WEIGHTS)
        names = [*(file.name for file in claim.files), *(path.replace("\\", "/") for path in content.saved_files)]
        run.copied_from = sorted({last for name in names if is_event_name((last := name.split("/")[-1]).lower())})

        settings = _settings(content, claim)
        notes = settings.pop("_wandb", None)
        version = notes.get("cli_version") if isinstance(notes, dict) else None
        run.framework_version = content.version or (str(version) if version else None)
        add_tracked(run, log, settings, registry().readers.values(), partial(_step_unit, run, log, content))
        run.experiment = run.experiment or content.group or content.project or None
        for key in ("id", "project", "group", "labels", "exit_code"):
            if (value := getattr(content, key)) or value == 0:
                run.add_attribute("tracker", key, value)
        if is_binary_log(file) and content.id:
            run.status, run.end_is_recorded = _status(run, content.exit_code), True
        return [run]


def _settings(content: LogContent, claim: Claim) -> dict[Any, Any]:
    """config.yaml repeats what a binary log holds, with each value wrapped."""
    if content.config.keys() - {"_wandb"}:
        return content.config
    saved = read_settings(claim.folder.file("files/config.yaml") or claim.folder.file("config.yaml"))
    return content.config | {key: item["value"] for key, item in saved.items() if _is_wrapped(item)}


def _is_wrapped(item: Any) -> bool:
    return isinstance(item, dict) and "value" in item


def _step_unit(run: Run, log: HistoryLog, content: LogContent, tag: str, declared: str | None) -> str | None:
    """`declared` is what the steps count in the own log of the trainer whose tags these are."""
    axis = log.axis[tag]
    if axis == OWN_STEP:
        return None if log.axes.counts_calls and declared == "env_step" else declared
    if content.copies_event_files and is_global_step(axis):
        return declared
    if unit := unit_in_name(axis) or declared:
        return unit
    # Supervised and language-model scripts count updates under the same name. They have no episodes.
    if is_global_step(axis) and any((name := reward_name(other)) and name.of_episodes for other in log.tags):
        run.inferred.add("step_unit")
        return "env_step"
    return None


def _status(run: Run, exit_code: int | None) -> str:
    """A script can end well long before its budget, as when it catches Ctrl-C, and can fail after reaching it."""
    ended_early = run.total_steps and run.step_budget and run.total_steps < _NEARLY_ALL * run.step_budget
    return "finished" if run.status == "finished" or (exit_code == 0 and not ended_early) else "stopped"


READER = WandbReader()
