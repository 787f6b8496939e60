"""rsl_rl, rl_games and skrl: the real trainers' folders, and synthetic ones for what those do not show."""

import shutil

import pytest
import yaml

from helpers.events import START, EventFile
from helpers.lake import TRAINERS
from helpers.results import Lab, assert_same_rows
from runlake.readers import read_folder
from runlake.transforms import readers

NAMES = ("rsl-rl", "rl-games", "skrl")


def params(folder, agent, env):
    (folder / "params").mkdir(parents=True, exist_ok=True)
    (folder / "params/agent.yaml").write_text(yaml.dump(agent))
    (folder / "params/env.yaml").write_text(yaml.dump(env))


def rsl_rl(folder, first=0, count=20, hour=0, size=100, rewarded_from=0, env=None, **agent):
    """Write a run whose reward is its iteration plus the hour. It has settings if `env` is given."""
    events = EventFile(START + 3600 * hour)
    for step in range(first, first + count):
        seconds = 0.7 + step / 100
        events.scalar("Perf/total_fps", step, int(size / seconds)).scalar("Perf/learning_time", step, 0.5)
        events.scalar("Perf/collection time", step, seconds - 0.5).scalar("Loss/surrogate", step, 0)
        if step >= rewarded_from:
            events.scalar("Train/mean_reward", step, step + hour).scalar("Train/mean_reward/time", 5000 + step, step)
    events.write(folder)
    if env is not None:
        own = {"seed": 1, "num_steps_per_env": 10, "max_iterations": 20, "experiment_name": "walk", "load_run": ".*"}
        params(folder, own | {"resume": first > 0} | agent, {"scene": {"num_envs": 10}} | env)
    return folder


def rl_games(folder, epochs, means=None, hour=0, saves=(), **settings):
    """Write a run of Isaac Gym with 100 steps an epoch, and leave its last record cut as the trainer does."""
    events = EventFile(START + 3600 * hour)
    for epoch in epochs:
        step, mean = (epoch - 1) * 100, (means or {}).get(epoch, epoch)
        events.scalar("performance/step_fps", step, 1).scalar("info/epochs", step, epoch)
        events.scalar("rewards/step", step, mean).scalar("rewards/iter", epoch, mean).scalar("rewards/time", 1, mean)
    path = events.scalar("performance/step_fps", 0, 1).write(folder / "summaries")
    path.write_bytes(path.read_bytes()[:-9])
    config = {"tau": 0.95, "max_epochs": "${resolve_default:20,${....max_iterations}}", "save_best_after": 5}
    train = {"seed": "${...seed}", "load_path": "${...checkpoint}", "algo": {"name": "a2c_continuous"}}
    values = {"seed": 3, "checkpoint": "", "task": {"name": "Ant"}, "train": {"params": train | {"config": config}}}
    (folder / "config.yaml").write_text(yaml.dump(values | settings))
    (folder / "nn").mkdir(exist_ok=True)
    for name in saves:
        (folder / "nn" / name).touch()
    return folder


def only_run(folder):
    [found] = read_folder(folder).runs
    return found.run


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("real"))
    for name in NAMES:
        shutil.copytree(TRAINERS / name, lab.results / name)
    lab.ingest()
    return lab


@pytest.mark.slow
def test_the_real_trainers_give_their_facts_and_steps(real):
    facts = "framework, algorithm, environment, seed, status, total_steps, step_budget, inferred"
    assert real.sql(f"select {facts} from runs where part_of is null order by 1") == [
        ("rl-games", "PPO", "pole", 7, "finished", 8 * 32 * 4, 8 * 32 * 4, "environment"),
        ("rsl-rl", "PPO", "reach", 7, "finished", 12 * 8 * 4, 12 * 8 * 4, "environment"),
        ("skrl", "PPO", "pole", 7, "finished", 180 * 4, 200 * 4, "environment"),
    ]
    assert real.sql("from problems") == []
    assert real.column("select count(distinct (environment, variant)) from reward_vs_steps") == [3]


