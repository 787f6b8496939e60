"""Hugging Face Trainer and TRL. Files that are written here are synthetic."""

import json
import shutil

import pytest

from helpers.events import EventFile
from helpers.lake import TRAINERS
from helpers.results import START, Lab
from runlake.readers import read_folder
from runlake.transforms import readers
from runlake.transforms.kit.point_log import PointLog, judged, points_in
from runlake.transforms.kit.tracker_tags import add_tracked
from runlake.transforms.model.run import Run

LAUNCH = "runs/Jan01_10-00-00_secrethost"


def save(folder, rewards, name=None, **fields):
    history = [{"loss": 0.5, "reward": reward, "step": step} for step, reward in enumerate(rewards, 1)]
    state = {"global_step": len(rewards), "is_world_process_zero": True, "log_history": history, "max_steps": 10}
    path = folder / (name or f"checkpoint-{len(rewards)}/trainer_state.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(state | fields, indent=2))
    return path


def launch(rewards, start=START, **arguments):
    events = EventFile(start)
    events.text("args/text_summary", json.dumps({"output_dir": "out", "per_device_train_batch_size": 8} | arguments))
    return events.scalars("train/reward", enumerate(rewards, 1))


def points(found, tag="reward", superseded=False):
    return found.metrics.filter(tag=tag, superseded=superseded).select("step", "value").rows()


def test_a_resumed_run_has_one_curve_and_keeps_what_was_abandoned():
    content = read_folder(TRAINERS / "trl")
    grpo, sft = sorted(content.runs, key=lambda found: found.run.name)
    assert content.problems == []
    assert points(grpo) == [(step, step / 10 + 0.05 * (step > 4)) for step in range(1, 9)]
    assert grpo.metrics.filter(tag="reward")["launch"].to_list() == [1] * 4 + [2] * 4
    assert grpo.metrics["logged_at"].null_count() == 0
    assert points(grpo, "train/reward", superseded=True) == [(5, 0.5), (6, pytest.approx(0.6))]
    assert grpo.evaluations.select("step", "step_unit", "reward").rows() == [(4, "update", 0.2), (8, "update", 0.4)]
    assert (grpo.run.seed, grpo.run.status, grpo.run.total_steps) == (7, "finished", None)
    assert [(one.path, one.is_final) for one in grpo.run.checkpoints] == [
        ("checkpoint-4", False),
        ("checkpoint-8", True),
    ]
    assert (sft.run.reward_tag, sft.run.attributes["training", "has_reward"]) == (None, "false")


def test_the_furthest_state_counts_and_another_training_is_superseded(tmp_path):
    for rewards in ([1, 2], [7, 8, 9], range(1, 11)):
        save(tmp_path, rewards)
    content = read_folder(tmp_path)
    [found] = content.runs
    assert points(found) == [(step, step) for step in range(1, 11)]
    assert points(found, superseded=True) == [(1, 7), (2, 8), (3, 9)]
    assert [(one.step, one.superseded) for one in found.run.checkpoints] == [(2, False), (3, True), (10, False)]
    assert [problem.code for problem in content.problems] == ["other_launch"]


def test_a_nan_does_not_set_a_history_apart_from_its_own_start(tmp_path):
    save(tmp_path, [float("nan"), 2])
    save(tmp_path, [float("nan"), 2, 3])
    assert read_folder(tmp_path).problems == []


def test_events_of_another_training_do_not_lengthen_the_history(tmp_path):
    save(tmp_path, [1, 2])
    launch([7, 8, 9]).write(tmp_path / LAUNCH)
    [found] = read_folder(tmp_path).runs
    assert points(found) == [(1, 1), (2, 2)]
    assert len(points(found, "train/reward", superseded=True)) == 3


def test_a_renamed_state_is_a_run_and_a_cut_one_is_reported(tmp_path):
    save(tmp_path, [1, 2], name="state_of_grpo.json")
    save(tmp_path / "out", [3])
    cut = save(tmp_path / "out", [3, 4])
    cut.write_text(cut.read_text()[:-40])
    content = read_folder(tmp_path)
    assert {found.run.name: len(points(found)) for found in content.runs} == {"state_of_grpo.json": 2, "out": 1}
    assert [problem.code for problem in content.problems] == ["cut_off"]


def test_the_model_card_names_the_algorithm(tmp_path):
    save(tmp_path, [1])
    (tmp_path / "README.md").write_text("This model was trained with RLOO, a method introduced in\n\n- TRL: 1.20.0\n")
    [found] = read_folder(tmp_path).runs
    assert (found.run.algorithm, found.run.framework_version) == ("RLOO", "1.20.0")


@pytest.mark.slow
def test_a_live_run_keeps_its_id_from_its_first_events_to_a_pruned_save(tmp_path):
    lab = Lab(tmp_path)
    out, rewards = lab.results / "out", [0.25, 0.5, 1, 2, 3]
    private = {"logging_dir": f"out/{LAUNCH}", "hub_model_id": "secretuser/model", "system_prompt": "secretprompt"}
    file = launch(rewards[:2], **private).write(out / LAUNCH)
    file.write_bytes(file.read_bytes()[:-5])
    lab.ingest()
    ids = lab.column("select run_id from runs")
    for saved in (2, 4):
        shutil.rmtree(out / "checkpoint-2", ignore_errors=True)
        save(out, rewards[:saved])
        launch(rewards[: saved + 1], **private).write(out / LAUNCH)
        lab.ingest()
        assert lab.column("select run_id from runs") == ids
        assert lab.column("select reward from reward_curves order by step") == rewards[: saved + 1]
    assert [name for name, frame in lab.tables().items() if "secret" in str(frame.rows())] == []


@pytest.mark.slow
def test_only_seeds_of_one_experiment_are_repeats(tmp_path):
    lab = Lab(tmp_path)
    for number, name in enumerate(["small/outputs", "large/outputs", "kl_seed1", "kl_seed2"]):
        save(lab.results / name, [number, 5])
    for seed, rate in ((1, 0.1), (2, 0.1), (3, 0.2)):
        launch([seed, 9], START + 1000 * seed, seed=seed, learning_rate=rate).write(
            lab.results / f"{seed}/out/{LAUNCH}"
        )
    lab.ingest()
    assert lab.column("select run_count from leaderboard order by all") == [1, 1, 1, 2, 2]


@pytest.mark.slow
def test_it_and_verl_take_over_from_tensorboard(lab, monkeypatch):
    for name in ("trl", "verl"):
        shutil.copytree(TRAINERS / name, lab.results / name)
    known = readers.registry().readers
    with monkeypatch.context() as patch:
        patch.setattr(type(known["trl"]), "recognise", lambda self, head: None)
        patch.setattr(type(known["verl"]), "recognise", lambda self, head: None)
        patch.setattr(type(known["trl"]), "claim", lambda self, folder: [])
        patch.setattr(readers, "_shared_code", lambda: "an earlier release")
        readers.revision.cache_clear()
        readers.revision_of_all.cache_clear()
        lab.ingest()
    readers.revision.cache_clear()
    readers.revision_of_all.cache_clear()
    before = lab.column("select run_id from runs where framework = 'tensorboard'")
    lab.ingest()
    assert len(before) == 3
    assert lab.sql(f"select name from runs where run_id in {before} order by name") == [("events",), ("grpo",)]
    assert lab.column("select distinct framework from runs order by 1") == ["trl", "verl"]


@pytest.mark.slow
def test_the_plot_draws_updates_with_no_option(lab):
    shutil.copytree(TRAINERS / "trl", lab.results / "trl")
    lab.ingest()
    for options in ([], ["--budget", "4"]):
        lab.invoke("plot", "-o", "curves.svg", *options)
        picture = (lab.folder / "curves.svg").read_text(encoding="utf-8")
        assert ">Updates</text>" in picture
        assert "Environment steps" not in picture
        assert "sft" not in picture
    assert "up to 4 logged steps" in picture


def test_in_a_tracker_its_tags_mean_the_same_and_the_host_is_left_out():
    run = Run("tracked")
    log = PointLog(judged(points_in([(1, {"train/global_step": 1, "train/epoch": 0.1, "train/reward": 2})])))
    add_tracked(run, log, {"logging_dir": LAUNCH, "beta": 0.1}, readers.registry().readers.values())
    assert (run.reward_tag, run.total_steps, list(run.settings)) == ("train/reward", None, ["beta"])
