"""Stopping a change to a warehouse at any of its file operations."""

import os
import shutil
import sys
from contextlib import contextmanager

import pytest

CHANGES = {"os.rename", "os.link", "os.symlink", "os.mkdir", "os.remove", "os.rmdir", "runlake.fsync"}
watchers = []


def audit_hook(event, arguments):
    changes = event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if watchers and changes and "__pycache__" not in str(arguments[0]):
        watcher = watchers.pop()  # what the watcher does itself is not watched
        try:
            watcher(f"{event} {arguments[0]}")
        finally:
            watchers.append(watcher)


sys.addaudithook(audit_hook)


@contextmanager
def before_every_file_operation(watcher):
    fsync = os.fsync
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: (sys.audit("runlake.fsync", file), fsync(file))[1])
        watchers.append(watcher)
        try:
            yield
        finally:
            watchers.clear()


@contextmanager
def moments_of(lab):
    """What kill -9 leaves is the folder as it is at that moment. Copy each, and list the names for `restore`."""
    names, listings = [], set()

    def copy(operation):
        listing = tuple(sorted((str(path), path.lstat().st_size) for path in lab.warehouse.rglob("*")))
        if listing not in listings:
            listings.add(listing)
            names.append(f"moment{len(names)}")
            shutil.copytree(lab.warehouse, lab.folder / names[-1], symlinks=True)

    with before_every_file_operation(copy):
        yield names


def restore(lab, name):
    shutil.rmtree(lab.warehouse)
    shutil.copytree(lab.folder / name, lab.warehouse, symlinks=True)
