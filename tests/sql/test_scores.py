"""scores, the names of methods, and the leaderboard and the curves with the same choices."""

import duckdb
import pytest
from pytest import approx

pytestmark = pytest.mark.slow


def line(rows, run_id, last, slope=1, every=10, **run):
    """Add a run whose reward is its step times the slope."""
    rows.run(run_id, total_steps=last, **run)
    steps = range(every, last + 1, every)
    rows.episodes(run_id, [slope * step for step in steps], steps)


def scores(rows, arguments=""):
    query = f"select name, score, left_out from scores({arguments})"
    return {name: left_out if score is None else score for name, score, left_out in rows.all(query)}


def methods(rows, group_by="variant"):
    return dict(rows.all(f"select run_id, method from scores(group_by := '{group_by}')"))


def test_the_last_tenth_of_a_curve_a_metric_or_a_budget(rows):
    line(rows, "long", 400)
    line(rows, "nearly", 180, seed=1)
    line(rows, "short", 170, seed=2)
    rows.add("evaluations", run_id="long", env_step=[100, 200, 380, 400], reward=[1, 2, 3, 5])
    rows.add("metrics", run_id="nearly", tag="elo", step=[10, 95, 100], step_unit="env_step", value=[0, 7, 9])
    assert scores(rows) == {"long": 385, "nearly": 175, "short": 165}
    assert scores(rows, "budget := 200") == {"long": 195, "nearly": 180, "short": "under nine tenths of the budget"}
    none = "no evaluation reward logged"
    assert scores(rows, "phase := 'eval'") == {"long": 4, "nearly": none, "short": none}
    assert scores(rows, "phase := 'eval', budget := 200, run_ids := ['long']") == {"long": 2}
    assert scores(rows, "metric := 'elo', run_ids := ['long', 'nearly']") == {"long": "no elo logged", "nearly": 8}
    board = rows.one("from leaderboard_by(budget := 200)")
    assert (board["reward_mean"], board["caveat"]) == (187.5, "leaves out short: no score at the budget")


def test_a_sparse_curve_is_read_between_its_points_and_says_so(rows):
    line(rows, "sparse", 300, every=100)
    line(rows, "late", 600, every=300, config_id=None)
    assert scores(rows, "budget := 160") == {"sparse": approx(152), "late": "no point within the budget"}
    assert "interpolated" in rows.one("from leaderboard_by(budget := 160)")["caveat"]


def test_a_run_that_has_barely_begun_sets_no_common_budget_unless_it_is_alone(rows):
    line(rows, "a", 200)
    for run_id, environment in (("new", "Cart"), ("alone", "Other")):
        rows.run(run_id, algorithm="DQN", environment=environment, status="running")
        rows.episodes(run_id, [1, 2], [5, 10])
    assert scores(rows, "budget := 'common'") == {"a": 195, "new": "under nine tenths of the budget", "alone": 2}
    ends = rows.all("select environment, max(x) from reward_vs(budget := 'common') group by all order by all")
    assert ends == [("Cart", 200), ("Other", 10)]


def test_a_common_budget_is_each_environments_shortest_run_that_counts(rows):
    line(rows, "a", 200)
    line(rows, "aborted", 30, status="stopped")
    line(rows, "b", 100, slope=2, algorithm="DQN")
    line(rows, "c", 300, environment="Other")
    aborted = "under half the steps of its finished repeats"
    assert scores(rows, "budget := 'common'") == {"a": 100, "aborted": aborted, "b": 200, "c": 290}
    assert scores(rows, "budget := 'common', run_ids := ['a']") == {"a": 195}
    ends = rows.all("select environment, max(x) from reward_vs(budget := 'common') group by all order by all")
    assert ends == [("Cart", 100), ("Other", 300)]
    assert not any(
        "budgets" in caveat for caveat in rows.column("select caveat from leaderboard_by(budget := 'common')")
    )


def test_a_budget_never_mixes_units(rows):
    line(rows, "stepped", 100)
    rows.run("counted", config_id=None)
    rows.episodes("counted", range(1, 201))
    assert scores(rows, "budget := 100") == {"stepped": 100, "counted": "no steps in the unit of the budget"}
    assert rows.all("select score, unit from scores(budget := 100, run_ids := ['counted'])") == [(95.5, "episode")]


@pytest.mark.parametrize(
    "wrong", ["budget := 0", "budget := 'most'", "phase := 'x'", "metric := 'x'", "group_by := 'x'"]
)
def test_a_wrong_argument_is_an_error(rows, wrong):
    with pytest.raises(duckdb.InvalidInputException, match=f"{wrong.split()[0]} must be"):
        rows.all(f"select count(*) from scores({wrong}) where score > 0")


