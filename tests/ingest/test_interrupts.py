"""Ctrl-C and SIGTERM. Each ingest here would wait for ever, so one that ends has not waited."""

import signal
import sys

import pytest

from helpers.hanging import interrupt
from helpers.results import START, assert_same_rows, monitor

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and glibc")]


@pytest.mark.parametrize(
    ("hang", "workers", "number"),
    [
        ("open", 1, signal.SIGINT),
        ("deaf", 1, signal.SIGINT),
        ("start", 2, signal.SIGINT),
        ("deaf", 2, signal.SIGINT),
        ("open", 2, signal.SIGTERM),
    ],
)
def test_a_signal_ends_an_ingest_that_hangs_and_all_its_processes(lab, hang, workers, number):
    monitor(lab.results / "old", [1])
    lab.ingest()
    before = lab.tables()
    for seed in (1, 2):
        monitor(lab.results / f"new{seed}", [seed], START + seed)

    ended = interrupt(lab, hang, number, "--workers", workers)
    assert ended == ((1, "Aborted!") if number == signal.SIGINT else (-signal.SIGTERM, ""))
    assert_same_rows(lab.tables(), before)
    if number == signal.SIGINT and (hang, workers) != ("deaf", 1):
        assert len(list((lab.warehouse / "snapshots").iterdir())) == 1
    assert lab.ingest().runs_read == 2
