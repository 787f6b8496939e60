"""Making a snapshot and publishing it. All of this needs the writer's lock."""

import gzip
import os
import secrets
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from runlake.warehouse.catalog import template
from runlake.warehouse.catalog.file import write_catalog
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.flusher import Flusher
from runlake.warehouse.snapshot.store import (
    CATALOG,
    FORMAT,
    MANIFEST,
    MANIFEST_COPY,
    NEXT_POINTER,
    POINTER,
    QUERIED_TABLES,
    STAGING,
    STATE_TABLES,
    BuiltCatalog,
    Extras,
    Manifest,
    Part,
    Pointer,
    Snapshot,
    Warehouse,
    number_of,
)
from runlake.warehouse.snapshot.tidy import discard_draft

LARGE_BYTES = 1 << 20
"""A smaller part is flushed in no time, and may be merged away before it has to be."""


class Draft:
    """The next snapshot. Nobody sees it until `publish` replaces the pointer, and a failure removes it."""

    def __init__(self, warehouse: Warehouse, previous: Snapshot | None, snapshot_id: str | None = None) -> None:
        self.warehouse = warehouse
        self.previous = previous
        number = max((number_of(folder.name) for folder in warehouse.folders()), default=0) + 1
        self.id = snapshot_id or f"{number:06d}-{secrets.token_hex(4)}"
        self.path = warehouse.root / "snapshots" / self.id
        self.staging = self.path / STAGING
        """Where new parts are written. A worker that dies leaves its file here, and never in a table."""
        self._flusher = Flusher()
        self._thread = ThreadPoolExecutor(1)
        self._catalog: Future[BuiltCatalog] | None = None

    def __enter__(self) -> Self:
        self.staging.mkdir(parents=True)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._flusher.close()
        self._thread.shutdown()
        # Ask the disk: an interruption can come between the commit and any flag that says so.
        with suppress(OSError):
            if self.warehouse.is_draft(self.path):
                discard_draft(self.path)

    def source_of(self, part: Part) -> Path:
        """Return where a part is now: among the new ones, or in the previous snapshot."""
        staged = self.staging / part.name
        return staged if self.previous is None or staged.exists() else self.previous.path / part.path

    def flush_early(self, parts: Sequence[Part]) -> None:
        """Have the disk take the large new parts while the work goes on, so that `gather` need not wait for it."""
        for part in parts:
            if part.size >= LARGE_BYTES and (source := self.source_of(part)).parent == self.staging:
                self._flusher.begin(source)

    def prepare_catalog(self) -> None:
        """Do now what `publish` would have to do whatever the parts are."""
        template.load(self.warehouse.root)

    def gather(self, parts: Sequence[Part]) -> list[Part]:
        """Flush the new parts to the disk, and put all the snapshot's parts in their tables' folders."""
        sources = [self.source_of(part) for part in parts]
        self._flusher.finish(source for source in sources if source.parent == self.staging)
        for table in (*QUERIED_TABLES, *STATE_TABLES):
            (self.path / table).mkdir(parents=True)
        placed = []
        for part, source in zip(parts, sources, strict=True):
            target = self.path / part.path
            if source.parent == self.staging:
                os.replace(source, target)
            else:
                disk.share(source, target)
            placed.append(part._replace(modified_ns=target.stat().st_mtime_ns))
        return placed

    def begin_catalog(self, gathered: Sequence[Part], extras: Extras) -> None:
        """Write the catalog in the background, for a `publish` of the same. It takes a DuckDB of its own."""
        self._catalog = self._thread.submit(self._write_catalog, gathered, extras)

    def _write_catalog(self, gathered: Sequence[Part], extras: Extras) -> BuiltCatalog:
        parts = [part for part in gathered if part.table in QUERIED_TABLES]
        return write_catalog(self.warehouse.root, self.path, parts, extras)

    def publish(self, gathered: Sequence[Part], extras: Extras, extras_digest: str) -> Snapshot:
        """Write the catalog and the manifest beside the gathered parts, and then commit."""
        parts = [part for part in gathered if part.table in QUERIED_TABLES]
        state_parts = [part for part in gathered if part.table in STATE_TABLES]
        built = self._catalog.result() if self._catalog else self._write_catalog(gathered, extras)
        disk.flush(self.path / CATALOG)
        manifest = Manifest(parts, extras, {}, state_parts, extras_digest)
        pointer = Pointer(self.id, built, self._retired())
        for name, content in (_manifest_files(manifest) | {POINTER: pointer.to_bytes()}).items():
            disk.write(self.path / name, content)
        root = self.warehouse.root
        disk.write(root / NEXT_POINTER, pointer.to_bytes())
        disk.flush_folder(root)
        shutil.rmtree(self.staging)
        for folder in (*QUERIED_TABLES, *STATE_TABLES, "state", ".", ".."):
            disk.flush_folder(self.path / folder)

        disk.move(root / NEXT_POINTER, root / POINTER)
        return Snapshot(root, pointer, manifest)

    def _retired(self) -> dict[str, float]:
        if self.previous is None or self.previous.root != self.warehouse.root:
            return {}
        retired = self.previous.pointer.retired | {self.previous.id: time.time()}
        if self.previous.pointer.format < FORMAT:  # those may hold secrets, so they get no grace
            retired = dict.fromkeys(retired, 0.0)
        return {name: since for name, since in retired.items() if (self.path.parent / name).exists()}


def mend(snapshot: Snapshot) -> None:
    """Write down what a recovery found. An earlier format is left to its upgrade, which publishes anew."""
    if snapshot.pointer.format == FORMAT:
        for name, content in _manifest_files(snapshot.manifest).items():
            disk.replace_file(snapshot.path / name, content)
        disk.replace_file(snapshot.root / POINTER, snapshot.pointer.to_bytes())


def _manifest_files(manifest: Manifest) -> dict[str, bytes]:
    content = manifest.to_bytes()
    return {MANIFEST_COPY: gzip.compress(content, compresslevel=0), MANIFEST: content}  # only the checksum is wanted
