"""An event file as stretches of records. A large file is many, so that each can be stored and skipped on its own."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import google_crc32c

from runlake.transforms.formats.text import report_lfs_pointer
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.formats.tfevents.decoder import Decoder, Points, Scalars, Times
from runlake.transforms.formats.tfevents.framing import Fault, Scanner
from runlake.transforms.formats.tfevents.plain import Notes
from runlake.transforms.kit.launches import Span
from runlake.transforms.model.files import File, TransientError

STRETCH_BYTES = 32 * 2**20
_SEAL_BYTES = 4096
_FAULTS_KEPT = 5


@dataclass(slots=True, eq=False)
class Stretch:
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
    kept: dict[str, Points] = field(default_factory=dict)
    """The points of single tags, for when `scalars` are gone."""
    memo: dict[str, Any] | None = None
    """Its entry in the claim's memo, if it is stored as a slab."""
    stored_as: str | None = None
    """The key of the slab that the last read stored it as."""

    def decoded(self) -> Scalars:
        """Return the scalars, decoding them again if they are not held."""
        if self.scalars is not None:
            return self.scalars
        assert self.memo is not None
        with self.file.open() as stream:
            again = _decode(self.file, stream, self.start, self.end, self.end, _notes(self.memo["before"], ()))
        if again.scalars is None or (again.digest, again.spans) != (self.digest, self.spans):
            raise TransientError(f"{self.file.location}: was rewritten while it was being read")
        return again.scalars


def read_whole(file: File, histograms: Collection[str]) -> list[Stretch]:
    """Read a file as one stretch. An unreadable one has none."""
    try:
        with file.open() as stream:
            stretches = [_decode(file, stream, 0, file.size, file.size, _notes([[], []], histograms))]
            _report(file, stream, stretches)
    except OSError as error:
        file.report_unreadable(error)
        return []
    return stretches


def read_in_stretches(file: File, histograms: Collection[str], memo: dict[str, Any]) -> Iterator[Stretch]:
    """Read a file a stretch at a time, but not those that `memo` shows to be unchanged. Bring `memo` up to date."""
    earlier = {entry["start"]: entry for entry in memo.get("stretches", ())}
    untouched = (memo.get("stamp"), memo.get("size")) == (file.stamp, file.size)
    # A file that changed without growing was not appended to, and seals cover only the ends of each stretch.
    if memo.get("histograms") != sorted(histograms) or not (untouched or file.size > memo.get("size", 0)):
        earlier = {}
    memo.update(stamp=file.stamp, size=file.size, histograms=sorted(histograms), stretches=[])
    stretches: list[Stretch] = []
    start = 0
    plugins: list[list[str]] = [[], []]
    try:
        with file.open() as stream:
            while start < file.size:
                entry = earlier.get(start)
                if entry and entry["before"] == plugins and (untouched or _still_sealed(stream, entry)):
                    stretch = _from_memo(file, entry)
                else:
                    stop = min(start + STRETCH_BYTES, file.size)
                    stretch = _decode(file, stream, start, stop, file.size, _notes(plugins, histograms))
                    entry = stretch.memo = _to_memo(stretch, plugins, _seal(stream, start, stretch.end))
                memo["stretches"].append(entry)
                stretches.append(stretch)
                yield stretch
                if stretch.end < start + STRETCH_BYTES or (stretch.faults and stretch.faults[-1].kind == "cut"):
                    break
                start, plugins = stretch.end, entry["after"]
            _report(file, stream, stretches)
    except OSError as error:
        file.report_unreadable(error)


def _decode(file: File, stream: BinaryIO, start: int, stop: int, size: int, notes: Notes) -> Stretch:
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
    return Stretch(file, start, scanner.position, spans, times, notes, faults, count, digest, scalars)


def _notes(plugins: list[list[str]], histograms: Collection[str]) -> Notes:
    return Notes(set(plugins[0]), set(plugins[1]), histograms={tag: [] for tag in histograms})


def _seal(stream: BinaryIO, start: int, end: int) -> str:
    seal = hashlib.sha256()
    for at in (start, max(start, end - _SEAL_BYTES)):
        stream.seek(at)
        seal.update(stream.read(min(_SEAL_BYTES, end - at)))
    return seal.hexdigest()[:16]


def _still_sealed(stream: BinaryIO, entry: dict[str, Any]) -> bool:
    """A short stretch is read again so that it grows to full size, and a damaged one because it may have healed."""
    start, end = entry["start"], entry["end"]
    return end - start >= STRETCH_BYTES and not entry["faults"] and entry["seal"] == _seal(stream, start, end)


def _to_memo(stretch: Stretch, before: list[list[str]], seal: str) -> dict[str, Any]:
    notes = stretch.notes
    return {
        "start": stretch.start,
        "end": stretch.end,
        "seal": seal,
        "digest": stretch.digest,
        "spans": {tag: list(span) for tag, span in stretch.spans.items()},
        "times": list(stretch.times),
        "faults": [list(fault) for fault in stretch.faults],
        "fault_count": stretch.fault_count,
        "before": before,
        "after": [sorted(notes.scalar_tags), sorted(notes.text_tags)],
        "notes": [notes.texts, notes.hparams, notes.histograms],
    }


def _from_memo(file: File, entry: dict[str, Any]) -> Stretch:
    return Stretch(
        file,
        entry["start"],
        entry["end"],
        {tag: Span(*span) for tag, span in entry["spans"].items()},
        Times(*entry["times"]),
        Notes(set(), set(), *entry["notes"]),
        [Fault(*fault) for fault in entry["faults"]],
        entry["fault_count"],
        entry["digest"],
        memo=entry,
        stored_as=entry.get("key"),
    )


def _report(file: File, stream: BinaryIO, stretches: list[Stretch]) -> None:
    faults = [fault for stretch in stretches for fault in stretch.faults]
    if not faults:
        return
    stream.seek(file.size)
    file.fresh |= bool(stream.read(1))
    stream.seek(0)
    head = stream.read(64)
    if report_lfs_pointer(file, head):
        return
    if faults[0] == ("damaged", 0, file.size) and not framing.looks_like_events(head):
        file.report("malformed", "is not an event file: no record was found in it")
        return
    count = sum(stretch.fault_count for stretch in stretches)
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
