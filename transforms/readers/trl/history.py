"""One log from a run's state files, which each repeat the history so far, and its event files, which add times."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from runlake.transforms.formats.json import read_json
from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.point_log import PointLog, points_in, start_fingerprints
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.model.files import File

_PLACE = ["tag", "step", "repeat"]
_COLUMNS = ["tag", "step", "value", "logged_at", "launch", "superseded"]


@dataclass
class SavedState:
    """One trainer_state.json."""

    file: File
    step: int
    fields: dict[str, Any]
    """All but the history."""
    points: pl.DataFrame
    """Its history. In all but the furthest state, only the points that the furthest lacks."""
    is_abandoned: bool = False
    """Whether it belongs to another training in the same folder, or to steps that a resume did again."""


def read_states(files: list[File]) -> list[SavedState]:
    """Return the states that can be read, the furthest first."""
    states = list(filter(None, map(_read_state, files)))
    states.sort(key=lambda state: (-state.step, -state.points.height, state.file.location))
    for state in states[1:]:
        state.points = state.points.join(states[0].points, on=["tag", "step", "value"], how="anti")
        # A closing row or a last evaluation, at the state's own step, is not in the checkpoint that a resume loads.
        state.is_abandoned = (
            not state.points.join(states[0].points, on=["tag", "step"], how="semi")
            .filter(pl.col("tag") != "epoch", ~pl.col("tag").str.contains("^(eval|train)_"))
            .is_empty()
        )
    if abandoned := [state for state in states if state.is_abandoned]:
        message = f"its history is not the start of the one that reached step {states[0].step}, so it is superseded"
        abandoned[0].file.report("other_launch", message, severity="warning")
    return states


def joined_log(states: list[SavedState], events: EventLog) -> PointLog:
    """The furthest state counts, and after it the events of its launches. Their tags are spelt as the state's.

    Any other point of an event file is superseded, and keeps the tag that it has there.
    """
    history = states[0].points if states else points_in([])
    saved, logged = _numbered(history.drop("row"), "tag"), _event_points(events)
    pairs = logged.filter(~pl.col("superseded")).join(saved, on=_PLACE, suffix="_saved")
    is_same = pl.col("value").cast(pl.Float32) == pl.col("value_saved").cast(pl.Float32)
    # An evaluation that is made again after training may differ, and is no sign of another training.
    differing = pairs.filter(~is_same)
    rivals = differing.filter(~pl.col("tag").str.contains("^(eval_|train_|epoch$)"))["launch"].implode()
    pairs = pairs.filter(is_same, ~pl.col("launch").is_in(rivals)).unique(_PLACE, keep="last", maintain_order=True)
    saved = saved.join(pairs.select(*_PLACE, "logged_at", "launch"), on=_PLACE, how="left", maintain_order="left")
    saved = saved.with_columns(pl.col("launch").forward_fill().backward_fill().fill_null(1), superseded=False)

    is_lost = pl.col("superseded") | pl.col("launch").is_in(rivals) | pl.col("id").is_in(differing["id"].implode())
    unsaved = logged.join(pairs, on="id", how="anti", maintain_order="left").with_columns(
        tag=pl.when(is_lost).then("event_tag").otherwise("tag"), superseded=is_lost
    )
    parts = [saved, unsaved]
    if abandoned := [state.points for state in states if state.is_abandoned]:
        others = pl.concat(abandoned).unique(["tag", "step", "value"], maintain_order=True)
        parts.append(others.with_columns(launch=pl.lit(max(len(events.launches), 1) + 1, pl.Int64), superseded=True))
    points = pl.concat(parts, how="diagonal").select(_COLUMNS)
    marks = [*events.start_fingerprints, *start_fingerprints("state", history)]
    return PointLog(points, marks, events.started_at)


def _read_state(file: File) -> SavedState | None:
    fields = read_json(file)
    history = fields.pop("log_history", None) if isinstance(fields, dict) else None
    if not isinstance(history, list):
        if fields is not None:
            file.report("malformed", "has no log_history")
        return None
    stepped = [(whole_number(row.pop("step", None)), row) for row in history if isinstance(row, dict)]
    rows = [(step, row) for step, row in stepped if step is not None]
    if len(rows) < len(history):
        file.report("bad_value", f"its log_history has rows with no step ({len(history) - len(rows)}), left out")
    step = whole_number(fields.get("global_step")) or max((step for step, _ in rows), default=0)
    return SavedState(file, step, fields, points_in(rows))


def _event_points(events: EventLog) -> pl.DataFrame:
    series = [events.series(tag).with_columns(event_tag=pl.lit(tag)) for tag in events.tags or [""]]
    tag = pl.col("event_tag").str.replace("^(eval|test)/", "${1}_").str.strip_prefix("train/")
    return _numbered(pl.concat(series).with_columns(tag=tag), "tag", "launch").with_row_index("id")


def _numbered(points: pl.DataFrame, *series: str) -> pl.DataFrame:
    """Tell apart the points of a tag at one step, such as the epoch of a training row and of an evaluation."""
    return points.with_columns(repeat=pl.int_range(pl.len()).over(*series, "step"))
