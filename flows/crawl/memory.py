"""What the last ingest left for the next: whether its notes hold for a snapshot, and its answer if nothing changes.

This imports no reader and no table library.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from runlake import core, flows, sql, transforms, warehouse
from runlake.core import plug_ins
from runlake.core.config import Settings
from runlake.flows.crawl import notes, stamps
from runlake.warehouse.snapshot.disk import replace_file
from runlake.warehouse.snapshot.store import MANIFEST, Snapshot

CACHE = "crawl.cache"


@dataclass
class Memory:
    setting: str
    """See `setting_of`."""
    revision: str
    """See `revision_of_registry`."""
    roots: list[str]
    bulk_folders: list[tuple[str, str, str]]
    listing: str
    """Its digest."""
    notes: int | None
    """The checksum of the folders' notes."""
    readers: str
    """The revision of the readers that made those."""
    frameworks: list[str] = field(default_factory=list)
    """In the order in which they were first found."""
    unsettled: list[str] = field(default_factory=list)
    """Locations that every crawl must look at, since something there is unreadable, excluded or failing."""
    snapshot: str = ""
    """The `identity` of the one that holds exactly the claims in the notes."""
    answer: dict[str, Any] | None = None
    """The fields of the IngestResult of an ingest that lists the same, unless only trying can tell."""
    reached: list[str] = field(default_factory=list)
    """The sources whose check that ingest records."""
    expires_at: float | None = None
    """When the first live run is due to be read again."""

    def same_folders(self, folder: Path) -> Iterable[stamps.SameFolder]:
        """Those of the listing that need not be listed again."""
        checksum, noted = notes.load(folder, self.readers)
        return stamps.same_folders(noted) if checksum == self.notes else ()

    def save(self, folder: Path) -> None:
        content = json.dumps(vars(self)).encode()
        with suppress(OSError):
            replace_file(folder / CACHE, zlib.crc32(content).to_bytes(4) + content)


def recall(snapshot: Snapshot, setting: str) -> Memory | None:
    """Return what is remembered, if that is whole and holds for this snapshot and this setting."""
    if snapshot.recovery:
        return None
    with suppress(OSError, ValueError):
        content = (snapshot.root / CACHE).read_bytes()
        if content[:4] == zlib.crc32(content[4:]).to_bytes(4):
            stored = json.loads(content[4:])
            if (stored.get("snapshot"), stored.get("setting")) == (identity(snapshot), setting):
                return Memory(**stored)
    return None


def identity(snapshot: Snapshot) -> str:
    """The manifest has each part's checksum. So a warehouse that is put back from a copy has the same snapshot."""
    content = snapshot.pointer.to_bytes() + (snapshot.path / MANIFEST).read_bytes()
    return ascii((str(snapshot.path), hashlib.sha256(content).hexdigest()))


def setting_of(settings: Settings) -> str:
    """Return text that changes with the settings, the user's views, runlake's code and the list of plug-ins."""
    # The text of a compiled pattern is cut short.
    patterns = [(pattern.pattern, pattern.flags) for pattern in settings.exclude]
    views = None
    if settings.views and settings.views.is_dir():
        views = [_stamp(str(file)) for file in sorted(settings.views.glob("*.[sS][qQ][lL]"))]
    return hashlib.sha256(ascii((settings, patterns, views, software())).encode()).hexdigest()


@cache
def software() -> str:
    files = [
        _stamp(os.path.join(folder, name))
        for package in (core, flows, sql, transforms, warehouse)
        for folder, _, names in os.walk(package.__path__[0])
        for name in names
        if name.endswith((".py", ".sql"))
    ]
    entries = sorted((entry.name, entry.value) for entry in plug_ins.installed())
    return hashlib.sha256(ascii((sorted(files), entries)).encode()).hexdigest()


def _stamp(path: str) -> tuple[str, int, int, int]:
    with suppress(OSError):
        status = os.stat(path)
        return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return path, -1, 0, 0
