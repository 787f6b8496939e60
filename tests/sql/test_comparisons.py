"""Variants, the leaderboard, its caveats, and the effects of settings."""

from math import nan

import pytest
from pytest import approx
from scipy import stats


def names(rows):
    return dict(rows.all("select run_id, variant from variants"))


def test_variants_are_named_by_what_sets_them_apart(rows):
    for lr in (0.1, 0.2):
        for gamma in (1, 2):
            rows.run(f"{lr}/{gamma}", {"opt.lr": lr, "gamma": gamma, "same": 5, "follows_learning": str(lr)})
    rows.run("alone", {"lr": 1}, algorithm="DQN")
    rows.run("repeat", {"lr": 1}, algorithm="DQN")
    assert names(rows) == {
        "0.1/1": "lr=0.1, gamma=1",
        "0.1/2": "lr=0.1, gamma=2",
        "0.2/1": "lr=0.2, gamma=1",
        "0.2/2": "lr=0.2, gamma=2",
        "alone": "sb3",
        "repeat": "sb3",
    }


def test_names_stay_short_and_unique(rows):
    base = {f"k{i:02}": 0 for i in range(30)}
    rows.run("base", base)
    for key in base:
        rows.run(key, base | {key: 1})
    rows.run("other", {"x": 1}, framework="joyrl")
    rows.run("claims", {"x": 2}, {"variant": "joyrl"}, framework="cleanrl")
    for run_id in "ab":
        rows.run(run_id, name="PPO_1", config_id=None, framework="csv")
        rows.run(f"long-{run_id}", {"net": "x" * 100 + run_id}, framework="rllib")
    found = names(rows)
    assert len(set(found.values())) == len(found)
    assert max(map(len, found.values())) < 40
    assert [found[run_id] for run_id in ("k17", "claims", "other", "a")] == ["sb3 k17=1", "joyrl", "joyrl #2", "a"]


def test_variants_say_why_a_run_is_left_out(rows):
    rows.scored("kept", 1, source_state="missing")
    rows.scored("copy", 1, duplicate_of="kept")
    rows.scored("old", 1, source_state="overwritten")
    rows.scored("test", 1, mode="test")
    rows.run("empty")
    rows.run("stepless")
    rows.episodes("stepless", [1])
    assert sorted(rows.all("select run_id, left_out, left_out_of_steps from variants")) == [
        ("copy", "a duplicate of kept", "a duplicate of kept"),
        ("empty", "no reward logged", "no reward logged"),
        ("kept", None, None),
        ("old", "overwritten by a new training", "overwritten by a new training"),
        ("stepless", None, "no step counts"),
        ("test", "a test run", "a test run"),
    ]
    assert rows.column("select run_count from leaderboard") == [2]


def test_leaderboard_averages_only_true_repeats(rows):
    scores = [0, 1, 2, 10, 100]
    for seed, score in enumerate([*scores, nan]):
        rows.scored(f"a{seed}", score, settings={"lr": 1}, seed=seed)
    rows.scored("b", 50, settings={"lr": 2})
    rows.scored("c", -1, algorithm=None, config_id=None)
    low, high = stats.t.interval(0.95, 4, 22.6, stats.sem(scores))
    assert rows.all("select * exclude (environment, elo) from leaderboard") == [
        ("PPO", "lr=2", 1, 50, 50, None, None, 100, 100, "one run"),
        ("PPO", "lr=1", 5, approx(22.6), approx(13 / 3), approx(low), approx(high), 100, 100, None),
        (None, "c", 1, -1, -1, None, None, 100, 100, "one run"),
    ]


def test_t_quantiles_match_scipy(rows):
    sizes = [*range(2, 70), 500, 100_000]
    found = rows.column("select internal.t_margin(sqrt(n), n) from unnest(?::bigint[]) t(n)", sizes)
    assert found == approx([stats.t.ppf(0.975, n - 1) for n in sizes], abs=1e-7)


