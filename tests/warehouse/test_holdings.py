"""The state, and not the manifest, says which parts hold a run."""

import shutil

import pytest

from helpers.results import START, assert_same_rows, monitor
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse


@pytest.fixture
def lake(lab):
    for number in range(3):
        monitor(lab.results / f"run{number}", [number, 1], START + number)
    lab.snapshot = lab.ingest().snapshot
    return lab


def test_the_manifest_names_no_run_of_a_shared_part(lake):
    manifest = (lake.snapshot / "manifest.json").read_text()
    assert not any(run_id in manifest for run_id in lake.column("select run_id from runs"))


@pytest.mark.slow
def test_a_damaged_list_is_made_again_from_the_rows(lake):
    next(lake.snapshot.glob("state/holdings/*")).write_bytes(b"")
    monitor(lake.results / "run1", [1, 1, 5], START + 1)
    assert lake.ingest().runs_read == 1
    assert integrity.verify(Warehouse(lake.warehouse).current()) == []
    assert_same_rows(lake.tables(), lake.fresh())


@pytest.mark.slow
def test_with_a_part_and_its_list_damaged_its_runs_are_read_again_or_reported(lake):
    for pattern in ("state/holdings/*", "episodes/*"):
        next(lake.snapshot.glob(pattern)).write_bytes(b"")
    shutil.rmtree(lake.results / "run0")
    assert lake.ingest().runs_read == 2
    assert lake.sql("select path, code from problems") == [("run0", "rows_lost")]
    assert lake.column("select count(*) from episodes") == [4]


@pytest.mark.slow
def test_the_lists_of_many_ingests_are_merged(lake):
    for number in range(3, 15, 2):
        for one in (number, number + 1):
            monitor(lake.results / f"run{one}", [one, 1], START + one)
        monitor(lake.results / "run0", [0, 1, *range(number)], START)
        assert len(list(lake.ingest().snapshot.glob("state/holdings/*"))) <= 4
    assert_same_rows(lake.tables(), lake.fresh())
