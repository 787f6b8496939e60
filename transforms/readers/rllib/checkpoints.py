"""Checkpoint folders. Only their small JSON file is read: the rest are pickles."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from runlake.transforms.formats.json import read_json
from runlake.transforms.model.files import Folder
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.rllib.results import REWARD_KEYS, Results

_NAME = re.compile(r"checkpoint_(\d{1,9})")
_COUNTS_SAVES_SINCE = (2, 7)
_SAVE_SECONDS = 60


@dataclass
class SavedFolder:
    name: str
    ray_version: str | None
    iteration: int | None
    modified: float
    row: int | None = None
    """The result that it followed."""
    estimated: bool = False


def checkpoint_folders(trial: Folder) -> list[Folder]:
    return [
        folder
        for name, folder in sorted(trial.folders.items())
        if (_NAME.fullmatch(name) and folder.walk()) or "rllib_checkpoint.json" in folder.files
    ]


def read_checkpoints(trial: Folder, results: Results | None) -> list[SavedFolder]:
    saves = [_read(folder) for folder in checkpoint_folders(trial)]
    if results is None or not saves:
        return saves
    iterations = results.column("training_iteration")
    named = {name: row for row, name in results.other("checkpoint_dir_name").items()}
    for saved in saves:
        if saved.name in named:
            saved.row = named[saved.name]
        elif saved.iteration is None:
            saved.row, saved.estimated = _row_by_time(results, saved.modified), True
        elif iterations is not None and (rows := np.flatnonzero(iterations == saved.iteration)).size:
            saved.row = int(rows[-1])  # A repeated iteration saves over the earlier one.
    guesses = Counter(saved.row for saved in saves)
    for saved in saves:
        if saved.estimated and (saved.row is None or guesses[saved.row] > 1):
            saved.row, saved.estimated = None, False
    return saves


def _read(folder: Folder) -> SavedFolder:
    file = folder.files.get("rllib_checkpoint.json") or folder.files.get("metadata.json")
    document = read_json(file) if file and file.size else None
    facts = document if isinstance(document, dict) else {}
    version = facts["ray_version"] if isinstance(facts.get("ray_version"), str) else None
    # A renamed folder's first name is still in the path of its state file.
    number = _NAME.fullmatch(folder.name.lower()) or _NAME.search(str(facts.get("state_file")))
    iteration = None
    if number:
        if release := re.match(r"([012])\.(\d{1,9})\.", version or ""):
            is_iteration = (int(release[1]), int(release[2])) < _COUNTS_SAVES_SINCE
        else:
            is_iteration = f"checkpoint-{int(number[1])}" in folder.files or (
                bool(facts) and ".tune_metadata" in folder.files
            )
        iteration = int(number[1]) if is_iteration else None
    return SavedFolder(folder.name, version, iteration, min(file.modified for file in folder.walk()))


def _row_by_time(results: Results, modified: float) -> int | None:
    """Return the one result after which a file can have been saved. None for a copy, which has later times."""
    ends, seconds = results.column("timestamp"), results.column("time_this_iter_s")
    if ends is None or seconds is None:
        return None
    # Saving holds up the next iteration. Timestamps are rounded down to a second.
    next_starts = np.append((ends - seconds)[1:] + 1, ends[-1] + _SAVE_SECONDS)
    rows = np.flatnonzero((ends <= modified) & (modified <= next_starts))
    return int(rows[0]) if rows.size == 1 else None


def add_checkpoints(
    run: Run, results: Results, saves: list[SavedFolder], env_steps: pl.Series | None, scores: dict[int, float]
) -> None:
    """`env_steps` and `scores`, the evaluations' rewards, are by row of the results."""
    if not saves:
        return
    iterations, means = results.column("training_iteration"), results.column(*REWARD_KEYS)
    # One kind of score for the whole run, so that the best is picked from like numbers.
    evaluated = all(saved.row in scores for saved in saves if saved.row is not None)
    for saved in saves:
        checkpoint = unplaced_checkpoint(saved)
        run.checkpoints.append(checkpoint)
        if (row := saved.row) is None:
            continue
        if iterations is not None and np.isfinite(iterations[row]):
            checkpoint.step, checkpoint.step_unit = int(iterations[row]), "iteration"
        checkpoint.env_step = None if env_steps is None else env_steps[row]
        checkpoint.env_step_estimated = saved.estimated
        checkpoint.superseded = results.rows["superseded"][row]
        checkpoint.is_final = run.status == "finished" and row == results.rows.height - 1
        if evaluated:
            checkpoint.reward, checkpoint.reward_kind = scores[row], "evaluation"
        elif means is not None and not np.isnan(means[row]):
            checkpoint.reward, checkpoint.reward_kind = float(means[row]), "mean"


def unplaced_checkpoint(saved: SavedFolder) -> Checkpoint:
    return Checkpoint(saved.iteration, "iteration" if saved.iteration else None, path=saved.name, file_exists=True)
