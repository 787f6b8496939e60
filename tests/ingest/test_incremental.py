"""A second ingest reads only what changed, and a run is one run however it is reached."""

import pytest

import runlake
from helpers import ml_agents
from helpers.events import EventFile
from helpers.results import START, assert_same_rows, monitor
from runlake.flows.crawl import memory, plan
from runlake.transforms.model.files import File


def test_only_changed_runs_are_read_and_their_rows_replaced(lab):
    monitor(lab.results / "a", [1, 2])
    monitor(lab.results / "b", [5], START + 1)
    first = lab.ingest()
    monitor(lab.results / "a", [1, 2, 4])
    second = lab.ingest()
    assert (first.runs_read, second.runs_read, second.runs_unchanged) == (2, 1, 1)
    assert lab.sql(
        "select name, list(reward order by episode), any_value(ingest_id) from episodes join runs using (run_id)"
        " group by name order by name"
    ) == [("a", [1, 2, 4], second.ingest_id), ("b", [5], first.ingest_id)]
    assert lab.sql("select runs_read, runs_unchanged, runs_failed from ingests order by 1") == [(1, 1, 0), (2, 0, 0)]


def test_nothing_changed_opens_no_file_and_publishes_nothing(lab, monkeypatch):
    ml_agents.write_run(lab.results / "ball")
    (lab.results / "notes.txt").write_text("nothing of interest")
    first = lab.ingest()
    monkeypatch.setattr(File, "open", lambda file: pytest.fail(f"{file.name} was opened"))
    second = lab.ingest()
    assert (second.ingest_id, second.snapshot, second.runs_unchanged) == (None, first.snapshot, 1)


def test_an_improved_reader_reads_its_runs_again(lab, monkeypatch):
    monitor(lab.results / "a", [1])
    ml_agents.write_run(lab.results / "ball")
    lab.ingest()
    revision = plan.revision
    monkeypatch.setattr(plan, "revision", lambda name: revision(name) + ("+" if name == "sb3" else ""))
    monkeypatch.setattr(memory, "software", lambda: "newer")
    result = lab.ingest()
    assert (result.runs_read, result.runs_unchanged) == (1, 1)
    assert lab.column(f"select name from runs where ingest_id = '{result.ingest_id}'") == ["a"]


def test_a_damaged_file_costs_no_other_file_its_rows(lab):
    ml_agents.write_run(lab.results / "ball")
    (lab.results / "ball/run_logs/training_status.json").write_text('{"Ball": ]')
    monitor(lab.results / "a", [1])
    result = lab.ingest()
    assert (result.runs_failed, result.has_errors) == (1, True)
    assert lab.sql("select path, severity from problems") == [("ball/run_logs/training_status.json", "error")]
    assert lab.sql("select (select count(*) from metrics), (select count(*) from episodes)") == [(3, 1)]
    ml_agents.write_run(lab.results / "ball")
    lab.ingest()
    assert lab.sql("from problems") == []


def test_two_runs_of_one_name_stay_two(lab):
    monitor(lab.results / "x/ppo_1", [1])
    monitor(lab.results / "y/ppo_1", [2])
    lab.ingest()
    assert lab.sql("select name, path, duplicate_of from runs order by path") == [
        ("ppo_1", "x/ppo_1", None),
        ("ppo_1", "y/ppo_1", None),
    ]


@pytest.mark.parametrize(
    "ingests",
    [
        [[".", "deep", "deep/ball"]],
        [["deep/ball"], ["."]],
        [["."], ["deep/ball/Ball"], ["deep/ball/run_logs/training_status.json"]],
        [["deep/ball/run_logs/training_status.json"], ["deep"]],
        [["deep/ball/Ball"], ["deep"]],
    ],
)
def test_overlapping_sources_give_one_run_with_the_same_id(lab, ingests):
    ml_agents.write_run(lab.results / "deep/ball")
    for paths in ingests:
        lab.ingest(*(lab.results / path for path in paths))
    if ["."] in ingests:
        assert_same_rows(lab.tables(), lab.fresh())
    assert lab.sql("select run_id, source_state from runs") == [(lab.fresh()["runs"]["run_id"].item(), "present")]
    assert lab.sql("select (select count(*) from metrics), (select count(*) from checkpoints)") == [(3, 2)]


def test_another_source_is_left_alone(lab):
    monitor(lab.results / "x/a", [1])
    monitor(lab.results / "x2/b", [2])
    lab.ingest(lab.results / "x2")
    lab.ingest(lab.results / "x")
    assert lab.sql("select path, source_state from runs order by path") == [("a", "present"), ("b", "present")]


def test_a_run_passes_to_the_reader_that_knows_it_once_it_has_content(lab):
    EventFile().write(lab.results / "run/Ball")
    lab.ingest()
    ml_agents.write_run(lab.results / "run")
    lab.ingest()
    assert lab.sql("select framework, path from runs") == [("ml-agents", "run")]
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_path_that_never_existed_is_an_error_and_leaves_nothing(lab):
    with pytest.raises(runlake.RunlakeError, match="typo does not exist"):
        lab.ingest(lab.results, lab.folder / "typo")
    assert not lab.warehouse.exists()


def test_a_file_that_changes_during_the_read_is_read_again(lab, monkeypatch):
    monitor(lab.results / "a", [1])
    read = File.read

    def read_then_grow(file, limit):
        data = read(file, limit)
        monitor(lab.results / "a", [1, 2])
        return data

    with monkeypatch.context() as patch:
        patch.setattr(File, "read", read_then_grow)
        lab.ingest()
    assert lab.column("select reward from episodes") == [1]
    lab.ingest()
    assert lab.column("select reward from episodes order by episode") == [1, 2]


def test_result_folders_are_never_written(lab):
    ml_agents.write_run(lab.results / "ball")

    def listing():
        return {path: path.stat().st_mtime_ns for path in lab.results.rglob("*")}

    before = listing()
    lab.ingest()
    assert listing() == before


def test_test_episodes_do_not_hide_the_training_curve(lab):
    monitor(lab.results / "a", [9], name="eval.monitor.csv")
    (lab.results / "a/progress.csv").write_text("time/total_timesteps,rollout/ep_rew_mean\n100,2.5\n")
    lab.ingest()
    assert lab.sql("select phase, reward from reward_curves order by 1") == [("eval", 9), ("train", 2.5)]


def test_one_of_a_runs_monitor_files_gets_a_warning_until_all_are_read(lab):
    first = monitor(lab.results / "a", [1])
    monitor(lab.results / "a", [2], name="1.monitor.csv")
    assert [problem["code"] for problem in lab.ingest(first).problems] == ["part_of_a_run"]
    lab.ingest()
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_sweep_in_one_table_is_compared_by_its_setting(lab):
    rows = [
        f"ppo,Maze,{seed},{rate},{step},{rate * 100 + seed}"
        for rate in (1, 2)
        for seed in (1, 3)
        for step in (10, 20, 30)
    ]
    (lab.results / "tidy.csv").write_text("\n".join(["algo,env,seed,lr,step,return", *rows, ""]))
    lab.ingest()
    assert lab.sql("select variant, run_count, reward_mean from leaderboard") == [("lr=2", 2, 202), ("lr=1", 2, 102)]
