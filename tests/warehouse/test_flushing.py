"""Every new part is on the disk before the pointer names it, whether it was flushed early or at the end."""

import errno
import os
import threading

import pytest

import runlake
from helpers.results import monitor
from runlake.warehouse.snapshot import commit


@pytest.fixture(params=[1, 1 << 40], ids=["early", "at the end"])
def is_early(request, monkeypatch):
    monkeypatch.setattr(commit, "LARGE_BYTES", request.param)
    return request.param == 1


def test_every_part_is_flushed_before_the_commit(lab, is_early, monkeypatch):
    in_background = {}

    def fsync(descriptor):
        if not (lab.warehouse / "pointer.json").exists():
            in_background[os.fstat(descriptor).st_ino] = threading.current_thread() is not threading.main_thread()

    monkeypatch.setattr(os, "fsync", fsync)
    monitor(lab.results / "a", [1, 2])
    snapshot = lab.ingest().snapshot
    parts = {path.stat().st_ino: path.parent.name for path in snapshot.rglob("*.parquet")}
    assert {"episodes", "runs", "claims"} <= set(parts.values()) and parts.keys() <= in_background.keys()
    assert {in_background[inode] for inode, table in parts.items() if table == "episodes"} == {is_early}


def test_a_part_that_cannot_be_flushed_is_not_published(lab, is_early, monkeypatch):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    monitor(lab.results / "a", [1, 2, 4])

    def fsync(descriptor):
        in_background = threading.current_thread() is not threading.main_thread()
        is_of_a_part = in_background if is_early else os.fstat(descriptor).st_ino in staged()
        if is_of_a_part:
            raise OSError(errno.EIO, "Input/output error")

    def staged():
        return [path.stat().st_ino for path in lab.warehouse.glob("snapshots/*/staging/*.parquet")]

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(runlake.RunlakeError, match=r"Nothing was published.*Input/output error"):
        lab.ingest()
    assert lab.sql("select sum(reward) from episodes") == [(3,)]
    assert not staged()
