"""The vectorised decoder, for records that hold one 32-bit scalar.

Such a record is a wall time, a step, and a body that is the same for all points of a tag but for four bytes of value.
So bodies are compared in bulk with the value blanked out, and protobuf is asked once what each distinct one means.
"""

import hashlib
import struct
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.formats.tfevents.framing import MARGIN, Bytes, Ints, RecordChunk, at_every_byte
from runlake.transforms.formats.tfevents.plain import Template, lone_scalar

_TIME_KEY, _STEP_KEY, _SIMPLE_KEY, _FLOAT_BYTES = 0x09, 0x10, 0x15, 4
_HISTOGRAM_KEYS = {"summary": 0x2A, "value": 0x0A, "tag": 0x0A, "histogram": 0x2A}
_TRAILS = (0, 13)
"""Bytes after the value: none, or the metadata that names the scalars plugin."""
_PROBES = struct.unpack("<2f", b"\x11\x22\x33\x44\xdd\xcc\xbb\xaa")
_TOP_BITS = np.uint64(0x8080808080808080)
_SQUEEZES = [
    tuple(map(np.uint64, (shift, lower, lower << 7 * shift)))
    for shift, lower in ((1, 0x007F007F007F007F), (2, 0x00003FFF00003FFF), (4, 0x000000000FFFFFFF))
]
"""Three rounds close the gaps between a varint's groups of seven bits: in pairs, in fours, and in the whole word."""
_LONG_BODY = 80
_SLOT_BITS = 14
_FACTORS = np.frombuffer(hashlib.shake_128(b"").digest(MARGIN + 512), "<u8") | np.uint64(1)

Flags = NDArray[np.bool_]


class Leads(NamedTuple):
    """Each record's wall time and step, and where its body starts. They mean nothing where `usual` is false."""

    time: NDArray[np.float64]
    step: Ints
    body: Ints
    usual: Flags


class Matches(NamedTuple):
    """Records whose bodies are alike but for the value."""

    records: Ints
    value: NDArray[np.float32]
    group: Ints
    """For each record, its place in the next two."""
    templates: list[Template | None]
    firsts: list[int]
    """The first record of each group."""


def places(rising: Ints) -> Ints | slice:
    """Return a slice for places that lie together, which is far quicker to index with."""
    if len(rising) and rising.item(-1) - rising.item(0) == len(rising) - 1:
        return slice(rising.item(0), rising.item(-1) + 1)
    return rising


def pick(values: NDArray[Any], rising: Ints) -> NDArray[Any]:
    """Return the values at these places, without a copy where they lie together."""
    return values[places(rising)]


def read_leads(records: RecordChunk) -> Leads:
    leads = records.fronts
    stepped = leads["step_key"] == _STEP_KEY
    word = leads["step"].copy()
    # A varint ends at its first byte with the top bit clear. A step of 0 is left out, key and all.
    stops = ~word
    stops &= _TOP_BITS
    stepless = ~stepped
    usual = (leads["time_key"] == _TIME_KEY) & ((stops != 0) | stepless)
    mask = stops - 1
    mask ^= stops
    mask[stepless] = 0
    word &= mask
    body = records.starts + ((np.bitwise_count(mask) >> 3) + stepped + 9)
    for shift, lower, upper in _SQUEEZES:
        moved = np.right_shift(word, shift, out=mask)
        moved &= upper
        word &= lower
        word |= moved
    return Leads(leads["time"].copy(), word.view(np.int64), body, usual)


def match_bodies(records: RecordChunk, leads: Leads, few: int) -> Iterator[Matches]:
    """Group the records that look like scalars by their bodies. No record is in two groups.

    The longest body sets the width of every row, so long ones, often a line of text, are left out if they are `few`.
    """
    buffer, ends = records.buffer, records.ends
    lengths = ends - leads.body
    free = leads.usual & (lengths < MARGIN)
    long = free & (lengths >= _LONG_BODY)
    if np.count_nonzero(long) < few:
        free ^= long
    for trail in _TRAILS:
        before = buffer[ends - (trail + 5)]
        likely = free & ((before == _SIMPLE_KEY) | (before == _FLOAT_BYTES)) & (lengths > trail + 5)
        chosen = likely.nonzero()[0]
        if len(chosen):
            yield _match(buffer, chosen, pick(ends, chosen), pick(lengths, chosen), trail)
            if len(chosen) >= len(ends) - 1:
                return
            free &= ~likely


