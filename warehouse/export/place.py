"""Where an export may go. Crawls pass over an export's folder, so one that holds runs would hide them."""

import os

from runlake.core.errors import RunlakeError
from runlake.warehouse import catalog
from runlake.warehouse.export.target import RECORD, DiskFolder, Target
from runlake.warehouse.snapshot.store import MARKER


def check_place(target: Target, connection: catalog.Connection) -> list[str]:
    """Refuse a place that is unfit. Return the warnings about one that will do."""
    here, warnings = target.location, []
    if isinstance(target, DiskFolder):
        path = target.path
        if warehouse := next((up for up in (path, *path.parents) if os.path.exists(up / MARKER)), None):
            raise RunlakeError(f"{here} is inside the warehouse {warehouse}. Export to a folder outside it.")
        if path.exists() and not path.is_dir():
            raise RunlakeError(f"{here} is a file. Export to a folder.")
        if path.is_dir() and not target.has(RECORD) and any(inner.is_dir() for inner in path.iterdir()):
            warnings.append(f"{here} has folders in it. An ingest of a folder above it will pass over them.")
    prefix = catalog.literal(os.path.normcase(here.rstrip("/") + "/").replace("\\", "/"))
    run = connection.execute(f"""
        select min(location) from (
            select internal.run_location(source, path) as location,
                   {"lower" if os.name == "nt" else ""}(location || '/') as inside
            from runs where source_state is distinct from 'missing'
        ) where starts_with(inside, {prefix}) or starts_with({prefix}, inside)
    """).fetchall()[0][0]
    if run:
        raise RunlakeError(f"{here} is a folder of results (see {run}). Export to a folder of its own.")
    return warnings
