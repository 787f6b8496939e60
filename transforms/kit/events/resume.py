"""A large event file as many segments, so that each is stored on its own and an append decodes only the end.

The resume state, which the claim keeps between reads, has an entry for each segment. Warehouses store its keys.
"""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from runlake.transforms.formats.tfevents.decoder import Points, Scalars, Times
from runlake.transforms.formats.tfevents.framing import Fault
from runlake.transforms.formats.tfevents.plain import Notes
from runlake.transforms.formats.tfevents.segments import EventSegment, decode_segment, report_faults
from runlake.transforms.model.files import File, TransientError
from runlake.transforms.model.secrets import holds_secret
from runlake.transforms.model.span import Span

SEGMENT_BYTES = 32 * 2**20
_SEAL_BYTES = 4096


@dataclass(slots=True, eq=False, kw_only=True)
class ResumableSegment(EventSegment):
    """A segment of a large file."""

    entry: dict[str, Any]
    """Its entry in the resume state."""
    stored_as: str | None
    """The key under which the last read stored its rows."""
    kept: dict[str, Points] = field(default_factory=dict)
    """The points of single tags, for when `scalars` are gone."""


def scalars_of(segment: EventSegment) -> Scalars:
    """Return a segment's scalars, decoding them again if they are not held."""
    if segment.scalars is not None:
        return segment.scalars
    assert isinstance(segment, ResumableSegment)
    notes = _notes(segment.entry["before"], ())
    with segment.file.open() as stream:
        again = decode_segment(segment.file, stream, segment.start, segment.end, segment.end, notes)
    if again.scalars is None or (again.digest, again.spans) != (segment.digest, segment.spans):
        raise TransientError(f"{segment.file.location}: was rewritten while it was being read")
    return again.scalars


def read_in_segments(file: File, histograms: Collection[str], state: dict[str, Any]) -> Iterator[ResumableSegment]:
    """Read a file a segment at a time, but not those that its resume `state` shows to be unchanged. Update `state`."""
    earlier = {entry["start"]: entry for entry in state.get("stretches", ())}
    untouched = (state.get("stamp"), state.get("size")) == (file.stamp, file.size)
    # A file that changed without growing was not appended to, and seals cover only the ends of each segment.
    if state.get("histograms") != sorted(histograms) or not (untouched or file.size > state.get("size", 0)):
        earlier = {}
    state.update(stamp=file.stamp, size=file.size, histograms=sorted(histograms), stretches=[])
    segments: list[EventSegment] = []
    start = 0
    plugins: list[list[str]] = [[], []]
    try:
        with file.open() as stream:
            while start < file.size:
                entry = earlier.get(start)
                if entry and entry["before"] == plugins and (untouched or _still_sealed(stream, entry)):
                    segment = _from_entry(file, entry)
                else:
                    segment = _decode(file, stream, start, plugins, histograms)
                if not holds_secret(segment.entry["notes"]):  # such a segment is decoded again at each read
                    state["stretches"].append(segment.entry)
                segments.append(segment)
                yield segment
                if segment.end < start + SEGMENT_BYTES or (segment.faults and segment.faults[-1].kind == "cut"):
                    break
                start, plugins = segment.end, segment.entry["after"]
            report_faults(file, stream, segments)
    except OSError as error:
        file.report_unreadable(error)


def _decode(
    file: File, stream: BinaryIO, start: int, plugins: list[list[str]], histograms: Collection[str]
) -> ResumableSegment:
    stop = min(start + SEGMENT_BYTES, file.size)
    decoded = decode_segment(file, stream, start, stop, file.size, _notes(plugins, histograms))
    segment = _from_entry(file, _to_entry(decoded, plugins, _seal(stream, start, decoded.end)))
    segment.scalars = decoded.scalars
    return segment


def _notes(plugins: list[list[str]], histograms: Collection[str]) -> Notes:
    """`plugins` are the tags that earlier segments showed to be scalars, and those that they showed to be texts."""
    return Notes(set(plugins[0]), set(plugins[1]), histograms={tag: [] for tag in histograms})


def _seal(stream: BinaryIO, start: int, end: int) -> str:
    seal = hashlib.sha256()
    for at in (start, max(start, end - _SEAL_BYTES)):
        stream.seek(at)
        seal.update(stream.read(min(_SEAL_BYTES, end - at)))
    return seal.hexdigest()[:16]


def _still_sealed(stream: BinaryIO, entry: dict[str, Any]) -> bool:
    """A short segment is read again so that it grows to full size, and a damaged one because it may have healed."""
    start, end = entry["start"], entry["end"]
    return end - start >= SEGMENT_BYTES and not entry["faults"] and entry["seal"] == _seal(stream, start, end)


def _to_entry(segment: EventSegment, before: list[list[str]], seal: str) -> dict[str, Any]:
    notes = segment.notes
    return {
        "start": segment.start,
        "end": segment.end,
        "seal": seal,
        "digest": segment.digest,
        "spans": {tag: list(span) for tag, span in segment.spans.items()},
        "times": list(segment.times),
        "faults": [list(fault) for fault in segment.faults],
        "fault_count": segment.fault_count,
        "before": before,
        "after": [sorted(notes.scalar_tags), sorted(notes.text_tags)],
        "notes": [notes.texts, notes.hparams, notes.histograms, notes.purge_step],
    }


def _from_entry(file: File, entry: dict[str, Any]) -> ResumableSegment:
    return ResumableSegment(
        file,
        entry["start"],
        entry["end"],
        {tag: Span(*span) for tag, span in entry["spans"].items()},
        Times(*entry["times"]),
        Notes(set(), set(), *entry["notes"]),
        [Fault(*fault) for fault in entry["faults"]],
        entry["fault_count"],
        entry["digest"],
        entry=entry,
        stored_as=entry.get("key"),
    )
