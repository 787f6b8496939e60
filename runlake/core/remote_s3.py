"""S3 and its like, through s3fs. Its plain calls are used, since its own add requests and hide some refusals."""

import errno
import os
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlsplit

import fsspec.asyn
import fsspec.config

from runlake.core.remote import SIDE_BY_SIDE, Entry, StoreError
from runlake.core.remote_fsspec import Store
from runlake.core.remote_stream import Piece, open_ranges

try:
    import aiohttp
    import s3fs
    from botocore import exceptions as boto
except ImportError:
    raise StoreError('s3:// URLs need the s3 extra. In runlake\'s folder, run: pip install ".[s3]"') from None

T = TypeVar("T")

SMALL_BYTES = 4 << 20
HELD_BYTES = 128 << 20
RETRY_DELAYS = (0.1, 0.5)
RETRY_WITHIN_SECONDS = 5
"""A request that took longer than this to fail has had its chance."""

_CONNECTION = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, aiohttp.ClientError, TimeoutError)
_CREDENTIALS = "Check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

_lock = threading.Lock()


class _Held:
    """The small objects that were fetched last, by URL and version."""

    def __init__(self) -> None:
        self.pieces: dict[tuple[str, str], Piece] = {}
        self._bytes = 0

    def keep(self, key: tuple[str, str], piece: Piece) -> None:
        with _lock:
            if self.pieces.pop(key, None) is None:
                self._bytes += piece.size + 1024
            self.pieces[key] = piece
            while self._bytes > HELD_BYTES:
                self._bytes -= self.pieces.pop(next(iter(self.pieces))).size + 1024


_held = _Held()


class S3Store(Store):
    def list(self, url: str) -> list[Entry]:
        bucket, key = _split(url)
        root = url.removesuffix(f"/{key}") if key else url
        entries: list[Entry] = []
        asked = {"Bucket": bucket, "Prefix": f"{key}/" if key else ""}
        while True:
            page = _call(url, "list_objects_v2", **asked)
            entries += [_entry(root, found) for found in page.get("Contents", ())]
            if not page.get("IsTruncated"):
                break
            asked["ContinuationToken"] = page["NextContinuationToken"]
        if key and not entries:
            with suppress(FileNotFoundError):
                head = _call(url, "head_object", Bucket=bucket, Key=key)
                entries.append(_entry(root, head | {"Key": key, "Size": head["ContentLength"]}))
        return entries

    def open(self, url: str, version: str) -> BinaryIO:
        held = Piece(b"", 0, "") if version.startswith("0:") else _held.pieces.get((url, version))
        if held:
            return open_ranges(url, lambda start, end: held._replace(data=held.data[start:]))
        return open_ranges(url, lambda start, end: _fetch(url, version, start, end))

    def prefetch(self, entries: Sequence[Entry]) -> None:
        def fetch(entry: Entry) -> None:
            if held := _held.pieces.get((entry.url, entry.version)):
                _held.keep((entry.url, entry.version), held)  # now the newest, so that the others do not push it out
            else:
                with suppress(OSError):  # whoever opens it reports that
                    _fetch(entry.url, entry.version, 0, entry.size + 1)

        room = HELD_BYTES
        small = (entry for entry in entries if 0 < entry.size <= SMALL_BYTES)
        fitting = [entry for entry in small if (room := room - entry.size - 1024) >= 0]
        with ThreadPoolExecutor(SIDE_BY_SIDE) as threads:
            for _ in threads.map(fetch, fitting):  # the first fault cancels the rest
                pass

    def exists(self, url: str) -> bool:
        bucket, key = _split(url)
        with suppress(FileNotFoundError):
            return bool(_call(url, "head_object", Bucket=bucket, Key=key))
        return False

    def upload(self, local: Path, url: str) -> None:
        local.stat()  # a fault of the local file is not the store's
        _request(url, lambda system: system._put_file(str(local), "/".join(_split(url)), max_concurrency=2))

    def remove(self, url: str) -> None:
        bucket, key = _split(url)
        with suppress(FileNotFoundError):
            _call(url, "delete_object", Bucket=bucket, Key=key)


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.partition("://")[2].partition("/")
    return bucket, key


def _entry(root: str, found: dict[str, Any]) -> Entry:
    modified = found["LastModified"].timestamp()
    version = _version(found["Size"], found.get("ETag") or str(modified))
    return Entry(f"{root}/{found['Key']}", found["Size"], modified, version)


def _version(size: int, tag: str) -> str:
    return f"{size}:" + tag.strip('"')


