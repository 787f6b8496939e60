"""Counting a launch once when an experiment tracker holds a copy of the trainer's own log.

The tracker's run is the duplicate. The run that counts gains the settings and facts that only the tracker has.
"""

from collections.abc import Sequence

import polars as pl

from runlake.flows.history.course import START_SECONDS, is_general, tracker_keys
from runlake.flows.history.records import SHARED_FACTS, RunRecord
from runlake.flows.history.signs import Key
from runlake.flows.history.stored import StoredRows
from runlake.transforms.model.settings import Setting, config_id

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
        possible.sort(key=lambda other: (other.is_tracker_copy, is_general(other), other.start_gap(copy) or 0))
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
    seeds = [run.row["seed"] for run in (other, copy) if "seed" not in run.guesses]
    if len(set(seeds) - {None}) > 1:
        return False
    if other.start_gap(copy) is None:  # a fixed seed gives a short trial the start of a full training
        short, long = sorted(run.course.last if run.course else 0 for run in (other, copy))
        return short >= long / 2
    first, second = sorted((other, copy), key=lambda run: run.row["started_at"])
    return first.row["ended_at"] is None or bool(second.row["started_at"] <= first.row["ended_at"] + START_SECONDS)


def _values_agree(original: RunRecord, copy: RunRecord, stored: StoredRows) -> bool:
    """Compare the values, whatever their tags and steps: a tracker renames the one and may count the other anew."""
    (own, own_rewards), (copied, copied_rewards) = (_values(run, stored) for run in (original, copy))
    is_named = not set(original.event_names).isdisjoint(copy.event_names)
    # Each may have many series that the other lacks. Then the reward curves must agree.
    return _overlap(own, copied, 1 if is_named else _TELLING_VALUES) or _overlap(
        own_rewards, copied_rewards, _TELLING_VALUES
    )


def _overlap(own: pl.Series, copied: pl.Series, fewest_values: int) -> bool:
    shorter = min(len(own), len(copied))
    return shorter >= fewest_values and bool(own.is_in(copied.implode()).sum() >= _AGREEING * shorter)


def _values(run: RunRecord, stored: StoredRows) -> tuple[pl.Series, pl.Series]:
    """Return all of a run's values, and those of its reward curves."""
    metrics = stored.rows("metrics", run.run_id)
    logged_rewards = metrics.filter(tag=pl.lit(run.row["reward_tag"], pl.String))["value"]
    rewards = [stored.rows(table, run.run_id)["reward"] for table in ("episodes", "evaluations")]
    return _distinct([metrics["value"], *rewards]), _distinct([logged_rewards, *rewards])


def _distinct(columns: list[pl.Series]) -> pl.Series:
    """Return each value once, as precise as an event file keeps it."""
    values = pl.concat(columns).cast(pl.Float32)
    return values.filter(values.is_finite()).unique()


def _gain(original: RunRecord, copy: RunRecord, stored: StoredRows) -> None:
    row = original.row
    before = {name: row[name] for name in (*SHARED_FACTS, "config_id", "inferred")}
    original.as_read.setdefault("before_tracker", before)
    own_keys = {*stored.rows("configs", original.run_id)["key"], *original.gained_settings}
    offered = stored.rows("configs", copy.run_id).select("key", *Setting._fields).iter_rows()
    gained = {key: Setting(*setting) for key, *setting in offered if key not in own_keys}
    original.gained_settings |= gained
    if row["config_id"] is None:
        row["config_id"] = copy.row["config_id"]
    else:
        row["config_id"] = config_id(gained, row["config_id"]) or row["config_id"]

    for name in SHARED_FACTS:
        is_better = row[name] is None or name in original.guesses - copy.guesses
        if is_better and copy.row[name] is not None:
            original.set_fact(name, copy.row[name], is_guess=name in copy.guesses)
