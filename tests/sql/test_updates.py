"""Runs that have updates and no environment steps, and runs that have no reward by design."""

import pytest


@pytest.fixture
def mixed(rows):
    for name, unit, values in (("a", "update", [1, 2]), ("b", "update", [3, 6]), ("c", "env_step", [50, 70])):
        rows.run(name, reward_tag="r", total_steps=2 if unit == "env_step" else None)
        rows.add("metrics", run_id=name, tag="r", step=[1, 2], step_unit=unit, value=values)
    return rows


@pytest.mark.slow
def test_updates_have_a_curve_of_their_own_and_are_no_environment_steps(mixed):
    found = mixed.all("select step_unit, step, env_step, reward_mean, run_count from reward_vs_steps")
    expected = [("env_step", 1, 1, 50, 1), ("env_step", 2, 2, 70, 1), ("update", 1, None, 2, 2)]
    assert found == [*expected, ("update", 2, None, 4, 2)]
    assert mixed.column("select reward_mean from reward_vs(axis := 'logged')") == [50, 70, 2, 4]
    assert mixed.column("select reward_mean from reward_vs(metric := 'r')") == [50, 70, 2, 4]
    assert mixed.column("select reward_mean from reward_vs(axis := 'steps')") == [50, 70]
    assert mixed.all("from run_health") == mixed.all("from variants where left_out_of_steps is not null") == []


@pytest.mark.slow
def test_a_budget_has_one_unit(mixed):
    assert mixed.all("select unit, reward_mean from reward_vs(budget := 1)") == [("env_step", 50)]
    assert mixed.all("select unit, reward_mean from reward_vs(budget := 1, run_ids := ['a', 'b'])") == [("update", 2)]


def test_lengths_are_compared_in_updates(rows):
    for name, config, status, last in (
        ("a", "x", "finished", 100),
        ("b", "x", "stopped", 10),
        ("c", "y", "finished", 50),
    ):
        rows.run(name, reward_tag="r", config_id=config, status=status, total_steps=None)
        rows.add("metrics", run_id=name, tag="r", step=[1, 2, last], step_unit="update", value=[0, 1, last])
    [first, second] = rows.all("select reward_mean, steps_max, caveat from leaderboard")
    assert (first[:2], second[:2]) == ((100, None), (50, None))
    assert "leaves out b" in first[2]
    assert second[2] == "one run; unequal budgets in this environment (50 to 100 updates)"


def test_a_supervised_run_is_listed_with_no_finding(rows):
    rows.run("supervised")
    rows.run("broken")
    rows.add("run_attributes", run_id="supervised", kind="training", key="has_reward", value="false")
    assert rows.all("select name, finding from run_health") == [("broken", "no_reward")]
    assert rows.column("select left_out from variants order by name") == [
        "no reward logged",
        "a training without rewards",
    ]
