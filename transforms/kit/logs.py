"""The kinds of log that a reader can declare: how each is recognised, found in a folder, and read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import ClassVar, Protocol, TypeVar

import polars as pl

from runlake.transforms.formats.records import read_records
from runlake.transforms.formats.table import Table, header_of, read_table
from runlake.transforms.formats.tfevents import event_files, looks_like_events
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head
from runlake.transforms.model.run import Run


class Log(Protocol):
    """What the kit needs of a log that was read. EventLog and TableLog describe each part."""

    started_at: float | None
    ended_at: float | None
    duration_seconds: float | None

    @property
    def tags(self) -> list[str]: ...
    @property
    def start_fingerprints(self) -> list[str]: ...
    def find(self, *tags: str | None) -> str | None: ...
    def last_step(self, tags: Collection[str]) -> int | None: ...
    def series(self, tag: str) -> pl.DataFrame: ...
    def beside(self, tag: str, other: str) -> pl.Series: ...
    def add_to(self, run: Run, step_unit: Callable[[str], str | None]) -> None: ...


LogT_co = TypeVar("LogT_co", bound=Log, covariant=True)


class LogFiles(Protocol[LogT_co]):
    """What a reader declares as its `log`. A tracker's own format needs a class with these parts."""

    kind: ClassVar[str]

    def recognise(self, head: Head) -> bool: ...
    def files_in(self, folder: Folder) -> list[File]: ...
    def read(self, claim: Claim, files: list[File], tags: Tags) -> LogT_co: ...


@dataclass(frozen=True)
class EventFiles:
    """A log of TensorBoard event files."""

    signatures: Sequence[Collection[str]] = ()
    """Sets of tags. A file is the trainer's if its start has all the tags of one set."""
    folder: str = ""
    """The path from the run's folder to the files. Any other folder of such files is a run too."""
    kind: ClassVar[str] = "events"

    def recognise(self, head: Head) -> bool:
        def has(tag: str) -> bool:
            # A tag is stored after its length, which tells `test/rew` from the start of `test/reward`.
            return bytes([len(tag.encode())]) + tag.encode() in head.data

        return looks_like_events(head.data) and any(all(map(has, tags)) for tags in self.signatures)

    def files_in(self, folder: Folder) -> list[File]:
        return event_files(folder.folder(self.folder) or folder)

    def read(self, claim: Claim, files: list[File], tags: Tags) -> EventLog:
        return read_events(claim, files, keep=tags.row_tags)


@dataclass(frozen=True)
class TableFile:
    """A log that is one CSV or TSV file. A launch begins where the step goes back."""

    path: str
    """The path from the run's folder."""
    _: KW_ONLY
    step: Sequence[str]
    """The column of steps: the first of these that is there."""
    signatures: Sequence[Collection[str]] = ()
    """Sets of columns. A file is the trainer's if it has all of one set. With no sets, its name is enough."""
    steps_repeat: bool = True
    """Whether one launch can write several rows at a step. If not, a repeated step begins a launch too."""
    time: str | None = None
    """The column of epoch seconds."""
    elapsed: str | None = None
    """The column of seconds since the training began."""
    fingerprint: Sequence[str] = ()
    """The columns whose values in the first row tell one training from another. Left out, all do."""
    kind: ClassVar[str] = "table"

    def recognise(self, head: Head) -> bool:
        if not self.signatures:
            return head.name == PurePosixPath(self.path).name.lower()
        columns = self._columns_in(head, self._signature_names)
        return any(map(columns.issuperset, self._lower_signatures))

    @cached_property
    def _lower_signatures(self) -> list[set[str]]:
        return [set(map(str.lower, names)) for names in self.signatures]

    @cached_property
    def _signature_names(self) -> set[str]:
        return set().union(*self._lower_signatures)

    def files_in(self, folder: Folder) -> list[File]:
        file = folder.file(self.path)
        return [file] if file else []

    def read(self, claim: Claim, files: list[File], tags: Tags) -> TableLog:
        file = files[0]
        table = self.table_in(file)
        if table is None or table.frame.is_empty():
            return TableLog(file)
        steps = table.integers(*self.step)
        if steps is None:
            file.report("malformed", f"has no column of steps: {' or '.join(self.step)}")
            return TableLog(file)
        for name in filter(None, (self.time, self.elapsed)):
            table.name(name)  # which makes a sparse column a whole one
        columns = table.numeric(*tags.rewards)
        columns.pop(steps.name, None)
        log = TableLog(file, steps.name, label_launches(steps.to_frame("step"), repeats=self.steps_repeat), columns)
        log.sparse = table.sparse_numeric()
        if time := log.find(self.time):
            log.rows = log.rows.hstack([columns[time].alias("logged_at")])
            log.started_at, log.ended_at = log.extent(columns.pop(time))
        elif self.time and table.name(self.time):
            file.report(
                "bad_time", f"its {self.time} holds no seconds since 1970, and was left out", severity="warning"
            )
        if elapsed := log.find(self.elapsed):
            log.rows = log.rows.hstack([columns[elapsed].alias("elapsed_seconds")])
            log.duration_seconds = log.extent(columns[elapsed])[1]
        log.start_fingerprints = [self._start_fingerprint(log)]
        return log

    def _start_fingerprint(self, log: TableLog) -> str:
        """Describe the first row, with as few digits as outlast a trip through a spreadsheet."""
        tags = filter(None, map(log.find, self.fingerprint)) if self.fingerprint else sorted(log.tags)
        values = map(log.first_row.get, tags)
        parts = [PurePosixPath(self.path).stem, str(log.rows["step"][0])]
        parts += [f"{value:.6g}" for value in values if value is not None]
        if "logged_at" in log.rows and (time := log.rows["logged_at"][0]) is not None:
            parts.append(f"{time:.0f}")
        return ":".join(parts)

    def _columns_in(self, head: Head, names: set[str]) -> set[str]:
        """Return those of these lower-case names that the file has as columns."""
        # Every file of a crawl comes here, and finding a header costs far more than finding a word.
        words = {name for name in names if name in head.opening}
        may_match = any(map(words.issuperset, self._lower_signatures))
        return words.intersection(header_of(head.text)) if may_match else set()

    def table_in(self, file: File) -> Table | None:
        """Return the file's rows. A tracker's own file of rows needs only this overridden."""
        return read_table(file)


@dataclass(frozen=True)
class JsonLines(TableFile):
    """A log that is one JSON Lines file. Keys are its columns, and nested ones are joined by "/".

    A signature names keys as the file writes them, so a nested one without its parent.
    """

    kind: ClassVar[str] = "json-lines"

    def _columns_in(self, head: Head, names: set[str]) -> set[str]:
        if not head.text.lstrip().startswith('{"'):
            return set()
        start = head.text.lower()
        return {name for name in names if f'"{name}"' in start}

    def table_in(self, file: File) -> Table | None:
        return read_records(file)
