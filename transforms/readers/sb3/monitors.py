"""Monitor files: one row for each episode, and one file for each sub-environment."""

import json
import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.core import lockstep
from runlake.transforms.formats.json import read_json_lines
from runlake.transforms.formats.table import header_of, read_table
from runlake.transforms.formats.text import report_line
from runlake.transforms.model.files import File
from runlake.transforms.readers.sb3 import kinds

_NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_START = re.compile(rf'"+t_start"+\s*:\s*({_NUMBER})\s*"?[,;\t}}]', re.IGNORECASE)
_ENVIRONMENT = re.compile(r'"+env_id"+\s*:\s*"+([^"]+)"', re.IGNORECASE)
_WORKER = re.compile(r"(?<!\d)(?<!seed)(?<!seed[-_])(?<!run)(?<!run[-_])(?<!trial)(?<!trial[-_])\d+")
_START_UP_SECONDS = 600
"""How long one training may take to make all its environments."""
NO_VALUES = pl.Series(dtype=pl.Float64)


@dataclass
class Monitor:
    file: File
    started_at: float | None = None
    environment: str | None = None
    rewards: pl.Series = field(default_factory=lambda: NO_VALUES)
    lengths: pl.Series = field(default_factory=lambda: NO_VALUES)
    seconds: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """Since the start of the launch that wrote the row. NaN where it could not be read."""
    extras: dict[str, pl.Series] = field(default_factory=dict)
    first_gap: int | None = None
    """The first row that is damaged or follows a lost one."""

    @cached_property
    def restarts(self) -> NDArray[np.int64]:
        """The rows at which a later launch began to append: `t` falls by half or more, and stays down.

        Environments that write to one file have clocks a little apart, which is no restart.
        """
        t = self.seconds
        rows = np.flatnonzero(t[1:] < t[:-1]) + 1
        if rows.size:
            rows = rows[(t[rows] < t[rows - 1] / 2) & (t[np.minimum(rows + 1, len(t) - 1)] < t[rows - 1])]
        return rows

    @property
    def ended_at(self) -> float | None:
        """When the last episode ended. After a restart, which leaves no time, it may have been any time later."""
        if self.started_at is None or not self.seconds.size:
            return None
        if self.restarts.size:
            return math.inf
        last = last_time(self.seconds)
        return None if last is None else self.started_at + last


def last_time(seconds: NDArray[np.float64]) -> float | None:
    last = float(np.fmax.reduce(seconds[-100:]))
    return None if math.isnan(last) else last


def read_monitor(file: File, kind: str | None) -> Monitor:
    if kind == kinds.MONITOR_JSON:
        return _from_json(file)
    table = read_table(file, counts=["l"], missing_header=_missing_header)
    if table is None:
        return Monitor(file)
    monitor = Monitor(file, *_header("\n".join(table.preamble)))
    rewards, lengths, seconds = table.numbers("r"), table.integers("l"), table.numbers("t")
    if rewards is None or lengths is None or seconds is None:
        file.report("malformed", "is named as a monitor file but lacks the columns r, l and t")
        return monitor
    monitor.rewards, monitor.lengths, monitor.seconds = rewards, lengths, seconds.to_numpy()
    monitor.first_gap = table.first_gap
    for name in table.frame.columns:
        if name.lower() not in ("r", "l", "t"):
            values = table.frame[name]
            if values.dtype != pl.Float64:
                values = values.replace_strict({"True": 1.0, "False": 0.0}, default=None, return_dtype=pl.Float64)
            monitor.extras[name] = values
    return monitor


def _missing_header(start: str) -> list[str]:
    """Name the columns of a file that was only ever opened for appending, which writes no header."""
    first_row = kinds.HEADERLESS_ROW.match(start)
    if first_row is None or "r" in header_of(start):
        return []
    width = first_row[0].count(",") + 1
    return ["r", "l", "t", *(f"column_{number}" for number in range(4, width + 1))]


def _header(text: str) -> tuple[float | None, str | None]:
    """Return the start and the environment. A spreadsheet splits the JSON into cells and doubles its quotes."""
    start, environment = _START.search(text), _ENVIRONMENT.search(text)
    name = environment[1] if environment and environment[1] != "None" else None
    if name and "\\u" in name and not name.endswith("\\"):
        name = re.sub(r"(?:\\u[0-9a-f]{4})+", lambda escape: json.loads(f'"{escape[0]}"'), name)
    return float(start[1]) if start else None, name


def _from_json(file: File) -> Monitor:
    monitor = Monitor(file)
    rows: list[list[Any]] = []
    previous = 0
    for line, record in read_json_lines(file):
        row = [record.get(key) for key in "rlt"]
        if "t_start" in record and not rows:
            monitor.started_at, monitor.environment = _header(json.dumps(record))
        elif all(type(value) in (int, float) for value in row):
            if monitor.first_gap is None and line > previous + 1 and file.has_problem(lines=range(previous + 1, line)):
                monitor.first_gap = len(rows)
            rows.append(row)
            previous = line
        else:
            report_line(file, "bad_line", "is no episode: r, l or t is missing or is no number", line)
    rewards, lengths, monitor.seconds = np.array(rows, np.float64).reshape(-1, 3).T
    monitor.rewards, monitor.lengths = pl.Series(rewards), pl.Series(lengths).cast(pl.Int64, strict=False)
    return monitor


def start_times(monitors: list[Monitor]) -> list[float]:
    return [monitor.started_at for monitor in monitors if monitor.started_at is not None]


@lockstep.step
def group_trainings(monitors: list[Monitor]) -> list[list[Monitor]]:
    """Return the files of each training, the latest last. One training's are named alike and were open together."""
    groups: list[list[Monitor]] = []
    latest: dict[str, tuple[list[Monitor], float]] = {}
    for monitor in sorted(monitors, key=lambda monitor: (monitor.started_at or math.inf, monitor.file.location)):
        pattern = _WORKER.sub("", monitor.file.name.lower())
        group, open_until = latest.get(pattern, ([], -math.inf))
        if not group or (monitor.started_at or 0) > open_until:
            group, open_until = [], -math.inf
            groups.append(group)
        group.append(monitor)
        if monitor.started_at is not None:
            until = monitor.ended_at or monitor.started_at + _START_UP_SECONDS
            # A training that appends never says when it ended, but its files all began at its first start.
            open_until = max(open_until, min(until, monitor.started_at + _START_UP_SECONDS))
        latest[pattern] = group, open_until
    for group in groups:
        group.sort(key=lambda monitor: (len(monitor.file.location), monitor.file.location))
    return groups
