"""Warehouses of every released format open whole, and the tables and views keep their columns."""

import json
import shutil

import polars as pl
import pytest

import runlake
from helpers.faults import moments_of, restore
from helpers.lake import FIXTURES
from helpers.results import content_digest, monitor
from runlake.flows.read.parts import write_frames
from runlake.flows.upgrade import _upgraded
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import FORMAT, Warehouse

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_warehouse_of_each_format_opens_whole_and_takes_new_runs(lab, number):
    shutil.unpack_archive(FIXTURES / f"warehouses/format-{number}.zip", lab.warehouse)
    frozen = json.loads((FIXTURES / f"warehouses/format-{number}.json").read_text())
    with runlake.connect(lab.warehouse) as connection:
        for name, columns in frozen["columns"].items():
            described = connection.execute(f"describe {name}").fetchall()
            assert {f"{column}:{kind.split()[0]}" for column, kind, *_ in described} >= set(columns.split())

    def assert_whole(runs, ingests):
        with runlake.connect(lab.warehouse) as connection:
            for name, rows in frozen["rows"].items():
                columns = [column.partition(":")[0] for column in frozen["columns"][name].split()]
                assert content_digest(connection, name, columns, ingests if name == "ingests" else runs) == rows
        assert integrity.verify(Warehouse(lab.warehouse).current()) == []

    assert_whole("true", "true")
    monitor(lab.results / "new", [123])
    result = lab.ingest()
    [new] = lab.column("select run_id from runs where name = 'new'")
    assert_whole(f"run_id <> '{new}'", f"ingest_id <> '{result.ingest_id}'")


def test_a_null_that_a_plug_in_left_in_format_1_is_upgraded_to_the_default(tmp_path):
    rows = pl.DataFrame({"run_id": "a", "launch": [2, None], "superseded": [None, True]})
    part = write_frames(tmp_path, "metrics", [_upgraded("metrics", rows, [])], ["a"])
    assert pl.read_parquet(tmp_path / part.name, columns=["launch", "superseded"]).rows() == [(2, False), (1, True)]


def test_a_migration_that_is_killed_at_any_moment_loses_nothing(lab):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    frozen = json.loads((FIXTURES / "warehouses/format-1.json").read_text())
    history = "select count(distinct source_state), (select bool_or(remembered) from checkpoints) from runs"
    assert lab.sql(history) == [(3, True)]
    with moments_of(lab) as moments:
        lab.ingest()
    formats = set()
    for name in moments[::3]:
        restore(lab, name)
        formats.add(Warehouse(lab.warehouse).current().pointer.format)
        lab.ingest()
        assert Warehouse(lab.warehouse).current().pointer.format == FORMAT
        with runlake.connect(lab.warehouse) as connection:
            for table in frozen["rows"].keys() - {"ingests"}:
                columns = [column.partition(":")[0] for column in frozen["columns"][table].split()]
                assert content_digest(connection, table, columns) == frozen["rows"][table]
    assert formats == {1, FORMAT}
