"""Which files an export has, and the query behind each."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from runlake import sql
from runlake.warehouse.catalog import Connection, identifier
from runlake.warehouse.export.dictionary import DATA_DICTIONARY, PARAMETERS, RUN_SETTINGS
from runlake.warehouse.schema.tables import TABLES, TableSpec

_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\w|lpt\w) *$)\w[\w -]{0,49}", re.IGNORECASE)


class Content(NamedTuple):
    name: str
    query: str
    table: TableSpec | None = None
    """Its declaration. A view has none."""


def contents(connection: Connection, form: str) -> dict[str, Content]:
    """Return all that is exported except the dictionary, by file name."""
    found = {name: Content(name, f"from {name}", table) for name, table in TABLES.items()}
    found[RUN_SETTINGS.name] = Content(RUN_SETTINGS.name, _settings_query(), RUN_SETTINGS)
    found |= {name: Content(name, f"from {name}") for name in sql.public_views()}
    built_in = {*TABLES, *sql.public_views(), "reference_scores"}
    taken = {*found, DATA_DICTIONARY.name}
    views = "select view_name from duckdb_views() where not internal and schema_name = 'main' order by all"
    for (name,) in connection.execute(views).fetchall():
        if name not in built_in:
            stem = name if _PLAIN.fullmatch(name) and folded(name) not in taken else _stem_for_awkward(name)
            taken.add(folded(stem))
            found[stem] = Content(name, f"from main.{identifier(name)}")
    return {f"{stem}.{form}": content for stem, content in found.items()}


def folded(name: str) -> str:
    """Equal for the names that Windows or macOS takes for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def _stem_for_awkward(name: str) -> str:
    words = re.sub(r"\W+", "_", name).strip("_")[:40] or "view"
    return f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _settings_query() -> str:
    numbers = ", ".join(f"any_value(number) filter (parameter = '{name}') as {name}" for name in PARAMETERS)
    texts = ", ".join(f"any_value(text) filter (parameter = '{name}') as {name}_text" for name in PARAMETERS)
    return f"""
        with settings as (
            select run_id, parameter,
                   count(distinct coalesce(value_number::varchar, value)) = 1 as agreed,
                   if(agreed, min(value_number), null) as number,
                   if(agreed, min(value), string_agg(key || '=' || value, '; ' order by key)) as text
            from configs where parameter is not null and value is not null
            group by run_id, parameter
        )
        select run_id, {numbers}, {texts} from runs left join settings using (run_id) group by run_id order by run_id
    """
