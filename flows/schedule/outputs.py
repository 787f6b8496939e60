"""Keeping an export and a report in step with the warehouse."""

import os
from pathlib import Path

import duckdb

from runlake.core.errors import RunlakeError
from runlake.warehouse import catalog
from runlake.warehouse.snapshot.store import POINTER, Warehouse


def refresh(warehouse: Warehouse, export: str | None, report: str | None) -> list[str]:
    """Write whichever is missing or behind, and return their names. One that fails does not hold up the other."""
    written, faults = [], []
    for name, target, write in (("export", export, _refresh_export), ("report", report, _refresh_report)):
        try:
            if target and write(warehouse, target):
                written.append(name)
        except (RunlakeError, OSError, duckdb.Error) as error:
            faults.append(f"The {name} is not up to date: {error}")
    if faults:
        raise RunlakeError(" ".join(faults))
    return written


def _refresh_export(warehouse: Warehouse, target: str) -> bool:
    from runlake.warehouse.export.write import export

    exported = export(warehouse.current(), target)
    if exported.failures:
        raise RunlakeError(" ".join(exported.failures))
    return exported.changed


def _refresh_report(warehouse: Warehouse, target: str) -> bool:
    from runlake.report.page.write import write_report

    path = Path(target).expanduser()
    published_ns = (warehouse.root / POINTER).stat().st_mtime_ns
    if path.is_file() and path.stat().st_mtime_ns > published_ns:
        return False
    snapshot = warehouse.current()
    with catalog.connect(snapshot) as connection:
        write_report(connection, path)
    if warehouse.current().id != snapshot.id:  # another ingest published meanwhile, so the report is behind already
        os.utime(path, ns=(published_ns, published_ns))
    return True
