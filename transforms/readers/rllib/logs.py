"""A trial's three logs, each read as `Results`: result.json, progress.csv and the event files."""

import math
import re
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.formats.json import read_json_lines
from runlake.transforms.formats.table import read_table
from runlake.transforms.formats.text import report_line
from runlake.transforms.formats.tfevents import time_in_name
from runlake.transforms.kit.events import read_events
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers.rllib.results import Results

RESULT = "rllib/result"
PROGRESS = "rllib/progress"
EVENTS = "rllib/events"

_EVENT_PREFIX = "ray/tune/"
_NO_METRICS = frozenset({"config", "pid", "hostname", "node_ip", "trial_id", "experiment_id", "experiment_tag", "date"})
_LISTS = ("hist_stats/episode_reward", "hist_stats/episode_lengths")
_LIST_COLUMNS = frozenset(
    phase + section + name
    for phase in ("", "evaluation/")
    for section in ("", "env_runners/", "sampler_results/")
    for name in _LISTS
)
"""They stay text, since a list of one looks like a number in brackets."""
_COUNTS = ("timesteps_total", "num_env_steps_sampled", "num_env_steps_sampled_lifetime", "training_iteration")
_MEASURES = ("episode_reward_mean", "episode_return_mean", "time_this_iter_s", "time_total_s")
_TEXTS = ("done", "checkpoint_dir_name")
_NUMPY_CALL = re.compile(r"(?:np|numpy)\.\w+\(|\)")


def read_results(claim: Claim, events: list[File]) -> Results | None:
    """Read the first log that has anything. The CSV lacks the keys that came late, and events lack the episodes."""
    for kind, name, read in ((RESULT, "result.json", _from_json), (PROGRESS, "progress.csv", _from_csv)):
        file = claim.files[0] if claim.lone and claim.files[0].kind == kind else claim.folder.files.get(name)
        if file and file.size and (results := read(file)):
            # A restored trial appends to its files, and repeats the iterations since its checkpoint.
            iterations = pl.DataFrame({"step": results.column("training_iteration")})
            results.rows = label_launches(iterations, repeats=False).drop("step")
            _check_times(results, events)
            return results
    return _from_events(claim, events) if events else None


def _check_times(results: Results, events: list[File]) -> None:
    times = results.column("timestamp")
    pairs = pairwise(sorted(events, key=lambda file: time_in_name(file) or 0))
    if (times > 1e11).any():
        results.file.report("bad_time", "its timestamps are not seconds since 1970, and were left out", None, "warning")
        results.given["timestamp"] = np.full(len(times), np.nan)
    elif count := sum(file.kind == EVENTS and (time_in_name(later) or np.inf) <= times[0] for file, later in pairs):
        # An event file's name has the host in it, so the problem is the result file's.
        message = f"starts after {count} earlier event file(s) in its folder; those launches are left out"
        results.file.report("other_launch", message, severity="info")


def _from_json(file: File) -> Results | None:
    codes: dict[str, int] = {}
    points: list[tuple[int, int, float]] = []
    others: dict[str, dict[int, Any]] = {}
    config: dict[str, Any] = {}
    count = 0

    def add(values: dict[str, Any], prefix: str) -> None:
        for name, value in values.items():
            kind, key = type(value), prefix + name
            if key in _NO_METRICS:
                continue
            # Tune writes numpy's NaN as the text "null".
            if kind is float or (kind is int and abs(value) < 2**1000) or (kind is str and value == "null"):
                points.append((count, codes.setdefault(key, len(codes)), math.nan if kind is str else value))
            elif kind is dict:
                add(value, f"{key}/")
            elif key in _TEXTS or (kind is list and key.endswith(_LISTS) and "sampler_results/" not in key):
                others.setdefault(key, {})[count] = value

    for line, record in read_json_lines(file):
        if type(record.get("training_iteration")) not in (int, float):
            report_line(file, "bad_line", "is no result of Ray Tune: it has no number as training_iteration", line)
            continue
        add(record, "")
        config = record["config"] if isinstance(record.get("config"), dict) else config
        count += 1
    if not points:
        return None
    row, code, value = np.array(points, np.float64).T
    rows = pl.DataFrame(height=count)
    return Results(file, rows, list(codes), row.astype(np.int64), code.astype(np.int64), value, others, config)


def _from_csv(file: File) -> Results | None:
    table = read_table(file, keep=lambda name: name not in _NO_METRICS, text=_LIST_COLUMNS)
    if table is None or table.frame.is_empty() or table.name("training_iteration") is None:
        return None
    columns, others, config = [], {}, {}
    for column in table.frame.iter_columns():
        name = column.name.lower()
        if name.startswith("config/"):
            value = column[-1]
            config[column.name[7:].replace("/", ".")] = {"True": True, "False": False}.get(value, value)
        elif name in _TEXTS:
            others[name] = dict(enumerate(column.to_list()))
        elif name.endswith(_LISTS):
            others[name] = {row: _numbers_in(text) for row, text in enumerate(column.to_list()) if text}
        elif name in _COUNTS and (whole := table.integers(name)) is not None:
            columns.append(whole.cast(pl.Float64))
        elif column.dtype == pl.Float64:
            columns.append(column)
        elif name.endswith(_MEASURES) and (numbers := table.numbers(name)) is not None:
            columns.append(numbers)
    if not columns:
        return None
    row, code = np.nonzero(np.column_stack([column.is_not_null().to_numpy() for column in columns]))
    value = np.column_stack([column.to_numpy() for column in columns])[row, code]
    tags = [column.name for column in columns]
    if "training_iteration" not in tags:  # The header's case was changed.
        tags = [tag.lower() for tag in tags]
    return Results(file, pl.DataFrame(height=table.frame.height), tags, row, code, value, others, config)


def _numbers_in(text: Any) -> list[float] | None:
    """Read a list as Python prints it. Since numpy 2 its numbers may look like `np.float64(1.0)`."""
    items = _NUMPY_CALL.sub("", str(text)).strip("[] ")
    try:
        return [float(item) for item in items.split(",")] if items else []
    except ValueError:
        return None


def _from_events(claim: Claim, files: list[File]) -> Results | None:
    events = read_events(claim, files)
    if not events.tags:
        return None
    frames = [events.series(tag) for tag in events.tags]
    code = np.repeat(np.arange(len(frames)), [frame.height for frame in frames])
    points = pl.concat(frames).with_columns(code=code).sort("launch", "logged_at", "step", maintain_order=True)
    points = points.with_columns(row=pl.struct("launch", "step").rle_id().cast(pl.Int64))
    rows = points.group_by("row", maintain_order=True).agg(
        pl.col("launch", "step", "logged_at").first(), pl.col("superseded").any()
    )
    row, code, value = (points[name].to_numpy() for name in ("row", "code", "value"))
    results = Results(files[0], rows.select("launch", "superseded"), events.tags, row, code, value)
    results.prefix = _EVENT_PREFIX
    results.config = {key.replace("/", "."): value for key, value in events.hparams.items()}
    # The step is timesteps_total where the result has it, else the iteration.
    steps = rows["step"].to_numpy().astype(np.float64)
    counts_up = len(steps) > 1 and bool(np.median(np.diff(steps)) == 1)
    is_iteration = counts_up or results.column("iterations_since_restore")[0] == steps[0]
    axis = "training_iteration" if is_iteration else "timesteps_total"
    results.given = {axis: steps, "timestamp": rows["logged_at"].to_numpy()}
    return results
