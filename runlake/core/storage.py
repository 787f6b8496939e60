"""Sources and export targets that are URLs. Every query imports this, so fsspec waits until a URL is used.

A fault of one object is an OSError, as on a disk. Any other is a StoreError, whose text never holds a credential.
"""

import errno
import io
import os
import re
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import urlsplit

from cachetools import LRUCache

from runlake.core.errors import RunlakeError

SIDE_BY_SIDE = 32
"""Requests at once, in each process."""
TINY_BYTES = 64 << 10
"""An object up to this size is fetched whole when it is opened, since a look at its start costs as much."""
SMALL_BYTES = 4 << 20
"""An object up to this size is fetched whole by `prefetch`."""
HELD_BYTES = 128 << 20
NAME_BYTES = 1024
"""What an object in memory is reckoned to take beyond its content."""
LEAST_AHEAD, MOST_AHEAD = 8 << 10, 16 << 20

_S3 = ("s3", "s3a")
_NAMES_BEFORE_HOST = ("abfs", "abfss", "az", "sftp", "ssh")
"""Here `name@host` is a container or a login. Elsewhere the name may be a token."""
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "created")
_TAG_KEYS = ("ETag", "etag", "generation")
_CHECK_CREDENTIALS = "Check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

_lock = threading.Lock()
_held: LRUCache[tuple[str, str], bytes] = LRUCache(HELD_BYTES, lambda content: len(content) + NAME_BYTES)
"""The content of the small objects that were wanted last, by URL and version."""


class StoreError(RunlakeError):
    """The store does not answer, or refuses. It is no OSError, so that nothing takes it for an unreadable file."""


