"""Checkpoints that are known by their files' names. None is opened."""

import re
from collections.abc import Iterable
from contextlib import suppress

from runlake.transforms.kit.settings import whole_number
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Checkpoint


def relative_path(file: File, folder: str) -> str:
    """Return a file's path from the location of a folder that holds it."""
    return file.location.removeprefix(f"{folder.rstrip('/')}/")


def find_checkpoints(
    files: Iterable[File], folder: str, pattern: re.Pattern[str], step_unit: str | None = None
) -> list[Checkpoint]:
    r"""Return, in order of step, the checkpoints among files whose whole path from `folder` matches the pattern.

    The pattern's group names the save, as in `models/agent_(\d+|best)\.(?:pt|onnx)`. The files of one save are one
    checkpoint, and a name that is a number is its step. Of several groups, the last that took part counts. Where
    none did, the file is a checkpoint of its own, with no step. A group `(?P<reward>...)` names no save: it is the
    mean training reward that the trainer put in the name.
    """
    # A TensorFlow model is a folder, and saved_model.pb stands for it.
    paths = sorted(
        (relative_path(file, folder) for file in files), key=lambda path: path.removesuffix("saved_model.pb")
    )
    saves: dict[int | str, Checkpoint] = {}
    for path in paths:
        found = pattern.fullmatch(path)
        if found is None:
            continue
        groups = (text for at, text in enumerate(found.groups(), 1) if at != pattern.groupindex.get("reward"))
        name = next((text for text in reversed(list(groups)) if text is not None), None)
        step = whole_number(name)
        save = step if step is not None else name if name is not None else path
        if save in saves:
            saves[save].other_paths.append(path)
        elif step is None:
            saves[save] = Checkpoint(path=path, file_exists=True)
        else:
            env_step = step if step_unit == "env_step" else None
            saves[save] = Checkpoint(step, step_unit, env_step, path=path, file_exists=True)
        with suppress(ValueError):
            saves[save].reward, saves[save].reward_kind = float(found.groupdict().get("reward") or ""), "mean"
    return sorted(saves.values(), key=lambda checkpoint: (checkpoint.step is None, checkpoint.step))
