"""verl. Logs that are written here are synthetic."""

import json

import polars as pl
import pytest

from helpers.events import EventFile
from helpers.lake import TRAINERS
from helpers.results import Lab
from runlake.readers import read_folder

RAY = "\x1b[36m(TaskRunner pid=7, ip=192.0.2.1)\x1b[0m "
SETTINGS = [
    "{'actor_rollout_ref': {'actor': {'optim': {'lr': 1e-06}},",
    "                       'env': {'url': 'http://secrethost'}},(Worker pid=8) 'a' warning {",
    " 'algorithm': {'adv_estimator': 'gae'},",
    " 'data': {'system_prompt': 'secretprompt {'},",
    " 'trainer': {'total_epochs': 2}}",
]


def steps(*numbers):
    return [f"step:{step} - critic/score/mean:{step / 8} - timing_s/step:2.5" for step in numbers]


def console(folder, lines, end="\n"):
    (folder / "train.out").write_text("\n".join(RAY + line for line in lines) + end)


def read(folder, lines, end="\n"):
    console(folder, lines, end)
    content = read_folder(folder)
    return content.runs[0], [(problem.code, problem.line) for problem in content.problems]


def test_each_logger_gives_curve_evaluations_and_checkpoints():
    content = read_folder(TRAINERS / "verl")
    runs = {found.run.name: found for found in content.runs}
    assert content.problems == []
    for name, gain in (("console.log", 0.125), ("file.jsonl", 0.1875), ("events", 0.25)):
        found = runs.pop(name)
        curve = found.metrics.filter(tag=found.run.reward_tag).select("step", "step_unit", "value")
        assert curve.rows() == [(step, "update", step * gain) for step in range(1, 5)]
        assert found.evaluations.select("step", "reward").rows() == [(0, gain), (4, 3 * gain)]
        [save] = found.run.checkpoints
        assert (save.path or save.logged_path).endswith(f"checkpoints/maths/{name.split('.')[0]}/global_step_4")
    assert runs == {}


def test_other_text_is_no_step(tmp_path):
    lines = [*SETTINGS, "Total training steps: 3", "Answer step:1 - add:3", "training/global_step:9 - a/b:1"]
    lines += [steps(1)[0] + "(Worker pid=8) x - a/b:1", "Progress: 50%|#| [00:01] " + steps(2)[0] + "Progress - c/d:1"]
    found, problems = read(tmp_path, lines)
    assert found.metrics["value"].to_list() == [0.125, 2.5, 0.25, 2.5]
    assert (found.run.algorithm, found.run.status, problems) == ("PPO", "stopped", [])
    assert found.run.settings["actor_rollout_ref.actor.optim.lr"].parameter == "learning_rate"


def test_damage_costs_one_item_or_one_section_of_settings(tmp_path):
    lines = [*SETTINGS[:3], " 'data': {'a': ]},", SETTINGS[4], "step:1 - a/b:0,5 - c/d:? - critic/score/mean:1"]
    found, problems = read(tmp_path, [*lines, "step:2 - critic/score/mean:2 - a/b:0.2"], end="")
    assert found.metrics["value"].to_list() == [1, 2]
    assert "trainer.total_epochs" in found.run.settings
    assert sorted(problems) == [("bad_value", 1), ("bad_value", 6), ("cut_off", 7)]


def test_a_validation_at_a_resume_does_not_replace_the_training_step(tmp_path):
    found, _ = read(tmp_path, [*steps(1, 2, 3, 4), "step:2 - val/test_score/a:0.5", *steps(3, 4, 5)])
    curve = found.metrics.filter(tag="critic/score/mean", superseded=False)
    assert curve.select("step", "launch").rows() == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 2)]


def test_several_data_sources_are_averaged(tmp_path):
    line = "step:0 - val-core/a/acc/mean@1:0.25 - val-core/AIME 24/acc/mean@8:0.75 - val-core/a/acc/best@8/mean:1"
    found, _ = read(tmp_path, [line])
    assert found.evaluations["reward"].to_list() == [0.5]


