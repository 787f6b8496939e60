"""Copying a run's best model out of its result folder. Nothing is overwritten, and a failure leaves no file."""

import filecmp
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from runlake.core.errors import RunlakeError
from runlake.core.paths import joined
from runlake.core.storage import is_url
from runlake.report.models.needs import needed_files
from runlake.report.models.saves import Save, is_lfs_pointer, rank, read_saves
from runlake.report.runs.naming import with_pieces
from runlake.report.words import listed
from runlake.warehouse.catalog import Connection
from runlake.warehouse.snapshot.store import MARKER


class Copied(NamedTuple):
    save: Save
    written: list[Path]
    already_there: list[Path]
    warnings: list[str]


def copy_best(connection: Connection, run_ids: list[str], folder: Path, step: int | None = None) -> list[Copied]:
    """Copy each run's best checkpoint, or the one at `step`, with the files that it needs to load."""
    folder = Path(os.path.realpath(folder.expanduser()))
    _check_destination(connection, folder)
    copies = []
    sources: dict[Path, Path] = {}
    try:
        for run_id in run_ids:
            save = _chosen(read_saves(connection, with_pieces(connection, [run_id])), step)
            files, warnings = needed_files(save)
            _check_files(save, files)
            targets = _targets(save, files, folder)
            there = [target for target, file in targets.items() if _is_there(target, file)]
            missing = {target: file for target, file in targets.items() if target not in there}
            copies.append(Copied(save, list(missing), there, warnings))
            sources |= missing
        for parent in {target.parent for target in sources} - {folder}:
            _check_destination(connection, Path(os.path.realpath(parent)))
        _write(sources)
    except OSError as error:
        raise RunlakeError(f"Nothing was copied. {error.filename or folder}: {error.strerror}") from error
    return copies


def _check_destination(connection: Connection, folder: Path) -> None:
    """A source may be a whole Unity project, so only the runs' own folders and those that hold them are refused."""
    if folder.is_file():
        raise RunlakeError(f"{folder} is a file. Name a folder.")
    if warehouse := next((up for up in (folder, *folder.parents) if os.path.exists(up / MARKER)), None):
        raise RunlakeError(f"{folder} is inside the warehouse {warehouse}. Name a folder outside it.")
    query = "select distinct source, path from runs where source_state <> 'missing' order by all"
    for source, path in connection.execute(query).fetchall():
        run = Path(joined(source, path))
        beside_runs = run.parent == folder and folder.is_relative_to(source)
        if not is_url(source) and (folder.is_relative_to(os.path.realpath(run)) or beside_runs):
            raise RunlakeError(f"{folder} is a folder of results (see {run}). Name a folder outside them.")


def _chosen(saves: list[Save], step: int | None) -> Save:
    if not saves:
        raise RunlakeError("The run has no checkpoint: its logs list none, and no model was found beside them.")
    wanted = [save for save in saves if (save.is_best if step is None else save.step == step)]
    if not wanted:
        raise RunlakeError(f"{saves[0].name} has no checkpoint at step {step}. `runlake checkpoints` lists them.")
    save = max(wanted, key=rank)
    if save.score is None and save.step is None and not save.is_final and len(saves) > 1:
        places = listed([other.location for other in saves if other.location], 5)
        raise RunlakeError(f"No checkpoint of {save.name} has a score or a step, so none is the best. It has: {places}")
    if save.model_files:
        return save
    what = f"The {'best ' if step is None else ''}checkpoint of {save.name}"
    what += "" if save.step is None else f", at step {save.step},"
    if is_url(save.source) and save.path:
        raise RunlakeError(f"{what} is not on this machine. Download it from {save.location}")
    if not save.is_in_source:
        raise RunlakeError(f"{what} cannot be copied: the run's folder is gone or reused, or only its log was read.")
    others = [other for other in saves if other.model_files and other.step is not None]
    advice = f" The best that is on disk: --step {max(others, key=rank).step}" if others else ""
    raise RunlakeError(f"{what} has no file{f' at {save.location}' if save.path else ''}.{advice}")


def _check_files(save: Save, files: list[Path]) -> None:
    if pointer := next(filter(is_lfs_pointer, files), None):
        raise RunlakeError(f"{pointer} is a Git LFS pointer, not the file. Run `git lfs pull`, then `runlake ingest`.")
    if not any(file.stat().st_size for file in save.model_files):
        raise RunlakeError(f"{save.model} is empty.")
    if save.has_changed():
        raise RunlakeError(f"{save.model} has changed since it was scored. Run `runlake ingest` first.")


def _targets(save: Save, files: list[Path], folder: Path) -> dict[Path, Path]:
    """The files keep their places relative to each other, which is how their trainer looks for them."""
    holders = [file.parent for file in files]
    if save.model and save.model.is_dir():
        holders.append(save.model.parent)
    root = os.path.commonpath(holders)
    return {folder / file.relative_to(root): file for file in files}


def _is_there(target: Path, file: Path) -> bool:
    if not os.path.lexists(target):
        return False
    if target.is_file() and filecmp.cmp(file, target, shallow=False):
        return True
    raise RunlakeError(f"Nothing was copied. {target} exists, and is another file. Move it, or name another folder.")


def _write(sources: dict[Path, Path]) -> None:
    made: list[Path] = []
    try:
        for target, file in sources.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as reading, target.open("xb") as writing:
                made.append(target)
                shutil.copyfileobj(reading, writing)
    except BaseException:
        for target in made:
            target.unlink()
        raise
