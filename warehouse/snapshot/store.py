"""A warehouse folder as readers see it: one pointer file, and the immutable snapshot that it names."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from runlake.core.errors import RunlakeError

FORMAT = 2
MARKER = "runlake-warehouse.txt"
POINTER = "pointer.json"
MANIFEST = "manifest.json"
CATALOG = "runlake.duckdb"
STATE_CLAIMS, STATE_RUNS = STATE_TABLES = "state/claims", "state/runs"
"""The tables of the ingest's own state. No query sees them."""

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Part(NamedTuple):
    """One Parquet file of a table. It holds all of a run's rows in that table, unless they are in segments."""

    table: str
    name: str
    rows: int
    size: int
    modified_ns: int
    sha256: str
    runs: list[str]
    slab: str | None = None
    """The segment that the file holds, if it holds one. The manifest stores the field under this name."""
    page: str | None = None
    """For `runs`, `problems` and the state: the first location of the page of the state that it belongs to."""

    @property
    def path(self) -> str:
        return f"{self.table}/{self.name}"


class Extras(NamedTuple):
    """What the user adds to the catalog. It is stored, so that the catalog can be rebuilt from the snapshot alone."""

    views: dict[str, str]
    """The SQL in each of the user's files, by file name, in an order that works."""
    reference_scores: dict[str, list[float]]


class Manifest(NamedTuple):
    """What a snapshot holds."""

    parts: list[Part]
    extras: Extras
    checksums: dict[str, str]
    """The SHA-256 of the snapshot's files that are neither Parquet nor the catalog, by name. Only format 1 has any."""
    state_parts: list[Part]
    extras_digest: str
    """Of the user's files and settings that gave `extras`."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with _reading(path) as stored:
            if stored["format"] == 1:
                stored |= {"state_parts": [], "extras_digest": ""}
            parts, state_parts = ([Part(**part) for part in stored[name]] for name in ("parts", "state_parts"))
            return cls(parts, Extras(**stored["extras"]), stored["checksums"], state_parts, stored["extras_digest"])

    def to_bytes(self) -> bytes:
        stored = self._asdict() | {"format": FORMAT, "extras": self.extras._asdict()}
        stored["parts"] = [part._asdict() for part in self.parts]
        stored["state_parts"] = [part._asdict() for part in self.state_parts]
        return json.dumps(stored).encode()


class BuiltCatalog(NamedTuple):
    """What a catalog file was when it was written, which tells later whether it still serves."""

    definitions: str
    """The digest of runlake's views."""
    path: str
    """The snapshot's folder."""
    modified_ns: int


class Pointer(NamedTuple):
    """Which snapshot is the published one."""

    snapshot: str
    catalog: BuiltCatalog
    retired: dict[str, float]
    """When each earlier snapshot that is still on disk was replaced."""
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        with _reading(path) as stored:
            if stored["format"] > FORMAT:
                raise RunlakeError(
                    f"{path.parent} has format {stored['format']}, newer than this runlake knows ({FORMAT}). "
                    "Upgrade runlake to open it. Nothing was changed."
                )
            return cls(stored["snapshot"], BuiltCatalog(**stored["catalog"]), stored["retired"], stored["format"])

    def to_bytes(self) -> bytes:
        catalog = self.catalog._asdict()
        stored = {"format": self.format, "snapshot": self.snapshot, "catalog": catalog, "retired": self.retired}
        return json.dumps(stored, indent=1).encode()


class Snapshot:
    def __init__(self, root: Path, pointer: Pointer) -> None:
        self.pointer = pointer
        self.id = pointer.snapshot
        self.path = root / "snapshots" / self.id

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.path / MANIFEST)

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
        if names and MARKER not in names:
            raise RunlakeError(
                f"{self.root} holds other files and is no runlake warehouse. Give --warehouse a new or empty folder."
            )
        if POINTER not in names:
            return None
        return Snapshot(self.root, Pointer.read(self.root / POINTER))

    def current(self) -> Snapshot:
        snapshot = self.latest()
        if snapshot is None:
            raise RunlakeError(
                f"There is no warehouse at {self.root} yet. Make one with `runlake ingest PATH`, "
                "or name another with --warehouse."
            )
        return snapshot


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    """Lend a file's JSON. If that, or what the block expects of it, is wrong, the file is damaged."""
    try:
        yield json.loads(path.read_bytes())
    except (OSError, ValueError, TypeError, KeyError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise RunlakeError(
            f"{path} is damaged: {cause}. Restore it from a backup, or ingest the sources into a new warehouse."
        ) from error
