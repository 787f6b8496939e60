"""Which files an export has, and the query behind each."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from runlake import sql
from runlake.warehouse.catalog import Connection, identifier
from runlake.warehouse.catalog.wide_views import shared_settings
from runlake.warehouse.export.dictionary import DATA_DICTIONARY, RUN_SETTINGS
from runlake.warehouse.schema.tables import TABLES, TableSpec

_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\w|lpt\w) *$)\w[\w -]{0,49}", re.IGNORECASE)


class Content(NamedTuple):
    name: str
    query: str
    table: TableSpec | None = None
    """Its declaration. A view has none."""
    is_users: bool = False


def contents(connection: Connection, form: str) -> dict[str, Content]:
    """Return all that is exported except the dictionary, by file name."""
    found = {name: Content(name, f"from {name}", table) for name, table in TABLES.items()}
    described = connection.execute("select view_name from duckdb_views() where comment is not null").fetchall()
    ours = [name for name in sql.public_views() if (name,) in described]  # a user's view may have taken a name
    found |= {name: Content(name, f"from {name}") for name in ours}
    found[RUN_SETTINGS.name] = Content(RUN_SETTINGS.name, f"{shared_settings()} order by run_id", RUN_SETTINGS)
    built_in = {*TABLES, *ours, "reference_scores"}
    taken = {*found, DATA_DICTIONARY.name}
    views = "select view_name from duckdb_views() where not internal and schema_name = 'main' order by all"
    for (name,) in connection.execute(views).fetchall():
        if name not in built_in:
            stem = name if _PLAIN.fullmatch(name) and folded(name) not in taken else _stem_for_awkward(name)
            taken.add(folded(stem))
            found[stem] = Content(name, f"from main.{identifier(name)}", is_users=True)
    return {f"{stem}.{form}": content for stem, content in found.items()}


def folded(name: str) -> str:
    """Equal for the names that Windows or macOS takes for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def _stem_for_awkward(name: str) -> str:
    words = re.sub(r"\W+", "_", name).strip("_")[:40] or "view"
    return f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
