"""Listing a source's files into a tree. Nothing is opened."""

import os
import re
import stat
import sys
import time
from collections import deque
from collections.abc import Collection, Sequence

from runlake.core import storage
from runlake.core.paths import upwards, within_any
from runlake.flows.crawl.skipping import SkipRules
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.problems import Problem
from runlake.warehouse.export import target as export_target

_JUNCTION_TAG = 0xA0000003
"""IO_REPARSE_TAG_MOUNT_POINT, which `stat` has only on Windows."""


class Listing:
    """Lists the sources of one ingest, and notes what it could not see. `roots` are the folders among them."""

    def __init__(self, roots: set[str], exclude: Sequence[re.Pattern[str]] = (), live_seconds: float = 0) -> None:
        self.now = time.time()
        self.skip_rules = SkipRules(exclude)
        self.unreadable: set[str] = set()
        self._live_seconds = live_seconds
        self._problems: list[Problem] = []
        self._reached = set(roots)
        self._above = {place for root in roots for place in upwards(root)}

    def tree(self, root: str, only: Collection[str] | None = None) -> tuple[Folder, list[Problem]]:
        """List a folder and all below it, or `only` the files of these names in it."""
        self._problems = []
        top = _folder(root)
        if storage.is_url(root):
            top = self._list_objects(top)
        elif only is None:
            self._list_disk(top)
        else:
            for name in sorted(only):
                self._add_file(top, name, os.stat(f"{root}/{name}"))
        return top, self._problems

    def _list_disk(self, top: Folder) -> None:
        waiting = deque([top])
        while waiting:
            folder = waiting.popleft()
            try:
                self._list_folder(folder, is_top=folder is top)
            except FileNotFoundError:  # any other was deleted since its parent was listed
                if folder is top:
                    raise
            except OSError as error:
                self._cannot_read(folder.location, error)
            waiting += folder.folders.values()

    def _list_folder(self, folder: Folder, is_top: bool) -> None:
        with os.scandir(folder.location) as listing:
            entries = {entry.name: entry for entry in listing}
        if not is_top and self.skip_rules.skips_content(folder.name, entries):
            return
        if export_target.RECORD in entries:  # exported rows must not come back as the user's own tables
            for name in export_target.DiskFolder(folder.location).record().files:
                entries.pop(name, None)
        prefix = folder.location.rstrip("/") + "/"
        on_windows = sys.platform == "win32"
        for name, entry in sorted(entries.items()):
            if self.skip_rules.skips_name(prefix + name, name):
                continue
            try:
                is_link = entry.is_symlink() or (on_windows and _is_junction(entry))
                if is_link and not self._should_follow(entry):
                    continue
                if not entry.is_dir():
                    # Windows lists the size and time that a file had when it was last closed.
                    self._add_file(folder, name, os.stat(entry.path) if on_windows else entry.stat())
                elif not self.skip_rules.skips_folder(prefix + name, name, entries):
                    folder.add_folder(name)
            except FileNotFoundError:
                continue
            except OSError as error:
                self._cannot_read(prefix + name, error)

    def _add_file(self, folder: Folder, name: str, status: os.stat_result) -> None:
        if stat.S_ISREG(status.st_mode):  # opening a named pipe or a device could wait for ever
            location = f"{folder.location.rstrip('/')}/{name}"
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            folder.add_file(self._file(location, name, status.st_size, status.st_mtime, stamp))

    def _file(self, location: str, name: str, size: int, modified: float, stamp: str) -> File:
        return File(location, name, size, modified, stamp, fresh=abs(self.now - modified) < self._live_seconds)

    def _should_follow(self, link: os.DirEntry[str]) -> bool:
        """Follow a link only to what no other way reaches: that ends loops, and counts nothing twice."""
        target = os.path.realpath(link.path).replace(os.sep, "/")
        if not os.path.exists(target):
            if "tfevents" in link.name:
                message = "is a link to a file that is not there"
                self._problems.append(Problem(link.path.replace(os.sep, "/"), None, "warning", "broken_link", message))
            return False
        target = target.rstrip("/") or "/"  # a drive is C:/, and `upwards` calls it C:
        if target in self._above or within_any(target, self._reached):
            return False
        if link.is_dir():
            self._reached.add(target)
            self._above.update(upwards(target))
        return True

    def _cannot_read(self, location: str, error: OSError) -> None:
        self.unreadable.add(location)
        self._problems.append(Problem(location, None, "error", "unreadable", f"could not be listed: {error.strerror}"))

    def _list_objects(self, top: Folder) -> Folder:
        entries = sorted(storage.list_objects(top.location))
        if [entry.url for entry in entries] == [top.location]:  # the URL names one object
            top = _folder(top.location.rpartition("/")[0])
        paths = [tuple(filter(None, entry.url[len(top.location) + 1 :].split("/"))) for entry in entries]
        names_in: dict[tuple[str, ...], set[str]] = {}
        for path in paths:
            for depth, name in enumerate(path):
                names_in.setdefault(path[:depth], set()).add(name)
        folders = self._folders_of_keys(top, names_in)
        for entry, path in zip(entries, paths, strict=True):
            stands_for_a_folder = entry.url.endswith(("/", "_$folder$")) or (path in names_in and not entry.size)
            folder = None if stands_for_a_folder else folders.get(path[:-1])
            if folder and not self.skip_rules.skips_name(entry.url, path[-1]):
                folder.add_file(self._file(entry.url, path[-1], entry.size, entry.modified, entry.version))
        return top

    def _folders_of_keys(self, top: Folder, names_in: dict[tuple[str, ...], set[str]]) -> dict[tuple[str, ...], Folder]:
        """Keys are flat. Make the folders that they imply and that are not skipped. Each comes after its parent."""
        folders: dict[tuple[str, ...], Folder] = {(): top}
        for path, inside in names_in.items():
            parent = folders.get(path[:-1]) if path else None
            if parent and not (
                self.skip_rules.skips_name(f"{parent.location}/{path[-1]}", path[-1])
                or self.skip_rules.skips_folder(f"{parent.location}/{path[-1]}", path[-1], names_in[path[:-1]])
                or self.skip_rules.skips_content(path[-1], inside)
            ):
                folders[path] = parent.add_folder(path[-1])
        return folders


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """A disk that is mounted in a folder has the same tag, but leads nowhere else."""
    if getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) != _JUNCTION_TAG:
        return False
    return os.path.realpath(entry.path) != os.path.join(os.path.realpath(os.path.dirname(entry.path)), entry.name)


def _folder(location: str) -> Folder:
    return Folder(location, location.rstrip("/").rpartition("/")[2])
