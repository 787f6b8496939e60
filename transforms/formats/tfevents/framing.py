"""Finding and verifying records. Each is a length, the length's checksum, the data, and the data's checksum."""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, BinaryIO, Literal, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike, NDArray

CHUNK_BYTES = 2**21
"""How much is decoded at once: enough to hide numpy's cost per call, and little enough to stay near the CPU."""
RECORD_LIMIT = 128 * 2**20
FEW_BYTES = 1500
"""Below this, a loop over the records is quicker than numpy."""
MARGIN = 256
"""Spare bytes at both ends of a buffer, so that a row of fixed width can be cut out at any record."""

_HEAD, _TAIL = 12, 4
_MASK = 0xA282EAD8
_HEADER = struct.Struct("<QI")
_FRONT = np.dtype(
    [
        ("last_checksum", "<u4"),
        ("size", "<i8"),
        ("size_checksum", "<u4"),
        ("time_key", "u1"),
        ("time", "<f8"),
        ("step_key", "u1"),
        ("step", "<u8"),
    ]
)
"""The bytes around a record's start. Copying a field out of every record costs the same whatever its width."""
_MAYBE_HEADER = re.compile(rb"(?=[\x00-\xff]{4}(?<!\x00{4})\x00{4})")

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]


class Fault(NamedTuple):
    kind: Literal["cut", "damaged", "limit", "invalid"]
    start: int
    end: int


class RecordChunk(NamedTuple):
    """Verified records, as places in a buffer that the next chunk overwrites."""

    buffer: Bytes
    starts: Ints
    ends: Ints
    offset: int
    """What to add to a place in the buffer to get its place in the file."""
    checksums: NDArray[np.uint32]
    fronts: NDArray[Any]
    """Each record's first bytes, named as if it began with a wall time and a step."""


def masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF


def looks_like_events(head: bytes) -> bool:
    """Whether a file starts with a well-framed event. Other TFRecord files, such as data sets, do not."""
    starts_an_event = len(head) > _HEAD and (head[_HEAD] == 0x09 or b"brain.Event:" in head[_HEAD : _HEAD + 32])
    return starts_an_event and _size_at(head, 0) is not None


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
        _keep_freed_memory()

    def __iter__(self) -> Iterator[RecordChunk]:
        wanted = CHUNK_BYTES
        while self.position < self._size:
            offset = self.position
            leaves_little = wanted == CHUNK_BYTES and self._size - offset < 1.5 * wanted
            data = self._read(offset, 2 * wanted if leaves_little else wanted)  # a chunk has a cost, however short
            edges, fronts = (_chain if len(data) >= FEW_BYTES else _walk)(self._buffer, MARGIN + len(data))
            if len(fronts):
                yield self._verify(edges, fronts, offset - MARGIN)
                # In a file that is damaged all over, most of a whole chunk would be read in vain each time.
                wanted = min(CHUNK_BYTES, 8 * (self.position - offset))
                continue
            size = _size_at(data.data, 0) if len(data) >= _HEAD else 0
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

    def _verify(self, edges: Ints, fronts: NDArray[Any], offset: int) -> RecordChunk:
        """Keep the records whose data is sound, and move on to where the next chunk starts."""
        buffer, starts, ends, last = self._buffer, edges[:-1] + _HEAD, edges[1:] - _TAIL, edges.item(-1)
        self.position = offset + last
        checksums = np.concatenate([fronts["last_checksum"][1:], buffer[last - _TAIL : last].view("<u4")])
        # All checksums in one pass. A joint (a record's checksum and the next one's header) is overwritten with bytes
        # that, after sound data, put the CRC back in its first state. The CRC of the whole is then that of nothing.
        rotated = checksums - np.uint32(_MASK)
        resets = np.zeros((len(ends), 4), "<u4")
        resets[:, 0] = (rotated >> 17 | rotated << 15) ^ _reset_constant()
        at_every_byte(buffer, "V16")[ends] = resets.view("V16")[:, 0]
        if google_crc32c.value(buffer[MARGIN + _HEAD : last + _HEAD]) == 0:
            return RecordChunk(buffer, starts, ends, offset, checksums, fronts)

        pairs = list(zip(starts.tolist(), ends.tolist(), strict=True))
        sound = np.array([masked_crc(buffer[start:end].tobytes()) for start, end in pairs]) == checksums
        for index in np.flatnonzero(~sound).tolist():
            start, end = offset + pairs[index][0] - _HEAD, offset + pairs[index][1] + _TAIL
            if index == len(pairs) - 1:
                # The record may have been cut short and written on, so that its length leads into a later one.
                end = self.position = self._next_header(start + 1, end)
            self.faults.append(Fault("damaged", start, end))
        return RecordChunk(buffer, starts[sound], ends[sound], offset, checksums[sound], fronts[sound])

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


