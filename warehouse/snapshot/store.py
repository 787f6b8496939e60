"""A warehouse folder as readers see it: one pointer file, and the immutable snapshot that it names."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from runlake.core.errors import RunlakeError
from runlake.warehouse.schema.summaries import STORED_TABLES
from runlake.warehouse.schema.tables import TABLES

FORMAT = 2
MARKER = "runlake-warehouse.txt"
POINTER = "pointer.json"
NEXT_POINTER = "pointer.next.json"
MANIFEST = "manifest.json"
MANIFEST_COPY = "manifest.json.gz"
CATALOG = "runlake.duckdb"
STAGING = "staging"
PIN = "pin.json"
FORMAT_1_STATE = "state.json.z"
RUN_TAGS = "run_tags"
QUERIED_TABLES = (*STORED_TABLES, RUN_TAGS)
"""The tables that the catalog reads. Only the user's tags can be without a file."""
STATE_CLAIMS, STATE_RUNS, STATE_HOLDINGS, STATE_KEYS = "state/claims", "state/runs", "state/holdings", "state/keys"
STATE_RUN_TAGS = f"state/{RUN_TAGS}"
"""The second copy of the tags."""
STATE_TABLES = (STATE_CLAIMS, STATE_RUNS, STATE_HOLDINGS, STATE_KEYS, STATE_RUN_TAGS)
"""The tables of the ingest's own state. No query sees them."""

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
_SNAPSHOT_ID = re.compile(r"[0-9]{6,}-[0-9a-f]{8}")
_Record = TypeVar("_Record")


class DamageError(RunlakeError):
    """A pointer or a manifest is missing, or cannot be relied on."""


class Part(NamedTuple):
    """One Parquet file of a table. It holds all of a run's rows in that table, unless they are in segments."""

    table: str
    name: str
    rows: int
    size: int
    modified_ns: int
    checksum: str
    runs: list[str]
    """The runs that it holds, unless they are `listed_in` the state."""
    slab: str | None = None
    """The segment that the file holds, if it holds one. The manifest stores the field under this name."""
    page: str | None = None
    """For a part that is written from the state: the first location of its page. It lists no runs."""
    listed_in: str | None = None
    """The name of the part of the state's holdings that lists its runs."""
    listed_runs: int = 0

    @property
    def run_count(self) -> int:
        return self.listed_runs or len(self.runs)

    @property
    def path(self) -> str:
        return f"{self.table}/{self.name}"


WideColumns = dict[str, dict[str, str]]
"""For `run_settings` and `run_labels`, the type of each key that has a column."""


class Extras(NamedTuple):
    """What the user adds to the catalog. It is stored, so that the catalog can be rebuilt from the snapshot alone."""

    views: dict[str, str]
    """The SQL in each of the user's files, by file name, in an order that works."""
    reference_scores: dict[str, list[float]]
    columns: WideColumns | None = None
    """None in format 1, and in a rebuilt manifest."""


class Manifest(NamedTuple):
    """What a snapshot holds."""

    parts: list[Part]
    extras: Extras
    checksums: dict[str, str]
    """The SHA-256 of the snapshot's files that are neither Parquet nor the catalog, by name. Only format 1 has any."""
    state_parts: list[Part]
    extras_digest: str
    """Of the user's files and settings that gave `extras`."""
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Return a snapshot's manifest, unless either copy is damaged. Format 1 has no second copy."""
        path = folder / MANIFEST
        if not (folder / MANIFEST_COPY).exists():
            return cls.read_alone(folder)
        with _reading(folder / MANIFEST_COPY):
            content = gzip.decompress((folder / MANIFEST_COPY).read_bytes())
        with _reading(path):
            if path.read_bytes() != content:
                raise ValueError("it differs from its copy")
            return cls._parse(content, path)

    @classmethod
    def read_copy(cls, folder: Path) -> Self:
        """gzip's checksum vouches for this one."""
        with _reading(path := folder / MANIFEST_COPY):
            return cls._parse(gzip.decompress(path.read_bytes()), path)

    @classmethod
    def read_alone(cls, folder: Path) -> Self:
        """With no checksum to vouch for it, a manifest must fit the files that are there."""
        with _reading(path := folder / MANIFEST):
            manifest = cls._parse(path.read_bytes(), path)
            listed = [*manifest.parts, *manifest.state_parts]
            for table in (*QUERIED_TABLES, *STATE_TABLES):
                names = {part.name for part in listed if part.table == table}
                there = {file.name for file in (folder / table).glob("[!.]*.parquet")}
                if there - names and not (names and names < there):
                    raise ValueError(f"it lists other files of {table} than there are")
            return manifest

    @classmethod
    def _parse(cls, content: bytes, path: Path) -> Self:
        stored = _known_format(content, path)
        if stored["format"] == 1:
            stored |= {"state_parts": [], "extras_digest": ""}
        for name in ("parts", "state_parts"):
            stored[name] = [Part(**_with_checksum(part)) for part in stored[name]]
        stored["extras"] = Extras(**stored["extras"])
        manifest = _checked(cls(**stored))
        tables = {part.table for part in manifest.parts} - {RUN_TAGS}
        if tables != (TABLES if manifest.format == 1 else STORED_TABLES).keys():
            raise ValueError("it does not list each table")
        if manifest.format == 1 and FORMAT_1_STATE not in manifest.checksums:
            raise KeyError(FORMAT_1_STATE)
        if any(len(pair) != 2 for pair in manifest.extras.reference_scores.values()):
            raise ValueError("a reference score is no pair")
        return manifest

    def to_bytes(self) -> bytes:
        stored = self._asdict() | {"extras": self.extras._asdict()}
        stored["parts"] = [part._asdict() for part in self.parts]
        stored["state_parts"] = [part._asdict() for part in self.state_parts]
        return json.dumps(stored).encode()


