"""Pointing copies to their originals, warm starts to their parents, and pieces to their wholes."""

from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from runlake.flows.history import columns, duplicates, pieces, relatives, tracker_copies
from runlake.flows.history.likeness import parent_location
from runlake.flows.history.records import RunRecord
from runlake.flows.history.state import State
from runlake.flows.history.stored import StoredRows


def link_changed(state: State, rows_of: Callable[[Collection[str]], StoredRows], staging: Path) -> None:
    """Link the runs that have changed in a saved state, and their relatives, a group at a time."""
    changed, reseeded = state.changed_run_ids(), set[str]()
    while not changed.is_empty():
        again = set()
        for members in relatives.groups(state, changed):
            group = state.excerpt(members)
            before = {run_id: (record.row["seed"], _links(record)) for run_id, record in group.runs.items()}
            link(group, rows_of(group.runs))
            state.outdated_summaries.update(pieces.with_other_pieces(group.runs.values()))
            altered = [record for run_id, record in group.runs.items() if _links(record) != before[run_id][1]]
            again |= {record.run_id for record in altered if record.row["seed"] != before[record.run_id][0]}
            state.amend(columns.runs_frame(altered, group.claims), staging)
        state.save(staging)
        changed = pl.Series(list(again - reseeded), dtype=pl.String)  # with a relative's seed, a run has other keys
        reseeded |= again


def _links(record: RunRecord) -> str:
    return repr((record.row, record.as_read, record.gained_settings))


def link(state: State, stored: StoredRows) -> None:
    """Link the records of a state. They must have no relative outside it."""
    records = duplicates.by_precedence(state)
    pieces.unlink_pieces(records)
    tracker_copies.unlink_tracker_copies(records)
    duplicates.link_duplicates(records, stored)
    tracker_copies.link_tracker_copies(records, stored)
    by_place: dict[tuple[str | None, str | None], RunRecord] = {}
    for record in records:
        by_place.setdefault((state.claims[record.claim].location, record.behavior), record)
    for record in records:
        parent = by_place.get((parent_location(record, state.claims[record.claim].location), record.behavior))
        record.row["parent_run_id"] = parent.run_id if parent and parent is not record else None
    pieces.link_pieces(records, stored)
