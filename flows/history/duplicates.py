"""Telling a copied or moved run from a further seed."""

import zlib
from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runlake.flows.history.state import RunRecord, SeriesDigest, State
from runlake.transforms.model.run import Run

_DOUBLING = [1 << power for power in range(48)]
_FINE = sorted({int(2 ** (sixteenths / 16)) for sixteenths in range(48 * 16)})
_CHANGES = 2
"""With no clock, a series must change this often to tell runs apart: seeds that never learn all look alike."""


def series_digest(run: Run, modified: float) -> SeriesDigest | None:
    """Checksum the run's main series at growing lengths, so that a copy taken earlier still matches."""
    values = _main_series(run)
    if not len(values):
        return None
    times = (run.started_at, run.latest_possible_end, *(save.created_at for save in run.checkpoints))
    has_clock = any(time is not None for time in times)
    # A start time, which is in the run's fingerprint, is strong evidence. Without one, nearly all points must agree.
    lengths = _DOUBLING if has_clock else _FINE
    ends = lengths[: bisect_right(lengths, len(values))]
    checksums, start, checksum = [], 0, 0
    for end in [*ends, len(values)]:
        checksum = zlib.crc32(np.ascontiguousarray(values[start:end], dtype=np.float64).data, checksum)
        checksums.append(checksum)
        start = end
    compared = values[: ends[-1]]
    is_evidence = has_clock or np.count_nonzero(compared[1:] != compared[:-1]) >= _CHANGES
    return SeriesDigest(len(values), checksums, bool(is_evidence), modified)


def _main_series(run: Run) -> NDArray[Any]:
    if run.slabs and not run.episodes:  # the last segment changes as its file grows
        return np.array([zlib.crc32(segment.key.encode()) for segment in run.slabs[:-1] or run.slabs])
    for blocks, name in ((run.episodes, "reward"), (run.metrics, "value"), (run.evaluations, "reward")):
        if columns := [frame[name].to_numpy() for frame, _ in blocks if name in frame]:
            return columns[0] if len(columns) == 1 else np.concatenate(columns)
    saves = [(save.step, save.reward, save.created_at) for save in run.checkpoints if save.created_at or save.reward]
    return np.array(saves, dtype=np.float64).ravel()


def by_precedence(state: State) -> list[RunRecord]:
    """Of duplicates, the first counts: not overwritten, longest, on disk, with most rules, at the shortest path."""

    def rank(record: RunRecord) -> tuple[object, ...]:
        location = state.claims[record.claim].location
        merits = record.is_overwritten, -record.result_rows, not record.is_present, -record.rule_count
        return *merits, len(location), location, record.run_id

    return sorted(state.runs.values(), key=rank)


def link_duplicates(records: list[RunRecord]) -> None:
    """Set `duplicate_of` in runs that are in order of precedence. It does not depend on the order of ingests."""
    same_start: dict[tuple[object, ...], list[RunRecord]] = {}
    for record in records:
        record.row["duplicate_of"] = None
        same_start.setdefault((record.row["framework"], record.behavior, *record.fingerprints[:1]), []).append(record)
    for group in same_start.values():
        if len(group) > 1:
            _link_group(group)


def _link_group(group: list[RunRecord]) -> None:
    """Longer runs come first, so a run's original is among those that have the checksum of its longest start."""
    originals: dict[int, list[RunRecord]] = {}
    for record in group:
        if record.digest is None:
            continue
        starts = record.digest.checksums[:-1]
        candidates = originals.get(starts[-1], ())
        if original := next((other for other in candidates if _are_duplicates(record, other)), None):
            record.row["duplicate_of"] = original.run_id
        else:
            for checksum in starts:
                originals.setdefault(checksum, []).append(record)


def _are_duplicates(one: RunRecord, other: RunRecord) -> bool:
    assert one.digest and other.digest
    short, long = sorted((one.digest, other.digest))
    if not _starts_alike(short, long):
        return False
    both_on_disk = one.is_present and other.is_present
    was_moved = not both_on_disk and short.modified == long.modified  # a move keeps its files' times
    return (short.is_evidence or was_moved) and _facts_agree(one, other, both_on_disk)


def _starts_alike(short: SeriesDigest, long: SeriesDigest) -> bool:
    if short.length == long.length:
        return short.checksums == long.checksums
    starts = short.checksums[:-1]
    return starts == long.checksums[: len(starts)]


def _facts_agree(one: RunRecord, other: RunRecord, both_on_disk: bool) -> bool:
    pairs = [(one.as_read.get("config_id"), other.as_read.get("config_id"))]
    for name in ("seed", "algorithm", "environment"):
        pairs.append((_from_files(one, name), _from_files(other, name)))
        # What a path says changes with a move. But two folders that the user keeps as different runs are two.
        both_ruled = name in one.as_read and name in other.as_read
        if both_on_disk and (name == "seed" or both_ruled):
            pairs.append((one.row[name], other.row[name]))
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in pairs)


def _from_files(record: RunRecord, name: str) -> Any:
    return None if name in (record.row["inferred"] or "") else record.as_read.get(name, record.row[name])
