"""The data dictionary: what each table and column means, and how they join."""

from collections.abc import Iterable, Iterator, Sequence

from runlake import sql
from runlake.warehouse.catalog import literal
from runlake.warehouse.catalog.definitions import describe
from runlake.warehouse.catalog.wide_views import LABELS, PARAMETERS
from runlake.warehouse.schema.tables import BOOL, DOUBLE, INT, RUN_ID, TEXT, Column, TableSpec, Type

RUN_SETTINGS = TableSpec(
    "run_settings",
    "one run, with the settings that have a shared name",
    ("run_id",),
    (
        RUN_ID,
        *(Column(name, DOUBLE, f"The run's {name}, if it is one number.") for name in PARAMETERS),
        *(
            Column(f"{name}_text", TEXT, f"The run's {name} as written, also if it is no number.")
            for name in PARAMETERS
        ),
    ),
    "Where a run's keys for one name disagree, the number is NULL and the text lists them. configs has every setting.",
)

DATA_DICTIONARY = TableSpec(
    "data_dictionary",
    "one column of an exported file",
    ("file", "column_name"),
    (
        Column("table_name", TEXT, "The table or view."),
        Column("file", TEXT, "The file that holds it."),
        Column("position", INT, "The column's place in the file, from 1."),
        Column("column_name", TEXT, "The column."),
        Column("type", TEXT, "VARCHAR, BIGINT, DOUBLE, BOOLEAN or TIMESTAMPTZ (in UTC)."),
        Column("is_key", BOOL, "Whether it is one of the columns that together identify a row."),
        Column("joins_to", TEXT, "The table and column that it refers to."),
        Column("description", TEXT, "What the column means."),
        Column("table_description", TEXT, "What one row of the table is, and what to beware of."),
    ),
)
Entry = tuple[str | None, ...]
"""A row of the data dictionary, as text."""

_JOINS = {
    "run_id": "runs.run_id",
    "parent_run_id": "runs.run_id",
    "duplicate_of": "runs.run_id",
    "part_of": "runs.run_id",
    "ingest_id": "ingests.ingest_id",
}
_ONE_ROW_A_RUN = ("best_checkpoints", "run_summary", "variants", LABELS)
_IN_EVERY_VIEW = {
    "run_id": RUN_ID.description,
    "name": "The run's name. Not unique.",
    "environment": "The environment, as in runs.",
    "algorithm": "The algorithm, as in runs.",
    "variant": "A group of true repeats. With environment and algorithm, it joins to variants.",
    "run_count": "The number of runs behind the row.",
    "ci_low": "The lower end of the 95% interval.",
    "ci_high": "The upper end of the 95% interval.",
    "caveat": "Why rows may not be comparable, if there is a reason.",
}


def entries(
    file: str, name: str, table: TableSpec | None, columns: Sequence[tuple[str, Type]], is_users: bool = False
) -> Iterator[Entry]:
    """Describe a table by its declaration, and one of runlake's views by its comment."""
    if table:
        about, meanings = table.about, {column.name: column.description for column in table.columns}
    elif is_users:
        about, meanings = "One of your own views.", {}
    elif name == LABELS:
        about = describe(sql.definitions()[name])
        meanings = {column: "One of your labels." for column, _ in columns} | {"run_id": RUN_ID.description}
    else:
        about, meanings = describe(sql.definitions()[name]), _IN_EVERY_VIEW
    for position, (column, kind) in enumerate(columns, 1):
        is_key = column in table.key if table else column == "run_id" and name in _ONE_ROW_A_RUN
        joins_to = _JOINS.get(column) if kind == TEXT and _JOINS.get(column) != f"{name}.{column}" else None
        yield name, file, str(position), column, kind, str(is_key), joins_to, meanings.get(column), about


def dictionary_query(file: str, others: Iterable[Entry]) -> str:
    """Select the entries of the other files, and then those of the dictionary's own."""
    own_columns = [(column.name, column.type) for column in DATA_DICTIONARY.columns]
    own = entries(file, DATA_DICTIONARY.name, DATA_DICTIONARY, own_columns)
    rows = ", ".join(f"({', '.join(map(literal, entry))})" for entry in (*others, *own))
    typed = ", ".join(f"#{n}::{kind} as {name}" for n, (name, kind) in enumerate(own_columns, 1))
    return f"select {typed} from (values {rows})"
