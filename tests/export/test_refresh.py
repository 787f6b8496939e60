import json
import os
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from helpers.export import contents, exported, leave_out_slow_views, with_views
from helpers.results import Lab, monitor
from runlake.core.errors import RunlakeError
from runlake.warehouse import catalog
from runlake.warehouse.catalog import definitions
from runlake.warehouse.export import target as export_target
from runlake.warehouse.export.target import RECORD
from runlake.warehouse.snapshot.store import Warehouse

pytestmark = pytest.mark.slow

quick = pytest.fixture(scope="module", autouse=True)(leave_out_slow_views)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("first"))
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    exported(lab)
    return lab


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("second"))
    monitor(lab.results / "group" / "b", [1, 2, 3])
    with_views(lab, mine="select 1 as n")
    return lab


@pytest.fixture
def folder(first, tmp_path):
    """A copy of the first warehouse's export."""
    return shutil.copytree(first.folder / "bi", tmp_path / "it's [bi]", copy_function=shutil.copy)


def episodes(folder):
    return pq.read_table(folder / "episodes.parquet").num_rows


def test_an_export_that_is_up_to_date_runs_no_query(first, folder, monkeypatch):
    before = contents(folder)
    monkeypatch.delattr(catalog, "connect")
    result = exported(first, target=folder)
    assert (result.changed, result.rows["episodes.parquet"]) == (False, 2)
    assert contents(folder) == before


def test_new_definitions_of_the_views_are_exported(first, folder, monkeypatch):
    monkeypatch.setattr(definitions, "digest", lambda: "upgraded")
    monkeypatch.setattr("runlake.flows.crawl.memory.software", lambda: "upgraded")
    assert exported(first, target=folder).changed


def test_a_lost_file_comes_back_alone(first, folder):
    before = (folder / "runs.parquet").stat().st_ino
    (folder / "episodes.parquet").unlink()
    assert exported(first, target=folder).changed
    assert (episodes(folder), (folder / "runs.parquet").stat().st_ino) == (2, before)


def test_a_refresh_replaces_and_removes_only_its_own_files(first, second, folder):
    theirs = {folder / name: b"theirs" for name in ("notes.parquet", "runs.csv", "runs.parquet.part", "a.pbix")}
    for path, data in theirs.items():
        path.write_bytes(data)
    exported(second, target=folder)
    assert episodes(folder) == 3 and (folder / "mine.parquet").exists()
    exported(first, target=folder)
    assert episodes(folder) == 2 and not (folder / "mine.parquet").exists()
    assert theirs.items() <= contents(folder).items()


def test_a_strangers_file_is_refused_and_nothing_is_left(first, tmp_path):
    (tmp_path / "metrics.parquet").write_bytes(b"theirs")
    with pytest.raises(RunlakeError, match=r"metrics\.parquet was not written by runlake"):
        exported(first, target=tmp_path)
    assert contents(tmp_path) == {tmp_path / "metrics.parquet": b"theirs"}


@pytest.mark.parametrize(
    ("name", "cause"), [("runs.parquet", "was changed after"), ("mine.parquet", "not written"), (RECORD, "not written")]
)
def test_a_file_that_it_cannot_vouch_for_stops_a_refresh(second, folder, name, cause):
    (folder / name).write_bytes(b"edited")
    before = contents(folder)
    with pytest.raises(RunlakeError, match=cause):
        exported(second, target=folder)
    assert contents(folder) == before


def test_a_record_cannot_claim_a_file_outside_the_folder(second, folder):
    record = json.loads((folder / RECORD).read_bytes())
    record["files"]["../runs.parquet"] = record["files"]["runs.parquet"]
    (folder / RECORD).write_text(json.dumps(record))
    outside = shutil.copy(folder / "runs.parquet", folder.parent)
    exported(second, target=folder)
    assert os.path.exists(outside)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        *(
            (path, "folder of results")
            for path in (".", "results", "results/group", "results/group/b", "results/group/b/bi")
        ),
        *((path, "inside the warehouse") for path in ("warehouse", "warehouse/bi", "warehouse/current/runs")),
        ("runlake.toml", "is a file"),
    ],
)
def test_results_and_the_warehouse_are_refused(second, target, cause):
    before = set(second.folder.rglob("*"))
    with pytest.raises(RunlakeError, match=cause):
        exported(second, target=second.folder / target)
    assert set(second.folder.rglob("*")) == before


def test_a_file_url_is_a_folder_like_any_other(second):
    with pytest.raises(RunlakeError, match="inside the warehouse"):
        exported(second, target=f"file://{second.warehouse.as_posix()}/bi")


def test_an_export_among_the_results_is_not_ingested(lab):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    exported(lab, "csv", lab.results / "a-export")
    lab.ingest()
    assert lab.column("select path from runs union all select path from problems") == ["a"]


def test_folders_that_an_export_would_hide_are_warned_of(first, tmp_path):
    monitor(tmp_path / "not ingested yet", [1])
    [warning] = exported(first, target=tmp_path).warnings
    assert "will pass over them" in warning


def test_a_damaged_table_replaces_nothing(lab, folder):
    monitor(lab.results / "a", [1, 2, 3])
    lab.ingest()
    next((Warehouse(lab.warehouse).current().path / "episodes").iterdir()).write_bytes(b"damaged")
    before = contents(folder)
    with pytest.raises(RunlakeError, match="episodes could not be exported"):
        exported(lab, target=folder)
    assert contents(folder) == before


def test_two_exports_do_not_write_at_once(second, folder, monkeypatch):
    monkeypatch.setattr(export_target, "LOCK_WAIT_SECONDS", 0)
    with FileLock(folder / ".runlake-export.lock"), pytest.raises(RunlakeError, match="Another export"):
        exported(second, target=folder)


DIES = """
import os, sys
from runlake.warehouse.export.write import export
from runlake.warehouse.snapshot.store import Warehouse
warehouse, target, last = sys.argv[1:]
sys.addaudithook(lambda event, given: event == "os.rename" and str(given[1]).endswith(last) and os._exit(9))
export(Warehouse(warehouse).current(), target)
"""


@pytest.mark.parametrize(
    ("dies_before", "refresh"), [(RECORD, True), ("metrics.parquet", True), ("metrics.parquet", False)]
)
def test_a_killed_export_leaves_whole_files_and_the_next_one_mends_it(first, second, folder, dies_before, refresh):
    if not refresh:
        shutil.rmtree(folder)
    assert subprocess.run([sys.executable, "-c", DIES, second.warehouse, folder, dies_before]).returncode == 9
    assert episodes(folder) == (2 if dies_before == RECORD else 3)
    for path in folder.rglob("*.parquet"):
        pq.read_table(path)
    result = exported(first, target=folder)
    assert episodes(folder) == 2
    assert set(os.listdir(folder)) - {".runlake-export.lock"} == {RECORD, *result.rows}


def test_a_url_is_a_target_too(first, second, tmp_path):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    prefix = f"/{tmp_path.name}"
    exported(second, target=f"memory://{prefix}/")
    memory.pipe(f"{prefix}/runs.csv", b"theirs")
    result = exported(first, target=f"memory://{prefix}")
    assert {name.rpartition("/")[2] for name in memory.find(prefix)} == {RECORD, "runs.csv", *result.rows}
    assert memory.cat(f"{prefix}/episodes.parquet") == (first.folder / "bi" / "episodes.parquet").read_bytes()
    assert not exported(first, target=f"memory://{prefix}").changed
    with pytest.raises(RunlakeError, match="not written by runlake"):
        exported(first, "csv", f"memory://{prefix}")
    memory.rm(prefix, recursive=True)
