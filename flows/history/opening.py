"""Opening the last snapshot for a change: its state, and which of its parts are sound."""

from dataclasses import dataclass, field

import polars as pl

from runlake.flows.history import update
from runlake.flows.history.holdings import Holdings, with_runs_from_rows
from runlake.flows.history.records import COUNTED_TABLES, ProblemRow
from runlake.flows.history.state import State
from runlake.flows.history.tags import UserTags, open_tags
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import STATE_HOLDINGS, Part, Snapshot


@dataclass
class Stored:
    """What can be relied on in the last snapshot."""

    state: State
    holdings: Holdings = field(default_factory=Holdings)
    tags: UserTags = field(default_factory=UserTags)
    sound: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """One for each damaged part."""
    losses: list[ProblemRow] = field(default_factory=list)


def open_stored(previous: Snapshot | None, repair: bool = False) -> Stored:
    if previous is None:
        return Stored(State())
    faults = integrity.damaged_parts(previous, thorough=repair)
    lists = [part for part in previous.state_parts if part.table == STATE_HOLDINGS]
    if any(part.path in faults for part in lists):  # the rows must then say whose they are
        faults = integrity.damaged_parts(previous, thorough=True)
    holdings = Holdings([part for part in lists if part.path not in faults], previous.path)
    stored = Stored(State(previous, faults), holdings, open_tags(previous, repair))
    stored.notes = [
        f"The warehouse's file {path} was damaged ({fault}), and is replaced." for path, fault in faults.items()
    ]
    stored.notes += stored.tags.notes
    # A run's episodes are numbered without a gap, so their segments go together.
    torn = [part.runs for part in previous.parts if part.path in faults and _has_episode_segment(part)]
    sound = (
        part
        for part in previous.parts
        if part.path not in faults and not (_has_episode_segment(part) and part.runs in torn)
    )
    stored.sound = [part if holdings.knows(part) else with_runs_from_rows(part, previous.path) for part in sound]
    unlisted: set[str] = set()
    for part in previous.parts:
        if part.path in faults and part.run_count:
            if holdings.knows(part):
                stored.losses += update.note_lost_rows(stored.state, part.table, holdings.runs_of(part))
            else:
                unlisted.add(part.table)
    for table in sorted(unlisted):
        stored.losses += update.note_lost_rows(stored.state, table, _without_rows(stored, table))
    return stored


def _has_episode_segment(part: Part) -> bool:
    return part.table == "episodes" and part.slab is not None


def _without_rows(stored: Stored, table: str) -> list[str]:
    """With both a part and its list damaged, return the runs that it may have held."""
    runs = stored.state.scan_runs().filter(pl.col(table) > 0 if table in COUNTED_TABLES else True)
    run_ids = {*runs.select("run_id").collect()["run_id"], *stored.state.runs}
    parts = [part for part in stored.sound if part.table == table and not part.slab]
    return sorted(run_ids.difference(*(part.runs for part in stored.holdings.among(parts, run_ids))))
