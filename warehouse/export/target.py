"""Where an export goes, and the record kept there of which files are runlake's."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from runlake.core import storage
from runlake.core.errors import RunlakeError
from runlake.warehouse.schema.tables import Type
from runlake.warehouse.snapshot.disk import flush, sha256

RECORD = ".runlake-export.json"
SCRATCH = ".runlake-export.tmp"
LOCK_WAIT_SECONDS = 600.0

_FILE_NAME = re.compile(r"\w[\w -]*\.(parquet|csv)")


@dataclass
class WrittenFile:
    """A file that runlake wrote, or was about to write."""

    edition: str
    """Tells snapshots and versions of the views apart. Empty until the file is known to be in place."""
    checksums: list[str]
    """Its SHA-256. While it is being replaced, the old one too."""
    stamp: list[int]
    """Size and time of change, which save reading it."""
    rows: int
    columns: list[tuple[str, Type]]
    warnings: list[str]


@dataclass
class Record:
    files: dict[str, WrittenFile] = field(default_factory=dict)
    whole: dict[str, str] = field(default_factory=dict)
    """For each format, the edition that was exported without a failure."""

    @classmethod
    def parse(cls, data: bytes | None) -> "Record":
        """A damaged record claims no file, so it can cost none."""
        try:
            content = json.loads(data or b"")
            files = {name: WrittenFile(**file) for name, file in content["files"].items() if _FILE_NAME.fullmatch(name)}
            return cls(files, dict(content["whole"]))
        except (ValueError, TypeError, KeyError, AttributeError):
            return cls()

    def save(self, target: "Target", scratch: Path) -> None:
        path = scratch / "record"
        path.write_text(json.dumps(asdict(self)) + "\n", encoding="utf-8")
        target.put(path, RECORD)


def stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class DiskFolder:
    def __init__(self, location: str) -> None:
        self.path = Path(location).expanduser().resolve()
        self.location = self.path.as_posix()

    def record(self) -> Record:
        return Record.parse((self.path / RECORD).read_bytes() if self.has(RECORD) else None)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def holds(self, name: str, file: WrittenFile) -> bool:
        """Whether the file of this name is the one that runlake wrote."""
        path = self.path / name
        if path.is_symlink() or not path.is_file():
            return False
        return stamp(path) == file.stamp or sha256(path) in file.checksums

    def put(self, local: Path, name: str) -> None:
        flush(local)
        os.replace(local, self.path / name)

    def remove(self, name: str) -> None:
        (self.path / name).unlink()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Keep other exports out, and lend a folder on the same disk, cleared of what a killed export left."""
        self.path.mkdir(parents=True, exist_ok=True)
        folder = self.path / SCRATCH
        try:
            held = FileLock(self.path / ".runlake-export.lock").acquire(timeout=LOCK_WAIT_SECONDS)
        except Timeout:
            raise RunlakeError(f"Another export is writing to {self.location}. Try again when it is done.") from None
        with held:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)


class Prefix:
    """Object storage. An object appears whole or not at all, and is known by its name alone."""

    def __init__(self, url: str) -> None:
        self.location = storage.normalise(url)

    def record(self) -> Record:
        return Record.parse(storage.read_bytes(f"{self.location}/{RECORD}"))

    def has(self, name: str) -> bool:
        return storage.exists(f"{self.location}/{name}")

    def holds(self, name: str, file: WrittenFile) -> bool:
        return self.has(name)

    def put(self, local: Path, name: str) -> None:
        storage.upload(local, f"{self.location}/{name}")

    def remove(self, name: str) -> None:
        storage.remove(f"{self.location}/{name}")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="runlake-export-") as folder:
            yield Path(folder)


Target = DiskFolder | Prefix
