"""What is read from one training: real files of SB3 and RL Zoo first, then chosen values."""

import json
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest

from helpers.events import START, EventFile
from helpers.lake import TRAINERS, read
from helpers.sb3 import board, evaluations, even_episodes, model, monitor, zoo_settings

EXPECTED = json.loads((TRAINERS / "expected.json").read_text())
PLAIN = TRAINERS / "sb3-plain" / "cartpole"


def by_name(tables, table="runs"):
    rows = tables[table] if table == "runs" else tables[table].join(tables["runs"].select("run_id", "name"), "run_id")
    return {key[0]: part for key, part in rows.partition_by("name", as_dict=True).items()}


@pytest.mark.parametrize("name", ["sb3-plain", "sb3-zoo"])
def test_real_training_agrees_with_the_trainers_own_loaders(name):
    expected, tables = EXPECTED[name], read(TRAINERS / name)
    run = tables["runs"].row(named=True)
    assert (run["path"], run["environment"], run["seed"]) == (expected["run"], "CartPole-v1", expected["seed"])
    assert (run["status"], run["total_steps"], run["step_budget"], run["episode_cap"]) == ("finished", 2048, 2048, None)
    assert run["algorithm"] == ("PPO" if name == "sb3-zoo" else None)
    episodes = tables["episodes"]
    assert (episodes.height, episodes["reward"].sum()) == (expected["episodes"], expected["episode_reward_sum"])
    assert episodes["env_step"][-1] == expected["episode_length_sum"]
    assert episodes["ended_at"].is_sorted() and set(episodes["worker"]) == {0, 1}
    assert not episodes["env_step_estimated"].any()
    rounds = [(each["step"], pytest.approx(each["mean_reward"]), each["episodes"]) for each in expected["evaluations"]]
    assert tables["evaluations"].select("env_step", "reward", "episode_count").rows() == rounds
    means = tables["metrics"].filter(tag="rollout/ep_rew_mean").select("step", "value").to_dicts()
    assert means == expected["rollout_ep_rew_mean"]
    steps = {
        path.rpartition("/")[2]: step
        for first, others, step in tables["checkpoints"].select("path", "other_paths", "env_step").rows()
        for path in [first, *json.loads(others or "[]")]
    }
    assert steps == expected["checkpoint_steps"]
    assert tables["checkpoints"]["step"].is_unique().all()
    assert tables["problems"].is_empty()


def test_continued_training_is_one_run_with_two_launches():
    tables = read(TRAINERS / "sb3-tensorboard")
    facts = tables["runs"].select("algorithm", "inferred", "reward_tag", "total_steps", "environment")
    assert facts.rows() == [("PPO", "algorithm", "rollout/ep_rew_mean", 1792, None)]
    means = tables["metrics"].filter(tag="rollout/ep_rew_mean", superseded=False)
    assert means.select("step", "launch").rows() == [(256 * n, 1 + (n > 4)) for n in range(1, 8)]


@pytest.mark.parametrize("name", ["progress.csv", "progress.json"])
def test_progress_file_alone_gives_the_points_of_the_event_file(tmp_path, name):
    shutil.copy(PLAIN / name, tmp_path / f"renamed{name[8:]}")
    tables = read(tmp_path)
    assert tables["runs"].select("path", "reward_tag").rows() == [(f"renamed{name[8:]}", "rollout/ep_rew_mean")]
    whole = read(PLAIN)["metrics"].sort("tag", "step")
    alone = tables["metrics"].sort("tag", "step")
    assert alone.select("tag", "step", "step_unit").equals(whole.select("tag", "step", "step_unit"))
    assert alone["value"].to_list() == pytest.approx(whole["value"].to_list(), rel=1e-6)
    assert tables["evaluations"]["env_step"].to_list() == [500, 1000, 1500, 2000]


