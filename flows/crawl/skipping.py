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

    def __init__(self, exclude: Sequence[re.Pattern[str]], bulk_folders: Iterable[tuple[str, str, str]]) -> None:
        self._exclude = exclude
        self.has_patterns = bool(exclude)
        """If not, only a name that starts with a dot can be skipped by `skips_name`."""
        self._bulk = [
            (re.compile(name), re.compile(beside or ".*"), re.compile(f"/(?:{within})/$" if within else ""))
            for name, beside, within in bulk_folders
        ]
        # One match for all is much quicker. Joining patterns would renumber their groups.
        names = [name.pattern for name, _, _ in self._bulk]
        can_be_joined = not any(re.search(r"\\\d|\(\?[^:]", name) for name in names)
        self._may_be_bulk = re.compile("|".join(names) if can_be_joined else "(?s).*")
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

    def skips_folder(self, prefix: str, name: str, beside: Collection[str]) -> bool:
        """Judge a folder before it is listed, by its path and the names beside it."""
        if name in _TOOL_FOLDERS or (name in _UNITY_CACHES and ("Assets" in beside or "ProjectSettings" in beside)):
            return True
        if self._may_be_bulk.fullmatch(name):
            for own_name, sign, within in self._bulk:
                if own_name.fullmatch(name) and within.search(prefix) and any(map(sign.fullmatch, beside)):
                    return True
        return False

    def skips_content(self, location: str, inside: Collection[str]) -> bool:
        """Judge a folder by the names in it. Unity's cache is known even without the rest of its project."""
        is_unity_cache = location.endswith("/Library") and not _IN_UNITY_LIBRARY.isdisjoint(inside)
        return is_unity_cache or not _ENVIRONMENT_OR_OUTPUT.isdisjoint(inside)
