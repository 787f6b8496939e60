"""Writes that survive a crash, and checksums."""

import errno
import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

_NOT_FOR_FOLDERS = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM}
"""How network disks say that they do not flush folders."""
_BLOCK_BYTES = 1 << 18
_CRC = "crc32c:"


def sha256(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def crc32c(path: Path) -> str:
    """That of a part. It need only show damage, and takes far less time than SHA-256."""
    import google_crc32c  # a query needs none

    crc = 0
    with open(path, "rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            crc = google_crc32c.extend(crc, block)
    return f"{_CRC}{crc:08x}"


def fault(path: Path, checksum: str) -> str | None:
    """Say what is wrong with a file, if anything. Format 1 has the SHA-256 of its files."""
    try:
        found = crc32c(path) if checksum.startswith(_CRC) else sha256(path)
        return None if found == checksum else "its checksum does not match"
    except OSError as error:
        return f"it cannot be read: {error.strerror}"


def replace_file(path: Path, content: bytes) -> None:
    """Give a file new content, all at once."""
    temporary = path.with_name(f"{path.name}.new")
    write(temporary, content)
    move(temporary, path)


def move(temporary: Path, path: Path) -> None:
    for patience in (0.05, 0.2, 1.0, None):
        try:
            os.replace(temporary, path)
            break
        except PermissionError:  # Windows refuses while a reader has the file open
            if patience is None:
                raise
            time.sleep(patience)
    with suppress(OSError):  # the commit has happened: a failure here must not be reported as one of the commit
        flush_folder(path.parent)


def share(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
        flush(target)


def write(path: Path, content: bytes) -> None:
    with open(path, "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def flush(path: Path) -> None:
    with open(path, "rb+") as stream:
        os.fsync(stream.fileno())


def flush_folder(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _NOT_FOR_FOLDERS:
                raise
        finally:
            os.close(descriptor)
