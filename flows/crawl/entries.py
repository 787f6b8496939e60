"""A folder's listing as one short text, which is quick to compare and to store, and takes little memory.

An entry is `name/` for a folder and `name/details` for a file. They are joined by NUL, which no name can hold.
"""

import json
import os

from runlake.core import storage
from runlake.transforms.model.files import File

BETWEEN = "\0"


def file_entry(name: str, status: os.stat_result) -> str:
    return f"{name}/{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def object_entry(name: str, stored: storage.StoredObject, folder: str) -> str:
    """A key with doubled slashes is not its folder's location and its name, so the entry spells it out."""
    url = None if stored.url == f"{folder.rstrip('/')}/{name}" else stored.url
    return f"{name}/{json.dumps([stored.size, stored.modified, stored.version, url])}"


def split(entries: str) -> list[str]:
    return entries.split(BETWEEN) if entries else []


def folder_names(entries: str) -> list[str]:
    return [entry[:-1] for entry in split(entries) if entry[-1] == "/"] if _count_folders(entries) else []


def count_files(entries: str) -> int:
    return entries.count(BETWEEN) + 1 - _count_folders(entries) if entries else 0


def _count_folders(entries: str) -> int:
    return entries.count(f"/{BETWEEN}") + entries.endswith("/")


def file_on_disk(location: str, name: str, details: str) -> File:
    """Its details are its stamp: `size:mtime_ns:ctime_ns`."""
    size, modified, _ = details.split(":")
    seconds, nanoseconds = divmod(int(modified), 1_000_000_000)
    return File(location, name, int(size), seconds + nanoseconds * 1e-9, details)  # as `st_mtime` is rounded


def file_in_storage(location: str, name: str, details: str) -> File:
    size, modified, version, url = json.loads(details)
    return File(url or location, name, size, modified, version)
