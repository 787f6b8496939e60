"""Spinning Up's progress.txt and config.json, written as its logger writes them."""

import json

import runlake
from helpers.joyrl import columns, write
from helpers.lake import TRAINERS, age, query, read

ON_POLICY = "Epoch\tAverageEpRet\tEpLen\tTotalEnvInteracts\tTime\n0\t22.5\t22.5\t4000\t1.5\n1\tnan\t30\t8000\t3.25\n"
OFF_POLICY = (
    "Epoch\tAverageEpRet\tAverageTestEpRet\tStdTestEpRet\tTotalEnvInteracts\tTime\n"
    "1\t-250.5\t-600.0\t7.5\t4000\t17.0\n2\t-200.0\t-100.0\t2.5\t8000\t35.0\n"
)


def config(name="trial", seed=0, address="0x7f4b0e6e", **settings):
    logger = {f"<spinup.utils.logx.EpochLogger object at {address}>": {"output_dir": f"/data/{name}_s{seed}"}}
    document = {
        "env_fn": f"<function <lambda> at {address}>",
        "ac_kwargs": {"activation": f"<function tanh at {address}>"},
        "exp_name": name,
        "logger": logger,
        "logger_kwargs": {"exp_name": name, "output_dir": f"/data/{name}_s{seed}"},
        "seed": seed,
        "epochs": 2,
        "steps_per_epoch": 4000,
        "max_ep_len": 1000,
    }
    return json.dumps(document | settings, indent=4, separators=(",", ":\t"), sort_keys=True)


def test_means_are_metrics_and_evaluations_and_never_episodes(tmp_path):
    files = {"progress.txt": OFF_POLICY, "config.json": config(num_test_episodes=5), "pyt_save/model2.pt": ""}
    lake = read(write(tmp_path, files))
    assert lake["episodes"].is_empty()
    assert columns(
        lake["runs"], "reward_tag", "seed", "total_steps", "step_budget", "episode_cap", "duration_seconds"
    ) == [("AverageEpRet", 0, 8000, 8000, 1000, 35.0)]
    assert columns(lake["metrics"].filter(tag="AverageEpRet"), "step", "step_unit", "value") == [
        (4000, "env_step", -250.5),
        (8000, "env_step", -200.0),
    ]
    assert columns(lake["evaluations"], "env_step", "reward", "reward_std", "episode_count", "elapsed_seconds") == [
        (4000, -600.0, 7.5, 5, 17.0),
        (8000, -100.0, 2.5, 5, 35.0),
    ]
    assert columns(lake["checkpoints"], "step", "step_unit", "env_step") == [(2, "epoch", 8000)]


def test_repeats_share_a_config_id_whatever_their_addresses(tmp_path):
    configs = {
        "a": config("ppo_Hopper-v3"),
        "b": config("ppo_Hopper-v3", 1, "0x000001718E5D"),
        "other setting": config("ppo_Hopper-v3", gamma=0.9),
        "other name": config("ppo_Hopper-v3_noclip"),
        "ambiguous": config("ppo_vs_sac"),
    }
    for name, text in configs.items():
        write(tmp_path / name, {"progress.txt": ON_POLICY, "config.json": text})
    lake = read(tmp_path)
    ids = dict(columns(lake["runs"], "name", "config_id"))
    assert ids.pop("a") == ids["b"]
    assert len(set(ids.values())) == 4
    assert set(columns(lake["runs"], "algorithm", "environment", "inferred")) == {
        ("PPO", "Hopper-v3", "algorithm,environment"),
        (None, None, None),
    }
    assert lake["metrics"]["value"].is_nan().sum() == 5


def test_status_follows_each_generation_of_epoch_counting(tmp_path):
    cases = {
        "on-policy": (ON_POLICY, config(), "finished"),
        "on-policy short": (ON_POLICY, config(epochs=3), "stopped"),
        "old off-policy": (OFF_POLICY, config(epochs=3), "finished"),
        "new off-policy short": (OFF_POLICY, config(epochs=3, num_test_episodes=10), "stopped"),
        "just begun": ("", config(), "empty"),
    }
    for name, (progress, text, _) in cases.items():
        write(tmp_path / name, {"progress.txt": progress, "config.json": text})
    write(tmp_path, {"lone.tsv": ON_POLICY, "notes/progress.txt": "Monday: wrote the reader\n"})
    want = {name: status for name, (*_, status) in cases.items()} | {"lone.tsv": "unknown"}
    assert dict(columns(read(tmp_path)["runs"], "name", "status")) == want


def test_a_fork_with_no_step_column_counts_epochs(tmp_path):
    lake = read(write(tmp_path, {"progress.txt": "Epoch\tAverageEpRet\tPhase\n0\t1.5\twarm-up\n1\t2.5\tmain\n"}))
    assert columns(lake["metrics"], "tag", "step", "step_unit") == [("AverageEpRet", at, "epoch") for at in (0, 1)]
    assert columns(lake["runs"], "total_steps") == [None]
    assert lake["problems"].is_empty()


def test_a_fork_that_renames_the_reward_is_told_so(tmp_path):
    lake = read(write(tmp_path, {"progress.txt": ON_POLICY.replace("AverageEpRet", "Score"), "config.json": config()}))
    assert columns(lake["problems"], "path", "code") == [("progress.txt", "no_reward")]
    assert lake["metrics"].filter(tag="Score").height == 2


def test_growing_keeps_the_run_and_a_relaunch_with_equal_rewards_overwrites_it(tmp_path):
    seen = []
    for progress in ON_POLICY[: ON_POLICY.index("1\tnan")], ON_POLICY, ON_POLICY.replace("1.5\n", "1.625\n"):
        age(write(tmp_path / "runs", {"progress.txt": progress, "config.json": config()}))
        runlake.ingest(tmp_path / "runs", tmp_path / "warehouse")
        seen.append(query(tmp_path / "warehouse", "select source_state, total_steps from runs order by all"))
    assert seen == [[("present", 4000)], [("present", 8000)], [("overwritten", 8000), ("present", 8000)]]


def test_the_fixture_is_read_whole():
    lake = read(TRAINERS / "spinningup-synthetic")
    assert columns(lake["runs"], "framework", "algorithm", "status") == [("spinningup", "SAC", "finished")]
    assert lake["evaluations"].height == 5
    assert lake["problems"].is_empty()


def test_a_fork_with_another_name_for_its_reward_is_read_and_told(tmp_path):
    (tmp_path / "progress.txt").write_text("Epoch\tTotalEnvInteracts\tEpTRew\n0\t1536\t763.5\n")
    (tmp_path / "config.json").write_text('{"seed": "7"}')
    lake = read(tmp_path)
    assert lake["runs"]["seed"].item() == 7
    assert lake["metrics"].filter(tag="EpTRew").select("step", "value").rows() == [(1536, 763.5)]
    assert lake["problems"]["code"].to_list() == ["no_reward"]
