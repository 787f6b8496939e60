"""JoyRL's saved models: the files in models/, scored by the evaluations that the log gives."""

import math
import re

import numpy as np

from runlake.transforms.kit.checkpoints import relative_path
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint
from runlake.transforms.readers.joyrl import layout
from runlake.transforms.readers.joyrl.clock import LocalClock
from runlake.transforms.readers.joyrl.log import LoggedLaunch
from runlake.transforms.readers.joyrl.rows import instants, step_unit
from runlake.transforms.readers.joyrl.series import RewardSeries

_UPDATE = re.compile(r"\d{1,15}", re.ASCII)


def checkpoints_of(
    claim: Claim, launch: LoggedLaunch, clock: LocalClock, best_step: int | None = None
) -> list[Checkpoint]:
    """Return a row for each save that the log announces or models/ holds. `best_step` is model_meta.yaml's."""
    paths = {file.name: relative_path(file, claim.location) for file in layout.weights(claim.folder)}
    numbered = {int(name): path for name, path in paths.items() if _UPDATE.fullmatch(name)}
    named = sorted(path for name, path in paths.items() if not _UPDATE.fullmatch(name))
    evaluations = launch.evaluations
    if not (paths or len(evaluations)) and best_step is None:
        return []
    best = evaluations["index"][evaluations["saved"] == 1]
    best_step = int(best[-1]) if len(best) else best_step
    wanted = evaluations["saved"] == 1
    if not launch.best_only:
        wanted |= np.isin(evaluations["index"], [*numbered, -1 if best_step is None else best_step])
    saves = _scored(evaluations.take(wanted), step_unit(launch), clock, launch.best_only)
    for step in sorted({*numbered, *([] if best_step is None else [best_step])} - saves.keys()):
        saves[step] = Checkpoint(step, "update")
    for step, save in saves.items():
        # Only the last best model is still there, under names that every such save overwrites.
        copies = named if step == best_step else []
        files = [numbered[step], *copies] if step in numbered and save.step_unit == "update" else copies
        save.path, save.other_paths = files[0] if files else None, files[1:]
        save.file_exists = None if claim.lone else bool(files)
    rows = [saves[step] for step in sorted(saves)]
    return rows if best_step is not None else [*rows, *_unnumbered(named)]


def final_model(claim: Claim) -> list[Checkpoint]:
    """Return the one set of weights of a layout that saves only when training ends."""
    paths = sorted(relative_path(file, claim.location) for file in layout.weights(claim.folder))
    return _unnumbered(paths, is_final=True)


def _unnumbered(paths: list[str], is_final: bool = False) -> list[Checkpoint]:
    return [Checkpoint(path=paths[0], other_paths=paths[1:], file_exists=True, is_final=is_final)] if paths else []


def _scored(evaluations: RewardSeries, unit: str, clock: LocalClock, saved_then: bool) -> dict[int, Checkpoint]:
    # A numbered model was saved some time before its evaluation was logged.
    times = instants(evaluations, clock) if saved_then else np.full(len(evaluations), np.nan)
    columns = (evaluations[name].tolist() for name in ("index", "env_step", "estimated", "reward", "no_reward"))
    return {
        int(step): Checkpoint(
            step=int(step),
            step_unit=unit,
            env_step=None if math.isnan(env_step) else int(env_step),
            env_step_estimated=estimated == 1,
            reward=None if no_reward == 1 else reward,
            reward_kind="evaluation",
            created_at=None if math.isnan(time) else time,
        )
        for step, env_step, estimated, reward, no_reward, time in zip(*columns, times.tolist(), strict=True)
    }
