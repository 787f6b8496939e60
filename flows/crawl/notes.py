"""What the readers made of each folder, kept beside its entries so that a later crawl need not ask them again."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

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
        return _once(json.dumps(self))


@lru_cache(maxsize=1024)
def parse(text: str) -> FolderNotes:
    return FolderNotes(*json.loads(text)) if text else FolderNotes()


@lru_cache(maxsize=1024)
def _once(text: str) -> str:
    return text


Noted = tuple[str, str, str]
"""A folder's location, its entries and the text of its notes."""


class NotedFolders(NamedTuple):
    """The same of some folders, as columns."""

    locations: list[str]
    entries: list[str]
    texts: list[str]


def load(warehouse: Path, revision: str) -> tuple[int | None, Iterator[NotedFolders]]:
    """Return the cache's checksum and its folders. It has none if it is damaged, or was made by other readers."""
    with suppress(OSError):
        checksum = zlib.crc32(revision.encode())
        for block in _blocks(warehouse / CACHE):
            checksum = zlib.crc32(block, checksum)
        with open(warehouse / CACHE, "rb") as stream:
            if stream.read(4) == checksum.to_bytes(4):
                return checksum, _folders(warehouse / CACHE)
    return None, iter(())


def save(warehouse: Path, revision: str, folders: Iterable[Noted]) -> int | None:
    """Return the checksum, if the cache could be written. It is not flushed: the checksum shows a torn one."""
    temporary, checksum, rest = warehouse / f"{CACHE}.new", zlib.crc32(revision.encode()), iter(folders)
    try:
        with open(temporary, "wb") as stream:
            stream.seek(4)
            while some := list(islice(rest, 2048)):
                block = _BETWEEN.join(map(_BETWEEN.join, some)).encode(errors="surrogatepass")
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


def _folders(path: Path) -> Iterator[NotedFolders]:
    for block in _blocks(path):
        fields = block.decode(errors="surrogatepass").split(_BETWEEN)
        yield NotedFolders(fields[::3], fields[1::3], list(map(_once, fields[2::3])))
