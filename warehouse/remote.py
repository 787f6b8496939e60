"""Object storage, through fsspec."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple


class Entry(NamedTuple):
    url: str
    size: int
    modified: float
    version: str


def is_url(location: str) -> bool:
    return "://" in location


def normalise(url: str) -> str:
    return url.rstrip("/")


def list_objects(url: str) -> Iterator[Entry]:
    """Yield every object at or below `url`. Raise FileNotFoundError if there is none."""
    import fsspec

    system, path = fsspec.url_to_fs(url)
    for name, info in system.find(path, detail=True).items():
        yield Entry(url + name[len(path) :], info["size"], 0.0, system.ukey(name))


def open_url(url: str) -> AbstractContextManager[BinaryIO]:
    import fsspec

    opened: AbstractContextManager[BinaryIO] = fsspec.open(url, "rb", expand=False)
    return opened
