import json

import pytest

from helpers.events import EventFile
from helpers.lake import TRAINERS, read
from helpers.runs import RunRows

ARGUMENTS = (
    "Namespace(task='Ant-v4', seed=3, algo_name='td3', epoch=2, step_per_epoch=500, hidden_sizes=[64, 64], "
    "alpha=-0.5, device=device(type='cpu'), logdir=open('never', 'w'))"
)


def logged(events, step, values):
    for tag, value in values.items():
        events.scalar(tag, step, value)
    return events


def early(events=None, train=True):
    """Return two epochs as releases 0.4.5 to 0.5 log them."""
    events = events or EventFile()
    for step, reward in ((0, 10), (1000, 50)):
        if step and train:
            logged(events, 900, {"train/episode": 2, "train/reward": 30, "train/length": 30})
        test = {"env_step": step, "reward": reward, "length": reward, "reward_std": reward / 10, "length_std": 1}
        logged(events, step, {f"test/{name}": value for name, value in test.items()})
    return events.scalar("update/loss", 4000, 0.5).scalar("save/epoch", 2, 2)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    root = tmp_path_factory.mktemp("log")
    early().write(root / "Pong-v4/dqn/7/240101-120000")
    early().write(root / "mine")
    early(train=False).write(root / "offline")
    early(EventFile().text("args/text_summary", ARGUMENTS)).write(root / "example")
    oldest = logged(EventFile(), 0, {"test/rew": 5, "test/rew_std": 1, "test/len_std": 1})
    logged(oldest, 80, {"train/n/ep": 1, "train/rew": 7, "train/len": 7}).write(root / "oldest")
    first = {"train/env_step": 64, "train/n_collected_steps": 64, "train/returns_stat/mean": 3}
    logged(EventFile(), 64, first).write(root / "release-1")
    common = {"train/reward": 1, "train/length": 1, "train/episode": 1, "test/reward": 1, "test/reward_std": 1}
    logged(EventFile(), 1, common).write(root / "anybody")
    return read(root)


def test_means_are_curves_and_evaluations_and_never_episodes(lake):
    run = RunRows(lake, "mine")
    assert run.facts("framework", "reward_tag", "total_steps", "status") == (
        "tianshou",
        "train/reward",
        1000,
        "unknown",
    )
    assert run.rows("evaluations", "env_step", "reward", "reward_std") == [(0, 10, 1), (1000, 50, 5)]
    assert lake["episodes"].is_empty()
    units = dict(run.rows("metrics", "tag", "step_unit"))
    assert [units[tag] for tag in ("train/reward", "update/loss", "save/epoch")] == ["env_step", "update", "epoch"]


def test_only_the_examples_folders_say_what_was_trained(lake):
    assert RunRows(lake, "mine").facts("algorithm", "environment", "seed") == (None, None, None)
    run = RunRows(lake, "Pong-v4/dqn/7/240101-120000")
    assert run.facts("algorithm", "environment", "seed") == ("DQN", "Pong-v4", 7)
    assert all(column in run.run["inferred"] for column in ("algorithm", "environment", "seed"))


def test_logged_arguments_are_parsed_and_not_run(lake):
    run = RunRows(lake, "example")
    assert run.facts("algorithm", "environment", "seed", "inferred") == ("TD3", "Ant-v4", 3, None)
    assert run.facts("step_budget", "status") == (1000, "finished")
    assert [run.settings[key] for key in ("hidden_sizes", "alpha", "logdir")] == [
        "[64, 64]",
        "-0.5",
        "open('never', 'w')",
    ]


def test_offline_training_has_no_environment_steps(lake):
    run = RunRows(lake, "offline")
    assert run.facts("total_steps") == (None,)
    assert run.rows("evaluations", "step", "env_step") == [(0, None), (1000, None)]


@pytest.mark.parametrize(("path", "tag"), [("oldest", "train/rew"), ("release-1", "train/returns_stat/mean")])
def test_other_releases(lake, path, tag):
    assert RunRows(lake, path).facts("framework", "reward_tag") == ("tianshou", tag)


def test_common_tags_are_not_enough(lake):
    assert "anybody" not in lake["runs"].filter(framework="tianshou")["path"]


def test_a_real_run_agrees_with_what_its_logger_was_given():
    wanted = json.loads((TRAINERS / "expected.json").read_text())["tianshou-2"]
    lake = read(TRAINERS / "tianshou-2")
    run = RunRows(lake, wanted["run"])
    assert run.facts("algorithm", "environment", "total_steps") == ("DQN", "CartPole-v1", wanted["steps"])
    assert run.rows("evaluations", "env_step", "reward", "episode_count") == [
        (each["step"], pytest.approx(each["mean_reward"]), each["episodes"]) for each in wanted["evaluations"]
    ]
    assert lake["metrics"].filter(tag=run.run["reward_tag"]).select("step", "value").rows() == [
        (each["step"], pytest.approx(each["mean_reward"])) for each in wanted["training_means"]
    ]
    assert [path.rpartition("/")[2] for (path,) in run.rows("checkpoints", "path")] == wanted["checkpoints"]
