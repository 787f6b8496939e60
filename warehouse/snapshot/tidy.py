"""What follows a commit, and may fail without harm: the `current` link, and the removal of old snapshots."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import duckdb

from runlake.warehouse.catalog.connections import open_here
from runlake.warehouse.snapshot.store import CATALOG, Snapshot, Warehouse


def tidy(warehouse: Warehouse, grace_seconds: float) -> None:
    """Needs the writer's lock. Whatever cannot be done now is tried again by the next ingest."""
    snapshot = warehouse.latest()
    link = warehouse.root / "current"
    if snapshot:
        with suppress(OSError):
            _follow(link, snapshot)
    keep = {link.resolve().name}
    if snapshot:
        keep.add(snapshot.id)
        keep.update(name for name, since in snapshot.pointer.retired.items() if time.time() - since < grace_seconds)
    with suppress(OSError):
        for folder in (warehouse.root / "snapshots").iterdir():
            with suppress(OSError):
                if folder.name not in keep and not _is_open(folder):
                    (folder / CATALOG).unlink(missing_ok=True)  # on Windows this is what fails while it is open
                    shutil.rmtree(folder)


def _follow(link: Path, snapshot: Snapshot) -> None:
    if link.is_symlink() and link.resolve() == snapshot.path:
        return
    if link.is_dir() and not link.is_symlink():
        shutil.rmtree(link)  # a copy of the warehouse turned the link into a folder, which would go stale
    temporary = link.with_name("current.new")
    temporary.unlink(missing_ok=True)
    try:
        temporary.symlink_to(snapshot.path.relative_to(link.parent), target_is_directory=True)
        os.replace(temporary, link)
    except OSError:
        link.unlink(missing_ok=True)  # no link is better than one to an old snapshot
        os.replace(temporary, link)


def _is_open(folder: Path) -> bool:
    """Whether a DuckDB client has the snapshot open, as far as can be told."""
    for connection, path in list(open_here.items()):
        if path == folder:
            with suppress(duckdb.ConnectionException):
                connection.cursor().close()
                return True
    if sys.platform == "win32" or not (folder / CATALOG).exists():
        return False
    try:
        import fcntl
    except ImportError:
        return False
    with open(folder / CATALOG, "rb+") as stream:
        try:
            fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False
