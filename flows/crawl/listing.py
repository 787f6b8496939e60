"""Listing a source's files. Nothing is opened."""

import os
import re
import stat
import time
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from runlake.core import remote
from runlake.core.paths import upwards, within_any
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.problems import Problem
from runlake.warehouse.export import target as export_target
from runlake.warehouse.snapshot.store import MARKER

SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".tox", "__MACOSX", "__pycache__", "node_modules", "site-packages"}
)
SKIPPING_MARKS = frozenset({"pyvenv.cfg", "conda-meta", MARKER, export_target.RECORD})
"""A folder that holds one of these is a Python environment, or runlake's own output."""
UNITY_CACHES = frozenset({"Library", "Temp", "obj"})


@dataclass
class Crawl:
    """Lists sources into trees, and notes what it passed over."""

    roots: set[str]
    exclude: Sequence[re.Pattern[str]]
    live_seconds: float
    now: float = field(default_factory=time.time)
    problems: list[Problem] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)
    unreadable: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._reached = set(self.roots)
        self._above = {place for root in self.roots for place in upwards(root)}

    def list(self, root: str, only: Collection[str] | None = None) -> Folder:
        """List a folder and all below it, or `only` the files of these names in it."""
        top = Folder(root, root.rstrip("/").rpartition("/")[2])
        if remote.is_url(root):
            return self._list_objects(top)
        if only is not None:
            for name in sorted(only):
                self._add_file(top, name, os.stat(f"{root}/{name}"))
            return top
        waiting = deque([top])
        while waiting:
            folder = waiting.popleft()
            try:
                waiting += self._list_one(folder, is_top=folder is top)
            except FileNotFoundError:  # any other was deleted since its parent was listed
                if folder is top:
                    raise
            except OSError as error:
                self._cannot_read(folder.location, error)
        return top

    def _list_one(self, folder: Folder, is_top: bool) -> Sequence[Folder]:
        with os.scandir(folder.location) as listing:
            entries = {entry.name: entry for entry in listing}
        if not is_top and not SKIPPING_MARKS.isdisjoint(entries):
            return []
        if export_target.RECORD in entries:  # exported rows must not come back as the user's own tables
            for name in export_target.Folder(folder.location).record().files:
                entries.pop(name, None)
        is_unity_project = "Assets" in entries or "ProjectSettings" in entries
        prefix = folder.location.rstrip("/") + "/"
        children = []
        for name in sorted(entries):
            entry = entries[name]
            if name.startswith("._") or (self.exclude and self._is_excluded(prefix + name)):
                continue
            try:
                if entry.is_symlink() and not self._should_follow(entry):
                    continue
                if not entry.is_dir():
                    self._add_file(folder, name, entry.stat())
                elif not (_is_skipped(name, entry.path) or (is_unity_project and name in UNITY_CACHES)):
                    children.append(folder.add_folder(name))
            except FileNotFoundError:
                continue
            except OSError as error:
                self._cannot_read(prefix + name, error)
        return children

    def _add_file(self, folder: Folder, name: str, status: os.stat_result) -> None:
        if stat.S_ISREG(status.st_mode):  # opening a named pipe or a device could wait for ever
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            folder.add_file(self._file(folder, name, status.st_size, status.st_mtime, stamp))

    def _file(self, folder: Folder, name: str, size: int, modified: float, stamp: str) -> File:
        fresh = abs(self.now - modified) < self.live_seconds
        return File(f"{folder.location.rstrip('/')}/{name}", name, size, modified, stamp, fresh)

    def _should_follow(self, link: os.DirEntry[str]) -> bool:
        """Follow a link only to what no other way reaches: that ends loops, and counts nothing twice."""
        target = os.path.realpath(link.path).replace(os.sep, "/")
        if not os.path.exists(target):
            if "tfevents" in link.name:
                message = "is a link to a file that is not there"
                self.problems.append(Problem(link.path.replace(os.sep, "/"), None, "warning", "broken_link", message))
            return False
        if target in self._above or within_any(target, self._reached):
            return False
        if link.is_dir():
            self._reached.add(target)
            self._above.update(upwards(target))
        return True

    def _is_excluded(self, location: str) -> bool:
        if any(pattern.search(location) for pattern in self.exclude):
            self.excluded.add(location)
            return True
        return False

    def _cannot_read(self, location: str, error: OSError) -> None:
        self.unreadable.add(location)
        self.problems.append(Problem(location, None, "error", "unreadable", f"could not be listed: {error.strerror}"))

    def _list_objects(self, top: Folder) -> Folder:
        entries = sorted(remote.list_objects(top.location))
        if [entry.url for entry in entries] == [top.location]:  # the URL names one object
            parent = top.location.rpartition("/")[0]
            top = Folder(parent, parent.rpartition("/")[2])
        # Keys are flat, and a folder is passed over for what it holds, so what each holds must be known first.
        paths = [tuple(filter(None, entry.url[len(top.location) + 1 :].split("/"))) for entry in entries]
        holds: dict[tuple[str, ...], set[str]] = {}
        for path in paths:
            for depth, name in enumerate(path):
                holds.setdefault(path[:depth], set()).add(name)
        listed: dict[tuple[str, ...], Folder] = {(): top}
        for path, names in holds.items():  # each comes after its parent
            if not path or (folder := listed.get(path[:-1])) is None:
                continue
            name, beside = path[-1], holds[path[:-1]]
            if not (
                name.startswith("._")
                or self._is_excluded(f"{folder.location}/{name}")
                or name in SKIPPED_FOLDERS
                or not SKIPPING_MARKS.isdisjoint(names)
                or (name in UNITY_CACHES and beside & {"Assets", "ProjectSettings"})
                or (name == "Library" and names & {"PackageCache", "ScriptAssemblies", "ArtifactDB"})
            ):
                listed[path] = folder.add_folder(name)
        for entry, path in zip(entries, paths, strict=True):
            if entry.url.endswith(("/", "_$folder$")) or (path in holds and not entry.size):
                continue  # it stands for a folder
            if (folder := listed.get(path[:-1])) and not path[-1].startswith("._") and not self._is_excluded(entry.url):
                file = self._file(folder, path[-1], entry.size, entry.modified, entry.version)
                file.location = entry.url  # which differs where a key has a doubled slash
                folder.add_file(file)
        return top


def _is_skipped(name: str, path: str) -> bool:
    if name == "Library":  # Unity's cache, also where the rest of the project was not copied
        return any(os.path.exists(f"{path}/{mark}") for mark in ("PackageCache", "ScriptAssemblies", "ArtifactDB"))
    return name in SKIPPED_FOLDERS
