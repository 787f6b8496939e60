"""Sources and export targets that are URLs. Every query imports this, so fsspec waits until a URL is used.

A fault of one object is an OSError, as on a disk. Any other is a StoreError, whose text never holds a credential.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from runlake.core.errors import RunlakeError

if TYPE_CHECKING:
    from runlake.core.remote_fsspec import Store

SIDE_BY_SIDE = 32
"""Requests at once, in each process."""
_S3 = ("s3", "s3a")
_NAMES_BEFORE_HOST = ("abfs", "abfss", "az", "sftp", "ssh")
"""Here `name@host` is a container or a login. Elsewhere the name may be a token."""


class StoreError(RunlakeError):
    """The store does not answer, or refuses. It is no OSError, so that nothing takes it for an unreadable file."""


class Entry(NamedTuple):
    url: str
    size: int
    modified: float
    version: str
    """Changes whenever the content may have."""


def is_url(location: str) -> bool:
    return "://" in location


def is_s3(location: str) -> bool:
    return is_url(location) and location.partition("://")[0].lower() in _S3


def normalise(url: str) -> str:
    """Return a user's URL as it is stored and shown. One that may hold a credential is refused, and not repeated."""
    protocol, _, rest = url.partition("://")
    protocol, host = protocol.lower(), rest.partition("/")[0]
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*", protocol) or re.search(r"::\w+://", rest):
        raise RunlakeError("A URL must have the form PROTOCOL://PLACE, such as s3://bucket/results, with one protocol.")
    if (
        ("@" in host and protocol not in _NAMES_BEFORE_HOST)
        or (":" in host and (protocol in _S3 or ("@" in rest and not re.fullmatch(r"[^:]*:\d+", host))))
        or re.search(r"\?.*=", rest)
    ):
        raise RunlakeError(
            "A URL may hold no user, password or query, and an s3:// URL no port. Give credentials and the endpoint "
            "in the usual settings, such as AWS_PROFILE, AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    if not rest.strip("/") or (protocol in _S3 and not host):
        raise RunlakeError(f"The {protocol}:// URL names no bucket or folder.")
    return f"{protocol}://{rest.rstrip('/')}"


def list_objects(url: str) -> list[Entry]:
    """Return every object below `url`, or else the one at it. Raise FileNotFoundError if there is none."""
    if entries := _store(url).list(url):
        return entries
    raise FileNotFoundError(url)


def open_url(url: str, version: str = "") -> BinaryIO:
    """Return a seekable stream. With the `version` of its listing, a small object is fetched only once."""
    return _store(url).open(url, version)


def prefetch(entries: Iterable[Entry]) -> None:
    """Fetch small objects of one store side by side, so that opening them one after another waits for nothing."""
    if entries := list(entries):
        _store(entries[0].url).prefetch(entries)


def read_bytes(url: str) -> bytes | None:
    """Return an object's content, or None if there is no such object."""
    try:
        with open_url(normalise(url)) as stream:
            return stream.read()
    except FileNotFoundError:
        return None


def exists(url: str) -> bool:
    """Whether there is an object of exactly this name."""
    return _store(normalise(url)).exists(url)


def upload(local: Path, url: str) -> None:
    """Create or replace an object. In object storage, readers see the old content or the new."""
    _store(normalise(url)).upload(local, url)


def remove(url: str) -> None:
    """Remove one object, if it is there."""
    _store(normalise(url)).remove(url)


def _store(url: str) -> "Store":
    if is_s3(url):
        from runlake.core.remote_s3 import S3Store

        return S3Store()
    from runlake.core.remote_fsspec import Store

    return Store()
