"""The SQLite store: all runs in one file."""

import re
import sqlite3
import sys
from collections.abc import Iterator

import polars as pl

from runlake.transforms.formats import limits
from runlake.transforms.formats.sqlite import LOG_ENDINGS, open_copy
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers.mlflow.record import StoredRun

_ENDINGS = (".db", ".sqlite", ".sqlite3")
_OWN_NAME = re.compile("ml_?flow|mlruns|mlartifacts", re.IGNORECASE)
_RUNS = """
    select r.run_uuid, r.name, e.name, r.status, r.start_time, r.end_time
    from runs r left join experiments e using (experiment_id)
    where r.lifecycle_stage is not 'deleted' and e.lifecycle_stage is not 'deleted'
    order by r.start_time, r.run_uuid
"""
_METRICS = "select run_uuid, key, timestamp, value, step, is_nan from metrics order by rowid"
_COLUMNS = pl.Schema(
    {"run": pl.String, "key": pl.String, "timestamp": pl.Int64, "value": pl.Float64, "step": pl.Int64, "nan": pl.Int64}
)
_ROWS_AT_ONCE = 50_000


def claim_databases(folder: Folder) -> Iterator[Claim]:
    """Other programs' databases are left alone: MLflow must be in the name of the file, its folder or one beside it."""
    for name, file in folder.files.items():
        if name.endswith(_ENDINGS) and any(map(_OWN_NAME.search, (name, folder.name, *folder.folders))):
            logs = (folder.files.get(name + ending) for ending in LOG_ENDINGS)
            yield Claim(file.location, [file, *filter(None, logs)])


def read_database(claim: Claim) -> list[StoredRun]:
    """Return the runs that are not deleted."""
    [file] = [file for file in claim.files if file.location == claim.location]
    # The faults of a database that may be another program's concern nobody.
    is_ours = bool(_OWN_NAME.search(file.name))
    stand_in, records = file.stand_in(), []
    if file.size:
        logs = [log for log in claim.files if log is not file]
        with limits.refusals(stand_in), open_copy(stand_in, logs) as database:
            if database.execute("select 1 from pragma_table_info('metrics') where name = 'run_uuid'").fetchone():
                is_ours = True
                records = _records(database)
    if is_ours or claim.memo.get("is_ours"):
        file.accept(stand_in)
        claim.memo = {"is_ours": True}
    return records


def _records(database: sqlite3.Connection) -> list[StoredRun]:
    records = {row[0]: StoredRun(*row) for row in database.execute(_RUNS)}
    for table in ("params", "tags"):
        for run_id, key, value in database.execute(f"select run_uuid, key, value from {table} where value is not null"):
            if run_id in records:
                getattr(records[run_id], table)[key] = value
    for (run_id, key), points in _metrics(database).partition_by("run", "key", as_dict=True, include_key=False).items():
        if run_id in records:
            records[run_id].metrics[key] = points
    return list(records.values())


def _metrics(database: sqlite3.Connection) -> pl.DataFrame:
    """MLflow saves NaN as a flagged 0, and infinity as the largest number."""
    stored = pl.col("value")
    number = pl.when(stored.abs() == sys.float_info.max).then(stored * float("inf")).otherwise(stored)
    value = pl.when(pl.col("nan") != 0).then(float("nan")).otherwise(number)
    columns = (pl.col("run", "key").cast(pl.Categorical), pl.col("timestamp", "step"), value.alias("value"))
    cursor, parts = database.execute(_METRICS), [pl.DataFrame(schema=_COLUMNS).select(columns)]
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        parts.append(pl.DataFrame(rows, _COLUMNS, orient="row").select(columns))
    return pl.concat(parts)
