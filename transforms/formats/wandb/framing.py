"""The records of a `.wandb` file. It is cut into blocks, and a record into fragments that each lie within a block."""

import struct
from collections.abc import Iterator
from zlib import crc32

from runlake.transforms.formats import limits, text
from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.model.files import File

MAGIC = b":W&B\xe1\xbe\x00"
BLOCK_BYTES = 32768
_BLOCKS_AT_ONCE = 64
_HEAD = struct.Struct("<IHB")
"""A fragment's checksum, length and type. The checksum covers the type and the payload."""
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4


def read_batches(file: File) -> Iterator[list[bytes]]:
    """Yield the whole records, some megabytes at a time. Damage is reported, and costs the rest of its block."""
    with limits.refusals(file), file.open() as stream:
        limits.check(file.size, limits.JSON_LINES_BYTES, "bytes")
        block = stream.read(BLOCK_BYTES)
        if not MAGIC.startswith(block[: len(MAGIC)]):
            text.refuse_lfs_pointer(block)
            raise RefusedError("malformed", "does not begin as a log of Weights & Biases does")
        records, count = _Records(), 0
        while block:
            if not records.add_block(block, 0 if count else len(MAGIC)):
                message = f"is damaged within 32 KiB after byte {count * BLOCK_BYTES:,}; records there were skipped"
                text.report_line(file, "checksum", message, None)
            count += 1
            if count % _BLOCKS_AT_ONCE == 0:
                yield records.whole
                records.whole = []
            # After a short block, a live file's next bytes would not be the start of one.
            block = stream.read(BLOCK_BYTES) if len(block) == BLOCK_BYTES else b""
        file.fresh |= stream.tell() > file.size
        if records.is_cut or records.begun:
            file.report_cut("a record")
        yield records.whole


class _Records:
    def __init__(self) -> None:
        self.whole: list[bytes] = []
        self.begun: list[bytes] = []
        """The fragments of a record whose last one has not come."""
        self.is_cut = False

    def add_block(self, block: bytes, at: int) -> bool:
        """Take a block's fragments. Return False if it is damaged."""
        size, head_at, add = len(block), _HEAD.unpack_from, self.whole.append
        while at + 7 <= size:
            checksum, length, kind = head_at(block, at)
            end = at + 7 + length
            if size < end <= BLOCK_BYTES:
                break
            if crc32(block[at + 6 : end]) != checksum:
                self.begun = []
                return False
            if kind == _WHOLE:
                add(block[at + 7 : end])
            elif kind == _FIRST:
                self.begun = [block[at + 7 : end]]
            elif self.begun:  # else its first fragment was in a damaged block
                self.begun.append(block[at + 7 : end])
                if kind == _LAST:
                    add(b"".join(self.begun))
                    self.begun = []
            at = end
        self.is_cut = size < BLOCK_BYTES and any(block[at:])
        return True
