"""An ingest that finds nothing new only lists, and whatever could change its answer makes it look again."""

import shutil
import subprocess
import sys
import time

import pytest

from helpers import ml_agents, plugins
from helpers.results import START, assert_same_rows, monitor, table
from runlake.core.config import load_settings
from runlake.flows import unchanged
from runlake.flows.caller import IngestResult, Observer
from runlake.flows.crawl import memory, offering
from runlake.warehouse.checks import read_checks
from runlake.warehouse.snapshot.store import CATALOG, Warehouse

pytestmark = pytest.mark.slow


@pytest.fixture
def offered(monkeypatch):
    """The names of the folders that are offered to readers."""
    names, claims_in = set(), offering.claims_in

    def noting(folder, *rest):
        names.add(folder.name)
        return claims_in(folder, *rest)

    monkeypatch.setattr(offering, "claims_in", noting)
    return names


def at_a_glance(lab):
    seen = unchanged.look_first(load_settings([lab.results], lab.warehouse, lab.config), Observer())
    return seen if isinstance(seen, IngestResult) else None


def assert_as_a_whole_ingest_says(lab):
    quick = at_a_glance(lab)
    (lab.warehouse / memory.CACHE).unlink()
    assert quick == lab.ingest()


def test_the_command_imports_no_table_library_and_records_its_check(lab):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    [before] = read_checks(lab.warehouse).values()
    (draft := lab.warehouse / "snapshots/000002-0123abcd/staging").mkdir(parents=True)
    script = "import sys, runlake.cli as c; c.cli(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    arguments = ["ingest", lab.results, "-w", lab.warehouse, "--config", lab.config]
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert "Found 1 run (1 sb3): 0 read, 1 unchanged." in output.stdout
    assert {"polars", "duckdb", "pyarrow", "numpy", "runlake.transforms.readers"}.isdisjoint(output.stdout.split())
    [after] = read_checks(lab.warehouse).values()
    assert (after.at > before.at, draft.parent.exists()) == (True, False)


def test_the_answer_is_that_of_a_whole_ingest_after_every_kind_of_change(lab):
    lab.configure('exclude = ["old"]\n[[rules]]\npath = "b"\nseed = 1\n[[rules]]\npath = "c"\nseed = 2')
    (lab.results / "rewards.pkl").write_bytes(b"x")
    changes = [
        lambda: None,
        lambda: (monitor(lab.results / "b", [1]), monitor(lab.results / "z/old", [9], START + 9)),
        lambda: ml_agents.write_run(lab.results / "ball"),
        lambda: (lab.results / "ball/run_logs/training_status.json").write_text('{"Ball": ]'),
        lambda: table(lab.results / "c/mine.csv", [1, 2]),
        lambda: monitor(lab.results / "b", [1, 2]),
        lambda: (lab.results / "b/events.out.tfevents.1").symlink_to(lab.folder / "nowhere"),
        lambda: (lab.results / "b").rename(lab.results / "moved"),
        lambda: lab.configure('exclude = ["old", "moved"]'),
        lambda: monitor(lab.results / "new", [7, 8], START + 7),
        lambda: shutil.rmtree(lab.results / "moved"),
    ]
    for make_change in changes:
        make_change()
        assert at_a_glance(lab) is None
        lab.ingest()
        assert_as_a_whole_ingest_says(lab)
    assert sorted(lab.column("select name from runs where source_state = 'present'")) == ["ball", "mine", "new"]


