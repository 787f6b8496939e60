"""Connecting to a snapshot."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from runlake.warehouse.catalog import definitions, wide_views
from runlake.warehouse.catalog.quoting import literal
from runlake.warehouse.snapshot.clients import open_here
from runlake.warehouse.snapshot.store import CATALOG, Snapshot, WideColumns

Connection = duckdb.DuckDBPyConnection

_idle: dict[int, Connection] = {}
"""The database that `scratch` lends next, by process id, since a fork cannot use its parent's."""

_SETTINGS = "set autoinstall_known_extensions = false; set global timezone = 'UTC'"
_QUICKER_PLANS = """
    set variable runlake_slow = (select min(name) from duckdb_optimizers() where name = 'projection_pullup');
    set disabled_optimizers = coalesce(getvariable('runlake_slow'), '');
    set parquet_metadata_cache = true
"""
"""That optimiser takes a fifth of the time of a view as deep as `leaderboard`, and a later DuckDB may not have it. Such
a view names each table several times."""


def open_memory() -> Connection:
    return duckdb.connect().execute(_SETTINGS)


@contextmanager
def scratch() -> Iterator[Connection]:
    """Lend an empty database in memory, to be left empty. Starting one is slow, so it is kept unless the work fails."""
    connection = _idle.pop(os.getpid(), None) or open_memory().execute("set enable_external_file_cache = false")
    try:
        yield connection
    except BaseException:
        connection.close()
        raise
    _idle[os.getpid()] = connection


def is_up_to_date(snapshot: Snapshot) -> bool:
    """Whether the catalog file has this runlake's views, and was built where the snapshot now is."""
    built = snapshot.pointer.catalog
    return built.definitions == definitions.digest() and built.path == snapshot.path.as_posix()


def connect(snapshot: Snapshot, pinned_views: str | None = None) -> Connection:
    """Connect to a snapshot: through its catalog file if that serves, else through views made in memory.

    `pinned_views` is a script that an earlier runlake got from `views_script`, to be used instead of today's.
    """
    if pinned_views:
        connection = _through_memory(snapshot, pinned_views)
    else:
        connection = _through_file(snapshot) or _through_memory(snapshot, views_script(snapshot))
    connection.execute(f"set variable runlake_dir = {literal(snapshot.path.as_posix())}")
    connection.execute(_QUICKER_PLANS)
    open_here[connection] = snapshot.path
    return connection


def _through_file(snapshot: Snapshot) -> Connection | None:
    """The file does not serve after a move or an upgrade, nor once a shell has changed it or holds it for writing."""
    path = snapshot.path / CATALOG
    with suppress(OSError, duckdb.Error):
        changed = path.stat().st_mtime_ns != snapshot.pointer.catalog.modified_ns or Path(f"{path}.wal").exists()
        if is_up_to_date(snapshot) and not changed:
            return duckdb.connect(path, read_only=True).execute(_SETTINGS)
    return None


def views_script(snapshot: Snapshot) -> str:
    """Define the snapshot's tables, and this runlake's views and macros."""
    scores = snapshot.extras.reference_scores
    particular = definitions.particular(snapshot.path, snapshot.parts, scores, snapshot.pointer.format)
    columns = snapshot.extras.columns or _columns_from_files(snapshot)
    wide = definitions.wide(columns, definitions.view_names(snapshot.extras.views.values()))
    return definitions.script(definitions.common(), particular, wide)


def _columns_from_files(snapshot: Snapshot) -> WideColumns:
    """A damaged file must fail only the queries that read it, so the views then go without their columns."""
    with suppress(duckdb.Error), scratch() as connection:
        files = [(part.table, snapshot.path / part.path) for part in snapshot.parts]
        return wide_views.choose_columns(wide_views.count_keys(connection, files))
    return {}


def _through_memory(snapshot: Snapshot, script: str) -> Connection:
    connection = open_memory()
    connection.execute(f"set variable runlake_dir = {literal(snapshot.path.as_posix())}")  # a pin may have moved
    connection.execute(script)
    for text in snapshot.extras.views.values():
        with suppress(duckdb.Error):  # using the view then says that it is missing, and the next ingest says why
            connection.execute(text)
    return connection
