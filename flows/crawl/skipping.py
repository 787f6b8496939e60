"""What a crawl passes over, on a disk and in object storage alike."""

import re
from collections.abc import Collection, Iterable, Sequence

from runlake.warehouse.export.target import RECORD
from runlake.warehouse.snapshot.store import MARKER

_TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".tox", "__MACOSX", "__pycache__", "node_modules", "site-packages"}
)
_ENVIRONMENT_OR_OUTPUT = frozenset({"pyvenv.cfg", "conda-meta", MARKER, RECORD})
"""A folder that holds one of these is a Python environment, or runlake's own output."""
_UNITY_CACHES = frozenset({"Library", "Temp", "obj"})
_IN_UNITY_LIBRARY = frozenset({"PackageCache", "ScriptAssemblies", "ArtifactDB"})


class SkipRules:
    """They apply below a source, never to the source itself."""

    def __init__(self, exclude: Sequence[re.Pattern[str]], bulk_folders: Iterable[tuple[str, str]]) -> None:
        self._exclude = exclude
        self.has_patterns = bool(exclude)
        """If not, only a name that starts with a dot can be skipped by `skips_name`."""
        self._bulk = [(re.compile(f"/(?:{path})$"), re.compile(beside or ".*")) for path, beside in bulk_folders]
        # One search for all is much quicker. Joining patterns would renumber their groups.
        can_be_joined = not any(re.search(r"\\\d|\(\?[P(]", path.pattern) for path, _ in self._bulk)
        joined = "|".join(path.pattern[1:-1] for path, _ in self._bulk)
        self._may_be_bulk = re.compile(f"/(?:{joined})$") if can_be_joined else None
        self.excluded: set[str] = set()
        """The locations that the user's patterns have matched."""

    def skips_name(self, prefix: str, name: str) -> bool:
        """For files and folders. macOS keeps a file's metadata beside it, under its name with `._` in front."""
        if name.startswith("._"):
            return True
        if self._exclude and any(pattern.search(prefix + name) for pattern in self._exclude):
            self.excluded.add(prefix + name)
            return True
        return False

    def skips_folder(self, location: str, name: str, beside: Collection[str]) -> bool:
        """Judge a folder before it is listed, by its path and the names beside it."""
        if name in _TOOL_FOLDERS or (name in _UNITY_CACHES and ("Assets" in beside or "ProjectSettings" in beside)):
            return True
        if self._may_be_bulk and not self._may_be_bulk.search(location):
            return False
        return any(path.search(location) and any(map(sign.fullmatch, beside)) for path, sign in self._bulk)

    def skips_content(self, location: str, inside: Collection[str]) -> bool:
        """Judge a folder by the names in it. Unity's cache is known even without the rest of its project."""
        is_unity_cache = location.endswith("/Library") and not _IN_UNITY_LIBRARY.isdisjoint(inside)
        return is_unity_cache or not _ENVIRONMENT_OR_OUTPUT.isdisjoint(inside)
