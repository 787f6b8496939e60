"""What the readers made of each folder, kept beside its entries so that a later crawl need not ask them again."""

import json
import os
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from runlake.warehouse.snapshot.disk import move

CACHE = "kinds.cache"
_BETWEEN = "\0/"
"""No location, entries or notes hold this."""


class FolderNotes(NamedTuple):
    """Of one folder. Like folders have the same text, which is then held and parsed once."""

    kinds: Mapping[str, str | None] = {}
    """Of the files whose start was looked at, by name."""
    taken: Mapping[str, int] = {}
    """The pass in which a claim took a file, by its name."""
    places: Sequence[str] = ()
    """The locations of the claims that were made when the folder was offered, less its own in front."""
    reach: Sequence[str] = ()
    """Likewise, the folders below it that have a file or the location of one of those claims."""
    has_leftovers: bool = False
    """Whether the first pass left a file in or below it."""
    is_job: bool = False
    """Whether it has Hydra's settings."""

    def text(self) -> str:
        kinds, taken, places, reach, *flags = self
        return _text(tuple(kinds.items()), tuple(taken.items()), tuple(places), tuple(reach), *flags)


@lru_cache(maxsize=1024)
def _text(kinds: Iterable[tuple[str, str | None]], taken: Iterable[tuple[str, int]], *rest: object) -> str:
    return _once(json.dumps([dict(kinds), dict(taken), *rest]))


@lru_cache(maxsize=1024)
def parse(text: str) -> FolderNotes:
    return FolderNotes(*json.loads(text)) if text else FolderNotes()


@lru_cache(maxsize=1024)
def _once(text: str) -> str:
    return text


Noted = tuple[str, str, str, int]
"""A folder's location, its entries, the text of its notes and its stamp."""


class NotedFolders(NamedTuple):
    """The same of some folders, as columns."""

    locations: Sequence[str]
    entries: Sequence[str]
    texts: Sequence[str]
    stamps: Sequence[int]

    def to_bytes(self) -> bytes:
        """The count, the stamps and the texts' codes come as numbers. The texts of like folders come once."""
        code_of = {text: code for code, text in enumerate(dict.fromkeys(self.texts))}
        numbers = array("q", [len(self.locations), *self.stamps, *map(code_of.__getitem__, self.texts)])
        fields = _BETWEEN.join([*self.locations, *self.entries, *code_of])
        return numbers.tobytes() + fields.encode(errors="surrogatepass")

    @classmethod
    def from_bytes(cls, block: bytes) -> Self:
        (count,) = array("q", block[:8])
        numbers = array("q", block[8 : 8 + 16 * count])
        fields = block[8 + 16 * count :].decode(errors="surrogatepass").split(_BETWEEN)
        texts = [_once(text) for text in fields[2 * count :]]
        stamps, codes = numbers[:count], numbers[count:]
        return cls(fields[:count], fields[count : 2 * count], [texts[code] for code in codes], stamps)


def load(warehouse: Path, revision: str) -> tuple[int | None, Iterator[NotedFolders]]:
    """Return the cache's checksum and its folders. It has none if it is damaged, or was made by other readers."""
    with suppress(OSError):
        checksum = zlib.crc32(revision.encode())
        for block in _blocks(warehouse / CACHE):
            checksum = zlib.crc32(block, checksum)
        with open(warehouse / CACHE, "rb") as stream:
            if stream.read(4) == checksum.to_bytes(4):
                return checksum, map(NotedFolders.from_bytes, _blocks(warehouse / CACHE))
    return None, iter(())


def save(warehouse: Path, revision: str, folders: Iterable[Noted]) -> int | None:
    """Return the checksum, if the cache could be written. It is not flushed: the checksum shows a torn one."""
    temporary, checksum, rest = warehouse / f"{CACHE}.new", zlib.crc32(revision.encode()), iter(folders)
    try:
        with open(temporary, "wb") as stream:
            stream.seek(4)
            while some := list(islice(rest, 2048)):
                block = NotedFolders(*zip(*some, strict=True)).to_bytes()
                stream.write(len(block).to_bytes(8) + block)
                checksum = zlib.crc32(block, checksum)
            stream.seek(0)
            stream.write(checksum.to_bytes(4))
        move(temporary, warehouse / CACHE)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        return None
    return checksum


def _blocks(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        stream.seek(4)
        while length := stream.read(8):
            yield stream.read(min(int.from_bytes(length), size))
