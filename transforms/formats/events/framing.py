"""Records in an event file: a length, its checksum, the data, and its checksum."""

import struct

import google_crc32c

HEAD = 12
TAIL = 4


def masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def looks_like_events(head: bytes) -> bool:
    """Whether a file starts with a well-framed event. Other TFRecord files, such as data sets, do not."""
    if len(head) <= HEAD or masked_crc(head[:8]) != struct.unpack_from("<I", head, 8)[0]:
        return False
    return head[HEAD] == 0x09 or b"brain.Event:" in head[HEAD : HEAD + 32]