def test_progress_file_after_a_spreadsheet(tmp_path):
    (tmp_path / "capitals.csv").write_text("TIME/TOTAL_TIMESTEPS,EVAL/MEAN_REWARD\n500,1.5\n")
    (tmp_path / "points.csv").write_text("time/total_timesteps,rollout/ep_rew_mean\n1.000,1.5\n1.024,2.5\n")
    tables = read(tmp_path)
    assert tables["evaluations"].select("env_step", "reward").rows() == [(500, 1.5)]
    assert tables["metrics"].filter(tag="rollout/ep_rew_mean")["step"].to_list() == [None, None]
    assert tables["problems"].select("path", "line").rows() == [("points.csv", 3)]


def test_monitors_merge_on_start_plus_time(tmp_path):
    monitor(tmp_path / "0.monitor.csv", [(1.0, 10, 1.0), (3.0, 30, 5.0)])
    monitor(tmp_path / "1.monitor.csv", [(2.0, 20, 0.5), (4.0, 40, 4.0)], start=START + 2)
    episodes = read(tmp_path)["episodes"].select("reward", "worker", "env_step", "elapsed_seconds")
    assert episodes.rows() == [(1, 0, 10, 1), (2, 1, 30, 2.5), (3, 0, 60, 5), (4, 1, 100, 6)]


def test_appending_restarts_the_clock_but_keeps_the_order(tmp_path):
    monitor(tmp_path / "0.monitor.csv", [(1.0, 10, 10.0), (3.0, 10, 30.0), (5.0, 10, 2.0)])
    monitor(tmp_path / "1.monitor.csv", [(2.0, 10, 20.0), (4.0, 10, 1.0), (6.0, 10, 3.0)])
    episodes = read(tmp_path)["episodes"]
    assert episodes["reward"].to_list() == [1, 2, 3, 4, 5, 6]
    assert episodes["launch"].to_list() == [1, 1, 1, 2, 2, 2]
    assert episodes["env_step_estimated"].to_list() == episodes["ended_at"].is_null().to_list() == [0, 0, 0, 1, 1, 1]


def test_file_that_was_only_appended_to_has_no_header(tmp_path):
    (tmp_path / "monitor.csv").write_bytes(b"22.0,22,0.5\r\n-3.5,8,0.75\r\n1.0,2.0.0,3,4,5\r\n7.0,5,1.5\r\n")
    tables = read(tmp_path)
    assert tables["episodes"].select("reward", "env_step", "ended_at").rows()[:2] == [(22, 22, None), (-3.5, 30, None)]
    assert tables["problems"]["line"].to_list() == [3]


def test_fused_rows_are_reported_and_make_later_steps_estimates(tmp_path):
    monitor(tmp_path / "0.monitor.csv", [(1.0, 10, 1.0), "2.0,20,2.09.0,90,2.5", (4.0, 40, 4.0)])
    monitor(tmp_path / "1.monitor.csv", [(0.5, 5, 0.5), (3.0, 30, 3.0)])
    tables = read(tmp_path)
    rows = tables["episodes"].select("reward", "env_step_estimated").rows()
    assert rows == [(0.5, False), (1, False), (3, True), (4, True)]
    assert tables["problems"].select("path", "line").rows() == [("0.monitor.csv", 4)]
    assert tables["runs"]["total_steps_estimated"].item()


def test_half_written_row_waits(tmp_path):
    path = monitor(tmp_path / "monitor.csv", [(1.0, 10, 1.0), (250.0, 250, 2.0)])
    path.write_bytes(path.read_bytes()[:-8])
    tables = read(tmp_path, live=True)
    assert (tables["episodes"]["length"].to_list(), tables["runs"]["status"].item()) == ([10], "running")


def test_extra_columns_are_metrics(tmp_path):
    monitor(
        tmp_path / "monitor.csv", [(1.0, 10, 1.0, False, "a"), (2.0, 5, 2.0, True, "b")], columns="r,l,t,is_success,x"
    )
    assert read(tmp_path)["metrics"].select("tag", "step", "value").rows() == [
        ("is_success", 10, 0),
        ("is_success", 15, 1),
    ]


