"""Algorithm, environment, seed and experiment, from the names of files and folders."""

import pytest

from helpers.events import EventFile
from helpers.results import START, monitor, table
from runlake.transforms.kit.run_names import RunNames
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

SOURCE = "/home/PPO_Ant-v4_seed9/results"


def named(path, framework="plug-in", name=None, source=SOURCE):
    location = f"{source}/{path}".removesuffix("/.")
    lone = path.endswith((".csv", ".npy"))
    claim = Claim(location, [File(location, "", 0, 0, "")] if lone else [])
    run = Run(name or (claim.name[:-4] if lone else claim.name))
    names = RunNames(run, claim, source, framework)
    names.guess_facts()
    names.add_attributes(False, "seed" in run.inferred, False)
    return run


def facts(run):
    return run.algorithm, run.environment, run.seed, run.attributes["name", "experiment"]


NAMES = {
    "Taxi-v3/PPO_Taxi-v3_log.csv": ("PPO", "Taxi-v3", None, "Taxi-v3/PPO_Taxi-v3_log"),
    "sac-Ant-v2/sac-Ant-v2_s4": ("SAC", "Ant-v2", 4, "sac-Ant-v2/sac-Ant-v2"),
    "DQN/D3QN_env_Maze-v0_seed_5": ("D3QN", "Maze-v0", 5, "DQN/D3QN_env_Maze-v0"),
    "DQN/MuZero_seed5": (None, None, 5, "DQN/MuZero"),
    "dqn/lr_0.001/seed_2/rewards.npy": ("DQN", None, 2, "dqn/lr_0.001/rewards"),
    "double_dqn_seed0.csv": ("DoubleDQN", None, 0, "double_dqn"),
    "dqn_dueling_seed0.csv": ("DuelingDQN", None, 0, "dqn_dueling"),
    "idqn_seed0.csv": ("idqn", None, 0, "idqn"),
    "a2c_plain_seed1.csv": ("A2C", None, 1, "a2c_plain"),
    "dyna_q_n0.csv": ("DynaQ", None, None, "dyna_q_n0"),
    "3_Noisy-Duel-DQN/runs/DQN-CPV1_S3_ 2024-03-08 10_37": ("DQN", "CPV1", 3, "3_Noisy-Duel-DQN/runs/DQN-CPV1"),
    "4.2 TD3/runs/HCv4 2023-01-18 11_58": ("TD3", "HCv4", None, "4.2 TD3/runs/HCv4"),
    "1. SAC/PV0": ("SAC", "PV0", None, "1. SAC/PV0"),
    "Walker/TD3_Walker2d-v1_1.npy": ("TD3", "Walker2d-v1", 1, "Walker/TD3_Walker2d-v1"),
    "CartPole-v1/cartpole_ppo": ("PPO", "CartPole-v1", None, "CartPole-v1/cartpole_ppo"),
    "cartpole_swingup": (None, None, None, "cartpole_swingup"),
    "SAC-humanoid-run_s3": ("SAC", None, 3, "SAC-humanoid-run"),
    "ppo_hopper_run": ("PPO", "Hopper", None, "ppo_hopper_run"),
    "ModelV2/Test4": (None, None, None, "ModelV2/Test4"),
    "PPO_Ant-v4_50000.csv": ("PPO", "Ant-v4", None, "PPO_Ant-v4_50000"),
    "ppo_lr=0.1_16-32-32_seed=3": ("PPO", None, 3, "ppo_lr=0.1_16-32-32"),
    "dqn_per_episode.csv": ("DQN", None, None, "dqn_per_episode"),
    "my-s3-copy/Reward-Shaping-v1/My-Agent-v2": (None, None, None, "my-s3-copy/Reward-Shaping-v1/My-Agent-v2"),
    "PPO_2": ("PPO", None, None, "PPO_2"),
    "support_transactions": (None, None, None, "support_transactions"),
    "sac/random_vs_dqn": (None, None, None, "sac/random_vs_dqn"),
    "sac/2025-01-05_14-41-50": ("SAC", None, None, "sac/2025-01-05_14-41-50"),
    "sac/2025-01-05_14-41-50/seed1": ("SAC", None, 1, "sac"),
    "runs/Jan05_12-33-01_acer": (None, None, None, "runs/Jan05_12-33-01_acer"),
}


