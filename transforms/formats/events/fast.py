"""The vectorised decoder, for records that hold one 32-bit scalar.

Such a record is a wall time, a step, and a body that is the same for all points of a tag but for four bytes of value.
So bodies are compared in bulk with the value blanked out, and protobuf is asked once what each distinct one means.
"""

import struct
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.formats.events.framing import MARGIN, Bytes, Ints, Records, at_every_byte
from runlake.transforms.formats.events.plain import Template, lone_scalar

_LEAD = np.dtype([("time_key", "u1"), ("time", "<f8"), ("step_key", "u1"), ("step", "<u8")])
_TIME_KEY, _STEP_KEY, _SUMMARY_KEY, _VALUE_KEY, _TAG_KEY, _HISTOGRAM_KEY = 0x09, 0x10, 0x2A, 0x0A, 0x0A, 0x2A
_SIMPLE_KEY, _FLOAT_BYTES = 0x15, 4
_TRAILS = (0, 13)
"""Bytes after the value: none, or the metadata that names the scalars plugin."""
_PROBES = struct.unpack("<2f", b"\x11\x22\x33\x44\xdd\xcc\xbb\xaa")
_SLOT_BITS = 14
_MIX = np.uint64(0x9E3779B97F4A7C15)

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


def read_leads(records: Records) -> Leads:
    leads = at_every_byte(records.buffer, "V18")[records.starts].view(_LEAD)
    stepped = leads["step_key"] == _STEP_KEY
    word = leads["step"].copy()
    # A varint ends at its first byte with the top bit clear. A step of 0 is left out, key and all.
    stops = ~word & np.uint64(0x8080808080808080)
    mask = (stops ^ (stops - np.uint64(1))) * stepped
    word &= mask
    for keep, shift in ((0x007F007F007F007F, 1), (0x00003FFF00003FFF, 2), (0x000000000FFFFFFF, 4)):
        word = (word & np.uint64(keep)) | (word >> np.uint64(shift) & np.uint64(keep << 7 * shift))
    body = records.starts + ((np.bitwise_count(mask) >> 3) + stepped + 9)
    usual = (leads["time_key"] == _TIME_KEY) & ((stops != 0) | ~stepped) & (body < records.ends)
    return Leads(leads["time"].copy(), word.view(np.int64), body, usual)


def match_bodies(records: Records, leads: Leads) -> Iterator[Matches]:
    """Group the records that look like scalars by their bodies. No record is in two groups."""
    buffer, ends = records.buffer, records.ends
    lengths = ends - leads.body
    free = leads.usual & (lengths <= MARGIN - 8)
    for trail in _TRAILS:
        before = buffer.take(ends - (trail + 5))
        likely = free & ((before == _SIMPLE_KEY) | (before == _FLOAT_BYTES)) & (lengths > trail + 5)
        chosen = likely.nonzero()[0]
        if len(chosen):
            yield _match(buffer, chosen, ends.take(chosen), lengths.take(chosen), trail)
            if len(chosen) >= len(ends) - 1:
                return
            free &= ~likely


def unwanted_histograms(records: Records, leads: Leads, among: Ints, wanted: Collection[str]) -> Flags:
    """Tell which of the records hold nothing but one histogram, whose tag is certainly not wanted."""
    buffer, end, at = records.buffer, records.ends[among], leads.body[among]
    found = leads.usual[among]
    for expected in (_SUMMARY_KEY, _VALUE_KEY, _TAG_KEY, _HISTOGRAM_KEY):
        key, low, high = (buffer.take(at + n, mode="clip").astype(np.int64) for n in range(3))
        long = low >> 7
        size = (low & 0x7F) + (high << 7) * long
        found &= (key == expected) & (high * long < 0x80)
        at = at + 2 + long
        if expected == _TAG_KEY:
            for tag in wanted:
                found &= size != len(tag.encode())
            at += size
        else:
            found &= at + size == end
    return found


def _match(buffer: Bytes, chosen: Ints, ends: Ints, lengths: Ints, trail: int) -> Matches:
    width = (int(lengths.max()) + 7) & ~7
    rows = at_every_byte(buffer, f"V{width}")[ends - width].view("<u8").reshape(-1, width // 8)
    value = np.ndarray(len(rows), "<f4", rows, width - trail - 4, (width,)).copy()
    rows &= _masks(width, trail).take(lengths, axis=0)
    group, firsts = _distinct(rows, lengths)
    whole = rows.take(firsts, axis=0).tobytes()
    stops = range(width, len(whole) + 1, width)
    bodies = (whole[stop - length : stop] for stop, length in zip(stops, lengths.take(firsts).tolist(), strict=True))
    return Matches(chosen, value, group, [_template(body, trail) for body in bodies], chosen.take(firsts).tolist())


def _distinct(rows: NDArray[Any], lengths: Ints, salt: int = 0) -> tuple[Ints, Ints]:
    """Number the distinct rows, and return the first of each. A hash proposes, and a full comparison decides."""
    mixed = lengths.view(np.uint64) + np.uint64(salt)
    for column in rows.T:
        mixed *= _MIX
        mixed ^= mixed >> np.uint64(32)
        mixed += column
    mixed *= _MIX
    slots = (mixed >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
    order = np.arange(len(rows))
    table = np.empty(1 << _SLOT_BITS, np.int64)
    table[slots] = len(rows)
    np.minimum.at(table, slots, order)
    firsts = (table.take(slots) == order).nonzero()[0]
    table[slots.take(firsts)] = order[: len(firsts)]
    group = table.take(slots)
    same = rows == rows.take(firsts, axis=0).take(group, axis=0)
    same_length = lengths == lengths.take(firsts).take(group)
    if same.all() and same_length.all():
        return group, firsts
    collided = (~(same.all(axis=1) & same_length)).nonzero()[0]
    more_groups, more_firsts = _distinct(rows[collided], lengths[collided], salt + 1)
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
