"""A fault at any point of a commit leaves the old snapshot or the new one, and needs no repair."""

import errno
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

import runlake
from helpers import ml_agents
from helpers.faults import before_every_file_operation, moments_of, restore
from helpers.results import START, monitor
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse

pytestmark = pytest.mark.slow

OLD, NEW = (1, 3.0), (2, 37.0)
TOTALS = "select (select count(*) from runs where framework = 'sb3'), (select sum(reward) from episodes)"


@pytest.fixture
def due(lab):
    """A warehouse whose next ingest adds a part, rewrites one, shares others and removes a snapshot."""
    lab.configure("grace_minutes = 0")
    ml_agents.write_run(lab.results / "ball")
    monitor(lab.results / "a", [1, 2])
    (lab.results / "kept.csv").write_text("episode,reward\n1,0\n")
    lab.ingest()
    shutil.copytree(lab.warehouse, lab.folder / "old", symlinks=True)
    monitor(lab.results / "a", [1, 2, 4])
    monitor(lab.results / "b", [30], START + 1)
    return lab


def stock_totals(lab):
    with duckdb.connect(lab.warehouse / "current/runlake.duckdb", read_only=True) as connection:
        return connection.execute(TOTALS).fetchall()[0]


def assert_recovers(lab):
    lab.ingest()
    assert (lab.sql(TOTALS), stock_totals(lab)) == ([NEW], NEW)
    assert len(os.listdir(lab.warehouse / "snapshots")) == 1
    assert integrity.damaged_parts(Warehouse(lab.warehouse).current(), thorough=True) == {}


def test_a_crash_at_every_file_operation(due):
    with moments_of(due) as moments:
        due.ingest()
    seen = []
    for name in moments:
        restore(due, name)
        seen += due.sql(TOTALS)
        assert stock_totals(due) in (OLD, NEW)
        assert_recovers(due)
    assert len(seen) > 40
    assert seen == sorted(seen) and set(seen) == {OLD, NEW}


def test_a_full_disk_from_every_file_operation_on(due):
    operations = []
    with before_every_file_operation(operations.append):
        due.ingest()
    assert len(operations) > 60
    recovered_from = set()
    for first in range(len(operations)):
        restore(due, "old")
        count = iter(range(10**6))

        def fail(operation, first=first, count=count):
            if (number := next(count)) == first or (
                number > first and not operation.startswith(("os.remove", "os.rmdir"))
            ):
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_every_file_operation(fail):
                due.ingest()
        except runlake.RunlakeError as error:
            assert "No space left" in str(error)
            assert due.sql(TOTALS) == [OLD], operations[first]
        else:
            assert due.sql(TOTALS) == [NEW], operations[first]
        left = sorted(re.sub("[0-9a-f]{8,}", "id", str(path)) for path in due.warehouse.rglob("*"))
        if tuple(left) not in recovered_from:  # most failures leave the same thing behind
            recovered_from.add(tuple(left))
            assert_recovers(due)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("limit", [500, 20000], ids=["in a Parquet file", "in the catalog"])
def test_a_write_that_the_system_refuses_half_way(due, limit, monkeypatch):
    import resource

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would leave cut-off bytecode for later processes
    done = due.command(
        "ingest", "results", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert (done.returncode, "Nothing was published" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert due.sql(TOTALS) == [OLD]
    assert_recovers(due)


@contextmanager
def another_process(code, *arguments):
    """Run code that prints a line when it is ready, and then waits for one."""
    words = [sys.executable, "-c", code, *map(str, arguments)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_second_writer_says_who_holds_the_lock_and_a_dead_one_holds_none(due):
    hold = (
        "import sys; from runlake.warehouse.snapshot import lock, store\n"
        "with lock.writing(store.Warehouse(sys.argv[1]), 0, print): print('held', flush=True); input()"
    )
    due.configure("grace_minutes = 0\nlock_wait_minutes = 0")
    with another_process(hold, due.warehouse) as holder:
        with pytest.raises(runlake.RunlakeError, match=f"locked by process {holder.pid} "):
            due.ingest()
        assert due.sql(TOTALS) == [OLD]
    assert_recovers(due)


def test_two_ingests_at_once_take_turns(due):
    words = [sys.executable, "-m", "runlake", "ingest", "results", "-w", "warehouse"]
    both = [subprocess.Popen(words, cwd=due.folder, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert (due.sql(TOTALS), due.column("select count(*) from ingests")) == ([NEW], [2])


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_shell_blocks_nothing_and_keeps_its_snapshot(due, read_only):
    shell = (
        f"import sys, duckdb; shell = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        + ("" if read_only else "shell.execute('create table mine as select 1')\n")
        + f"print('open', flush=True); input(); print(shell.execute({TOTALS!r}).fetchall(), flush=True)"
    )
    with another_process(shell, due.warehouse / "current/runlake.duckdb") as process:
        assert due.sql(TOTALS) == [OLD]
        due.ingest()
        assert (due.sql(TOTALS), stock_totals(due)) == ([NEW], NEW)
        assert process.communicate("\n")[0] == f"{[OLD]}\n"
    assert_recovers(due)


def test_a_connection_in_this_process_keeps_its_snapshot(due):
    with runlake.connect(due.warehouse) as connection:
        due.ingest()
        assert connection.execute(TOTALS).fetchall() == [OLD]
    assert_recovers(due)
