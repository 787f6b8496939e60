"""Decoding a segment of an event file, which may be all of it, and reporting its damage."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import BinaryIO

import google_crc32c

from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.formats.text import refuse_lfs_pointer
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.formats.tfevents.decoder import Decoder, Scalars, Times
from runlake.transforms.formats.tfevents.framing import Fault, Scanner
from runlake.transforms.formats.tfevents.plain import Notes
from runlake.transforms.model.files import File
from runlake.transforms.model.span import Span

_FAULTS_KEPT = 5


@dataclass(slots=True, eq=False)
class EventSegment:
    """What the records from byte `start` up to `end` hold."""

    file: File
    start: int
    end: int
    spans: dict[str, Span]
    times: Times
    notes: Notes
    faults: list[Fault]
    """The first few, and the last."""
    fault_count: int
    digest: int
    """A checksum of the records' checksums."""
    scalars: Scalars | None = None
    """None when they were not decoded this time, or were let go to save memory."""


def read_whole(file: File, histograms: Collection[str]) -> list[EventSegment]:
    """Read a file as one segment. An unreadable one has none."""
    notes = Notes(histograms={tag: [] for tag in histograms})
    try:
        with file.open() as stream:
            segments = [decode_segment(file, stream, 0, file.size, file.size, notes)]
            report_faults(file, stream, segments)
    except OSError as error:
        file.report_unreadable(error)
        return []
    return segments


def decode_segment(file: File, stream: BinaryIO, start: int, stop: int, size: int, notes: Notes) -> EventSegment:
    """Decode from `start` to the end of the chunk that reaches `stop`, reading nothing beyond `size`."""
    scanner = Scanner(stream, start, size)
    decoder = Decoder(notes, scanner.faults)
    digest = 0
    for records in scanner:
        decoder.add(records)
        digest = google_crc32c.extend(digest, records.checksums.tobytes())
        if scanner.position >= stop:
            break
    scalars, spans, times = decoder.finish()
    faults = sorted(scanner.faults, key=lambda fault: fault.start)
    count = len(faults)
    del faults[_FAULTS_KEPT:-1]
    return EventSegment(file, start, scanner.position, spans, times, notes, faults, count, digest, scalars)


def report_faults(file: File, stream: BinaryIO, segments: list[EventSegment]) -> None:
    faults = [fault for segment in segments for fault in segment.faults]
    if not faults:
        return
    stream.seek(file.size)
    file.fresh |= bool(stream.read(1))
    stream.seek(0)
    head = stream.read(64)
    try:
        refuse_lfs_pointer(head)
    except RefusedError as error:
        file.report(error.code, error.message)
        return
    if faults[0] == ("damaged", 0, file.size) and not framing.looks_like_events(head):
        file.report("malformed", "is not an event file: no record was found in it")
        return
    count = sum(segment.fault_count for segment in segments)
    # The last bytes of a file that is being written may not have reached the disk yet.
    if faults[-1].kind == "cut" or (file.fresh and faults[-1].kind == "damaged" and faults[-1].end == file.size):
        file.report_cut(f"a record, at byte {faults.pop().start:,}")
        count -= 1
    for fault in faults[:_FAULTS_KEPT]:
        where = f"bytes {fault.start:,} to {fault.end:,}"
        if fault.kind == "limit":
            limit = framing.RECORD_LIMIT / 2**20
            file.report("limit", f"a record is longer than the limit of {limit:g} MiB: {where} were skipped")
        elif fault.kind == "invalid":
            file.report("malformed", f"the record at {where} is no event, or has a scalar that is not one number")
        else:
            file.report("checksum", f"a checksum is wrong: {where} were skipped")
    if count > _FAULTS_KEPT:
        file.report("more_problems", f"{count - _FAULTS_KEPT:,} more damaged places were skipped")
