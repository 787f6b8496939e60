"""Home-made logs answer without a rule: event files, tables, arrays, downloads and Gym's statistics."""

import json
import time

import numpy as np
import pytest

from helpers.events import START, EventFile
from helpers.lake import TRAINERS
from helpers.results import table
from runlake.transforms.kit.reward_names import choose_rewards

RISING = {1: 1.0, 2: 5.0, 3: 3.0, 4: 8.0}


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.array(values))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def download(path, values):
    write(path, "Wall time,Step,Value\n" + "".join(f"{START + n},{10 * n},{v}\n" for n, v in enumerate(values, 1)))


@pytest.mark.parametrize(
    ("tags", "training", "evaluation"),
    [
        ("Reward/episode Reward/step Reward/goal", "Reward/episode", None),
        ("return_mean return_std test_return_mean test_return_std", "return_mean", "test_return_mean"),
        ("step_rewards_CartPole-v1 actor_loss", "step_rewards_CartPole-v1", None),
        ("step_rewards_simple_spread", "step_rewards_simple_spread", None),
        ("ep_r sm_ep_r", "ep_r", None),
        ("ep_r_insteps", "ep_r_insteps", None),
        ("reward EpisodeReward avg_episode_reward", "EpisodeReward", None),
        ("reward reward_100 eval/avg_reward", "reward", "eval/avg_reward"),
        ("Rewards/episode_return", "Rewards/episode_return", None),
        ("reward returns", None, None),
        ("total_reward episode_reward", None, None),
        ("reward_0 reward_1 reward/agent_0", None, None),
        ("loss/reward reward_std reward/max Episode_Reward/alive normalized_return smoothed_reward", None, None),
        ("step_reward discounted_return critic/returns/mean val/score lr", None, None),
    ],
)
def test_only_a_clear_reward_tag_is_chosen(tags, training, evaluation):
    assert choose_rewards(tuple(tags.split()))[:2] == (training, evaluation)


def test_rewards_of_event_folders(lab):
    many = dict.fromkeys(range(40), 1.0)
    logs = {
        "clear": EventFile(pid=1).scalars("Reward/episode", RISING).scalars("eval/return", {4: 7.0}),
        "two": EventFile(pid=2).scalars("score", RISING).scalars("reward", RISING).scalars("reward_loss", RISING),
        "total": EventFile(pid=3).scalars("cumulative_reward", {n: n * n for n in range(12)}),
        "steps": EventFile(pid=4).scalars("reward", many).scalars("episode_length", {20: 20, 40: 20}),
        "other/eval": EventFile(START + 999).scalars("reward", {1: 6.0}),
        "reward_max": EventFile(pid=6).scalars("reward", {1: 99.0}),
    }
    for name, log in logs.items():
        log.write(lab.results / name)
    lab.ingest()
    assert lab.sql("select path, reward_tag, inferred from runs where reward_tag is not null") == [
        ("clear", "Reward/episode", "evaluation_tag,reward_tag")
    ]
    assert lab.column("select final_reward from run_summary where name = 'clear'") == [8]
    assert lab.sql("select path, reward, env_step from evaluations join runs using (run_id) order by 1") == [
        ("clear", 7, None),
        ("other/eval", 6, None),
    ]
    found = lab.sql("select path, value from run_attributes join runs using (run_id) where key = 'reward_candidates'")
    assert {path: json.loads(value) for path, value in found} == {
        "two": ["score", "reward"],
        "total": ["cumulative_reward"],
        "steps": ["reward"],
        "reward_max": ["reward"],
    }


def test_a_rule_overrides_the_guess_where_its_tag_was_logged(lab):
    EventFile(pid=1).scalars("reward", RISING).scalars("wins", {4: 3}).write(lab.results / "a")
    EventFile(pid=2).scalars("reward", RISING).write(lab.results / "b")
    lab.configure('[[rules]]\npath = "results"\nreward_tag = "wins"')
    lab.ingest()
    assert lab.sql("select reward_tag, inferred from runs order by name") == [("wins", None), ("reward", "reward_tag")]
    assert lab.column("select final_reward from run_summary order by name") == [3, 8]
    assert lab.sql("select path, code from problems where severity = 'warning'") == [("b", "rule")]


@pytest.mark.parametrize("folder", ["charts_reward_{}", "charts/reward/{}"])
def test_the_folders_of_add_scalars_are_curves_of_one_run(lab, folder):
    EventFile().write(lab.results / "run")
    for count, curve in enumerate(("mean", "max"), 1):
        EventFile(count=count).scalars("charts/reward", {1: count}).write(lab.results / "run" / folder.format(curve))
    EventFile(START + 999).scalars("loss", RISING).write(lab.results / "run/nested")
    lab.ingest()
    assert lab.sql("select path, reward_tag from runs order by 1") == [
        ("run", "charts/reward/mean"),
        ("run/nested", None),
    ]
    assert lab.sql("select tag, value from metrics where tag <> 'loss' order by 2") == [
        ("charts/reward/mean", 1),
        ("charts/reward/max", 2),
    ]


