"""The folder reader with each kind of log, and `read_folder`. Trainers and files are synthetic."""

import json
import shutil

import pytest
from polars.testing import assert_frame_equal

from helpers.events import EventFile
from helpers.lake import TRAINERS, read
from runlake import RunlakeError
from runlake.readers import (
    Episodes,
    Evaluations,
    EventFiles,
    FactKeys,
    FolderReader,
    JsonLines,
    SettingsFile,
    StepSize,
    TableFile,
    Tags,
    read_folder,
)


class Robot(FolderReader):
    name = "robot"
    log = EventFiles([("Train/reward", "Loss/value")], folder="summaries")
    tags = Tags(
        step_units={".*/time": "second", ".*": "iteration"},
        step_size=StepSize("iteration", ["agent.rollout", "env.count"], from_zero=True),
        mean_reward=["Training/reward", "Train/reward"],
        evaluations=[Evaluations("Eval/reward", "Eval/std")],
    )
    settings_files = (SettingsFile("params/agent.yaml", "agent"), SettingsFile("params/env.json", "env"))
    incidental = r"env\.viewer"
    facts = FactKeys(seed=["agent.seed"], step_budget=["agent.budget"])
    checkpoints = r"nn/last_ep_(\d+)(?:_rew_(?P<reward>.*))?\.pth"
    checkpoint_unit = "iteration"


class Dream(FolderReader):
    name = "dream"
    log = JsonLines("metrics.jsonl", step=["step"], signatures=[("step", "episode/score")])
    tags = Tags(step_units={".*": "env_step"}, episodes=[Episodes("episode/score", "episode/length")])
    other_files = r"scores\.jsonl"


class Planner(FolderReader):
    name = "planner"
    log = TableFile("eval.csv", step=["frame"], signatures=[("frame", "episode_reward")], elapsed="total_time")
    tags = Tags(step_units={".*": "env_step"}, evaluations=[Evaluations("episode_reward")])


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def robot_events(**options):
    events = EventFile(**options).scalars("Train/reward", {0: 1, 1: 2, 2: 4}).scalar("Loss/value", 2, 0.5)
    return events.scalar("Train/reward/time", 900, 4).scalar("Eval/reward", 1, 3).scalar("Eval/std", 1, 0.25)


def test_event_files_with_settings_and_saves(tmp_path):
    robot_events().write(tmp_path / "walk/summaries")
    EventFile().scalar("Train/reward", 0, 1).write(tmp_path / "another_trainer/summaries")
    write(
        tmp_path / "walk",
        {
            "params/agent.yaml": "seed: 7\nrollout: 24\nbudget: 720\n",
            "params/env.json": '{"count": 10, "viewer": true}',
            "nn/last_ep_0_rew_-1.5e1.pth": "",
            "nn/last_ep_1.pth": "",
            "nn/last_ep_2_rew_none.pth": "",
        },
    )
    content = read_folder(tmp_path, Robot())
    [found] = content.runs
    run = found.run
    assert (run.name, run.seed, run.reward_tag, content.problems) == ("walk", 7, "Train/reward", [])
    assert (run.total_steps, run.status) == (720, "finished")
    assert [run.settings[key].incidental for key in ("env.count", "env.viewer")] == [False, True]
    assert [(save.step, save.env_step, save.reward, save.reward_kind) for save in run.checkpoints] == [
        (0, 240, -15, "mean"),
        (1, 480, None, None),
        (2, 720, None, None),
    ]
    assert found.evaluations.select("step", "step_unit", "env_step", "reward", "reward_std").rows() == [
        (1, "iteration", 480, 3, 0.25)
    ]
    assert found.metrics.filter(step_unit="second")["tag"].to_list() == ["Train/reward/time"]


def test_event_files_taken_from_their_folder_are_one_run_whose_iterations_are_no_steps(tmp_path):
    robot_events().write(tmp_path)
    robot_events(start=1_700_001_000).write(tmp_path)
    [found] = read_folder(tmp_path, Robot()).runs
    assert (found.run.total_steps, found.run.status) == (None, "unknown")
    assert found.evaluations.select("launch", "env_step").rows() == [(1, None), (2, None)]


