"""The user's own views: a folder of SQL files, tried out before they go into a catalog."""

import re
from pathlib import Path

import duckdb

from runlake import sql
from runlake.warehouse import catalog
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import Extras

_CREATE = re.compile(
    r"""(?:\s|--[^\n]*|/\*.*?\*/)*+create\s+(?:or\s+replace\s+)?(?:view|macro|function)\s+(?:if\s+not\s+exists\s+)?
        (?:main\.)?("[^"]+"|\w+)(?![\w.])""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def load(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Return the SQL of the files that work, in an order that works, and the fault of each other file."""
    if not folder.is_dir():
        return {}, {".": "the folder of views does not exist"}
    waiting: dict[str, str] = {}
    working: dict[str, str] = {}
    faults: dict[str, str] = {}
    with catalog.open_memory() as connection:
        catalog.define(connection, folder, [], Extras({}, {}))
        for file in sorted(folder.glob("*.[sS][qQ][lL]")):
            try:
                waiting[file.name] = _as_definitions(connection, file)
            except (OSError, ValueError, duckdb.Error) as error:
                faults[file.name] = str(error)
        progressed = True
        while progressed:  # a view may use one that comes later in the alphabet
            progressed = False
            for name, text in list(waiting.items()):
                connection.begin()
                try:
                    connection.execute(text)
                except duckdb.Error as error:
                    connection.rollback()
                    faults[name] = str(error)
                else:
                    connection.commit()
                    working[name] = waiting.pop(name)
                    faults.pop(name, None)
                    progressed = True
    return working, faults


def _as_definitions(connection: catalog.Connection, file: Path) -> str:
    """A bare query becomes a view of the file's name. Anything else may only create views and macros."""
    statements = connection.extract_statements(file.read_text(encoding="utf-8-sig"))
    queries = [statement.query for statement in statements]
    if [statement.type for statement in statements] == [duckdb.StatementType.SELECT]:
        queries = [f"create view {catalog.identifier(file.stem)} as\n{queries[0]}"]
    if not queries:
        raise ValueError("the file holds no SQL")
    taken = {*TABLES, *sql.definitions(), "reference_scores"}
    for query in queries:
        created = _CREATE.match(query)
        if not created:
            raise ValueError("a file holds one query, or statements that create views and macros, and nothing else")
        if created[1].strip('"').lower() in taken:
            raise ValueError(f"{created[1]} is one of runlake's own names")
    return "\n;\n".join(queries)