def test_a_purge_marker_overrides_the_rule_for_launches(lab):
    later = {"all": (0, {10: 2}), "part": (20, {40: 2}), "early": (10, {10: 2}), "idle": (0, {})}
    for pid, (name, (purge_step, points)) in enumerate(later.items()):
        first = EventFile(pid=pid).scalars("x", dict.fromkeys((10, 20, 30, 40), 1)).scalars("y", {30: 1})
        first.write(lab.results / name)
        EventFile(START + 900, pid=pid).purge(purge_step).scalars("x", points).write(lab.results / name)
    lab.ingest()
    counted = "select name, list(step * value order by step) from metrics join runs using (run_id) where not superseded"
    assert dict(lab.sql(f"{counted} group by 1")) == {
        "all": [20],
        "part": [10, 80],
        "early": [20],
        "idle": [10, 20, 30, 30, 40],
    }


def test_an_unused_writer_is_a_run_only_while_it_may_be_starting(lab, monkeypatch):
    lab.configure(live_minutes=5)
    EventFile().write(lab.results / "cloned")
    EventFile(time.time()).write(lab.results / "starting")
    for start in (START + 100, START + 200):
        EventFile(start).write(lab.results / "twice")
    lab.ingest()
    assert lab.sql("select name, status from runs order by 1") == [("starting", "running"), ("twice", "empty")]
    later = time.time() + 600
    monkeypatch.setattr(time, "time", lambda: later)
    lab.ingest()
    assert lab.column("select name from runs") == ["twice"]


def test_logged_arguments_are_settings(lab):
    texts = {"table": "| key | value |\n|---|---|\n| env_id | Ant-v4 |\n| seed | 4 |\n| lr | 0.5 |"}
    texts["printed"] = "Namespace(env='Ant-v4', seed=4, lr=0.5)"
    for pid, (name, text) in enumerate(texts.items()):
        EventFile(pid=pid).text("args/text_summary", text).scalars("x", {1: pid}).write(lab.results / name)
    lab.ingest()
    found = lab.sql("select environment, seed, value_number from runs join configs using (run_id) where key = 'lr'")
    assert found == [("Ant-v4", 4, 0.5)] * 2


def test_seeds_and_paths_in_settings_split_no_repeats(lab):
    for seed in (1, 2):
        settings = {"seed": seed, "algo": "DQN", "env": "Taxi-v3", "lr": 0.1, "out": f"/tmp/{seed}", "tb_logdir": seed}
        for kind in ("events", "table", "array"):
            write(lab.results / f"{kind}{seed}/params.json", settings)
        EventFile(pid=seed).scalars("reward", {1: seed}).write(lab.results / f"events{seed}")
        table(lab.results / f"table{seed}/log.csv", [seed, 4])
        save(lab.results / f"array{seed}/rewards.npy", [seed, 7])
    lab.ingest()
    assert lab.sql("select count(config_id), count(distinct config_id), sum(seed), min(algorithm) from runs") == [
        (6, 1, 9, "DQN")
    ]


def test_among_several_logs_a_settings_file_must_clearly_belong(lab):
    logs = ["mixed/dqn", "mixed/ppo", "mixed/sac", "seeds/a_seed1", "seeds/a_seed2", "rivals/log"]
    for number, name in enumerate(logs):
        table(lab.results / f"{name}.csv", [number, 9])
    files = ["mixed/config.json", "mixed/dqn_config.json", "mixed/ppo.yaml", "mixed/sac.json", "seeds/config.json"]
    for number, name in enumerate([*files, "rivals/config.json", "rivals/params.json"]):
        write(lab.results / name, {"lr": number, "seed": 77})
    lab.ingest()
    found = "select name, value_number from runs join configs using (run_id) where key = 'lr'"
    assert dict(lab.sql(found)) == {"dqn": 1, "ppo": 2, "a_seed1": 4, "a_seed2": 4}
    assert lab.column("select name from runs where seed = 77 order by 1") == ["dqn", "ppo"]

    (lab.results / "seeds/a_seed1.csv").unlink()
    table(lab.results / "seeds/a_seed3.csv", [30, 9])
    lab.ingest()
    assert lab.sql("select name, source_state from runs where name like 'a_seed%' order by 1") == [
        ("a_seed1", "missing"),
        ("a_seed2", "present"),
        ("a_seed3", "present"),
    ]


