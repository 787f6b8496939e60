"""Any store that fsspec knows, by the calls that all of them have."""

import errno
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import fsspec

from runlake.core.remote import Entry, StoreError
from runlake.core.remote_stream import Piece, open_ranges

_TIMES = ("mtime", "LastModified", "last_modified", "updated", "created")
_VERSIONS = ("ETag", "etag", "generation")


class Store:
    def list(self, url: str) -> list[Entry]:
        with suppress(FileNotFoundError), _using(url) as (system, path):
            system.invalidate_cache()
            found = system.find(path, detail=True)
            return [_entry(url + name[len(path) :], info) for name, info in found.items() if info["type"] == "file"]
        return []

    def open(self, url: str, version: str) -> BinaryIO:
        def fetch(start: int, end: int) -> Piece:
            with _using(url) as (system, path):
                size = system.size(path)
                return Piece(system.cat_file(path, start=start, end=min(end, size)) if start < size else b"", size, "")

        return open_ranges(url, fetch)

    def prefetch(self, entries: Sequence[Entry]) -> None:
        """Not every store can be used from several threads, so here objects are fetched when they are opened."""

    def exists(self, url: str) -> bool:
        with suppress(FileNotFoundError), _using(url) as (system, path):
            system.invalidate_cache()
            return bool(system.info(path)["type"] == "file")
        return False

    def upload(self, local: Path, url: str) -> None:
        with _using(url) as (system, path):
            if "file" in system.protocol or "sftp" in system.protocol:  # elsewhere this could create a bucket
                system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.put_file(str(local), path)

    def remove(self, url: str) -> None:
        if self.exists(url):
            with _using(url) as (system, path):
                system.rm_file(path)


@contextmanager
def _using(url: str) -> Iterator[tuple[Any, str]]:
    """A library's own message is never passed on: it may quote a signed request."""
    protocol = url.partition("://")[0].lower()
    try:
        fsspec.get_filesystem_class(protocol)
    except (ImportError, ValueError) as error:
        raise StoreError(f"{protocol}:// URLs cannot be used: {error}") from None
    try:
        yield fsspec.url_to_fs(url)
    except FileNotFoundError as error:
        if error.__cause__ is None or isinstance(error.__cause__, FileNotFoundError):
            raise FileNotFoundError(errno.ENOENT, "there is no such object", url) from None
        raise StoreError(f"{url}: the request failed ({type(error.__cause__).__name__}).") from None
    except Exception as error:
        raise StoreError(f"{url}: the request failed ({type(error).__name__}).") from None


def _entry(url: str, info: dict[str, Any]) -> Entry:
    modified = next((info[key] for key in _TIMES if info.get(key)), 0.0)
    if isinstance(modified, str):
        modified = datetime.fromisoformat(modified)
    seconds = modified.timestamp() if isinstance(modified, datetime) else float(modified)
    # With neither a tag nor a time, nothing shows that the object is unchanged.
    version = next((info[key] for key in _VERSIONS if info.get(key)), seconds or secrets.token_hex(8))
    return Entry(url, info["size"] or 0, seconds, f"{info['size']}:{version}")
