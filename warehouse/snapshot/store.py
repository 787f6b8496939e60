"""A warehouse folder as readers see it: one pointer file, and the immutable snapshot that it names."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from runlake.core.errors import RunlakeError

FORMAT = 1
MARKER = "runlake-warehouse.txt"
POINTER = "pointer.json"
MANIFEST = "manifest.json"
CATALOG = "runlake.duckdb"

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Part(NamedTuple):
    """One Parquet file of a table. It holds all of a run's rows in that table, unless they are in slabs."""

    table: str
    name: str
    rows: int
    size: int
    modified_ns: int
    sha256: str
    runs: list[str]
    slab: str | None = None

    @property
    def path(self) -> str:
        return f"{self.table}/{self.name}"


class Extras(NamedTuple):
    """What the user adds to the catalog. It is stored, so that the catalog can be rebuilt from the snapshot alone."""

    views: dict[str, str]
    """The SQL in each of the user's files, by file name, in an order that works."""
    reference_scores: dict[str, list[float]]


class Snapshot:
    def __init__(self, root: Path, pointer: dict[str, Any]) -> None:
        self.pointer = pointer
        self.id: str = pointer["snapshot"]
        self.path = root / "snapshots" / self.id

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return _read_json(self.path / MANIFEST, "parts")

    @cached_property
    def parts(self) -> list[Part]:
        return [Part(**part) for part in self._manifest["parts"]]

    @property
    def extras(self) -> Extras:
        return Extras(**self._manifest["extras"])

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of the snapshot's files that are not Parquet, by name."""
        checksums: dict[str, str] = self._manifest["checksums"]
        return checksums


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
        pointer = _read_json(self.root / POINTER, "format")
        if pointer["format"] != FORMAT:
            raise RunlakeError(
                f"{self.root} has format {pointer['format']}, newer than this runlake knows ({FORMAT}). "
                "Upgrade runlake to open it. Nothing was changed."
            )
        return Snapshot(self.root, pointer)

    def current(self) -> Snapshot:
        snapshot = self.latest()
        if snapshot is None:
            raise RunlakeError(
                f"There is no warehouse at {self.root} yet. Make one with `runlake ingest PATH`, "
                "or name another with --warehouse."
            )
        return snapshot


def _read_json(path: Path, required: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or required not in content:
            raise ValueError(f"it has no {required!r}")
    except (OSError, ValueError) as error:
        raise RunlakeError(
            f"{path} is damaged: {error}. Restore it from a backup, or ingest the sources into a new warehouse."
        ) from error
    return content
