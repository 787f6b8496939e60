"""aggregate_scores and probability_of_improvement."""

import json
from pathlib import Path

import pytest
from pytest import approx

from helpers.rows import disagreements

RLIABLE = json.loads(Path(__file__).with_name("rliable.json").read_text())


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