def unwanted_histograms(records: RecordChunk, leads: Leads, among: Ints, wanted: Collection[str]) -> Flags:
    """Tell which of the records hold nothing but one histogram, whose tag is certainly not wanted."""
    buffer, end, at = records.buffer, records.ends[among], leads.body[among]
    found = leads.usual[among]
    for name, expected in _HISTOGRAM_KEYS.items():
        key, low, high = buffer.take(at + np.arange(3)[:, None], mode="clip").astype(np.int64)
        long = low >> 7
        size = (low & 0x7F) + (high << 7) * long
        found &= (key == expected) & (high * long < 0x80)
        at = at + 2 + long
        if name == "tag":
            for tag in wanted:
                found &= size != len(tag.encode())
            at += size
        else:
            found &= at + size == end
    return found


def _match(buffer: Bytes, chosen: Ints, ends: Ints, lengths: Ints, trail: int) -> Matches:
    width = (lengths.max().item() + 8) & ~7
    rows = at_every_byte(buffer, f"V{width}")[ends - width].view("<u8").reshape(-1, width // 8)
    value = np.ndarray(len(rows), "<f4", rows, width - trail - 4, (width,)).copy()
    rows &= _masks(width, trail).take(lengths, axis=0)
    # Rows are a byte wider than any body, and with its length there, equal rows are equal bodies.
    rows.view(np.uint8)[:, 0] = lengths
    group, firsts = _distinct(rows)
    whole = rows.take(firsts, axis=0).tobytes()
    stops = range(width, len(whole) + 1, width)
    bodies = (whole[stop - length : stop] for stop, length in zip(stops, lengths.take(firsts).tolist(), strict=True))
    return Matches(chosen, value, group, [_template(body, trail) for body in bodies], chosen.take(firsts).tolist())


def _distinct(rows: NDArray[Any], salt: int = 0) -> tuple[Ints, Ints]:
    """Number the distinct rows, and return the first of each. A hash proposes, and a full comparison decides."""
    mixed = np.vecdot(rows, _FACTORS[salt % 64 :][: rows.shape[1]])
    bits = min(len(rows).bit_length() + 2, _SLOT_BITS)
    mixed >>= np.uint64(64 - bits)
    slots = mixed.view(np.int64)
    table = np.full(1 << bits, len(rows))
    np.minimum.at(table, slots, np.arange(len(rows)))
    used = (table < len(rows)).nonzero()[0]
    firsts = table.take(used)
    table[used] = np.arange(len(used))
    group = table.take(slots)
    same = rows == rows.take(firsts, axis=0).take(group, axis=0)
    if same.all():
        return group, firsts
    collided = (~same.all(axis=1)).nonzero()[0]
    more_groups, more_firsts = _distinct(rows[collided], salt + 1)
    group[collided] = more_groups + len(firsts)
    return group, np.concatenate([firsts, collided[more_firsts]])


@cache
def _masks(width: int, trail: int) -> NDArray[np.uint64]:
    """For each length of body, the mask that keeps the body in a row that ends with it, less the value."""
    keep = np.arange(width) >= width - np.arange(width + 1)[:, None]
    keep[:, width - trail - 4 : width - trail] = False
    return (keep * np.uint8(0xFF)).view("<u8")


@lru_cache(maxsize=16384)
def _template(body: bytes, trail: int) -> Template | None:
    """Return what a body means, if protobuf gives back just the times, steps and values that are put in with it."""
    split = len(body) - trail
    template = None
    for step, number in enumerate(_PROBES, 1):
        lead = struct.pack("<BdBB", _TIME_KEY, number, _STEP_KEY, step)
        found = lone_scalar(lead + body[: split - 4] + struct.pack("<f", number) + body[split:])
        if found is None or found[:3] != (number, step, number):
            return None
        template = found[3]
    return template
