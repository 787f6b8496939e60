"""The user's own views: a folder of SQL files, tried out before they go into a catalog."""

import tempfile
from pathlib import Path

import duckdb

from runlake import sql
from runlake.warehouse.catalog import Connection, definitions, identifier, template, wide_views
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import WideColumns


def sql_files(folder: Path) -> list[Path]:
    """Return the files that may hold views, in order of name."""
    return sorted(folder.glob("*.[sS][qQ][lL]"))


def load(folder: Path, columns: WideColumns) -> tuple[dict[str, str], dict[str, str]]:
    """Return the SQL of the files that work, in an order that works, and the fault of each other file."""
    if not folder.is_dir():
        return {}, {".": "the folder of views does not exist"}
    waiting: dict[str, str] = {}
    working: dict[str, str] = {}
    faults: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as aside, template.open_copy(Path(aside, "trial.duckdb")) as connection:
        for file in sql_files(folder):
            try:
                waiting[file.name] = _as_definitions(connection, file)
            except (OSError, ValueError, duckdb.Error) as error:
                faults[file.name] = str(error)
        connection.execute(definitions.wide(columns, definitions.view_names(waiting.values())))
        progressed = True
        while progressed:  # a view may use one that comes later in the alphabet
            progressed = False
            for name, text in list(waiting.items()):
                if fault := _try_out(connection, text):
                    faults[name] = fault
                else:
                    working[name] = waiting.pop(name)
                    faults.pop(name, None)
                    progressed = True
    return working, faults


def _try_out(connection: Connection, text: str) -> str | None:
    """Run all of a file's statements or none, and return the fault if there is one."""
    connection.begin()
    try:
        connection.execute(text)
    except duckdb.Error as error:
        connection.rollback()
        return str(error)
    connection.commit()
    return None


def _as_definitions(connection: Connection, file: Path) -> str:
    """A bare query becomes a view of the file's name. Anything else may only create views and macros."""
    statements = connection.extract_statements(file.read_text(encoding="utf-8-sig"))
    queries = [statement.query for statement in statements]
    if [statement.type for statement in statements] == [duckdb.StatementType.SELECT]:
        queries = [f"create view {identifier(file.stem)} as\n{queries[0]}"]
    if not queries:
        raise ValueError("the file holds no SQL")
    taken = {*TABLES, *sql.definitions(), "reference_scores"}.difference(wide_views.VIEWS)
    for query in queries:
        created = definitions.CREATE.match(query)
        if not created:
            raise ValueError("a file holds one query, or statements that create views and macros, and nothing else")
        if created["name"].strip('"').lower() in taken:
            raise ValueError(f"{created['name']} is one of runlake's own names")
    return definitions.script(*queries)
