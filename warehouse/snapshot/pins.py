"""Snapshots that are kept for good.

A pin is a warehouse of its own below `pins/`, with one snapshot of hard links. So no list of pins can be lost, nothing
that tidies or upgrades the main warehouse touches one, and a damaged pin is recovered like any warehouse.
"""

import gzip
import hashlib
import re
import secrets
import shutil
import unicodedata
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import NamedTuple

import msgspec

from runlake.core.errors import RunlakeError
from runlake.warehouse.catalog.connections import views_script
from runlake.warehouse.snapshot import disk, integrity
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import MARKER, PIN, Snapshot, Warehouse

LONGEST_NAME = 200
_VIEWS = "views.sql.gz"
_REMOVED = ".removed-"


class Pin(NamedTuple):
    name: str
    snapshot: str | None
    pinned_at: str | None
    runlake_version: str | None


def find(warehouse: Warehouse, name: str) -> Warehouse:
    pinned = _place(warehouse, name)
    if not _is_made(pinned):
        raise RunlakeError(f"{warehouse.root} has no pin called {name!r}. `runlake pin` lists those that it has.")
    return pinned


def every_pin(warehouse: Warehouse) -> list[Pin]:
    """Return the pins, oldest first."""
    places = (Warehouse(folder) for folder in warehouse.root.glob("pins/[!.]*"))
    return sorted(map(describe, filter(_is_made, places)), key=lambda pin: (pin.pinned_at or "", pin.name))


def describe(pinned: Warehouse) -> Pin:
    """A pin whose description is damaged still opens by its name. It is listed by its folder's."""
    with suppress(OSError, ValueError, TypeError):
        return Pin(**msgspec.json.decode((pinned.root / PIN).read_bytes(), type=dict[str, str]))
    return Pin(pinned.root.name, None, None, None)


def pinned_views(pinned: Warehouse) -> str:
    path = pinned.root / _VIEWS
    try:
        return zlib.decompress(path.read_bytes(), wbits=31).decode()  # unlike gzip's, it refuses an empty file
    except (OSError, zlib.error) as error:
        raise RunlakeError(
            f"The pin's views in {path} cannot be read: {error}. Restore the file from a backup. "
            f"Until then, --warehouse {pinned.root} reads the pin's rows with today's views."
        ) from error


def add(warehouse: Warehouse, name: str) -> Snapshot:
    """Pin the latest snapshot, which must have today's format. Needs the writer's lock."""
    pinned, snapshot = _place(warehouse, name), warehouse.current()
    if _is_made(pinned):
        if (earlier := pinned.current()).id != snapshot.id:
            raise RunlakeError(f"{name!r} already pins snapshot {earlier.id}. Choose another name.")
        return earlier
    if damaged := integrity.damaged_parts(snapshot, thorough=True):
        raise RunlakeError(f"Nothing was pinned: {min(damaged)} is damaged. Run `runlake ingest --repair` first.")
    shutil.rmtree(pinned.root, ignore_errors=True)  # what a killed attempt left
    pinned.root.mkdir(parents=True)
    pin = Pin(name, snapshot.id, datetime.now(UTC).isoformat(timespec="seconds"), version("runlake"))
    disk.write(pinned.root / MARKER, b"This folder is a pinned snapshot of a runlake warehouse. It never changes.\n")
    disk.write(pinned.root / PIN, msgspec.json.encode(pin._asdict()))
    disk.write(pinned.root / _VIEWS, gzip.compress(views_script(snapshot).encode()))
    for folder in (pinned.root.parent, warehouse.root):
        disk.flush_folder(folder)
    with Draft(pinned, snapshot, snapshot.id) as draft:
        parts = draft.gather(snapshot.parts + snapshot.state_parts)
        return draft.publish(parts, snapshot.extras, snapshot.manifest.extras_digest)


def remove(warehouse: Warehouse, name: str) -> None:
    """Needs the writer's lock. The pin is renamed first, so that a kill leaves all of it or nothing."""
    folder = find(warehouse, name).root
    folder.rename(folder.with_name(_REMOVED + secrets.token_hex(4)))
    for removed in folder.parent.glob(f"{_REMOVED}*"):
        shutil.rmtree(removed, ignore_errors=True)


def _is_made(pinned: Warehouse) -> bool:
    return any(not pinned.is_draft(folder) for folder in pinned.folders())


def check_name(name: str) -> None:
    if not name.strip() or len(name) > LONGEST_NAME or re.search("[\ud800-\udfff]", name):
        raise RunlakeError(f"A pin's name is text of 1 to {LONGEST_NAME} characters.")


def _place(warehouse: Warehouse, name: str) -> Warehouse:
    check_name(name)
    return Warehouse(warehouse.root / "pins" / _folder_name(name))


def _folder_name(name: str) -> str:
    """Safe on any disk, and different for names that differ only in case or punctuation."""
    name = unicodedata.normalize("NFC", name)
    words = "-".join(re.findall("[A-Za-z0-9]+", name))[:30] or "pin"
    return f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
