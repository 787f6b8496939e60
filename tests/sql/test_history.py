"""run_history, and the settings that a run has not written, worked by hand."""

import pytest

from runlake.report.runs.details import details_of


def started(day):
    return f"2026-01-{day:02} 00:00:00+00"


@pytest.mark.slow
def test_each_run_is_beside_the_one_before_at_a_common_step(rows):
    rows.run("z", {"net.lr": 0.1, "play": None}, started_at=started(1), seed=1)
    rows.episodes("z", [1, 2, 4, 50], [100, 190, 200, 400])
    rows.run("y", {"net.lr": 0.2, "play.window": 5, "play.swap": 2}, started_at=started(2), seed=1)
    rows.episodes("y", [5, 7], [100, 200])
    rows.run("x", {"net.lr": 0.2, "play.window": 5, "play.swap": 2}, started_at=started(3), seed=2)
    rows.run("w", started_at=started(4))
    rows.run("copy", started_at=started(2), duplicate_of="y")
    rows.scored("other", 9, environment="Other", started_at=started(2))
    assert rows.all("select run_id, previous_run_id, changes, at_step, score, previous_score from run_history") == [
        ("z", None, None, 400, 50, None),
        ("y", "z", "lr 0.1 → 0.2; play added", 200, 7, 3),
        ("x", "y", "no setting changed but the seed", None, None, None),
        ("w", "x", "settings not recorded", None, None, None),
        ("other", None, None, 100, 9, None),
    ]
    assert rows.column("select previous_run_id from internal.history_of(['z', 'x']) order by position") == [None, "z"]
    [unusual] = details_of(rows.connection, "z", bins=10).unusual_settings
    assert list(unusual.values()) == ["net.lr", "0.1", "0.2", 2, 2]


def test_self_play_is_compared_by_elo_and_never_with_reward(rows):
    for day, (run_id, ratings) in enumerate({"a": [1200, 1300, 1900], "b": [1200, 1250]}.items(), 1):
        rows.scored(run_id, 0, settings={"lr": 1}, started_at=started(day))
        rows.add("run_attributes", run_id=run_id, kind="self_play", key="enabled", value="true")
        steps = [100, 200, 300][: len(ratings)]
        rows.add("metrics", run_id=run_id, tag="Self-play/ELO", step=steps, step_unit="env_step", value=ratings)
    rows.scored("c", 1, settings={"lr": 1}, started_at=started(3), parent_run_id="b")
    assert rows.all("select changes, score_kind, at_step, score, previous_score from run_history offset 1") == [
        ("no setting changed", "elo", 200, 1250, 1300),
        ("starts from b, not scratch", "reward", 100, 1, None),
    ]


def test_what_a_live_or_killed_run_has_not_written_is_no_difference(rows):
    on_exit = {"env_settings.num_envs": 4, "checkpoint_settings.run_id": "done"}
    rows.run("done", {"net.lr": 1, "net.memory": 8} | on_exit, framework="ml-agents", started_at=started(1))
    rows.run("killed", {"net.lr": 1, "net.memory": 8}, framework="ml-agents", status="stopped", started_at=started(2))
    rows.run("live", {"net.lr": 2}, framework="ml-agents", status="running", started_at=started(3))
    assert rows.column("select key from config_diff('done', 'live')") == ["net.lr", "net.memory"]
    assert len(rows.all("from config_diff('live', 'done', incidental := true)")) == 4
    assert rows.column("select changes from run_history where run_id = 'killed'") == ["no setting changed"]
