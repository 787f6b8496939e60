"""Warehouses of every released format open whole, and the tables and views keep their columns."""

import json
import shutil

import pytest

import runlake
from helpers.lake import FIXTURES
from helpers.results import content_digest, monitor
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import FORMAT, Warehouse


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