def test_a_change_offers_only_its_own_folders_and_pictures_are_never_offered(lab, offered):
    for seed in range(3):
        monitor(lab.results / f"group/run{seed}", [seed, 5], START + seed)
    table(lab.results / "other/mine.csv", [1, 2])
    (lab.results / "frames/first").mkdir(parents=True)
    (lab.results / "frames/first/0.png").write_bytes(b"x")
    lab.ingest()
    assert offered == {"results", "group", "run0", "run1", "run2", "other"}
    offered.clear()
    monitor(lab.results / "group/run1", [1, 5, 6], START + 1)
    result = lab.ingest()
    assert (offered, result.runs_read, result.runs_unchanged) == ({"results", "group", "run1"}, 1, 3)
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_warehouse_that_is_put_back_from_a_copy_goes_on_from_what_it_knew_then(lab, offered):
    for seed in range(3):
        monitor(lab.results / f"run{seed}", [seed, 5], START + seed)
    lab.ingest()
    backup = shutil.copytree(lab.warehouse, lab.folder / "backup")
    monitor(lab.results / "run1", [1, 5, 6], START + 1)
    lab.ingest()
    shutil.rmtree(lab.warehouse)
    shutil.copytree(backup, lab.warehouse)
    offered.clear()
    assert (lab.ingest().runs_read, offered) == (1, {"results", "run1"})
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_live_run_is_read_again_when_it_is_due(lab, monkeypatch):
    lab.configure(live_minutes=10)
    monitor(lab.results / "a", [1, 2], time.time() - 10)
    lab.ingest()
    assert at_a_glance(lab).runs_unchanged == 1
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert lab.ingest().runs_read == 1
    assert at_a_glance(lab).runs_unchanged == 1


def test_what_changes_the_warehouse_or_the_settings_ends_the_shortcut(lab, monkeypatch):
    monitor(lab.results / "a", [1, 2])
    monitor(lab.folder / "elsewhere", [3, 4], START + 5)
    (lab.folder / "views").mkdir()

    def latest():
        return Warehouse(lab.warehouse).current().path

    def damage_the_cache():
        content = (lab.warehouse / memory.CACHE).read_bytes()
        (lab.warehouse / memory.CACHE).write_bytes(content.replace(b'"runs_unchanged": 1', b'"runs_unchanged": 2'))

    lab.ingest()
    for make_change, publishes in [
        (lambda: lab.configure('views = "views"'), True),
        (lambda: (lab.folder / "views/one.sql").write_text("create view one as select 1"), True),
        (lambda: (latest() / CATALOG).unlink(), True),
        (lambda: next(latest().glob("episodes/*.parquet")).unlink(), True),
        (lambda: lab.invoke("forget", "--yes", *lab.column("select run_id from runs")), True),
        (lambda: lab.ingest(lab.folder / "elsewhere"), False),
        (lambda: monkeypatch.setattr(memory, "software", lambda: "newer"), False),
        (damage_the_cache, False),
    ]:
        assert at_a_glance(lab).runs_unchanged == 1
        make_change()
        assert at_a_glance(lab) is None
        assert bool(lab.ingest().ingest_id) == publishes


def test_an_ingest_that_fails_leaves_its_change_to_the_next(lab, monkeypatch):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    monitor(lab.results / "a", [1, 2, 3])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("runlake.flows.ingest.load_extras", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        lab.ingest()
    assert lab.ingest().runs_read == 1


PLUG_IN = """
from runlake.readers import Claim, Reader, Run

class Frames(Reader):
    name = "frames"
    version = {version}

    def claim(self, folder):
        return [Claim(file.location, [file]) for name, file in folder.files.items() if name.endswith(".png")]

    def read(self, claim):
        return [Run(claim.name)]

READER = Frames()
"""


def test_a_plug_in_that_comes_or_changes_is_noticed_and_is_offered_pictures(lab):
    (lab.results / "frames").mkdir()
    (lab.results / "frames/0.png").write_bytes(b"x")
    lab.ingest()
    environment = plugins.install(lab.folder / "site", PLUG_IN.format(version=1), "frames = frames:READER")

    def said():
        return lab.command("ingest", lab.results, env=environment).stdout

    assert "(1 frames): 1 read" in said()
    assert "(1 frames): 0 read" in said()
    (lab.folder / "site/frames.py").write_text(PLUG_IN.format(version=22))
    assert "(1 frames): 1 read" in said()
