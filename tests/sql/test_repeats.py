"""Which runs are pooled, under what name, and which of them count in the mean."""

from math import nan

import pytest

pytestmark = pytest.mark.slow


def board(rows):
    return dict(rows.all("select variant, run_count from leaderboard"))


def unity(rows, name, **values):
    rows.scored(name, 1, framework="ml-agents", **values)


def experiment(rows, run_id, name, **values):
    rows.scored(run_id, 1, **{"config_id": None} | values)
    rows.add("run_attributes", run_id=run_id, kind="name", key="experiment", value=name)


@pytest.mark.parametrize(
    ("seeds", "expected"),
    [
        ({"Test4": None, "Test5": None}, {"Test4": 1, "Test5": 1}),
        ({"Test4": 1, "Test5": 2}, {"ml-agents": 2}),
        ({"a": 1, "b": 2, "c": 2}, {"a": 1, "b": 1, "c": 1}),
        ({"a": 1, "b": 2, "c": None}, {"a": 1, "b": 1, "c": 1}),
        ({"maze_seed1": None, "maze_s2": None, "wall_s3": None}, {"maze": 2, "wall_s3": 1}),
        ({"Seed1-maze": 1, "Seed2-maze": 2, "x": 3, "y": 4}, {"maze": 2, "x": 1, "y": 1}),
        ({"walls1": None, "walls2": None}, {"walls1": 1, "walls2": 1}),
    ],
)
def test_ml_agents_needs_more_than_equal_settings(rows, seeds, expected):
    for name, seed in seeds.items():
        unity(rows, name, seed=seed)
    assert board(rows) == expected


def test_ml_agents_needs_equal_settings_too_unless_a_label_pools(rows):
    unity(rows, "maze_s1", settings={"lr": 1})
    unity(rows, "maze_s2", settings={"lr": 2})
    unity(rows, "a", labels={"variant": "mine"})
    unity(rows, "b", labels={"variant": "mine"}, parent_run_id="a")
    assert board(rows) == {"maze_s1": 1, "maze_s2": 1, "mine": 2}


@pytest.mark.parametrize("framework", ["ml-agents", "joyrl"])
def test_a_run_is_never_pooled_with_its_parent(rows, framework):
    for seed, parent in enumerate([None, None, "try0"]):
        rows.scored(f"try{seed}", 1, framework=framework, seed=seed, parent_run_id=parent)
    assert board(rows) == {"try": 2, "try2": 1}


def test_runs_without_settings_are_pooled_by_experiment(rows):
    for run_id, name in {"a0": "a2c", "a1": "a2c", "n0": "a2c_nonorm"}.items():
        experiment(rows, run_id, name)
    experiment(rows, "elsewhere", "a2c", environment="Pole")
    assert sorted(rows.all("select environment, variant, run_count from leaderboard")) == [
        ("Cart", "a2c", 2),
        ("Cart", "a2c_nonorm", 1),
        ("Pole", "a2c", 1),
    ]


def test_a_pilot_with_no_seed_is_no_repeat_of_seeded_runs(rows):
    for run_id, seed in {"seed_0": 0, "seed_1": 1, "ppo": None}.items():
        experiment(rows, run_id, "logs/ppo", seed=seed)
    experiment(rows, "PPO_3", "tb/PPO_3")
    rows.all("update runs set path = 'old/ppo' where name = 'ppo'")
    assert board(rows) == {"ppo": 2, "old/ppo": 1, "PPO_3": 1}


def test_equal_settings_do_not_pool_two_experiments_with_the_same_seeds(rows):
    for name in ("full", "ablated"):
        for seed in (1, 2):
            experiment(rows, f"{name}_s{seed}", name, config_id="same", seed=seed)
    assert board(rows) == {"full": 2, "ablated": 2}


def test_a_name_states_no_false_setting(rows):
    for layers in (2, 3):
        rows.scored(f"r{layers}", 1, settings={"net.layers": 2, "curiosity.net.layers": layers})
    rows.scored("warm", 1, settings={"initialize_from": None}, algorithm="SAC", parent_run_id="r2")
    rows.scored("other", 1, settings={"initialize_from": "r3"}, algorithm="SAC")
    assert sorted(board(rows)) == [
        "curiosity.net.layers=2",
        "curiosity.net.layers=3",
        "initialize_from=r3",
        "initialize_from=…",
    ]


def repeats(rows, status="stopped", steps=499, **settings):
    for seed in (1, 2):
        rows.scored(f"whole{seed}", 10, steps=1000, total_steps=1000, seed=seed, settings=settings)
        rows.add("episodes", run_id=f"whole{seed}", phase="train", episode=4, env_step=steps, reward=10)
        rows.add("evaluations", run_id=f"whole{seed}", env_step=1000, reward=12)
    rows.scored("short", 1, steps=steps, total_steps=steps, seed=3, status=status, settings=settings)


@pytest.mark.parametrize("status", ["stopped", "running"])
def test_an_aborted_run_stays_out_of_every_mean(rows, status):
    repeats(rows, status, lr=1)
    rows.scored("rival", 5, steps=1000, algorithm="DQN")
    rows.scored("tuned", 10, steps=1000, settings={"lr": 2})
    named = "leaves out short: under half the steps of finished repeats"
    for view in ("leaderboard", "reward_vs_steps"):
        assert rows.all(f"select distinct reward_mean, caveat from {view} where variant = 'lr=1'") == [(10, named)]
    assert rows.column("select reward_mean from hyperparameter_effects") == [10, 10]
    assert rows.column("select probability from probability_of_improvement") == [0, 1]
    assert rows.all("select name from variants where left_out is not null") == [("short",)]
    assert rows.column("select reward_mean from reward_vs(run_ids := ['short'])") == [1]


def test_runs_with_no_step_counts_are_measured_in_episodes(rows):
    for run_id, status, episodes in (("whole", "finished", 10), ("half", "stopped", 5), ("short", "stopped", 4)):
        rows.run(run_id, status=status)
        rows.episodes(run_id, [1] * episodes)
    assert rows.column("select name from variants where left_out is not null") == ["short"]
    assert "averages runs of unequal length" in rows.one("from leaderboard")["caveat"]


def loss(*values):
    return lambda rows: rows.add("metrics", run_id="short", tag="loss", step=list(range(len(values))), value=[*values])


@pytest.mark.parametrize(
    ("arguments", "prepare", "run_count"),
    [
        ({"steps": 500}, None, 3),
        ({"status": "unknown"}, None, 3),
        ({"reward_threshold": 1}, None, 3),
        ({"reward_threshold": 20}, None, 2),
        ({}, lambda rows: rows.add("evaluations", run_id="short", env_step=499, reward=13), 3),
        ({}, lambda rows: rows.add("evaluations", run_id="short", env_step=499, reward=11), 2),
        ({}, loss(nan, 1, 2, nan), 3),
        ({}, loss(nan, 1, nan, 2, nan), 2),
    ],
)
def test_a_short_run_counts_if_it_ended_for_how_it_did(rows, arguments, prepare, run_count):
    repeats(rows, **arguments)
    if prepare:
        prepare(rows)
    assert board(rows) == {"sb3": run_count}
