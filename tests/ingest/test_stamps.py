"""A folder that holds the same names is not listed again, and that hides no change."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from helpers.results import START, monitor
from runlake.core.config import load_settings
from runlake.flows import ingest
from runlake.flows.crawl import stamps

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux's folders get stamps")

SETTLED = 0.03
REWARDS = "select path, sum(reward) from runs join episodes using (run_id) where source_state = 'present' group by 1"
AT_FIRST = {"a/run": 1, "b/run": 2, "c": 4}


def mount_as(kind, lab):
    """Say what disk the results are on, so that the tests mean the same in a container."""
    device = lab.results.stat().st_dev
    mount = f"32 2 {os.major(device)}:{os.minor(device)} / /my\\040disk rw,relatime shared:1 - {kind} /dev/vda rw"
    (lab.folder / "mountinfo").write_text(f"26 32 0:24 / /proc rw - proc proc rw\n{mount}\n")


@pytest.fixture
def listed(lab, monkeypatch):
    """The folders of the results that are listed from now on. Three runs are there, in folders that have settled."""
    mount_as("ext4", lab)
    monkeypatch.setattr(stamps, "_MOUNTS", lab.folder / "mountinfo")
    monkeypatch.setattr(stamps, "SETTLED_SECONDS", SETTLED)
    for path, reward in AT_FIRST.items():
        monitor(lab.results / path, [reward], START + 1000 * reward)
    folders, scandir = [], os.scandir

    def noting(path):
        if isinstance(path, str) and Path(path).is_relative_to(lab.results):
            folders.append(Path(path).relative_to(lab.results).as_posix())
        return scandir(path)

    monkeypatch.setattr(os, "scandir", noting)
    return folders


def settle_and_ingest(lab, listed):
    time.sleep(2 * SETTLED)
    lab.ingest()
    listed.clear()


def as_the_flow_does(lab):
    return ingest.ingest(load_settings([lab.results], lab.warehouse, lab.config))


@pytest.mark.parametrize("again", [lambda lab: lab.ingest(), as_the_flow_does], ids=["directly", "as the flow does"])
def test_only_a_folder_with_other_names_is_listed(lab, listed, again):
    settle_and_ingest(lab, listed)
    assert (again(lab).ingest_id, listed) == (None, [])
    monitor(lab.results / "a/run", [1, 10], START + 1000)
    monitor(lab.results / "b/new", [8], START + 8000)
    assert (again(lab).runs_read, listed) == (2, ["b", "b/new"])
    assert dict(lab.sql(REWARDS)) == AT_FIRST | {"a/run": 11, "b/new": 8}


def add_and_set_the_time_back(results):
    before = (results / "c").stat()
    monitor(results / "c", [16], START + 4000, name="1.monitor.csv")
    os.utime(results / "c", ns=(before.st_atime_ns, before.st_mtime_ns))


def swap(results):
    for old, new in ("ax", "ba", "xb"):
        (results / old).rename(results / new)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (add_and_set_the_time_back, AT_FIRST | {"c": 20}),
        (swap, AT_FIRST | {"a/run": 2, "b/run": 1}),
        (lambda results: shutil.rmtree(results / "a"), {"b/run": 2, "c": 4}),
        (lambda results: (results / "a/pyvenv.cfg").touch(), {"b/run": 2, "c": 4}),
    ],
    ids=["time set back", "swapped", "deleted", "skipped now"],
)
def test_a_change_is_seen(lab, listed, change, expected):
    settle_and_ingest(lab, listed)
    change(lab.results)
    lab.ingest()
    assert dict(lab.sql(REWARDS)) == expected


def test_a_link_is_followed_once_it_leads_somewhere(lab, listed):
    (lab.results / "a/far").symlink_to(lab.folder / "disk")
    settle_and_ingest(lab, listed)
    monitor(lab.folder / "disk", [8], START + 8000)
    lab.ingest()
    assert dict(lab.sql(REWARDS)) == AT_FIRST | {"a/far": 8}


def test_what_is_no_longer_excluded_is_found(lab, listed):
    lab.configure('exclude = ["run"]')
    settle_and_ingest(lab, listed)
    assert (lab.ingest().ingest_id, listed) == (None, ["a", "b"])
    lab.configure()
    lab.ingest()
    assert dict(lab.sql(REWARDS)) == AT_FIRST


@pytest.mark.parametrize(("kind", "seconds"), [("ext4", 600), ("fuse.s3fs", SETTLED), ("nfs4", SETTLED)])
def test_new_folders_and_those_of_other_disks_are_listed_each_time(lab, listed, monkeypatch, kind, seconds):
    mount_as(kind, lab)
    monkeypatch.setattr(stamps, "SETTLED_SECONDS", seconds)
    settle_and_ingest(lab, listed)
    lab.ingest()
    assert listed == [".", "a", "b", "c", "a/run", "b/run"]


def test_a_repair_lists_all(lab, listed):
    settle_and_ingest(lab, listed)
    lab.ingest(repair=True)
    assert len(listed) == 6
