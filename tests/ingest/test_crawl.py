"""What a crawl passes over, and what cannot stop it."""

import os
import sys

import pytest

import runlake
from helpers.results import START, monitor
from runlake.transforms.model.files import File

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")


def test_environments_caches_and_the_warehouse_are_skipped(lab):
    for place in (".git/x", "env/lib/x", "game/Library/x", "node_modules/x"):
        monitor(lab.results / place, [1])
    (lab.results / "env/pyvenv.cfg").touch()
    (lab.results / "game/Assets").mkdir()
    monitor(lab.results / "Library/mine", [2])
    lab.warehouse = lab.results / "lake"
    lab.ingest()
    assert lab.column("select path from runs") == ["Library/mine"]
    assert lab.ingest().ingest_id is None


def test_weights_are_never_opened_and_alone_are_no_run(lab, monkeypatch):
    for name in ("a/model.pt", "a/Ball.onnx", "b/models/500", "b/models/best", "c/vecnormalize.pkl", "d/td3_actor"):
        (lab.results / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.results / name).write_bytes(b"\x80weights")
    opened = []
    monkeypatch.setattr(File, "open", opened.append)
    assert (lab.ingest().runs_read, opened) == (0, [])


@posix
def test_link_loops_and_pipes_neither_hang_nor_double(lab):
    monitor(lab.results / "run", [1])
    monitor(lab.folder / "disk/far", [2], START + 1)
    (lab.results / "latest").symlink_to("run")
    (lab.results / "run/up").symlink_to("../..")
    (lab.results / "self").symlink_to("self")
    (lab.results / "linked").symlink_to(lab.folder / "disk")
    (lab.folder / "disk/back").symlink_to(lab.folder / "disk")
    os.mkfifo(lab.results / "run/1.monitor.csv")
    lab.ingest()
    assert lab.column("select path from runs order by 1") == ["linked/far", "run"]


def test_an_unreadable_folder_is_reported_and_its_runs_are_not_missing(lab, monkeypatch):
    monitor(lab.results / "private/a", [1])
    lab.ingest()
    monitor(lab.results / "b", [2], START + 1)
    scandir = os.scandir

    def refuse(path):  # permissions do not bind root, which tests may run as
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        os.utime(lab.results / "private")  # as new permissions would
        assert lab.ingest().has_errors
        assert lab.sql("select path, code from problems") == [("private", "unreadable")]
        assert lab.column("select source_state from runs") == ["present"] * 2
        assert lab.ingest().ingest_id is None
    lab.ingest()
    assert lab.sql("from problems") == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_awkward_names_in_results_and_warehouse(lab):
    names = ["it's [1] *", "实验 a=b", os.fsdecode(b"caf\xe9")]
    for number, name in enumerate(names):
        monitor(lab.results / name, [number], START + number)
    lab.warehouse = lab.folder / "lake?"
    with pytest.raises(runlake.RunlakeError, match="question mark"):
        lab.ingest()
    lab.warehouse = lab.folder / "run_id=x/l'ake [a-z]*"
    lab.ingest()
    monitor(lab.results / names[0], [0, 7])
    lab.ingest()
    assert lab.sql("select name, sum(reward) from runs join episodes using (run_id) group by 1 order by 2") == [
        ("实验 a=b", 1),
        ("caf?", 2),
        ("it's [1] *", 7),
    ]


@pytest.mark.slow
def test_an_export_is_not_read_back_as_runs(lab):
    monitor(lab.results / "a", [1, 2, 3])
    lab.ingest()
    assert lab.invoke("export", "out", "--format", "csv").returncode == 0
    monitor(lab.folder / "out/b", [4], START + 1)
    result = lab.ingest(lab.folder / "out")
    assert (result.frameworks, result.problems) == ({"sb3": 1}, [])
