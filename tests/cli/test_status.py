"""`runlake status` tells a quiet lab from a dead schedule."""

import json
import os
import shutil
import socket
import time

import fsspec
import pytest

from helpers.lake import FIXTURES
from helpers.results import START, monitor, table

pytestmark = pytest.mark.slow

HOURS = 3600


def status(lab, *arguments):
    done = lab.invoke("status", "--format", "json", *arguments)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["healthy"] else 3)
    return found


def states(lab, *arguments):
    """Return whether the warehouse is healthy, and each source's state by its last name."""
    found = status(lab, *arguments)
    return found["healthy"], {row["source"].rpartition("/")[2]: row["state"] for row in found["sources"]}


@pytest.fixture
def wait(monkeypatch):
    def skip(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return skip


@pytest.fixture
def two(lab):
    """A lab with the sources a and b, of one run each."""
    for number, name in enumerate("ab"):
        monitor(lab.results / name / "run", [1, 2], START + number)
    lab.ingest(lab.results / "a", lab.results / "b")
    return lab


def test_a_check_that_changed_nothing_counts_but_only_for_its_source(two, wait):
    wait(2 * HOURS)
    assert states(two) == (True, {"a": "ok", "b": "ok"})
    assert states(two, "--max-age", "1h") == (False, {"a": "overdue", "b": "overdue"})
    assert two.ingest(two.results / "a").ingest_id is None
    assert states(two, "--max-age", "1h") == (False, {"a": "ok", "b": "overdue"})

    assert states(two, "--max-age", "1h", "results/a") == (True, {"a": "ok", "b": "overdue"})
    two.configure('sources = ["results/a"]')
    assert states(two, "--max-age", "1h") == (True, {"a": "ok", "b": "overdue"})
    assert "overdue (not watched)" in two.invoke("status", "--max-age", "1h").stdout


def test_a_listed_source_that_was_never_checked_fails(two):
    (two.results / "c").mkdir()
    two.configure('sources = ["results/a", "results/c", "s3://bucket/d"]')
    assert states(two) == (False, {"a": "ok", "b": "ok", "c": "unchecked", "d": "unchecked"})


def test_checking_a_folder_checks_the_sources_in_it_and_not_the_reverse(two, wait):
    wait(2 * HOURS)
    two.ingest(two.results)
    assert states(two, "--max-age", "1h") == (True, {"results": "ok"})
    assert states(two, "--max-age", "1h", "results/a/run/0.monitor.csv")[0]
    wait(2 * HOURS)
    two.ingest(two.results / "a")
    assert states(two, "--max-age", "1h") == (False, {"results": "overdue"})


@pytest.mark.parametrize("others", [["b"], ["."]], ids=["apart", "in another source"])
def test_a_gone_source_is_a_problem_until_it_is_back(two, wait, others):
    sources = [two.results / name for name in ("a", *others)]
    checked_at = status(two)["sources"][0]["checked_at"]
    (two.results / "a").rename(two.folder / "away")
    assert states(two, *sources)[1]["a"] == "gone"
    wait(2 * HOURS)
    assert not two.ingest(*sources).has_errors
    assert two.sql("select source, path, code from problems") == [(sources[0].as_posix(), ".", "source_gone")]
    assert two.ingest(*sources).ingest_id is None
    found = status(two, *sources)
    gone = found["sources"][0]
    assert (found["healthy"], gone["state"], gone["missing_runs"], gone["checked_at"]) == (False, "gone", 1, checked_at)

    (two.folder / "away").rename(two.results / "a")
    two.ingest(*sources)
    assert (two.sql("from problems"), states(two, "--max-age", "1h")[0]) == ([], True)


def test_a_gone_source_stands_through_other_ingests_until_its_runs_are_forgotten(two):
    shutil.rmtree(two.results / "a")
    two.ingest(two.results / "a")
    two.ingest(two.results / "b")
    assert two.column("select code from problems") == ["source_gone"]
    two.invoke("forget", "--missing", "--yes")
    two.ingest(two.results / "b")
    assert (two.sql("from problems"), states(two)) == ([], (True, {"b": "ok"}))


def test_a_lone_file_and_a_url_go_and_come_back(lab):
    file, url, memory = table(lab.results / "one.csv", [1, 2]), "memory://status/far", fsspec.filesystem("memory")
    content = monitor(lab.folder / "far", [3]).read_bytes()
    for _ in range(2):
        table(file, [1, 2])
        memory.pipe(f"{url}/0.monitor.csv", content)
        lab.ingest(file, url)
        assert states(lab) == (True, {"one.csv": "ok", "far": "ok"})
        file.unlink()
        memory.rm(url, recursive=True)
        lab.ingest(file, url)
        assert states(lab) == (False, {"one.csv": "gone", "far": "gone"})


def test_an_emptied_source_is_named_and_does_not_fail(two):
    shutil.rmtree(two.results / "a/run")
    two.ingest(two.results / "a")
    assert states(two) == (True, {"a": "empty", "b": "ok"})
    assert "is its disk mounted?" in two.invoke("status").stdout


def test_a_source_that_cannot_be_listed_fails(two, monkeypatch):
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("results/a"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    os.utime(two.results / "a")  # as new permissions would
    two.ingest(two.results / "a")
    assert states(two) == (False, {"a": "unreadable", "b": "ok"})


def test_another_machine_need_not_see_the_sources(two, monkeypatch):
    shutil.rmtree(two.results)
    monkeypatch.setattr(socket, "gethostname", lambda: "the-monitor")
    assert states(two) == (True, {"a": "ok", "b": "ok"})


@pytest.mark.parametrize("damage", [None, b"\xff", b"[]", b'{"A": 1}', b'{"A": {"at": 1e12}}'])
def test_without_sound_checks_the_receipts_stand_in(two, wait, damage):
    file = two.warehouse / "checks.json"
    file.unlink()
    if damage:
        file.write_bytes(damage.replace(b"A", (two.results / "a").as_posix().encode()))
    assert states(two, "--max-age", "1h") == (True, {"a": "ok", "b": "ok"})
    wait(2 * HOURS)
    assert states(two, "--max-age", "1h") == (False, {"a": "overdue", "b": "overdue"})
    assert two.ingest(two.results / "a", two.results / "b").ingest_id is None
    assert states(two, "--max-age", "1h")[0]


def test_errors_live_runs_and_size_are_shown_and_do_not_fail(lab):
    lab.configure(live_minutes=15)
    monitor(lab.results / "live\x1b[2J", [1, 2], int(time.time()))
    broken = monitor(lab.results / "old", [1], tail="1.0,10,2.02.0,10,3.0\n4.0,10,5.0\n")
    lab.ingest()
    found = status(lab)
    assert (found["healthy"], found["runs"]) == (True, 2)
    assert [(row["location"], row["line"]) for row in found["errors"]] == [(broken.as_posix(), 4)]
    assert [(row["name"], row["total_steps"]) for row in found["live_runs"]] == [("live\x1b[2J", 20)]
    assert r"live\x1b[2J, at 20 steps" in lab.invoke("status").stdout
    (lab.warehouse / "one").write_bytes(bytes(1000))
    os.link(lab.warehouse / "one", lab.warehouse / "other")
    assert status(lab)["bytes"] == found["bytes"] + 1000


def test_format_1_is_read_and_nothing_is_written(lab):
    def files():
        return {path: path.stat().st_mtime_ns for path in (lab.warehouse, *lab.warehouse.rglob("*"))}

    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    before = files()
    found = status(lab)
    assert (found["format"], found["runs"]) == (1, lab.column("select count(*) from runs")[0])
    missing = lab.column("select count(*) from runs where source_state = 'missing'")
    assert [sum(source["missing_runs"] for source in found["sources"])] == missing
    assert files() == before
