"""Chunks of records into columns of scalars, in file order: the fast decoder where it can, the plain one elsewhere."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.formats.tfevents.fast import match_bodies, pick, places, read_leads, unwanted_histograms
from runlake.transforms.formats.tfevents.framing import Fault, Ints, RecordChunk
from runlake.transforms.formats.tfevents.plain import Notes, Template, decode_record
from runlake.transforms.model.span import Span

FEW_RECORDS = 24
"""Below this, the plain decoder is the quicker."""
LAST_TIME = 1e11
"""Wall times from here on, like those of zero or less, are not epoch seconds."""

_END_POINTS = 1000
_INT64 = np.iinfo(np.int64)


class Points(NamedTuple):
    step: Ints
    value: NDArray[Any]
    time: NDArray[np.float64]


class Scalars(NamedTuple):
    tags: list[str]
    code: NDArray[np.uint32]
    """Each point's place in `tags`."""
    step: Ints
    value: NDArray[Any]
    """32-bit unless some value needs more."""
    time: NDArray[np.float64]
    """NaN where the record has no usable time."""

    @property
    def nbytes(self) -> int:
        return self.code.nbytes + self.step.nbytes + self.value.nbytes + self.time.nbytes

    def points(self, tag: str, timed: bool = True) -> Points:
        """Return one tag's points. Times are whole microseconds, as they would come back from the warehouse."""
        own = (self.code == self.tags.index(tag)).nonzero()[0]
        times = np.rint(self.time.take(own) * 1e6) / 1e6 if timed else np.empty(0)
        return Points(self.step.take(own), self.value.take(own), times)


class Times(NamedTuple):
    first_record: float | None = None
    first_scalar: float | None = None
    last_scalar: float | None = None
    last_summary: float | None = None


class _Decoded(NamedTuple):
    record: Ints
    code: NDArray[np.int32]
    step: Ints
    value: NDArray[Any]
    time: NDArray[np.float64]