def mark(kind, key):
    return lambda rows: rows.add("run_attributes", run_id="a", kind=kind, key=key, value="x")


def change(statement):
    return lambda rows: rows.all(statement)


def pool(rows):
    rows.add("run_attributes", run_id=["a", "b"], kind="label", key="variant", value="mine")
    rows.all("update runs set config_id = run_id")


def add_checkpoint_run(rows):
    rows.run("c", algorithm="SAC")
    rows.add("checkpoints", run_id="c", env_step=100, reward=1)


CAVEATS = [
    (change("update runs set seed = 1"), "a seed is repeated"),
    (pool, "pools 2 variants"),
    (mark("launch", "warm_start"), "warm start from earlier weights"),
    (change("update runs set parent_run_id = 'p'"), "warm start from earlier weights"),
    (mark("self_play", "elo"), "self-play: reward depends on the opponent, and does not rank"),
    (mark("curriculum", "lesson"), "curriculum: the task changes during training"),
    (change("update episodes set env_step_estimated = true"), "steps are estimated"),
    (change("update runs set environment = null"), "environment unknown"),
    (change("update runs set episode_cap = seed * 100"), "episode caps differ in this environment (100, 200)"),
    (
        change("update runs set episode_cap = 200 where seed = 1"),
        "episode caps differ in this environment (200, at least 500)",
    ),
    (change("update runs set episode_cap = 500 where seed = 1"), None),
    (
        change("update runs set action_repeat = seed * 2"),
        "steps count differently in this environment (2, 4 to a decision)",
    ),
    (
        change("update runs set action_repeat = nullif(seed, 1)"),
        "steps count differently in this environment (2, unknown to a decision)",
    ),
    (change("update runs set action_repeat = nullif(seed, 2)"), None),
    (change("update runs set action_repeat = 4"), None),
    (add_checkpoint_run, "kinds of reward differ in this environment (checkpoint, episode)"),
]


@pytest.mark.parametrize(("prepare", "caveat"), CAVEATS)
def test_caveats(rows, prepare, caveat):
    for seed, run_id in enumerate("ab", 1):
        rows.run(run_id, seed=seed)
        rows.episodes(run_id, [seed] * 3, [100] * 3, length=500)
    prepare(rows)
    for view in ("leaderboard", "reward_vs_steps"):
        assert rows.column(f"select caveat from {view} where algorithm = 'PPO'") == [caveat]


def test_unequal_budgets_are_a_caveat_within_an_environment_only(rows):
    rows.scored("a", 3, steps=1000)
    rows.scored("b", 2, steps=5000)
    rows.scored("c", 1, steps=10, environment="Pole")
    assert rows.column("select caveat from leaderboard") == [
        "averages runs of unequal length; unequal budgets in this environment (1,000 to 5,000 steps)",
        "one run",
    ]


def test_hyperparameter_effects(rows):
    rows.scored("a", 1, settings={"lr": 1, "same": 1, "clip": 5})
    rows.scored("b", 4, settings={"lr": 1.0, "same": 1})
    rows.scored("c", 10, settings={"lr": 2, "same": 1})
    rows.scored("d", nan, settings={"lr": 3, "same": 2})
    rows.scored("e", 7, settings={"other": 1}, framework="joyrl")
    for seed, run_id in enumerate("abc"):
        rows.setting(run_id, "seed", seed, incidental=True)
    assert rows.all("select key, value, run_count, reward_mean, caveat from hyperparameter_effects") == [
        ("clip", "5", 1, 1, "one run"),
        ("clip", None, 2, 7, "pools 2 variants"),
        ("lr", "1", 2, 2.5, "pools 2 variants"),
        ("lr", "2", 1, 10, "one run"),
    ]


def test_settings_that_change_together_are_a_caveat(rows):
    for value in (1, 2):
        rows.scored(f"r{value}", value, settings={"lr": value, "batch": value})
    found = rows.column("select caveat from hyperparameter_effects where key = 'lr'")
    assert found == ["one run; changes together with batch"] * 2
