"""Hydra's settings, beside the logs of any reader."""

import shutil

import pytest

from helpers.lake import TRAINERS
from helpers.results import monitor, table
from runlake.readers import read_folder


def job(folder, settings):
    (folder / ".hydra").mkdir(parents=True, exist_ok=True)
    (folder / ".hydra/config.yaml").write_text(settings)
    return folder


def runs_in(folder):
    return [found.run for found in read_folder(folder).runs]


def test_a_sweep_is_two_variants_of_two_seeds_and_each_table_keeps_its_path(lab):
    shutil.copytree(TRAINERS / "hydra", lab.results, dirs_exist_ok=True)
    lab.ingest()
    assert lab.sql("select distinct framework, algorithm, environment, inferred from runs") == [
        ("csv", "DQN", "CartPole-v1", None)
    ]
    groups = lab.sql(
        "select list(path order by path), list(seed order by path) from runs group by config_id order by 1"
    )
    assert groups == [(["0/train.csv", "2/train.csv"], [1, 2]), (["1/train.csv", "3/train.csv"], [1, 2])]
    assert lab.column("select distinct value from configs where key in ('agent.discount', 'out') order by 1") == [
        "${hydra:runtime.output_dir}",
        "0.99",
    ]


def test_alone_they_are_no_run(tmp_path):
    content = read_folder(job(tmp_path, "seed: 1\n"))
    assert (content.runs, content.problems) == ([], [])


def test_a_trainers_log_further_down_gains_them_and_keeps_its_own_facts(tmp_path):
    monitor(job(tmp_path, "env: Other-v0\nseed: 7\nlr: 0.5\n") / "logs/monitors", [1, 2])
    [run] = runs_in(tmp_path)
    assert (run.environment, run.seed, run.settings["lr"].value_number) == ("CartPole-v1", 7, 0.5)


def test_accounts_and_hosts_are_left_out(tmp_path):
    table(job(tmp_path, "wandb: {entity: ada}\nhostname: pc7\nlabel: ${wandb.entity}\n") / "train.csv", [1, 2])
    [run] = runs_in(tmp_path)
    assert {key: setting.value for key, setting in run.settings.items()} == {"label": "${wandb.entity}"}


def test_the_nearest_job_counts(tmp_path):
    table(job(job(tmp_path, "seed: 1\n") / "outputs/a", "seed: 2\n") / "train.csv", [1, 2])
    assert [run.seed for run in runs_in(tmp_path)] == [2]


def test_logs_of_several_experiments_get_none(tmp_path):
    for name in ("ppo", "dqn"):
        table(job(tmp_path, "lr: 0.5\n") / f"{name}.csv", [1, 2])
    assert [run.settings for run in runs_in(tmp_path)] == [{}, {}]


def test_seeds_of_one_job_keep_their_own(tmp_path):
    for seed in (3, 4):
        table(job(tmp_path, "lr: 0.5\nseed: 0\n") / f"seed_{seed}/train.csv", [1, seed])
    assert [(run.seed, "lr" in run.settings) for run in runs_in(tmp_path)] == [(3, True), (4, True)]


@pytest.mark.parametrize(("value", "wanted"), [("${task}", "Ant-v4"), ("${oc.env:TASK}", None), ("???", None)])
def test_only_a_known_value_is_the_environment(tmp_path, monkeypatch, value, wanted):
    monkeypatch.setenv("TASK", "Hopper-v4")
    table(job(tmp_path, f"task: Ant-v4\nenv: {value}\n") / "train.csv", [1, 2])
    assert [run.environment for run in runs_in(tmp_path)] == [wanted]


@pytest.mark.slow
def test_a_stored_run_gains_them_and_outlasts_their_damage(lab):
    table(lab.results / "a/train.csv", [1, 2])
    lab.ingest()
    [run_id] = lab.column("select run_id from runs")
    job(lab.results / "a", "lr: 0.5\n")
    lab.ingest()
    assert lab.sql("select run_id, value from configs") == [(run_id, "0.5")]
    job(lab.results / "a", "lr: [0.5\n")
    lab.ingest()
    assert lab.column("select path from problems where severity = 'error'") == ["a/.hydra/config.yaml"]
    assert lab.sql("select run_id, count(*) from episodes group by 1") == [(run_id, 2)]
