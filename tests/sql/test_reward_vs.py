"""reward_vs_steps and its macro form."""

from math import nan

import duckdb
import numpy as np
import pytest
from pytest import approx
from scipy import stats


def test_bins_are_interpolated_inside_a_run_and_never_extended(rows):
    rows.run("a")
    rows.episodes("a", [1, 2, 9, nan, 10], [0, 7, 10, 25, 40])
    rows.run("b")
    rows.episodes("b", [100, 0], [11, 30])
    assert rows.all("select x, reward_mean, run_count, caveat from reward_vs(bin_width := 10)") == [
        (10, 4, 1, "fewer runs here (1 of 2)"),
        (20, (6 + 100) / 2, 2, None),
        (30, (8 + 0) / 2, 2, None),
        (40, 10, 1, "fewer runs here (1 of 2)"),
    ]


def test_each_variant_has_the_smallest_round_width_for_200_bins(rows):
    widths = {0: 1, 200: 1, 201: 2, 400: 2, 401: 5, 1000: 5, 1001: 10, 200_000: 1000, 2 * 10**11 + 1: 2 * 10**9}
    for last in widths:
        rows.run(f"r{last}", environment=str(last))
        rows.episodes(f"r{last}", [1, nan], [last, 3 * last])
    assert dict(rows.all("select environment::bigint, bin_width from reward_vs_steps")) == widths


def test_agrees_with_numpy_on_ragged_runs(rows):
    random = np.random.default_rng(0)
    expected = {}
    for run, size in enumerate((5, 40, 300, 120)):
        steps = np.sort(random.integers(1 + 100 * run, 3000 - 400 * run, size))
        rewards = random.exponential(10, size)
        rows.run(f"r{run}")
        rows.episodes(f"r{run}", rewards.tolist(), steps.tolist())
        ends = -(-steps // 20) * 20
        filled = np.unique(ends)
        for end in range(ends[0], ends[-1] + 1, 20):
            expected.setdefault(end, []).append(np.interp(end, filled, [rewards[ends == e].mean() for e in filled]))
    found = rows.all("select env_step, run_count, reward_mean, ci_low, ci_high from reward_vs_steps")
    assert [row[0] for row in found] == sorted(expected)
    for end, count, mean, *interval in found:
        values = expected[end]
        assert (count, mean) == (len(values), approx(np.mean(values)))
        wanted = stats.t.interval(0.95, count - 1, mean, stats.sem(values)) if count > 1 else (None, None)
        assert interval == approx(wanted)


@pytest.fixture
def sweep(rows):
    for run_id, lr, team, reward in (("a", 0.1, "red", 1), ("b", 0.1, "blue", 3), ("c", 0.5, "red", 11)):
        rows.run(run_id, {"opt.lr": lr}, {"team": team})
        rows.episodes(run_id, [reward, 2 * reward], [1, 2], elapsed_seconds=[0.25, 0.5])
    rows.add("evaluations", run_id="c", env_step=[1, 2], reward=[7, 99], best_only=[False, True])
    rows.episodes("c", [99], [1], phase="test")
    rows.add("metrics", run_id="a", tag=["elo", "elo", "x"], step=3, step_unit="env_step", value=[1200, nan, 1])
    return rows


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("budget := 1", [("lr=0.1", 1, 2), ("lr=0.5", 1, 11)]),
        ("budget := 1, group_by := 'algorithm'", [("all", 1, 5)]),
        ("budget := 1, group_by := 'team'", [("team=blue", 1, 3), ("team=red", 1, 6)]),
        ("budget := 1, group_by := 'opt.lr'", [("opt.lr=0.1", 1, 2), ("opt.lr=0.5", 1, 11)]),
        ("budget := 1, group_by := 'learning_rate', run_ids := ['b']", [("learning_rate=0.1", 1, 3)]),
        ("axis := 'seconds', bin_width := 0.25, run_ids := ['c']", [("lr=0.5", 0.25, 11), ("lr=0.5", 0.5, 22)]),
        ("phase := 'eval'", [("lr=0.5", 1, 7)]),
        ("metric := 'elo'", [("lr=0.1", 3, 1200)]),
        ("run_ids := []", []),
    ],
)
@pytest.mark.slow
def test_choices(sweep, arguments, expected):
    assert sweep.all(f"select variant, x, reward_mean from reward_vs({arguments})") == expected


@pytest.mark.slow
def test_a_run_without_steps_is_on_the_episode_axis_and_reported_on_the_other(rows):
    rows.run("a")
    rows.episodes("a", [1], [100])
    rows.run("b")
    rows.episodes("b", [5])
    assert rows.all("select reward_mean, caveat from reward_vs_steps") == [
        (1, "one run; leaves out 1 run with no step counts")
    ]
    assert rows.all("select x, reward_mean, caveat from reward_vs(axis := 'episodes')") == [(1, 3, None)]


@pytest.mark.parametrize(
    "argument",
    ["axis := 'time'", "phase := null", "group_by := 'typo'", "metric := 'typo'", "bin_width := 0", "budget := -1"],
)
@pytest.mark.slow
def test_a_wrong_argument_is_named(sweep, argument):
    with pytest.raises(duckdb.Error, match=f"{argument.split()[0]} must be"):
        sweep.all(f"select count(*) from reward_vs({argument}) where environment = 'Cart' and x > 0")
