"""A user's own rewards, saved with `numpy.save`. Only the names of the file and its folder say what an array holds."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.arrays import read_npy
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.own_settings import add_file_settings, settings_files, stem_of, with_settings
from runlake.transforms.kit.reward_names import (
    ENVIRONMENT_ID,
    choose_rewards,
    names_other_measure,
    reward_name,
    split_name,
    words_of,
)
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Reader
from runlake.transforms.model.run import Run

Content = Literal["episodes", "means", "evaluations", "test"]

_CURVE_FOLDER = re.compile(r"(learning.?)?curves?|results?|evals?|evaluations?|rewards|returns|scores", re.IGNORECASE)
_TRANSITIONS = re.compile(r"\b(actions?|obs|observations?|states?|dones?|terminals?)\b")
_NO_CURVE = re.compile(
    r"\b(steps?|timesteps?|times?|final|anomaly|attention|similarity|confidence|cv|fold|labels?|copy)\b"
)
_LEAST_PADDING = 10
_MOST_SEEDS = 100
_POINTS_PER_SEED = 4
"""An array is taken for seeds by episodes only if it is at least so many times wider than high."""


class ArrayReader(Reader):
    name = "npy"
    looks_for = ".npy arrays named like rewards.npy, or like TD3_Hopper-v4_0.npy in a folder of results"
    fallback = True

    def claim(self, folder: Folder) -> Iterable[Claim]:
        arrays = [file for name, file in folder.files.items() if name.endswith(".npy")]
        if not arrays:
            return []
        runs = [files for files in _by_run(arrays) if files]
        runs += [[file] for file in arrays if _is_among_curves(file) and _is_named_curve(file)]
        settings = settings_files(folder, [stem_of(files[0]) for files in runs]) if runs else []
        return [with_settings(Claim(own[0].location, own), file) for own, file in zip(runs, settings, strict=True)]

    def read(self, claim: Claim) -> Iterable[Run]:
        main = next(file for file in claim.files if file.location == claim.location)
        others = [file for file in claim.files if file is not main and file.location not in claim.shared]
        series = _series_in(main)
        runs = []
        for row, values in enumerate(series):
            run = Run(stem_of(main) if len(series) == 1 else f"{stem_of(main)} (seed_row={row})")
            run.marks = [f"array:{row}:{values[0]:.6g}"]
            run.experiment = stem_of(main) if split_name(stem_of(main))[1] else claim.location.split("/")[-2]
            if _content(main) == "test":
                run.mode = "test"
                run.inferred.add("mode")
            _add_series(run, main, values)
            add_file_settings(run, claim)
            runs.append(run)
        for file in others:
            if len(beside := _series_in(file)) == len(runs):
                for run, values in zip(runs, beside, strict=True):
                    run.marks.append(f"{run.marks[0].rpartition(':')[0]}:{values[0]:.6g}")
                    _add_series(run, file, values)
            elif beside:
                file.report("not_a_run", f"was not read: its rows are not those of {main.name}", severity="warning")
        return runs


def _by_run(arrays: list[File]) -> Iterable[list[File]]:
    """Yield each run's arrays of rewards: that of its training, that of its evaluations or test, or both."""
    groups: dict[str, dict[str, list[File]]] = {}
    for file in arrays:
        what, whose = split_name(stem_of(file))
        groups.setdefault(whose, {}).setdefault(what, []).append(file)
    # A replay buffer or a data set has one array for each part of a transition.
    buffers = {" ".join(_TRANSITIONS.sub("", whose).split()) for whose in groups if _TRANSITIONS.search(whose)}
    for whose, files in groups.items():
        if whose in buffers or _TRANSITIONS.search(whose) or _NO_CURVE.search(whose) or names_other_measure(whose):
            continue
        choice = choose_rewards(tuple(files))
        chosen = [files[what] for what in (choice.training, choice.evaluation) if what]
        # Names that differ only in their punctuation, such as lr_0.1 and lr_0_1, are runs of their own.
        if all(len(alike) == 1 for alike in chosen):
            yield [alike[0] for alike in chosen]
        else:
            yield from ([file] for alike in chosen for file in alike)


def _is_among_curves(file: File) -> bool:
    """Whether it lies in a folder of results, or in one below it that is named after a part of the file's name."""
    above, folder, name = ["", *file.location.lower().split("/")][-3:]
    return bool(_CURVE_FOLDER.fullmatch(folder) or (_CURVE_FOLDER.fullmatch(above) and folder in name))


def _is_named_curve(file: File) -> bool:
    """Whether the name is an algorithm, an environment and numbers, as TD3's widely copied script writes it."""
    rest, environments = ENVIRONMENT_ID.subn("", stem_of(file).replace("_", " "))
    algorithm = re.sub(r"\b(seed)?\d+\b", "", rest)
    return environments == 1 and known_algorithm(algorithm) is not None


def _content(file: File) -> Content:
    what = split_name(stem_of(file))[0]
    name = reward_name(what)
    if name is None:
        return "evaluations"
    if name.evaluated:
        return "test" if "test" in what and not name.averaging else "evaluations"
    return "means" if name.averaging else "episodes"


def _series_in(file: File) -> list[NDArray[Any]]:
    """Return the array as one series, or as one for each seed. Report one of any other shape."""
    array = read_npy(file)
    if array is None:
        return []
    values = np.atleast_1d(array.squeeze()).astype(np.float64)
    if values.ndim == 1 and len(values) > 1:
        return [values]
    if values.ndim == 2 and values.size and not _has_counter(values):
        height, width = values.shape
        of_agents = not {"agents", "multi", "marl", "maddpg", "mappo"}.isdisjoint(words_of(file.name))
        if height <= _MOST_SEEDS and width >= _POINTS_PER_SEED * height and not of_agents:
            return list(values)
    message = f"was not read: its shape {array.shape} is neither one series nor a row for each of a few seeds"
    file.report("not_a_run", message, severity="warning")
    return []


def _has_counter(rows: NDArray[Any]) -> bool:
    """Whether one row only rises and another does not, as when steps were saved above their rewards."""
    rises = (rows[:, 1:] > rows[:, :-1]).all(axis=1)
    return bool(rises.any() and not rises.all())


def _without_padding(file: File, values: NDArray[Any]) -> NDArray[Any]:
    """An array may be made with `np.zeros` and saved before it is full. Real zeros hardly start so suddenly."""
    filled = np.trim_zeros(values, "b")
    if min(len(filled), len(values) - len(filled)) < _LEAST_PADDING or not filled.all():
        return values
    message = (
        f"ends in {len(values) - len(filled):,} zeros after values that have none; they were taken for unfilled room"
    )
    file.report("padding", message, severity="warning")
    return filled


def _add_series(run: Run, file: File, values: NDArray[Any]) -> None:
    """No array says at which steps it was measured, so means and evaluations get their positions, with no unit."""
    content, values = _content(file), _without_padding(file, values)
    if content in ("episodes", "test"):
        run.add_episodes(pl.DataFrame({"reward": values}), phase="train" if content == "episodes" else "test")
    elif content == "evaluations":
        run.add_evaluations(pl.DataFrame({"step": np.arange(len(values)), "reward": values}))
    else:
        tag = split_name(stem_of(file))[0].replace(" ", "_")
        run.add_metrics(pl.DataFrame({"step": np.arange(len(values)), "value": values}), tag=tag)
        run.infer("reward_tag", tag)


READER = ArrayReader()
