"""What follows a commit, and may fail without harm: the `current` link, and the removal of old snapshots."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from runlake.warehouse.snapshot.clients import open_here
from runlake.warehouse.snapshot.store import CATALOG, STAGING, Snapshot, Warehouse


def tidy(warehouse: Warehouse, grace_seconds: float) -> None:
    """Remove only retired snapshots and unfinished drafts. Needs the writer's lock.

    Whatever cannot be done now is tried again by the next ingest.
    """
    snapshot = warehouse.latest()
    link = warehouse.root / "current"
    if snapshot:
        with suppress(OSError):
            _follow(link, snapshot)
    retired = snapshot.pointer.retired if snapshot else {}
    for folder in warehouse.folders():
        if folder.name == link.resolve().name or (snapshot and folder.name == snapshot.id):
            continue
        with suppress(OSError):
            if folder.name in retired:
                if time.time() - retired[folder.name] >= grace_seconds and not _is_open(folder):
                    (folder / CATALOG).unlink(missing_ok=True)  # on Windows this is what fails while it is open
                    shutil.rmtree(folder)
            elif warehouse.is_draft(folder):
                discard_draft(folder)


def discard_draft(folder: Path) -> None:
    """The staging folder goes last, so that what a kill leaves is still known as a draft."""
    with suppress(OSError):  # the disk may be full
        (folder / STAGING).mkdir(exist_ok=True)
    for path in sorted(folder.iterdir(), key=lambda path: path.name == STAGING):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.rmdir()


def unaccounted(snapshot: Snapshot) -> list[Path]:
    """Return the snapshots' folders that are neither published, retired nor drafts. They are never removed."""
    warehouse, known = Warehouse(snapshot.root), {snapshot.id, *snapshot.pointer.retired}
    return [folder for folder in warehouse.folders() if folder.name not in known and not warehouse.is_draft(folder)]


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
            import duckdb  # here, since an ingest that finds nothing new does without it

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