def _size_at(data: bytes | memoryview, at: int) -> int | None:
    size, crc = _HEADER.unpack_from(data, at)
    return int(size) if _size_checksum(size) == crc else None


@lru_cache(maxsize=4096)
def _size_checksum(size: int) -> int:
    return masked_crc(size.to_bytes(8, "little"))


def _after(data: memoryview, at: int, stop: int) -> int | None:
    """Return where the next record starts, if the one at `at` has a sound header and ends by `stop`."""
    size = _size_at(data, at)
    if size is None or size > RECORD_LIMIT or at + _HEAD + size + _TAIL > stop:
        return None
    return at + _HEAD + size + _TAIL


def _fronts(buffer: Bytes, places: Ints) -> NDArray[Any]:
    return at_every_byte(buffer, f"V{_FRONT.itemsize}")[places - _TAIL].view(_FRONT)


def _walk(buffer: Bytes, stop: int) -> tuple[Ints, NDArray[Any]]:
    """Return the records' edges and fronts, up to the first that is cut off or has a bad header."""
    data, found = buffer.data, [MARGIN]
    while at := _after(data, found[-1], stop):
        found.append(at)
    edges = np.array(found, np.int64)
    return edges, _fronts(buffer, edges[:-1])


def _chain(buffer: Bytes, stop: int) -> tuple[Ints, NDArray[Any]]:
    """As `_walk`, but guess at all headers at once, and accept the guesses that follow exactly one upon another."""
    guesses = _guess(buffer, stop)
    fronts = _fronts(buffer, guesses)
    places, follows = _with_sound_headers(guesses, fronts, stop)
    missed = follows[:-1][follows[:-1] < places[1:]]  # long records are found from the short ones that they follow
    if len(missed) > 2:
        long, after_long = _with_sound_headers(missed, _fronts(buffer, missed), stop)
        order = (places := np.concatenate([places, long])).argsort(kind="stable")
        places, follows = places.take(order), np.concatenate([follows, after_long]).take(order)
    count = len(places)
    breaks = [*(places[1:] != follows[:-1]).nonzero()[0].tolist(), count - 1]

    data, at = buffer.data, MARGIN
    pieces = [np.array([at], np.int64)]
    while True:
        first = places.searchsorted(at).item()
        if first < count and places.item(first) == at:
            pieces.append(follows[first : breaks[bisect_left(breaks, first)] + 1])
        elif after := _after(data, at, stop):
            pieces.append(np.array([after], np.int64))
        else:
            break
        at = pieces[-1].item(-1)
    edges = np.concatenate(pieces)
    all_guessed = np.array_equal(edges[:-1], guesses[: len(edges) - 1])
    return edges, fronts[: len(edges) - 1] if all_guessed else _fronts(buffer, edges[:-1])


def _with_sound_headers(places: Ints, fronts: NDArray[Any], stop: int) -> tuple[Ints, Ints]:
    """Return the places that have the header of a record which ends by `stop`, and where those records end."""
    sizes = fronts["size"].copy()
    follows = places + sizes + (_HEAD + _TAIL)
    sound = _header_checksums().take(sizes, mode="clip") == fronts["size_checksum"]
    sound &= (sizes.view(np.uint64) < 65536) & (follows <= stop)
    count = np.count_nonzero(sound)
    return (places[:count], follows[:count]) if sound[:count].all() else (places[sound], follows[sound])


def _guess(buffer: Bytes, stop: int) -> Ints:
    """Return, in order, places where short records may start.

    A length below 256 is one byte and seven zeros, so it holds an aligned word of zeros, and is the last byte that is
    set in the word before.
    """
    words = buffer[MARGIN : stop & ~3].view("<u4")
    is_zero = words[1:] == 0
    # The time's key lies two words on. In a histogram's round numbers, that word is zeros again.
    indexes = (is_zero[:-2] > is_zero[2:]).nonzero()[0]
    before = words.take(indexes)
    byte = (before > 0xFF).view(np.uint8) + (before > 0xFFFF).view(np.uint8) + (before > 0xFFFFFF).view(np.uint8)
    places: Ints = np.left_shift(indexes, 2, out=indexes)
    places += byte
    places += MARGIN
    return places


@cache
def _keep_freed_memory() -> None:
    """Spare the page faults of getting every chunk's arrays anew from the system, which can take a third of the time.

    glibc keeps freed memory up to twice the size of the largest block that it has seen freed, if that is under 32 MiB.
    This block is never touched, so it costs nothing, with other allocators too.
    """
    np.empty(31 * 2**20, np.uint8)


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
