"""The data dictionary: what each table and column means, and how they join."""

from collections.abc import Iterable
from typing import NamedTuple

from runlake import sql
from runlake.warehouse.catalog.definitions import describe
from runlake.warehouse.schema.parameters import SHARED_NAMES
from runlake.warehouse.schema.tables import BOOL, DOUBLE, INT, RUN_ID, TEXT, Column, TableSpec, Type

PARAMETERS = [name for name in SHARED_NAMES if name != "seed"]
"""The settings in `run_settings`. The seed is in `runs`, where a value that means "random" has become NULL."""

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

_JOINS = {
    "run_id": "runs.run_id",
    "parent_run_id": "runs.run_id",
    "duplicate_of": "runs.run_id",
    "ingest_id": "ingests.ingest_id",
}
_ONE_ROW_A_RUN = ("best_checkpoints", "run_summary", "variants")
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


class DictionaryEntry(NamedTuple):
    """A column, as the dictionary tells of it."""

    column_name: str
    type: Type
    is_key: bool
    joins_to: str | None
    description: str | None
    table_description: str


def table_entries(table: TableSpec) -> list[DictionaryEntry]:
    return [
        DictionaryEntry(name, kind, name in table.key, _joins_to(table.name, name), description, table.about)
        for name, kind, description, _ in table.columns
    ]


def view_entries(view: str, columns: Iterable[tuple[str, Type]]) -> list[DictionaryEntry]:
    """Describe one of runlake's views by its comment. Of a user's view, only the names and types are known."""
    own = view in sql.public_views()
    comment = describe(sql.definitions()[view]) if own else "One of your own views."
    return [
        DictionaryEntry(
            name,
            kind,
            view in _ONE_ROW_A_RUN and name == "run_id",
            _joins_to(view, name) if kind == TEXT else None,
            _IN_EVERY_VIEW.get(name) if own else None,
            comment,
        )
        for name, kind in columns
    ]


def _joins_to(table: str, column: str) -> str | None:
    target = _JOINS.get(column)
    return None if target == f"{table}.{column}" else target
