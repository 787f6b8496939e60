"""The numbers of `runlake compare` and `score_matrix`, on synthetic rows."""

import numpy as np
import pytest
from scipy import stats

from helpers.rows import Rows
from runlake import RunlakeError
from runlake.report.comparison.matrix import read_matrices
from runlake.report.comparison.results import compare_methods
from runlake.report.comparison.scoring import Scoring
from runlake.report.selection import Filters

pytestmark = pytest.mark.slow

SCORES = {
    ("Cart", "PPO"): [10, 11, 12],
    ("Cart", "SAC"): [7.3, 8.3, 9.3],  # below PPO at 5% alone, but not after Holm's correction
    ("Cart", "A2C"): [1, 2, 3],
    ("Cart", "TD3"): [7, 8, 9],
    ("Cart", "DQN"): [11],
    ("Maze", "PPO"): [40, 0],
    ("Maze", "SAC"): [10, 30, 20],
}


@pytest.fixture(scope="module")
def connection():
    rows = Rows()
    for (environment, algorithm), scores in SCORES.items():
        for seed, score in enumerate(scores):
            name = f"{environment}-{algorithm}-{seed}"
            rows.run(name, environment=environment, algorithm=algorithm, seed=9 - seed, total_steps=200)
            rows.episodes(name, [-5, 2 * score, score], [10, 100, 200])
    rows.run("begun", algorithm="TRPO", status="running")
    rows.episodes("begun", [99], [10])
    rows.scored("played", 99, steps=50, algorithm="POCA")
    rows.add("run_attributes", run_id="played", kind="self_play", key="elo", value="1200")
    rows.scored("trial", 99, mode="test")
    rows.run("silent")
    rows.scored("short", 99, steps=100, environment="Maze", algorithm="DDPG")
    rows.all("select 1")
    return rows.connection


@pytest.fixture(scope="module")
def comparison(connection):
    return compare_methods(connection, Filters(), Scoring())


def test_who_is_best_tied_worse_untested_and_unranked(comparison):
    assert [(mean.environment, mean.method, mean.standing) for mean in comparison.means] == [
        ("Cart", "PPO", "best"),
        ("Cart", "DQN", "untested"),
        ("Cart", "SAC", "tied"),
        ("Cart", "TD3", "tied"),
        ("Cart", "A2C", "worse"),
        ("Cart", "POCA", "unranked"),
        ("Maze", "DDPG", "best"),
        ("Maze", "SAC", "untested"),
        ("Maze", "PPO", "untested"),
    ]


def test_the_numbers_are_scipys(comparison):
    ppo, _, sac, *_ = comparison.means
    assert (ppo.value, ppo.run_count) == (11, 3)
    assert (ppo.ci_low, ppo.ci_high) == pytest.approx(stats.t.interval(0.95, 2, 11, stats.sem([10, 11, 12])), abs=1e-3)
    td3 = stats.ttest_ind(SCORES["Cart", "TD3"], SCORES["Cart", "PPO"], equal_var=False).pvalue
    alone = stats.ttest_ind(SCORES["Cart", "SAC"], SCORES["Cart", "PPO"], equal_var=False).pvalue
    assert alone < 0.05 < sac.p_holm == pytest.approx(max(3 * td3, 2 * alone))  # the fourth and fifth of six pairs


def test_self_play_and_a_run_that_has_barely_begun_do_not_set_the_scale(comparison):
    found = {result.method: result for result in comparison.aggregates}
    assert found.keys() == {"PPO", "SAC"}  # the others ran in one environment
    assert found["PPO"].value == pytest.approx(stats.trim_mean([9 / 11, 10 / 11, 1, 40 / 99, 0], 0.25))


def test_every_run_is_in_a_mean_or_is_named(comparison):
    assert comparison.left_out == [
        "Leaves out 1 run (a test run): trial.",
        "Leaves out 1 run (no reward logged): silent.",
        "Leaves out 1 run (unfinished, with only one or two points): begun.",
    ]
    assert sum(mean.run_count for mean in comparison.means) == sum(map(len, SCORES.values())) + 2


def test_only_ranked_runs_set_the_common_budget_and_lower_can_be_better(connection):
    found = compare_methods(connection, Filters(), Scoring(budget="common", lower_is_better=True))
    means = {(mean.environment, mean.method): mean for mean in found.means}
    assert (means["Cart", "A2C"].budget, means["Cart", "A2C"].standing) == (200, "best")
    assert means["Cart", "PPO"].standing == "worse"
    assert (means["Maze", "SAC"].budget, means["Maze", "SAC"].value, means["Maze", "SAC"].standing) == (100, 40, "best")
    assert (means["Maze", "PPO"].standing, means["Maze", "DDPG"].standing) == ("best", "untested")  # equal means


def matrices(connection, algorithms=("PPO", "SAC", "POCA"), normalised=False, run_count=None, **scoring):
    return read_matrices(connection, Filters(algorithms=algorithms), Scoring(**scoring), normalised, run_count)


def test_a_matrix_with_a_hole_is_refused(connection):
    with pytest.raises(RunlakeError, match="A2C has no run in Maze"):
        matrices(connection, ["PPO", "A2C"], run_count=1)
    with pytest.raises(RunlakeError, match=r"PPO needs 3 runs in each environment, and has 2 in Maze.\nrun_count=2"):
        matrices(connection)


def test_a_matrix_has_runs_by_seed_and_environments_by_name(connection):
    found, remarks = matrices(connection, run_count=2)
    assert found.environments == ["Cart", "Maze"]
    assert {method: matrix.tolist() for method, matrix in found.items()} == {
        "PPO": [[12, 0], [11, 40]],
        "SAC": [[9.3, 20], [8.3, 30]],
    }
    assert found.run_ids["PPO"][0] == ["Cart-PPO-2", "Maze-PPO-1"]
    assert "Leaves out 1 run (self-play reward ranks nothing): played." in remarks


def test_a_matrix_is_normalised_with_the_best_at_one(connection):
    found, _ = matrices(connection, normalised=True, run_count=2, lower_is_better=True)
    assert found["PPO"] == pytest.approx(np.array([[0, 1], [1 / 4.7, 0]]))
