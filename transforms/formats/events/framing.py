"""Finding and verifying records. Each is a length, the length's checksum, the data, and the data's checksum."""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO, Literal, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike, NDArray

CHUNK_BYTES = 2**20
"""How much is decoded at once: enough to hide numpy's cost per call, and little enough to stay in the CPU's cache."""
RECORD_LIMIT = 128 * 2**20
FEW_BYTES = 1500
"""Below this, a loop over the records is quicker than numpy."""
MARGIN = 256
"""Spare bytes at both ends of a buffer, so that a row of fixed width can be cut out at any record."""

_HEAD, _TAIL = 12, 4
_MASK = 0xA282EAD8
_HEADER = struct.Struct("<QI")
_HEADER_ROW = np.dtype([("size", "<u8"), ("crc", "<u4")])
_MAYBE_HEADER = re.compile(rb"(?=[\x00-\xff]{4}(?<!\x00{4})\x00{4})")
_HIGHEST_BIT = np.array([max(byte.bit_length() - 1, 0) for byte in range(256)], np.int64)

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]


class Fault(NamedTuple):
    kind: Literal["cut", "damaged", "limit", "invalid"]
    start: int
    end: int


class Records(NamedTuple):
    """Verified records, as places in a buffer that the next chunk overwrites."""

    buffer: Bytes
    starts: Ints
    ends: Ints
    offset: int
    """What to add to a place in the buffer to get its place in the file."""
    checksums: NDArray[np.uint32]


def masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF


def looks_like_events(head: bytes) -> bool:
    """Whether a file starts with a well-framed event. Other TFRecord files, such as data sets, do not."""
    if len(head) <= _HEAD or _size_at(head, 0) is None:
        return False
    return head[_HEAD] == 0x09 or b"brain.Event:" in head[_HEAD : _HEAD + 32]


def at_every_byte(buffer: Bytes, dtype: DTypeLike) -> NDArray[Any]:
    """View the buffer so that item i starts at byte i. Indexing the view copies one field out of many records."""
    dtype = np.dtype(dtype)
    return np.ndarray(len(buffer) - dtype.itemsize + 1, dtype, buffer, 0, (1,))


class Scanner:
    """Reads a file's records a chunk at a time, stepping over what is damaged."""

    def __init__(self, stream: BinaryIO, start: int, size: int) -> None:
        self.position = start
        """Where the next record starts."""
        self.faults: list[Fault] = []
        self._stream: Any = stream
        self._size = size
        self._buffer: Bytes = np.empty(0, np.uint8)

    def __iter__(self) -> Iterator[Records]:
        wanted = CHUNK_BYTES
        while self.position < self._size:
            offset = self.position
            data = self._read(offset, wanted)
            starts, ends = _chain(data) if len(data) >= FEW_BYTES else _walk(data)
            if len(starts):
                starts, ends, checksums = self._verify(starts + MARGIN, ends + MARGIN, offset - MARGIN)
                yield Records(self._buffer, starts, ends, offset - MARGIN, checksums)
                # In a file that is damaged all over, most of a whole chunk would be read in vain each time.
                wanted = min(CHUNK_BYTES, 8 * (self.position - offset))
                continue
            size = _size_at(data, 0) if len(data) >= _HEAD else 0
            if size is None:
                self._skip_damage(offset)
            elif size > RECORD_LIMIT:
                self.position = self._next_header(offset + 1, offset + _HEAD + size + _TAIL)
                self.faults.append(Fault("limit", offset, self.position))
            elif offset + _HEAD + size + _TAIL > self._size:
                self.faults.append(Fault("cut", offset, self._size))
                return
            else:
                wanted = _HEAD + size + _TAIL

    def _read(self, offset: int, wanted: int) -> Bytes:
        wanted = min(wanted, self._size - offset)
        if len(self._buffer) < wanted + 2 * MARGIN:
            self._buffer = np.empty(wanted + 2 * MARGIN, np.uint8)
        self._stream.seek(offset)
        got = 0
        while got < wanted and (more := self._stream.readinto(self._buffer.data[MARGIN + got : MARGIN + wanted])):
            got += more
        if got < wanted:
            self._size = offset + got
        return self._buffer[MARGIN : MARGIN + got]

    def _verify(self, starts: Ints, ends: Ints, offset: int) -> tuple[Ints, Ints, NDArray[np.uint32]]:
        """Keep the records whose data is sound, and move on to where the next chunk starts."""
        buffer = self._buffer
        self.position = offset + int(ends[-1]) + _TAIL
        # All checksums in one pass. A joint (a record's checksum and the next one's header) is overwritten with bytes
        # that, after sound data, put the CRC back in its first state. The CRC of the whole is then that of nothing.
        joints = at_every_byte(buffer, "V16")
        checksums = joints[ends].view("<u4")[::4].copy()
        rotated = checksums - np.uint32(_MASK)
        resets = np.zeros((len(ends), 4), "<u4")
        resets[:, 0] = (rotated >> 17 | rotated << 15) ^ _reset_constant()
        joints[ends] = resets.view("V16")[:, 0]
        if google_crc32c.value(buffer[starts[0] : ends[-1] + 16]) == 0:
            return starts, ends, checksums

        pairs = list(zip(starts.tolist(), ends.tolist(), strict=True))
        sound = np.array([masked_crc(buffer[start:end].tobytes()) for start, end in pairs]) == checksums
        for index in np.flatnonzero(~sound).tolist():
            start, end = offset + pairs[index][0] - _HEAD, offset + pairs[index][1] + _TAIL
            if index == len(pairs) - 1:
                # The record may have been cut short and written on, so that its length leads into a later one.
                end = self.position = self._next_header(start + 1, end)
            self.faults.append(Fault("damaged", start, end))
        return starts[sound], ends[sound], checksums[sound]

    def _skip_damage(self, start: int) -> None:
        self.position = self._next_header(start + 1)
        # After a crash, a file system may leave zeros where the last writes would have gone.
        unwritten = self.position == self._size and not any(
            self._read(at, CHUNK_BYTES).any() for at in range(start, self._size, CHUNK_BYTES)
        )
        self.faults.append(Fault("cut" if unwritten else "damaged", start, self.position))

    def _next_header(self, start: int, likely: int | None = None) -> int:
        """Return `likely` if a record starts there, else the first such place from `start` on, else the file's end."""
        if likely is not None and likely <= self._size:
            self._stream.seek(likely)
            data = self._stream.read(_HEAD)
            if likely == self._size or (len(data) == _HEAD and _size_at(data, 0) is not None):
                return likely
        for at in range(start, self._size, 65536):
            self._stream.seek(at)
            data = self._stream.read(min(65536 + _HEAD - 1, self._size - at))
            for found in _MAYBE_HEADER.finditer(data, 0, len(data) - _TAIL):
                if _size_at(data, found.start()) is not None:
                    return at + found.start()
        return self._size


