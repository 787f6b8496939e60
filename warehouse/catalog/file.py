"""A snapshot's catalog file: writing it, and checking it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from runlake.warehouse.catalog import definitions, template
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import CATALOG, BuiltCatalog, Extras, Part, Snapshot


def write_catalog(warehouse: Path, folder: Path, parts: Sequence[Part], extras: Extras) -> BuiltCatalog:
    """Write the catalog of the snapshot in `folder`."""
    path = folder / CATALOG
    particular = definitions.particular(folder, parts, extras.reference_scores)
    wide = definitions.wide(extras.columns or {}, definitions.view_names(extras.views.values()))
    with template.open_copy(path, warehouse) as connection:
        connection.execute(definitions.script("begin", particular, wide, "commit"))
        for text in extras.views.values():
            with suppress(duckdb.BinderException, duckdb.CatalogException):  # a label that it names may have gone
                connection.execute(text)
    return BuiltCatalog(definitions.digest(), folder.as_posix(), path.stat().st_mtime_ns)


def catalog_fault(snapshot: Snapshot) -> str | None:
    """Say why a stock client could not use the catalog file. One that is merely in use is not at fault."""
    try:
        with duckdb.connect(snapshot.path / CATALOG, read_only=True) as connection:
            views = {name for (name,) in connection.execute("select view_name from duckdb_views()").fetchall()}
    except duckdb.Error as error:
        in_use = re.search("lock|different configuration|another process|already open", str(error))
        return None if in_use and "hecksum" not in str(error) else str(error)
    lost = sorted(TABLES.keys() - views)
    return f"it lacks {', '.join(lost)}" if lost else None
