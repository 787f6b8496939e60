"""A lost or damaged pointer, manifest, marker or cache costs no row, and nothing unaccounted for is deleted."""

import errno
import json
import os
import shutil
import stat

import pytest

import runlake
from helpers.faults import moments_of, restore
from helpers.lake import FIXTURES
from helpers.results import START, content_digest, monitor
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse

pytestmark = pytest.mark.slow

REWARDS = "select sum(reward) as total from episodes"


def edited(**fields):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def written(text):
    return lambda path: path.write_text(text)


DAMAGE = {"missing": os.unlink, "empty": written(""), "a list": written("[]"), "bare": written('{"format": 1}')}
POINTER_DAMAGE = DAMAGE | {
    "a number": edited(snapshot=7),
    "elsewhere": edited(snapshot="../.."),
    "retired as a list": edited(retired=[]),
    "another format": edited(format=0),
}
MANIFEST_DAMAGE = DAMAGE | {
    "no parts": edited(parts=[]),
    "runs as text": lambda path: path.write_text(path.read_text().replace('"runs": []', '"runs": "a"')),
    "a changed name": lambda path: path.write_text(path.read_text().replace('.parquet"', '0.parquet"', 1)),
}


@pytest.fixture
def lake(lab):
    """Two snapshots. The newer has the only copy of a run."""
    monitor(lab.results / "a", [1, 2])
    lab.older = lab.ingest().snapshot
    monitor(lab.results / "gone", [40], START + 1)
    lab.newer = lab.ingest().snapshot
    shutil.rmtree(lab.results / "gone")
    lab.configure("grace_minutes = 0")
    return lab


def files(lab):
    return {path: path.lstat().st_mtime_ns for path in [lab.warehouse, *lab.warehouse.rglob("*")]}


def assert_recovers(lake, named):
    before = files(lake)
    done = lake.invoke("sql", REWARDS, "--format", "csv")
    assert done.stdout == "total\n43.0\n"
    assert named in done.stderr and "Recovered" in done.stderr
    assert files(lake) == before
    [note] = [note for note in lake.ingest().notes if "Recovered" in note]
    assert named in note
    assert lake.sql(REWARDS) == [(43,)]
    assert lake.sql("select name, source_state from runs order by all") == [("a", "present"), ("gone", "missing")]
    assert integrity.verify(Warehouse(lake.warehouse).current()) == []


@pytest.mark.parametrize("damage", POINTER_DAMAGE)
def test_a_damaged_pointer(lake, damage):
    POINTER_DAMAGE[damage](lake.warehouse / "pointer.json")
    assert_recovers(lake, "pointer.json")
    assert len(os.listdir(lake.warehouse / "snapshots")) == 1


def test_a_pointer_from_an_older_backup(lake):
    shutil.copy(lake.older / "pointer.json", lake.warehouse)
    assert_recovers(lake, "out of date")


@pytest.mark.parametrize("name", ["manifest.json", "manifest.json.gz"])
def test_either_copy_of_the_manifest_stands_in_for_the_other(lake, name):
    (lake.newer / name).write_bytes((lake.newer / name).read_bytes().replace(b'"rows": 2', b'"rows": 3'))
    assert lake.invoke("verify").returncode == 1
    assert_recovers(lake, name)


@pytest.mark.parametrize("damage", MANIFEST_DAMAGE)
def test_with_both_copies_damaged_the_manifest_is_rebuilt(lake, damage):
    ids = lake.column("select run_id from runs order by all")
    (lake.newer / "manifest.json.gz").unlink()
    MANIFEST_DAMAGE[damage](lake.newer / "manifest.json")
    assert_recovers(lake, "manifest.json")
    assert lake.column("select run_id from runs order by all") == ids


