"""What the tags of a tracker's run mean."""

import polars as pl

from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tracker_tags import add_tracked
from runlake.transforms.model.run import Run
from runlake.transforms.readers import registry


def tracked(tags, settings=None, **options):
    rows = label_launches(pl.DataFrame({"step": [100, 250], "logged_at": [1.7e9, 1.8e9]}))
    log = TableLog(None, "step", rows, {tag: pl.Series([3.0, 5.0]) for tag in tags})
    run = Run("run")
    add_tracked(run, log, settings or {}, registry().readers.values(), **options)
    return run


def test_cleanrl_tags_are_episodes():
    run = tracked(["charts/episodic_return"], {"exp_name": "ppo_atari", "env_id": "Pong-v5", "total_timesteps": 900})
    assert run.episodes[0].frame.select("env_step", "reward").rows() == [(100, 3), (250, 5)]
    assert (run.algorithm, run.environment, run.status) == ("PPO", "Pong-v5", "stopped")


def test_sb3_tags_are_means_and_evaluations():
    run = tracked(["rollout/ep_rew_mean", "eval/mean_reward"], {"env_name": "Ant-v5", "_last_obs": "[0.1]"})
    assert (run.reward_tag, run.total_steps, run.environment) == ("rollout/ep_rew_mean", 250, "Ant-v5")
    assert not run.episodes and not run.inferred
    assert run.evaluations[0].frame["env_step"].to_list() == [100, 250]
    assert run.settings["_last_obs"].incidental


def test_a_folder_reader_is_known_by_the_signatures_of_its_log():
    run = tracked(["train/n/ep", "train/rew", "train/len"])
    assert (run.attributes["tracker", "trainer"], run.reward_tag) == ("tianshou", "train/rew")


def test_other_tags_are_guessed_and_have_no_unit():
    run = tracked(["episode_reward", "eval_return", "loss"])
    assert (run.reward_tag, run.total_steps) == ("episode_reward", None)
    assert run.inferred == {"reward_tag", "evaluation_tag"}


def test_a_known_trainer_whose_reward_was_renamed_has_it_guessed():
    run = tracked(["episode_reward"], {"exp_name": "ppo", "total_timesteps": 900, "torch_deterministic": True})
    assert (run.algorithm, run.reward_tag, run.inferred) == ("PPO", "episode_reward", {"reward_tag"})


def test_rsl_rl_settings_are_laid_out_as_in_its_own_folder():
    agent = {"num_steps_per_env": 24, "max_iterations": 151, "experiment_name": "ant", "algorithm": {"gamma": 0.9}}
    settings = {"runner_cfg": agent, "alg_cfg": agent["algorithm"], "env_cfg": {"scene": {"num_envs": 10}}}
    run = tracked(["Train/mean_reward", "Perf/total_fps", "Perf/learning_time"], settings)
    assert (run.reward_tag, run.total_steps, run.status) == ("Train/mean_reward", 251 * 240, "finished")
    assert run.environment == "ant"
    assert [key for key in run.settings if "gamma" in key] == ["algorithm.gamma"]


def test_the_tracker_can_overrule_a_unit():
    assert tracked(["rollout/ep_rew_mean"], step_unit=lambda tag, declared: None).total_steps is None


def test_accounts_and_hosts_are_left_out():
    run = tracked([], {"wandb_entity": "ann", "cluster": {"hostname": "gpu7"}, "n_user": 4, "lr": 0.1})
    assert set(run.settings) == {"n_user", "lr"}
