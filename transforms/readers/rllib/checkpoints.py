"""Checkpoint folders. Only their small JSON file is read: the rest are pickles."""

import re
from collections import Counter

import numpy as np

from runlake.transforms.formats.json import read_json
from runlake.transforms.model.files import Folder
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.rllib.results import REWARD_KEYS, Results

_NAME = re.compile(r"checkpoint_(\d{1,9})")
_COUNTS_SAVES_SINCE = (2, 7)
_SAVE_SECONDS = 60


def checkpoint_folders(trial: Folder) -> list[Folder]:
    return [
        folder
        for name, folder in sorted(trial.folders.items())
        if (_NAME.fullmatch(name) and folder.walk()) or "rllib_checkpoint.json" in folder.files
    ]


def read_checkpoint(run: Run, folder: Folder) -> Checkpoint:
    """Its step is the iteration, where the folder's name gives that. The version of Ray goes to the run."""
    file = folder.files.get("rllib_checkpoint.json") or folder.files.get("metadata.json")
    document = read_json(file) if file and file.size else None
    facts = document if isinstance(document, dict) else {}
    version = facts["ray_version"] if isinstance(facts.get("ray_version"), str) else ""
    run.framework_version = version or run.framework_version
    # A renamed folder's first name is still in the path of its state file.
    number = _NAME.fullmatch(folder.name.lower()) or _NAME.search(str(facts.get("state_file")))
    iteration = int(number[1]) if number else None
    if release := re.match(r"([012])\.(\d{1,9})\.", version):
        is_iteration = (int(release[1]), int(release[2])) < _COUNTS_SAVES_SINCE
    else:
        is_iteration = f"checkpoint-{iteration}" in folder.files or (bool(facts) and ".tune_metadata" in folder.files)
    step = iteration if is_iteration else None
    return Checkpoint(step, "iteration" if step else None, path=folder.name, file_exists=True)


def place_checkpoints(run: Run, folders: list[Folder], results: Results, scores: dict[int, float]) -> None:
    """Give the run's checkpoints the steps and reward of the result that each followed. `scores` are by row."""
    iterations, means = results.column("training_iteration"), results.column(*REWARD_KEYS)
    named = {name: row for row, name in results.other("checkpoint_dir_name").items()}
    found = []
    for checkpoint, folder in zip(run.checkpoints, folders, strict=True):
        if folder.name in named:
            found.append((checkpoint, named[folder.name], False))
        elif checkpoint.step is None:
            if (row := _row_by_time(results, min(file.modified for file in folder.walk()))) is not None:
                found.append((checkpoint, row, True))
        elif (rows := np.flatnonzero(iterations == checkpoint.step)).size:
            found.append((checkpoint, int(rows[-1]), False))  # A repeated iteration saves over the earlier one.
    saves_at = Counter(row for _, row, _ in found)
    placed = [(checkpoint, row, guessed) for checkpoint, row, guessed in found if not guessed or saves_at[row] == 1]
    # One kind of score for the whole run, so that the best is picked from like numbers.
    evaluated = all(row in scores for _, row, _ in placed)
    for checkpoint, row, guessed in placed:
        if np.isfinite(iterations[row]):
            checkpoint.step, checkpoint.step_unit = int(iterations[row]), "iteration"
        checkpoint.env_step, checkpoint.env_step_estimated = results.rows["env_step"][row], guessed
        checkpoint.superseded = results.rows["superseded"][row]
        checkpoint.is_final = run.status == "finished" and row == results.rows.height - 1
        if evaluated:
            checkpoint.reward, checkpoint.reward_kind = scores[row], "evaluation"
        elif not np.isnan(means[row]):
            checkpoint.reward, checkpoint.reward_kind = float(means[row]), "mean"


def _row_by_time(results: Results, modified: float) -> int | None:
    """Return the one result after which a file can have been saved. None for a copy, which has later times."""
    ends, seconds = results.column("timestamp"), results.column("time_this_iter_s")
    # Saving holds up the next iteration. Timestamps are rounded down to a second.
    next_starts = np.append((ends - seconds)[1:] + 1, ends[-1] + _SAVE_SECONDS)
    rows = np.flatnonzero((ends <= modified) & (modified <= next_starts))
    return int(rows[0]) if rows.size == 1 and results.has("time_this_iter_s") else None
