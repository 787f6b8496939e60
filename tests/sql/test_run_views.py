"""The views with a row for each run, on rows worked out by hand."""

from math import inf, nan

import duckdb
import pytest
from pytest import approx


def test_a_curve_comes_from_the_finest_source_alone(rows):
    rows.run("episodes")
    rows.episodes("episodes", [1, nan, None, 4, 99], [10, 20, 30, 40, 50], superseded=[False] * 4 + [True])
    rows.run("means", reward_tag="r", started_at="2024-01-01 00:00:00+00")
    logged = {"run_id": "means", "step_unit": "env_step", "logged_at": "2024-01-01 00:01:30+00"}
    rows.add("metrics", tag=["r", "loss", "r"], step=[5, 5, 6], value=[2, 99, inf], **logged)
    rows.add("metrics", tag="r", step=7, value=99, superseded=True, **logged)
    rows.run("updates", reward_tag="r")
    rows.add("metrics", run_id="updates", tag="r", step=3, step_unit="update", value=6)
    rows.run("saves")
    rows.add("checkpoints", run_id=["episodes", "means", "saves"], step=8, env_step=8, reward=7)
    rows.add("checkpoints", run_id="saves", step=9, env_step=9, reward=[None, 99], superseded=[False, True])
    rows.add("evaluations", run_id="episodes", env_step=[15, 25], reward=[3, 99], best_only=[False, True])
    rows.run("test", mode="test")
    rows.episodes("test", [5], phase="test")
    assert rows.all("select name, phase, env_step, step, reward, reward_kind from reward_curves order by 1, 3") == [
        ("episodes", "train", 10, None, 1, "episode"),
        ("episodes", "eval", 15, None, 3, "evaluation"),
        ("episodes", "train", 40, None, 4, "episode"),
        ("means", "train", 5, 5, 2, "mean"),
        ("saves", "train", 8, 8, 7, "checkpoint"),
        ("test", "eval", None, None, 5, "episode"),
        ("updates", "train", None, 3, 6, "mean"),
    ]
    assert rows.column("select elapsed_seconds from reward_curves where name = 'means'") == [90]


def test_final_reward_is_the_last_tenth_of_steps_else_of_episodes(rows):
    rows.run("steps")
    rows.episodes("steps", [500, 70, 1, nan, 2, 9], [100, 900, 901, 950, 990, 1000])
    rows.add("evaluations", run_id="steps", env_step=5000, reward=999)
    rows.run("episodes")
    rows.episodes("episodes", [0] * 17 + [100, 3, 6], [10, 20] + [None] * 18)
    rows.run("updates", reward_tag="r")
    rows.add("metrics", run_id="updates", tag="r", step=[0, 1, 20], step_unit="update", value=[9, 8, 5])
    rows.run("evaluated")
    rows.add("evaluations", run_id="evaluated", env_step=[0, 50], reward=[8, 2])
    rows.add("checkpoints", run_id="evaluated", env_step=0, reward=8, reward_kind="evaluation")
    rows.run("test", mode="test")
    rows.episodes("test", [1, 2, 6], phase="test")
    rows.run("nothing")
    rows.episodes("nothing", [nan])
    query = "select name, final_reward, final_reward_basis, best_reward, reward_kind, point_count from run_summary"
    assert sorted(rows.all(query)) == [
        ("episodes", 4.5, "episodes", 100, "episode", 20),
        ("evaluated", 2, "steps", 8, "evaluation", 2),
        ("nothing", None, None, None, None, 0),
        ("steps", 4, "steps", 500, "episode", 5),
        ("test", 6, "episodes", 6, "episode", 3),
        ("updates", 5, "logged steps", 9, "mean", 3),
    ]
    assert rows.column("select mean_reward from run_summary where run_id = 'test'") == [3]


def test_best_checkpoint_takes_the_later_of_a_tie_and_never_nan(rows):
    rows.run("a")
    rows.add("checkpoints", run_id="a", step=[1, 2, 3, 4, 5, 6], reward=[7, 7, 2, nan, None, 99], path=list("uvwxyz"),
             superseded=[False] * 5 + [True], file_exists=True)  # fmt: skip
    rows.run("gone", source_state="missing")
    rows.add("checkpoints", run_id="gone", step=1, reward=-3, path="p", file_exists=True)
    rows.run("unscored")
    rows.add("checkpoints", run_id="unscored", step=1, reward=nan)
    assert sorted(rows.all("select run_id, step, score, last_reward, path, file_exists from best_checkpoints")) == [
        ("a", 2, 7, 2, "v", True),
        ("gone", 1, -3, -3, "p", False),
        ("unscored", 1, None, None, None, None),
    ]


def test_steps_to_reward_ignores_a_lucky_episode(rows):
    rows.run("slow")
    rows.episodes("slow", [100, 0, 0, 9, nan, 10, 11, 0], range(10, 90, 10))
    rows.run("never")
    rows.episodes("never", [100, 100], [1, 2])
    rows.run("means", reward_tag="r")
    rows.add("metrics", run_id="means", tag="r", step=[30, 10, 20], step_unit="env_step", value=[50, 1, 40])
    rows.run("empty")
    query = "select name, reached, env_step, smoothing from steps_to_reward(?, episode_window := 3) order by 1"
    assert rows.all(query, 34) == [
        ("empty", False, None, None),
        ("means", True, 20, "as logged"),
        ("never", False, None, "mean of the last 3 episodes"),
        ("slow", False, None, "mean of the last 3 episodes"),
    ]
    rows.all("delete from episodes where run_id = 'slow' and episode = 1")
    assert rows.all(query, 10)[-1][:3] == ("slow", True, 70)
    with pytest.raises(duckdb.Error, match="episode_window must be"):
        rows.all("from steps_to_reward(1, episode_window := 0) where reached")