def test_baselines_folder(tmp_path):
    for name, start, row in (("0.0", START, "1.0,10,2.0"), ("0.1", START + 0.5, "2.0,20,1.0")):
        (tmp_path / f"{name}.monitor.csv").write_text(f'# {{"t_start": {start}, "env_id": "Ant-v2"}} \nr,l,t\n{row}\n')
    (tmp_path / "progress.csv").write_text("eprewmean,fps,misc/total_timesteps\nnan,9,16\n1.5,9,32\n")
    EventFile().scalars("eprewmean", {1: 0.0, 2: 1.5}).write(tmp_path / "tb")
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "00002").write_bytes(b"\x80\x04")
    tables = read(tmp_path)
    assert tables["runs"].select("environment", "total_steps").rows() == [("Ant-v2", 32)]
    assert tables["episodes"].select("reward", "worker").rows() == [(2, 1), (1, 0)]
    means = tables["metrics"].filter(tag="eprewmean")
    assert means["step"].to_list() == [16, 32] and means["value"].is_nan().to_list() == [True, False]
    assert tables["checkpoints"].select("step", "step_unit", "env_step").rows() == [(2, "update", None)]


def test_old_json_monitor(tmp_path):
    lines = [{"t_start": START, "gym_version": "0.9.1", "env_id": "Ant-v1"}, {"r": 1.5, "l": 3, "t": 0.5}]
    (tmp_path / "0.monitor.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
    tables = read(tmp_path)
    assert tables["episodes"].select("reward", "env_step", "elapsed_seconds").rows() == [(1.5, 3, 0.5)]
    assert tables["runs"]["environment"].item() == "Ant-v1"


def test_atari_frames_are_not_steps(tmp_path):
    rows, wrapper = even_episodes(10, length=400), "stable_baselines3.common.atari_wrappers.AtariWrapper"
    monitor(tmp_path / "by-name" / "0.monitor.csv", rows, env="PongNoFrameskip-v4")
    monitor(tmp_path / "by-settings" / "0.monitor.csv", rows, env="ALE/Pong-v5")
    zoo_settings(tmp_path / "by-settings", {"env_wrapper": [{wrapper: {"frame_skip": 2}}]}, env="ALE/Pong-v5")
    monitor(tmp_path / "outside-wrapper" / "0.monitor.csv", rows, env="PongNoFrameskip-v4")
    model(tmp_path / "outside-wrapper" / "final.zip", 4100)
    monitor(tmp_path / "unknown" / "0.monitor.csv", rows, env="ALE/Pong-v5")
    last = {
        name: rows.select("length", "env_step", "env_step_estimated").row(-1)
        for name, rows in by_name(read(tmp_path), "episodes").items()
    }
    assert last == {
        "by-name": (400, 1000, True),
        "by-settings": (400, 2000, True),
        "outside-wrapper": (400, 4000, False),
        "unknown": (400, 4000, True),
    }


@pytest.mark.parametrize("counted", [250, 8000])
def test_steps_far_from_the_trainers_count_are_estimates(tmp_path, counted):
    monitor(tmp_path / "monitor.csv", even_episodes(10))
    model(tmp_path / "final.zip", counted)
    tables = read(tmp_path)
    assert tables["episodes"]["env_step_estimated"].all()
    assert tables["runs"]["total_steps"].item() == counted
    assert tables["problems"]["code"].to_list() == ["estimated_steps"]


def test_resumed_training_that_began_its_monitor_anew_goes_on_from_its_step(tmp_path):
    for name in ("model", "events"):
        monitor(tmp_path / name / "monitor.csv", even_episodes(10))
    model(tmp_path / "model" / "final.zip", 6000, _num_timesteps_at_start=5000)
    board(tmp_path / "events" / "PPO_1", {4500: 1, 5000: 2}, START - 1000, evaluated={5000: 7})
    board(tmp_path / "events" / "PPO_1", {5500: 3, 6000: 4}, START, evaluated={6000: 8})
    evaluations(tmp_path / "events" / "evaluations.npz", {6000: [7.0, 9.0]})
    tables = read(tmp_path)
    first = {name: rows.select("env_step", "launch").row(0) for name, rows in by_name(tables, "episodes").items()}
    assert first == {"model": (5100, 1), "events": (5100, 2)}
    rounds = tables["evaluations"].select("step", "reward", "reward_std", "launch")
    assert rounds.rows() == [(5000, 7, None, 1), (6000, 8, 1, 2)]


def test_two_attempts_on_one_monitor_are_not_spliced(tmp_path):
    monitor(tmp_path / "monitor.csv", even_episodes(10))
    board(tmp_path, {100: 1, 200: 1, 300: 1}, START)
    board(tmp_path, dict.fromkeys(range(100, 800, 100), 1), START + 3.5)
    episodes = read(tmp_path)["episodes"]
    assert episodes.filter(superseded=False)["env_step"].to_list() == list(range(100, 800, 100))
    assert episodes.filter(superseded=True)["launch"].to_list() == [1, 1, 1]


def test_evaluations_count_once_and_score_an_empty_best_model(tmp_path):
    rewards = {1000: [[1.0], [3.0]], 2000: [[5.0], [9.0]], 3000: [[7.0], [7.0]]}
    evaluations(tmp_path / "evaluations.npz", rewards)
    board(tmp_path, {1024: 1}, evaluated={1024: 2, 2048: 7, 3072: 7})
    for name in ("best_model.zip", "rl_model_1000_steps.zip", "holiday.zip"):
        (tmp_path / name).touch()
    tables = read(tmp_path)
    assert tables["evaluations"].select("step", "reward", "reward_std").rows() == [
        (1000, 2, 1),
        (2000, 7, 2),
        (3000, 7, 0),
    ]
    saves = tables["checkpoints"].select("path", "step", "reward").rows()
    assert saves == [("best_model.zip", 2000, 7), ("rl_model_1000_steps.zip", 1000, 2)]
    assert tables["problems"].is_empty()


def test_pickled_evaluations_are_reported_and_cost_no_episode(tmp_path):
    monitor(tmp_path / "monitor.csv", even_episodes(2))
    np.savez(tmp_path / "evaluations.npz", timesteps=[1, 2], results=np.array([[1.0], [1.0, 2.0]], dtype=object))
    tables = read(tmp_path)
    assert (tables["episodes"].height, tables["problems"]["code"].to_list()) == (2, ["pickle"])


def test_status_follows_the_budget_and_not_the_final_model(tmp_path):
    for name, count, saved in (("done", 99, 0), ("interrupted", 50, 5030), ("killed", 50, None), ("nearly", 99, None)):
        monitor(tmp_path / name / "0.monitor.csv", even_episodes(count))
        zoo_settings(tmp_path / name, {"n_timesteps": 1e4})
        if saved:
            model(tmp_path / name / "CartPole-v1.zip", saved, 10000)
    (tmp_path / "done" / "CartPole-v1.zip").touch()
    statuses = dict(read(tmp_path)["runs"].select("name", "status").rows())
    assert statuses == {"done": "finished", "interrupted": "stopped", "killed": "stopped", "nearly": "unknown"}


def test_zoo_settings(tmp_path):
    logs = tmp_path / "logs" / "ppo"
    zoo_settings(logs / "CartPole-v1_1", seed=3276219353, storage="mysql://me:secret@db/study")
    zoo_settings(logs / "CartPole-v1_2", seed=0, log_folder="elsewhere", save_freq=5, device="cuda")
    zoo_settings(logs / "CartPole-v1_3", env_kwargs={"max_episode_steps": 200}, n_timesteps=500)
    zoo_settings(logs / "CartPole-v1_4", trained_agent="logs\\ppo\\CartPole-v1_1\\CartPole-v1.zip")
    tables = read(tmp_path)
    runs = tables["runs"].sort("name")
    assert runs.select("seed", "step_budget", "episode_cap").rows()[:3] == [
        (3276219353, 1000, None),
        (0, 1000, None),
        (1, 500, 200),
    ]
    assert runs["config_id"].rle_id().to_list() == [0, 0, 1, 2]
    assert runs["parent_run_id"].to_list() == [None, None, None, runs["run_id"][0]]
    assert tables["run_attributes"].select("run_id", "kind", "key").rows() == [
        (runs["run_id"][3], "launch", "warm_start")
    ]
    assert not tables["configs"]["value"].str.contains("secret").any()


def test_models_settings_tell_repeats_from_other_trainings(tmp_path):
    for name, seed, pickled in (("a/ppo_seed1", 1, "AAAA"), ("a/ppo_seed2", 2, "AAAA"), ("b/ppo_seed3", 3, "BBBB")):
        monitor(tmp_path / name / "monitor.csv", even_episodes(seed), start=START + seed / 10)
        clip_range = {":type:": "<class 'function'>", ":serialized:": pickled}
        model(tmp_path / name / "final.zip", 300, seed=seed, gamma=0.99, clip_range=clip_range, _n_updates=seed)
    tables = read(tmp_path)
    assert tables["runs"].sort("seed")["config_id"].rle_id().to_list() == [0, 0, 1]
    assert tables["configs"].filter(pl.col("key") == "gamma")["value_number"].to_list() == [0.99] * 3


def test_hub_upload_is_read_from_its_archive(tmp_path):
    run = TRAINERS / "sb3-zoo" / EXPECTED["sb3-zoo"]["run"]
    shutil.copytree(run / "CartPole-v1", tmp_path, dirs_exist_ok=True)
    shutil.copy(run / "CartPole-v1.zip", tmp_path / "ppo-CartPole-v1.zip")
    with zipfile.ZipFile(tmp_path / "train_eval_metrics.zip", "w") as archive:
        for name in ("0.monitor.csv", "1.monitor.csv", "evaluations.npz"):
            archive.write(run / name, name)
    tables = read(tmp_path)
    assert (tables["episodes"].height, tables["evaluations"].height) == (EXPECTED["sb3-zoo"]["episodes"], 4)
    assert tables["checkpoints"].select("path", "is_final").rows() == [("ppo-CartPole-v1.zip", True)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("progress.json", '// notes\n{"time/total_timesteps": "256", "rollout/ep_rew_mean": "1.5"}\n'),
        ("progress.csv", "time/total timesteps,rollout/ep rew mean,done\n256,1.5,2%\n"),
    ],
)
def test_a_retyped_progress_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    lake = read(tmp_path)
    assert lake["metrics"].select("tag", "step", "value").rows() == [(lake["runs"]["reward_tag"].item(), 256, 1.5)]
    assert (lake["runs"]["framework"].item(), lake["problems"].height) == ("sb3", 0)


