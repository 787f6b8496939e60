"""Which files make a run, and that a run stays itself while its files appear."""

import shutil
import time

import pytest
from polars.testing import assert_frame_equal

import runlake
from helpers.events import START
from helpers.lake import TRAINERS, read, tables
from helpers.sb3 import board, evaluations, even_episodes, model, monitor, zoo_settings
from runlake.readers import read_folder
from runlake.transforms.readers.tables import READER as TABLE_READER


def summary(found):
    """Each run's path, name, training episodes and metrics."""
    episodes, metrics = found["episodes"].filter(phase="train"), found["metrics"]
    return sorted(
        (path, name, episodes.filter(run_id=run_id).height, metrics.filter(run_id=run_id).height)
        for run_id, path, name in found["runs"].select("run_id", "path", "name").rows()
    )


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("monitor.csv", "eval/monitor.csv"),
        ("train.monitor.csv", "eval.monitor.csv"),
        ("train/0.monitor.csv", "eval_logs/0.monitor.csv"),
        ("logs/monitor.csv", "test/monitor.csv"),
    ],
)
def test_evaluation_monitors_are_no_training_episodes(tmp_path, train, test):
    monitor(tmp_path / "run" / train, even_episodes(3))
    monitor(tmp_path / "run" / test, [(9.0, 500, 1.5)])
    found = read(tmp_path)
    assert found["runs"].select("path", "mode", "total_steps").rows() == [("run", "train", 300)]
    assert found["episodes"].filter(phase="test").select("reward", "env_step").rows() == [(9, None)]


def test_folders_of_evaluations_alone_are_tests(tmp_path):
    monitor(tmp_path / "benchmark" / "ppo-Ant-v3" / "0.monitor.csv", even_episodes(1), env="Ant-v3")
    monitor(tmp_path / "mine" / "ppo-Ant-v3" / "0.monitor.csv", even_episodes(2), env="Ant-v3")
    monitor(tmp_path / "played" / "eval.monitor.csv", even_episodes(3))
    runs = read(tmp_path)["runs"].sort("path").select("mode", "algorithm", "inferred")
    assert runs.rows() == [("test", "PPO", "algorithm,mode"), ("train", "PPO", "algorithm"), ("test", None, "mode")]


def test_lone_monitor_files_under_any_name_are_runs_of_their_own(tmp_path):
    monitor(tmp_path / "first try.txt", even_episodes(1))
    monitor(tmp_path / "second.csv", even_episodes(2))
    (tmp_path / "gpu_monitor.csv").write_text("time,watts\n1,200\n")
    assert summary(read(tmp_path)) == [("first try.txt", "first try.txt", 1, 0), ("second.csv", "second.csv", 2, 0)]


@pytest.mark.parametrize(
    ("names", "later", "runs"),
    [
        (("env_0", "env_1"), 0.1, 1),
        (("ppo", "dqn"), 0.1, 2),
        (("seed_0", "seed_1"), 0.1, 2),
        (("a2c_0", "a2c_1"), 30, 2),
        (("4", "0"), 5000, 2),
    ],
)
def test_monitor_files_merge_only_if_named_alike_and_open_together(tmp_path, names, later, runs):
    monitor(tmp_path / f"{names[0]}.monitor.csv", even_episodes(3))
    monitor(tmp_path / f"{names[1]}.monitor.csv", even_episodes(2, reward=2.0), start=START + later)
    found = read(tmp_path)
    assert sorted(found["runs"]["total_steps"]) == ([500] if runs == 1 else [200, 300])
    assert found["runs"]["name"].n_unique() == runs


def test_event_folders_side_by_side_are_runs_and_the_last_has_the_monitor(tmp_path):
    logs = tmp_path / "logs"
    board(logs / "PPO_1", {100: 1}, START - 900)
    board(logs / "DQN_1", {100: 1, 200: 2}, START - 500)
    board(logs / "PPO_2", {100: 1, 200: 2, 300: 3}, START)
    monitor(logs / "monitor.csv", even_episodes(3))
    monitor(logs / "other run" / "monitor.csv", even_episodes(4))
    assert summary(read(tmp_path)) == [
        ("logs", "logs", 3, 3),
        ("logs/DQN_1", "DQN_1", 0, 2),
        ("logs/PPO_1", "PPO_1", 0, 1),
        ("logs/other run", "other run", 4, 0),
    ]