def _size_at(data: bytes | Bytes, at: int) -> int | None:
    header = bytes(data[at : at + _HEAD])
    size, crc = _HEADER.unpack(header)
    return int(size) if masked_crc(header[:8]) == crc else None


def _end_of(data: bytes | Bytes, at: int) -> int | None:
    """Return where the data ends of the record at `at`, if its header is sound and all of it is there."""
    size = _size_at(data, at) if at + _HEAD <= len(data) else None
    if size is None or size > RECORD_LIMIT or at + _HEAD + size + _TAIL > len(data):
        return None
    return at + _HEAD + size


def _walk(chunk: Bytes) -> tuple[Ints, Ints]:
    """Return where the data starts and ends of each record, up to the first that is cut off or has a bad header."""
    data, at, starts, ends = chunk.tobytes(), 0, [], []
    while (end := _end_of(data, at)) is not None:
        starts.append(at + _HEAD)
        ends.append(end)
        at = end + _TAIL
    return np.array(starts, np.int64), np.array(ends, np.int64)


def _chain(data: Bytes) -> tuple[Ints, Ints]:
    """As `_walk`, but guess at all headers at once, and accept the guesses that follow exactly one upon another."""
    likely = data[2:-10] | data[7:-5]
    likely |= data[_HEAD:] ^ np.uint8(0x09)
    packed = np.packbits(likely == 0, bitorder="little")
    groups = (packed != 0).nonzero()[0]
    places = (groups << 3) + _HIGHEST_BIT.take(packed.take(groups))
    headers = at_every_byte(data, "V12")[places].view(_HEADER_ROW)
    sizes = headers["size"].astype(np.int64)
    low = sizes & 0xFFFF
    follows = places + low + (_HEAD + _TAIL)
    sound = (low == sizes) & (_header_checksums().take(low) == headers["crc"]) & (follows <= len(data))
    if not sound.all():
        places, follows = places[sound], follows[sound]
    breaks = [*(places[1:] != follows[:-1]).nonzero()[0].tolist(), len(places) - 1]

    pieces, at = [], 0
    while True:
        first = int(places.searchsorted(at))
        if first < len(places) and places[first] == at:
            pieces.append(follows[first : breaks[bisect_left(breaks, first)] + 1])
        elif (end := _end_of(data, at)) is not None:
            pieces.append(np.array([end + _TAIL], np.int64))
        else:
            break
        at = int(pieces[-1][-1])
    edges = np.concatenate([np.zeros(1, np.int64), *pieces])
    return edges[:-1] + _HEAD, edges[1:] - _TAIL


@cache
def _header_checksums() -> NDArray[np.uint32]:
    """The masked checksum of every length below 65,536. A CRC is linear, so each byte's share can be added."""
    low, high = (
        np.array([google_crc32c.value(struct.pack("<Q", byte << shift)) for byte in range(256)], np.uint32)
        for shift in (0, 8)
    )
    crc = (high[:, None] ^ low ^ low[0]).ravel()
    masked: NDArray[np.uint32] = (crc >> 15 | crc << 17) + np.uint32(_MASK)
    return masked


@cache
def _reset_constant() -> np.uint32:
    """Run the CRC backwards from its first state over the 16 bytes of a joint."""
    state = 0xFFFFFFFF
    for _ in range(128):
        state = (state ^ 0x82F63B78) << 1 | 1 if state >> 31 else state << 1
    return np.uint32(state ^ 0xFFFFFFFF)
