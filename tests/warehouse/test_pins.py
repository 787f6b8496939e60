"""A pin gives the same answers for good."""

import json
import shutil

import duckdb
import pytest

import runlake
from helpers.faults import moments_of, restore
from helpers.lake import FIXTURES
from helpers.results import START, monitor
from runlake import sql
from runlake.warehouse.catalog import definitions
from runlake.warehouse.snapshot import pins
from runlake.warehouse.snapshot.store import FORMAT, Warehouse

pytestmark = pytest.mark.slow

REWARDS = "select sum(reward) from episodes"


@pytest.fixture
def lake(lab):
    lab.configure("grace_minutes = 0")
    monitor(lab.results / "a", [1, 2])
    lab.pinned_id = lab.ingest().ingest_id
    assert lab.invoke("pin", "paper").stdout == f"Pinned snapshot {lab.pinned_id} as paper.\n"
    return lab


def pinned(lab, query=REWARDS, name="paper"):
    with runlake.connect(lab.warehouse, snapshot=name) as connection:
        return connection.execute(query).fetchall()


def listed(lab):
    return [pin["name"] for pin in json.loads(lab.invoke("pin", "--format", "json").stdout)]


def move(lab):
    lab.warehouse = lab.warehouse.rename(lab.folder / "moved")


def test_a_pin_outlives_ingests_forget_recovery_and_a_move(lake):
    monitor(lake.results / "a", [1, 2, 4])
    lake.ingest()
    with duckdb.connect(lake.invoke("path", "--snapshot", "paper").stdout.strip() + "/runlake.duckdb", True) as stock:
        assert stock.execute(REWARDS).fetchall() == [(3,)]
    assert "Pins keep" in lake.invoke("forget", "a", "--yes").stdout
    assert lake.sql(REWARDS) == [(None,)]
    (lake.warehouse / "pointer.json").unlink()
    move(lake)
    lake.ingest()
    assert (pinned(lake), lake.sql(REWARDS)) == ([(3,)], [(7,)])


def test_every_command_that_only_reads_takes_a_pin(lake):
    shutil.rmtree(lake.warehouse / "snapshots")  # so that a command which passed over the pin would fail
    commands = ["sql|from runs", "runs", "best", "diff|a|a", "path", "verify", "export|bi", "report|-o|r.html"]
    for command in [*commands, "plot|-o|p.svg"]:
        done = lake.invoke(*command.split("|"), "--snapshot", "paper")
        assert done.returncode == 0, (command, done.stderr)


def test_sql_keeps_the_pinned_views_and_other_commands_say_that_they_do_not(lake, monkeypatch):
    best = "select reward_mean from leaderboard"
    before = pinned(lake, best)
    assert lake.invoke("runs", "--snapshot", "paper").stderr == ""
    texts = sql.definitions() | {"leaderboard": "create view leaderboard as select -1 as reward_mean"}
    monkeypatch.setattr(sql, "definitions", lambda: texts)
    monkeypatch.setattr(definitions, "digest", lambda: "newer")
    monkeypatch.setattr("runlake.flows.crawl.memory.software", lambda: "newer")
    move(lake)
    assert pinned(lake, best) == before != lake.sql(best)
    assert lake.invoke("sql", best, "--snapshot", "paper", "--format", "csv").stdout.split()[1] == str(before[0][0])
    assert "today's views" in lake.invoke("runs", "--snapshot", "paper").stderr
    next(lake.warehouse.glob("pins/*/views.sql.gz")).write_bytes(b"")
    with pytest.raises(runlake.RunlakeError, match=r"views\.sql\.gz cannot be read"):
        pinned(lake)


def test_a_name_keeps_its_snapshot_until_it_is_removed(lake):
    assert lake.invoke("pin", "paper").returncode == 0
    monitor(lake.results / "b", [10], START + 1)
    lake.ingest()
    assert f"already pins snapshot {lake.pinned_id}" in lake.invoke("pin", "paper").stderr
    [folder] = lake.warehouse.glob("pins/*")
    with pytest.raises(runlake.RunlakeError, match="is a pin"):
        runlake.ingest(lake.results, folder)
    assert lake.invoke("pin", "--remove").returncode == 2
    assert lake.invoke("pin", "paper", "--remove").returncode == 0
    assert (listed(lake), list(lake.warehouse.glob("pins/*")), lake.sql(REWARDS)) == ([], [], [(13,)])
    assert "no pin called 'paper'" in lake.invoke("runs", "--snapshot", "paper").stderr


def test_names_are_text(lake):
    names = ["Paper", "../it's *[1]?", "图\x1b[31m"]
    for name in names:
        assert "\x1b" not in lake.invoke("pin", name).stdout
        assert pinned(lake, name=name) == [(3,)]
    assert sorted(listed(lake)) == sorted([*names, "paper"])
    assert "\x1b" not in lake.invoke("pin").stdout
    for name in ("", " ", "x" * 201, "\udcff"):
        assert "1 to 200 characters" in lake.invoke("pin", name).stderr


def test_a_pin_with_its_small_files_lost_still_opens(lake):
    for path in [*lake.warehouse.glob("pins/*/*.*"), *lake.warehouse.glob("pins/*/snapshots/*/manifest.json")]:
        path.unlink()
    lake.ingest()
    assert [name[:6] for name in listed(lake)] == ["paper-"]
    with pytest.warns(UserWarning, match="Recovered"):
        assert pinned(lake) == [(3,)]


def test_a_damaged_snapshot_is_not_pinned(lake):
    next(lake.warehouse.glob("current/episodes/*")).write_bytes(b"")
    assert "Nothing was pinned" in lake.invoke("pin", "later").stderr
    assert "The pin is damaged" in lake.invoke("verify", "--snapshot", "paper").stderr


def test_format_1_is_upgraded_before_it_is_pinned(lab):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    before = lab.sql("from mine")
    assert "upgraded" in lab.invoke("pin", "paper").stderr
    assert pins.find(Warehouse(lab.warehouse), "paper").current().pointer.format == FORMAT
    assert list(lab.warehouse.rglob("state.json.z")) == []
    assert pinned(lab, "from mine") == before


def test_a_kill_leaves_a_whole_pin_or_none(lake):
    with moments_of(lake) as moments:
        lake.invoke("pin", "second")
        made = len(moments)
        lake.invoke("pin", "second", "--remove")
    seen = set()
    for name in [*moments[::5], *moments[made - 1 : made + 1]]:
        restore(lake, name)
        seen.add(len(listed(lake)))
        assert lake.invoke("pin", "second").returncode == 0
        assert pinned(lake, name="second") == [(3,)]
    assert seen == {1, 2}