class StoredObject(NamedTuple):
    url: str
    size: int
    modified: float
    version: str
    """The size, a colon, and a tag that changes whenever the content may have."""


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
    has_user = "@" in host and protocol not in _NAMES_BEFORE_HOST
    has_port = re.fullmatch(r"[^:]*:\d+", host)
    may_have_password = ":" in host and (protocol in _S3 or ("@" in rest and not has_port))  # it may hold a slash
    has_query = re.search(r"\?.*=", rest)
    if has_user or may_have_password or has_query:
        raise RunlakeError(
            "A URL may hold no user, password or query, and an s3:// URL no port. Give credentials and the endpoint "
            "in the usual settings, such as AWS_PROFILE, AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    if not rest.strip("/") or (protocol in _S3 and not host):
        raise RunlakeError(f"The {protocol}:// URL names no bucket or folder.")
    return f"{protocol}://{rest.rstrip('/')}"


def list_objects(url: str) -> list[StoredObject]:
    """Return every object below `url`, or else the one at it. Raise FileNotFoundError if there is none."""
    with _using(url) as (system, path):
        system.invalidate_cache()
        found = _find_in_s3(system, path) if is_s3(url) else system.find(path, detail=True)
    objects = [_described(url + name[len(path) :], info) for name, info in found.items() if info["type"] == "file"]
    if not objects:
        raise FileNotFoundError(url)
    return objects


def _find_in_s3(system: Any, path: str) -> dict[str, dict[str, Any]]:
    """Do what s3fs's `find` does, whose time grows with the square of the folders in a folder."""
    bucket, _, key = path.partition("/")
    asked = {"Bucket": bucket, "Prefix": f"{key}/" if key else "", **system.req_kw}
    found = {}
    while True:
        page = system.call_s3("list_objects_v2", **asked)
        for listed in page.get("Contents", ()):
            found[f"{bucket}/{listed['Key']}"] = listed | {"type": "file", "size": listed["Size"]}
        if not page.get("IsTruncated"):
            return {path: system.info(path)} if key and not found else found
        asked["ContinuationToken"] = page["NextContinuationToken"]


def _described(url: str, info: dict[str, Any]) -> StoredObject:
    modified = next((info[key] for key in _TIME_KEYS if info.get(key)), 0.0)
    if isinstance(modified, str):
        modified = datetime.fromisoformat(modified)
    seconds = modified.timestamp() if isinstance(modified, datetime) else float(modified)
    tag = next((info[key] for key in _TAG_KEYS if info.get(key)), seconds)
    if not tag:  # nothing shows that the object is unchanged
        tag = secrets.token_hex(8)
    if is_s3(url):
        tag = str(tag).strip('"')
    return StoredObject(url, info["size"] or 0, seconds, f"{info['size']}:{tag}")


def open_url(url: str, version: str = "") -> BinaryIO:
    """Return a seekable stream. With the `version` of its listing, a small object in S3 is fetched only once."""
    if (content := _in_memory(url, version)) is not None:
        return io.BytesIO(content)
    with _using(url) as (system, path):
        return io.BufferedReader(_ObjectStream(url, system.open(path, "rb", block_size=LEAST_AHEAD)))


def read_start(url: str, count: int, version: str = "") -> bytes:
    """Return the first bytes of an object that is not empty, in one request. A stream asks for the size first."""
    content = _in_memory(url, version)
    if content is None:
        with _using(url) as (system, path):
            content = system.cat_file(path, start=0, end=count)
    return content[:count]


def prefetch(objects: Iterable[StoredObject]) -> None:
    """Fetch small objects side by side, so that opening them one after another waits for nothing."""
    from concurrent.futures import ThreadPoolExecutor

    def fetch(stored: StoredObject) -> None:
        with suppress(OSError):  # whoever opens it reports that
            _in_memory(stored.url, stored.version, fetch_up_to=SMALL_BYTES)

    fitting, room = [], HELD_BYTES
    for stored in objects:
        if stored.size <= SMALL_BYTES and stored.size + NAME_BYTES <= room:
            fitting.append(stored)
            room -= stored.size + NAME_BYTES
    # In threads, the first fault cancels the rest. `cat_ranges` would wait for a dead server once for each object.
    with ThreadPoolExecutor(SIDE_BY_SIDE) as threads:
        list(threads.map(fetch, fitting))


def read_bytes(url: str) -> bytes | None:
    """Return an object's content, or None if there is no such object."""
    with suppress(FileNotFoundError), open_url(url) as stream:
        return stream.read()
    return None


def exists(url: str) -> bool:
    """Whether there is an object of exactly this name."""
    with suppress(FileNotFoundError), _using(url) as (system, path):
        system.invalidate_cache()
        return bool(system.info(path)["type"] == "file")
    return False


def upload(local: Path, url: str) -> None:
    """Create or replace an object. In object storage, readers see the old content or the new."""
    with _using(url) as (system, path):
        if "file" in system.protocol or "sftp" in system.protocol:  # elsewhere this could create a bucket
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
        system.put_file(str(local), path)


def remove(url: str) -> None:
    """Remove one object, if it is there."""
    if exists(url):  # not every file system raises FileNotFoundError
        with suppress(FileNotFoundError), _using(url) as (system, path):
            system.rm_file(path)


def _in_memory(url: str, version: str, fetch_up_to: int = TINY_BYTES) -> bytes | None:
    """Return the content of a listed object in S3, if it is held already or is small enough to be fetched whole."""
    if not (version and is_s3(url)):
        return None
    size = int(version.partition(":")[0])
    with _lock:
        content = _held.get((url, version)) if size else b""
    if content is None and size <= fetch_up_to:
        with _using(url) as (system, path):
            content = system.cat_file(path, start=0, end=size + 1)
        if len(content) != size:  # it has changed since it was listed
            return None
        with _lock:
            _held[url, version] = content
    return content


class _ObjectStream(io.RawIOBase):
    """fsspec's file, with its faults explained. s3fs refuses to join pieces of two versions of an object."""

    def __init__(self, url: str, file: Any) -> None:
        self._url = url
        self._file = file
        self._read_in_order = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        before = self._file.tell()
        try:
            self._file.seek(offset, whence)
        except ValueError as error:  # before the start, which on a disk is an OSError
            raise OSError(errno.EINVAL, str(error)) from None
        position: int = self._file.tell()
        if position > before:
            self._read_in_order = 0
        return position

    def readinto(self, buffer: Any) -> int:
        if hasattr(self._file, "cache"):  # a glance stays small, and a scan takes few requests
            self._file.cache.blocksize = min(LEAST_AHEAD + 4 * self._read_in_order, MOST_AHEAD)
        with _using(self._url):
            count: int = self._file.readinto(buffer)
        self._read_in_order += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


@contextmanager
def _using(url: str) -> Iterator[tuple[Any, str]]:
    """Lend the URL's file system and its path there, and explain whatever goes wrong."""
    import fsspec

    protocol, _, path = url.partition("://")
    try:
        fsspec.get_filesystem_class(protocol)
    except (ImportError, ValueError) as error:
        extra = 'They need the s3 extra. In runlake\'s folder, run: pip install ".[s3]"'
        raise StoreError(f"{protocol}:// URLs cannot be used. {extra if is_s3(url) else error}") from None
    host = None
    try:
        if is_s3(url):
            settings = [item for item in os.environ.items() if item[0].startswith("AWS_")]
            with _lock:
                system, host = _s3_system(os.getpid(), *settings)
        else:
            system, path = fsspec.url_to_fs(url)
        yield system, path
    except Exception as error:
        fault = _explained(url, error, host)
        if isinstance(fault, StoreError):
            _s3_system.cache_clear()  # the settings may be put right before the next request
        raise fault from None


@lru_cache(maxsize=1)
def _s3_system(*process_and_settings: object) -> tuple[Any, str]:
    """Return the client for this process and these settings, and the host that it talks to."""
    import fsspec

    config = {"max_pool_connections": SIDE_BY_SIDE, "retries": {"mode": "standard"}}
    config |= fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    system = fsspec.filesystem(
        "s3", config_kwargs=config, max_concurrency=2, skip_instance_cache=True, use_listings_cache=False
    )
    system.retries = 2  # these multiply botocore's attempts, and cover an answer that breaks off
    return system, urlsplit(system.s3.meta.endpoint_url).netloc.rpartition("@")[2]


def _explained(url: str, error: Exception, host: str | None) -> Exception:
    """Say what went wrong by its code or class alone: a message may quote a key, a header or a signed request."""
    status, code = _answer(error)
    server = f"the server at {host}"
    cause = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
    name = type(cause).__name__
    if code == "NoSuchBucket":
        return StoreError(f"{url}: {server} has no bucket of that name.")
    if status == 404 or isinstance(cause, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "there is no such object", url)
    if code == "InvalidObjectState":
        return PermissionError(errno.EACCES, "the object is archived", url)
    if status in (412, 416):
        return StoreError(f"{url} was replaced while it was being read.")
    if status in (401, 403) or "Token" in code:
        return StoreError(f"{url}: {server} refuses access ({code}). {_CHECK_CREDENTIALS}, and what they may do.")
    if status:
        return StoreError(f"{url}: {server} answers {status} ({code}).")
    if not is_s3(url):
        return StoreError(f"{url}: the request failed ({name}).")
    if name == "ParamValidationError":
        return StoreError(f"{url}: that is no valid name for a bucket or an object.")
    if any(word in name for word in ("Credential", "Profile", "Token")):
        return StoreError(f"{url}: no usable credentials were found ({name}). {_CHECK_CREDENTIALS}.")
    if host:
        return StoreError(f"{url}: {server} does not answer ({name}).")
    return StoreError(f"{url}: the request failed ({name}). Check the AWS settings and AWS_ENDPOINT_URL.")


def _answer(error: BaseException | None) -> tuple[int, str]:
    """Return the HTTP status and S3's code, if the server answered."""
    while error:
        response = getattr(error, "response", None)
        if isinstance(response, dict) and "Error" in response:
            return response["ResponseMetadata"]["HTTPStatusCode"], response["Error"].get("Code", "")
        error = error.__cause__
    return 0, ""