@pytest.mark.parametrize(
    ("wrappers", "steps"),
    [
        (["rl_zoo3.wrappers.FrameSkip"], 1000),
        ([{"rl_zoo3.wrappers.FrameSkip": {"skip": 2}}, {"rl_zoo3.wrappers.ActionRepeat": {"amount": 5}}], 400),
        (["rl_zoo3.wrappers.HistoryWrapper"], 4000),
    ],
)
def test_wrappers_that_skip_frames_divide_the_steps(tmp_path, wrappers, steps):
    monitor(tmp_path / "run/0.monitor.csv", even_episodes(10, length=400), env="CarRacing-v3")
    zoo_settings(tmp_path / "run", {"env_wrapper": wrappers}, env="CarRacing-v3")
    assert read(tmp_path)["runs"]["total_steps"].item() == steps


@pytest.mark.parametrize(("counted", "phase"), [(1000, "train"), (20000, "test")])
def test_a_monitor_named_test_is_the_training_if_it_adds_up_to_the_trainers_steps(tmp_path, counted, phase):
    monitor(tmp_path / "run/test_0.monitor.csv", even_episodes(20, length=50))
    (tmp_path / "run/progress.csv").write_text(f"rollout/ep_rew_mean,time/total_timesteps\n1,500\n2,{counted}\n")
    tables = read(tmp_path)
    assert (tables["runs"]["mode"].item(), set(tables["episodes"]["phase"])) == ("train", {phase})
