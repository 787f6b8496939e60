"""The small signs by which a run is told from another without loading its rows."""

import hashlib
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runlake.flows.history import course
from runlake.flows.history.records import RunRecord, Save, SeriesDigest
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

_DOUBLING = [1 << power for power in range(48)]
_FINE = sorted({int(2 ** (sixteenths / 16)) for sixteenths in range(48 * 16)})
_CHANGES = 2
"""With no clock, a series must change this often to tell runs apart: seeds that never learn all look alike."""
_EPOCH_SECONDS = re.compile(r":\d{9,10}\b")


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


def saves(checkpoints: Iterable[tuple[int | None, float | None]]) -> list[Save]:
    """Times are rounded, since those from the warehouse have been through microseconds."""
    return sorted({Save(step, round(time, 2)) for step, time in checkpoints if step is not None and time is not None})


def event_names(run: Run, files: Iterable[File]) -> list[int]:
    names = run.copied_from if run.is_tracker_copy else [file.name for file in files if "tfevents" in file.name]
    return [zlib.crc32(ascii(name).encode()) for name in names]


def start_key(record: RunRecord) -> tuple[object, ...]:
    """Equal for a run and its whole copies, and for any others that happen to start alike."""
    return record.row["framework"], record.behavior, *record.fingerprints[:1]


def moments(record: RunRecord) -> list[tuple[object, ...]]:
    """When the run began a file or saved a model. A copy of some of its files has some of these."""
    timed = [fingerprint for fingerprint in record.fingerprints if _EPOCH_SECONDS.search(fingerprint)]
    return [(record.behavior, moment) for moment in (*timed, *map(tuple, record.saves))]


class LinkKeys(NamedTuple):
    """Two runs can be duplicates, or pieces of one training, only if one asks for a key that the other offers."""

    offered_keys: list[int]
    asked_keys: list[int]


def link_keys(record: RunRecord) -> LinkKeys:
    of_copies = _hashed([start_key(record), *moments(record)])
    offered, asked = _hashed(course.offered_keys(record)), _hashed(course.asked_keys(record))
    tracked = _hashed(course.tracker_keys(record))
    return LinkKeys(of_copies + offered + tracked, of_copies + asked + (tracked if record.is_tracker_copy else []))


def _hashed(keys: Iterable[tuple[object, ...]]) -> list[int]:
    return [int.from_bytes(hashlib.blake2b(ascii(key).encode(), digest_size=7).digest()) for key in keys]
