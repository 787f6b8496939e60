"""Which reward, settings and model an ML-Agents run is shown with. One ingest serves all tests."""

import pytest

from helpers.events import START
from helpers.ml_agents import REWARD, launch, saves, trainer, write_exit, write_run
from helpers.results import Lab

GROUP = "Environment/Group Cumulative Reward"
ELO = "Self-play/ELO"
STEPS = (1000, 2000, 3000)
SELF_PLAY = trainer(self_play={"window": 10, "initial_elo": 1200.0})


def curve(*values):
    return dict(zip(STEPS, values, strict=True))


def models(folder, *steps):
    (folder / "Ball").mkdir(parents=True, exist_ok=True)
    for step in steps:
        (folder / f"Ball/Ball-{step}.onnx").write_bytes(b"weights")


def finish(folder, start, settings, *rewards, elo=None, **options):
    """Write the exit files, listing a model just before each summary."""
    listed = [(step - 10, reward, start + 50) for step, reward in curve(*rewards).items()]
    write_exit(
        folder, {"Ball": settings}, {"Ball": saves("Ball", *listed) | {"elo": elo}}, (start - 5, start + 60), **options
    )


def teams_and_self_play(root):
    poca = trainer(trainer_type="poca")
    for name, start, group in (("team", START, curve(1, 7, 4)), ("no-team", START + 100, curve(0, 0, 0))):
        launch(curve(0.5, 0.25, 0.125), start, poca).scalars(GROUP, group).write(root / name / "Ball")
        finish(root / name, start, poca, 0.5, 0.25, 0.125)

    launch(curve(9, 0, -1), START + 200, SELF_PLAY).scalars(ELO, curve(1200, 1300, 1250)).write(root / "duel/Ball")
    finish(root / "duel", START + 200, SELF_PLAY, 9, 0, -1)
    launch(curve(8, 0, -1), START + 300, SELF_PLAY).write(root / "unrated/Ball")
    finish(root / "unrated", START + 300, SELF_PLAY, 8, 0, -1, elo=1200.0)
    status = saves("Ball", (500, 7.5, START + 350), (900, 0, START + 360)) | {"elo": 1400}
    write_exit(root / "no-events", {"Ball": SELF_PLAY}, {"Ball": status})
    launch({1000: 0}, START + 400, SELF_PLAY).scalars(ELO, {1000: 1500}).write(root / "switched-off/Ball")
    launch({2000: 2, 3000: 3}, START + 500).write(root / "switched-off/Ball")
    finish(root / "switched-off", START + 500, trainer(), 0, 2, 3, flags={"resume": True})


def unlisted_models(root):
    launch(curve(1, 6, 2), START + 600).write(root / "unlisted/Ball")
    status = {"Ball": saves("Ball", (3010, 2.5, START + 650))}
    write_exit(root / "unlisted", {"Ball": trainer()}, status, (START + 595, START + 660))
    models(root / "unlisted", 990, 1990, 3010, 9000)
    launch({1000: 5}, START + 700).write(root / "far/Ball")
    models(root / "far", 0, 50_000, 60_000)
    write_exit(root / "models-only", {"Ball": trainer(), "Other": trainer()})
    models(root / "models-only", 177)
    write_run(root / "stale", start=START + 800)
    launch({4000: 8}, START + 2000).write(root / "stale/Ball")
    models(root / "stale", 4020)


def forced(root):
    finish(root / "forced-clean", START + 2500, trainer(), 50, 60, 70)
    launch(curve(1, 2, 3), START + 2800).write(root / "forced-clean/Ball")
    models(root / "forced-clean", 2000)
    faster = trainer(hyperparameters={"learning_rate": 0.5})
    for name, start, rewards in (("forced", START + 3000, {1000: 9}), ("forced-at-once", START + 4000, {})):
        launch(curve(1, 2, 3), start).write(root / name / "Ball")
        launch(rewards, start + 500, faster).write(root / name / "Ball")
        write_exit(root / name, {"Ball": faster}, {"Ball": saves("Ball", (900, 9, start + 550))})
        (root / name / "run_logs/timers.json").unlink()
        models(root / name, 900)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("project"))
    for write in (teams_and_self_play, unlisted_models, forced):
        write(lab.results)
    lab.ingest()
    return lab


def test_each_runs_best_model(project):
    best = {
        name: rest for name, *rest in project.sql("select name, step, score, score_kind, caveat from best_checkpoints")
    }
    assert best == {
        "team": [1990, 7, "curve", None],
        "no-team": [990, 0.5, "mean", None],
        "duel": [1990, 1300, "elo", "ELO compares only within a run"],
        "unrated": [990, 8, "mean", "self-play with no ELO: reward depends on the opponent"],
        "no-events": [900, 1400, "elo", "no score for 1 of 2 models; ELO compares only within a run"],
        "switched-off": [2990, 3, "mean", None],
        "unlisted": [1990, 6, "curve", None],
        "far": [60_000, None, None, "no model has a score, so this is the latest"],
        "models-only": [177, None, None, "no model has a score, so this is the latest"],
        "stale": [4020, 8, "curve", "the status file is stale"],
        "forced-clean": [2000, 2, "curve", "the status file is stale"],
        "forced": [900, 9, "mean", "from an attempt that does not count"],
        "forced-at-once": [900, 9, "mean", "from an attempt that does not count"],
    }


def test_a_team_is_scored_by_the_group_reward_if_it_has_one(project):
    query = (
        "select name, reward_tag, final_reward from runs join run_summary using (run_id, name) where name like '%team'"
    )
    assert sorted(project.sql(query)) == [("no-team", REWARD, 0.125), ("team", GROUP, 4)]


def test_a_model_has_its_size_and_only_the_reward_that_was_logged(project):
    query = "select step, reward, bytes, superseded from checkpoints join runs using (run_id) where name = 'unlisted'"
    assert sorted(project.sql(query)) == [
        (990, None, 7, False),
        (1990, None, 7, False),
        (3010, 2.5, 7, False),
        (9000, None, 7, True),
    ]


def test_a_models_step_shows_how_far_the_run_got(project):
    steps = dict(project.sql("select name, total_steps from runs"))
    assert [steps[name] for name in ("models-only", "stale", "unlisted", "forced")] == [177, 4020, 3010, 3000]


def test_reward_and_settings_come_from_one_attempt(project):
    query = """select final_reward, value_number from run_summary join configs using (run_id)
               where name like 'forced%' and parameter = 'learning_rate'"""
    assert project.sql(query) == [(3, 0.0003)] * 3


def test_a_default_counts_only_beside_another_value(lab):
    write_run(lab.results / "one")
    write_run(lab.results / "four", start=START + 1000, env={"num_envs": 4})
    lab.ingest()
    effects = "select key, value from hyperparameter_effects"
    assert lab.sql(effects) == [("env_settings.num_envs", "1"), ("env_settings.num_envs", "4")]
