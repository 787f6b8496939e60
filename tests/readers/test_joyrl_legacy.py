"""The layouts of easy-rl and rl-tutorials from before there was a log."""

import json

import numpy as np

from helpers.joyrl import columns, write
from helpers.lake import read

RUN = "DQN/outputs/CartPole-v0/20220713-211653"


def save(folder, **arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        np.save(folder / name, values)


def test_one_folder_is_one_run_with_a_test_phase_and_no_smoothed_copies(tmp_path):
    arrays = {"train_rewards": [1.5, 2.5], "train_ma_rewards": [1.5, 1.6], "train_steps": [3, 4], "eval_rewards": [9]}
    save(tmp_path / RUN / "results", **arrays)
    save(tmp_path / RUN / "models", Q_table=[7.0])
    write(tmp_path / RUN, {"results/params.txt": "--- start ---\nalgo_name : Q-learning\nlr : 0.1\n--- end ---"})
    lake = read(tmp_path)
    assert columns(lake["runs"], "path", "algorithm", "environment", "inferred", "status", "total_steps") == [
        (RUN, "QLearning", "CartPole-v0", "environment", "finished", 7)
    ]
    assert sorted(columns(lake["episodes"], "phase", "reward", "env_step")) == [
        ("test", 9.0, None),
        ("train", 1.5, 3),
        ("train", 2.5, 7),
    ]
    assert ("lr", 0.1) in columns(lake["configs"], "key", "value_number")
    assert columns(lake["checkpoints"], "path", "is_final") == [(f"{RUN}/models/Q_table.npy", True)]


def test_csv_series_with_uncounted_steps_or_a_single_column(tmp_path):
    params = {"algo_name": "A2C", "env_name": "Taxi-v3", "seed": 3, "max_steps": 20000, "training_time": 1.5}
    files = {
        "results/params.json": json.dumps(params),
        "results/training_results.csv": "episodes,rewards,steps\n0,19.0,0\n1,16.0,0\n",
        "results/testing_results.csv": "rewards\n-1.25\n",
    }
    write(tmp_path / RUN, files)
    lake = read(tmp_path)
    assert columns(lake["runs"], "algorithm", "environment", "seed", "episode_cap", "duration_seconds") == [
        ("A2C", "Taxi-v3", 3, None, 1.5)
    ]
    assert sorted(columns(lake["episodes"], "phase", "reward", "length")) == [
        ("test", -1.25, None),
        ("train", 16.0, None),
        ("train", 19.0, None),
    ]


def test_arrays_that_do_not_fit_are_reported(tmp_path):
    arrays = {"rewards_train": [1.0, 2.0], "steps_train": [5], "rewards_eval": np.ones((2, 3))}
    save(tmp_path / "DDPG/result/20201015-193308", **arrays)
    lake = read(tmp_path)
    assert columns(lake["runs"], "algorithm", "environment") == [("DDPG", None)]
    assert columns(lake["episodes"], "reward", "length") == [(1.0, None), (2.0, None)]
    assert sorted(lake["problems"]["code"]) == ["disagreement", "malformed"]


def test_runs_nested_in_a_results_folder_stay_apart_and_namesakes_are_left_alone(tmp_path):
    save(tmp_path / "PPO/results", rewards_train=[1.0])
    save(tmp_path / "PPO/results/20210331-010047", rewards_train=[2.0])
    save(tmp_path / "dataset", rewards_train=[3.0], images_train=[4.0])
    write(tmp_path / "vision", {"results/training_results.csv": "epoch,accuracy\n1,0.5\n"})
    assert sorted(read(tmp_path)["runs"]["path"]) == ["PPO/results", "PPO/results/20210331-010047"]
