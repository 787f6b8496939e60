"""Caveats travel as codes, and are worded in one place."""

import re

import pytest

from runlake import sql
from runlake.report.curves import Choices, read_curves


def test_the_codes_that_are_raised_are_those_that_are_worded():
    """A code with no wording would silently drop out of the caveat column."""
    texts = sql.definitions()
    worded = set(re.findall(r"'(\w+)': \[", texts.pop("caveat_text")))
    raised = set()
    for text in texts.values():
        for call in re.findall(
            r"internal\.caveat_(?:when|text|naming)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)", text
        ):
            raised |= set(re.findall(r"'(\w+)'", call.partition("facts :=")[0]))
    assert raised - {"code", "facts"} == worded


@pytest.mark.slow
def test_views_over_environments_say_a_caveat_without_its_facts(rows):
    rows.scored("a", 1, steps=100, settings={"lr": 1}, episode_cap=200)
    rows.scored("b", 2, steps=100, settings={"lr": 2}, episode_cap=200)
    rows.scored("c", 3, steps=5000, algorithm="DQN", episode_cap=500)
    assert rows.column("select caveat from leaderboard where algorithm = 'DQN'") == [
        "one run; episode caps differ in this environment (200, 500); "
        "unequal budgets in this environment (100 to 5,000 steps)"
    ]
    assert rows.column("select distinct caveat from probability_of_improvement") == [
        "episode caps differ; one run in an environment; pools variants; unequal budgets"
    ]


def test_a_curve_knows_its_size_and_caveats_where_no_bin_has_all_its_runs(rows):
    for run_id, steps in (("early", [1, 2]), ("late", [9, 10])):
        rows.run(run_id, seed=1)
        rows.episodes(run_id, [1, 2], steps)
    assert set(rows.column("select caveat from reward_vs_steps")) == {"fewer runs here (1 of 2); a seed is repeated"}
    (curve,) = read_curves(rows.connection, Choices())["Cart"]
    assert (curve.group_size, curve.caveats) == (2, ["a seed is repeated"])
