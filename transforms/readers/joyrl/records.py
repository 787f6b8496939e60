"""A JoyRL log as columns: one row for each record, with its kind, time and numbers."""

import operator
from collections import defaultdict
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from runlake.core import lockstep
from runlake.transforms.formats.text import read_utf8, report_line
from runlake.transforms.model.files import File
from runlake.transforms.readers.joyrl.messages import MASK, PREFIX, SOURCE, Message, Shape, describe, stray_results

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_CHUNK_BYTES = 1 << 19
_MOST_FIELDS = 100
_MANY_ROWS = 4096
"""Below this, a conversion costs more than its numbers do, so one serves all fields."""
_ABSENT = (0, 0)
_TIME_BYTES = len("2023-01-02 03:04:05")
_TO_FLOAT, _TO_TIME = pc.CastOptions.safe(pa.float64()), pc.CastOptions.safe(pa.timestamp("s"))
_WHOLE_ENDINGS = (b" steps", b"True", b"False", b"!", b"=" * 80, b"'>", b")", b"Configs:")


@dataclass(slots=True)
class LogRecords:
    file: File
    data: bytes
    bounds: Ints
    """Where each record starts, and then where the last one ends."""
    shapes: list[Shape]
    shape_of: Ints
    kinds: NDArray[np.int8]
    times: Floats
    """Local time, as seconds since 1970. NaN where it is no date."""
    _counted: tuple[int, int] = (0, 1)

    def message(self, row: int) -> str:
        """Return a record's text, with the lines that it wraps onto."""
        start, end = self.bounds[row : row + 2].tolist()
        source = SOURCE.match(self.data, start + len(PREFIX), end)
        return self.data[source.end() : end].decode(errors="replace").strip() if source else ""

    @lockstep.step
    def numbers(self, rows: Ints) -> dict[str, Floats]:
        """Return the fields of some records, with NaN where a record lacks one. `no_reward` is 1 for a vector."""
        shape_of = self.shape_of[rows]
        used = np.bincount(shape_of).astype(bool)
        shapes = [self.shapes[at] for at in np.flatnonzero(used).tolist()]
        shape_of = (used.cumsum() - 1)[shape_of]
        starts = self.bounds[rows, None] + len(PREFIX)
        columns = {"rounding": np.array([shape.rounding for shape in shapes], float)[shape_of]}
        found = dict.fromkeys(["reward", *(name for shape in shapes for name in shape.fields)])
        names = sorted(found, key=lambda name: name.startswith(":"))
        offsets = {name: [shape.fields.get(name, _ABSENT) for shape in shapes] for name in names[:_MOST_FIELDS]}
        together = _in_one_order(offsets) if len(rows) < _MANY_ROWS else []
        if together:
            spans = np.array([offsets[name] for name in together]).swapaxes(0, 1).take(shape_of, axis=0)
            spans += starts[:, None]
            values = _floats(self.data, spans.reshape(-1, 2)).reshape(len(rows), -1).T.copy()
        for name in offsets:
            if name in together:
                columns[name] = values[together.index(name)]
                continue
            spans = np.array(offsets[name]).take(shape_of, axis=0)
            spans += starts
            if _ABSENT not in offsets[name]:
                columns[name] = _floats(self.data, spans)
                continue
            present = spans[:, 1] > spans[:, 0]
            columns[name] = np.full(len(rows), np.nan)
            if present.any():
                columns[name][present] = _floats(self.data, spans[present])
            if name == "reward":
                columns["no_reward"] = (~present).astype(float)
        if len(names) > _MOST_FIELDS:
            self.file.report("limit", f"has more than {_MOST_FIELDS} kinds of number in its result lines")
        return columns

    @lockstep.step
    def report_unread(self, in_tables: list[range]) -> Ints:
        """Report the lines that look like results and were not read. Return their rows, -1 for before the first."""
        unknown = self.kinds == Message.UNKNOWN.value
        for rows in in_tables:
            unknown[rows.start : rows.stop] = False
        places = self.bounds[:-1][unknown].tolist()
        places += stray_results(self.data[: self.bounds[0]].translate(MASK))
        if any(shape.strays for shape in self.shapes):
            for row in np.flatnonzero(np.array([bool(shape.strays) for shape in self.shapes])[self.shape_of]):
                start = self.bounds[row] + len(PREFIX)
                places += [start + offset for offset in self.shapes[self.shape_of[row]].strays]
        places.sort()
        for place in places:
            if self.file.has_problem("more_problems", "error"):
                break
            text = self.data[place : place + 160].partition(b"\n")[0].decode(errors="replace")
            message = f"may hold a result, but matches no JoyRL log format: {text!r}"
            report_line(self.file, "bad_line", message, self.line_at(place))
        return np.asarray(np.searchsorted(self.bounds, places, "right") - 1)

    def line_at(self, place: int) -> int:
        """Return the number of the line that holds a byte. Counting goes on from the last place asked for."""
        start, line = self._counted if self._counted[0] <= place else (0, 1)
        self._counted = place, line + self.data.count(b"\n", start, place)
        return self._counted[1]


