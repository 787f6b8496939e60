"""The warehouse remembers what the disk forgets."""

import shutil

import polars as pl
import pytest

from helpers import ml_agents
from helpers.results import START, assert_same_rows, monitor, table


def write_status(folder, *saves):
    (folder / "run_logs").mkdir(parents=True, exist_ok=True)
    text = ml_agents.status_text({"Ball": ml_agents.saves("Ball", *saves)})
    (folder / "run_logs/training_status.json").write_text(text)


def test_pruned_checkpoints_stay_without_their_file(lab):
    run = lab.results / "ball"
    ml_agents.launch({1000: 1.0}).write(run / "Ball")
    write_status(run, (100, 9.0, START + 1), (200, 2.0, START + 2))
    for step in (100, 200, 300):
        (run / f"Ball/Ball-{step}.onnx").touch()
    lab.ingest()
    write_status(run, (200, 2.0, START + 2), (300, 3.0, START + 3))
    (run / "Ball/Ball-100.onnx").unlink()
    lab.ingest()
    ml_agents.launch({1000: 1.0, 2000: 2.0}).write(run / "Ball")
    lab.ingest()
    assert lab.sql("select step, file_exists, remembered, is_final from checkpoints order by step") == [
        (100, False, True, False),
        (200, True, False, False),
        (300, True, False, True),
    ]
    assert lab.sql("select step, reward, file_exists from best_checkpoints") == [(100, 9.0, False)]


@pytest.mark.slow
def test_a_status_file_alone_tells_pruning_from_a_new_training(lab):
    run = lab.results / "ball"
    write_status(run, (100, 1.0, START + 1), (200, 2.0, START + 2))
    lab.ingest()
    [first] = lab.column("select run_id from runs")
    write_status(run, (300, 3.0, START + 3), (400, 4.0, START + 4))
    lab.ingest()
    write_status(run, (100, 7.0, START + 50))
    lab.ingest()
    write_status(run, (100, 7.0, START + 50), (200, 8.0, START + 51))
    lab.ingest()
    assert lab.sql(
        f"select run_id = '{first}', source_state, list(reward order by step) from runs join checkpoints using (run_id)"
        " group by run_id, source_state order by 1"
    ) == [(False, "present", [7, 8]), (True, "overwritten", [1, 2, 3, 4])]


def test_a_deleted_folder_keeps_its_rows_and_still_counts(lab):
    monitor(lab.results / "a", [1, 2])
    monitor(lab.results / "b", [3], START + 1)
    lab.ingest()
    shutil.rmtree(lab.results / "a")
    assert lab.ingest().runs_missing == 1
    assert lab.sql("select name, source_state from runs order by name") == [("a", "missing"), ("b", "present")]
    assert lab.sql("select (select count(*) from episodes), (select sum(run_count) from leaderboard)") == [(3, 2)]
    assert lab.ingest().ingest_id is None


def test_an_unmounted_disk_removes_nothing_and_comes_back(lab):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    before = lab.tables()
    lab.results.rename(lab.folder / "away")
    assert "is gone" in lab.ingest().notes[0]
    assert lab.sql("select source_state, (select count(*) from episodes) from runs") == [("missing", 2)]
    (lab.folder / "away").rename(lab.results)
    lab.ingest()
    assert_same_rows(lab.tables(), before)


@pytest.mark.slow
def test_a_new_training_in_the_folder_gets_a_new_id(lab):
    monitor(lab.results / "a", [1, 2, 3])
    lab.ingest()
    [first] = lab.column("select run_id from runs")
    monitor(lab.results / "a", [50], START + 1000)
    lab.ingest()
    assert lab.sql(
        "select run_id, source_state, sum(reward) from runs join episodes using (run_id) group by all order by 3"
    ) == [(first, "overwritten", 6), (lab.fresh()["runs"]["run_id"].item(), "present", 50)]
    assert lab.sql("select run_count, reward_mean from leaderboard") == [(1, 50)]


@pytest.mark.slow
def test_force_in_ml_agents_overwrites_though_the_old_status_file_is_still_there(lab):
    ml_agents.write_run(lab.results / "ball")
    lab.ingest()
    shutil.rmtree(lab.results / "ball/Ball")
    ml_agents.launch({1000: -1.0}, START + 5000).write(lab.results / "ball/Ball")
    lab.ingest()
    assert lab.sql("select source_state, count(*) from runs join metrics using (run_id) group by 1 order by 1") == [
        ("overwritten", 3),
        ("present", 1),
    ]
    write_status(lab.results / "ball", (1000, -1.0, START + 5010))
    lab.ingest()
    best = "select reward from best_checkpoints join runs using (run_id) where source_state = 'present'"
    assert lab.column(best) == [-1]


def twins(lab):
    return lab.sql("select r.name, t.name from runs r left join runs t on t.run_id = r.duplicate_of order by 1")


