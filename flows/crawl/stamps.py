"""Telling that a folder holds the same names as before, which takes half as long as listing it.

An entry that comes, goes or is renamed changes its folder's ctime, and no program can set that back. Network disks,
mounted buckets and FAT do not always keep to this, so only Linux's usual file systems are relied on.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from runlake.flows.crawl import entries
from runlake.flows.crawl.notes import NotedFolders

NO_STAMP = 0
SETTLED_SECONDS = 3.0
"""Times are coarse, so a folder that has just changed may change again and keep its time."""
_MOUNTS = Path("/proc/self/mountinfo")
_RELIABLE = (b"ext4", b"xfs", b"tmpfs")

SameFolder = tuple[str, str, int]
"""Its location, its entries as they are now, and its stamp."""


def reliable_devices() -> set[int]:
    """Return those whose folders get stamps."""
    devices = set()
    with suppress(OSError):  # other systems have no such file
        for mount in _MOUNTS.read_bytes().splitlines():
            place, _, kind = mount.partition(b" - ")
            if kind.split()[0] in _RELIABLE:
                devices.add(os.makedev(*map(int, place.split()[2].split(b":"))))
    return devices


def lies_on(folder: str, devices: set[int]) -> bool:
    with suppress(OSError):
        return os.stat(folder).st_dev in devices
    return False


def stamp_of(folder: str, devices: set[int], now: float) -> int:
    """Return a number that changes with the names in a folder, or NO_STAMP. Take it before listing them."""
    status = os.stat(folder)
    is_reliable = status.st_dev in devices and status.st_ctime < now - SETTLED_SECONDS
    return _stamp(status) if is_reliable else NO_STAMP


def same_folders(noted: Iterable[NotedFolders]) -> Iterator[SameFolder]:
    """Yield the folders that have the stamp with which they were noted. Each of their files is looked at again."""
    for some in noted:
        for location, before, stamp in zip(some.locations, some.entries, some.stamps, strict=True):
            try:
                if stamp != NO_STAMP and stamp == _stamp(os.stat(location)):
                    yield location, _entries_now(location, before), stamp
            except OSError:
                continue  # listing it will tell what is wrong


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_dev, status.st_ino, status.st_ctime_ns))


def _entries_now(folder: str, before: str) -> str:
    now = []
    for entry in entries.split(before):
        name, _, details = entry.partition("/")
        now.append(entries.file_entry(name, os.stat(f"{folder}/{name}")) if details else entry)
    return entries.BETWEEN.join(now)
