"""What a reader is given and must provide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from runlake.transforms.formats.text import decode_head
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.run import Run

HEAD_BYTES = 65536


@dataclass
class Head:
    """The start of a file, up to HEAD_BYTES."""

    name: str
    """The file's name in lower case."""
    data: bytes

    @cached_property
    def text(self) -> str:
        """The same bytes as clean text. Empty for a binary file."""
        is_event_file = self.data[4:8] == bytes(4) and b"brain.Event:" in self.data[:48]  # spares the slow guessing
        return "" if is_event_file else decode_head(self.data)

    @cached_property
    def opening(self) -> str:
        """The first 8,192 letters of `text`, in lower case."""
        return self.text[:8192].lower()


RecallRows = Callable[[str, list[str], range], Any]


def _nothing_stored(key: str, *_: object) -> None:
    return None


@dataclass
class Claim:
    """Files that are read together, and read again when any of them changes."""

    location: str
    """The run's folder, or its lone file."""
    files: list[File]
    """Weights too, so that their coming and going is noticed. Listing a file does not open it."""
    time_zone: tzinfo | None = None
    """The zone that the user gave for logs that have none."""
    memo: dict[str, Any] = field(default_factory=dict)
    """The resume state: JSON data that the last read of this claim left here for the next. It is not stored if it
    holds a secret."""
    recall: Callable[[str], pl.LazyFrame | None] = field(default=_nothing_stored)
    """The stored `metrics` rows of a Segment of the last read, by its key."""
    shared: frozenset[str] = frozenset()
    """The locations of those `files` that other claims may list too, such as the settings of several logs."""
    hydra_file: str | None = None
    """The location of Hydra's settings, where the crawl has added them to `files`. The reader is not shown them."""
    recall_rows: RecallRows = field(default=_nothing_stored)
    """As `recall`, but given columns and a range of rows too, and returning an Arrow table. It is much quicker."""

    def take_in(self, other: "Claim") -> None:
        """Add the files of another claim at this location."""
        files = {file.location: file for file in (*self.files, *other.files)}
        self.files = [files[location] for location in sorted(files)]
        self.shared |= other.shared
        self.hydra_file = self.hydra_file or other.hydra_file

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def lone(self) -> bool:
        """Whether the run is a file and not a folder."""
        return any(file.location == self.location for file in self.files)

    @cached_property
    def folder(self) -> Folder:
        """The claimed files that lie below `location`, as a tree."""
        root = Folder(self.location, self.name)
        prefix = f"{self.location.rstrip('/')}/"
        for file in self.files:
            if file.location.startswith(prefix):
                folder = root
                for name in file.location[len(prefix) :].split("/")[:-1]:
                    folder = folder.add_folder(name)
                folder.add_file(file)
        return root


class BulkFolder(NamedTuple):
    """A folder of many files and no results, such as a replay buffer."""

    name: str
    """A regular expression for its whole name."""
    beside: str = ""
    """Likewise for something that must lie beside it."""
    within: str = ""
    """A regular expression for the last whole names of the path of the folder that it must lie in."""


class Reader:
    """Reads one trainer's results. Keeps no state, writes nothing, and evaluates nothing that it reads."""

    name: str
    """The `framework` of its runs."""
    version: int = 1
    """Raise it to have the reader's runs read again. A change to its module's source does the same."""
    fallback: bool = False
    """Whether it reads a general format, and so is offered only what the other readers leave."""
    has_separate_logs: bool = False
    """Whether one launch can write logs of several kinds that are claimed apart. Those whose rewards agree count once.
    A log's kind is what its first start fingerprint has before the colon."""
    looks_for: str = ""
    """One line on which files it reads. An ingest that finds no run shows it."""
    never_opened: str = ""
    """A regular expression for the whole lower-case names of its trainer's weights, beyond the endings that any
    program uses, such as `.pt`. No reader is shown the start of such a file."""
    bulk_folders: Sequence[BulkFolder] = ()
    """The folders that a crawl does not list, for any reader."""

    def recognise(self, head: Head) -> str | None:
        """Name the kind of a file from its start, as `<reader name>/<kind>`. `File.kind` remembers the answer."""
        return None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        """Find the runs that this folder is, or holds as lone files, from names and `File.kind` alone.

        Folders are offered from the top down, each to every reader in turn. Claimed files are not offered again.
        """
        raise NotImplementedError

    def read(self, claim: Claim) -> Iterable[Run]:
        """Read the claimed files. What cannot be read is reported with `File.report`, and the rest still loads."""
        raise NotImplementedError
