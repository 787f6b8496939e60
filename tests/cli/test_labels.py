"""Tags through every change of a warehouse, and choosing runs by labels and settings."""

import json
import shutil
from collections import Counter

import duckdb
import pytest

from helpers.lake import FIXTURES
from helpers.results import START, monitor
from helpers.rows import Rows
from runlake.core.errors import RunlakeError
from runlake.report.near import near_matches
from runlake.report.selection import Filters, check_metric, one_run, select_runs
from runlake.warehouse.catalog import wide_views

pytestmark = pytest.mark.slow


def said(lab, *arguments):
    done = lab.invoke(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def notes(lab):
    return dict(lab.sql("select path, note from run_labels join runs using (run_id) where duplicate_of is null"))


def test_a_tag_outranks_a_rule_and_regroups_runs(lab):
    monitor(lab.results / "Test10", [1, 2, 3])
    monitor(lab.results / "Test2", [4, 5, 7], START + 900)
    lab.configure('[[rules]]\npath = "Test*"\nlabels = { note = "ruled" }')
    lab.ingest()
    lab.ingest()
    said(lab, "tag", "Test2", "note=it's = mine")
    said(lab, "tag", "Test*", "variant=both")
    monitor(lab.results / "Test2", [4, 5, 7, 8], START + 900)
    lab.ingest()
    assert lab.sql("select variant, run_count from leaderboard") == [("both", 2)]
    listed = json.loads(said(lab, "runs", "--where", "note is not null", "--format", "json"))
    assert [(run["name"], run["labels"]["note"]) for run in listed] == [("Test2", "it's = mine"), ("Test10", "ruled")]
    assert "comes from a rule" in lab.invoke("tag", "Test10", "--remove", "note").stderr
    assert "it's = mine" in said(lab, "tag", "Test2", "--remove", "note")
    assert notes(lab) == {"Test10": "ruled", "Test2": "ruled"}


def test_a_tag_follows_a_move_and_outlives_forget_and_damage(lab):
    monitor(lab.results / "old", [1, 2, 3])
    lab.ingest()
    said(lab, "tag", "old", "note=keep")
    said(lab, "pin", "paper")
    (lab.results / "old").rename(lab.results / "new")
    lab.ingest()
    assert notes(lab) == {"new": "keep"}
    said(lab, "forget", "--missing", "--yes")
    assert notes(lab) == {"new": "keep"}
    said(lab, "forget", "new", "--yes")
    assert "has left" in said(lab, "tag")
    lab.ingest()
    for lost in ("run_tags/*", "state/run_tags/*", "state/runs/*", "manifest.*", "../../pointer.json"):
        files = list((lab.warehouse / "current").resolve().glob(lost))
        assert files
        for file in files:
            file.unlink()
        lab.ingest(repair=True)
        assert notes(lab) == {"new": "keep"}, lost
    assert "keep" in said(lab, "tag", "--snapshot", "paper")
    said(lab, "verify")
    for folder in ("run_tags", "state/run_tags"):
        shutil.rmtree(lab.warehouse / "current" / folder)
    with pytest.raises(RunlakeError, match="Both copies of your tags"):
        lab.ingest()
    lab.ingest(repair=True)
    assert notes(lab) == {"new": "keep"}


def test_a_tag_stays_with_its_training_when_the_folder_is_reused_or_a_copy_is_forgotten(lab):
    monitor(lab.results / "a", [1, 2, 3])
    monitor(lab.results / "b", [4, 5, 7], START + 900)
    shutil.copytree(lab.results / "b", lab.results / "b-copy")
    lab.ingest()
    said(lab, "tag", "a", "note=first try")
    said(lab, "tag", "b-copy", "note=from the copy")
    monitor(lab.results / "a", [8, 9], START + 1800)
    shutil.rmtree(lab.results / "b-copy")
    lab.ingest()
    said(lab, "forget", "--missing", "--yes")
    assert lab.sql("select path, source_state, note from run_labels join runs using (run_id) order by all") == [
        ("a", "overwritten", "first try"),
        ("a", "present", None),
        ("b", "present", "from the copy"),
    ]


def test_a_warehouse_of_format_1_can_be_tagged(lab):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    said(lab, "tag", "ball", "team=red")
    assert "team=red" in said(lab, "show", "ball")
    assert "ball" in said(lab, "history", "--where", "team = 'red'")


def test_users_views_may_use_a_label_or_take_the_name(lab):
    monitor(lab.results / "a", [1, 2, 3])
    (lab.folder / "views").mkdir()
    (lab.folder / "views/run_settings.sql").write_text("select 7 as mine")
    (lab.folder / "views/teams.sql").write_text("select team from run_labels")
    lab.configure('views = "views"')
    lab.ingest()
    said(lab, "tag", "a", "team=red")
    lab.ingest()
    assert lab.sql("from teams, run_settings") == [("red", 7)]
    said(lab, "tag", "a", "--remove", "team")
    assert [problem["code"] for problem in lab.ingest().problems] == ["user_view"]


@pytest.fixture(scope="module")
def rows():
    rows = Rows()
    rows.run("Test10", {"lr": 0.1, "net.size": 64}, {"team": "a", "Team": "b", "status": "good", "q\"'": "c"})
    rows.run("Test2", {"lr": 0.2, "net.size": "auto"}, {"run_id": "d"})
    rows.add("metrics", run_id="Test2", tag=["Self-play/ELO", "loss", "Losses/Value Loss"], step=1, value=1.0)
    rows.all("select 1")
    return rows


@pytest.mark.parametrize(
    "condition",
    ["learning_rate < 0.15", '"net.size" > 9', "\"net.size\" <> 'auto'", "Team = 'b'", "labels.status = 'good'"],
)
def test_conditions_name_labels_and_settings(rows, condition):
    assert [run.name for run in select_runs(rows.connection, Filters(where=condition))] == ["Test10"]


def test_near_matches_are_offered(rows):
    with pytest.raises(RunlakeError, match=r"Did you mean: Self-play/ELO$"):
        check_metric(rows.connection, "ELO")
    assert near_matches("ELO", ["Losses/Value Loss", "velocity", "teamElo_2"]) == ["teamElo_2"]
    with pytest.raises((RunlakeError, duckdb.Error), match=r"Did you mean: Test10$"):
        one_run(rows.connection, "test 10")
    with pytest.raises(RunlakeError, match=r'Did you mean: .*"net\.size"$'):
        select_runs(rows.connection, Filters(where="size = 64"))


def test_awkward_keys_get_columns_of_their_own_and_rare_ones_none(rows):
    counts = Counter({wide_views.Key("run_labels", f"rare{number}", "VARCHAR"): 1 for number in range(3000)})
    counts.update({wide_views.Key("run_labels", key, "VARCHAR"): 2 for key in ("team", "Team", "run_id", "q\"'")})
    found = rows.one(wide_views.queries(wide_views.choose_columns(counts))["run_labels"] + " where r.name = 'Test10'")
    assert (len(found), "run_id_2" in found) == (501, True)
    assert {key: value for key, value in found.items() if value} == {
        "run_id": "Test10",
        "team": "a",
        "Team_2": "b",
        "q\"'": "c",
    }
