"""Opening the last snapshot for a change: its state, and which of its parts are sound."""

from dataclasses import dataclass, field

from runlake.flows.history import update
from runlake.flows.history.records import ProblemRow
from runlake.flows.history.state import State
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Part, Snapshot


@dataclass
class Stored:
    """What can be relied on in the last snapshot."""

    state: State
    sound: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """One for each damaged part."""
    losses: list[ProblemRow] = field(default_factory=list)


def open_stored(previous: Snapshot | None, repair: bool = False) -> Stored:
    if previous is None:
        return Stored(State())
    faults = integrity.damaged_parts(previous, thorough=repair)
    stored = Stored(State(previous, faults))
    stored.notes = [
        f"The warehouse's file {path} was damaged ({fault}), and is replaced." for path, fault in faults.items()
    ]
    for part in previous.parts:
        if part.path not in faults:
            stored.sound.append(part)
        elif part.runs:
            stored.losses += update.note_lost_rows(stored.state, part.table, part.runs)
    return stored