def _with_checksum(part: dict[str, Any]) -> dict[str, Any]:
    """Format 1 names the field after its algorithm."""
    return {"checksum" if field == "sha256" else field: value for field, value in dict(part).items()}


class BuiltCatalog(NamedTuple):
    """What a catalog file was when it was written, which tells later whether it still serves."""

    definitions: str
    """The digest of runlake's views."""
    path: str
    """The snapshot's folder."""
    modified_ns: int


class Pointer(NamedTuple):
    """Which snapshot is the published one. Each snapshot keeps a copy of the pointer that published it."""

    snapshot: str
    catalog: BuiltCatalog
    retired: dict[str, float]
    """When each earlier snapshot that is still on disk was replaced."""
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        with _reading(path):
            stored = _known_format(path.read_bytes(), path)
            stored["catalog"] = BuiltCatalog(**stored["catalog"])
            return _checked(cls(**stored))

    def to_bytes(self) -> bytes:
        catalog = self.catalog._asdict()
        stored = {"format": self.format, "snapshot": self.snapshot, "catalog": catalog, "retired": self.retired}
        return json.dumps(stored, indent=1).encode()


class Snapshot:
    def __init__(self, root: Path, pointer: Pointer, manifest: Manifest, recovery: Sequence[str] = ()) -> None:
        self.root = root
        self.pointer = pointer
        self.manifest = manifest
        self.recovery = list(recovery)
        """What was damaged on the way to this snapshot, and what stood in for it, in sentences for the user."""
        self.id = pointer.snapshot
        self.path = root / "snapshots" / self.id

    @property
    def parts(self) -> list[Part]:
        return self.manifest.parts

    @property
    def state_parts(self) -> list[Part]:
        return self.manifest.state_parts

    @property
    def extras(self) -> Extras:
        return self.manifest.extras

    @property
    def checksums(self) -> dict[str, str]:
        return self.manifest.checksums


class Warehouse:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()

    def latest(self) -> Snapshot | None:
        """Return the published snapshot, or None if there is none yet. Refuse a folder that is no warehouse."""
        try:
            names = set(os.listdir(self.root)) - _LITTER
        except FileNotFoundError:
            return None
        except OSError as error:
            raise RunlakeError(f"{self.root} cannot be a warehouse: {error.strerror}") from error
        if names and MARKER not in names and not self.folders():
            raise RunlakeError(
                f"{self.root} holds other files and is no runlake warehouse. Give --warehouse a new or empty folder."
            )
        while True:
            before = self._pointer_bytes()
            try:
                snapshot = self._follow_pointer()
            except DamageError:
                if before == self._pointer_bytes():
                    raise
            else:
                if (snapshot and not snapshot.recovery) or before == self._pointer_bytes():
                    return snapshot
            # An ingest published meanwhile, so what looked like damage may be none.

    def _pointer_bytes(self) -> bytes | None:
        with suppress(OSError):
            return (self.root / POINTER).read_bytes()
        return None

    def _follow_pointer(self) -> Snapshot | None:
        with suppress(DamageError):
            pointer = Pointer.read(self.root / POINTER)
            newest = next((f for f in self.folders() if f.name == pointer.snapshot or not self.is_draft(f)), None)
            if newest and newest.name == pointer.snapshot:
                manifest = Manifest.read(newest)
                if manifest.format == pointer.format:
                    return Snapshot(self.root, pointer, manifest)
        from runlake.warehouse.snapshot.recovery import recover  # it loads Arrow, which a query does not need

        return recover(self)

    def folders(self) -> list[Path]:
        """Return the folders of snapshots and drafts, newest first."""
        found = (path for path in self.root.glob("snapshots/*") if _SNAPSHOT_ID.fullmatch(path.name) and path.is_dir())
        return sorted(found, key=lambda path: (number_of(path.name), path.name), reverse=True)

    def is_draft(self, folder: Path) -> bool:
        """Whether a folder is known never to have been published.

        A draft has its staging folder until the next pointer names it. The commit renames that pointer, so it ends
        both signs of a draft in one step, and they do not depend on the published pointer.
        """
        with suppress(FileNotFoundError):
            names = os.listdir(folder)
            if names and STAGING not in names:
                try:
                    return Pointer.read(self.root / NEXT_POINTER).snapshot == folder.name
                except DamageError:
                    return False
        return True

    def current(self) -> Snapshot:
        snapshot = self.latest()
        if snapshot is None:
            raise RunlakeError(
                f"There is no warehouse at {self.root} yet. Make one with `runlake ingest PATH`, "
                "or name another with --warehouse."
            )
        return snapshot


def number_of(snapshot_id: str) -> int:
    return int(snapshot_id.partition("-")[0])


def _known_format(content: bytes, path: Path) -> dict[str, Any]:
    stored = msgspec.convert(json.loads(content), dict[str, Any])
    if stored["format"] > FORMAT:
        raise RunlakeError(
            f"{path.parent} has format {stored['format']}, newer than this runlake knows ({FORMAT}). "
            "Upgrade runlake to open it. Nothing was changed."
        )
    return stored


def _checked(record: _Record) -> _Record:
    """Check the type of every field, at any depth."""
    return msgspec.convert(msgspec.to_builtins(record), type(record))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """If the block cannot read the file, or does not find in it what it expects, the file is damaged."""
    try:
        yield
    except PermissionError as error:
        raise RunlakeError(f"{path} cannot be read: {error.strerror}.") from error
    except FileNotFoundError as error:
        raise DamageError(f"{path} is missing.") from error
    except (OSError, EOFError, zlib.error, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise DamageError(f"{path} is damaged: {cause}.") from error
