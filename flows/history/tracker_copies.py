"""Counting a launch once when an experiment tracker holds a copy of the trainer's own log.

The tracker's run is the duplicate. The run that counts gains the settings and facts that only the tracker has.
"""

from collections.abc import Sequence

import polars as pl

from runlake.flows.history.course import START_SECONDS, is_general, tracker_keys
from runlake.flows.history.records import RunRecord
from runlake.flows.history.signs import Key
from runlake.flows.history.stored import StoredRows
from runlake.transforms.model.settings import Setting, config_id

_FACTS = ("algorithm", "environment", "seed")
_AGREEING = 0.9
"""The share of the shorter log's values that the other must have. The two are flushed at different moments."""
_TELLING_VALUES = 3


def unlink_tracker_copies(records: Sequence[RunRecord]) -> None:
    for record in records:
        record.row.update(record.as_read.pop("before_tracker", {}))
        record.gained_settings = {}


def link_tracker_copies(records: Sequence[RunRecord], stored: StoredRows) -> None:
    """The runs are in order of precedence, and plain copies are linked before this."""
    counted = [record for record in records if not record.is_overwritten and record.row["duplicate_of"] is None]
    copies = [record for record in counted if record.is_tracker_copy]
    originals: dict[Key, list[RunRecord]] = {key: [] for copy in copies for key in tracker_keys(copy)}
    for record in counted if copies else ():
        for key in tracker_keys(record):
            originals.get(key, []).append(record)

    stands_for: dict[str, str] = {}
    for copy in copies:
        candidates = {other.run_id: other for key in tracker_keys(copy) for other in originals[key]}
        possible = [other for other in candidates.values() if _may_be_original(other, copy)]
        possible.sort(key=lambda other: (other.is_tracker_copy, is_general(other), _start_gap(other, copy) or 0))
        if original := next((other for other in possible if _values_agree(other, copy, stored)), None):
            copy.row["duplicate_of"] = stands_for[copy.run_id] = original.run_id
            _gain(original, copy, stored)
    for record in records:
        while record.row["duplicate_of"] in stands_for:  # a copy of a tracker's copy
            record.row["duplicate_of"] = stands_for[record.row["duplicate_of"]]


def _may_be_original(other: RunRecord, copy: RunRecord) -> bool:
    """Of two trackers that logged one launch, the one whose name sorts first counts."""
    if other.is_tracker_copy and other.row["framework"] >= copy.row["framework"]:
        return False
    seeds = [run.row["seed"] for run in (other, copy) if "seed" not in (run.row["inferred"] or "")]
    if len(set(seeds) - {None}) > 1:
        return False
    if _start_gap(other, copy) is None:  # a fixed seed gives a short trial the start of a full training
        short, long = sorted(run.course.last if run.course else 0 for run in (other, copy))
        return short >= long / 2
    first, second = sorted((other, copy), key=lambda run: run.row["started_at"])
    return first.row["ended_at"] is None or bool(second.row["started_at"] <= first.row["ended_at"] + START_SECONDS)


def _start_gap(one: RunRecord, other: RunRecord) -> float | None:
    starts = one.row["started_at"], other.row["started_at"]
    return None if None in starts else abs(starts[0] - starts[1])


def _values_agree(original: RunRecord, copy: RunRecord, stored: StoredRows) -> bool:
    """Compare the values, whatever their tags and steps: a tracker renames the one and may count the other anew."""
    own, copied = (_values(run, stored) for run in (original, copy))
    fewest = min(len(own), len(copied))
    is_named = not set(original.event_names).isdisjoint(copy.event_names)
    if fewest < (1 if is_named else _TELLING_VALUES):
        return False
    if own.is_in(copied.implode()).sum() >= _AGREEING * fewest:
        return True
    # Each may have many series that the other lacks. Then the reward curves must agree.
    own, copied = (_values(run, stored, reward_only=True) for run in (original, copy))
    fewest = min(len(own), len(copied))
    return fewest >= _TELLING_VALUES and bool(own.is_in(copied.implode()).sum() >= _AGREEING * fewest)


def _values(run: RunRecord, stored: StoredRows, reward_only: bool = False) -> pl.Series:
    """Return each value once, as precise as an event file keeps it."""
    metrics = stored.rows("metrics", run.run_id)
    if reward_only:
        metrics = metrics.filter(tag=pl.lit(run.row["reward_tag"], pl.String))
    rewards = [stored.rows(table, run.run_id)["reward"] for table in ("episodes", "evaluations")]
    values = pl.concat([metrics["value"], *rewards]).cast(pl.Float32)
    return values.filter(values.is_finite()).unique()


def _gain(original: RunRecord, copy: RunRecord, stored: StoredRows) -> None:
    row = original.row
    original.as_read.setdefault("before_tracker", {name: row[name] for name in (*_FACTS, "config_id", "inferred")})
    own_keys = {*stored.rows("configs", original.run_id)["key"], *original.gained_settings}
    offered = stored.rows("configs", copy.run_id).select("key", *Setting._fields).iter_rows()
    gained = {key: Setting(*setting) for key, *setting in offered if key not in own_keys}
    original.gained_settings |= gained
    if row["config_id"] is None:
        row["config_id"] = copy.row["config_id"]
    else:
        row["config_id"] = config_id(gained, row["config_id"]) or row["config_id"]

    guessed, guessed_in_copy = ({*(run.row["inferred"] or "").split(",")} - {""} for run in (original, copy))
    for name in _FACTS:
        is_better = row[name] is None or (name in guessed and name not in guessed_in_copy)
        if is_better and copy.row[name] is not None:
            row[name] = copy.row[name]
            guessed = guessed - {name} | guessed_in_copy & {name}
    row["inferred"] = ",".join(sorted(guessed)) or None
