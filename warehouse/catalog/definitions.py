"""The SQL statements that make a catalog."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from runlake import sql
from runlake.warehouse.catalog import wide_views
from runlake.warehouse.catalog.quoting import identifier, literal
from runlake.warehouse.schema.summaries import STORED_TABLES, SUMMARIES
from runlake.warehouse.schema.tables import TABLES, Column, TableSpec
from runlake.warehouse.snapshot.store import FORMAT, RUN_TAGS, Part, WideColumns

_SEPARATOR = "\n;\n"
UNSTORED_SUMMARIES = f"create or replace view internal.{SUMMARIES.name} as from internal.summaries_from_points"
"""Where no summaries are stored, each query works them out."""


CREATE = re.compile(
    r"""(?:\s|--[^\n]*|/\*.*?\*/)*+create\s+(?:or\s+replace\s+)?(?P<kind>view|macro|function)\s+
        (?:if\s+not\s+exists\s+)?(?:main\.)?(?P<name>"[^"]+"|\w+)(?![\w.])""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
"""The start of a statement that a user's file may hold."""


@cache
def digest() -> str:
    """Tell apart the views of different versions of runlake."""
    return hashlib.sha256(repr((STORED_TABLES, sql.definitions(), wide_views.queries({}))).encode()).hexdigest()[:16]


def script(*statements: str) -> str:
    """Join statements, any of which may end in a comment."""
    return _SEPARATOR.join(statements)


def view_names(scripts: Iterable[str]) -> set[str]:
    """Return the names of the views that the user's scripts create, in lower case."""
    found = (CREATE.match(statement) for text in scripts for statement in text.split(_SEPARATOR))
    return {match["name"].strip('"').lower() for match in found if match and match["kind"].lower() == "view"}


def common() -> str:
    """Define what all catalogs share: runlake's views and macros, on tables that are still empty.

    If the tables had their files already, each mention of one in a new view would open them.
    """
    texts = sql.definitions()
    return script(
        "create schema internal",
        table_views(Path(), []),
        _stored_summaries(Path(), []),
        reference_scores({}),
        *(texts[name] for name in sql.in_dependency_order(texts)),
        *(f"comment on view {name} is {literal(describe(texts[name]))}" for name in sql.public_views()),
    )


def particular(
    folder: Path, parts: Sequence[Part], scores: Mapping[str, Sequence[float]], stored_format: int = FORMAT
) -> str:
    """Turn the common definitions into one snapshot's, apart from the user's views."""
    summaries = UNSTORED_SUMMARIES if stored_format == 1 else _stored_summaries(folder, parts)
    tables = table_views(folder, parts, stored_format)
    return script(reference_scores(scores), tables, summaries, *_with_tags(folder, parts), _table_comments())


def _with_tags(folder: Path, parts: Sequence[Part]) -> list[str]:
    """The user's tags join `run_attributes` as labels, each in the place of a rule's label with its key."""
    if not (tags := _files(RUN_TAGS, folder, parts)):
        return []
    labels = f"""
        create or replace view run_attributes as
        with tagged as (select run_id, 'label' as kind, key, value from internal.reaching_tags where applies)
        select stored.* from {_files("run_attributes", folder, parts)} stored
        anti join tagged using (run_id, kind, key)
        union all by name
        select * from tagged
    """
    return [f"create or replace view internal.{RUN_TAGS} as select * from {tags}", labels]


def wide(columns: WideColumns, users_names: Collection[str]) -> str:
    """Give `run_settings` and `run_labels` their columns. Either gives way to a user's own view of its name."""
    statements = []
    for name, query in wide_views.queries(columns).items():
        if name in users_names:
            statements.append(f"drop view {name}")
        else:
            statements += [f"create or replace view {name} as {query}", _view_comment(name)]
    return script(*statements)


@cache
def _view_comment(name: str) -> str:
    return f"comment on view {name} is {literal(describe(sql.definitions()[name]))}"


def table_views(folder: Path, parts: Sequence[Part], stored_format: int = FORMAT) -> str:
    """Define each public table as a view."""
    return script(*(_view(name, table, folder, parts, stored_format) for name, table in TABLES.items()))


def _stored_summaries(folder: Path, parts: Sequence[Part]) -> str:
    return _view(f"internal.{SUMMARIES.name}", SUMMARIES, folder, parts, FORMAT)


def _view(name: str, table: TableSpec, folder: Path, parts: Sequence[Part], stored_format: int) -> str:
    if files := _files(table.name, folder, parts):
        later = "".join(f", {_null(column)}" for column in table.columns if column.since > stored_format)
        query = f"select *{later} from {files}"
    else:
        query = f"select {', '.join(map(_null, table.columns))} where false"
    return f"create or replace view {name} as {query}"


def _files(table: str, folder: Path, parts: Sequence[Part]) -> str | None:
    """It lists the table's files, so that a lost one is an error and not fewer rows."""
    base = f"coalesce(getvariable('runlake_dir'), {literal(folder.as_posix())})"
    unglobbed = rf"regexp_replace({base}, '([\[*?])', '[\1]', 'g')"
    names = ", ".join(literal(f"/{part.path}") for part in parts if part.table == table)
    files = f"list_transform([{names}], lambda file: {unglobbed} || file)"
    return f"read_parquet({files}, hive_partitioning = false)" if names else None


def _null(column: Column) -> str:
    return f"null::{column.type} as {identifier(column.name)}"


def _table_comments() -> str:
    statements = []
    for table in TABLES.values():
        statements.append(f"comment on view {table.name} is {literal(table.about)}")
        for column in table.columns:
            name = f"{table.name}.{identifier(column.name)}"
            statements.append(f"comment on column {name} is {literal(column.description)}")
    return script(*statements)


def reference_scores(scores: Mapping[str, Sequence[float]]) -> str:
    rows = ["(null, null, null)"]  # a list of values cannot be empty
    rows += [f"({literal(name)}, {low!r}, {high!r})" for name, (low, high) in scores.items()]
    return (
        "create or replace view reference_scores as "
        "select environment::varchar as environment, low::double as low, high::double as high "
        f"from (values {', '.join(rows)}) t(environment, low, high) where environment is not null"
    )


def describe(text: str) -> str:
    """Return the comment lines at the top of a file of SQL as one line."""
    header = re.match(r"(?:--.*\n)*", text)
    return " ".join(line.removeprefix("--").strip() for line in header.group().splitlines()) if header else ""
