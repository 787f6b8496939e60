"""Scores that would mislead without a word, and findings that are worth reading."""

from math import nan

import numpy as np
import pytest


def means(rows, run_id, values, launch=1, unit="env_step", **run):
    rows.run(run_id, reward_tag="r", **{"config_id": None} | run)
    steps = [10 * number for number in range(1, len(values) + 1)]
    rows.add("metrics", run_id=run_id, tag="r", step=steps, step_unit=unit, value=list(values), launch=launch)


def caveated(rows, words, view="leaderboard"):
    return sorted(rows.column(f"select distinct variant from {view} where contains(caveat, ?)", words))


def findings(rows):
    return sorted(rows.all("select name, finding, severity from run_health"))


@pytest.mark.slow
def test_a_curve_that_ends_early_or_has_few_points_says_so(rows):
    means(rows, "cut", range(10), total_steps=160)
    means(rows, "whole", range(10), total_steps=109)
    means(rows, "brief", [1], total_steps=19)
    assert caveated(rows, "ends long before") == caveated(rows, "ends long before", "reward_vs_steps") == ["cut"]
    assert caveated(rows, "ends long before", "reward_vs(budget := 50)") == []
    assert caveated(rows, "one or two points") == ["brief"]
    assert findings(rows) == [("cut", "curve_ends_early", "warning")]


def test_a_run_that_was_stopped_at_its_first_point_does_not_lead(rows):
    means(rows, "lucky", [9], status="stopped")
    means(rows, "short", [5], status="finished")
    means(rows, "stopped", [3, 3, 3], status="stopped")
    assert rows.column("select variant from leaderboard") == ["short", "stopped", "lucky"]
    assert caveated(rows, "not ranked") == ["lucky"]


def test_a_guessed_environment_with_both_kinds_of_action_may_be_two(rows):
    for environment, inferred in (("LLdV2", "algorithm,environment"), ("Pendulum-v1", None)):
        for algorithm in ("DDQN", "TD3", "PPO"):
            name = f"{algorithm} {environment}"
            rows.scored(name, 1, algorithm=algorithm, environment=environment, inferred=inferred, config_id=None)
    rows.scored("alone", 1, algorithm="DQN", environment="CPV1", inferred="environment", config_id=None)
    expected = ["DDQN LLdV2", "PPO LLdV2", "TD3 LLdV2"]
    assert caveated(rows, "two tasks") == caveated(rows, "two tasks", "reward_vs_steps") == expected


def test_repeats_are_not_named_after_one_of_their_seeds(rows):
    for seed in (0, 1):
        path = f"dqn/seed_{seed}/rewards.npy"
        rows.scored(path, 1, name="rewards", path=path, framework="npy", seed=seed, settings={"lr": 0.1})
        rows.add("run_attributes", run_id=path, kind="name", key="experiment", value="dqn/rewards")
    assert rows.all("select variant, run_count from leaderboard") == [("dqn/rewards", 2)]


def test_evaluations_that_rank_otherwise_are_a_caveat(rows):
    for name, (training, evaluation) in {"a": (9, -20), "b": (5, 3), "c": (1, -40), "d": (0, -39)}.items():
        rows.scored(name, training, config_id=None)
        rows.add("evaluations", run_id=name, env_step=[1, 100], reward=[99, evaluation])
    assert caveated(rows, "evaluations rank it otherwise") == ["a", "b"]
    assert caveated(rows, "otherwise (3, place 1 of 4)") == ["b"]
    assert caveated(rows, "far below training") == ["c", "d"]


def test_atari_rewards_are_doubted_unless_the_trainer_logs_the_score(rows):
    for framework in ("tianshou", "cleanrl"):
        rows.scored(framework, 1, framework=framework, environment="PongNoFrameskip-v4", config_id=None)
    rows.scored("pole", 1, framework="tianshou", config_id=None)
    assert caveated(rows, "clipped") == caveated(rows, "clipped", "reward_vs_steps") == ["tianshou"]


def test_self_play_is_ordered_by_elo(rows):
    for name, reward, elo in (("strong", -0.05, 1480), ("weak", 0.07, 554)):
        means(rows, name, [reward] * 3)
        rows.add("run_attributes", run_id=name, kind="self_play", key="elo", value=elo)
        rows.add("metrics", run_id=name, tag="Self-play/ELO", step=[1, 2], value=[1200, elo])
    assert rows.all("select variant, elo from leaderboard") == [("strong", 1480), ("weak", 554)]
    assert caveated(rows, "does not rank; final ELO 1,480") == ["strong"]
    assert findings(rows) == [("weak", "falling_elo", "warning")]


def test_a_run_resumed_without_self_play_ranks_by_reward(rows):
    rows.scored("resumed", 1, settings={"self_play": None})
    rows.add("run_attributes", run_id="resumed", kind="self_play", key="elo", value=1500)
    assert rows.all("select caveat, elo from leaderboard") == [("one run", None)]


@pytest.mark.slow
def test_logged_steps_draw_what_has_no_environment_steps(rows):
    means(rows, "own", [1, 2], unit=None)
    rows.run("episodes", config_id=None)
    rows.episodes("episodes", [3, 4], [50, None])
    query = "select variant, x, reward_mean from reward_vs(axis := 'logged') where x in (1, 2, 10, 20, 50)"
    assert rows.all(query) == [("episodes", 1, 3), ("episodes", 2, 4), ("own", 10, 1), ("own", 20, 2)]
    assert caveated(rows, "count different things", "reward_vs(axis := 'logged')") == ["episodes", "own"]
    assert rows.column("select variant from leaderboard") == ["episodes", "own"]


def test_a_running_mean_of_flat_noise_has_not_collapsed(rows):
    random = np.random.default_rng(0)
    levels = {f"flat{number}": np.zeros(1000) for number in range(20)}
    levels["falls"] = np.interp(range(1000), [0, 600, 1000], [0, 3, 0])
    for name, level in levels.items():
        means(rows, name, np.convolve(random.normal(level), np.ones(100) / 100, "valid")[::10].tolist())
    assert findings(rows) == [("falls", "collapse", "warning")]


def test_a_jump_at_a_resume_is_no_collapse(rows):
    rewards = [*range(80), *[2, 3] * 10]
    means(rows, "changed", rewards, launch=[1] * 80 + [2] * 20)
    means(rows, "fell", rewards, launch=[1] * 40 + [2] * 60)
    assert [found for found in findings(rows) if found[2] != "info"] == [
        ("changed", "jump_at_resume", "warning"),
        ("fell", "collapse", "warning"),
    ]
    assert caveated(rows, "the task may have changed") == ["changed"]


def test_health_spares_what_is_normal_and_says_a_thing_once(rows):
    for name, values in {"blanks": [nan, 1, nan, 2, nan], "diverged": [nan, 1, 2, nan, nan]}.items():
        rows.scored(name, 1)
        rows.add("metrics", run_id=name, tag="loss", step=[1, 2, 3, 4, 5], value=values)
    for name in ("killed", "ended"):
        rows.scored(name, 1, status="stopped")
    rows.add("run_attributes", run_id="ended", kind="launch", key="ended_by", value="user")
    rows.scored("copy", 1, status="stopped", duplicate_of="killed")
    rows.run("piece", part_of="killed")
    assert findings(rows) == [
        ("blanks", "nan", "info"),
        ("diverged", "nan", "error"),
        ("killed", "stopped_early", "warning"),
    ]