@pytest.mark.parametrize(
    "damage",
    [
        {"pointer.json": os.unlink},
        {"snapshots/*/manifest.json": edited(parts=[])},
        {"snapshots/*/manifest.json": edited(checksums={})},
        {"pointer.json": written("[]"), "snapshots/*/manifest.json": os.unlink, "runlake-warehouse.txt": os.unlink},
    ],
    ids=["pointer", "parts", "checksums", "all"],
)
def test_format_1_recovers_with_every_row(lab, damage):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    frozen = json.loads((FIXTURES / "warehouses/format-1.json").read_text())
    for pattern, spoil in damage.items():
        spoil(*lab.warehouse.glob(pattern))

    def assert_whole(connection):
        for table in frozen["rows"].keys() - {"ingests"}:
            columns = [column.partition(":")[0] for column in frozen["columns"][table].split()]
            assert content_digest(connection, table, columns) == frozen["rows"][table]

    with pytest.warns(UserWarning, match="Recovered"), runlake.connect(lab.warehouse) as connection:
        assert_whole(connection)
    assert "Recovered" in " ".join(lab.ingest().notes)
    with runlake.connect(lab.warehouse) as connection:
        assert_whole(connection)
    assert list(lab.warehouse.glob("snapshots/*/state.json.z")) == []


def test_a_half_written_draft_of_format_1_is_not_taken(lab):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    published = Warehouse(lab.warehouse).current().path
    draft = shutil.copytree(published, published.with_name("000003-00000000"))
    (draft / "manifest.json").unlink()
    (draft / "state.json.z").write_bytes((draft / "state.json.z").read_bytes()[:-9])
    assert Warehouse(lab.warehouse).current().recovery == []
    (lab.warehouse / "pointer.json").unlink()
    assert Warehouse(lab.warehouse).current().path == published


def test_with_the_pointer_lost_after_a_kill_only_a_published_snapshot_is_taken(lake):
    monitor(lake.results / "a", [1, 2, 100])
    with moments_of(lake) as moments:
        lake.ingest()
    seen = set()
    for name in moments:
        restore(lake, name)
        published = json.loads((lake.warehouse / "pointer.json").read_text())["snapshot"]
        (lake.warehouse / "pointer.json").unlink()
        assert Warehouse(lake.warehouse).current().id == published
        seen.add(published)
    assert len(seen) == 2


def test_a_snapshot_that_cannot_be_read_is_kept_and_an_older_one_stands_in(lake):
    for path in [*lake.newer.glob("manifest.*"), *lake.newer.glob("runs/*")]:
        path.unlink()
    (lake.warehouse / "snapshots/my notes").mkdir()
    assert f"{lake.newer.name} is kept" in " ".join(lake.ingest().notes)
    monitor(lake.results / "a", [1, 2, 3])
    lake.ingest()
    (lake.warehouse / "pointer.json").unlink()
    lake.ingest()
    assert lake.sql(REWARDS) == [(6,)]
    assert list(lake.newer.glob("episodes/*")) and (lake.warehouse / "snapshots/my notes").exists()
    assert f"{lake.newer} is kept" in lake.invoke("verify").stdout


def test_with_no_snapshot_to_stand_in_nothing_is_changed(lake):
    for pattern in ("pointer.json", "snapshots/*/manifest.*", "snapshots/*/runs/*"):
        for path in lake.warehouse.glob(pattern):
            path.unlink()
    before = files(lake)
    for command in (["ingest", "results"], ["sql", REWARDS]):
        done = lake.invoke(*command)
        assert (done.returncode, "Keep this folder" in done.stderr) == (1, True)
    assert files(lake) == before


def test_a_lost_marker_is_written_again(lake):
    (lake.warehouse / "runlake-warehouse.txt").unlink()
    assert lake.sql(REWARDS) == [(43,)]
    lake.ingest()
    assert (lake.warehouse / "runlake-warehouse.txt").exists()


def test_a_rotten_catalog_changes_no_answer(lake):
    catalog = lake.newer / "runlake.duckdb"
    status, sound = catalog.stat(), catalog.read_bytes()
    query = "select (select sum(reward) from episodes), count(*) from run_summary"
    for place in (10, 4100, 8200, 20_000, len(sound) - 9):
        catalog.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        os.utime(catalog, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert lake.sql(query) == [(43, 2)]


@pytest.mark.skipif(os.name != "posix", reason="only POSIX flushes folders")
@pytest.mark.parametrize(("code", "total"), [(errno.EINVAL, 46), (errno.ENOTSUP, 46), (errno.EIO, 43)])
def test_a_disk_may_refuse_to_flush_folders_but_not_fail_to(lake, monkeypatch, code, total):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    monitor(lake.results / "a", [1, 2, 3])
    assert lake.invoke("ingest", "results").returncode == (code == errno.EIO)
    assert lake.sql(REWARDS) == [(total,)]