@pytest.mark.slow
def test_a_copy_and_a_move_are_not_further_seeds(lab):
    monitor(lab.results / "a", [1, 2, 3])
    lab.ingest()
    shutil.copytree(lab.results / "a", lab.results / "a copy")
    lab.ingest()
    assert twins(lab) == [("a", None), ("a copy", "a")]
    (lab.results / "a").rename(lab.results / "moved")
    monitor(lab.results / "moved", [1, 2, 3, 4, 5])
    lab.ingest()
    assert twins(lab) == [("a", "moved"), ("a copy", "moved"), ("moved", None)]
    assert lab.sql("select run_count, reward_mean from leaderboard") == [(1, 5)]


@pytest.mark.slow
def test_a_backup_counts_once_its_original_is_overwritten(lab):
    monitor(lab.results / "a", [1, 2])
    shutil.copytree(lab.results / "a", lab.results / "backup")
    lab.ingest()
    monitor(lab.results / "a", [9], START + 9)
    lab.ingest()
    assert sorted(lab.column("select reward_mean from leaderboard")) == [2, 9]


def test_runs_that_only_look_alike_are_no_twins(lab):
    monitor(lab.results / "same start", [1, 2, 3])
    monitor(lab.results / "same start, other end", [1, 2, 4])
    monitor(lab.results / "same rewards", [1, 2, 3], START + 1)
    lab.ingest()
    assert lab.column("select duplicate_of from runs") == [None] * 3


@pytest.mark.slow
def test_a_damaged_file_loses_nothing_that_was_known(lab):
    ml_agents.write_run(lab.results / "ball")
    file = monitor(lab.results / "a", [1, 2])
    lab.ingest()
    before = lab.tables()
    file.write_bytes(b"\xff\x00\x01 not a table")
    (lab.results / "ball/configuration.yaml").write_text("behaviors: [")
    assert lab.ingest().runs_failed == 2
    after = lab.tables()
    for name in ("episodes", "configs", "metrics"):
        assert_same_rows({name: after[name].with_columns(kept_from=pl.lit(None, pl.String))}, before)
    kept = ["run_id", "config_id", "environment", "total_steps", "source_state"]
    assert after["runs"].select(kept).equals(before["runs"].select(kept))
    assert lab.column("select count(*) from problems where code = 'remembered'") == [2]


@pytest.mark.slow
def test_forget_shows_first_and_removes_only_when_told(lab):
    monitor(lab.results / "a", [1, 2])
    monitor(lab.results / "b", [3], START + 1)
    lab.ingest()
    shutil.rmtree(lab.results / "a")
    lab.ingest()
    shown = lab.invoke("forget", "--missing")
    assert shown.stdout.splitlines()[2].split()[1:4] == ["a", "missing", "2"]
    assert lab.column("select count(*) from runs") == [2]
    assert lab.invoke("forget", "results/a/", "--yes").returncode == 0
    assert_same_rows(lab.tables(), lab.fresh())
    assert lab.ingest().ingest_id is None
    assert "No run has" in lab.invoke("forget", "a").stderr


@pytest.mark.slow
def test_tables_that_start_flat_or_never_learn_are_no_twins(lab):
    for length, end in ((1000, -110), (900, -150), (800, -190)):
        table(lab.results / f"late{length}.csv", [-200] * 600 + [end] * (length - 600))
    for seed in range(3):
        table(lab.results / f"failed{seed}.csv", [-200] * 500)
    assert lab.ingest().notes == []
    assert lab.column("select duplicate_of from runs") == [None] * 6
    (lab.results / "failed0.csv").rename(lab.results / "moved.csv")
    assert lab.ingest().notes == ["Now left out of comparisons, as copied or moved runs (see duplicate_of): 1."]
    assert lab.column("select path from runs where duplicate_of is not null") == ["failed0.csv"]


def test_renaming_what_a_rule_captures_makes_no_further_run(lab):
    lab.configure('[[rules]]\npath = "{algorithm}/seed{seed}.csv"\nvariant = "mine"')
    table(lab.results / "ours/seed1.csv", [1, 5, 2, 7])
    lab.ingest()
    (lab.results / "ours/seed1.csv").unlink()
    table(lab.results / "Mine/seed0.csv", [1, 5, 2, 7, 9])
    lab.ingest()
    assert lab.sql("select algorithm, run_count from leaderboard") == [("Mine", 1)]


def test_the_twin_that_a_rule_names_counts(lab):
    monitor(lab.results / "a", [1, 2])
    shutil.copytree(lab.results / "a", lab.results / "for the paper")
    lab.configure('[[rules]]\npath = "for the paper"\nvariant = "ours"')
    lab.ingest()
    assert lab.sql("select variant, run_count from leaderboard") == [("ours", 1)]


@pytest.mark.slow
def test_deleting_event_files_to_save_space_changes_no_score(lab):
    ml_agents.write_run(lab.results / "ball")
    lab.ingest()
    scores = "select run_id, source_state, final_reward, reward_kind from runs join run_summary using (run_id)"
    before = lab.sql(scores)
    shutil.rmtree(lab.results / "ball/Ball")
    assert [problem["code"] for problem in lab.ingest().problems] == ["remembered"]
    lab.configure('[[rules]]\npath = "ball"\nseed = 1')
    assert (lab.ingest().runs_read, lab.sql(scores)) == (1, before)