class Decoder:
    """Decodes the chunks of one segment of a file, one after another."""

    def __init__(self, notes: Notes, faults: list[Fault]) -> None:
        self._notes = notes
        self._faults = faults
        self._codes: dict[str, int] = {}
        self._columns: list[Sequence[NDArray[Any]]] = []
        self._first_record: float | None = None
        self._last_summary = 0.0

    def add(self, records: RecordChunk) -> None:
        count = len(records.starts)
        quick, rest, named_from = self._fast(records) if count >= FEW_RECORDS else ([], list(range(count)), {})
        plain = self._plain(records, rest, named_from)
        parts = [part for part in (*quick, plain) if part is not None and len(part.record)]
        if not parts:
            return
        part = parts[0]
        if len(parts) > 1:
            order = np.concatenate([part.record for part in parts]).argsort(kind="stable")
            with np.errstate(invalid="ignore"):
                part = _Decoded(*(np.concatenate(column).take(order) for column in zip(*parts, strict=True)))
        self._columns.append((part.code.view(np.uint32), part.step, part.value, part.time))

    def finish(self) -> tuple[Scalars, dict[str, Span], Times]:
        tags = list(self._codes)
        columns = self._columns or [[np.empty(0, kind) for kind in (np.uint32, np.int64, np.float32, np.float64)]]
        with np.errstate(invalid="ignore"):
            joined = columns[0] if len(columns) == 1 else [np.concatenate(one) for one in zip(*columns, strict=True)]
        scalars = Scalars(tags, *joined)
        first, last = _clean_times(scalars.time)
        times = Times(self._first_record or None, first, last, max(last or 0, self._last_summary) or None)
        return scalars, _spans(scalars), times

    def _fast(self, records: RecordChunk) -> tuple[list[_Decoded], list[int], dict[str, int]]:
        """Return the scalars that it is sure of, the records that are left, and where tags first name their plugin."""
        leads = read_leads(records)
        left = np.ones(len(leads.step), np.bool_)
        matched = list(match_bodies(records, leads, FEW_RECORDS))
        named_from: dict[str, int] = {}
        for matches in matched:
            for template, first in zip(matches.templates, matches.firsts, strict=True):
                if template and template.plugin and template.tag not in self._notes.scalar_tags:
                    named_from[template.tag] = min(first, named_from.get(template.tag, first))

        parts = []
        for record, value, group, templates, firsts in matched:
            codes = [self._code(template, first, named_from) for template, first in zip(templates, firsts, strict=True)]
            code = np.array(codes, np.int32).take(group)
            if -1 in codes:
                sure = code >= 0
                record, code, value = record[sure], code[sure], value[sure]
            left[places(record)] = False
            parts.append(_Decoded(record, code, pick(leads.step, record), value, pick(leads.time, record)))

        rest = left.nonzero()[0]
        if self._first_record is None and not left[0]:
            self._first_record = _usable(leads.time.item(0))
        if len(rest) >= FEW_RECORDS:
            skipped = unwanted_histograms(records, leads, rest, self._notes.histograms) & (rest > 0)
            times = leads.time[rest[skipped]]
            self._last_summary = times.max(initial=self._last_summary, where=(times > 0) & (times < LAST_TIME)).item()
            rest = rest[~skipped]
        return parts, rest.tolist(), named_from

    def _code(self, template: Template | None, first: int, named_from: dict[str, int]) -> int:
        if template is None:
            return -1
        tag, plugin = template
        if plugin == b"" and tag not in self._notes.scalar_tags and named_from.get(tag, first) >= first:
            return -1
        return self._codes.setdefault(tag, len(self._codes))

    def _plain(self, records: RecordChunk, indexes: list[int], named_from: dict[str, int]) -> _Decoded | None:
        rows = []
        codes, data = self._codes, records.buffer.data
        # A tensor that names no plugin is a scalar only after one of its tag that does.
        unseen = sorted(named_from, key=named_from.__getitem__, reverse=True)
        for index in indexes:
            while unseen and named_from[unseen[-1]] < index:
                self._notes.scalar_tags.add(unseen.pop())
            start, end = records.starts.item(index), records.ends.item(index)
            time, step, scalars, has_summary, whole = decode_record(bytes(data[start:end]), self._notes)
            usable = _usable(time)
            if self._first_record is None:
                self._first_record = usable
            if has_summary and usable > self._last_summary:
                self._last_summary = usable
            if not whole:
                self._faults.append(Fault("invalid", records.offset + start - 12, records.offset + end + 4))
            for tag, value in scalars:
                rows.append((index, codes.setdefault(tag, len(codes)), step, value, time))
        self._notes.scalar_tags.update(unseen)
        if not rows:
            return None
        kinds = ("i8", "i4", "i8", "f8", "f8")
        return _Decoded(*(np.array(column, kind) for column, kind in zip(zip(*rows, strict=True), kinds, strict=True)))


def _usable(time: float) -> float:
    return time if 0 < time < LAST_TIME else 0.0


def _spans(scalars: Scalars) -> dict[str, Span]:
    code = scalars.code.astype(np.intp)
    counts = np.bincount(code)
    low, high = np.full(len(counts), _INT64.max), np.full(len(counts), _INT64.min)
    step, first, last = scalars.step, slice(None, _END_POINTS), slice(-_END_POINTS, None)
    # Where the steps rise, and each tag comes near both ends, the points between them change nothing.
    at_both_ends = all(np.count_nonzero(np.bincount(code[end])) == np.count_nonzero(counts) for end in (first, last))
    if not (at_both_ends and (step[1:] >= step[:-1]).all()):
        first = last = slice(None)
    np.minimum.at(low, code[first], step[first])
    np.maximum.at(high, code[last], step[last])
    spans = zip(scalars.tags, map(Span, low.tolist(), high.tolist(), counts.tolist()), strict=False)
    return {tag: span for tag, span in sorted(spans) if span.points}


def _clean_times(times: NDArray[np.float64]) -> tuple[float | None, float | None]:
    """Put NaN in place of what is no time, and return the first and last of the rest."""
    if not len(times):
        return None, None
    first, last = times.min().item(), times.max().item()
    if 0 < first <= last < LAST_TIME:
        return first, last
    usable = (times > 0) & (times < LAST_TIME)
    times[~usable] = np.nan
    return _clean_times(times[usable])
