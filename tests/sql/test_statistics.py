"""The statistics over environments, and the tests of pairs."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from helpers.rliable import disagreements

RLIABLE = json.loads(Path(__file__).with_name("rliable.json").read_text())

pytestmark = pytest.mark.slow


def add(rows, algorithm, environment, scores):
    for seed, score in enumerate(scores):
        rows.scored(f"{algorithm}-{environment}-{seed}", score, algorithm=algorithm, environment=environment)


@pytest.mark.parametrize("runs", ["2", "4", "8"])
def test_agrees_with_rliable(rows, runs):
    assert disagreements(rows, RLIABLE[runs]) == []


def test_unequal_run_counts_and_both_normalisations(rows):
    add(rows, "A", "given", [0, 10, 300])
    add(rows, "A", "default", [-10, 0])
    add(rows, "B", "default", [30])
    add(rows, "A", "level", [5, 5])
    add(rows, "A", None, [1, 2])
    rows.all("insert into reference_scores values ('given', 0, 100)")
    # A has [0, 0.1, 3] and [0, 0.25].
    assert rows.all("select statistic, value, run_count from aggregate_scores where algorithm = 'A'") == [
        ("iqm", approx(0.35 / 3), 5),
        ("mean", approx((3.1 / 3 + 0.125) / 2), 5),
        ("median", approx((3.1 / 3 + 0.125) / 2), 5),
        ("optimality_gap", approx(1 - (1.1 / 3 + 0.125) / 2), 5),
    ]
    a, b = rows.all("select ci_low, caveat from aggregate_scores where statistic = 'mean'")
    assert a[0] is not None and "all scores are equal" in a[1] and "unequal run counts" in a[1]
    assert rows.column("select bool_or(contains(caveat, 'IQM')) from performance_profile()") == [False]
    assert b[0] is None and "covers 1 of 2 environments" in b[1] and "one run" in b[1]


def test_probability_counts_ties_half_and_weighs_shared_environments_equally(rows):
    query = "select algorithm, baseline, probability, environment_count, ci_low is null from probability_of_improvement"
    add(rows, "A", "x", [1, 2, 3])
    add(rows, None, "x", [2, 2, 0, 5])
    add(rows, "A", "unshared", [9])
    assert rows.all(query) == [("A", None, 0.5, 1, False), (None, "A", 0.5, 1, False)]
    add(rows, "A", "y", [7])
    add(rows, None, "y", [1, 7])
    assert rows.all(query) == [("A", None, 0.625, 2, True), (None, "A", 0.375, 2, True)]


def test_intervals_are_the_same_at_any_thread_count(rows):
    for task in range(3):
        add(rows, "A", f"E{task}", [(seed * 7 + task) % 11 / 3 for seed in range(4 + task)])
        add(rows, "B", f"E{task}", [(seed * 5 + task) % 13 / 7 for seed in range(5)])
    answers = []
    for threads in (1, 4):
        rows.all(f"set threads = {threads}")
        answers.append(rows.all("from aggregate_scores") + rows.all("from probability_of_improvement"))
    rows.all("reset threads")
    assert answers[0] == answers[1]
    assert all(row[3] < row[2] < row[4] for row in answers[0])


def test_above_the_stated_size_the_interval_is_left_out(rows):
    add(rows, "A", "x", range(501))
    add(rows, "B", "x", [-2, -1])
    assert rows.all("select probability, ci_low, caveat from probability_of_improvement")[0] == (
        1,
        None,
        "too many runs for an interval",
    )


def test_a_profile_weighs_environments_equally(rows):
    add(rows, "A", "x", [0, 1, 2, 10])
    add(rows, "A", "y", [0, 10])
    assert rows.all("select threshold, fraction from performance_profile(thresholds := [0.5, 0.1])") == [
        (0.1, 0.5),
        (0.5, 0.375),
    ]
    assert rows.all("select min(threshold), max(threshold), count(*) from performance_profile()") == [(0, 1, 51)]


def test_efficiency_has_one_scale_and_ends_with_a_methods_shortest_run(rows):
    for run_id, last in (("A1", 100), ("A2", 100), ("B1", 100), ("B2", 50), ("C1", 5)):
        rows.run(run_id, algorithm=run_id[0], status="unknown")
        rows.episodes(run_id, range(5, last + 1, 5), range(5, last + 1, 5))
    found = rows.all("select method, env_step, iqm, caveat from sample_efficiency()")
    assert [row[:3] for row in found] == [
        *(
            ("A", step, approx((step - 10) / 87.5 if step <= 50 else (step - 12.5) / 87.5))
            for step in range(10, 101, 10)
        ),
        *(("B", step, approx((step - 10) / 87.5)) for step in range(10, 51, 10)),
        ("C", None, None),
    ]
    assert "its shortest run" in found[-2][3] and "its shortest run" not in found[0][3] and "no step" in found[-1][3]


def test_pairs_agree_with_scipy(rows):
    random = np.random.default_rng(0)
    sizes_and_shapes = {"A": (2, 0, 1), "B": (2, 9, 0.01), "C": (3, 1, 5), "D": (9, 0.5, 1), "E": (60, 0.4, 2)}
    samples = {name: random.normal(mean, spread, size) for name, (size, mean, spread) in sizes_and_shapes.items()}
    for name, sample in samples.items():
        add(rows, name, "x", sample.tolist())
    add(rows, "single", "x", [4])
    add(rows, "A", "y", [1, 2])
    add(rows, "B", "y", [4, 6])
    found = rows.all("select * exclude (environment) from pairwise_tests() where environment = 'x' and p_holm >= 0")
    family = sorted(row[5] for row in found)[::2]
    assert len(family) == 10
    for method, baseline, difference, low, high, p_value, p_holm, *_ in found:
        expected = stats.ttest_ind(samples[method], samples[baseline], equal_var=False)
        assert difference == approx(samples[method].mean() - samples[baseline].mean(), abs=1e-9)
        assert (p_value, low, high) == approx((expected.pvalue, *expected.confidence_interval()), rel=1e-8, abs=0)
        assert p_holm == approx(min(1, max((10 - place) * p for place, p in enumerate(family) if p <= p_value)))
    untested = rows.all("select distinct p_value, p_holm, ci_low from pairwise_tests() where method = 'single'")
    assert untested == [(None, None, None)]


def test_the_t_distribution_holds_for_any_size(rows):
    query = "select internal.t_tails(atan2(sqrt($1), $2), $1), internal.t_critical($1)"
    for freedom in (1.0, 1.3, 2.0, 4.7, 300.0, 20_000.0):
        for t in (0.0, 0.3, 2.0, 9.0):
            expected = (2 * stats.t.sf(t, freedom), stats.t.isf(0.025, freedom))
            assert rows.all(query, freedom, t) == [approx(expected, abs=1e-8)]


def test_methods_that_do_not_vary_are_tied_or_apart(rows):
    for name, score in (("A", 0.1), ("B", 0.1), ("C", 0.3)):
        add(rows, name, "x", [score] * (3 if name == "A" else 2))
    assert rows.all("select baseline, p_value from pairwise_tests() where method = 'A'") == [("B", 1), ("C", 0)]
