"""Event-file records as the trainers' writers lay them out, a whole series at a time. Shares no code with runlake."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Series(NamedTuple):
    """The records of one tag, as bytes objects, with their steps."""

    steps: Ints
    records: NDArray[np.object_]


def opening(time: float) -> bytes:
    return _record(time, 0, _field(3, b"brain.Event:2"))


def text(time: float, tag: str, content: str) -> bytes:
    tensor = b"\x08\x07" + _field(2, _field(2, b"\x08\x01")) + _field(8, content.encode())
    return _record(time, 0, _summary(f"{tag}/text_summary", _field(8, tensor) + _plugin(b"text")))


def scalars(tag: str, times: Floats, steps: Ints, values: NDArray[np.float32], *, tensor: bool = False) -> Series:
    """Encode points as PyTorch does, or with `tensor` as TensorFlow 2 does. Steps are above 0."""
    trail = _plugin(b"scalars") if tensor else b""
    value = _field(8, b"\x08\x01\x12\x00" + _field(4, bytes(4))) if tensor else b"\x15" + bytes(4)
    lead = _summary(tag, value + trail)[: -4 - len(trail)]
    records = np.empty(len(steps), object)
    widths = 1 + np.searchsorted(128 ** np.arange(1, 9), steps, side="right")
    for width in np.unique(widths).tolist():
        own = widths == width
        varints = (steps[own, None] >> 7 * np.arange(width)) & 0x7F
        varints[:, :-1] |= 0x80
        data = _columns(b"\x09", times[own], b"\x10", varints.astype(np.uint8), lead, values[own], trail)
        checksums = _masked(np.fromiter(map(google_crc32c.value, _rows(data)), np.uint32, len(data)))
        records[own] = _rows(_columns(_header(data.shape[1]), data, checksums))
    return Series(steps, records)


def histograms(tag: str, times: Floats, steps: Ints, random: np.random.Generator) -> Series:
    """Encode histograms of 25 to 45 buckets, as ML-Agents writes for a summary's rewards."""
    records = np.empty(len(steps), object)
    for at, (time, step, count) in enumerate(zip(times, steps, random.integers(25, 46, len(steps)), strict=True)):
        limits, buckets = 1.1 ** np.arange(count), random.integers(0, 9, count).astype(float)
        totals = (1.0, limits[-1], buckets.sum(), buckets @ limits, buckets @ limits**2)
        histogram = b"".join(struct.pack("<Bd", number << 3 | 1, total) for number, total in enumerate(totals, 1))
        histogram += _field(6, limits.tobytes()) + _field(7, buckets.tobytes())
        records[at] = _record(time, int(step), _summary(tag, _field(5, histogram)))
    return Series(steps, records)


def interleave(series: Sequence[Series]) -> list[bytes]:
    """Return the records by step, and within a step in the order of the series."""
    steps, records = (np.concatenate(column) for column in zip(*series, strict=True))
    return list(records[steps.argsort(kind="stable")])


def _columns(*parts: bytes | NDArray[Any]) -> NDArray[np.uint8]:
    count = next(len(part) for part in parts if not isinstance(part, bytes))
    return np.hstack(
        [
            np.broadcast_to(np.frombuffer(part, np.uint8), (count, len(part)))
            if isinstance(part, bytes)
            else part.view(np.uint8).reshape(count, -1)
            for part in parts
        ]
    )


def _rows(matrix: NDArray[np.uint8]) -> list[bytes]:
    rows: list[bytes] = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1]}").ravel().tolist()
    return rows


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", _masked(google_crc32c.value(data)))


def _header(size: int) -> bytes:
    return _checked(struct.pack("<Q", size))


def _record(time: float, step: int, body: bytes) -> bytes:
    data = struct.pack("<Bd", 0x09, time) + (b"\x10" + _varint(step) if step else b"") + body
    return _header(len(data)) + _checked(data)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _summary(tag: str, value: bytes) -> bytes:
    return _field(5, _field(1, _field(1, tag.encode()) + value))


def _plugin(name: bytes) -> bytes:
    return _field(9, _field(1, _field(1, name)))
