"""Readers that fail, workers that die, and passing I/O errors."""

import builtins
import errno
import os
import subprocess
import sys

import pytest

from helpers.lake import DATA, read
from helpers.plugins import install
from helpers.results import START, assert_same_rows, monitor
from runlake.flows.read import runner
from runlake.flows.read.batch import read_batch

UNRULY = """
import os, signal, sys
import polars as pl
from runlake.readers import Claim, Reader, Run

class Unruly(Reader):
    name = "unruly"

    def claim(self, folder):
        return [Claim(file.location, [file]) for file in folder.files.values() if file.name.endswith(".unruly")]

    def read(self, claim):
        run = Run(claim.name)
        match claim.name.removesuffix(".unruly"):
            case "raises":
                raise KeyError("oops")
            case "exits":
                sys.exit(0)
            case "dies":
                os.kill(os.getpid(), signal.SIGTERM)
            case "columns":
                run.add_episodes(pl.DataFrame({"rewrad": [1.0]}))
        return [run]

READER = Unruly()
"""


@pytest.mark.slow
def test_a_reader_that_fails_or_a_worker_that_dies_costs_only_its_run(lab):
    for number in range(4):
        monitor(lab.results / f"run{number}", [number], START + number)
    for name in ("raises", "exits", "dies", "columns"):
        (lab.results / f"{name}.unruly").touch()
    environment = install(lab.folder / "site", UNRULY, "unruly = unruly:READER\nlost = unruly:NOTHING")
    done = lab.command("ingest", "results", "--workers", 2, env=environment)
    assert (done.returncode, "'lost' could not be loaded" in done.stdout) == (3, True), done.stderr
    assert lab.sql("select path, code from problems order by 1") == [
        ("columns.unruly", "reader_failed"),
        ("dies.unruly", "worker_died"),
        ("exits.unruly", "reader_failed"),
        ("raises.unruly", "reader_failed"),
    ]
    assert lab.column("select reward from episodes order by 1") == [0, 1, 2, 3]


@pytest.mark.slow
def test_workers_give_the_same_tables_from_a_script_with_no_main_guard(lab):
    script = lab.folder / "script.py"
    script.write_text(f"import runlake\nprint(runlake.ingest({str(DATA)!r}, 'warehouse', workers=2).runs_failed)")
    done = subprocess.run([sys.executable, script], cwd=lab.folder, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("0\n", "")
    assert_same_rows(lab.tables(), read(DATA))


@pytest.mark.parametrize(("code", "failures", "attempts", "problems"), [
    (errno.EIO, 2, 3, []),
    (errno.EIO, 99, 3, ["io_error"]),
    (errno.EACCES, 99, 1, ["unreadable"]),
])  # fmt: skip
def test_only_passing_errors_are_retried(lab, monkeypatch, code, failures, attempts, problems):
    file = monitor(lab.results / "a", [1])
    lab.ingest()
    monitor(lab.results / "a", [1, 2])
    real_open, seen = builtins.open, []

    def flaky(path, *arguments, **options):
        if str(path) == file.as_posix() and 0 < len(seen) <= failures:
            raise OSError(code, os.strerror(code))
        return real_open(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(builtins, "open", flaky)
        patch.setattr(runner, "read_batch", lambda batch: seen.append(batch) or read_batch(batch))
        patch.setattr(runner, "RETRY_DELAYS", (0, 0))
        lab.ingest()
    assert (len(seen), lab.column("select code from problems where severity = 'error'")) == (attempts, problems)
    assert lab.column("select count(*) from episodes") == [1 if problems else 2]
    lab.ingest()
    assert lab.column("select count(*) from episodes") == [2]
