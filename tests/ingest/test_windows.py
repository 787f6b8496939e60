"""What differs on Windows, with stand-ins for what its system calls answer."""

import os
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from helpers.lake import invoke
from helpers.results import START, monitor
from runlake.core import escaping
from runlake.flows.crawl import listing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="symbolic links stand in for junctions")


class WindowsEntry:
    """Links and folders named `mounted` have a junction's tag. A file keeps the size that it was first listed with."""

    def __init__(self, entry, listed):
        self.name, self.path, self.is_dir = entry.name, entry.path, entry.is_dir
        self._tag = 0xA0000003 if entry.is_symlink() or entry.name == "mounted" else 0
        self._status = listed.setdefault(entry.path, entry.stat())

    def is_symlink(self):
        return False

    def stat(self, follow_symlinks=True):
        return self._status if follow_symlinks else SimpleNamespace(st_reparse_tag=self._tag)


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    listed = {}

    @contextmanager
    def scandir(path):
        with os.scandir(path) as entries:
            yield [WindowsEntry(entry, listed) for entry in entries]

    monkeypatch.setattr(listing, "os", SimpleNamespace(**vars(os) | {"scandir": scandir}))
    for module in (listing, escaping):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"), raising=False)


def test_a_file_that_is_held_open_is_seen_to_grow(lab):
    for rewards in ([1], [1, 2]):
        monitor(lab.results / "a", rewards)
        lab.ingest()
        assert lab.column("select reward from episodes order by episode") == rewards


def test_junctions_are_links_and_a_mounted_disk_is_a_folder(lab):
    for number, place in enumerate(("results/run", "results/mounted/near", "disk/far")):
        monitor(lab.folder / place, [number], START + number)
    (lab.results / "run/up").symlink_to(lab.results)
    (lab.results / "linked").symlink_to(lab.folder / "disk")
    lab.ingest()
    assert lab.column("select path from runs order by 1") == ["linked/far", "mounted/near", "run"]


def test_a_hint_is_quoted_for_cmd_and_powershell(lab):
    monitor(lab.results / "a", [1])
    assert invoke("ingest", "results", "-w", "R&D", cwd=lab.folder).stdout.endswith(' -w "R&D"\n')
    assert [escaping.shell_word(word) for word in (r"C:\lake", "D:\\my lake\\")] == [r"C:\lake", r'"D:\my lake/"']
