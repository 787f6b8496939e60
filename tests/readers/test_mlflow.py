"""MLflow's file store and SQLite store. The fixtures are MLflow's own, and the other folders synthetic."""

import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from helpers.lake import TRAINERS
from helpers.results import START, Lab, table
from helpers.s3 import s3  # noqa: F401
from runlake.readers import read_folder

# ruff: noqa: F811

PLANTED = "planted-person"
NEW_POINT = """
    insert into metrics (key, value, timestamp, run_uuid, step, is_nan)
    select 'charts/episodic_return', 9999, end_time + 1, run_uuid, 50, 0 from runs where name = 'first'
"""


def stored_run(folder, metrics, params=(), tags=(), status=3, number=1):
    run = folder / "mlruns/1" / f"{number:032x}"
    files = {"meta.yaml": f"run_name: a\nstart_time: {START}000\nstatus: {status}\nuser_id: {PLANTED}\n"}
    for part, texts in (("metrics", metrics), ("params", params), ("tags", tags)):
        files |= {f"{part}/{key}": text for key, text in dict(texts).items()}
    for name, text in files.items():
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).write_text(text, newline="")
    return run


def lines(steps, seconds_apart=5):
    return "".join(f"{int((START + at * seconds_apart) * 1000)} {at}.0 {step}\n" for at, step in enumerate(steps))


def database(folder):
    return shutil.copy(TRAINERS / "mlflow-sqlite/mlflow.db", folder / "mlflow.db")


@pytest.mark.parametrize(("store", "seed"), [("mlflow-files", 1), ("mlflow-sqlite", 11)])
def test_both_stores_give_what_was_logged_less_the_deleted_run(store, seed):
    content = read_folder(TRAINERS / store)
    found = {one.run.name: one for one in content.runs}
    statuses = {name: one.run.status for name, one in found.items()}
    assert (statuses, content.problems) == ({"first": "finished", "second": "finished", "failed": "stopped"}, [])
    run, episodes = found["first"].run, found["first"].episodes
    assert (run.algorithm, run.environment, run.seed, run.experiment) == ("dqn", "CartPole-v1", seed, "cartpole")
    assert (run.settings["optim/lr"].value_number, run.settings["clip"].value_type) == (1e-5, "null")
    assert episodes.select("env_step", "reward").rows() == [(10 * n, 100 * seed + n) for n in (1, 2, 3, 4)]
    losses = found["first"].metrics.filter(tag="td error")["value"].to_list()
    assert losses == pytest.approx([0.5, math.nan, math.inf, 0.25], nan_ok=True)


@pytest.mark.slow
def test_seeds_are_one_variant_and_nothing_personal_is_stored(lab):
    tags = {"mlflow.user": PLANTED, "mlflow.source.name": f"/home/{PLANTED}/a.py", "owner": PLANTED, "algo": "ppo"}
    for seed in (1, 2):
        params = {"env": "Ant-v4", "lr": "0.1", "seed": str(seed), "hostname": PLANTED}
        stored_run(lab.results, {"rollout/ep_rew_mean": lines([10 * seed, 30])}, params, tags, number=seed)
    with closing(sqlite3.connect(database(lab.results))) as writer, writer:
        writer.execute("update runs set user_id = ?", [PLANTED])
        writer.execute("update tags set value = ? where key <> 'mlflow.runName'", [PLANTED])
    lab.ingest()
    assert lab.sql("select algorithm, run_count, steps_max from leaderboard where environment = 'Ant-v4'") == [
        ("PPO", 2, 30)
    ]
    for file in lab.warehouse.rglob("*.parquet"):
        assert PLANTED not in str(pl.read_parquet(file).rows())


@pytest.mark.slow
def test_a_curve_with_no_steps_is_scored_by_its_end(lab):
    stored_run(lab.results / "guessed", {"episode_reward": lines([0] * 20)})
    stored_run(lab.results / "ruled", {"payoff": lines([0] * 10)}, number=2)
    lab.configure('[[rules]]\npath = "results/ruled"\nreward_tag = "payoff"')
    lab.ingest()
    assert lab.column("select reward_mean from leaderboard order by 1") == [9, 18.5]
    assert lab.column("select step from metrics where tag = 'episode_reward' order by value") == list(range(20))


def test_every_form_of_line_is_read_and_a_damaged_one_reported(tmp_path):
    stored_run(tmp_path, {"a": "1000 1.0 1\r\n2000 2.0 2 data 0f\r\n30 00 x 3\r\n4000 -inf 4\r\n", "old": "1000 7.0\n"})
    content = read_folder(tmp_path)
    assert content.runs[0].metrics.select("tag", "step", "value").rows() == [
        *(("a", 1, 1), ("a", 2, 2), ("a", 4, -math.inf), ("old", 0, 7))
    ]
    assert [(problem.code, problem.line) for problem in content.problems] == [("bad_line", 3)]


