"""Each checkpoint with its score, and with the files that it has on disk now."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runlake.core.paths import joined
from runlake.core.storage import is_url
from runlake.report.runs.naming import among
from runlake.warehouse.catalog import Connection

_LFS_POINTER = b"version https://git-lfs"
_POINTER_BYTES = 1024
_BESIDE_TENSORFLOW_INDEX = (".data-00000-of-00001", ".meta")

_QUERY = """
    select
        c.run_id, coalesce(r.name, r.run_id), r.behavior, r.framework, r.source, r.path,
        c.step, c.step_unit, c.score, c.score_kind, coalesce(c.is_final, false), c.is_replaced,
        b.run_id is not null, c.path, c.other_paths, c.logged_path is not null, c.bytes,
        r.source_state = 'present' and c.file_exists is not null, epoch(i.ended_at)
    from internal.checkpoint_scores c
    join runs r on r.run_id = c.run_id
    left join ingests i on i.ingest_id = r.ingest_id
    left join best_checkpoints b on b.run_id = c.run_id and b.step is not distinct from c.step
        and b.path is not distinct from c.path and b.score is not distinct from c.score
    where {chosen}
    order by r.started_at, r.source, r.path, r.behavior, c.run_id, c.step, c.is_final, c.path
"""


@dataclass(eq=False)
class Save:
    run_id: str
    name: str
    behavior: str | None
    framework: str | None
    source: str
    run_path: str
    step: int | None
    step_unit: str | None
    score: float | None
    score_kind: str | None
    is_final: bool
    is_replaced: bool
    is_best: bool
    path: str | None
    other_paths: str | None
    paths_are_as_logged: bool
    bytes_when_read: int | None
    is_in_source: bool
    """False for a lone log's save, and where the run is gone or another has taken its folder."""
    read_at: float | None

    @cached_property
    def folder(self) -> Path:
        return Path(joined(self.source, self.run_path))

    @property
    def location(self) -> str | None:
        return None if self.path is None else joined(self.source, self.path)

    @cached_property
    def model(self) -> Path | None:
        """The file or folder that `path` names, if it is on this machine."""
        if self.location is None or not self.is_in_source or is_url(self.source):
            return None
        return Path(self.location) if os.path.exists(self.location) else None

    @cached_property
    def model_files(self) -> list[Path]:
        """The files of the model itself: those in its folder, or its one file with the parts that it refers to."""
        if self.model is None:
            return []
        if self.model.is_dir():
            inside = self.model.iterdir() if self.model == self.folder else self.model.rglob("*")
            return sorted(filter(os.path.isfile, inside))
        parts = [f"{self.model}.data"]  # where ONNX keeps weights outside the model
        if self.model.suffix == ".index":
            parts += [f"{self.model.with_suffix('')}{ending}" for ending in _BESIDE_TENSORFLOW_INDEX]
        return [self.model, *map(Path, filter(os.path.isfile, parts))]

    @cached_property
    def files(self) -> list[Path]:
        """All that it has on disk, the model first."""
        if not self.is_in_source or is_url(self.source):
            return []
        others = filter(None, map(self._find, json.loads(self.other_paths or "[]")))
        return list(dict.fromkeys([*self.model_files, *others]))

    @cached_property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def has_changed(self) -> bool:
        """Whether the file is no longer the one that the ingest saw, and scored."""
        if self.model is None or self.model.is_dir():
            return False
        now = self.model.stat()
        return self.bytes_when_read not in (None, now.st_size) or now.st_mtime > (self.read_at or now.st_mtime)

    def _find(self, path: str) -> Path | None:
        """A logged path starts wherever the trainer was launched, so only its end lies in the run's folder."""
        parts = path.replace("\\", "/").split("/")
        ends = [parts[-2:], parts[-1:]] if self.paths_are_as_logged else [parts]
        if self.paths_are_as_logged and ".." in parts[-2:]:
            return None
        places = (os.path.normpath(self.folder.joinpath(*end)) for end in ends)
        return next(map(Path, filter(os.path.isfile, places)), None)


def read_saves(connection: Connection, run_ids: list[str] | None = None) -> list[Save]:
    """Return the checkpoints of these runs, or of all, in order of the run's start and then of step."""
    return [Save(*row) for row in connection.execute(_QUERY.format(chosen=among(run_ids, "c.run_id"))).fetchall()]


def rank(save: Save) -> tuple[bool, bool, bool, float, int]:
    """Higher is better, in the order of the view best_checkpoints."""
    evaluated = save.score_kind == "evaluation"
    return not save.is_replaced, evaluated, save.score is not None, save.score or 0, save.step or 0


def is_lfs_pointer(file: Path) -> bool:
    return file.stat().st_size < _POINTER_BYTES and file.read_bytes().startswith(_LFS_POINTER)
