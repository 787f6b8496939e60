"""Files and folders as readers see them: on a disk or in object storage, listed once by the crawl, never written."""

import errno
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO, Self

from runlake.core import lockstep, storage
from runlake.transforms.model.problems import BEING_WRITTEN, Problem, Severity

_TRANSIENT = {
    getattr(errno, name, None)
    for name in ("EIO", "EAGAIN", "EBUSY", "EINTR", "ESTALE", "ETIMEDOUT", "ECONNRESET", "EHOSTDOWN", "EMFILE")
} - {None}
_BUFFER = 8192
"""Without a size, Python asks the system whether each file is a terminal."""


class TransientError(Exception):
    """An I/O fault that may be gone in a moment. Readers let it through, and the batch is tried again."""


@dataclass(slots=True, eq=False)
class File:
    location: str
    """Absolute path with forward slashes, or URL."""
    name: str
    size: int
    modified: float
    stamp: str
    """Changes whenever the content may have."""
    fresh: bool = False
    """Whether it was written so recently that its writer may not be done."""
    recogniser: "Callable[[File], str | None] | None" = None
    known_kind: str | None = None
    problems: list[Problem] = field(default_factory=list)
    was_opened: bool = False
    """Whether its reader tried to open it. Only then can rows have come from it."""
    cut_is_normal: bool = False
    """A reader sets it where the trainer always leaves the file's end unfinished, which is then no problem."""

    @property
    def kind(self) -> str | None:
        """What the first reader that recognises the file's start calls it. Looked at once for each `stamp`."""
        if self.recogniser is not None:
            self.known_kind = self.recogniser(self)
            self.recogniser = None
        return self.known_kind

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open for reading. A lasting fault raises OSError, and one that may pass raises TransientError."""
        place, self.was_opened = self.location, True
        try:
            with storage.open_url(place, self.stamp) if storage.is_url(place) else open(place, "rb", _BUFFER) as stream:
                yield stream
        except (OSError, storage.StoreError) as error:
            self._raise_if_transient(error)
            raise

    def read_start(self, count: int) -> bytes:
        """Return the first bytes. Raises as `open` does."""
        if not storage.is_url(self.location):
            with self.open() as stream:
                return stream.read(count)
        try:
            return storage.read_start(self.location, count, self.stamp)
        except (OSError, storage.StoreError) as error:
            self._raise_if_transient(error)
            raise

    def _raise_if_transient(self, error: OSError | storage.StoreError) -> None:
        if isinstance(error, storage.StoreError):
            raise TransientError(str(error)) from None
        if error.errno in _TRANSIENT or isinstance(error, ConnectionError | TimeoutError):
            raise TransientError(f"{self.location}: {error}") from error

    @lockstep.step
    def read(self, limit: int) -> bytes | None:
        """Return the content. If it is unreadable or has more than `limit` bytes, report that and return None."""
        data = b""
        if self.size <= limit:
            try:
                with self.open() as stream:
                    data = stream.read(self.size + 1)
                    if len(data) != self.size:
                        self.fresh = True
                        data += stream.read(limit)
            except OSError as error:
                self.report_unreadable(error)
                return None
        if max(self.size, len(data)) > limit:
            self.report("limit", f"larger than the limit of {limit / 2**20:g} MiB for this kind of file")
            return None
        return data

    def report(self, code: str, message: str, line: int | None = None, severity: Severity = "error") -> None:
        """Record a problem. An error is data that could not be read, and makes the ingest exit with status 3."""
        self.problems.append(Problem(self.location, line, severity, code, message))

    def report_unreadable(self, error: OSError) -> None:
        self.report("unreadable", f"could not be read: {error.strerror or error}")

    def report_cut(self, what: str, line: int | None = None, severity: Severity = "warning") -> None:
        """Record that the file ends in the middle of `what`, which is no fault while it is being written."""
        if self.fresh:
            message = f"ends in the middle of {what} and was just written; that part waits for a later ingest"
            self.report(BEING_WRITTEN, message, line, "info")
        elif not self.cut_is_normal:
            self.report("cut_off", f"ends in the middle of {what}", line, severity)

    def has_problem(
        self, code: str | None = None, severity: Severity | None = None, lines: range | None = None
    ) -> bool:
        """Whether a problem has been reported: any at all, or one of this code, of this severity or on these lines."""
        return bool(self.problems) and any(
            code in (None, problem.code)
            and severity in (None, problem.severity)
            and (lines is None or (problem.line or 0) in lines)
            for problem in self.problems
        )

    def stand_in(self) -> Self:
        """Return a copy to read when only the content can tell whether the file holds results. See `accept`."""
        return replace(self, problems=[])

    def accept(self, stand_in: "File") -> None:
        """Take over what reading a stand-in found. Without this, its problems concern nobody."""
        self.problems.extend(stand_in.problems)
        self.fresh |= stand_in.fresh
        self.was_opened |= stand_in.was_opened


@dataclass(slots=True, eq=False)
class Folder:
    """A folder's unclaimed content. `files` and `folders` are keyed by lower-case name, so look-ups ignore case."""

    location: str
    name: str
    files: dict[str, File] = field(default_factory=dict)
    folders: dict[str, "Folder"] = field(default_factory=dict)

    def add_file(self, file: File) -> None:
        key = file.name.lower()
        self.files[f"{file.name}/{key}" if key in self.files else key] = file

    def add_folder(self, name: str) -> "Folder":
        """Return the child folder of exactly this name, adding it if it is new."""
        key = name.lower()
        if key in self.folders and self.folders[key].name != name:
            key = f"{name}/{key}"
        if key not in self.folders:
            self.folders[key] = Folder(f"{self.location.rstrip('/')}/{name}", name)
        return self.folders[key]

    def folder(self, path: str) -> "Folder | None":
        """Return the folder at a relative path such as `tb_logs/interact`, in any letter case."""
        found = self
        for name in path.lower().split("/"):
            if name not in found.folders:
                return None
            found = found.folders[name]
        return found

    def file(self, path: str) -> File | None:
        """Return the file at a relative path such as `run_logs/timers.json`, in any letter case."""
        parent, _, name = path.lower().rpartition("/")
        folder = self.folder(parent) if parent else self
        return folder.files.get(name) if folder else None

    def may_have(self, part: re.Pattern[str]) -> bool:
        """Whether the lower-case name of a file or folder in it may have this part. The pattern has no anchors.

        A crawl answers from its listing, so a glance into each of many subfolders makes no object for their files.
        """
        return True

    def folders_that_may_have(self, part: re.Pattern[str]) -> list["Folder"]:
        """Return the subfolders for which `may_have` holds."""
        return [child for child in self.folders.values() if child.may_have(part)]

    def walk(self) -> list[File]:
        """Return the files here and in all folders below."""
        files: list[File] = []
        folders = [self]
        for folder in folders:
            files += folder.files.values()
            folders += folder.folders.values()
        return files
