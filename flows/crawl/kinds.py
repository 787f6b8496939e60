"""Remembering what kind each file is, so that an unchanged file is not opened again."""

import json
from contextlib import suppress
from pathlib import Path

from runlake.core.paths import within_any
from runlake.flows.crawl.claims import recognise
from runlake.transforms.model.files import File
from runlake.transforms.readers import registry, revision
from runlake.warehouse.snapshot.disk import replace_file


class Kinds:
    """Recognises files through a cache that lies beside the snapshots."""

    def __init__(self, warehouse: Path) -> None:
        self._path = warehouse / "kinds.json"
        self._revision = [revision(name) for name in registry().readers]
        self._known: dict[str, list[str | None]] = {}
        self._changed = False
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if stored["revision"] == self._revision:
                self._known = stored["kinds"]

    def __call__(self, file: File) -> str | None:
        known = self._known.get(file.location)
        if known and known[0] == file.stamp:
            return known[1]
        kind = recognise(file)
        if not file.problems:
            self._known[file.location] = [file.stamp, kind]
            self._changed = True
        return kind

    def save(self, listed: set[str], roots: set[str]) -> None:
        """Store the kinds, less those of files below `roots` that are no longer listed."""
        if self._changed:
            kinds = {path: kind for path, kind in self._known.items() if path in listed or not within_any(path, roots)}
            with suppress(OSError):
                replace_file(self._path, json.dumps({"revision": self._revision, "kinds": kinds}).encode())
