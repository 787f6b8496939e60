"""A segment's scalars as rows of `metrics`, or as one tag's series."""

import hashlib
import json
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.columns import frame_of
from runlake.transforms.formats.tfevents.decoder import Points, Scalars
from runlake.transforms.formats.tfevents.segments import EventSegment
from runlake.transforms.kit.events.grouping import Launch
from runlake.transforms.kit.events.resume import ResumableSegment, scalars_of
from runlake.transforms.model.reader import RecallRows
from runlake.transforms.model.run import Constant, Rows, Run, Segment


class Labels(NamedTuple):
    """What a segment's rows get besides what its bytes say."""

    launch: int
    lost: bool
    cutoffs: dict[str, int]
    units: dict[str, str | None]


def add_segment(run: Run, segment: EventSegment, launch: Launch, units: dict[str, str | None]) -> None:
    """Add a segment's scalars to the run's `metrics`. Those of a large file are made only if they must be stored."""
    # Keep only what bears on this segment, so that a later launch changes the keys of as few segments as it can.
    lost, spans = launch.verdict.lost, segment.spans
    cutoffs = {tag: at for tag, at in launch.verdict.cutoffs.items() if tag in spans and at <= spans[tag].high}
    labels = Labels(launch.number, lost, {} if lost else cutoffs, {tag: units[tag] for tag in spans})
    if not isinstance(segment, ResumableSegment):
        run.metrics.append(_as_rows(scalars_of(segment), labels))
        return

    def load() -> Rows:
        scalars, segment.scalars = scalars_of(segment), None
        return _as_rows(_by_tag(scalars), labels)

    content = ["by tag", *(segment.entry[name] for name in ("start", "end", "seal", "digest", "before"))]
    key = segment.entry["key"] = hashlib.sha256(json.dumps([content, labels], sort_keys=True).encode()).hexdigest()[:32]
    run.slabs.append(Segment(key, sum(span.points for span in spans.values()), load))


def _by_tag(scalars: Scalars) -> Scalars:
    """Put each tag's points together, still in the order written, so that they can be read back without the others."""
    tags = sorted(scalars.tags)
    rank = {tag: place for place, tag in enumerate(tags)}
    code = np.array([rank[tag] for tag in scalars.tags], np.min_scalar_type(len(tags))).take(scalars.code)
    order = code.argsort(kind="stable")
    step, value, time = scalars.step.take(order), scalars.value.take(order), scalars.time.take(order)
    return Scalars(tags, code.take(order).astype(np.uint32), step, value, time)


def _as_rows(scalars: Scalars, labels: Labels) -> Rows:
    code = pl.Series(scalars.code)
    columns = [
        _names("tag", tuple(scalars.tags))[code],
        pl.Series("step", scalars.step),
        pl.Series("value", scalars.value),
        time_column(scalars.time),
    ]
    constants: dict[str, Constant] = {"launch": labels.launch}
    units = set(labels.units.values())
    if len(units) == 1:
        constants["step_unit"] = units.pop()
    else:
        columns.append(_names("step_unit", tuple(map(labels.units.get, scalars.tags)))[code])
    if labels.cutoffs:
        has_cutoff = np.array([tag in labels.cutoffs for tag in scalars.tags]).take(scalars.code)
        cutoff = np.array([labels.cutoffs.get(tag, 0) for tag in scalars.tags], np.int64).take(scalars.code)
        columns.append(pl.Series("superseded", has_cutoff & (scalars.step >= cutoff)))
    else:
        constants["superseded"] = labels.lost
    return Rows(frame_of(columns), constants)


def points_of(segment: EventSegment, tag: str, recall: RecallRows, timed: bool = True) -> Points:
    """Return a tag's points from the cheapest place that has them. Unless `timed`, they may come with no times."""
    if not isinstance(segment, ResumableSegment):
        return scalars_of(segment).points(tag, timed)
    if tag in segment.kept:
        return segment.kept[tag]
    if segment.scalars is None and segment.stored_as:
        first = sum(span.points for other, span in segment.spans.items() if other < tag)
        own = range(first, first + segment.spans[tag].points)
        rows = recall(segment.stored_as, ["tag", "step", "value", *(["logged_at"] if timed else [])], own)
        if rows is not None and len(rows) == len(own) and rows["tag"][0].as_py() == rows["tag"][-1].as_py() == tag:
            microseconds = rows["logged_at"].cast("int64").to_numpy() if timed else np.empty(0)
            return Points(rows["step"].to_numpy(), rows["value"].to_numpy(), microseconds / 1e6)
    return scalars_of(segment).points(tag, timed)


def time_column(times: NDArray[Any]) -> pl.Series:
    return pl.Series("logged_at", times, nan_to_null=bool(np.isnan(times.min(initial=0))))


@lru_cache(maxsize=256)
def _names(column: str, names: tuple[str | None, ...]) -> pl.Series:
    return pl.Series(column, names, pl.Enum(sorted({name for name in names if name is not None})))