def test_the_views_are_the_macros_with_their_defaults(rows):
    line(rows, "a", 200, settings={"lr": 1})
    line(rows, "aborted", 30, settings={"lr": 1}, status="stopped")
    line(rows, "b", 100, settings={"lr": 2})
    line(rows, "barely", 10, slope=99, settings={"lr": 3}, status="stopped")
    rows.run("evaluated", algorithm=None, environment=None)
    rows.add("evaluations", run_id="evaluated", step=[1, 2], reward=[1, 2])
    rows.run("empty")
    assert rows.all("select * exclude (method) from leaderboard_by()") == rows.all("from leaderboard")
    curves = "select variant, {}, reward_mean, caveat from {}"
    assert rows.all(curves.format("x", "reward_vs()")) == rows.all(curves.format("step", "reward_vs_steps"))


def test_a_method_has_one_name_in_every_environment(rows):
    for task, tuned in (("Ant-v4", 1), ("Hopper-v4", 2), ("Swimmer-v4", 3)):
        for clip in (0.2, 0.1) if task != "Swimmer-v4" else (0.2,):
            settings = {"env": task, "lr": tuned, "clip": clip, "title": f"{task}_clipped_at_{clip}"}
            rows.scored(f"{task} {clip}", 1, environment=task, settings=settings)
        rows.scored(f"{task} sac", 1, environment=task, algorithm="SAC", settings={"env": task, "lr": tuned})
    by_ending = {(run_id.split()[1], method) for run_id, method in methods(rows).items()}
    assert by_ending == {("0.2", "PPO clip=0.2"), ("0.1", "PPO clip=0.1"), ("sac", "SAC")}
    assert rows.all("select method from scores(run_ids := ['Ant-v4 0.1'])") == [("PPO clip=0.1",)]


def test_methods_from_names_labels_and_trainers(rows):
    for task in ("Ant-v4", "Hopper-v4"):
        for name in (f"runs/td3_{task}", f"runs/{task}_td3_no_delay"):
            rows.scored(name, 1, environment=task, algorithm="TD3", config_id=None)
            rows.add("run_attributes", run_id=name, kind="name", key="experiment", value=name)
    rows.scored("mine", 1, labels={"variant": "Ours", "team": "red"}, algorithm="SAC")
    rows.scored("zoo", 1, labels={"team": "red"})
    rows.scored("clean", 1, framework="cleanrl", settings={"lr": 1}, labels={"team": "blue"})
    assert sorted(set(methods(rows).values())) == ["Ours", "PPO cleanrl", "PPO sb3", "td3", "td3_no_delay"]
    teams = methods(rows, "team")
    assert [teams[run_id] for run_id in ("mine", "zoo", "clean")] == ["SAC red", "PPO red", "blue"]


def test_a_methods_path_keeps_only_what_tells_it_apart(rows):
    for name in ("work/old/runs/dqn", "work/new/runs/dqn"):
        rows.scored(name, 1, algorithm="DQN", config_id=None)
        rows.add("run_attributes", run_id=name, kind="name", key="experiment", value=name)
    assert sorted(methods(rows).values()) == ["new/runs/dqn", "old/runs/dqn"]


def test_a_methods_path_drops_the_environment_and_the_folders_that_repeat(rows):
    for name in ("mine/SAC/SAC-Ant-v2/SAC-Ant-v2", "theirs/SAC/SAC-Ant-v2/SAC-Ant-v2"):
        rows.scored(name, 1, algorithm="SAC", environment="Ant-v2", config_id=None)
        rows.add("run_attributes", run_id=name, kind="name", key="experiment", value=name)
    assert sorted(methods(rows).values()) == ["mine/SAC", "theirs/SAC"]


def test_grouping_by_run_and_by_config(rows):
    for run_id, name, rate in (("1", "Test", 1), ("2", "Test", 1), ("3", "Other", 2)):
        rows.scored(run_id, 1, name=name, path=f"{run_id}/{name}", framework="ml-agents", settings={"lr": rate})
    assert methods(rows, "run") == {"1": "1/Test", "2": "2/Test", "3": "Other"}
    assert methods(rows, "config") == {"1": "PPO lr=1", "2": "PPO lr=1", "3": "PPO lr=2"}
    curves = rows.all("select method, run_count from reward_vs(group_by := 'config') order by all")
    assert curves == [("PPO lr=1", 2), ("PPO lr=2", 1)]


def test_smoothing_is_done_in_each_run_before_the_band(rows):
    for run_id, rewards in (("a", [0, 6, 0, 6]), ("b", [6, 0, 6, 0])):
        rows.run(run_id)
        rows.episodes(run_id, rewards, [1, 2, 3, 4])
    curve = "internal.group_curves('variant', 'steps', 'train', null, null, null, null, smooth := 3)"
    assert rows.all(f"select lowest, highest from {curve}") == [(3, 3), (2, 4), (2, 4), (3, 3)]
