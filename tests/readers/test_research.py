"""Sample Factory, Dreamer, DrQ-v2 and TD-MPC2."""

import json
import shutil

import polars as pl
import pytest

from helpers.events import EventFile
from helpers.formats import file_of
from helpers.lake import TRAINERS
from helpers.results import Lab
from runlake.readers import Run, read_folder
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tracker_tags import add_tracked
from runlake.transforms.readers import registry, revision_of_all

FIXTURES = ("sample-factory", "dreamer-synthetic", "dreamer-torch-synthetic", "drq-synthetic", "tdmpc2-synthetic")
DRQ, TDMPC2 = "2024.01.02/101500_seed=3", "logs/dog-run/1/default"


def copied(name, folder):
    return shutil.copytree(TRAINERS / name, folder / name)


def only_run(folder):
    content = read_folder(folder)
    assert content.problems == []
    [found] = content.runs
    return found


def facts(run, names):
    return tuple(getattr(run, name) for name in names.split())


def replace_in(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def write_lines(file, lines):
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


def text_log(*launches):
    """Return an sf_log.txt. A launch is an experiment's name, its rewards by frame, and its closing total if any."""
    lines = []
    for experiment, rewards, total in launches:
        lines.append(f"Saving configuration to /data/{experiment}/config.json...")
        for frames, reward in rewards.items():
            lines.append(f"Fps is (10 sec: 1.0). Total num frames: {frames}. Throughput: 0: 1.0. Samples: 1.")
            lines.append(f"Avg episode reward: [(0, '{reward:.3f}')]")
        lines += [f"Collected {{0: {total}}}, FPS: 1.0"] * bool(total)
        lines.append("Avg episode rewards: #0: 99.000, true rewards: #0: 9.000")
    return "".join(f"[2025-01-02 10:00:{second:02},000][17] {line}\n" for second, line in enumerate(lines))


def test_each_policy_is_a_run_with_its_own_curve_and_saves():
    first, second = read_folder(TRAINERS / "sample-factory").runs
    for found in (first, second):
        assert facts(found.run, "algorithm environment seed status") == ("APPO", "CartPole-v1", 1, "finished")
        assert facts(found.run, "total_steps reward_tag action_repeat") == (12288, "reward/reward", 1)
        assert found.episodes.is_empty()
    assert [found.run.behavior for found in (first, second)] == ["policy 0", "policy 1"]
    assert [(save.env_step, save.reward) for save in second.run.checkpoints] == [(6656, 16.1), (12288, None)]


def test_the_text_log_gives_the_curve_that_the_summaries_do(tmp_path):
    folder = copied("sample-factory", tmp_path)
    summarised = read_folder(folder).runs
    shutil.rmtree(folder / "pair/.summary")
    content = read_folder(folder)
    assert [problem.code for problem in content.problems] == ["estimated_steps"]
    for printed, logged in zip(content.runs, summarised, strict=True):
        points = logged.metrics.filter(tag="reward/reward")
        assert printed.metrics["step"].to_list() == points["step"].to_list() == [256, 6656]
        assert printed.metrics["value"].to_list() == pytest.approx(points["value"].to_list())
        assert facts(printed.run, "total_steps status") == (12288, "finished")


def test_a_notebooks_log_keeps_to_its_own_experiment(tmp_path):
    text = text_log(
        ("mine", {100: 1, 200: 2, 300: 3}, None), ("mine", {250: 4, 350: 5}, 380), ("other", {9: -1, 900: -2}, 999)
    )
    (tmp_path / "sf_log.txt").write_text("".join(line * 2 for line in text.splitlines(keepends=True)))
    (tmp_path / "config.json").write_text('{"train_for_env_steps": 400, "env_frameskip": 4}')
    found = only_run(tmp_path)
    assert found.metrics.filter(superseded=False)["value"].to_list() == [1, 2, 4, 5]
    assert facts(found.run, "total_steps status action_repeat") == (380, "stopped", 4)


def test_a_resume_continues_the_latest_attempt_although_another_ended_nearer(tmp_path):
    for number, steps in enumerate([(10, 50, 99), (10, 50, 90), (100, 110, 120)]):
        events = EventFile(1_700_000_000 + 1000 * number).scalars("reward/reward", dict.fromkeys(steps, number))
        events.scalar("perf/_fps", steps[0], 1).scalar("stats/master_process_memory_mb", steps[0], 1)
        events.write(tmp_path / ".summary/0")
    points = only_run(tmp_path).metrics.filter(tag="reward/reward", superseded=False)
    assert points["value"].to_list() == [1, 1, 1, 2, 2, 2]


def test_dreamer_counts_frames_and_each_episode_once():
    found = only_run(TRAINERS / "dreamer-synthetic")
    assert facts(found.run, "algorithm environment seed status") == ("DreamerV3", "atari_pong", 2, "finished")
    assert facts(found.run, "total_steps step_budget action_repeat") == (7904, 8000, 4)
    assert found.episodes.select("env_step", "reward", "length").rows() == [
        (416 * number, number - 21, 104) for number in range(1, 20)
    ]
    counted = {key for key, setting in found.run.settings.items() if not setting.incidental}
    assert counted == {"task", "run.steps", "env.atari.repeat", "agent.opt.lr"}


def test_dreamer_has_only_whole_saves_and_falls_back_on_its_scores(tmp_path):
    folder = copied("dreamer-synthetic", tmp_path) / "pong"
    latest = (folder / "ckpt/latest").read_text()
    for name in ("1-older", "2-unfinished"):
        shutil.copytree(folder / "ckpt" / latest, folder / "ckpt" / name)
    (folder / "ckpt/2-unfinished/done").unlink()
    (folder / "metrics.jsonl").unlink()
    found = only_run(folder)
    assert {save.path.split("/")[1]: save.is_final for save in found.run.checkpoints} == {
        "1-older": False,
        latest: True,
    }
    assert found.episodes.height == 19


def test_an_evaluation_that_is_logged_as_an_episode_is_told_apart(tmp_path):
    def episode(step, score):
        return {"step": step, "episode/score": score, "episode/length": 5}

    statistics = {"epstats/reward_rate": 0.5}
    lines = [episode(0, 70) | statistics, episode(5, 1), episode(10, 2) | statistics | {"fps/policy": 9}]
    write_lines(tmp_path / "metrics.jsonl", [*lines, episode(10, 80) | statistics])
    found = only_run(tmp_path)
    assert found.episodes["reward"].to_list() == [1, 2]
    assert found.evaluations.select("step", "reward").rows() == [(0, 70), (10, 80)]


def test_the_port_to_pytorch_has_episodes_and_evaluations():
    found = only_run(TRAINERS / "dreamer-torch-synthetic")
    assert facts(found.run, "environment status total_steps") == ("dmc_walker_walk", "unknown", 12000)
    assert found.episodes["reward"].to_list() == [40 * number for number in range(1, 13)]
    assert found.evaluations.select("step", "reward", "episode_count").rows() == [(0, 30.5, 10), (12000, 510, 10)]


def test_a_method_that_logs_as_dreamer_does_is_not_named_after_it(tmp_path):
    lines = [{"step": 0, "eval_score": 22}, {"step": 9, "episode/score": 50, "episode/length": 9, "train/ret": 0.6}]
    write_lines(tmp_path / "mine.jsonl", lines)
    found = only_run(tmp_path)
    assert (found.run.algorithm, found.episodes["reward"].item(), found.evaluations["reward"].item()) == (None, 50, 22)


def test_the_two_tables_of_drq_are_one_run():
    found = only_run(TRAINERS / "drq-synthetic")
    assert facts(found.run, "algorithm environment seed status") == ("DrQ-v2", "walker_walk", 3, "finished")
    assert found.episodes.select("logged_episode", "env_step", "reward", "length").row(0) == (5, 5000, 102.5, 1000)
    assert found.evaluations.select("step", "reward", "episode_count").row(1) == (5000, 117.25, 10)
    assert found.run.settings["agent.lr"].value_number == 0.0001
    assert not found.run.settings["task_name"].incidental


def test_drq_without_settings_still_knows_its_action_repeat(tmp_path):
    folder = shutil.copytree(TRAINERS / "drq-synthetic" / DRQ, tmp_path / "task=cup_catch")
    shutil.rmtree(folder / ".hydra")
    assert facts(only_run(folder).run, "action_repeat environment status") == (2, "cup_catch", "unknown")


def test_tdmpc2_takes_the_settings_of_its_last_training():
    found = only_run(TRAINERS / "tdmpc2-synthetic")
    assert facts(found.run, "environment seed status step_budget inferred") == ("dog-run", 1, "finished", 5000, set())
    assert found.run.settings["lr"].value == "0.0003"
    assert (found.evaluations.height, found.episodes.height) == (11, 0)
    assert [facts(save, "env_step reward is_final") for save in found.run.checkpoints] == [(5000, None, True)]


def test_tdmpc2_is_known_in_a_tracker_by_its_settings():
    rows = label_launches(pl.DataFrame({"step": [500]}))
    log, run = TableLog(file_of(""), "step", rows, {"train/episode_reward": pl.Series([7.0])}), Run("1")
    add_tracked(run, log, {"task": "dog-run", "simnorm_dim": 8, "num_elites": 64}, registry().readers.values())
    assert facts(run, "algorithm environment action_repeat") == ("TD-MPC2", "dog-run", 1)
    assert run.episodes[0].frame.select("env_step", "reward").rows() == [(500, 7)]


def test_a_table_of_whole_steps_is_of_tdmpc2_only_in_its_place(tmp_path):
    folder = copied("tdmpc2-synthetic", tmp_path)
    replace_in(folder / TDMPC2 / "eval.csv", ".0,", ",")
    assert only_run(folder).run.algorithm == "TD-MPC2"
    shutil.move(folder / TDMPC2, tmp_path / "mine")
    assert only_run(tmp_path / "mine").run.algorithm is None


@pytest.mark.parametrize(
    ("fixture", "path", "old", "new"),
    [
        ("drq-synthetic", f"{DRQ}/train.csv", "episode_reward", "Episode Reward"),
        ("dreamer-synthetic", "pong/metrics.jsonl", '{"step": 416,', '# my run\n{"step": 416,'),
    ],
)
def test_a_file_that_was_edited_gives_the_same_episodes(tmp_path, fixture, path, old, new):
    folder = copied(fixture, tmp_path)
    replace_in(folder / path, old, new)
    assert only_run(folder).episodes.equals(only_run(TRAINERS / fixture).episodes)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    for name in FIXTURES:
        copied(name, lab.results)
    return lab


@pytest.mark.slow
def test_nothing_personal_is_stored_and_bulk_is_not_entered(lab):
    pair, pong = lab.results / "sample-factory/pair", lab.results / "dreamer-synthetic/pong"
    personal = dict.fromkeys(("command_line", "git_repo_name", "train_dir", "wandb_user"), "planted")
    settings = json.loads((pair / "config.json").read_text()) | personal | {"cli_args": personal}
    (pair / "config.json").write_text(json.dumps(settings))
    replace_in(pair / "sf_log.txt", "Rollout worker", "planted")
    replace_in(pong / "config.yaml", "localhost", "planted")
    replace_in(pong / "config.yaml", "/user/", "/planted/")
    hydra = lab.results / "tdmpc2-synthetic/outputs/2024-10-14/10-00-00/.hydra/config.yaml"
    replace_in(hydra, "work_dir: ???", "wandb_entity: planted")
    port = lab.results / "dreamer-torch-synthetic/dmc_walker_walk"
    for bulk in (pong / "replay", port / "train_eps", lab.results / "drq-synthetic" / DRQ / "buffer"):
        bulk.mkdir()
        (bulk / "planted.csv").write_text("episode,reward\n1,1\n2,2\n")
    lab.ingest()
    assert len(lab.column("select run_id from runs")) == 6
    for file in lab.warehouse.rglob("*.parquet"):
        assert "planted" not in str(pl.read_parquet(file).rows()), file


@pytest.mark.slow
def test_live_logs_grow_under_the_same_ids(lab):
    shutil.rmtree(lab.results / "sample-factory/pair/.summary")
    lab.configure(live_minutes=60)
    names = ("sf_log.txt", "metrics.jsonl", "eval.csv", "train.csv")
    contents = {file: file.read_bytes() for file in lab.results.rglob("*") if file.name in names}
    for file, content in contents.items():
        file.write_bytes(content[: content.index(b"Collected") if file.name == names[0] else -30])
    (lab.results / "drq-synthetic" / DRQ / "train.csv").unlink()
    lab.ingest()
    before = lab.sql("select run_id, name from runs order by all")
    assert lab.sql("select path from problems where severity = 'error'") == []
    for file, content in contents.items():
        file.write_bytes(content)
    shutil.copytree(TRAINERS / "sample-factory", lab.results / "sample-factory", dirs_exist_ok=True)
    lab.ingest()
    assert lab.sql("select run_id, name from runs order by all") == before
    fresh = lab.fresh()
    for table in ("metrics", "episodes", "evaluations"):
        assert lab.column(f"select count(*) from {table}") == [fresh[table].height]


@pytest.mark.slow
def test_runs_of_the_general_readers_keep_their_ids(lab, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("sample-factory", "dreamer", "drq", "tdmpc2"):
            patch.delitem(registry().readers, name)
        revision_of_all.cache_clear()
        lab.ingest()
    registry.cache_clear()  # which also restores the readers' order
    revision_of_all.cache_clear()
    before = dict(lab.sql("select run_id, path from runs"))
    assert set(lab.column("select framework from runs")) == {"csv", "tensorboard"}
    lab.ingest()
    after = lab.sql("select run_id, path, behavior from runs")
    assert len(after) == 6
    for run_id, path, behavior in after:
        assert before[run_id].startswith(f"{path}/.summary/{behavior[-1]}" if behavior else path)
