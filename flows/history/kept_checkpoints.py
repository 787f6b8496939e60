"""The checkpoints that only the warehouse still knows, whole or in part."""

import math
from collections.abc import Collection, Sequence
from typing import Any

Row = dict[str, Any]

_FROM_LOGS = ("step", "step_unit", "env_step", "reward", "reward_kind", "created_at", "logged_path")


def pruned_checkpoints(
    listed: Sequence[Row],
    stored: Sequence[Row],
    taken: Collection[str | None],
    on_disk: Collection[str],
    started_at: float | None,
) -> list[Row]:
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


def complete_checkpoints(listed: Sequence[Row], stored: Sequence[Row], has_news: bool) -> int:
    """Give listed checkpoints back what a lost file said of them. Return how many got a reward or a step back."""
    by_step = {row["step"]: row for row in stored if row["step"] is not None}
    by_path = {row["path"]: row for row in stored if row["path"] is not None}
    restored = 0
    for row in listed:
        before = by_step.get(row["step"])
        if before is None and row["step"] is None and not has_news:  # its step came from the lost file
            before = by_path.get(row["path"])
        if before is not None:
            restored += any(row[name] is None and before[name] is not None for name in ("step", "reward"))
            row.update({name: before[name] for name in _FROM_LOGS if row[name] is None})
            if not has_news:
                row.update(superseded=before["superseded"], is_final=before["is_final"])
    return restored