@pytest.mark.parametrize(
    ("steps", "seconds_apart", "counted"),
    [([10, 20, 30, 20, 30, 40], 5, [10, 20, 30, 40]), ([100, 205, 200, 300], 0.01, [100, 205, 200, 300])],
    ids=["a resume", "workers out of order"],
)
def test_steps_that_go_back(tmp_path, steps, seconds_apart, counted):
    stored_run(tmp_path, {"a": lines(steps, seconds_apart)})
    assert read_folder(tmp_path).runs[0].metrics.filter(superseded=False)["step"].to_list() == counted


@pytest.mark.slow
def test_a_live_run_grows_under_one_id(lab):
    lab.configure(live_minutes=5)
    stored_run(lab.results, {"reward": lines([10, 200])[:-2]}, status=1)
    lab.ingest()
    [(run_id, status)] = lab.sql("select run_id, status from runs")
    assert (status, lab.column("select step from metrics")) == ("running", [10])
    stored_run(lab.results, {"reward": lines([10, 200, 300])})
    lab.ingest()
    assert lab.sql("select run_id, status, count(*) from runs join metrics using (run_id) group by all") == [
        (run_id, "finished", 3)
    ]


def test_artifacts_and_deleted_experiments_are_no_runs(tmp_path):
    run = stored_run(tmp_path, {"reward": lines([1, 2])})
    shutil.copytree(run.parent, tmp_path / "mlruns/.trash/2")
    table(run / "artifacts/rewards.csv", [1, 2])
    table(tmp_path / "artifacts/rewards.csv", [1, 2])
    found = [Path(one.location).relative_to(tmp_path) for one in read_folder(tmp_path).runs]
    assert found == [Path("artifacts/rewards.csv"), run.relative_to(tmp_path)]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_an_open_database_is_followed_commit_by_commit(lab, mode):
    def first_run():
        lab.ingest()
        assert lab.sql("from problems") == []
        return lab.sql("select run_id, count(*) from episodes join runs using (run_id) where name = 'first' group by 1")

    with closing(sqlite3.connect(database(lab.results))) as writer:
        writer.execute(f"pragma journal_mode = {mode}")
        writer.execute(NEW_POINT)
        [(run_id, count)] = first_run()
        writer.commit()
        assert (count, first_run()) == (4, [(run_id, 5)])
    assert first_run() == [(run_id, 5)]
    assert [path.name for path in lab.results.iterdir()] == ["mlflow.db"]


@pytest.mark.slow
def test_a_run_that_is_deleted_later_keeps_its_rows_and_lends_its_id_to_no_other(lab):
    file = database(lab.results)
    lab.ingest()
    before = dict(lab.sql("select name, run_id from runs"))
    with closing(sqlite3.connect(file)) as writer, writer:
        writer.execute("update runs set lifecycle_stage = iif(name = 'first', 'deleted', 'active')")
    lab.ingest()
    assert before.items() < dict(lab.sql("select name, run_id from runs")).items()
    assert lab.column("select name from runs where source_state <> 'present'") == ["first"]
    assert lab.column("select count(*) from episodes") == [16]


def test_a_database_in_object_storage_is_read_with_its_log(tmp_path, s3):
    with closing(sqlite3.connect(database(tmp_path))) as writer:
        writer.executescript(f"pragma journal_mode = wal; {NEW_POINT}")
        for name in ("mlflow.db", "mlflow.db-wal"):
            s3.put(f"runs/{name}", (tmp_path / name).read_bytes())
    lab = Lab(tmp_path / "lab")
    lab.ingest(s3.url("runs"))
    assert lab.sql("select count(*), max(reward) from episodes") == [(13, 9999)]


@pytest.mark.slow
def test_a_damaged_database_is_reported_and_loses_no_row(lab):
    file = database(lab.results)
    lab.ingest()
    file.write_bytes(file.read_bytes()[:9000])
    lab.ingest()
    assert lab.column("select distinct code from problems where severity = 'error'") == ["malformed"]
    assert lab.column("select count(*) from episodes") == [12]


def test_a_database_of_any_name_beside_mlruns_is_known_by_its_tables(tmp_path):
    (tmp_path / "mlruns").mkdir()
    database(tmp_path).rename(tmp_path / "store.sqlite")
    (tmp_path / "Thumbs.db").write_bytes(b"no database")
    with closing(sqlite3.connect(tmp_path / "optuna.db")) as other:
        other.execute("create table metrics (trial)")
    content = read_folder(tmp_path)
    assert (len(content.runs), content.problems) == (3, [])