def test_monitor_that_a_later_script_overwrote_does_not_replace_the_trainings_curve(tmp_path):
    board(tmp_path / "logs" / "PPO_1", {100: 1, 200: 2}, START - 900)
    model(tmp_path / "logs" / "final.zip", 200, start=START - 900)
    monitor(tmp_path / "logs" / "monitor.csv", even_episodes(3))
    found = read(tmp_path)
    assert summary(found) == [("logs", "PPO_1", 0, 2), ("logs", "logs", 3, 0)]
    assert found["checkpoints"]["run_id"].item() == found["metrics"]["run_id"][0]


def test_parts_in_sibling_folders_make_one_run_and_old_models_are_superseded(tmp_path):
    run = tmp_path / "run"
    monitor(run / "monitor" / "0.monitor.csv", even_episodes(3))
    evaluations(run / "eval" / "evaluations.npz", {200: [4.0]})
    board(run / "tensorboard" / "SAC_1", {300: 1})
    model(run / "models" / "best" / "best_model.zip", 200, 300)
    model(run / "models" / "rl_model_9000_steps.zip", 9000, start=START - 5000)
    found = read(tmp_path)
    assert found["runs"].select("path", "algorithm", "total_steps", "status").rows() == [
        ("run", "SAC", 300, "finished")
    ]
    assert found["checkpoints"].select("step", "reward", "superseded").rows() == [(200, 4, False), (9000, None, True)]


