"""What a crawl passes over, on a disk and in object storage alike."""

import re
from collections.abc import Collection, Sequence

from runlake.transforms.readers import bulk_folders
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

    def __init__(self, exclude: Sequence[re.Pattern[str]]) -> None:
        self._exclude = exclude
        self._bulk = [(re.compile(f"/(?:{path})$"), re.compile(beside or ".*")) for path, beside in bulk_folders()]
        self.excluded: set[str] = set()
        """The locations that the user's patterns have matched."""

    def skips_name(self, location: str, name: str) -> bool:
        """For files and folders. macOS keeps a file's metadata beside it, under its name with `._` in front."""
        if name.startswith("._"):
            return True
        if self._exclude and any(pattern.search(location) for pattern in self._exclude):
            self.excluded.add(location)
            return True
        return False

    def skips_folder(self, location: str, name: str, beside: Collection[str]) -> bool:
        """Judge a folder before it is listed, by its path and the names beside it."""
        in_unity_project = "Assets" in beside or "ProjectSettings" in beside
        if name in _TOOL_FOLDERS or (in_unity_project and name in _UNITY_CACHES):
            return True
        return any(path.search(location) and any(map(sign.fullmatch, beside)) for path, sign in self._bulk)

    def skips_content(self, name: str, inside: Collection[str]) -> bool:
        """Judge a folder by the names in it. Unity's cache is known even without the rest of its project."""
        is_unity_cache = name == "Library" and not _IN_UNITY_LIBRARY.isdisjoint(inside)
        return is_unity_cache or not _ENVIRONMENT_OR_OUTPUT.isdisjoint(inside)