def test_the_final_validation_of_2024_is_an_evaluation_and_a_printed_nul_is_no_damage(tmp_path):
    lines = ["on CUDA device: \0", "step:0 - val/test_score/a:0.100", *steps(1)]
    found, problems = read(tmp_path, [*lines, "\"Final validation metrics: {'test_score/a': 0.5685}\""])
    assert found.evaluations.select("step", "reward").rows() == [(0, 0.1), (2, 0.5685)]
    assert (found.run.status, problems) == ("finished", [])


def test_settings_that_were_printed_token_by_token_are_whole(tmp_path):
    pieces = [" 'algorithm'", ": ", "  0%|  | 0/3", "{'adv_estimator': 'grpo'", "}", ","]
    found, problems = read(tmp_path, [*SETTINGS[:2], *pieces, SETTINGS[4]])
    assert (found.run.algorithm, problems) == ("GRPO", [])


def test_a_lost_brace_does_not_let_later_text_into_the_settings(tmp_path):
    found, problems = read(tmp_path, [SETTINGS[0], *SETTINGS[2:], '"Initial validation metrics: {}"'])
    assert ("trainer.total_epochs" in found.run.settings, problems) == (True, [])


def test_json_lines_that_another_program_saved_again(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"data": {"critic/score/mean": "0.5"}, "step": 1.0}\n{"step": 2}\n')
    content = read_folder(tmp_path)
    assert content.runs[0].metrics.select("step", "value").rows() == [(1, 0.5)]
    assert [(problem.code, problem.line) for problem in content.problems] == [("bad_line", 2)]


def test_a_manual_that_quotes_a_log_is_no_run(tmp_path):
    (tmp_path / "README.md").write_text("\n".join(steps(1, 2)))
    assert read_folder(tmp_path).runs == []


@pytest.mark.slow
def test_a_live_log_keeps_its_id_and_no_text_is_stored(tmp_path):
    lab = Lab(tmp_path)
    lab.configure(live_minutes=10)
    lines = [*SETTINGS, "+ python -m verl secretcommand", "[prompt] secretquestion", *steps(1, 2, 3)]
    console(lab.results, [*lines[:-1], lines[-1][:-23]], end="")
    lab.ingest()
    [(run_id, status)] = lab.sql("select run_id, status from runs")
    assert (status, lab.column("select reward from reward_curves order by step")) == ("running", [0.125, 0.25])
    console(lab.results, lines)
    lab.ingest()
    assert lab.sql("select run_id, point_count from run_summary") == [(run_id, 3)]
    assert "secret" not in str([frame.rows() for frame in lab.tables().values()])
    state = [file.read_bytes() for file in lab.warehouse.rglob("state/*/*.parquet")]
    assert state
    assert not any("secret" in str(pl.read_parquet(content).rows()) for content in state)


@pytest.mark.slow
def test_a_launch_that_failed_before_its_first_step_is_stopped(tmp_path):
    lab = Lab(tmp_path)
    (lab.results / "a.log").write_text("\n".join([*SETTINGS, "Error executing job with overrides: []\n"]))
    lab.ingest()
    assert lab.sql("select algorithm, status from runs") == [("PPO", "stopped")]


@pytest.mark.slow
def test_the_logs_of_one_launch_count_once(tmp_path):
    lab = Lab(tmp_path)
    console(lab.results, [*SETTINGS, *steps(*range(1, 13))])
    events = EventFile().scalars("critic/score/mean", {step: step / 8 for step in range(1, 13)})
    events.scalars("timing_s/step", dict.fromkeys(range(1, 13), 2.5)).write(lab.results / "tb")
    for name, last in (("same", 1.5), ("other", 1)):
        rewards = [*(step / 8 for step in range(1, 12)), last]
        records = [
            {"step": step, "data": {"critic/score/mean": reward, "timing_s/step": 2.5}}
            for step, reward in enumerate(rewards, 1)
        ]
        (lab.results / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    lab.ingest()
    assert lab.column("select name from variants where left_out is null order by name") == ["other.jsonl", "train.out"]
