"""One launch counts once when a tracker holds a copy of its log. All logs here are synthetic."""

import json
import shutil

import pytest

from helpers.events import EventFile
from helpers.results import START, assert_same_rows

pytestmark = pytest.mark.slow

TAG = "rollout/ep_rew_mean"
COUNTED = "select name, algorithm, environment, seed from runs where duplicate_of is null order by name"
GAINED = "select key, value from configs join runs using (run_id) where framework = 'sb3' order by all"


def curve(seed):
    return [(100 * step, seed + step * 1.1) for step in range(1, 13)]


def own_log(lab, name, points, start=START):
    events = EventFile(start)
    for step, value in points:
        events.scalar(TAG, step, value, start + step / 100)
        events.scalar("time/fps", step, 1000 + step, start + step / 100)
    events.write(lab.results / "runs" / name)


def tracked(lab, name, points, start=START, **settings):
    """Write the text files that W&B kept before 0.10."""
    folder = lab.results / "wandb" / f"run-20231114_221320-{name}"
    folder.mkdir(parents=True)
    rows = [
        {"_step": at, "_timestamp": start + step / 100, "global_step": step, TAG: value}
        for at, (step, value) in enumerate(points)
    ]
    (folder / "wandb-history.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "config.yaml").write_text(json.dumps({key: {"value": value} for key, value in settings.items()}))
    return folder


def test_the_run_that_counts_gains_the_trackers_settings_and_its_seeds_are_pooled(lab):
    for seed, name in enumerate(("abc", "xyz"), 1):
        own_log(lab, name, curve(seed))
        tracked(lab, name, curve(seed), algo="PPO", env_id="CartPole-v1", seed=seed, gamma=0.9)
    lab.ingest()
    assert lab.sql(COUNTED) == [("abc", "PPO", "CartPole-v1", 1), ("xyz", "PPO", "CartPole-v1", 2)]
    assert lab.sql(GAINED).count(("gamma", "0.9")) == 2
    assert lab.sql("select algorithm, run_count from leaderboard") == [("PPO", 2)]
    assert lab.invoke("verify").returncode == 0


@pytest.mark.parametrize("tracker_first", [False, True])
def test_the_order_of_ingests_and_later_growth_change_nothing(lab, tracker_first):
    steps = [lambda: own_log(lab, "abc", curve(1)[:9]), lambda: tracked(lab, "abc", curve(1), algo="PPO", gamma=0.9)]
    for step in [*(reversed(steps) if tracker_first else steps), lambda: own_log(lab, "abc", curve(1))]:
        step()
        lab.ingest()
    assert lab.sql(GAINED) == [("algo", "PPO"), ("gamma", "0.9")]
    assert_same_rows(lab.tables(), lab.fresh())


def test_what_was_gained_leaves_with_a_forgotten_copy(lab):
    own_log(lab, "abc", curve(1))
    folder = tracked(lab, "abc", curve(1), algo="PPO", seed=1, gamma=0.9)
    lab.ingest()
    shutil.rmtree(folder)
    lab.ingest()
    assert len(lab.sql(GAINED)) == 3
    assert (
        lab.invoke("forget", *lab.column("select run_id from runs where framework = 'wandb'"), "--yes").returncode == 0
    )
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_run_that_only_starts_alike_or_ran_on_another_day_is_no_copy(lab):
    own_log(lab, "abc", curve(1))
    tracked(lab, "later", curve(1), start=START + 86400, gamma=0.9)
    tracked(lab, "other", curve(1)[:8] + [(step, -value) for step, value in curve(1)[8:]], gamma=0.5)
    lab.ingest()
    assert lab.column("select count(duplicate_of) from runs") == [0]
    assert lab.sql(GAINED) == []


def test_a_trainer_that_keeps_only_evaluations_counts_once_with_its_trackers_curve(lab):
    rounds = curve(1)[::3]
    folder = lab.results / "logs/dog-run/1/default"
    folder.mkdir(parents=True)
    (folder / "eval.csv").write_text("step,episode_reward\n" + "".join(f"{step}.0,{value}\n" for step, value in rounds))
    rows = [{"_step": step, "train/episode_reward": value / 2} for step, value in curve(1)]
    rows += [{"_step": step, "eval/episode_reward": value} for step, value in rounds]
    history = tracked(lab, "abc", [], task="dog-run", seed=1, simnorm_dim=8, num_elites=64) / "wandb-history.jsonl"
    lines = (
        json.dumps(row | {"_timestamp": START + row["_step"]}) for row in sorted(rows, key=lambda row: row["_step"])
    )
    history.write_text("".join(f"{line}\n" for line in lines))
    lab.ingest()
    assert lab.column("select framework from runs order by 1") == ["tdmpc2", "wandb"]
    assert lab.sql("select algorithm, environment, run_count from leaderboard") == [("TD-MPC2", "dog-run", 1)]
    assert lab.column("select distinct algorithm from reward_vs_steps") == ["TD-MPC2"]
