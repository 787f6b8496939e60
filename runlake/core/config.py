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
        from runlake.core.config_file import ConfigFile  # here, so that a query with no such file starts sooner

        written = ConfigFile(file)
        if written.keys.warehouse is not None:
            return written.path(written.keys.warehouse).resolve()
    return Path("runlake-warehouse").resolve()


def load_settings(
    paths: Iterable[Location] = (), warehouse: Location | None = None, config: Location | None = None
) -> Settings:
    from runlake.core.config_file import ConfigFile
    from runlake.core.rules import compile_pattern

    written = ConfigFile(find_file(config))
    keys = written.keys
    listed = [text if storage.is_url(text) else written.path(text) for text in written.texts("sources", keys.sources)]
    return Settings(
        warehouse=find_warehouse(warehouse, config),
        sources=tuple(dict.fromkeys(map(_location, list(paths) or listed))),
        exclude=tuple(map(compile_pattern, written.texts("exclude", keys.exclude))),
        rules=written.rules(),
        time_zone=written.zone("time_zone", keys.time_zone),
        views=None if keys.views is None else written.path(keys.views),
        reference_scores=written.reference_scores(),
        live_seconds=written.seconds("live_minutes", keys.live_minutes),
        grace_seconds=written.seconds("grace_minutes", keys.grace_minutes),
        lock_wait_seconds=written.seconds("lock_wait_minutes", keys.lock_wait_minutes),
        file=written.file,
    )


def _location(path: Location) -> str:
    if not str(path):
        raise RunlakeError("A source's path is empty.")
    return storage.normalise(str(path)) if storage.is_url(str(path)) else Path(path).expanduser().resolve().as_posix()
