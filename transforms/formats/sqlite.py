"""A private copy of a SQLite database, with all that is committed, while another program may be writing to it.

SQLite makes files beside a database in WAL mode even to read it, and `immutable=1` would miss the rows in its log.
So only a copy is ever queried.
"""

import filecmp
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from runlake.core import storage
from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.formats.text import refuse_lfs_pointer
from runlake.transforms.model.files import File, TransientError

LOG_ENDINGS = ("-wal", "-journal")
"""What follows a database's name in the names of the files that hold its latest changes."""

_SIGNATURE = b"SQLite format 3\0"
_WAL_MODE = b"\2\2"
"""Bytes 18 and 19 of the header."""
_LOG_HEADER_BYTES = 32
_ATTEMPTS = 50
_LOCK_SECONDS = 20


@contextmanager
def open_copy(file: File, logs: list[File]) -> Iterator[sqlite3.Connection]:
    """Connect to a copy of the database and its listed `logs`. Use it inside `limits.refusals`."""
    with file.open() as stream:
        header = stream.read(100)
    refuse_lfs_pointer(header)
    if not header.startswith(_SIGNATURE):
        raise RefusedError("malformed", "is no SQLite database")
    with tempfile.TemporaryDirectory(prefix="runlake-") as scratch:
        copy = Path(scratch, "copy")
        try:
            if storage.is_url(file.location):
                _download(file, logs, copy)
            elif header[18:20] == _WAL_MODE or not _back_up(file, copy):
                _copy_files(os.path.realpath(file.location), copy)
            for log in logs:
                log.was_opened = True
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                yield connection
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL):
                raise TransientError(f"{file.location}: {error}") from error
            raise RefusedError("malformed", f"could not be read as a database: {error}") from error


def _back_up(file: File, copy: Path) -> bool:
    """Copy a database in rollback mode under a reader's lock, which holds its writer up for that moment alone.

    Return False if a writer died in a transaction. Undoing that takes a write, so it must be done in a copy.
    """
    address = f"{Path(file.location).as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=_LOCK_SECONDS)) as source:
        try:
            # Left to take the lock itself, `backup` would wait for ever.
            source.execute("begin").execute("select count(*) from sqlite_master")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_READONLY_ROLLBACK:
                return False
            raise
        with closing(sqlite3.connect(copy)) as target:
            target.execute("pragma synchronous = off")
            source.backup(target)
    return True


def _copy_files(path: str, copy: Path) -> None:
    """Copy the database and then its logs, again and again until the copies are known to belong together.

    A page that changes in the database meanwhile is in the write-ahead log too, until that log starts anew with another
    header. Without such a log, the database must not have changed at all.
    """
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt / 500)
        before = _log_headers(path)
        try:
            shutil.copyfile(path, copy)
            for ending in LOG_ENDINGS:
                Path(f"{copy}{ending}").unlink(missing_ok=True)
                if before[ending]:
                    shutil.copyfile(path + ending, f"{copy}{ending}")
        except FileNotFoundError:  # the writer has closed its log
            continue
        filecmp.clear_cache()
        if _log_headers(path) == before and (before["-wal"] or filecmp.cmp(path, copy, shallow=False)):
            return
    raise TransientError(f"{path}: it kept changing while it was copied")


def _log_headers(path: str) -> dict[str, bytes]:
    headers = dict.fromkeys(LOG_ENDINGS, b"")
    for ending in LOG_ENDINGS:
        with suppress(FileNotFoundError), open(path + ending, "rb") as stream:
            headers[ending] = stream.read(_LOG_HEADER_BYTES)
    return headers


def _download(file: File, logs: list[File], copy: Path) -> None:
    for part in (file, *logs):
        with part.open() as source, open(f"{copy}{part.name[len(file.name) :]}", "wb") as target:
            shutil.copyfileobj(source, target)