def _fetch(url: str, version: str, start: int, end: int) -> Piece:
    bucket, key = _split(url)

    async def get(system: Any) -> Piece:
        asked = {"Bucket": bucket, "Key": key, **system.req_kw}
        try:
            answer = await system._call_s3("get_object", Range=f"bytes={start}-{end - 1}", **asked)
        except OSError as error:
            if _answer(error)[0] != 416:
                raise
            head = await system._call_s3("head_object", **asked)  # the object ends before `start`
            return Piece(b"", min(start, head["ContentLength"]), head.get("ETag", ""))
        try:
            data = await answer["Body"].read()
        finally:
            answer["Body"].close()
        if "ContentRange" not in answer:  # the server sent all of it
            return Piece(data[start:], len(data), answer.get("ETag", ""))
        return Piece(data, int(answer["ContentRange"].rpartition("/")[2]), answer.get("ETag", ""))

    piece = _request(url, get)
    if len(piece.data) == piece.size <= SMALL_BYTES and _version(piece.size, piece.tag) == version:
        _held.keep((url, version), piece)
    return piece


def _call(url: str, method: str, **arguments: Any) -> Any:
    return _request(url, lambda system: system._call_s3(method, **arguments, **system.req_kw))


def _request(url: str, send: Callable[[Any], Awaitable[T]]) -> T:
    """Send a request, and again after a fault of the connection or the server."""
    began = time.monotonic()
    delays = list(RETRY_DELAYS)
    while True:
        system = None
        try:
            with _lock:
                system = _system(os.getpid(), *(item for item in os.environ.items() if item[0].startswith("AWS_")))
            result: T = fsspec.asyn.sync(system.loop, send, system)
            return result
        except Exception as error:
            status = _answer(error)[0]
            passing = isinstance(error, (*_CONNECTION, ConnectionError)) or status >= 500 or status in (408, 429)
            fault = _explain(url, error, system, passing)
        if not (passing and delays and time.monotonic() - began < RETRY_WITHIN_SECONDS):
            if isinstance(fault, StoreError) and not passing:
                _system.cache_clear()  # the settings may be put right before the next request
            raise fault  # outside the handler, so that no traceback holds the library's own message
        time.sleep(delays.pop(0))


@lru_cache(maxsize=1)
def _system(*settings: object) -> Any:
    """Return the client for this process and these settings."""
    config = {"max_pool_connections": SIDE_BY_SIDE, "retries": {"total_max_attempts": 1}}
    config |= fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    system = s3fs.S3FileSystem(config_kwargs=config, skip_instance_cache=True, use_listings_cache=False)
    system.retries = 1
    return system


def _answer(error: BaseException) -> tuple[int, str]:
    """Return the HTTP status and S3's code, if the server answered."""
    for cause in (error, error.__cause__):
        if isinstance(cause, boto.ClientError):
            return cause.response["ResponseMetadata"]["HTTPStatusCode"], cause.response["Error"].get("Code", "")
    return 0, ""


def _explain(url: str, error: Exception, system: Any, passing: bool) -> Exception:
    """Say what went wrong by its code or class alone: a message may quote a key, a header or a signed request."""
    status, code = _answer(error)
    server = "the server"
    if system and system._s3:
        server += f" at {urlsplit(system._s3.meta.endpoint_url).netloc.rpartition('@')[2]}"
    if code == "NoSuchBucket":
        return StoreError(f"{url}: {server} has no bucket of that name.")
    if code in ("NoSuchKey", "404"):
        return FileNotFoundError(errno.ENOENT, "there is no such object", url)
    if code == "InvalidObjectState":
        return PermissionError(errno.EACCES, "the object is archived", url)
    if status in (401, 403) or "Token" in code:
        return StoreError(f"{url}: {server} refuses access ({code}). {_CREDENTIALS}, and what they may do.")
    if status:
        return StoreError(f"{url}: {server} answers {status} ({code}).")
    name = type(error).__name__
    if passing:
        return StoreError(f"{url}: {server} does not answer ({name}).")
    if isinstance(error, boto.ParamValidationError):
        return StoreError(f"{url}: that is no valid name for a bucket or an object.")
    if any(word in name for word in ("Credential", "Profile", "Token")):
        return StoreError(f"{url}: no usable credentials were found ({name}). {_CREDENTIALS}.")
    return StoreError(f"{url}: the request failed ({name}). Check the AWS settings and AWS_ENDPOINT_URL.")