def test_project_is_not_swallowed_and_weights_alone_are_no_run(tmp_path):
    monitor(tmp_path / "logs" / "monitor.csv", even_episodes(1))
    for name in ("models/network.py", "test/test_env.py"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    model(tmp_path / "pretrained" / "best_model.zip", 100)
    assert summary(read(tmp_path)) == [("logs", "logs", 1, 0)]


def test_empty_and_unreadable_files_are_runs(tmp_path):
    for name, text in (("a/progress.csv", ""), ("b/0.monitor.csv", "version https://git-lfs.github.com/spec/v1\n")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    monitor(tmp_path / "c" / "monitor.csv", [], env="None")
    found = read(tmp_path)
    assert found["runs"].sort("path").select("status", "environment").rows() == [
        ("empty", None),
        ("unknown", None),
        ("empty", None),
    ]
    assert found["problems"]["code"].to_list() == ["lfs_pointer"]


@pytest.mark.parametrize(("second_start", "runs"), [(START + 5000, 2), (START + 9000, 3)])
def test_zoo_tensorboard_tree_joins_its_runs_if_the_times_agree(tmp_path, second_start, runs):
    for count, start, board_start in ((1, START, START), (2, START + 5000, second_start)):
        run = tmp_path / "logs" / "ppo" / f"CartPole-v1_{count}"
        monitor(run / "0.monitor.csv", even_episodes(count), start=start)
        zoo_settings(run, seed=count)
        board(tmp_path / "tb" / "CartPole-v1" / f"PPO_{count}", {100: count}, board_start)
    found = summary(read(tmp_path))
    assert len(found) == runs
    assert found[0] == ("logs/ppo/CartPole-v1_1", "CartPole-v1_1", 1, 1)


def growing(source):
    """Yield a real training's files as they appear: each stage maps a file to what it holds by then."""
    files = {path.relative_to(source): path.read_bytes() for path in sorted(source.rglob("*")) if path.is_file()}
    monitors = {path: data for path, data in files.items() if "monitor" in path.name}
    logs = {path: data for path, data in files.items() if "tfevents" in path.name or "progress" in path.name}
    yield dict.fromkeys(list(monitors)[-1:], b"")
    yield {path: data[: data.index(b"r,l,t") + 7] for path, data in list(monitors.items())[-1:]}
    yield {path: data[: data.index(b"r,l,t") + 7] for path, data in monitors.items()}
    yield {path: data for path, data in files.items() if path.suffix in (".yml", ".txt")} | dict.fromkeys(logs, b"")
    yield {path: data[: len(data) // 2] for path, data in (monitors | logs).items()}
    first = min((path for path in files if "_steps" in path.name), key=lambda path: path.name)
    best = first.with_name("best_model.zip")
    yield {best: files[first], first.with_name("evaluations.npz"): files[first.with_name("evaluations.npz")][:300]}
    yield {first: files[first][:1000], best: b""}
    yield {first: files[first], best: files[first]}
    yield files


@pytest.mark.parametrize("name", ["sb3-plain", "sb3-zoo"])
@pytest.mark.slow
def test_followed_training_ends_with_the_rows_of_a_fresh_ingest(tmp_path, name):
    results, config = tmp_path / "results", tmp_path / "runlake.toml"
    config.write_text("")
    for stage in growing(TRAINERS / name):
        for path, data in stage.items():
            (results / path).parent.mkdir(parents=True, exist_ok=True)
            (results / path).write_bytes(data)
        runlake.ingest(results, tmp_path / "followed", config=config)
        assert tables(tmp_path / "followed")["runs"].height == 1
    runlake.ingest(results, tmp_path / "fresh", config=config)
    followed = tables(tmp_path / "followed")
    for table, fresh in tables(tmp_path / "fresh").items():
        if table != "ingests":
            assert_frame_equal(followed[table].drop("ingest_id", strict=False), fresh.drop("ingest_id", strict=False))


def test_best_model_that_moves_to_a_periodic_save_leaves_no_row_behind(tmp_path):
    run = tmp_path / "run"
    monitor(run / "monitor.csv", even_episodes(2))
    for step, names in ((100, ["best_model.zip"]), (200, ["best_model.zip", "rl_model_200_steps.zip"])):
        for name in names:
            model(run / name, step, 1000)
        runlake.ingest(run, tmp_path / "lake")
    assert tables(tmp_path / "lake")["checkpoints"].select("step", "remembered").rows() == [(200, False)]


def test_new_training_in_the_same_folder_overwrites_the_run(tmp_path):
    for start in (START, START + 100):
        monitor(tmp_path / "run" / "monitor.csv", [(start - START, 10, 1.0)], start=start)
        runlake.ingest(tmp_path / "run", tmp_path / "lake")
    assert tables(tmp_path / "lake")["runs"].sort("started_at")["source_state"].to_list() == ["overwritten", "present"]


def test_training_that_appends_is_running(tmp_path):
    monitor(tmp_path / "old" / "monitor.csv", [(1.0, 10, 50.0), (2.0, 10, 1.0)])
    monitor(tmp_path / "new" / "monitor.csv", even_episodes(2), start=time.time() - 3)
    shutil.copytree(TRAINERS / "sb3-plain" / "cartpole", tmp_path / "copied", copy_function=shutil.copy)
    statuses = dict(read(tmp_path, live=True)["runs"].select("name", "status").rows())
    assert statuses == {"old": "running", "new": "running", "copied": "finished"}


def test_a_file_of_no_bytes_beside_full_ones_puts_the_steps_in_doubt(tmp_path):
    monitor(tmp_path / "0.monitor.csv", even_episodes(3))
    (tmp_path / "1.monitor.csv").touch()
    found = read(tmp_path)
    assert found["episodes"]["env_step_estimated"].to_list() == [True] * 3
    assert found["problems"]["code"].to_list() == ["estimated_steps"]


def test_the_name_of_a_monitor_file_means_nothing_where_another_reader_is_asked_alone(tmp_path):
    (tmp_path / "0.monitor.csv").write_text("episode,reward\n1,5\n2,7\n")
    [found] = read_folder(tmp_path, TABLE_READER).runs
    assert found.episodes["reward"].to_list() == [5, 7]
