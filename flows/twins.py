"""Links between runs: a copy to its twin, and a warm start to its parent."""

import zlib
from collections.abc import Iterable

import numpy as np

from runlake.flows.state import RunRecord, State
from runlake.transforms.run import Run


def ladder(run: Run) -> list[int]:
    """Checksum the run's main series at lengths 1, 2, 4... and whole, so that a copy taken earlier still matches."""
    settled = [] if run.episodes else run.slabs[:-1] or run.slabs  # the last slab changes as its file grows
    values = np.array([zlib.crc32(slab.key.encode()) for slab in settled], dtype=np.float64)
    for blocks, name in ((run.episodes, "reward"), (run.metrics, "value"), (run.evaluations, "reward")):
        if not len(values) and (columns := [frame[name].to_numpy() for frame, _ in blocks if name in frame]):
            values = columns[0] if len(columns) == 1 else np.concatenate(columns)
    if not len(values):
        saves = [
            (save.step, save.reward, save.created_at) for save in run.checkpoints if save.created_at or save.reward
        ]
        values = np.array(saves, dtype=np.float64).ravel()
    if not len(values):
        return []
    sums, start, running = [], 0, 0
    for end in [*(1 << power for power in range(len(values).bit_length())), len(values)]:
        running = zlib.crc32(np.ascontiguousarray(values[start:end], dtype=np.float64).data, running)
        sums.append(running)
        start = end
    return [len(values), *sums]


def link(state: State) -> None:
    """Set `duplicate_of` and `parent_run_id` in every run. The result does not depend on the order of ingests."""
    records = sorted(state.runs.values(), key=lambda record: _precedence(record, state))
    originals: dict[tuple[object, ...], list[RunRecord]] = {}
    by_place: dict[tuple[str, str | None], RunRecord] = {}
    for record in records:
        row = record.row
        row["duplicate_of"] = None
        by_place.setdefault((state.claims[record.claim].location, row["behavior"]), record)
        if record.ladder:
            family = originals.setdefault((row["framework"], row["behavior"], *record.marks[:1], record.ladder[1]), [])
            if twin := _twin(record, family):
                row["duplicate_of"] = twin.run_id
            else:
                family.append(record)
    for record in records:
        above = state.claims[record.claim].location.rpartition("/")[0]
        parent = by_place.get((f"{above}/{record.parent}", record.row["behavior"])) if record.parent else None
        record.row["parent_run_id"] = parent.run_id if parent and parent is not record else None


def _precedence(record: RunRecord, state: State) -> tuple[object, ...]:
    """Of twins, the one that counts is not overwritten, holds most, is on disk, and has the shortest path."""
    location, source_state = state.claims[record.claim].location, record.row["source_state"]
    length = sum(record.counts.get(table, 0) for table in ("episodes", "metrics", "evaluations"))
    return source_state == "overwritten", -length, source_state != "present", len(location), location, record.run_id


def _twin(record: RunRecord, family: Iterable[RunRecord]) -> RunRecord | None:
    for other in family:
        short, long = sorted((record.ladder, other.ladder))
        same_series = short == long if short[0] == long[0] else short[1:-1] == long[1 : len(short) - 1]
        if same_series and _compatible(record, other):
            return other
    return None


def _compatible(one: RunRecord, other: RunRecord) -> bool:
    """A move changes folder names, so a name taken from one does not tell two runs apart. A seed does."""
    pairs = [(one.row["seed"], other.row["seed"]), (one.as_read.get("config_id"), other.as_read.get("config_id"))]
    inferred = f"{one.row['inferred']},{other.row['inferred']}"
    pairs += [(one.row[name], other.row[name]) for name in ("algorithm", "environment") if name not in inferred]
    return all(None in pair or pair[0] == pair[1] for pair in pairs)
