"""Listing a source's files. Nothing is opened, no reader is loaded, and no object is kept for a file."""

import hashlib
import os
import re
import stat
import sys
import time
from array import array
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from runlake.core import storage
from runlake.core.paths import upwards, within_any
from runlake.flows.crawl.entries import BETWEEN, file_entry, folder_names, object_entry
from runlake.flows.crawl.skipping import SkipRules
from runlake.flows.crawl.stamps import NO_STAMP, SameFolder, lies_on, reliable_devices, stamp_of
from runlake.transforms.model.problems import Problem
from runlake.warehouse.export import target as export_target

_JUNCTION_TAG = 0xA0000003
"""IO_REPARSE_TAG_MOUNT_POINT, which `stat` has only on Windows."""

Roots = dict[str, set[str] | None]
"""Folders to list, each with the only files wanted from it, if not all. No two overlap."""


@dataclass
class Tree:
    """What was listed of one root."""

    top: str
    """The root, or the folder of the one object that it names."""
    folders: dict[str, str] = field(default_factory=dict)
    """Each folder's entries, by its location."""
    problems: list[Problem] = field(default_factory=list)
    stamps: "array[int]" = field(default_factory=lambda: array("q"))
    """Those of the `folders`, in their order, if a whole folder on a disk was listed."""


