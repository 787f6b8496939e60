"""The DuckDB side of a snapshot: views on its Parquet files, the views and macros of `sql/`, and connections."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import duckdb

from runlake import sql
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import CATALOG, Extras, Part, Snapshot

Connection = duckdb.DuckDBPyConnection

open_here: WeakKeyDictionary[Connection, Path] = WeakKeyDictionary()
"""The snapshot of each connection that this process made."""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@cache
def definitions_digest() -> str:
    """Tell apart the views of different versions of runlake."""
    return hashlib.sha256(repr((TABLES, sql.definitions())).encode()).hexdigest()[:16]


def is_up_to_date(snapshot: Snapshot) -> bool:
    """Whether the catalog file has this runlake's views, and was built where the snapshot now is."""
    built = snapshot.pointer["catalog"]
    return [built["definitions"], built["path"]] == [definitions_digest(), snapshot.path.as_posix()]


def open_memory() -> Connection:
    return _configured(duckdb.connect())


def _configured(connection: Connection) -> Connection:
    connection.execute("set autoinstall_known_extensions = false; set global timezone = 'UTC'")
    return connection


def define_tables(connection: Connection, folder: Path, parts: Sequence[Part]) -> None:
    """Define each table as a view. It lists its files, so that a lost one is an error and not fewer rows."""
    base = f"coalesce(getvariable('runlake_dir'), {literal(folder.as_posix())})"
    unglobbed = rf"regexp_replace({base}, '([\[*?])', '[\1]', 'g')"
    statements = []
    for table in TABLES.values():
        names = ", ".join(literal(f"/{part.path}") for part in parts if part.table == table.name)
        if names:
            files = f"list_transform([{names}], lambda file: {unglobbed} || file)"
            query = f"select * from read_parquet({files}, hive_partitioning = false)"
        else:
            columns = ", ".join(f"null::{column.type} as {identifier(column.name)}" for column in table.columns)
            query = f"select {columns} where false"
        statements.append(f"create or replace view {table.name} as {query}")
    connection.execute(";\n".join(statements))


def define(connection: Connection, folder: Path, parts: Sequence[Part], extras: Extras) -> None:
    """Define the tables, runlake's views and macros with their comments, and the user's."""
    define_tables(connection, folder, [])  # with files, each mention of a table in a new view would open them
    scores = [f"({literal(name)}, {low!r}, {high!r})" for name, (low, high) in extras.reference_scores.items()]
    statements = [
        "create schema internal",
        "create view reference_scores as select environment::varchar as environment, low::double as low, "
        f"high::double as high from (values {', '.join(['(null, null, null)', *scores])}) t(environment, low, high) "
        "where environment is not null",
    ]
    texts = sql.definitions()
    statements += [texts[name] for name in sql.in_dependency_order(texts)]
    statements += [f"comment on view {name} is {literal(describe(texts[name]))}" for name in sql.public_views()]
    connection.execute("\n;\n".join(statements))
    define_tables(connection, folder, parts)
    statements = []
    for table in TABLES.values():
        about = f"One row is {table.grain}. {table.caveat}".strip()
        statements.append(f"comment on view {table.name} is {literal(about)}")
        statements += [
            f"comment on column {table.name}.{identifier(column.name)} is {literal(column.description)}"
            for column in table.columns
        ]
    connection.execute("\n;\n".join([*statements, *extras.views.values()]))


def describe(text: str) -> str:
    """Return the comment lines at the top of a file of SQL as one line."""
    header = re.match(r"(?:--.*\n)*", text)
    return " ".join(line.removeprefix("--").strip() for line in header.group().splitlines()) if header else ""


def build(folder: Path, parts: Sequence[Part], extras: Extras) -> dict[str, str | int]:
    """Write a snapshot's catalog file. Return what the pointer records about it."""
    path = folder / CATALOG
    with open_memory() as connection:
        # The oldest storage version, so that the DuckDB inside a BI tool opens the file too.
        connection.execute(f"attach {literal(str(path))} as runlake (storage_version 'v1.0.0'); use runlake; begin")
        define(connection, folder, parts, extras)
        connection.execute("commit; checkpoint runlake; use memory; detach runlake")
    return {"definitions": definitions_digest(), "path": folder.as_posix(), "modified_ns": path.stat().st_mtime_ns}


def connect(snapshot: Snapshot) -> Connection:
    """Connect to a snapshot: through its catalog file if that serves, else through views made in memory.

    The file does not serve after a move or an upgrade, nor once a shell has changed it or holds it for writing.
    """
    path = snapshot.path / CATALOG
    connection = None
    try:
        if is_up_to_date(snapshot) and _is_untouched(snapshot):
            connection = _configured(duckdb.connect(path, read_only=True))
    except (OSError, duckdb.Error):
        pass
    if connection is None:
        connection = open_memory()
        define(connection, snapshot.path, snapshot.parts, snapshot.extras._replace(views={}))
        for text in snapshot.extras.views.values():
            try:
                connection.execute(text)
            except duckdb.Error:
                continue  # using the view then says that it is missing, and the next ingest says why
    connection.execute(f"set variable runlake_dir = {literal(snapshot.path.as_posix())}")
    open_here[connection] = snapshot.path
    return connection


def _is_untouched(snapshot: Snapshot) -> bool:
    same_time: bool = (snapshot.path / CATALOG).stat().st_mtime_ns == snapshot.pointer["catalog"]["modified_ns"]
    return same_time and not (snapshot.path / f"{CATALOG}.wal").exists()


def fault(snapshot: Snapshot) -> str | None:
    """Say why a stock client could not use the catalog file. One that is merely in use is not at fault."""
    try:
        with duckdb.connect(snapshot.path / CATALOG, read_only=True) as connection:
            views = {name for (name,) in connection.execute("select view_name from duckdb_views()").fetchall()}
    except duckdb.Error as error:
        in_use = re.search("lock|different configuration|another process|already open", str(error))
        return None if in_use and "hecksum" not in str(error) else str(error)
    lost = sorted(TABLES.keys() - views)
    return f"it lacks {', '.join(lost)}" if lost else None
