"""Where a run's curve begins and ends, and the keys by which the other pieces of its training are found."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import google_crc32c
import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.core import lockstep
from runlake.flows.history.records import Course, RunRecord
from runlake.flows.history.signs import Key, Sign, Signs
from runlake.transforms.frames import CodedTexts
from runlake.transforms.model.run import Rows, Run
from runlake.transforms.readers import registry

START_SECONDS = 60
"""The logs of one training are begun within this time of each other."""
_OPENING_POINTS = 8
_VARIED_VALUES = 10
_WORD = re.compile(r"[^\W\d_]+|\d+")
_ROLE_WORDS = re.compile(
    r"(tb|tensorboard|tboard|board|event|log|logger|monitor|eval|evaluation|result|reward|return|score|episode|train"
    r"|training|run|data|output|csv|npz|npy|json|txt|dir)s?"
)


@lockstep.step
def course_of(run: Run) -> Course | None:
    """Describe the training curve: the episodes, else the logged means, else the evaluations."""
    course = _curve_course(run) if run.mode == "train" else None
    if course and run.trained:
        first, last = run.trained
        return course._replace(first=first, last=last, starts_late=first > 0, is_exact=True)
    return course


def _curve_course(run: Run) -> Course | None:
    episodes = [
        rows for rows in run.episodes if rows.constants["phase"] == "train" and not rows.constants["superseded"]
    ]
    first_round = _first_round(run.evaluations[0].frame) if run.evaluations else None
    if episodes:
        unit = "env_step" if "env_step" in episodes[0].frame else "logged_episode"
        course = _course(run, "episodes", unit, _column(episodes, unit), _column(episodes, "reward"), first_round)
        if course.starts_late and unit == "env_step" and "length" in episodes[0].frame:
            began_at = course.first - (episodes[0].frame["length"][0] or 0)  # a first episode may just be long
            return course._replace(starts_late=began_at > 3 * course.interval)
        return course
    if means := [found for rows in run.metrics if (found := _of_tag(rows, run.reward_tag))]:
        steps, values = map(_end_to_end, zip(*means, strict=True))
        return _course(run, "metrics", "step", steps, values, first_round)
    if run.evaluations and not run.slabs:
        return _course(run, "evaluations", "step", _column(run.evaluations, "step"), np.empty(0), first_round)
    return Course("metrics", "step", 0, run.total_steps or 0, 0, False, None, first_round) if run.slabs else None


@lockstep.step
def _course(
    run: Run, table: str, unit: str, steps: NDArray[Any], values: NDArray[Any], first_round: str | None
) -> Course:
    if steps.dtype.kind == "f":
        steps = steps[~np.isnan(steps)]
    first, last = (int(steps.min()), int(steps.max())) if len(steps) else (0, 0)
    interval = (last - first) / max(len(steps) - 1, 1)
    starts_late = run.may_continue_another and len(steps) > 1 and first > 3 * interval > 0
    opening = [f"{value:.2f}" for value in values[:_OPENING_POINTS].tolist()]
    telling = " ".join(opening) if len(set(opening)) > 2 else None
    is_varied = _is_varied(values[:1000])
    checksum = google_crc32c.value(np.ascontiguousarray(values, np.float64).view("u1")) if is_varied else None
    return Course(table, unit, first, last, interval, starts_late, telling, first_round, checksum)


def _is_varied(values: NDArray[Any]) -> bool:
    seen = set()
    for value in values.tolist():  # nearly always over after the first few
        seen.add(None if math.isnan(value) else value)
        if len(seen) >= _VARIED_VALUES:
            return True
    return False


def _column(blocks: list[Rows], name: str) -> NDArray[Any]:
    return _end_to_end([rows.frame[name].to_numpy() for rows in blocks if name in rows.frame])


def _end_to_end(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return columns[0] if len(columns) == 1 else np.concatenate([np.empty(0), *columns])


def _of_tag(rows: Rows, tag: str | None) -> list[NDArray[Any]] | None:
    """Return the steps and the values of a tag's points, if it has any."""
    frame, constants = rows
    if tag is None or constants.get("superseded") or ("tag" not in frame and constants.get("tag") != tag):
        return None
    own = _rows_with(frame["tag"], tag) if "tag" in frame else np.arange(frame.height)
    columns = (frame[name].to_numpy().take(own) if name in frame else np.empty(0) for name in ("step", "value"))
    return list(columns) if len(own) else None


def _rows_with(tags: pl.Series, tag: str) -> NDArray[np.intp]:
    is_plain = not tags.has_nulls() and tags.dtype == pl.String
    return np.flatnonzero((tags == tag).to_numpy() if is_plain else CodedTexts(tags).is_among([tag]))


