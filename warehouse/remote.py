"""Object storage, through fsspec."""

from contextlib import AbstractContextManager
from typing import BinaryIO


def is_url(location: str) -> bool:
    return "://" in location


def open_url(url: str) -> AbstractContextManager[BinaryIO]:
    import fsspec

    opened: AbstractContextManager[BinaryIO] = fsspec.open(url, "rb", expand=False)
    return opened
