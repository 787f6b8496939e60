"""Remembering what kind each file is, so that an unchanged file is not opened again."""

import gzip
import json
import threading
import zlib
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from runlake.core.paths import within_any
from runlake.flows.crawl.claims import recognise
from runlake.flows.history.state import State
from runlake.transforms.model.files import File
from runlake.transforms.readers import revision_of_all
from runlake.warehouse.snapshot.disk import replace_file

CACHE = "kinds.cache"


class Kinds:
    """Recognises files through a cache that lies beside the snapshots. gzip's checksum refuses a damaged one."""

    def __init__(self, warehouse: Path, state: State) -> None:
        self._path = warehouse / CACHE
        self._state, self._asking_state = state, threading.Lock()
        self._known: dict[str, list[str | None]] = {}
        self._changed = False
        with suppress(OSError, EOFError, zlib.error):
            revision, _, kinds = gzip.decompress(self._path.read_bytes()).partition(b"\n")
            if revision == revision_of_all().encode():
                self._known = json.loads(kinds)

    def __call__(self, file: File) -> str | None:
        known = self._known.get(file.location)
        if known and known[0] == file.stamp:
            return known[1]
        kind = recognise(file)
        if not file.problems:
            self._known[file.location] = [file.stamp, kind]
            self._changed = True
        elif file.has_problem("unreadable"):  # it stays with its run, which keeps its rows
            with self._asking_state:
                claimed = self._state.known_file(file.location)
            return claimed.kind if claimed else None
        return kind

    def save(self, listed: Container[str], roots: set[str]) -> None:
        """Store the kinds, less those of files below `roots` that are no longer listed."""
        if self._changed:
            kinds = {path: kind for path, kind in self._known.items() if path in listed or not within_any(path, roots)}
            with suppress(OSError):
                replace_file(self._path, gzip.compress(f"{revision_of_all()}\n{json.dumps(kinds)}".encode(), 1))
