"""Summarising runs again from their stored points: after an upgrade or damage, and as pieces join or leave them."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from runlake import sql
from runlake.flows.history.records import COUNTED_TABLES
from runlake.flows.history.state import State
from runlake.flows.history.stored import StoredRows
from runlake.transforms import frames
from runlake.warehouse.catalog import definitions
from runlake.warehouse.catalog.connections import scratch
from runlake.warehouse.schema.summaries import SUMMARIES
from runlake.warehouse.snapshot.parquet import write_part
from runlake.warehouse.snapshot.store import Part

_ROWS_AT_ONCE = 2_000_000


def portions(state: State) -> Iterator[pl.DataFrame]:
    """Yield the rows of `runs` whose summaries are outdated, with all pieces of their trainings, a few at a time."""
    if not state.outdated_summaries:
        return
    runs = state.scan_runs().with_columns(whole=pl.coalesce("part_of", "run_id"))
    wholes = runs.filter(pl.col("run_id").is_in(list(state.outdated_summaries))).select("whole")
    members = runs.join(wholes, on="whole", how="semi").sort("whole")
    members = members.with_columns(rows=pl.sum_horizontal(COUNTED_TABLES).cum_sum())
    members = members.select(*frames.empty("runs").columns, portion=pl.max("rows").over("whole") // _ROWS_AT_ONCE)
    yield from members.collect().partition_by("portion", include_key=False)


def summarise(runs: pl.DataFrame, stored: StoredRows, staging: Path) -> list[Part]:
    rows = _from_points(runs, stored)
    return [write_part(staging, SUMMARIES.name, [rows], rows["run_id"].to_pylist())] if rows.num_rows else []


def _from_points(runs: pl.DataFrame, stored: StoredRows) -> pa.Table:
    tables = {table: stored.scan(table, runs["run_id"]) for table in (*COUNTED_TABLES, "run_attributes")}
    tables["metrics"] = tables["metrics"].filter(pl.col("tag").is_in(runs["reward_tag"].drop_nulls().to_list()))
    with scratch() as connection:
        connection.begin()
        for table, rows in (tables | {"runs": runs.lazy()}).items():
            connection.from_arrow(rows.collect().to_arrow()).create(table)
        connection.execute(definitions.script("create schema internal", *sql.needed_for("summaries_from_points")))
        summaries = pa.table(connection.sql("from internal.summaries_from_points"))
        connection.rollback()
    return summaries