def split_log(file: File) -> LogRecords | None:
    """Split a log into records. None if it has none, which is reported unless the log is empty."""
    data = read_utf8(file)
    if not data or data.isspace():
        return None
    if not data.isascii():
        data = data.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # as in a log copied from a web page
    shape_ids: defaultdict[bytes, int] = defaultdict(count().__next__)
    chunks = []
    first = start = _next_record(data, 0)
    while start < len(data):
        end = _next_record(data, start + _CHUNK_BYTES)
        distinct, which, last = _shapes(np.frombuffer(data, np.uint8, end - start, start))
        chunks.append(np.array([shape_ids[shape] for shape in distinct], np.int64)[which])
        if end < len(data) or (last := _without_cut_line(file, data, last)).strip():
            chunks.append(np.array([shape_ids[last]]))
        start = end
    if not shape_ids:
        if first == len(data) and b"\n" in data.strip():
            file.report("malformed", "has no line that starts with JoyRL's time and logger")
        elif first == len(data):
            file.report_cut("a line", 1)
        return None
    shape_of = np.concatenate(chunks)
    sizes = np.array([len(PREFIX) + len(shape) for shape in shape_ids])
    bounds = np.concatenate(([first], sizes[shape_of])).cumsum()
    described = [describe(shape) for shape in shape_ids]
    if data.find(b"\n", first, -1) < 0 and not any(shape.fields for shape in described[:-1]):
        # Line ends were dropped, with no space in their place.
        described = [describe(shape + b"\n") for shape in shape_ids]
    kinds = np.array([shape.kind for shape in described], np.int8)[shape_of]
    records = LogRecords(file, data, bounds, described, shape_of, kinds, _times(data, bounds[:-1]))
    for row in np.flatnonzero(np.isnan(records.times))[:1]:
        file.report("bad_time", "has a time that does not exist", records.line_at(bounds[row]), "warning")
    return records


@lockstep.step
def _shapes(text: NDArray[np.uint8]) -> tuple[list[bytes], NDArray[np.int32], bytes]:
    """Return the distinct shapes of a chunk's records but the last, which one each record has, and the last one's."""
    masked = text - np.uint8(ord("0"))
    masked *= masked <= 9
    np.subtract(text, masked, out=masked)
    # Comparing all of PREFIX is left to the few places that have its two colons.
    places = min(len(masked) - len(PREFIX) + 1, _CHUNK_BYTES)
    first, second = (masked[at : at + places] == ord(":") for at in (PREFIX.index(b":"), PREFIX.rindex(b":")))
    starts = np.flatnonzero(first & second)
    starts = starts[np.ndarray(places, f"S{len(PREFIX)}", masked, strides=1)[starts] == PREFIX]
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(masked)]
    records = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers).dictionary_encode()
    distinct = [record[len(PREFIX) :] for record in records.dictionary.to_pylist()]
    return distinct, records.indices.to_numpy(), masked[starts[-1] + len(PREFIX) :].tobytes()


def _next_record(data: bytes, start: int) -> int:
    window = 1024
    while start < len(data):
        found = data[start : start + window + len(PREFIX)].translate(MASK).find(PREFIX)
        if found >= 0:
            return start + found
        start += window
        window = min(2 * window, _CHUNK_BYTES)
    return len(data)


def _without_cut_line(file: File, data: bytes, shape: bytes) -> bytes:
    """Return the last record's shape with its line ended, or without a last line that may not be whole."""
    whole, newline, last = shape.rpartition(b"\n")
    text = last.rstrip()
    if (newline and not text) or text.endswith(_WHOLE_ENDINGS) or (b"Finish " in text and text.endswith(b"s")):
        return shape + b"\n"
    file.report_cut("a line", data.count(b"\n") + 1)
    return whole + newline


def _in_one_order(offsets: dict[str, list[tuple[int, int]]]) -> list[str]:
    """Return the fields that all shapes have, from left to right. Empty if the shapes differ in their order."""
    names = sorted((name for name, spans in offsets.items() if _ABSENT not in spans), key=offsets.__getitem__)
    is_same = all(all(map(operator.lt, offsets[left], offsets[right])) for left, right in pairwise(names))
    return names if is_same else []


@lockstep.step
def _floats(data: bytes, spans: Ints) -> Floats:
    return _values(pc.call_function("cast", [_slices(data, spans)], _TO_FLOAT), np.float64)


@lockstep.step
def _times(data: bytes, starts: Ints) -> Floats:
    spans = starts[:, None] + (0, _TIME_BYTES)
    try:
        return _values(pc.call_function("cast", [_slices(data, spans)], _TO_TIME), np.int64).astype(float)
    except pa.ArrowInvalid:
        texts = pl.Series(_slices(data, spans)).gather_every(2)
        return texts.str.to_datetime("%F %T", strict=False).dt.epoch("s").cast(pl.Float64).to_numpy()


def _slices(data: bytes, spans: Ints) -> "pa.Array":
    """View ascending pieces of `data` as an Arrow text array with no copy. The gaps between them are its nulls."""
    every_other = b"\x55" * (len(spans) // 4 + 1)
    buffers = [pa.py_buffer(part) for part in (every_other, spans, data)]
    return pa.Array.from_buffers(pa.large_string(), 2 * len(spans) - 1, buffers)


def _values(array: "pa.Array", dtype: type[np.generic]) -> Floats:
    values: Floats = np.frombuffer(array.buffers()[1], dtype, len(array))[::2].copy()
    return values
