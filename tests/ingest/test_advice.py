"""What an ingest says at its end."""

import pytest

from helpers.events import EventFile
from helpers.results import monitor, table


def pasted(advice):
    return "\n".join(advice[advice.index("  [[rules]]") :])


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("nothing that is read")


def test_guesses_and_gaps_are_told_once(lab):
    for seed in (1, 0):
        table(lab.results / f"ppo_seed{seed}.csv", [seed, 5])
    table(lab.results / "mine.csv", [7, 8])
    touch(lab.results / "rewards.pkl")
    advice = lab.ingest().advice
    assert advice[:5] == [
        "Passed over 1 file named like results, in no form that is read: rewards.pkl.",
        "Guessed from names (see runs.inferred; a rule overrides a guess):",
        "  the algorithm of 2 runs: PPO",
        "  the seed of 2 runs: 0, 1",
        "Could not tell the environment of 3 runs, the algorithm of 1 run.",
    ]
    assert lab.ingest().advice == []


@pytest.mark.parametrize("folder", ["own", "it's {new} é"])
def test_the_pasted_rule_fills_the_gap_and_overwrites_nothing(lab, folder):
    monitor(lab.results / "ppo", [1, 2])
    lab.ingest()
    table(lab.results / folder / "a" / "dqn.csv", [3, 4])
    table(lab.results / folder / "b" / "dqn.csv", [5, 6])
    lab.configure(pasted(lab.ingest().advice))
    assert not any("Could not" in line for line in lab.ingest().advice)
    assert lab.column("select environment from runs order by all") == ["CartPole-v1", "MyEnvironment", "MyEnvironment"]


def test_the_pasted_rule_names_a_candidate_for_the_reward(lab):
    events = EventFile().scalars("reward/goal", {1: 1.0, 2: 3.0}).scalars("reward/upright", {1: 5.0, 2: 7.0})
    events.write(lab.results / "mine")
    advice = lab.ingest().advice
    assert "The reward may be one of these tags: reward/goal, reward/upright." in advice
    lab.configure(pasted(advice))
    result = lab.ingest()
    assert all(problem["severity"] == "info" for problem in result.problems)
    assert not any("reward" in line for line in result.advice)
    assert lab.column("select final_reward from run_summary") == [3]


def test_code_and_test_data_are_passed_over_in_silence(lab):
    quiet = ("venv/pyvenv.cfg", "venv/rewards.pkl", "tests/rewards.pkl", "pkg/__init__.py", "pkg/data/scores.pkl")
    for path in (*quiet, "Assets/scores.json", "results/summary.csv", "logs/ppo_losses.pkl", "package.json"):
        touch(lab.results / path)
    touch(lab.results / "curves" / "SAC_Ant-v4_0.pkl")
    output = lab.invoke("ingest", lab.results).stdout
    assert "Passed over 1 file named like results, in no form that is read: curves/SAC_Ant-v4_0.pkl." in output