def test_json_lines_with_a_resume_and_a_second_log(tmp_path):
    scores = [{"step": step, "episode/score": score} for step, score in [(10, 1), (20, 2), (15, 3), (30, 4)]]
    log = lines(scores[0], {"step": 10, "episode/length": 10}, *scores[1:], {"step": 40, "train/loss": 0.5})
    write(tmp_path, {"metrics.jsonl": log, "scores.jsonl": lines(*scores)})
    [found] = read_folder(tmp_path, Dream()).runs
    assert found.episodes.select("env_step", "reward", "length", "superseded").rows() == [
        (10, 1, 10, False),
        (15, 3, None, False),
        (30, 4, None, False),
        (20, 2, None, True),
    ]
    assert found.run.total_steps == 40


def test_a_table_keeps_its_fingerprint_when_it_is_renamed_saved_again_and_extended(tmp_path):
    write(
        tmp_path,
        {
            "a/eval.csv": "episode_reward,frame,total_time\n1.5,0,0.5\n",
            "b/copy.csv": "Episode_Reward;Frame;Total_Time\n1,5;0;0,5\n2,5;100;9,5\n",
            "c/eval.csv": "episode_reward,frame,total_time\n1.75,0,0.5\n",
            "d/eval.csv": "accuracy,frame\n1,0\n",
        },
    )
    first, copy, other = read_folder(tmp_path, Planner()).runs
    assert first.run.marks == copy.run.marks != other.run.marks
    assert (copy.run.name, copy.run.duration_seconds) == ("copy.csv", 9.5)
    assert copy.evaluations.select("env_step", "reward", "elapsed_seconds").rows() == [(0, 1.5, 0.5), (100, 2.5, 9.5)]


def test_damage_is_reported_and_the_rest_is_read(tmp_path):
    write(tmp_path, {"metrics.jsonl": lines({"step": 1, "episode/score": 1}) + "oops\n" + lines({"step": 2, "a": 1})})
    content = read_folder(tmp_path, Dream())
    assert [(problem.code, problem.line) for problem in content.problems] == [("bad_line", 2)]
    assert content.runs[0].metrics["step"].to_list() == [1, 2]


def test_read_folder_gives_the_rows_of_an_ingest(tmp_path):
    for name in ("cleanrl", "sb3-zoo", "spinningup-synthetic"):
        shutil.copytree(TRAINERS / name, tmp_path / name)
    stored = read(tmp_path)
    content = read_folder(tmp_path)
    run_ids = {f"{run['source']}/{run['path']}": run["run_id"] for run in stored["runs"].to_dicts()}
    assert [found.location for found in content.runs] == sorted(run_ids)
    for found in content.runs:
        for table in ("episodes", "evaluations", "metrics"):
            wanted = stored[table].filter(run_id=run_ids[found.location]).drop("run_id")
            assert_frame_equal(getattr(found, table), wanted, check_dtypes=False, check_row_order=False)


def test_read_folder_refuses_what_is_no_folder(tmp_path):
    with pytest.raises(RunlakeError, match="is not a folder"):
        read_folder(tmp_path / "absent")


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"facts": FactKeys(algorithm="agent.kind")}, "facts.algorithm must be a list"),
        ({"log": JsonLines("a.jsonl", step="frames")}, "log.step must be a list"),
        ({"tags": Tags(step_units={".*": "steps"})}, "'steps' is no step unit"),
        ({"incidental": ["host"]}, "incidental must be one regular expression"),
    ],
)
def test_a_slip_in_a_declaration_is_named(slip, message):
    with pytest.raises((TypeError, ValueError), match=message):
        type("Slipped", (Dream,), slip)()


def test_declared_paths_ignore_case_a_seed_is_incidental_and_a_time_in_words_is_reported(tmp_path):
    class Zed(Dream):
        log = JsonLines("Zed.jsonl", step=["step"], time="ts")
        settings_files = (SettingsFile("Params.json"),)
        facts = FactKeys(seed=["rng"])

    (tmp_path / "Zed.jsonl").write_text('{"step": 1, "ts": "2024-01-01T00:00:00", "episode/score": 2}\n')
    (tmp_path / "Params.json").write_text('{"rng": 4}')
    content = read_folder(tmp_path, Zed())
    [found] = content.runs
    assert (found.run.seed, found.run.settings["rng"].incidental) == (4, True)
    assert [problem.code for problem in content.problems] == ["bad_time"]
