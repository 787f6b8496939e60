"""Trials of Ray Tune: real ones on both API stacks first, then chosen values."""

import csv
import json
import math
import os
import shutil

import polars as pl
import pytest

import runlake
from helpers.events import START, EventFile
from helpers.lake import TRAINERS, read, tables

EXPECTED = json.loads((TRAINERS / "expected.json").read_text())
STACKS = ["rllib-new", "rllib-old"]


def result(iteration, at=None, **values):
    """One result. An iteration takes 100 steps and 10 seconds, and 5 more pass before the next."""
    return {
        "episode_reward_mean": float(iteration),
        "timesteps_total": 100 * iteration,
        "done": False,
        "training_iteration": iteration,
        "timestamp": START + 15 * (at or iteration),
        "time_this_iter_s": 10.0,
        "time_total_s": 10.0 * iteration,
        "pid": 4242,
        "hostname": "lab-machine",
        "node_ip": "10.1.2.3",
        "iterations_since_restore": iteration,
    } | values


def write(folder, results, name="result.json"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("".join(json.dumps(each) + "\n" for each in results))


def window(iteration, rewards, new):
    return result(iteration, episodes_this_iter=new, hist_stats={"episode_reward": rewards, "episode_lengths": rewards})


def checkpoint(folder, version, saved_at=None, **facts):
    folder.mkdir(parents=True)
    (folder / "rllib_checkpoint.json").write_text(json.dumps({"ray_version": version, **facts}))
    (folder / "algorithm_state.pkl").write_bytes(b"\x80 never read")
    for file in folder.iterdir() if saved_at else ():
        os.utime(file, (saved_at, saved_at))


@pytest.mark.parametrize("name", STACKS)
def test_real_trial_agrees_with_what_tune_reported(name):
    expected, found = EXPECTED[name], read(TRAINERS / name)
    run = found["runs"].row(named=True)
    for column in ("algorithm", "environment", "seed"):
        assert run[column] == expected[column]
    assert (run["path"], run["total_steps"], run["status"]) == (expected["run"], expected["steps"], "finished")
    means = found["metrics"].filter(tag="env_runners/episode_return_mean", step_unit="env_step")
    assert means.select("step", "value").rows() == [(it["step"], it["mean_reward"]) for it in expected["iterations"]]
    rounds = [(it["step"], it["evaluation_mean_reward"], 3) for it in expected["iterations"][1::2]]
    assert found["evaluations"].select("env_step", "reward", "episode_count").rows() == rounds
    episodes = found["episodes"]
    if name == "rllib-old":
        assert (episodes.height, episodes["reward"].sum()) == (expected["episodes"], expected["episode_reward_sum"])
        assert episodes["env_step_estimated"].all() and found["evaluations"]["reward_std"].null_count() == 0
    else:
        assert (episodes.height, run["reward_tag"]) == (0, "env_runners/episode_return_mean")
    assert (found["checkpoints"].height, run["framework_version"][:2]) == (2, "2.")
    assert found["problems"].is_empty()


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize("kept", ["progress.csv", "events.*"])
def test_the_other_logs_stand_in_on_the_same_axis(tmp_path, name, kept):
    expected = EXPECTED[name]
    shutil.copy(next((TRAINERS / name / expected["run"]).glob(kept)), tmp_path)
    (tmp_path / "result.json").touch()
    found = read(tmp_path)
    means = found["metrics"].filter(pl.col("tag").str.contains("^(ray/tune/)?env_runners/episode_return_mean"))
    assert means.select("step", "step_unit", "value").rows() == [
        (it["step"], "env_step", pytest.approx(it["mean_reward"])) for it in expected["iterations"]
    ]
    assert found["episodes"]["reward"].sum() == (expected.get("episode_reward_sum", 0) if kept == "progress.csv" else 0)
    # The CSV fixed its columns before the first evaluation.
    assert found["evaluations"]["env_step"].to_list() == ([] if kept == "progress.csv" else [1024, 2048])
    assert found["runs"].select("framework", "total_steps").rows() == [("rllib", 2048)]


@pytest.mark.parametrize(
    "windows",
    [
        [([1, 2], 2), ([1, 2], 0), ([1, 2, 3, 4], 2), ([2, 3, 4, 5], 1), ([6, 7, 8, 9, 10], 5), ([8, 9, 10, 11], 1)],
        [([1, 2], 2), ([1, 2], 0), ([3, 4, 1, 2], 2), ([5, 2, 3, 4], 1), ([6, 7, 8, 9, 10], 5), ([11, 8, 9, 10], 1)],
    ],
    ids=["new ones last", "new ones first"],
)
def test_overlapping_windows_give_each_episode_once(tmp_path, windows):
    write(tmp_path, [window(number, *each) for number, each in enumerate(windows, 1)])
    episodes = read(tmp_path)["episodes"]
    assert episodes["reward"].to_list() == episodes["length"].to_list() == list(range(1, 12))
    assert episodes["env_step"].to_list() == [100, 100, 300, 300, 400, *[500] * 5, 600]


def test_windows_that_do_not_show_their_new_end_give_no_episodes(tmp_path):
    write(tmp_path, [window(10, [1, 2, 3], 1), window(20, [7, 8, 9], 1)])
    found = read(tmp_path)
    assert (found["episodes"].height, found["problems"]["code"].to_list()) == (0, ["ambiguous"])
    assert found["runs"]["reward_tag"].item() == "episode_reward_mean"


def test_csv_with_numpy_lists_that_is_cut_inside_a_quoted_field(tmp_path):
    lists = ["[np.float64(1.5)]", "[np.float64(1.5), -2e-05]", "[1.5, -2e-05, 333.0]"]
    rows = [result(n, episodes_this_iter=1) | {"hist_stats/episode_reward": text} for n, text in enumerate(lists, 1)]
    with (tmp_path / "progress.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
        file.truncate(file.tell() - 8)
    found = read(tmp_path)
    assert found["episodes"]["reward"].to_list() == [1.5, -2e-05]
    assert found["problems"]["line"].to_list() == [4]


def test_late_keys_and_nan_are_kept_and_the_machine_is_not(tmp_path):
    config = {"env": "<class 'my.envs.Maze'>", "env_config": {"node_ip": "10.1.2.3"}, "wandb": {"api_key": "secret"}}
    first = result(1, episode_reward_mean=math.nan, loss="null")
    write(tmp_path, [first, result(2, custom_metrics={"goals": 3}, config=config)], "renamed.txt")
    found = read(tmp_path)
    values = dict(found["metrics"].filter(step=100).select("tag", "value").rows())
    assert math.isnan(values["episode_reward_mean"]) and math.isnan(values["loss"]) and "pid" not in values
    assert found["metrics"].filter(tag="custom_metrics/goals").select("step", "value").rows() == [(200, 3)]
    assert found["runs"].select("path", "environment").rows() == [("renamed.txt", "Maze")]
    stored = "".join(table.write_json() for table in found.values())
    assert not any(word in stored for word in ("lab-machine", "10.1.2.3", "secret"))


def test_restore_that_goes_back_supersedes_what_it_repeats(tmp_path):
    played = [(1, 1), (2, 2), (3, 3), (4, 4), (3, 30), (4, 40), (5, 50)]
    write(tmp_path, [window(n, [reward], 1) | {"timestamp": START + at} for at, (n, reward) in enumerate(played)])
    found = read(tmp_path)
    kept = found["episodes"].filter(superseded=False).select("reward", "launch")
    assert kept.rows() == [(1, 1), (2, 1), (30, 2), (40, 2), (50, 2)]
    assert found["metrics"].filter(tag="episode_reward_mean", superseded=True)["step"].to_list() == [300, 400]
    assert found["runs"]["total_steps"].item() == 500


@pytest.mark.parametrize("config", [{"evaluation_interval": 2}, {}])
def test_attached_evaluations_count_once_and_equal_ones_twice(tmp_path, config):
    def attached(timer):
        return {"episode_reward_mean": 500.0, "episodes_this_iter": 2, "sampler_perf": {"wait_ms": timer}}

    sections = [{"episode_reward_mean": math.nan}, attached(0.1), attached(0.1), attached(0.2), attached(0.2)]
    write(tmp_path, [result(n, evaluation=section, config=config) for n, section in enumerate(sections, 1)])
    assert read(tmp_path)["evaluations"].select("env_step", "reward").rows() == [(200, 500), (400, 500)]


def test_several_agents_stay_on_environment_steps(tmp_path):
    policies = {"hunter": 3.0, "prey": -2.0}
    write(tmp_path, [result(1, policy_reward_mean=policies, num_env_steps_sampled=50)])
    found = read(tmp_path)
    assert found["metrics"].filter(tag="policy_reward_mean/prey").select("step", "value").rows() == [(50, -2)]
    assert found["runs"].select("reward_tag", "total_steps").rows() == [("episode_reward_mean", 50)]
    assert json.loads(found["run_attributes"].filter(pl.col("kind") != "name")["value"].item()) == ["hunter", "prey"]


def test_trial_that_is_no_rl_has_metrics_and_no_reward(tmp_path):
    results = [result(n, mean_reward=0.5, accuracy=0.9) for n in (1, 2)]
    write(tmp_path / "json", [{key: each[key] for key in each.keys() - {"episode_reward_mean"}} for each in results])
    events = EventFile().scalar("ray/tune/mean_reward", 1, 0.5).scalar("ray/tune/iterations_since_restore", 1, 1)
    events.hparams({"model/depth": 3}).write(tmp_path / "events")
    found = read(tmp_path)
    assert found["runs"].select("framework", "reward_tag", "total_steps").rows() == [("rllib", None, None)] * 2
    assert set(found["metrics"]["step_unit"]) == {"iteration"}
    assert found["configs"].select("key", "value_number").rows() == [("model.depth", 3)]


def test_checkpoint_numbers_are_iterations_only_before_ray_2_7(tmp_path):
    names = ("old", "renamed", "copied", "timed", "named")
    for name in names:
        said = {"checkpoint_dir_name": "checkpoint_000001"} if name == "named" else {}
        write(tmp_path / name, [result(1), result(2), result(3, done=True, **said)])
    checkpoint(tmp_path / "old" / "checkpoint_000002", "2.4.0")
    checkpoint(tmp_path / "renamed" / "best", "2.4.0", state_file="/trial/checkpoint_000001/algorithm_state.pkl")
    checkpoint(tmp_path / "copied" / "checkpoint_000001", "2.8.1")
    checkpoint(tmp_path / "timed" / "checkpoint_000000", "2.40.0", saved_at=START + 32)
    checkpoint(tmp_path / "named" / "checkpoint_000001", "2.40.0")
    columns = ("path", "step", "env_step", "env_step_estimated", "reward", "is_final")
    assert read(tmp_path)["checkpoints"].sort("path").select(columns).rows() == [
        ("copied/checkpoint_000001", None, None, False, None, False),
        ("named/checkpoint_000001", 3, 300, False, 3, True),
        ("old/checkpoint_000002", 2, 200, False, 2, False),
        ("renamed/best", 1, 100, False, 1, False),
        ("timed/checkpoint_000000", 2, 200, True, 2, False),
    ]


def test_settings_status_and_repeats(tmp_path):
    trials = {
        "PPO_Maze_1acbb_00000_0_seed=1_2024-01-01_00-00-00": {"seed": 1, "num_gpus": 1, "output": "/a"},
        "PPO_Maze_1acbb_00001_1_seed=2_2024-01-01_00-00-00": {"seed": 2, "num_gpus": 0, "output": "/b"},
        "mine_horizon": {"seed": None, "horizon": 50, "soft_horizon": False},
        "mine_ignored_horizon": {"seed": None, "horizon": 50},
    }
    for number, (name, config) in enumerate(trials.items()):
        write(tmp_path / name, [result(1, number + 1, config={"env": "Maze", "lr": 0.1} | config)])
        (tmp_path / name / "params.json").write_text('{"env": null}')
    (tmp_path / "mine_horizon" / "error.txt").write_text("Traceback")
    runs = read(tmp_path)["runs"].sort("name")
    assert runs.select("algorithm", "environment", "seed", "episode_cap", "status").rows() == [
        ("PPO", "Maze", 1, None, "unknown"),
        ("PPO", "Maze", 2, None, "unknown"),
        (None, "Maze", None, 50, "stopped"),
        (None, "Maze", None, None, "unknown"),
    ]
    assert runs["config_id"].rle_id().to_list() == [0, 0, 1, 2]


def test_events_of_a_launch_that_the_results_no_longer_hold_are_reported(tmp_path):
    for start in (START - 900, START):
        EventFile(start).scalar("ray/tune/episode_reward_mean", 100, -5.0).write(tmp_path)
    write(tmp_path, [result(1)])
    found = read(tmp_path)
    assert found["metrics"].filter(pl.col("tag").str.ends_with("reward_mean"))["value"].to_list() == [1]
    assert found["problems"].select("path", "code").rows() == [("result.json", "other_launch")]


def test_repeats_under_tunes_dated_folders_share_a_config_id(tmp_path):
    for day, experiment in enumerate(("PPO_2025-04-27_08-33-43", "PPO_2025-04-28_09-00-00", "other")):
        trial = tmp_path / experiment / f"PPO_Maze_5444{day}_00000_0_2025-04-27_08-33-43"
        write(trial, [result(1, config={"env": "Maze", "lr": 0.1, "seed": day}, timestamp=START + day)])
    assert read(tmp_path)["runs"].sort("path")["config_id"].rle_id().to_list() == [0, 0, 1]


def test_numbers_as_text_and_times_in_milliseconds_are_reported(tmp_path):
    write(tmp_path, [result(1, timestamp=START * 1000), {**result(2), "training_iteration": "2"}])
    assert set(read(tmp_path)["problems"].select("code", "line").rows()) == {("bad_line", 2), ("bad_time", None)}


def test_other_programs_files_are_left_alone(tmp_path):
    (tmp_path / "params.json").write_text('{"depth": 3}')
    (tmp_path / "result.json").write_text('{"accuracy": 0.9}')
    write(tmp_path / "trial", [result(1)])
    assert read(tmp_path)["runs"]["path"].to_list() == ["trial"]


@pytest.mark.slow
def test_trial_stays_one_run_from_before_its_first_result(tmp_path):
    trial = tmp_path / "trial"
    EventFile().write(trial)
    (trial / "params.json").write_text('{"env": "Maze"}')
    for results in ([], [result(1)], [result(1), result(2, done=True)]):
        write(trial, results)
        runlake.ingest(trial, tmp_path / "lake")
        assert tables(tmp_path / "lake")["runs"].select("framework", "environment").rows() == [("rllib", "Maze")]
    columns = ("run_id", "status", "total_steps")
    assert tables(tmp_path / "lake")["runs"].select(columns).equals(read(trial)["runs"].select(columns))


def test_a_list_of_one_episode_is_a_list(tmp_path):
    (tmp_path / "progress.csv").write_text(
        "episode_reward_mean,episodes_this_iter,timesteps_total,training_iteration,timestamp,time_this_iter_s,"
        "iterations_since_restore,hist_stats/episode_reward\n"
        "3.0,1,100,1,1700000001,1.0,1,[3.0]\n"
        '5.0,2,200,2,1700000002,1.0,2,"[3.0, 5.0, 7.0]"\n'
    )
    assert read(tmp_path)["episodes"]["reward"].to_list() == [3, 5, 7]
