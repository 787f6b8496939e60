"""Which checkpoints other runs started from, or name in a setting or a label.

Paths in settings were written on other machines, so only their last two parts are compared, in any letter case. A
false match merely keeps a file.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runlake.core.paths import joined
from runlake.report.models.saves import Save
from runlake.warehouse.catalog import Connection

_LOADS = re.compile(r"load|resume|restore|init|warm|checkpoint|ckpt|trained|teacher|expert|model|weights", re.I)
_WEIGHTS = (".pt", ".pth", ".zip", ".onnx", ".ckpt", ".pkl")
_BETWEEN_PATHS = re.compile(r"""[\s"',=\[\]]+""")

_TEXTS = """
    select run_id, key, value from configs where value_type in ('text', 'list', 'map')
    union
    select run_id, key, value from run_attributes where value is not null and kind <> 'pause'
"""

Ending = tuple[str, ...]


class _Run(NamedTuple):
    name: str
    folder: Path
    parent_id: str | None
    started_at: float | None
    ended_at: float | None


class Loads:
    def __init__(self, connection: Connection) -> None:
        query = """
            select run_id, coalesce(name, run_id), source, path, parent_run_id, epoch(started_at), epoch(ended_at)
            from runs
        """
        self._runs = {
            run_id: _Run(name, Path(joined(source, path)), *others)
            for run_id, name, source, path, *others in connection.execute(query).fetchall()
        }
        self._children: dict[str | None, set[str]] = defaultdict(set)
        for run_id, run in self._runs.items():
            self._children[run.parent_id].add(run_id)
        self._naming: dict[Ending, set[str]] = defaultdict(set)
        self._loading: dict[Ending, set[str]] = defaultdict(set)
        self._folders_of_loaded_files: dict[str, set[str]] = defaultdict(set)
        query = f"select key, value, list(run_id) from ({_TEXTS}) group by all"
        for key, value, run_ids in connection.execute(query).fetchall():
            for text in {value, *_BETWEEN_PATHS.split(value)}:
                self._add(text, run_ids, loads=bool(_LOADS.search(key.rpartition(".")[2])))

    def _add(self, text: str, run_ids: list[str], loads: bool) -> None:
        parts = tuple(part for part in re.split(r"[\\/]", text.casefold()) if part not in ("", ".", ".."))
        self._naming[parts[-2:]].update(run_ids)
        if loads:
            self._loading[parts[-2:]].update(run_ids)
        if loads and text.casefold().endswith(_WEIGHTS):
            for run_id in run_ids:
                self._folders_of_loaded_files[run_id].update(parts[:-1])

    def user_of(self, save: Save) -> str | None:
        """Return the name of a run that needs this checkpoint, or may."""
        users = set(self._children[save.run_id])
        for folder in {folder for file in save.files for folder in _folders_of(file, save.folder)}:
            loading = {run_id for ending in _endings(folder) for run_id in self._loading.get(ending, ())}
            users |= {run_id for run_id in loading if not self._runs[run_id].folder.is_relative_to(folder)}
        users = {run_id for run_id in users if not self._says_which_file(run_id, save)}
        for file in save.files:
            for ending in (*_endings(file), *_endings(file.with_suffix(""))):
                users |= self._naming.get(ending, set())
        return min((self._runs[run_id].name for run_id in users), default=None)

    def _says_which_file(self, child_id: str, save: Save) -> bool:
        """If the parent trained on, a file such as checkpoint.pt no longer holds what the child started from."""
        started_at, ended_at = self._runs[child_id].started_at, self._runs[save.run_id].ended_at
        had_ended = started_at is not None and ended_at is not None and ended_at <= started_at
        return had_ended and save.folder.name.casefold() in self._folders_of_loaded_files[child_id]


def _endings(path: Path) -> tuple[Ending, Ending]:
    name = path.name.casefold()
    return (name,), (path.parent.name.casefold(), name)


def _folders_of(file: Path, run_folder: Path) -> Iterator[Path]:
    """Yield the folders that hold a file, up to the run's own. Some trainers save beside that one."""
    for folder in file.parents:
        if folder in run_folder.parents:
            return
        yield folder
