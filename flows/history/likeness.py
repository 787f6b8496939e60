"""The small signs by which a run is told from another without loading its rows."""

import hashlib
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runlake.core import lockstep
from runlake.flows.history import course
from runlake.flows.history.pairing import SERIES_COLUMNS
from runlake.flows.history.records import RunRecord, SaveTime, SeriesDigest
from runlake.flows.history.signs import Key, Sign, Signs
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

_DOUBLING = [1 << power for power in range(48)]
_FINE = sorted({int(2 ** (sixteenths / 16)) for sixteenths in range(48 * 16)})
_COARSE = frozenset(_DOUBLING[::2])
_CHANGES = 2
"""With no clock, a series must change this often to tell runs apart: seeds that never learn all look alike."""
_FRACTION_OF_A_SECOND = re.compile(r"\d{9}\.\d{3}")
_EPOCH_SECONDS = re.compile(r":\d{9,10}\b")


@lockstep.step
def series_digest(run: Run, modified: float) -> SeriesDigest | None:
    """Checksum the run's main series at growing lengths, so that a copy taken earlier can be found."""
    values = _main_series(run)
    if not len(values):
        return None
    times = (run.started_at, run.latest_possible_end, *(save.created_at for save in run.checkpoints))
    has_clock = any(time is not None for time in times)
    # Many runs without a clock start alike. Fine steps keep them from all being compared row by row.
    lengths = _DOUBLING if has_clock else _FINE
    ends = lengths[: bisect_right(lengths, len(values))]
    checksums, start, checksum, data = [], 0, 0, _as_bytes(values)
    for end in [*ends, len(values)]:
        checksum = zlib.crc32(data[start:end], checksum)
        checksums.append(checksum)
        start = end
    is_evidence = has_clock or np.count_nonzero(values[1:] != values[:-1]) >= _CHANGES
    return SeriesDigest(len(values), checksums, bool(is_evidence), modified)


def only_grew(run: Run, digest: SeriesDigest) -> bool:
    """Whether the run's main series begins with exactly the one that was digested."""
    values = _main_series(run)
    return len(values) >= digest.length and zlib.crc32(_as_bytes(values[: digest.length])) == digest.checksums[-1]


def _as_bytes(values: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(values, dtype=np.float64).data


def _main_series(run: Run) -> NDArray[Any]:
    if run.slabs and not run.episodes:  # the last segment changes as its file grows
        return np.array([zlib.crc32(segment.key.encode()) for segment in run.slabs[:-1] or run.slabs])
    for blocks, name in ((run.episodes, "reward"), (run.metrics, "value"), (run.evaluations, "reward")):
        if columns := [frame[name].to_numpy() for frame, _ in blocks if name in frame]:
            return columns[0] if len(columns) == 1 else np.concatenate(columns)
    saves = [(save.step, save.reward, save.created_at) for save in run.checkpoints if save.created_at or save.reward]
    return np.array(saves, dtype=np.float64).ravel()


def saves(checkpoints: Iterable[tuple[int | None, float | None]]) -> list[SaveTime]:
    """Times are rounded, since those from the warehouse have been through microseconds."""
    return sorted(
        {SaveTime(step, round(time, 2)) for step, time in checkpoints if step is not None and time is not None}
    )


def event_names(run: Run, files: Iterable[File]) -> list[int]:
    names = run.copied_from if run.is_tracker_copy else [file.name for file in files if "tfevents" in file.name]
    return [zlib.crc32(ascii(name).encode()) for name in names]


def series_tables(record: RunRecord) -> list[str]:
    return [table for table in SERIES_COLUMNS if record.counts.get(table)]


def copy_signs(record: RunRecord, coarse: bool = False) -> Signs:
    """A run offers these to its copies, and asks for those of its original, which is no shorter.

    The `coarse` signs are fewer, and meet wherever the others do.
    """
    start = record.row["framework"], record.behavior, *record.fingerprints[:1]
    mutual = _moments(record)
    if record.saves and not record.series_rows:
        mutual.append(Sign(("name", start, record.row["name"])))
    if record.digest is None:
        return Signs(mutual, mutual)
    checksums = record.digest.checksums[:-1]
    if coarse:
        lengths = _DOUBLING if len(checksums) == record.digest.length.bit_length() else _FINE
        checksums = [checksum for length, checksum in zip(lengths, checksums, strict=False) if length in _COARSE]

    def signs(label: object, checksums: list[int]) -> list[Sign]:
        return [Sign((label, start, checksum)) for checksum in checksums]

    longest = checksums[-1:]
    if record.digest.is_evidence:
        return Signs(mutual + signs("varied", checksums), mutual + signs("varied", longest) + signs("flat", longest))
    # Two flat series are one run only after a move, which keeps the files' times and leaves one of them missing.
    modified = float(record.digest.modified)
    offered = signs("flat", checksums) + signs((modified, record.is_present), checksums)
    asked = signs("varied", longest) + signs((modified, False), longest)
    if not record.is_present:
        asked += signs((modified, True), longest)
    return Signs(mutual + offered, mutual + asked)


def _moments(record: RunRecord) -> list[Sign]:
    """When the run began a file or saved a model. A copy of some of its files has some of these."""
    timed = [fingerprint for fingerprint in record.fingerprints if _EPOCH_SECONDS.search(fingerprint)]
    keys = [(record.behavior, moment) for moment in (*timed, *map(tuple, record.saves))]
    if not record.series_rows or any(map(_FRACTION_OF_A_SECOND.search, record.fingerprints)):
        return [Sign(key) for key in keys]
    # The runs of a sweep that were started in one second may have equal fingerprints. Their first values differ.
    files, first = (tuple(record.fingerprints), *series_tables(record)), record.digest and record.digest.checksums[0]
    return [sign for key in keys for sign in (Sign(key, files), Sign((*key, first)))]


def parent_location(record: RunRecord, location: str) -> str | None:
    """`location` is that of the run's claim."""
    return f"{location.rpartition('/')[0]}/{record.parent}" if record.parent else None


def link_keys(record: RunRecord, location: str) -> dict[str, list[int]]:
    """Return all the signs by which a run can be linked, as the state's columns of hashes. No kind is 0."""
    copies, pieces = copy_signs(record, coarse=True), course.piece_signs(record)
    tracked = [Sign(key) for key in course.tracker_keys(record)]
    offered = [*copies.offered, *pieces.offered, *tracked, Sign(("place", location, record.behavior))]
    asked = [*copies.asked, *pieces.asked, *(tracked if record.is_tracker_copy else [])]
    if parent := parent_location(record, location):
        asked.append(Sign(("place", parent, record.behavior)))
    hashes = {key: _hashed(key) if key else 0 for key in {key for sign in (*offered, *asked) for key in sign}}
    return {
        "offered_keys": [hashes[sign.key] for sign in offered],
        "offered_kinds": [hashes[sign.kind] for sign in offered],
        "asked_keys": [hashes[sign.key] for sign in asked],
        "asked_kinds": [hashes[sign.kind] for sign in asked],
    }


def _hashed(key: Key) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(key).encode(), digest_size=7).digest())