def test_a_real_resume_that_names_no_parent_is_one_curve(real):
    curve = "select env_step from reward_curves where name = '2026-01-01_11-00-00' order by 1"
    assert real.column(curve) == list(range(32, 385, 32))
    assert real.sql("select run_count, caveat like '%warm%' from leaderboard where environment = 'reach'") == [
        (1, False)
    ]


def test_tags_keep_their_own_units(real):
    units = dict(real.sql("select distinct tag, step_unit from metrics where tag ilike '%reward%'"))
    assert [units[f"rewards/{axis}"] for axis in ("step", "iter", "time")] == ["env_step", "epoch", "second"]
    assert (units["Training/mean_reward"], units["Training/mean_reward/time"]) == ("iteration", "second")
    assert units["Reward / Total reward (mean)"] == "batch_step"


def test_tau_is_the_gae_lambda_in_rl_games(real):
    assert real.sql("select parameter, value_number from configs where key like '%.tau'") == [("gae_lambda", 0.95)]


def test_without_settings_the_speed_gives_an_estimate_of_the_steps(tmp_path):
    run = only_run(rsl_rl(tmp_path / "go2/Jun27_14-32-58_", size=98304))
    assert (run.total_steps, run.total_steps_estimated, run.status) == (20 * 98304, True, "unknown")
    assert (run.environment, run.algorithm, run.inferred) == ("go2", "PPO", {"environment", "algorithm", "step_size"})


@pytest.mark.parametrize(("size", "steps", "estimated"), [(100, 2000, False), (400, 8000, True)])
def test_the_speed_overrules_the_settings_only_where_it_shows_several_gpus(tmp_path, size, steps, estimated):
    run = only_run(rsl_rl(tmp_path, size=size, env={}))
    assert (run.total_steps, run.total_steps_estimated, run.status) == (steps, estimated, "finished")


def test_a_launch_that_logged_nothing_is_known_by_its_settings(tmp_path):
    run = only_run(rsl_rl(tmp_path, count=0, env={}, algorithm={"class_name": "my.algorithms:MirrorPPO"}))
    assert (run.seed, run.environment, run.algorithm) == (1, "walk", "MirrorPPO")


@pytest.mark.slow
def test_seeds_pool_across_machines_and_other_weights_get_a_caveat(lab):
    def env(home, **weights):
        rewards = {term: {"weight": weight} for term, weight in weights.items()}
        asset = {"usd_path": f"{home}/Go2/go2.usd"}
        return {"log_dir": f"/logs/{len(home)}", "robot": asset, "goal_visualizer_cfg": asset, "rewards": rewards}

    rsl_rl(lab.results / "a", env=env("omniverse://planted-host", alive=1, slip=0), wandb_entity="planted-account")
    rsl_rl(lab.results / "b", hour=1, env=env("/data", alive=1, slip=0), seed=2)
    rsl_rl(lab.results / "empty", count=0, env=env("/data", alive=9))
    lab.ingest()
    assert lab.sql("select run_count, caveat from leaderboard") == [(2, None)]
    assert lab.column("select key from configs where value like '%planted%'") == []
    rsl_rl(lab.results / "c", hour=2, env=env("/data", alive=2, slip=-1))
    lab.ingest()
    for view in ("leaderboard", "reward_vs_steps"):
        caveats = lab.column(f"select caveat from {view}")
        assert all("reward terms or weights differ in this environment (alive, slip)" in text for text in caveats)


def links(lab):
    return lab.sql(
        "select r.name, w.name, p.name from runs r left join runs w on w.run_id = r.part_of"
        " left join runs p on p.run_id = r.parent_run_id where coalesce(w.name, p.name) is not null order by 1"
    )


