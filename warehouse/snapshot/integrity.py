"""Checks of a snapshot: its files against their checksums, and its rows against the audits."""

from collections.abc import Sequence
from pathlib import Path

from runlake import sql
from runlake.warehouse.catalog import definitions
from runlake.warehouse.catalog.connections import scratch
from runlake.warehouse.catalog.file import catalog_fault
from runlake.warehouse.catalog.quoting import literal
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.disk import fault
from runlake.warehouse.snapshot.store import CATALOG, FORMAT, Part, Snapshot


def damaged_parts(snapshot: Snapshot, thorough: bool) -> dict[str, str]:
    """Return the fault of each damaged part by its path. Unless `thorough`, trust those of the same size and time."""
    faults = {}
    for part in (*snapshot.parts, *snapshot.state_parts):
        path = snapshot.path / part.path
        trusted = not thorough and _looks_untouched(path, part)
        if not trusted and (found := fault(path, part.checksum)):
            faults[part.path] = found
    return faults


def _looks_untouched(path: Path, part: Part) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) == (part.size, part.modified_ns)


def audit(folder: Path, parts: Sequence[Part], stored_format: int = FORMAT, begun: Sequence[str] = ()) -> list[str]:
    """Check keys and references in these parts, which must include those of `runs` and `ingests`.

    The parts may lack the first episodes of the `begun` runs.
    """
    queries = sql.audits()
    for table in TABLES.values():
        if table.key:
            key = ", ".join(f'"{name}"' for name in table.key)
            repeats = f"select {key} from {table.name} group by all having count(*) > 1"
            queries.setdefault(f"{table.name}_key_repeats", repeats)
    findings = []
    with scratch() as connection:
        connection.begin()
        connection.execute(f"set variable runlake_begun = [{', '.join(map(literal, begun))}]")
        connection.execute(definitions.table_views(folder, parts, stored_format))
        for name, query in queries.items():
            offending = query.strip().rstrip(";")
            if rows := connection.execute(f"select * from (\n{offending}\n) limit 3").fetchall():
                findings.append(f"{name.replace('_', ' ')}: {', '.join(map(str, rows))}")
        connection.rollback()
    return findings


def verify(snapshot: Snapshot) -> list[str]:
    """Return all that is wrong with a snapshot, in words."""
    faults = damaged_parts(snapshot, thorough=True)
    readable = faults.keys().isdisjoint(part.path for part in snapshot.parts)
    for name, checksum in snapshot.checksums.items():
        if found := fault(snapshot.path / name, checksum):
            faults[name] = found
    listed = {part.path for part in snapshot.parts}
    for file in snapshot.path.glob("*/*.parquet"):
        if (path := file.relative_to(snapshot.path).as_posix()) not in listed:
            faults[path] = "it is no part of the snapshot, and tools that read the whole folder would count its rows"
    if found := catalog_fault(snapshot):
        faults[CATALOG] = found
    findings = snapshot.recovery + [f"{snapshot.path / path}: {found}" for path, found in faults.items()]
    return findings + (audit(snapshot.path, snapshot.parts, snapshot.pointer.format) if readable else [])
