"""JoyRL writes each result to its log, a csv and an event file. This makes one series of those copies."""

import numpy as np

from runlake.transforms.formats.table import read_table
from runlake.transforms.kit.events import EventLog
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run
from runlake.transforms.readers.joyrl.layout import TaskFiles
from runlake.transforms.readers.joyrl.log import LoggedLaunch
from runlake.transforms.readers.joyrl.records import Flags, Ints
from runlake.transforms.readers.joyrl.series import (
    VECTOR_PART,
    RewardSeries,
    concatenate,
    from_events,
    from_table,
    start_fingerprints,
)


def add_copies(run: Run, launch: LoggedLaunch, files: TaskFiles, events: list[EventLog], alone: bool) -> None:
    """Complete the log's episodes and evaluations from the csv and event files, which repeat them."""
    if files.episodes and (table := read_table(files.episodes)) is not None:
        # res.csv counts from 0 where its log counts from 1, and has max_steps for every collected trajectory.
        copy = from_table(table, 1 if table.name("episodes") else 0, lengths=run.mode != "collect")
        run.marks += start_fingerprints("csv", copy)
        if alone or len(copy) == len(launch.episodes):
            launch.episodes = merge(launch.episodes, copy, files.episodes, "episode")
    if not alone:
        return  # Nothing says which of several launches the other copies repeat.
    if files.evaluations and (table := read_table(files.evaluations)) is not None:
        launch.evaluations = merge(launch.evaluations, from_table(table), files.evaluations, "evaluation")
    for log in events:
        for tag in {f"{run.mode}_ep_reward", f"{run.mode}_reward"}.intersection(log.tags):
            if _adds_to(launch.episodes, log, tag):
                copy = from_events(log, tag, tag.replace("reward", "step"))
                launch.episodes = merge(launch.episodes, copy, log.files_of(tag)[0], "episode", finer=False)
        if (tag := f"{run.mode}_online_eval_reward") in log.tags and _adds_to(launch.evaluations, log, tag):
            copy = from_events(log, tag)
            launch.evaluations = merge(launch.evaluations, copy, log.files_of(tag)[0], "evaluation", finer=False)


def _adds_to(known: RewardSeries, log: EventLog, tag: str) -> bool:
    """Whether an event file has more rows than the other files, or times that they lack."""
    points = sum(launch.spans[tag].points for launch in log.launches if tag in launch.spans)
    return points > len(known) or "time" not in known.columns


def merge(known: RewardSeries, other: RewardSeries, file: File, what: str, finer: bool = True) -> RewardSeries:
    """Complete `known` from another file's copy of the same rows, and report where the two disagree.

    `finer` says that the copy's rewards have more digits, and replace those that they agree with.
    """
    if not len(known) or not len(other):
        return known if len(known) else other
    here, there = _pairs(known, other)
    mine, theirs = known.take(here), other.take(there)
    differs = _differences(mine, theirs)
    if differs.any():
        at = differs.argmax()
        file.report(
            "disagreement",
            f"disagrees with the run's other files, whose values are kept, on {differs.sum()} of {len(mine)} {what}s; "
            f"first on {what} {mine['index'][at]:.0f}: {_shown(theirs, at)} against {_shown(mine, at)}",
            severity="warning",
        )
        if differs.mean() > 0.5:
            return known
    merged = RewardSeries(dict(known.columns))
    for name, values in theirs.columns.items():
        replaces = finer and (name == "reward" or name.startswith(VECTOR_PART))
        if name not in ("index", "no_reward"):
            filled = merged.columns[name] = known[name].copy()
            filled[here] = np.where(
                ~differs & ~np.isnan(values) & (replaces | np.isnan(mine[name])), values, mine[name]
            )
    if "no_reward" in merged.columns:
        merged.columns["no_reward"] = merged["no_reward"] * np.isnan(merged["reward"])
    if len(theirs) == len(other):
        return merged
    unpaired = np.ones(len(other), bool)
    unpaired[there] = False
    added = other.take(unpaired).by_index()
    places = np.searchsorted(np.maximum.accumulate(known["index"]), added["index"], "right")
    order = np.insert(np.arange(len(known)), places, len(known) + np.arange(len(added)))
    return concatenate([merged, added]).take(order)


def _differences(mine: RewardSeries, theirs: RewardSeries) -> Flags:
    with np.errstate(invalid="ignore"):
        # The second term covers rewards that were summed or stored as float32.
        slack = np.fmax(mine["rounding"], 1e-12) + 1e-6 * np.minimum(np.abs(mine["reward"]), np.abs(theirs["reward"]))
        differs = (np.abs(mine["reward"] - theirs["reward"]) > slack) | (np.abs(mine["length"] - theirs["length"]) > 0)
    both_logged = (mine["no_reward"] != 1) & (theirs["no_reward"] != 1)
    return np.asarray(differs | (both_logged & (np.isnan(mine["reward"]) != np.isnan(theirs["reward"]))))


def _pairs(known: RewardSeries, other: RewardSeries) -> tuple[Ints | slice, Ints | slice]:
    """Return the positions in each of the rows that they share. Rows that repeat an index pair up by size."""
    if np.array_equal(known["index"], other["index"]) and (np.diff(known["index"]) > 0).all():
        return slice(None), slice(None)
    keys = []
    for series in known, other:
        order = np.lexsort((series["reward"], series["length"], series["index"]))
        index = series["index"][order]
        key = np.empty(len(index), complex)
        key[order] = index + 1j * (np.arange(len(index)) - np.searchsorted(index, index))
        keys.append(key)
    _, here, there = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    return here, there


def _shown(series: RewardSeries, at: np.intp) -> str:
    length = series["length"][at]
    return f"reward {series['reward'][at]:g}" + ("" if np.isnan(length) else f" in {length:.0f} steps")
