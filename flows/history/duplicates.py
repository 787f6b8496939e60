"""Links between runs: a copy to its twin, and a warm start to its parent."""

import zlib
from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runlake.flows.history.state import Likeness, RunRecord, State
from runlake.transforms.model.run import Run

_DOUBLING = [1 << power for power in range(48)]
_FINE = sorted({int(2 ** (sixteenths / 16)) for sixteenths in range(48 * 16)})
_CHANGES = 2
"""With no clock, a series must change this often to tell runs apart: seeds that never learn all look alike."""


def likeness(run: Run, modified: float) -> Likeness | None:
    """Checksum the run's main series at growing lengths, so that a copy taken earlier still matches."""
    values = _series(run)
    if not len(values):
        return None
    times = (run.started_at, run.latest_possible_end, *(save.created_at for save in run.checkpoints))
    clocked = any(time is not None for time in times)
    # A start time, which is in the run's mark, is strong evidence. Without one, nearly all the series must agree.
    ladder = _DOUBLING if clocked else _FINE
    ends = ladder[: bisect_right(ladder, len(values))]
    sums, start, running = [], 0, 0
    for end in [*ends, len(values)]:
        running = zlib.crc32(np.ascontiguousarray(values[start:end], dtype=np.float64).data, running)
        sums.append(running)
        start = end
    telling = clocked or np.count_nonzero(values[1 : ends[-1]] != values[: ends[-1] - 1]) >= _CHANGES
    return Likeness(len(values), sums, bool(telling), modified)


def _series(run: Run) -> NDArray[Any]:
    if run.slabs and not run.episodes:  # the last slab changes as its file grows
        return np.array([zlib.crc32(slab.key.encode()) for slab in run.slabs[:-1] or run.slabs])
    for blocks, name in ((run.episodes, "reward"), (run.metrics, "value"), (run.evaluations, "reward")):
        if columns := [frame[name].to_numpy() for frame, _ in blocks if name in frame]:
            return columns[0] if len(columns) == 1 else np.concatenate(columns)
    saves = [(save.step, save.reward, save.created_at) for save in run.checkpoints if save.created_at or save.reward]
    return np.array(saves, dtype=np.float64).ravel()


def link(state: State) -> None:
    """Set `duplicate_of` and `parent_run_id` in every run. The result does not depend on the order of ingests."""
    records = sorted(state.runs.values(), key=lambda record: _precedence(record, state))
    families: dict[tuple[object, ...], list[RunRecord]] = {}
    by_place: dict[tuple[str, str | None], RunRecord] = {}
    for record in records:
        row = record.row
        row["duplicate_of"] = None
        by_place.setdefault((state.claims[record.claim].location, row["behavior"]), record)
        families.setdefault((row["framework"], row["behavior"], *record.marks[:1]), []).append(record)
    for family in families.values():
        if len(family) > 1:
            _link_twins(family)
    for record in records:
        above = state.claims[record.claim].location.rpartition("/")[0]
        parent = by_place.get((f"{above}/{record.parent}", record.row["behavior"])) if record.parent else None
        record.row["parent_run_id"] = parent.run_id if parent and parent is not record else None


def _link_twins(family: list[RunRecord]) -> None:
    """Longer runs come first, so a run's twins are among those that have the checksum of its longest start."""
    originals: dict[int, list[RunRecord]] = {}
    for record in family:
        if record.likeness is None:
            continue
        starts = record.likeness.sums[:-1]
        if twin := next((other for other in originals.get(starts[-1], ()) if _are_twins(record, other)), None):
            record.row["duplicate_of"] = twin.run_id
        else:
            for checksum in starts:
                originals.setdefault(checksum, []).append(record)


def _precedence(record: RunRecord, state: State) -> tuple[object, ...]:
    """The twin that counts is not overwritten, holds most, is on disk, has most rules, and has the shortest path."""
    location, source_state = state.claims[record.claim].location, record.row["source_state"]
    rows = sum(record.counts.get(table, 0) for table in ("episodes", "metrics", "evaluations", "checkpoints"))
    place = len(location), location, record.run_id
    return source_state == "overwritten", -rows, source_state != "present", -record.rule_count, *place


def _are_twins(one: RunRecord, other: RunRecord) -> bool:
    assert one.likeness and other.likeness
    short, long = sorted((one.likeness, other.likeness))
    if short.sums != long.sums if short.length == long.length else short.sums[:-1] != long.sums[: len(short.sums) - 1]:
        return False
    side_by_side = one.row["source_state"] == other.row["source_state"] == "present"
    if not short.telling and (side_by_side or short.modified != long.modified):  # a move keeps its files' times
        return False
    pairs = [(one.as_read.get("config_id"), other.as_read.get("config_id"))]
    for name in ("seed", "algorithm", "environment"):
        pairs.append((_from_files(one, name), _from_files(other, name)))
        # What a path says changes with a move. But two folders that the user keeps as different runs are two.
        if side_by_side and (name == "seed" or (name in one.as_read and name in other.as_read)):
            pairs.append((one.row[name], other.row[name]))
    return all(None in pair or pair[0] == pair[1] for pair in pairs)


def _from_files(record: RunRecord, name: str) -> Any:
    return None if name in (record.row["inferred"] or "") else record.as_read.get(name, record.row[name])
