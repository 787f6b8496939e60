"""An ingest's settings, from arguments, the environment and `runlake.toml`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runlake.core import storage
from runlake.core.errors import RunlakeError

if TYPE_CHECKING:
    from runlake.core.rules import Rule

FILE_NAME = "runlake.toml"
Location = str | os.PathLike[str]


class Settings(NamedTuple):
    warehouse: Path
    sources: tuple[str, ...]
    """Absolute paths with forward slashes, or URLs."""
    exclude: tuple[re.Pattern[str], ...]
    rules: "tuple[Rule, ...]"
    time_zone: str | None
    views: Path | None
    reference_scores: dict[str, list[float]]
    live_seconds: float
    grace_seconds: float
    lock_wait_seconds: float
    file: Path | None


def find_file(config: Location | None = None) -> Path | None:
    """Return the named file, else the one in RUNLAKE_CONFIG, else the nearest in or above the working directory."""
    if named := config or os.environ.get("RUNLAKE_CONFIG"):
        return Path(named).expanduser().absolute()
    here = Path.cwd()
    return next((folder / FILE_NAME for folder in (here, *here.parents) if (folder / FILE_NAME).is_file()), None)


def find_warehouse(warehouse: Location | None = None, config: Location | None = None) -> Path:
    if named := warehouse or os.environ.get("RUNLAKE_WAREHOUSE"):
        if storage.is_url(str(named)):
            raise RunlakeError("A warehouse is a folder on a disk. Only sources and export targets can be URLs.")
        return Path(named).expanduser().resolve()
    if file := find_file(config):
        from runlake.core.config_file import read_keys  # here, so that a query with no such file starts sooner

        if (written := read_keys(file, for_query=True).warehouse) is not None:
            return _beside(file, written).resolve()
    return Path("runlake-warehouse").resolve()


def load_settings(
    paths: Iterable[Location] = (), warehouse: Location | None = None, config: Location | None = None
) -> Settings:
    from runlake.core.config_file import TopKeys, read_keys
    from runlake.core.rules import compile_pattern

    file = find_file(config)
    keys = read_keys(file) if file else TopKeys()
    listed = [text if storage.is_url(text) else _beside(file, text) for text in keys.sources]
    return Settings(
        warehouse=find_warehouse(warehouse, config),
        sources=tuple(dict.fromkeys(map(_location, list(paths) or listed))),
        exclude=tuple(map(compile_pattern, keys.exclude)),
        rules=tuple(written.rule() for written in keys.rules),
        time_zone=keys.time_zone,
        views=None if keys.views is None else _beside(file, keys.views),
        reference_scores=keys.reference_scores,
        live_seconds=keys.live_minutes * 60,
        grace_seconds=keys.grace_minutes * 60,
        lock_wait_seconds=keys.lock_wait_minutes * 60,
        file=file,
    )


def _beside(file: Path | None, path: str) -> Path:
    return (file.parent if file else Path()) / Path(path).expanduser()


def _location(path: Location) -> str:
    if not str(path):
        raise RunlakeError("A source's path is empty.")
    return storage.normalise(str(path)) if storage.is_url(str(path)) else Path(path).expanduser().resolve().as_posix()