def test_health_names_each_fault_and_no_healthy_run(rows):
    curves = {
        "learns": list(range(100)),
        "noisy": [(17 * i * i) % 31 for i in range(100)],
        "dips": list(range(90)) + [70] * 10,
        "falls": list(range(90)) + [5] * 10,
        "flat": [3] * 100,
    }
    for name, rewards in curves.items():
        rows.run(name)
        rows.episodes(name, rewards, range(1, 101))
    rows.run("silent")
    rows.scored("short", 1, steps=1000, status="stopped", total_steps=1000, step_budget=5000)
    rows.run("stepless")
    rows.episodes("stepless", [1])
    for name in ("diverged", "again", "stale", "pruned"):
        rows.scored(name, 1)
    rows.add("metrics", run_id="diverged", tag="loss", value=[nan, inf, 1])
    rows.add("metrics", run_id="again", tag="loss", value=nan, launch=[2, 10], superseded=True)
    rows.add("problems", run_id=["stale", "learns"], code=["stale_status", "other"], message="is old")
    rows.add("checkpoints", run_id="pruned", step=[1, 2], reward=[2, 1], path="m.onnx", file_exists=[False, True])
    assert sorted(rows.all("select name, finding, detail from run_health")) == [
        ("again", "restarted", "launched 10 times; superseded rows are from launch 2, 10"),
        ("diverged", "nan", "NaN or infinity in loss (2 points)"),
        ("falls", "collapse", "reward rose from 0 to 84.5, then fell to 5"),
        ("flat", "constant_reward", "all 100 rewards are 3"),
        ("pruned", "best_checkpoint_missing", "the best checkpoint (step 1) has no file: m.onnx"),
        ("short", "stopped_early", "stopped at 1,000 of 5,000 steps"),
        ("silent", "no_reward", "no finite reward was logged"),
        ("stale", "stale_status", "is old"),
        ("stepless", "no_step_counts", "its rewards have no environment steps, so it is left out of reward_vs_steps"),
    ]


def test_config_diff_tells_absent_from_null_and_hides_seeds(rows):
    rows.run("id-a", {"lr": 0.1, "steps": 1e5, "clip": None, "both": None, "word": "null"}, name="first")
    rows.run("id-b", {"lr": 0.2, "steps": 100000, "both": None, "word": None, "new": "x"}, name="second")
    rows.setting("id-a", "seed", 1, incidental=True)
    rows.setting("id-b", "seed", 2, incidental=True)
    assert rows.all("select key, value_a, value_b, type_a, type_b from config_diff('first', 'id-b')") == [
        ("clip", "null", None, "null", "absent"),
        ("lr", "0.1", "0.2", "float", "float"),
        ("new", None, "x", "absent", "text"),
        ("word", "null", "null", "text", "null"),
    ]
    assert "seed" in rows.column("select key from config_diff('first', 'second', incidental := true)")
    assert rows.all("from config_diff('first', 'id-a')") == []


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("'a', 'nobody'", "no run has .* nobody"),
        ("'nobody', 'a'", "no run has"),
        ("'twin', 'a'", "2 runs are called twin"),
    ],
)
def test_config_diff_refuses_to_guess_a_run(rows, pair, message):
    rows.run("a", name="twin")
    rows.run("b", name="twin")
    with pytest.raises(duckdb.Error, match=message):
        rows.all(f"from config_diff({pair})")


def test_iqm(rows):
    lists = ["[100, 0, 10, 2, 1]", "[0, 1, 100]", "[1, null, 'nan'::double, 3]", "[]", "null"]
    assert rows.all("select " + ", ".join(f"iqm({text})" for text in lists)) == [
        (approx(13 / 3), approx(101 / 3), 2, None, None)
    ]


def test_a_checkpoint_is_scored_by_the_ten_episodes_before_it_unless_another_was_evaluated(rows):
    for run_id, evaluated in (("plain", None), ("evaluated", -5)):
        rows.run(run_id)
        rows.episodes(run_id, [0] * 9 + [50] + [8] * 10, range(10, 210, 10))
        rows.add("checkpoints", run_id=run_id, step=[100, 200, 900], env_step=[100, 200, 900],
                 reward=[evaluated, None, None], reward_kind=[evaluated and "evaluation", None, None])  # fmt: skip
    assert rows.all("select run_id, step, score, score_kind, caveat from best_checkpoints order by run_id") == [
        ("evaluated", 100, -5, "evaluation", "no score for 1 of 3 models"),
        ("plain", 200, 8, "curve", "no score for 1 of 3 models"),
    ]


def test_a_model_is_called_the_latest_only_if_something_says_so(rows):
    for run_id, is_final in (("unordered", False), ("ended", True)):
        rows.run(run_id)
        rows.add("checkpoints", run_id=run_id, path=["a.pt", "b.pt"], is_final=[False, is_final], file_exists=True)
    assert rows.all("select path, caveat from best_checkpoints order by run_id") == [
        ("b.pt", "no model has a score, so this is the latest"),
        ("a.pt", "nothing says which of 2 models is best or latest, so this is the first by path"),
    ]