class Listing:
    """Lists the sources of one ingest, and notes what it could not see."""

    def __init__(
        self,
        roots: Roots,
        bulk_folders: Iterable[tuple[str, str, str]],
        exclude: Sequence[re.Pattern[str]] = (),
        same: Iterable[SameFolder] = (),
    ) -> None:
        """The `same` folders are not listed. They must come from a listing with these arguments, in its order."""
        self.now = time.time()
        self.roots = roots
        self.skip_rules = SkipRules(exclude, bulk_folders)
        self.unreadable: set[str] = set()
        self.trees: dict[str, Tree] = {}
        """By root. One that is gone has none."""
        self._problems: list[Problem] = []
        self._devices = reliable_devices()
        self._same = iter(same)
        self._next_same = next(self._same, None)
        self._reached = {root for root, only in roots.items() if only is None}
        self._above = {place for root in self._reached for place in upwards(root)}
        for root, only in roots.items():
            with suppress(FileNotFoundError):
                self.trees[root] = self.tree(root, only)

    def has_all(self, sources: Iterable[str]) -> bool:
        """Whether the sources are there, and every root is a whole folder."""
        if not all(storage.is_url(source) or os.path.exists(source) for source in sources):
            return False
        tops = {tree.top for root, tree in self.trees.items() if tree.top == root}
        return all(only is None and root in tops for root, only in self.roots.items())

    @cached_property
    def digest(self) -> str:
        """Return text that changes with anything that was seen."""
        problems = [tree.problems for tree in self.trees.values()]
        digest = hashlib.sha256(ascii((list(self.trees), problems, sorted(self.skip_rules.excluded))).encode())
        for tree in self.trees.values():
            entries = iter(tree.folders.values())  # they name the folders, and so settle their order
            while some := list(islice(entries, 4096)):
                digest.update(f"{BETWEEN}/".join([*some, ""]).encode(errors="surrogatepass"))
        return digest.hexdigest()

    def tree(self, root: str, only: Collection[str] | None = None) -> Tree:
        """List a folder and all below it, or `only` the files of these names in it."""
        tree = Tree(root)
        self._problems = tree.problems
        if storage.is_url(root):
            self._list_objects(tree)
        elif only is None:
            self._list_disk(tree)
        else:
            named = {name: os.stat(f"{root}/{name}") for name in sorted(only)}
            files = (file_entry(name, status) for name, status in named.items() if stat.S_ISREG(status.st_mode))
            tree.folders[root] = BETWEEN.join(files)
        return tree

    def _list_disk(self, tree: Tree) -> None:
        waiting = deque([tree.top])
        takes_stamps = lies_on(tree.top, self._devices)  # on a network disk, each would be a request for nothing
        while waiting:
            location = waiting.popleft()
            if self._next_same and self._next_same[0] == location:
                _, entries, stamp = self._next_same
                self._next_same = next(self._same, None)
            else:
                entries, stamp = self._try_folder(location, location == tree.top, takes_stamps)
            tree.folders[location] = entries
            tree.stamps.append(stamp)
            if names := folder_names(entries):
                waiting += map((location.rstrip("/") + "/").__add__, names)

    def _try_folder(self, location: str, is_top: bool, takes_stamp: bool) -> tuple[str, int]:
        """Return the folder's entries, and its stamp if the same names would give the same entries again."""
        try:
            stamp = stamp_of(location, self._devices, self.now) if takes_stamp else NO_STAMP
            entries, goes_by_names = self._list_folder(location, is_top)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self._cannot_read(location, error)
            elif is_top:  # any other was deleted since its parent was listed
                raise
            return "", NO_STAMP
        return entries, stamp if goes_by_names else NO_STAMP

    def _list_folder(self, location: str, is_top: bool) -> tuple[str, bool]:
        """Return the folder's entries, and whether there was no link, fault or other thing to look at each time."""
        rules = self.skip_rules
        with os.scandir(location) as listing:
            inside = {entry.name: entry for entry in listing}
        if not is_top and rules.skips_content(location, inside):
            return "", True
        goes_by_names = export_target.RECORD not in inside
        if export_target.RECORD in inside:  # exported rows must not come back as the user's own tables
            for name in export_target.DiskFolder(location).record().files:
                inside.pop(name, None)
        prefix = location.rstrip("/") + "/"
        on_windows = sys.platform == "win32"
        entries = []
        for name in sorted(inside):
            entry = inside[name]
            if (rules.has_patterns or name[0] == ".") and rules.skips_name(prefix, name):
                goes_by_names &= prefix + name not in rules.excluded
                continue
            try:
                if entry.is_symlink() or (on_windows and _is_junction(entry)):
                    goes_by_names = False
                    if not self._should_follow(entry):
                        continue
                if not entry.is_dir():
                    # Windows lists the size and time that a file had when it was last closed.
                    status = os.stat(entry.path) if on_windows else entry.stat()
                    if stat.S_ISREG(status.st_mode):  # opening a named pipe or a device could wait for ever
                        entries.append(file_entry(name, status))
                elif not rules.skips_folder(prefix, name, inside):
                    entries.append(name + "/")
            except OSError as error:
                goes_by_names = False
                if not isinstance(error, FileNotFoundError):
                    self._cannot_read(prefix + name, error)
        return BETWEEN.join(entries), goes_by_names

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

    def _list_objects(self, tree: Tree) -> None:
        objects = sorted(storage.list_objects(tree.top))
        if [stored.url for stored in objects] == [tree.top]:  # the URL names one object
            tree.top = tree.top.rpartition("/")[0]
        paths = [tuple(filter(None, stored.url[len(tree.top) + 1 :].split("/"))) for stored in objects]
        names_in: dict[tuple[str, ...], set[str]] = {}
        for path in paths:
            for depth, name in enumerate(path):
                names_in.setdefault(path[:depth], set()).add(name)
        locations = self._folders_of_keys(tree.top, names_in)
        entries: dict[tuple[str, ...], list[str]] = {path: [] for path in locations}
        for path in filter(None, locations):
            entries[path[:-1]].append(f"{path[-1]}/")
        for stored, path in zip(objects, paths, strict=True):
            stands_for_a_folder = stored.url.endswith(("/", "_$folder$")) or (path in names_in and not stored.size)
            if stands_for_a_folder or path[:-1] not in locations:
                continue
            if not self.skip_rules.skips_name(stored.url.removesuffix(path[-1]), path[-1]):
                entries[path[:-1]].append(object_entry(path[-1], stored, locations[path[:-1]]))
        tree.folders = {location: BETWEEN.join(entries[path]) for path, location in locations.items()}

    def _folders_of_keys(self, top: str, names_in: Mapping[tuple[str, ...], set[str]]) -> dict[tuple[str, ...], str]:
        """Keys are flat. Locate the folders that they imply and that are not skipped. Each comes after its parent."""
        locations: dict[tuple[str, ...], str] = {(): top}
        for path, inside in names_in.items():
            if path and path[:-1] in locations:
                prefix, name = locations[path[:-1]].rstrip("/") + "/", path[-1]
                if not (
                    self.skip_rules.skips_name(prefix, name)
                    or self.skip_rules.skips_folder(prefix, name, names_in[path[:-1]])
                    or self.skip_rules.skips_content(prefix + name, inside)
                ):
                    locations[path] = prefix + name
        return locations


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """A disk that is mounted in a folder has the same tag, but leads nowhere else."""
    if getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) != _JUNCTION_TAG:
        return False
    return os.path.realpath(entry.path) != os.path.join(os.path.realpath(os.path.dirname(entry.path)), entry.name)
