"""What JoyRL's logs say about each start of the trainer: settings, episodes, evaluations and how it ended."""

import re
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

import numpy as np

from runlake.transforms.model.files import File
from runlake.transforms.readers.joyrl.config import FLAT, GENERAL, HEADINGS, Config, table_row
from runlake.transforms.readers.joyrl.messages import Message
from runlake.transforms.readers.joyrl.records import Ints, LogRecords, split_log
from runlake.transforms.readers.joyrl.series import RewardSeries, from_logs

_START = re.compile(r"Start (train|test|collect)ing!")
_FINISH = re.compile(r"Finish (train|test|collect)ing!(?: +(?:total time consumed|Time cost): (\d+\.?\d*) ?s)?")
_BANNER = re.compile(r"Env: ([^,\n]+), Algorithm: ([^,\n]+), Device")
_SPACES = re.compile(r"(?:obs_space|n_states): (.*), n_actions: (.*)")
_LONGEST_TABLE = 2000
_IN_TABLES = (Message.OTHER.value, Message.UNKNOWN.value)


@dataclass(slots=True)
class LoggedLaunch:
    """One start of the trainer. JoyRL gives each a folder, so a log holds several only by a clash or by pasting."""

    config: Config = field(default_factory=dict)
    mode: str | None = None
    environment: str | None = None
    algorithm: str | None = None
    spaces: dict[str, str] = field(default_factory=dict)
    begun: bool = False
    """Whether the log that would hold the finish line is there."""
    finished: bool = False
    total_time: float | None = None
    first_time: float = np.nan
    last_time: float = np.nan
    dialect: Message = Message.OTHER
    episodes: RewardSeries = field(default_factory=RewardSeries)
    evaluations: RewardSeries = field(default_factory=RewardSeries)
    """With a column `saved`, which is 1 where the model became the best one."""
    best_only: bool = False
    first_unread: float = np.inf
    """The row of the first line that looks like a result and could not be read."""


def read_logs(files: list[File]) -> list[LoggedLaunch]:
    """Read a run's log, or the logs that its parts wrote side by side."""
    logs = [_launches(records) for file in files if (records := split_log(file)) is not None]
    return [_side_by_side([part for part in parts if part]) for parts in zip_longest(*logs)]


def _launches(records: LogRecords) -> list[LoggedLaunch]:
    notes = {row: records.message(row) for row in np.flatnonzero(records.kinds == Message.NOTE.value).tolist()}
    results = np.flatnonzero((records.kinds > Message.OTHER.value) & (records.kinds < Message.NOTE.value))
    openings = [row for row, text in notes.items() if HEADINGS.get(text) in (GENERAL, FLAT) or _START.search(text)]
    # An opening begins a launch if results lie between it and the one before.
    before = [0, *np.searchsorted(results, openings).tolist()]
    starts = [0, *(row for row, (last, now) in zip(openings, pairwise(before), strict=True) if now > last)]
    launches = [LoggedLaunch() for _ in starts]
    tables = []
    for (row, text), at in zip(notes.items(), np.searchsorted(starts, list(notes), "right").tolist(), strict=True):
        if text in HEADINGS:
            tables.append(_read_table(records, row, launches[at - 1].config.setdefault(HEADINGS[text], {})))
        _read_note(launches[at - 1], text)
    unread = records.report_unread(tables)
    for launch, (start, end) in zip(launches, pairwise([*starts, len(records.kinds)]), strict=True):
        times = records.times[start:end]
        times = times[~np.isnan(times)]
        if len(times):
            launch.first_time, launch.last_time = float(times[0]), float(times[-1])
        _read_results(launch, records, results[slice(*np.searchsorted(results, (start, end)))])
        if (at := np.searchsorted(unread.clip(0), start)) < len(unread):
            launch.first_unread = unread[at]
    return launches


def _read_table(records: LogRecords, heading: int, settings: dict[str, object]) -> range:
    """Read the rows between the two rules under a heading, and return where they are."""
    row = heading
    for row, kind in enumerate(records.kinds[heading + 1 : heading + _LONGEST_TABLE].tolist(), heading + 1):
        text = records.message(row)
        if kind not in _IN_TABLES or (text.startswith("=====") and row > heading + 1):
            return range(heading, row)
        if setting := table_row(text):
            settings[setting[0]] = setting[1]
    return range(heading, row + 1)


def _read_note(launch: LoggedLaunch, text: str) -> None:
    launch.begun = True
    if found := _FINISH.search(text):
        launch.mode, launch.finished = found[1], True
        launch.total_time = float(found[2]) if found[2] else None
    elif found := _START.search(text):
        launch.mode = found[1]
    elif found := _BANNER.match(text):
        launch.environment, launch.algorithm = found.groups()
    elif found := _SPACES.match(" ".join(text.split())):
        launch.spaces |= {"observation": found[1], "action": found[2]}
    elif text.startswith("action_bound: "):
        launch.spaces["action_bound"] = text.partition(": ")[2]


def _read_results(launch: LoggedLaunch, records: LogRecords, rows: Ints) -> None:
    kinds = records.kinds[rows]
    if len(episodes := rows[kinds <= Message.INTERACTOR.value]):
        launch.dialect = Message(records.kinds[episodes[0]])
        launch.episodes = _series(records, episodes)
        if launch.dialect <= Message.SINGLE and (back := np.diff(launch.episodes["index"]) <= 0).any():
            row = episodes[back.argmax() + 1]
            message = "repeats or goes back in its episode numbers, as when two trainings write to one log"
            records.file.report("out_of_order", message, records.line_at(records.bounds[row]), "warning")
            launch.first_unread = row - 1
    if len(evaluations := rows[(kinds == Message.EVALUATION.value) | (kinds == Message.RECORD.value)]):
        series = launch.evaluations = _series(records, evaluations)
        series.columns["saved"] = (records.kinds[evaluations] == Message.RECORD.value).astype(float)
        launch.best_only = bool(series["saved"].all())
        saves = rows[kinds == Message.BEST.value]
        saves = saves[saves > evaluations[0]]
        # A save repeats the reward of its evaluation, which is the one before it unless learners took turns.
        rewards = records.numbers(saves)["reward"] if len(saves) else np.empty(0)
        for at, reward in zip(np.searchsorted(evaluations, saves), rewards, strict=True):
            recent = slice(max(at - 16, 0), at)
            alike = np.flatnonzero(np.abs(series["reward"][recent] - reward) <= series["rounding"][recent])
            series["saved"][recent][alike[-1:]] = 1


def _series(records: LogRecords, rows: Ints) -> RewardSeries:
    return RewardSeries({"time": records.times[rows], "row": rows.astype(float), **records.numbers(rows)})


def _side_by_side(parts: list[LoggedLaunch]) -> LoggedLaunch:
    whole = max(parts, key=lambda part: (part.begun, part.last_time))
    if len(parts) > 1:
        if sum(bool(len(part.episodes) or len(part.evaluations)) for part in parts) > 1:
            for part in parts:
                part.evaluations.columns.pop("row", None)
        whole.episodes = from_logs([part.episodes for part in parts])
        whole.evaluations = from_logs([part.evaluations for part in parts])
        whole.dialect = max(part.dialect for part in parts)
        whole.best_only = any(part.best_only for part in parts)
        whole.first_time = float(np.fmin.reduce([part.first_time for part in parts]))
        whole.last_time = float(np.fmax.reduce([part.last_time for part in parts]))
        whole.first_unread = min(part.first_unread for part in parts)
    return whole
