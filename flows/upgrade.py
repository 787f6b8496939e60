"""Migrating a warehouse of an earlier format. The result is one more snapshot, so a kill leaves the old one whole."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from runlake.flows.history import format_1, format_1_secrets, update
from runlake.flows.history.holdings import Holdings
from runlake.flows.history.losses import UNKNOWN_FILE
from runlake.flows.history.state import State
from runlake.flows.history.tags import UserTags
from runlake.flows.publish.commit import PAGED, Change, publish
from runlake.flows.read.parts import write_frames
from runlake.flows.read.runner import Runner
from runlake.transforms import frames
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.parquet import BULK
from runlake.warehouse.snapshot.store import FORMAT, Part, Snapshot, Warehouse


def upgrade(warehouse: Warehouse) -> str | None:
    """Needs the writer's lock. Return what to tell the user, if there was anything to do."""
    old = warehouse.latest()
    if old is None or old.pointer.format == FORMAT:
        return None
    damaged = integrity.damaged_parts(old, thorough=True)
    state = format_1.load_state(old, damaged)
    for part in old.parts:
        if part.path in damaged and part.runs:
            update.note_lost_rows(state, part.table, part.runs)
    state.outdated_summaries.update(state.runs)  # format 1 has none
    sound = [part for part in old.parts if part.path not in damaged and part.table not in PAGED]
    receipts = [part for part in sound if part.table == "ingests"]
    (warehouse.root / "kinds.json").unlink(missing_ok=True)  # format 1's cache
    with Draft(warehouse, old) as draft:
        new = [_rewrite(old, part, state, draft.staging) for part in sound if part.runs]
        change = Change(receipts, new, set(), old.extras, old.manifest.extras_digest, Holdings(), UserTags())
        state.save(draft.staging)
        publish(draft, state, change, Runner())
    return f"The warehouse was upgraded from format {old.pointer.format} to {FORMAT}."


def _rewrite(old: Snapshot, part: Part, state: State, staging: Path) -> Part:
    with_kept_rows = [run_id for run_id in part.runs if state.runs[run_id].has_kept_rows]
    groups = (
        _upgraded(part.table, rows, with_kept_rows) for rows in _redacted(old.path / part.path, part.table, state)
    )
    return write_frames(staging, part.table, groups, part.runs, part.slab)


def _redacted(path: Path, table: str, state: State) -> Iterable[pl.DataFrame]:
    if table == "configs":  # as one group, since a run's config_id needs all its settings
        return [format_1_secrets.redact_configs(pl.concat(_row_groups(path)), state)]
    if table == "run_attributes":
        return map(format_1_secrets.redact_attributes, _row_groups(path))
    return _row_groups(path)


def _row_groups(path: Path) -> Iterator[pl.DataFrame]:
    with pq.ParquetFile(path) as file:
        for index in range(file.num_row_groups):
            yield pl.DataFrame(file.read_row_group(index))


def _upgraded(table: str, rows: pl.DataFrame, with_kept_rows: list[str]) -> pl.DataFrame:
    """Format 1 does not say which of a run's rows were kept. So all count as kept, until a file supplies them."""
    rows = pl.concat([frames.empty(table), rows], how="diagonal")
    if table in BULK:  # a plug-in could leave NULL where these now have none
        defaults = {column.name: column.default for column in TABLES[table].columns if column.default is not None}
        rows = rows.with_columns(pl.col(name).fill_null(default) for name, default in defaults.items())
    if "kept_from" in rows:
        rows = rows.with_columns(kept_from=pl.when(pl.col("run_id").is_in(with_kept_rows)).then(pl.lit(UNKNOWN_FILE)))
    return rows
