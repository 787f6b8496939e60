"""Reading a SQLite database whole, and leaving its folder as it is, whatever its writer is doing."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from runlake.transforms.formats import sqlite
from runlake.transforms.model.files import File

both_modes = pytest.mark.parametrize("mode", ["wal", "delete"])

WRITER = """
import sqlite3, sys, time
path, reconnects = sys.argv[1], sys.argv[2] == "True"
database = None
for turn in range(1, 10**9):
    if database is None:
        database = sqlite3.connect(path, timeout=20)
        database.executescript("pragma synchronous = off; pragma wal_autocheckpoint = 300")
    database.execute("update pages set turn = ?", [turn])
    database.commit()
    print(turn, flush=True)
    if reconnects:
        database = database.close()
    time.sleep(0.002)
"""


def database(folder, mode):
    """Each row fills a page, so that a torn read shows two turns."""
    connection = sqlite3.connect(folder / "a b#%.db")
    connection.executescript(f"pragma journal_mode = {mode}; create table pages (turn, filling)")
    connection.executemany("insert into pages values (0, zeroblob(3000))", [()] * 100)
    connection.commit()
    return connection, folder / "a b#%.db"


def turns(path):
    with sqlite.open_copy(File(path.as_posix(), path.name, 0, 0, ""), []) as copy:
        return copy.execute("select turn, count(*) from pages group by 1").fetchall()


def state(folder):
    return folder.stat().st_mtime_ns, {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


@both_modes
@pytest.mark.parametrize("is_open", [True, False])
def test_nothing_is_written_beside_it(tmp_path, mode, is_open):
    writer, path = database(tmp_path, mode)
    with closing(writer):
        if is_open:
            writer.execute("update pages set turn = 1")  # never committed
        else:
            writer.close()
        before = state(tmp_path)
        assert turns(path) == [(0, 100)]
        assert state(tmp_path) == before


@both_modes
def test_what_a_dead_writer_left_half_done_is_undone_in_the_copy(tmp_path, mode):
    (tmp_path / "live").mkdir()
    writer, path = database(tmp_path / "live", mode)
    with closing(writer):
        writer.execute("pragma cache_size = 1").execute("update pages set turn = 1")  # its pages spill to the disk
        dead = shutil.copytree(path.parent, tmp_path / "dead")
    before = state(dead)
    assert turns(dead / path.name) == [(0, 100)]
    assert state(dead) == before


def test_a_log_that_starts_anew_during_the_copy_is_noticed(tmp_path, monkeypatch):
    writer, path = database(tmp_path, "wal")
    copy_file, changes = shutil.copyfile, ["pragma wal_checkpoint; update pages set turn = 1 where rowid = 1"]

    def copy_and_write(source, target):
        copy_file(source, target)
        if changes:
            writer.executescript(changes.pop())

    monkeypatch.setattr(shutil, "copyfile", copy_and_write)
    with closing(writer):
        assert turns(path) == [(0, 99), (1, 1)]


@pytest.mark.slow
@both_modes
@pytest.mark.parametrize("reconnects", [True, False])
def test_a_busy_writers_commits_are_all_there_and_whole(tmp_path, mode, reconnects):
    connection, path = database(tmp_path, mode)
    connection.close()
    report = tmp_path / "committed"
    command = [sys.executable, "-c", WRITER, path, str(reconnects)]
    with report.open("w") as stream, subprocess.Popen(command, stdout=stream) as writer:
        try:
            seen = set()
            while len(seen) < 30:
                assert writer.poll() is None
                committed = report.read_text().count("\n")
                [(turn, count)] = turns(path)
                assert (turn >= committed, count) == (True, 100)
                seen.add(turn)
        finally:
            writer.kill()
