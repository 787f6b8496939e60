"""A behavior's saved models: those that the status file lists, and the others on disk."""

import posixpath
import re
from pathlib import PureWindowsPath

from runlake.core import lockstep
from runlake.transforms.kit.checkpoints import find_checkpoints, relative_path
from runlake.transforms.kit.events import EventLog, Launch
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.run import Checkpoint
from runlake.transforms.readers.ml_agents.layout import OLD_MODEL
from runlake.transforms.readers.ml_agents.status import ListedSave

_EXPORTED = (".onnx", ".nn")
_FLUSH_SECONDS = 600


@lockstep.step
def listed_checkpoints(
    entries: list[ListedSave], behavior: str, folder: Folder | None, log: EventLog
) -> list[Checkpoint]:
    """Return one checkpoint for each step. `folder` is the run's, or None for a lone status file."""
    by_step: dict[int, list[ListedSave]] = {}
    for entry in entries:
        by_step.setdefault(entry.step, []).append(entry)
    return [_merged(same, behavior, folder, log) for same in by_step.values()]


def _merged(entries: list[ListedSave], behavior: str, folder: Folder | None, log: EventLog) -> Checkpoint:
    # A launch that is resumed and stopped at once saves the same model again, with no reward.
    scored = [entry for entry in entries if entry.reward is not None]
    save = scored[-1] if scored else entries[0]
    models = [entry.path for entry in entries if entry.path]
    paths = list(dict.fromkeys(models + [path for entry in entries for path in entry.other_paths]))
    launch = log.launch_at(save.created_at) if save.created_at else None
    checkpoint = Checkpoint(
        save.step,
        "env_step",
        save.step,
        reward=save.reward,
        reward_kind="mean" if scored else None,
        is_final=any(entry.is_final for entry in entries),
        created_at=save.created_at,
        logged_path=paths[0] if paths else None,
        other_paths=paths[1:],
        superseded=launch is not None and launch.is_superseded(save.step),
    )
    if paths and folder is None:
        checkpoint.path = paths[0].replace("\\", "/")
    elif paths and folder:
        # Logged paths start at the launch directory, and the run's folder may have been renamed since.
        names = map(_file_name, paths)
        places = [name if name.rpartition(".")[0] == behavior else f"{behavior}/{name}" for name in names]
        found = next(filter(None, (folder.file(place.lower()) for place in places)), None)
        checkpoint.path = relative_path(found, folder.location) if found else places[0]
        checkpoint.file_exists = found is not None
    return checkpoint


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def unlisted_checkpoints(folder: Folder, behavior: str, listed: list[Checkpoint]) -> list[Checkpoint]:
    """Return the behavior's other models. The status file lists only the newest, and none of a killed launch."""
    own = folder.folder(behavior.lower())
    files = list(own.files.values()) if own else []
    numbered = re.compile(rf".+/{re.escape(behavior)}-(\d{{1,18}})\.(?:onnx|nn|pt)", re.ASCII)
    steps = {save.step for save in listed}
    found = [save for save in find_checkpoints(files, folder.location, numbered, "env_step") if save.step not in steps]

    taken = {_file_name(path) for save in listed for path in (save.path, *save.other_paths) if path}
    finals = filter(None, (folder.file(f"{behavior.lower()}{ending}") for ending in _EXPORTED))
    renamed = (file for file in files if file.name.lower().endswith(_EXPORTED))
    for file in (*renamed, *finals):
        path = relative_path(file, folder.location)
        if file.name not in taken and not numbered.fullmatch(path):
            found.append(Checkpoint(is_final="/" not in path, path=path, file_exists=True))
    # The state to resume from repeats the newest save, so it counts only where that is gone.
    if own and not (found or listed) and (state := own.file("checkpoint.pt")):
        found.append(Checkpoint(path=relative_path(state, folder.location), file_exists=True))
    return found


def old_checkpoints(files: list[File], location: str) -> list[Checkpoint]:
    """Return the old layout's models, which have no reward."""
    checkpoints = []
    for file in files:
        found = OLD_MODEL.fullmatch(file.name)
        step, unit = (int(found[1]), "env_step") if found else (None, None)
        path = posixpath.relpath(file.location, location)
        checkpoints.append(Checkpoint(step, unit, step, is_final=not found, path=path, file_exists=True))
    return sorted(checkpoints, key=lambda checkpoint: (checkpoint.is_final, checkpoint.step or 0))


def is_replaced(file: File, step: int | None, log: EventLog) -> bool:
    """Whether a model's file time shows that it is no part of the attempt that counts: `--force` deletes no model.

    A copy or a checkout changes the times, so they are trusted only if the event files' own are still right.
    """
    if log.started_at is None or not all(map(_has_own_times, log.launches)):
        return False
    launch = log.launch_at(file.modified)
    return launch is None or launch.is_superseded(step or 0)


def _has_own_times(launch: Launch) -> bool:
    return all(abs(file.modified - (launch.ended_at or 0)) < _FLUSH_SECONDS for file in launch.files)


def logged_run_name(entries: list[ListedSave], behavior: str) -> str | None:
    """Return the run id in paths such as `results/<run id>/<behavior>/<behavior>-<step>.onnx`."""
    for entry in reversed(entries):
        path = PureWindowsPath(entry.path or "")
        if path.stem == behavior and path.parent.name:
            return path.parent.name
        if path.parent.name == behavior and path.parent.parent.name:
            return path.parent.parent.name
    return None