@pytest.mark.slow
def test_a_resume_continues_the_run_that_it_names_or_else_the_latest(lab):
    for hour, name in enumerate("abc"):
        rsl_rl(lab.results / name, count=80, hour=hour, env={})
    rsl_rl(lab.results / "late_reward", count=120, hour=3, rewarded_from=79, env={}, seed=5)
    lab.ingest()
    rsl_rl(lab.results / "w", first=10, count=90, hour=4, rewarded_from=30, env={}, load_run="a")
    rsl_rl(lab.results / "x", first=79, hour=5, env={})
    rsl_rl(lab.results / "y", first=10, hour=6, env={}, load_run="b")
    rsl_rl(lab.results / "z", first=79, hour=7, env={}, load_run="deleted")
    lab.ingest()
    assert links(lab) == [("a", "w", None), ("c", "x", None), ("y", None, "b")]
    assert lab.column("select name from internal.compared_runs where warm_start order by 1") == ["y", "z"]
    assert lab.column("select step from reward_curves where name = 'x' order by 1") == list(range(99))
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.slow
def test_a_resume_with_more_environments_has_estimated_steps(lab):
    rsl_rl(lab.results / "a", env={})
    rsl_rl(lab.results / "b", first=19, hour=1, size=200, env={"scene": {"num_envs": 20}})
    lab.ingest()
    assert "steps are estimated" in lab.column("select caveat from leaderboard")[0]


@pytest.mark.slow
def test_rl_games_resumes_in_a_new_folder_past_the_epochs_that_it_never_wrote(lab):
    rl_games(lab.results / "first", range(1, 18), saves=["last_first_ep_20_rew__20.0_.pth"])
    rl_games(lab.results / "more", range(21, 40), hour=1, checkpoint="runs/first/nn/first.pth", max_iterations=60)
    lab.ingest()
    assert links(lab) == [("first", "more", None)]
    assert lab.sql("select status, total_steps from runs order by name") == [("finished", 2000), ("stopped", 3800)]
    assert lab.sql("from problems") == []


@pytest.mark.parametrize(
    ("name", "step", "reward", "status"),
    [
        ("last_my_ep_2_ep_20_rew__-1.5e-05_.pth", 20, -1.5e-05, "finished"),
        ("last_Antep21rew[497.1].pth", 21, 497.1, "finished"),
        ("last_Ant_frame_1900_rew__3._.pth", 1900, 3, "finished"),
        ("last_Ant_ep_20_rew_-inf.pth", 20, None, "finished"),
        ("Ant_ep_19_rew_900.5.pth", 19, 900.5, "finished"),
        ("Ant_ep_10_rew_7.pth", 10, 7, "unknown"),
        ("last_Ant_ep_15_rew_2.5.pth", 15, 2.5, "unknown"),
    ],
)
def test_only_the_final_save_proves_that_rl_games_finished(tmp_path, name, step, reward, status):
    run = only_run(rl_games(tmp_path, range(1, 19), saves=[name]))
    assert ([(save.step, save.reward) for save in run.checkpoints], run.status) == ([(step, reward)], status)


def test_saves_of_two_launches_go_with_their_own(tmp_path):
    rl_games(tmp_path, range(1, 19), dict.fromkeys(range(19), 90), saves=["last_A_ep_20_rew__91._.pth"])
    saves = ["A.pth", "last_A_ep_20_rew_17.5.pth", "last_A_ep_20_rew__17.5_.pth"]
    run = only_run(rl_games(tmp_path, range(1, 19), {2: 70, 9: 50}, hour=1, saves=saves))
    found = {(save.step, save.reward, save.superseded, len(save.other_paths)) for save in run.checkpoints}
    assert found == {(20, 91, True, 0), (20, 17.5, False, 1), (9, 50, False, 0)}


def test_a_save_that_several_launches_made_alike_is_the_counted_ones(tmp_path):
    for hour, last_epoch in enumerate([12, 12, 12, 18, 12, 12, 12]):
        rl_games(tmp_path, range(1, last_epoch + 1), hour=hour, saves=["last_A_ep_10_rew_10.0.pth"])
    assert [save.superseded for save in only_run(tmp_path).checkpoints] == [False]