@pytest.mark.parametrize("path", NAMES)
def test_what_a_path_says(path):
    assert facts(named(path)) == NAMES[path]


def test_a_number_that_counts_launches_is_no_seed():
    assert facts(named("dqn_seed0_3", "sb3")) == ("DQN", None, 0, "dqn")
    assert named("PPO_Ant-v4_1", "sb3").seed is None


def test_the_source_speaks_with_its_own_name_alone():
    assert facts(named(".", source="/lab/ppo/seed_1")) == (None, None, 1, "ppo")
    assert facts(named("seed_1", source="/lab/ppo")) == ("PPO", None, 1, "ppo")


def test_runs_of_one_table_are_named_by_their_columns_less_the_seed():
    assert facts(named("all.csv", name="all (agent=sac, run=7, seed=1)"))[::3] == ("SAC", "all (agent=sac, run=7)")
    assert named("all.csv", name="all (seed=1)").attributes["name", "experiment"] == "all"


def test_in_ml_agents_a_name_sets_nothing():
    run = named("sac_Ant-v4_s3", "ml-agents")
    assert facts(run) == (None, None, None, "sac_Ant-v4")
    assert run.attributes["name", "seed_in_name"] == "true"
    assert ("name", "seed_in_name") not in named("Test4", "ml-agents").attributes


def test_an_ingest_lists_its_guesses_and_a_rule_overrides_them(lab):
    monitor(lab.results / "dqn" / "seed_1", [1, 2], START)
    table(lab.results / "ppo_Taxi-v3_s2.csv", [3, 4])
    table(lab.results / "ppo" / "try7.csv", [5, 6])
    lab.configure('[[rules]]\npath = "try{seed}.csv"\nalgorithm = "Mine"')
    lab.ingest()
    query = "select algorithm, environment, seed, inferred, value from runs join run_attributes using (run_id)"
    assert lab.sql(f"{query} where key = 'experiment' order by seed") == [
        ("DQN", "CartPole-v1", 1, "algorithm,seed", "dqn"),
        ("PPO", "Taxi-v3", 2, "algorithm,environment,seed", "ppo_Taxi-v3"),
        ("Mine", None, 7, None, "ppo/try"),
    ]


@pytest.mark.slow
def test_seeds_are_repeats_but_not_with_their_pilot_or_another_source(lab):
    folders = ("a/dqn", "a/dqn/seed_0", "a/dqn/seed_1", "b/dqn/seed_2", "c/dqn/seed_3", "c/dqn/seed_4")
    for number, folder in enumerate(folders):
        monitor(lab.results / folder, [10 * number] * 2, START + 1000 * number)
    lab.ingest(lab.results / "a", lab.results / "b", *lab.results.glob("c/dqn/*"))
    assert lab.sql("select run_count, reward_mean from leaderboard order by 2") == [(1, 0), (2, 15), (1, 30), (2, 45)]


def test_two_names_with_equal_settings_and_seeds_are_two_experiments(lab):
    for number, (name, seed) in enumerate([("plain", 0), ("plain", 1), ("shaped", 0), ("shaped", 1)]):
        events = EventFile(pid=number).scalars("episode_reward", {1: number, 2: number})
        events.hparams({"lr": 0.1, "seed": seed}).write(lab.results / f"{name}_seed{seed}")
    lab.ingest()
    assert lab.sql("select run_count, reward_mean from leaderboard order by 2") == [(2, 0.5), (2, 2.5)]
