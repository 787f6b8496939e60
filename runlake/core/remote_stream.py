"""An object as a seekable stream. fsspec's own asks for the size first, and then reads 50 MB ahead."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from runlake.core.remote import StoreError

FIRST_BYTES = 64 << 10
MOST_AHEAD = 16 << 20
_BUFFER = 8 << 10


class Piece(NamedTuple):
    data: bytes
    size: int
    """Of the whole object."""
    tag: str


def open_ranges(url: str, fetch: Callable[[int, int], Piece]) -> BinaryIO:
    """`fetch` returns the bytes from a start up to an end, which may lie beyond the object's."""
    return io.BufferedReader(_Ranges(url, fetch), _BUFFER)


class _Ranges(io.RawIOBase):
    """Reads further ahead the longer it is read in order, and never joins pieces of two versions of the object."""

    def __init__(self, url: str, fetch: Callable[[int, int], Piece]) -> None:
        self._url = url
        self._fetch = fetch
        self._position = 0
        self._start = 0
        self._piece: Piece | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            offset += (self._piece or self._load(0, 0)).size
        elif whence == io.SEEK_CUR:
            offset += self._position
        if offset < 0:
            raise OSError("cannot seek before the start")
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        piece = self._piece
        if piece and self._position >= piece.size:
            return 0
        if piece is None or not 0 <= self._position - self._start < len(piece.data):
            piece = self._load(self._position, len(buffer))
        data = memoryview(piece.data)[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _load(self, start: int, wanted: int) -> Piece:
        last = self._piece
        ahead = min(4 * len(last.data), MOST_AHEAD) if last and start == self._start + len(last.data) else 0
        # The buffer around this stream asks for whole blocks first, and for the rest in a call of its own.
        piece = self._fetch(start, start + max(wanted + _BUFFER, FIRST_BYTES, ahead))
        if last and (piece.tag != last.tag or (piece.tag and piece.size != last.size)):
            raise StoreError(f"{self._url} was replaced while it was being read.")
        self._start, self._piece = start, piece
        return piece
