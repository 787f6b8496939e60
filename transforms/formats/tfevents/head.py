"""A look at the first records of an event file."""

from runlake.transforms.formats.tfevents.plain import Notes, decode_record

_RECORDS = 6
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4


def only_tag(head: bytes) -> str | None:
    """Return the tag, if the first records hold scalars of one tag and no other summary. No checksum is verified."""
    tags: set[str] = set()
    notes, at = Notes(), 0
    for _ in range(_RECORDS):
        start = at + _LENGTH_BYTES + _CHECKSUM_BYTES
        end = start + int.from_bytes(head[at : at + _LENGTH_BYTES], "little")
        if end > len(head):
            break
        event = decode_record(head[start:end], notes)
        tags.update(tag for tag, _ in event.scalars)
        if len(tags) > 1 or (event.has_summary and not event.scalars):
            return None
        at = end + _CHECKSUM_BYTES
    return tags.pop() if tags else None
