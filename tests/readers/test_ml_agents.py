"""ML-Agents folders through the real ingest. Each tree holds many cases, so that one ingest serves many tests."""

import json
import os
import shutil

import polars as pl
import pytest
import yaml

from helpers.events import START, EventFile
from helpers.lake import DATA, read
from helpers.ml_agents import (
    REWARD,
    launch,
    lessons,
    old_launch,
    saves,
    status_text,
    trainer,
    write_exit,
    write_run,
)
from helpers.runs import RunRows

LATER = START + 5000
CSV = "Steps,Policy/Entropy,Environment/Cumulative Reward,Note\r\r\n1000,1.5,0.25,ok\r\r\n2000,None,0.75,\r\r\n"
PARTS = {
    "events": "Ball",
    "config": "configuration.yaml",
    "status": "*/training_status.json",
    "timers": "*/timers.json",
}


def touch(folder, *names, time=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
        if time:
            os.utime(folder / name, (time, time))


def single_launches(root):
    touch(write_run(root / "plain"), "Ball/Ball-1990.onnx", "Ball.onnx")
    for part, pattern in PARTS.items():
        for path in write_run(root / f"no-{part}").glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    (write_run(root / "broken-status") / "run_logs/training_status.json").write_text('{"Ball": {"checkp')

    launch({1000: 1.0, 2000: 2.0, 3000: 3.0}).write(root / "interrupted/Ball")
    status = {"Ball": saves("Ball", (3100, None, START + 9), slash="\\")}
    write_exit(root / "interrupted", {"Ball": trainer()}, status)
    touch(root / "interrupted", "Ball/Ball-3100.onnx")

    os.utime(launch({1000: 1.0}).write(root / "killed é+1/My Behavior"), (START + 9, START + 9))
    touch(root / "killed é+1/My Behavior", "My Behavior-990.onnx", "My Behavior-990.pt", "checkpoint.pt")
    touch(root / "killed é+1/My Behavior", "My Behavior-7777.onnx", time=START - 1000)

    launch({1000: 1.0}).write(root / "two/A")
    launch({1000: 2.0}, settings=trainer(trainer_type="sac")).write(root / "two/B")
    launch({}, START - 9000, trainer(trainer_type="poca")).write(root / "two/Leftover")
    behaviors = {"A": trainer(), "B": trainer(trainer_type="sac"), "Never": trainer()}
    write_exit(root / "two", behaviors, {"B": saves("B", (1100, 2.0, START + 9))}, env={"seed": 7})

    write_exit(root / "nothing", {})
    launch({1000: 1.0}).write(root / "unconfigured/Ball")
    write_exit(root / "unconfigured", {}, env={"seed": 3})
    launch({1000: 9.0}).write(root / "watch/Ball")
    write_exit(root / "watch", {"Ball": trainer()}, flags={"inference": True, "initialize_from": "plain"})


def several_launches(root):
    launch({1000: 1.0, 2000: 2.0, 3000: 3.0}, settings=trainer(init_path=r"results\plain\Ball\checkpoint.pt")).write(
        root / "resumed/Ball"
    )
    launch({2000: 20.0, 3000: 30.0}, LATER, trainer(max_steps=3200)).write(root / "resumed/Ball")
    status = {"Ball": saves("Ball", (1500, 1.5, START + 2), (3210, 8.0, LATER + 9), (3210, None, LATER + 20))}
    write_exit(root / "resumed", {"Ball": trainer(max_steps=3200)}, status, (LATER - 5, LATER + 21), {"resume": True})

    for name in ("forced", "resumed-live", "watched"):
        write_run(root / name, env={"seed": 5})
    shutil.rmtree(root / "forced/Ball")
    launch({1000: -1.0}, LATER, trainer(trainer_type="sac")).write(root / "forced/Ball")
    launch({4000: 6.0}, LATER, trainer(max_steps=9000)).write(root / "resumed-live/Ball")
    launch({4000: 99.0, 5000: 99.0}, LATER).write(root / "watched/Ball")
    status = {"Ball": saves("Ball", (3520, 3.0, START + 99))}
    flags = {"resume": True, "inference": True}
    write_exit(root / "watched", {"Ball": trainer()}, status, (LATER - 5, LATER + 9), flags, {"seed": 6})

    launch({1000: 1.0}, LATER).write(root / "forced-resumed/Ball")
    launch({2000: 2.0}, LATER + 100).write(root / "forced-resumed/Ball")
    status = {"Ball": saves("Ball", (3520, 3.0, START + 99), (2100, 2.0, LATER + 110))}
    write_exit(root / "forced-resumed", {"Ball": trainer()}, status, (LATER + 95, LATER + 111), {"resume": True})

    launch({1000: 1.0}).write(root / "one-forced/A")
    launch({1000: 1.0}, LATER).write(root / "one-forced/B")
    write_exit(root / "one-forced", {"A": trainer(), "B": trainer()}, {"A": saves("A", (1100, 1.0, START + 9))})

    launch({1000: 1.0}).write(root / "never-connected/Ball")
    write_exit(root / "never-connected", {"Ball": trainer(trainer_type="sac")}, times=(LATER, LATER + 60))


def repeats(root):
    for name, env, wall in (
        ("repeat-1", {"seed": 1, "env_path": "C:\\builds\\Easy.exe"}, lessons(0, 4, seed=11)),
        ("repeat-2", {"seed": 2, "env_path": "/srv/Easy.x86_64", "base_port": 6000}, lessons(0, 4, seed=22)),
        ("other-build", {"env_path": "/srv/Hard.x86_64"}, lessons(0, 4)),
        ("other-lesson", {"env_path": "/srv/Easy.x86_64"}, lessons(0, 8)),
    ):
        write_run(root / name, env=env, environment_parameters={"wall": wall})

    launch({1000: 0.0}).scalar("Self-play/ELO", 1000, 1210.0).write(root / "match/Ball")
    status = {"wall": {"lesson_num": 0}, "gravity": {"lesson_num": 0}, "Ball": {"elo": 1234.5}}
    parameters = {"wall": lessons(0, 4), "gravity": lessons(9.8)}
    write_exit(root / "match", {"Ball": trainer(self_play={"window": 10})}, status, environment_parameters=parameters)
    events = launch({1000: 0.0}).scalars("Self-play/ELO", {1000: 1210.0, 2000: 1220.0})
    events.scalars("Environment/Lesson Number/wall", {1000: 0, 2000: 2}).scalar("Environment/Lesson/gravity", 1000, 0)
    events.write(root / "match-live/Ball")


def old_and_lone(root):
    summaries = root / "summaries"
    old_launch("a_b.1", "left_paddle", {1000: 1.0}).write(summaries / "a_b.1_left_paddle")
    old_launch("a_b.1", "left_paddle", {1000: 5.0, 2000: 6.0}, LATER).write(summaries / "a_b.1_left_paddle")
    for name in ("a_b.1_left_paddle.csv", "a_b.1_right_paddle.csv"):
        (summaries / name).write_bytes(CSV.encode())
    (summaries / "a_b.1_timers.json").write_text('{"total": 3.0}')
    write_exit(root / "v017", {"Bird": trainer()})
    (root / "v017/Bird.csv").write_bytes(CSV.encode())

    status = {"Heli": saves("Heli", (10, 1.5, START), (20, None, START + 1), folder="results/h.yaml", slash="\\")}
    (root / "pasted.txt").write_text("My status file\n\n" + status_text(status | {"wind": {"lesson_num": 0}}))
    old_launch("r_1", "Brain", {1000: 1.0}).write(root, "download")


def neighbours(root):
    write_run(root / "outer")
    write_run(root / "outer/backup", start=LATER)
    EventFile().scalars("loss", dict.fromkeys(range(20), 1.0)).write(root / "outer/notes")
    EventFile().scalars(REWARD, {1: 1.0}).write(root / "home-made/first")
    touch(root / "weights", "Ball.onnx", "Ball/Ball-100.onnx")
    (root / "config").mkdir()
    (root / "config/configuration.yaml").write_text(yaml.safe_dump({"behaviors": {"Ball": trainer()}}))
    (root / "config/notes.md").write_text('The file has "checkpoints" with "steps" and a "creation_time".\n')


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    root = tmp_path_factory.mktemp("results")
    for write in (single_launches, several_launches, repeats, old_and_lone, neighbours):
        write(root)
    return read(root)


def test_a_whole_run(lake):
    run = RunRows(lake, "plain")
    assert run.facts("framework", "framework_version", "behavior", "environment") == (
        "ml-agents",
        "1.1.0",
        "Ball",
        "Ball",
    )
    assert run.facts("algorithm", "seed", "mode", "status") == ("PPO", None, "train", "finished")
    assert run.facts("total_steps", "step_budget", "duration_seconds", "reward_tag") == (3520, 3500, 105.5, REWARD)
    assert run.rows("metrics", "step", "step_unit", "value")[-1] == (3000, "env_step", 4.0)
    assert run.rows("episodes", "reward") == run.rows("problems", "code") == []
    assert run.attributes("version") == {
        "mlagents_version": "1.1.0",
        "python_version": "3.10.12",
        "stats_format_version": "0.3.0",
    }
    assert run.attributes("self_play") == run.attributes("curriculum") == run.attributes("launch") == {}


def test_checkpoints_are_found_in_a_renamed_folder_and_the_final_copy_is_no_second_row(lake):
    assert RunRows(lake, "plain").rows("checkpoints", "env_step", "reward", "is_final", "path", "file_exists") == [
        (1990, 5.0, False, "plain/Ball/Ball-1990.onnx", True),
        (3520, 3.0, True, "plain/Ball.onnx", True),
    ]
    assert RunRows(lake, "no-timers").rows("checkpoints", "file_exists") == [(False,), (False,)]


def test_a_final_checkpoint_under_budget_is_a_stopped_run(lake):
    run = RunRows(lake, "interrupted")
    assert run.facts("status", "total_steps") == ("stopped", 3100)
    assert run.attributes("launch") == {"ended_by": "user"}
    assert run.rows("checkpoints", "path", "file_exists") == [("interrupted/Ball/Ball-3100.onnx", True)]


@pytest.mark.parametrize(
    ("path", "steps", "checkpoints", "points"),
    [("no-events", 3520, 2, 0), ("no-config", 3520, 2, 3), ("no-status", 3000, 0, 3), ("no-timers", 3520, 2, 3)],
)
def test_any_file_may_be_missing(lake, path, steps, checkpoints, points):
    run = RunRows(lake, path)
    assert run.facts("behavior", "algorithm", "status", "total_steps") == ("Ball", "PPO", "finished", steps)
    assert (len(run.rows("checkpoints", "step")), len(run.rows("metrics", "step"))) == (checkpoints, points)
    assert run.rows("problems", "code") == []


def test_a_broken_status_file_costs_no_other_file_its_rows(lake):
    run = RunRows(lake, "broken-status")
    assert run.rows("problems", "path", "severity") == [("broken-status/run_logs/training_status.json", "error")]
    assert (len(run.rows("metrics", "step")), run.settings["env_settings.num_envs"]) == (3, "1")


def test_a_killed_run_has_the_settings_that_it_logged_and_the_models_that_it_saved(lake):
    run = RunRows(lake, "killed é+1")
    assert run.facts("behavior", "algorithm", "status", "total_steps") == ("My Behavior", "PPO", "stopped", 1000)
    own = {key: value for key, value in RunRows(lake, "plain").settings.items() if "_settings." not in key[:20]}
    assert run.settings == own
    assert run.facts("config_id") == RunRows(lake, "plain").facts("config_id")
    assert run.attributes("launch") == {}
    assert run.rows("checkpoints", "step", "reward", "path", "superseded") == [
        (990, None, "killed é+1/My Behavior/My Behavior-990.onnx", False),
        (7777, None, "killed é+1/My Behavior/My Behavior-7777.onnx", True),
    ]


def test_each_behavior_with_data_is_a_run(lake):
    runs = lake["runs"].filter(path="two").sort("behavior").select("behavior", "algorithm", "seed", "status")
    assert runs.rows() == [("A", "PPO", 7, "stopped"), ("B", "SAC", 7, "stopped"), ("Leftover", "POCA", None, "empty")]
    first, second = RunRows(lake, "two", "A").settings, RunRows(lake, "two", "B").settings
    assert [key for key in first | second if first[key] != second[key]] == ["trainer_type"]


def test_an_empty_map_of_behaviors(lake):
    assert RunRows(lake, "nothing").facts("behavior", "algorithm", "status") == (None, None, "empty")
    assert RunRows(lake, "unconfigured").facts("behavior", "algorithm", "seed") == ("Ball", "PPO", 3)


def test_shared_names_go_only_to_the_policys_own_settings(lake):
    named = {key: name for key, name in RunRows(lake, "repeat-1").rows("configs", "key", "parameter") if name}
    assert named == {
        "hyperparameters.learning_rate": "learning_rate",
        "hyperparameters.beta": "entropy_coefficient",
        "reward_signals.extrinsic.gamma": "gamma",
        "env_settings.seed": "seed",
    }


def test_only_true_repeats_share_a_config_id(lake):
    ids = [RunRows(lake, path).facts("config_id") for path in ("repeat-1", "repeat-2", "other-build", "other-lesson")]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_a_resumed_run(lake):
    run = RunRows(lake, "resumed")
    assert [value for value, gone in run.rows("metrics", "value", "superseded") if not gone] == [1.0, 20.0, 30.0]
    assert run.rows("checkpoints", "step", "reward", "is_final", "superseded") == [
        (1500, 1.5, False, False),
        (3210, 8.0, True, False),
    ]
    assert run.facts("status", "duration_seconds") == ("finished", 13.0)
    assert run.facts("parent_run_id") == RunRows(lake, "plain").facts("run_id")
    assert run.attributes("launch") == {
        "warm_start": r"results\plain\Ball\checkpoint.pt",
        "settings_changed": '["max_steps"]',
    }
    assert run.rows("problems", "code") == [("settings_changed",)]


def test_files_that_outlived_force_do_not_describe_the_new_training(lake):
    run = RunRows(lake, "forced")
    assert run.facts("algorithm", "seed", "total_steps", "status") == ("SAC", None, 1000, "stopped")
    assert run.rows("problems", "code", "severity") == [("stale_status", "warning")]
    assert run.rows("checkpoints", "step") == [(1990,), (3520,)]


def test_checkpoints_that_resume_took_over_from_a_replaced_training_are_no_progress(lake):
    run = RunRows(lake, "forced-resumed")
    assert run.facts("total_steps", "status") == (2100, "stopped")
    assert run.rows("problems", "code") == [("stale_status",)]


def test_a_resumed_launch_that_has_not_exited(lake):
    run = RunRows(lake, "resumed-live")
    assert run.facts("seed", "total_steps", "step_budget", "status") == (5, 4000, 9000, "stopped")
    assert ("stale_status",) in run.rows("problems", "code")


def test_a_stale_status_concerns_only_the_behavior_that_trained_again(lake):
    assert RunRows(lake, "one-forced", "A").rows("problems", "code") == []
    assert RunRows(lake, "one-forced", "B").rows("problems", "code") == [("stale_status",)]


def test_a_later_launch_that_never_connected_does_not_lend_its_settings(lake):
    assert RunRows(lake, "never-connected").facts("algorithm", "duration_seconds") == ("PPO", 2.0)


def test_inference_is_a_test(lake):
    run = RunRows(lake, "watch")
    assert run.facts("mode", "step_budget") == ("test", None)
    assert run.attributes("launch") == {"warm_start": "plain"}


def test_watching_a_trained_policy_leaves_its_training_as_it_was(lake):
    run = RunRows(lake, "watched")
    assert run.facts("mode", "status", "total_steps", "seed") == ("train", "finished", 3520, None)
    assert run.rows("metrics", "step", "superseded") == [(step * 1000, step > 3) for step in range(1, 6)]
    assert run.rows("problems", "code") == [("inference_launch",)]


@pytest.mark.parametrize(("path", "elo", "lesson"), [("match", "1234.5", "0"), ("match-live", "1220.0", "2")])
def test_self_play_and_a_real_curriculum(lake, path, elo, lesson):
    run = RunRows(lake, path)
    assert run.attributes("self_play") == {"enabled": "true", "elo": elo}
    assert run.attributes("curriculum") == {"wall": lesson}


def test_the_old_layout_counts_its_events_and_not_its_csv(lake):
    run = RunRows(lake, "summaries/a_b.1_left_paddle")
    assert run.facts("name", "behavior", "algorithm", "status") == ("a_b.1", "left_paddle", "SAC", "finished")
    assert run.rows("metrics", "value", "superseded") == [(1.0, True), (5.0, False), (6.0, False)]
    assert run.settings["reward_signals.extrinsic.gamma"] == "0.9"


@pytest.mark.parametrize(
    ("path", "name", "behavior"),
    [("summaries/a_b.1_right_paddle.csv", "a_b.1", "right_paddle"), ("v017", "v017", "Bird")],
)
def test_the_csv_counts_where_the_events_are_missing(lake, path, name, behavior):
    run = RunRows(lake, path)
    assert run.facts("name", "behavior", "total_steps", "reward_tag") == (name, behavior, 2000, REWARD)
    assert run.rows("problems", "code") == []
    assert sorted(run.rows("metrics", "tag", "step", "value")) == [
        (REWARD, 1000, 0.25),
        (REWARD, 2000, 0.75),
        ("Policy/Entropy", 1000, 1.5),
    ]


def test_the_old_layouts_models_are_checkpoints(tmp_path):
    old_launch("a_1", "left", {1000: 1.0}).write(tmp_path / "summaries/a_1_left")
    saved = ("left/model-1000.ckpt.index", "left/model-1000.ckpt.meta", "left.nn", "right/model-7.ckpt.index")
    touch(tmp_path / "models/a_1", *saved)
    for file in (tmp_path / "models").rglob("*"):
        os.utime(file, (LATER, LATER))
    assert RunRows(read(tmp_path), "summaries/a_1_left").rows("checkpoints", "env_step", "is_final", "path") == [
        (1000, False, "models/a_1/left/model-1000.ckpt.index"),
        (None, True, "models/a_1/left.nn"),
    ]


def test_a_lone_status_file_keeps_every_field(lake):
    run = RunRows(lake, "pasted.txt")
    assert run.facts("name", "behavior", "algorithm", "status", "total_steps") == (
        "h.yaml",
        "Heli",
        None,
        "unknown",
        20,
    )
    first, final = run.rows("checkpoints", "reward", "path", "file_exists", "logged_path", "other_paths", "created_at")
    assert first[:4] == (1.5, "results/h.yaml/Heli/Heli-10.onnx", None, r"results\h.yaml\Heli\Heli-10.onnx")
    assert json.loads(final[4]) == [r"results\h.yaml\Heli.onnx", r"results\h.yaml\Heli\Heli-20.pt"]
    assert final[5].timestamp() == START + 1
    assert run.attributes("version")["stats_format_version"] == "0.3.0"
    assert run.attributes("status") == {"wind.lesson_num": "0"}


def test_a_lone_event_file(lake):
    assert RunRows(lake, "download").facts("name", "behavior", "total_steps") == ("r_1", "Brain", 1000)


def test_neighbours_are_not_swallowed_and_look_alikes_are_left(lake):
    own = lake["runs"].filter(framework="ml-agents")
    near = own.filter(pl.col("path").str.contains(r"^(\.|outer|home-made|weights|config)"))
    assert sorted(near.select("path", "behavior").rows()) == [("outer", "Ball"), ("outer/backup", "Ball")]


def test_the_command_line_is_not_stored(lake):
    assert not any("someone" in str(frame.rows()) for frame in lake.values())


def test_a_behaviors_folder_alone(tmp_path):
    runs = read(write_run(tmp_path / "first") / "Ball")["runs"]
    assert runs.select("name", "environment", "algorithm").rows() == [("first", "Ball", "PPO")]
    assert "environment" in runs["inferred"][0]


def test_the_folders_of_ml_agents_own_writers():
    results = DATA / "ml-agents-synthetic/results"
    lake = read(results)
    assert lake["runs"]["status"].to_list() == ["finished"] * 10
    assert lake["problems"].is_empty()
    assert lake["runs"].filter(behavior="SyntheticBall")["config_id"].n_unique() == 2
    for path, behavior in lake["runs"].select("path", "behavior").rows():
        listed = json.loads((results / path / "run_logs/training_status.json").read_text())[behavior]["checkpoints"]
        wanted = [(save["steps"], save["reward"]) for save in listed]
        assert RunRows(lake, path, behavior).rows("checkpoints", "step", "reward") == wanted
    assert RunRows(lake, "walls-curriculum", "SyntheticBigWall").attributes("curriculum")["big_wall_height"] == "3"