def test_a_table_of_final_scores_is_no_run(lab):
    write(lab.results / "one.csv", "timesteps,mean_reward,lr\n500,8.25,0.1\n")
    write(lab.results / "two.csv", "profile,mean_reward,n_episodes\nshort,1,100\nlong,2,100\n")
    write(lab.results / "seeds.csv", "seed,mean_reward,n_episodes\n0,1,100\n1,2,100\n")
    table(lab.results / "begun.csv", [3])
    write(lab.results / "lines.jsonl", '{"step": 500, "mean_reward": 2}\n')
    lab.ingest()
    assert lab.column("select name from runs order by 1") == ["begun", "lines"]
    assert lab.sql("select code, run_id from problems") == [("not_a_run", None)] * 3


def test_arrays_by_their_names(lab):
    read = ["a/dqn_scores", "a/dqn_eval_scores", "b/avg_rewards", "c/ppo_test_returns", "results/Ant/TD3_Ant-v1_0"]
    others = ["a/dqn_avg_scores", "a/losses", "a/q_table", "a/reward_std", "a/smoothed_rewards", "a/step_rewards"]
    others += ["a/scores copy", "buffer/reward", "buffer/action", "policies/TD3_Ant-v1_0", "results/TD3_Ant-v1_0_actor"]
    for number, name in enumerate(read + others):
        save(lab.results / f"{name}.npy", [[0.5], [number]])
    lab.ingest()
    assert lab.sql("select name, mode, final_reward from run_summary order by 3") == [
        ("dqn_scores", "train", 0),
        ("avg_rewards", "train", 2),
        ("ppo_test_returns", "test", 3),
        ("TD3_Ant-v1_0", "train", 4),
    ]
    assert lab.sql(
        "select name, reward, env_step from evaluations join runs using (run_id) where step = 1 order by 2"
    ) == [
        ("dqn_scores", 1, None),
        ("TD3_Ant-v1_0", 4, None),
    ]
    assert lab.sql("select * from problems") == []


@pytest.mark.slow
def test_arrays_by_their_shapes(lab):
    save(lab.results / "seeds_rewards.npy", [[1, 0] * 4, [2, 0] * 4])
    save(lab.results / "tall_rewards.npy", np.ones((20, 2)))
    save(lab.results / "counted_rewards.npy", [range(8), [1, 0] * 4])
    save(lab.results / "ragged_rewards.npy", np.array([[1], [2, 3]], dtype=object))
    lab.ingest()
    assert lab.sql("select name, sum(reward) from episodes join runs using (run_id) group by 1 order by 1") == [
        ("seeds_rewards (seed_row=0)", 4),
        ("seeds_rewards (seed_row=1)", 8),
    ]
    assert lab.column("select run_count from leaderboard") == [2]
    assert lab.sql("select path, code from problems order by 1") == [
        ("counted_rewards.npy", "not_a_run"),
        ("ragged_rewards.npy", "pickle"),
        ("tall_rewards.npy", "not_a_run"),
    ]


@pytest.mark.slow
def test_downloads(lab):
    download(lab.results / "run-a-tag-Environment_Cumulative Reward.csv", [1, 2])
    download(lab.results / "run-a-tag-eval_mean_reward.csv", [3])
    download(lab.results / "run-a-tag-train_loss.csv", [9, 9])
    for number, name in enumerate(("b_reward", "ep_rew_mean/c", "d", "loss"), 4):
        download(lab.results / f"{name}.csv", [0, number])
    lab.ingest()
    assert lab.sql("select name, final_reward from run_summary order by 1") == [
        ("a", 2),
        ("b_reward", 4),
        ("c", 5),
        ("d", None),
    ]
    assert lab.sql("select step, reward, env_step from evaluations") == [(10, 3, None)]
    assert lab.column("select value from run_attributes where key = 'reward_candidates'") == ['["value"]']


def test_gym_statistics(lab):
    stats = {
        "timestamps": [START + 1, START + 2, START + 3],
        "episode_lengths": [5, 6, 7],
        "episode_rewards": [1, 2, 3],
    }
    name = "openaigym.episode_batch.0.1.stats.json"
    write(lab.results / "mixed" / name, stats | {"episode_types": list("tett")})
    write(lab.results / "videos" / name, stats | {"episode_rewards": [4, None, 6]})
    write(lab.results / "broken" / name, stats | {"episode_lengths": [5, 6]})
    lab.ingest(lab.results, TRAINERS / "gym-synthetic")
    assert lab.sql("select name, mode, environment, total_steps from runs order by 1") == [
        ("broken", "train", None, None),
        ("gym-synthetic", "train", "CartPole-v0", 198),
        ("mixed", "train", None, 12),
        ("videos", "test", None, None),
    ]
    assert lab.column("select reward from episodes where phase = 'test' order by 1") == [2, 4, 6, None]
    assert lab.column("select code from problems") == ["malformed"]
