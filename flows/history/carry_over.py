"""What a run keeps from the warehouse when its files no longer say it."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from runlake.flows.history.state import RunRecord
from runlake.flows.history.stored import StoredRows
from runlake.transforms.model.run import Rows, Run, Segment
from runlake.transforms.model.settings import Setting

_FACTS = (
    *("framework_version", "algorithm", "environment", "seed", "started_at", "ended_at", "duration_seconds"),
    *("total_steps", "step_budget", "episode_cap", "reward_tag"),
)


def pruned_checkpoints(
    listed: Sequence[dict[str, Any]],
    stored: Sequence[dict[str, Any]],
    taken: Collection[str | None],
    on_disk: Collection[str],
    started_at: float | None,
) -> list[dict[str, Any]]:
    """Return the stored checkpoints that the trainer no longer lists.

    One whose step is listed, or whose file a listed one has `taken`, was replaced and not pruned. One saved before
    the run began came from a status file that an earlier training left behind.
    """
    listed_steps = {row["step"] for row in listed} - {None}
    has_final = any(row["is_final"] for row in listed)
    pruned = []
    for row in stored:
        known_by_step_alone = row["path"] is None and row["step"] is not None
        if row["step"] in listed_steps or (row["path"] in taken and not known_by_step_alone):
            continue
        before_the_start = (row["created_at"] or math.inf) < (started_at or 0)
        changes = {
            "remembered": True,
            "is_final": row["is_final"] and not has_final,
            "file_exists": row["path"] in on_disk,
            "superseded": row["superseded"] or before_the_start,
        }
        pruned.append(row | changes)
    return pruned


def carry_over(run: Run, earlier: RunRecord, stored: StoredRows) -> bool:
    """Give a run with a damaged or half-written file back what was known from it. Return whether there was any."""
    kept = _keep_settings(run, earlier, stored)
    kept |= _keep_attributes(run, earlier, stored)
    kept |= _keep_series(run, earlier, stored)
    kept |= _keep_facts(run, earlier)
    return kept


def _keep_settings(run: Run, earlier: RunRecord, stored: StoredRows) -> bool:
    if earlier.counts.get("configs", 0) <= len(run.settings):
        return False
    rows = stored.rows("configs", earlier.run_id)
    for row in rows.iter_rows(named=True):
        run.settings.setdefault(row.pop("key"), Setting(**row))
    return rows.height > 0


def _keep_attributes(run: Run, earlier: RunRecord, stored: StoredRows) -> bool:
    before = len(run.attributes)
    for kind, key, value in stored.rows("run_attributes", earlier.run_id).iter_rows():
        if kind != "label":  # labels come from the rules, and go with them
            run.attributes.setdefault((kind, key), value)
    return len(run.attributes) > before


def _keep_series(run: Run, earlier: RunRecord, stored: StoredRows) -> bool:
    """In each table where the run has fewer rows now, the stored ones take their place."""
    kept = False
    for table, count in row_counts(run).items():
        if count >= earlier.counts.get(table, 0):
            continue
        frame = stored.rows(table, earlier.run_id).drop("episode", strict=False)
        segments = stored.segments([earlier.run_id]) if table == "metrics" else {}
        if frame.height + sum(part.rows for part in segments.values()) <= count:
            continue
        setattr(run, table, [Rows(frame, {})] if frame.height else [])
        if table == "metrics":
            run.slabs = [Segment(key, part.rows, partial(stored.load_segment, part)) for key, part in segments.items()]
        run.total_steps, run.total_steps_estimated = None, earlier.row["total_steps_estimated"]
        kept = True
    return kept


def _keep_facts(run: Run, earlier: RunRecord) -> bool:
    """A fact that is unknown now comes back, and so does one that the files gave and that is a guess now."""
    kept = False
    guessed_before = (earlier.row["inferred"] or "").split(",")
    for name in _FACTS:
        value = earlier.as_read.get(name, earlier.row[name])
        became_a_guess = name in run.inferred and name not in guessed_before
        if value is not None and (getattr(run, name) is None or became_a_guess):
            setattr(run, name, value)
            run.inferred = run.inferred | {name} if name in guessed_before else run.inferred - {name}
            kept = True
    return kept


def row_counts(run: Run) -> dict[str, int]:
    counts = {}
    for table in ("episodes", "evaluations", "metrics"):
        counts[table] = sum(rows.frame.height for rows in getattr(run, table))
    counts["metrics"] += sum(segment.size for segment in run.slabs)
    return counts