def _first_round(evaluations: pl.DataFrame) -> str | None:
    step, reward = (evaluations[name][0] if name in evaluations else None for name in ("step", "reward"))
    return None if reward is None else f"{step} {reward:.4g}"


def path_words(location: str) -> tuple[str, ...]:
    """Return the words and numbers of a path, less those that only say which kind of log lies there."""
    folder, _, name = location.lower().removesuffix(".monitor.csv").rpartition("/")
    return _telling_words(folder) + _telling_words(name)


@lru_cache(maxsize=16)  # a sweep's runs lie in one folder
def _telling_words(text: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(text) if not _ROLE_WORDS.fullmatch(word))


def step_keys(record: RunRecord, step: int, wide: bool) -> list[Key]:
    """Equal for like runs in one corner of the tree that are at about this step. `wide` adds the neighbouring sizes."""
    assert record.course
    log = record.row["framework"], record.course.table, record.course.unit
    area, size = record.location.rsplit("/", 2)[0], math.floor(math.log2(max(step, 1)))
    return [("step", area, *log, size + shift) for shift in ((-1, 0, 1) if wide else (0,))]


def rerun_keys(record: RunRecord) -> list[Key]:
    """Equal for trainings with one seed and the same settings whose curves begin alike."""
    if record.course is None or record.course.checksum is None or record.row["seed"] is None:
        return []
    facts = record.row["framework"], record.row["seed"], record.as_read.get("config_id")
    return [("rerun", *facts, record.course.opening)]


def tracker_keys(record: RunRecord) -> list[Key]:
    """A tracker's copy shares one of these with the trainer's own log."""
    keys: list[Key] = [("events", name) for name in record.event_names]
    if record.course and record.course.opening:
        keys.append(("tracked", record.course.opening))
    return keys


def piece_signs(record: RunRecord) -> Signs:
    """Logs of one shape belong together only as continuations or as reruns."""
    shape = log_shape(record)
    offered, asked = (
        [Sign(key, None if key[0] in ("step", "rerun") else shape) for key in keys]
        for keys in (_offered_keys(record), _asked_keys(record))
    )
    return Signs(offered, asked)


def log_shape(record: RunRecord) -> Key:
    """One training does not write the same kind of log twice."""
    return record.row["framework"], record.course.table if record.course else "", separate_log_kind(record)


def _offered_keys(record: RunRecord) -> list[Key]:
    """A run may be a piece of this one's training if it asks for one of these keys."""
    course, location = record.course, record.location
    if course is None:
        return []
    keys = step_keys(record, course.last, wide=False) + rerun_keys(record)
    if course.is_exact:  # a resume may load any of its checkpoints
        keys += [key for bits in range(course.last.bit_length() - 1) for key in step_keys(record, 2**bits, False)]
    if course.table != "evaluations":
        keys += [("path", path_words(location)), *([("round", course.first_round)] if course.first_round else [])]
    if course.table == "episodes" and record.row["started_at"] is not None:
        keys.append(("start", record.row["started_at"] // START_SECONDS))
    if course.opening and not is_general(record):
        keys.append(("opening", course.opening))
    return keys


def _asked_keys(record: RunRecord) -> list[Key]:
    """A run that starts late asks for the one before it, and a lesser log for the main one."""
    course, location = record.course, record.location
    keys = step_keys(record, course.first, wide=True) if course and course.starts_late else []
    keys += rerun_keys(record)
    if record.row["mode"] != "train" or (course and course.table == "episodes" and not is_general(record)):
        return keys
    keys.append(("path", path_words(location)))
    if (started_at := record.row["started_at"]) is not None:
        keys += [("start", started_at // START_SECONDS + shift) for shift in (-1, 0, 1)]
    if course and course.table == "evaluations":
        keys.append(("round", course.first_round))
    if course and course.opening and (is_general(record) or separate_log_kind(record)):
        keys.append(("opening", course.opening))
    return keys


def is_general(record: RunRecord) -> bool:
    """Whether it is a home-made log, and no trainer's own."""
    reader = registry().readers.get(record.row["framework"])
    return reader is not None and reader.fallback


def separate_log_kind(record: RunRecord) -> str | None:
    """Return which of its trainer's logs a run is, if one launch can write several that are runs of their own."""
    reader = registry().readers.get(record.row["framework"])
    is_separate = reader is not None and reader.has_separate_logs and record.fingerprints
    return record.fingerprints[0].partition(":")[0] if is_separate else None