def test_the_best_weights_may_be_from_an_epoch_that_was_never_written(tmp_path):
    run = only_run(rl_games(tmp_path, range(1, 19), saves=["A.pth", "last_A_ep_20_rew_25.5.pth"]))
    assert [(save.step, save.reward) for save in run.checkpoints] == [(20, 25.5), (20, 25.5)]


def test_a_playback_leaves_a_training_a_training(tmp_path):
    content = read_folder(rl_games(tmp_path, range(1, 9), test=True, checkpoint="runs/Ant/nn/Ant.pth"))
    run = content.runs[0].run
    assert (run.mode, run.status, run.parent, run.settings["train.params.seed"].value) == (
        "train",
        "unknown",
        None,
        "3",
    )
    assert [problem.code for problem in content.problems] == ["other_launch"]


def test_an_sb3_run_in_isaac_lab_has_its_settings(tmp_path):
    folder = tmp_path / "Isaac-Ant-v0/2026-01-01_10-00-00"
    EventFile().scalars("rollout/ep_rew_mean", {500: 1, 1000: 2}).write(folder / "PPO_1")
    params(folder, {"seed": 4, "n_timesteps": 1e3, "policy": "MlpPolicy"}, {"rewards": {"alive": {"weight": 2}}})
    run = only_run(tmp_path)
    assert (run.algorithm, run.environment, run.seed, run.status) == ("PPO", "Isaac-Ant-v0", 4, "finished")
    assert run.attributes["reward_weight", "alive"] == "2.0"


def test_plain_skrl_has_its_algorithm_in_the_name_and_no_environment_steps(tmp_path):
    events = EventFile().scalars("Reward / Instantaneous reward (mean)", {10: 1, 20: 1})
    folder = events.write(tmp_path / "24-01-12_19-43-26-420614_MyDQN").parent
    (folder / "checkpoints").mkdir()
    for name in ("policy_10.pt", "q_network_10.pt", "best_policy.pt", "best_q_network.pt"):
        (folder / "checkpoints" / name).touch()
    run = only_run(folder)
    assert (run.algorithm, run.total_steps, run.reward_tag) == ("MyDQN", None, None)
    assert [(save.step, len(save.other_paths)) for save in run.checkpoints] == [(10, 1), (None, 1)]


@pytest.mark.slow
def test_live_runs_that_were_stored_as_tensorboard_keep_their_ids_as_they_grow(lab):
    for name in NAMES:
        shutil.copytree(TRAINERS / name, lab.results / name)
    pointer = rsl_rl(lab.results / "pointer", count=0, env={})
    next(pointer.glob("events.*")).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    (pointer / "model_19.pt").touch()
    logs = {path: path.read_bytes() for path in lab.results.glob("*/*/**/events.*")}
    for path, content in logs.items():
        path.write_bytes(content[: len(content) // 2])
    lab.configure(live_minutes=10)
    known = readers.registry()
    earlier = {name: reader for name, reader in known.readers.items() if name not in NAMES}
    everything = dict(known.readers)
    try:
        known.readers.clear()
        known.readers.update(earlier)
        readers.revision_of_all.cache_clear()
        lab.ingest()
    finally:
        known.readers.clear()
        known.readers.update(everything)
        readers.revision_of_all.cache_clear()
    ids = lab.column("select run_id from runs where framework = 'tensorboard' order by 1")
    lab.ingest()
    assert lab.column(f"select run_id from runs where framework in {NAMES} order by 1") == ids
    assert set(lab.column("select code from problems")) == {"being_written", "lfs_pointer"}
    for path, content in logs.items():
        path.write_bytes(content)
    lab.ingest()
    assert lab.column("select run_id from runs order by 1") == ids
    assert lab.column("select status from runs where name <> 'pointer'") == ["finished"] * 4
