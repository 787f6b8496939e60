"""Finding the run that another carries on from, under a new name or in a new folder."""

import re
from difflib import SequenceMatcher

from runlake.flows.history.records import RunRecord

_CLOCK_SECONDS = 5
_GAP_POINTS = 3
"""A continuation's first point may lie this many logging intervals after the last one before it."""
_MOST_REPEATED = 0.3
"""A resume starts from a checkpoint, and so may do this share of the earlier run's steps again."""
_MORE_WORDS = re.compile(r"\d+|cont(inued?|inuation)?|resumed?|part|round|more|[\W_]", re.IGNORECASE)


def continuation_cost(earlier: RunRecord, later: RunRecord) -> tuple[float, float] | None:
    """Return None if `later` cannot continue `earlier`. Of several that it can, the lowest cost is the likeliest."""
    before, after = earlier.course, later.course
    if not (before and after and after.starts_late and _same_kind(earlier, later)):
        return None
    if before.is_exact and after.is_exact:
        return _resume_cost(earlier, later)
    slack = _GAP_POINTS * max(before.interval, after.interval)
    if after.first <= before.first + before.interval or after.first > before.last + slack or after.last <= before.last:
        return None
    paths = earlier.location, later.location
    repeated = before.last - after.first
    ended_at, started_at = earlier.row["ended_at"], later.row["started_at"]
    names_alike = _MORE_WORDS.sub("", paths[0]) == _MORE_WORDS.sub("", paths[1])
    if ended_at is None or started_at is None:  # then steps and names must both fit closely
        fits, pause = names_alike and repeated <= slack, 0.0
    else:
        at_a_save = any(0 <= after.first - save.step <= slack for save in earlier.saves)
        steps_fit = at_a_save or repeated <= max(slack, _MOST_REPEATED * (before.last - before.first))
        are_siblings = paths[0].rpartition("/")[0] == paths[1].rpartition("/")[0]
        pause = started_at - ended_at
        fits = steps_fit and pause > -_CLOCK_SECONDS and (are_siblings or names_alike)
    if not fits:
        return None
    return -SequenceMatcher(None, _without_times(paths[0]), _without_times(paths[1])).ratio(), pause


def _resume_cost(earlier: RunRecord, later: RunRecord) -> tuple[float, float] | None:
    """`later` is known to be a resume, and may also end before `earlier` did. The question is only of which run."""
    assert earlier.course and later.course
    before, after = earlier.course, later.course
    (place, _, name), (later_place, _, later_name) = (record.location.rpartition("/") for record in (earlier, later))
    if later.parent:  # its log may lack the last steps before its checkpoint, so the name alone decides
        fits = name.startswith(later.parent) and place == later_place and before.first < after.first
        return (-4, -after.last) if fits else None  # of two branches, the longer carries the training on
    pause = (later.row["started_at"] or 0) - (earlier.row["ended_at"] or 0)
    repeated, slack = before.last - after.first, _GAP_POINTS * max(before.interval, after.interval, 1)
    if place != later_place or pause < -_CLOCK_SECONDS or after.first <= before.first or repeated < -slack:
        return None
    same_settings = later.row["config_id"] is not None and later.row["config_id"] == earlier.row["config_id"]
    if repeated > max(slack, _MOST_REPEATED * (before.last - before.first)) and not same_settings:
        return None
    likeness = SequenceMatcher(None, _without_times(name), _without_times(later_name)).ratio()
    return -(repeated <= slack) - (earlier.row["seed"] == later.row["seed"]) - likeness, pause


def goes_further(earlier: RunRecord, later: RunRecord) -> bool:
    """Whether the later run's curve can stand for both."""
    return bool(earlier.course and later.course and later.course.last > earlier.course.last)


def _same_kind(earlier: RunRecord, later: RunRecord) -> bool:
    assert earlier.course and later.course
    if (earlier.course.table, earlier.course.unit) != (later.course.table, later.course.unit):
        return False
    # A resume may draw a new seed, but one in the folders' names tells trainings apart.
    named = all("seed" in (record.row["inferred"] or "") or "seed" in record.as_read for record in (earlier, later))
    facts = ("framework", "behavior", "algorithm", "environment", *(["seed"] if named else []))
    pairs = ((earlier.row[name], later.row[name]) for name in facts)
    return all(one is None or other is None or one == other for one, other in pairs)


def _without_times(path: str) -> str:
    return re.sub(r"\d{6,}|\d\d([-_:]\d\d){2,}", "", path)
