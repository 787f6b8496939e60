"""Workers that are copies of the command's own process."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from helpers.hanging import hanging
from helpers.lake import DATA, read
from helpers.prefect import have_ended, until
from helpers.results import START, assert_same_rows, monitor

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")]

NOTE_IMPORTS = """
import sys
def hook(event, arguments):
    if event == "import" and arguments[0] in ("polars", "loky", "pandas.compat"):
        print("imports", arguments[0], file=sys.stderr)
sys.addaudithook(hook)
"""
DIE_ON_ONE_RUN = """
import os, sys
def is_reading(frame):
    return frame is not None and (frame.f_code.co_name in ("read_batch", "_read_job") or is_reading(frame.f_back))
def hook(event, arguments):
    if event == "open" and "deadly" in str(arguments[0]) and is_reading(sys._getframe()):
        os.kill(VICTIM, 9)
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
"""


def customised(lab, code):
    (lab.folder / "site").mkdir()
    (lab.folder / "site/sitecustomize.py").write_text(code)
    return dict(os.environ, PYTHONPATH=str(lab.folder / "site"))


def test_they_import_nothing_again_and_give_the_same_tables(lab):
    done = lab.command("ingest", DATA, "--workers", 2, env=customised(lab, NOTE_IMPORTS))
    assert (done.returncode, done.stderr) == (0, "imports polars\n")
    assert_same_rows(lab.tables(), read(DATA))


def test_a_process_whose_polars_has_worked_is_not_copied(lab):
    monitor(lab.results / "a", [1])
    at_work = "import polars as pl\npl.LazyFrame({'a': [1, 1]}).unique().collect()\n"
    done = lab.command("ingest", "results", "--workers", 2, env=customised(lab, NOTE_IMPORTS + at_work))
    assert (done.returncode, "imports loky" in done.stderr) == (0, True)


@pytest.mark.parametrize("victim", ["os.getpid()", "os.getppid() if 'runlake' in sys.orig_argv else os.getpid()"])
def test_the_death_of_one_or_of_the_template_costs_only_the_deadly_run(lab, victim):
    for number, name in enumerate(["a", "deadly", "e", "f"]):
        monitor(lab.results / name, [number], START + number)
    done = lab.command(
        "ingest", "results", "--workers", 2, env=customised(lab, DIE_ON_ONE_RUN.replace("VICTIM", victim))
    )
    assert (done.returncode, done.stderr) == (3, "")
    assert lab.column("select code from problems") == ["worker_died"]
    assert lab.column("select reward from episodes order by 1") == [0, 2, 3]


def test_they_hold_no_lock_and_end_with_a_killed_ingest(lab):
    monitor(lab.results / "a", [1])
    words = [sys.executable, "-m", "runlake", "ingest", "results", "-w", lab.warehouse, "--workers", "2"]
    with psutil.Popen(words, cwd=lab.folder, env=hanging(lab, "deaf"), stdout=subprocess.DEVNULL) as process:
        try:
            until(lambda: (lab.folder / "site/hangs").exists() or process.poll() is not None)
            started = process.children(recursive=True)
            held = [file.path for child in started for file in child.open_files() if file.path.endswith(".lock")]
        finally:
            process.send_signal(signal.SIGKILL)
    until(lambda: have_ended(started), 30)
    assert (len(started), held) == (2, [])
    assert lab.ingest().runs_read == 1
