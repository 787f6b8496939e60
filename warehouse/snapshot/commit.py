"""Making a snapshot and publishing it. All of this needs the writer's lock."""

import os
import secrets
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from runlake.warehouse.catalog.file import write_catalog
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.store import (
    CATALOG,
    FORMAT,
    MANIFEST,
    POINTER,
    STATE_TABLES,
    Extras,
    Manifest,
    Part,
    Pointer,
    Snapshot,
    Warehouse,
)


class Draft:
    """The next snapshot. Nobody sees it until `publish` replaces the pointer, and a failure removes it."""

    def __init__(self, warehouse: Warehouse, previous: Snapshot | None) -> None:
        self.warehouse = warehouse
        self.previous = previous
        number = int(previous.id.partition("-")[0]) + 1 if previous else 1
        self.id = f"{number:06d}-{secrets.token_hex(4)}"
        self.path = warehouse.root / "snapshots" / self.id
        self.staging = self.path / "staging"
        """Where new parts are written. A worker that dies leaves its file here, and never in a table."""

    def __enter__(self) -> Self:
        self.staging.mkdir(parents=True)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        # Ask the pointer: an interruption can come between its replacement and any flag that says so.
        latest = self.warehouse.latest()
        if latest is None or latest.id != self.id:
            shutil.rmtree(self.path, ignore_errors=True)

    def source_of(self, part: Part) -> Path:
        """Return where a part is now: among the new ones, or in the previous snapshot."""
        staged = self.staging / part.name
        return staged if self.previous is None or staged.exists() else self.previous.path / part.path

    def gather(self, parts: Sequence[Part]) -> list[Part]:
        """Put the snapshot's parts in their tables' folders."""
        for table in (*TABLES, *STATE_TABLES):
            (self.path / table).mkdir(parents=True)
        placed = []
        for part in parts:
            source, target = self.source_of(part), self.path / part.path
            if source.parent == self.staging:
                os.replace(source, target)
            else:
                disk.share(source, target)
            placed.append(part._replace(modified_ns=target.stat().st_mtime_ns))
        shutil.rmtree(self.staging)
        return placed

    def publish(self, gathered: Sequence[Part], extras: Extras, extras_digest: str) -> Snapshot:
        """Write the catalog and the manifest beside the gathered parts, and then commit."""
        parts = [part for part in gathered if part.table in TABLES]
        state_parts = [part for part in gathered if part.table in STATE_TABLES]
        built = write_catalog(self.warehouse.root, self.path, parts, extras)
        disk.flush(self.path / CATALOG)
        disk.write(self.path / MANIFEST, Manifest(parts, extras, {}, state_parts, extras_digest).to_bytes())
        for folder in (*TABLES, *STATE_TABLES, "state", ".", ".."):
            disk.flush_folder(self.path / folder)

        pointer = Pointer(self.id, built, self._retired())
        disk.replace_file(self.warehouse.root / POINTER, pointer.to_bytes())
        return Snapshot(self.warehouse.root, pointer)

    def _retired(self) -> dict[str, float]:
        if self.previous is None or self.previous.pointer.format < FORMAT:  # those may hold secrets, so they go now
            return {}
        retired = self.previous.pointer.retired | {self.previous.id: time.time()}
        return {name: since for name, since in retired.items() if (self.path.parent / name).exists()}
