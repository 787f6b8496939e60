"""An event file as stretches of decoded records."""

import struct
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.files import File
from runlake.transforms.formats.events.framing import masked_crc
from runlake.transforms.formats.events.plain import Notes, decode_record
from runlake.transforms.launches import Span


class Scalars(NamedTuple):
    tags: list[str]
    code: NDArray[np.uint32]
    step: NDArray[np.int64]
    value: NDArray[np.float32] | NDArray[np.float64]
    time: NDArray[np.float64]


@dataclass(slots=True)
class Stretch:
    file: File
    notes: Notes
    scalars: Scalars
    spans: dict[str, Span] = field(default_factory=dict)
    first_at: float | None = None
    last_at: float | None = None


def read_stretches(file: File, histograms: Collection[str]) -> list[Stretch]:
    data = file.read(2**31) or b""
    notes = Notes(histograms={tag: [] for tag in histograms})
    tags: dict[str, int] = {}
    rows = []
    at = 0
    while at < len(data):
        if at + 12 > len(data):
            file.report_cut("a record")
            break
        size, crc = struct.unpack_from("<QI", data, at)
        if crc != masked_crc(data[at : at + 8]):
            file.report("damaged", f"bad checksum at byte {at}")
            break
        if at + size + 16 > len(data):
            file.report_cut("a record")
            break
        record = data[at + 12 : at + 12 + size]
        if masked_crc(record) == struct.unpack_from("<I", data, at + 12 + size)[0]:
            time, step, found = decode_record(record, notes)
            rows += [(tags.setdefault(tag, len(tags)), step, value, time) for tag, value in found]
        else:
            file.report("damaged", f"bad checksum at byte {at}")
        at += size + 16
    code, steps, value, times = (np.array([r[i] for r in rows], t) for i, t in enumerate(("u4", "i8", "f8", "f8")))
    stretch = Stretch(file, notes, Scalars(list(tags), code, steps, value, times))
    for tag, number in tags.items():
        own = steps[code == number]
        stretch.spans[tag] = Span(int(own.min()), int(own.max()), len(own))
    if rows:
        stretch.first_at, stretch.last_at = float(times.min()), float(times.max())
    return [stretch]
