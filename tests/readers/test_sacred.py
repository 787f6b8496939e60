"""Sacred's folders. The fixture is Sacred's own, and what is changed in it or put beside it is synthetic."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from helpers.events import EventFile
from helpers.lake import TRAINERS
from helpers.results import table
from runlake.readers import read_folder
from runlake.transforms import readers

PLANTED = "planted-person"


@pytest.fixture
def run(lab):
    """The first seed's folder, alone."""
    return shutil.copytree(TRAINERS / "sacred/sacred/qmix/3m/1", lab.results / "sacred/1")


def change(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def start_of(run):
    return datetime.fromisoformat(json.loads((run / "run.json").read_text())["start_time"]).replace(tzinfo=UTC)


def events_of(run):
    events = EventFile(start_of(run).timestamp())
    for step in (100, 200, 300, 400):
        for tag, value in (("return_mean", 1 + step / 100), ("return_std", 0.5), ("ep_length_mean", 0.25)):
            events.scalar(tag, step, value)
    return events


@pytest.mark.slow
def test_two_seeds_are_one_variant_and_nothing_personal_is_stored(lab):
    shutil.copytree(TRAINERS / "sacred", lab.results, dirs_exist_ok=True)
    for file in lab.results.rglob("run.json"):
        change(file, host={"hostname": PLANTED}, meta={"options": PLANTED}, fail_trace=[PLANTED])
        change(file.with_name("config.json"), wandb_team=PLANTED)
        file.with_name("cout.txt").write_text(PLANTED)
    lab.ingest()
    assert lab.sql("select environment, lower(algorithm), run_count, reward_mean from leaderboard") == [
        ("3m", "qmix", 2, 5.5)
    ]
    assert lab.sql("select name, seed, status, total_steps from runs order by 1") == [
        ("qmix/3m/1", 1, "finished", 400),
        ("qmix/3m/2", 2, "finished", 400),
    ]
    rounds = (
        "select env_step, reward, reward_std, episode_count from evaluations join runs using (run_id) where seed = 1"
    )
    assert sorted(lab.sql(rounds)) == [(200, 5, 0.5, 8), (400, 9, 0.5, 8)]
    for file in lab.warehouse.rglob("*.parquet"):
        assert PLANTED not in str(pl.read_parquet(file).rows())


def test_info_gives_the_same_points_and_no_pickle_is_loaded(run):
    def points(content):
        return content.runs[0].metrics.select("tag", "step", "value").rows()

    wanted = points(read_folder(run))
    (run / "metrics.json").write_text("{}")
    change(run / "info.json", grad_norm=[{"py/reduce": [{"py/function": "torch.load"}]}], grad_norm_T=[100])
    content = read_folder(run)
    assert (points(content), [problem.code for problem in content.problems]) == (wanted, ["bad_value"])


@pytest.mark.parametrize(
    ("saved", "budget", "status"),
    [("RUNNING", 400, "finished"), ("RUNNING", 900, "stopped"), ("FAILED", 400, "stopped")],
)
def test_status(run, saved, budget, status):
    change(run / "run.json", status=saved)
    change(run / "config.json", t_max=budget)
    assert read_folder(run).runs[0].run.status == status


@pytest.mark.slow
def test_files_caught_while_they_are_rewritten_lose_nothing(lab, run):
    lab.configure(live_minutes=5)
    change(run / "run.json", status="RUNNING")
    contents = {file: file.read_bytes() for file in run.iterdir()}
    lab.ingest()
    [(run_id, count)] = lab.sql("select run_id, count(*) from metrics group by 1")
    for file in (run / name for name in ("run.json", "metrics.json", "info.json")):
        file.write_bytes(b"" if file.name == "run.json" else contents[file][:90])
    lab.ingest()
    assert lab.sql("select run_id, count(*) from metrics group by 1") == [(run_id, count)]
    for file, content in contents.items():
        file.write_bytes(content)
    change(run / "metrics.json", epsilon={"steps": [400], "values": [0.1]})
    lab.ingest()
    assert lab.sql("select run_id, count(*) from metrics group by 1") == [(run_id, count + 1)]


def test_weights_are_found_by_name_seed_and_local_start(lab, run):
    change(run / "config.json", save_model=True)
    local = start_of(run) + timedelta(hours=5.5)
    own, *others = (
        f"{name}_{time:%Y-%m-%d_%H-%M-%S}"
        for name, time in [("qmix_", local), ("qmix_", local + timedelta(minutes=1)), ("qmix_seed12_3m", local)]
    )
    for token in (own, *others):
        for name in ("400/agent.th", "400/opt.th"):
            (lab.results / "models" / token / name).parent.mkdir(parents=True, exist_ok=True)
            (lab.results / "models" / token / name).touch()
    lab.ingest()
    assert lab.sql("select env_step, path from checkpoints") == [(400, f"models/{own}/400/agent.th")]


@pytest.mark.slow
def test_its_event_files_keep_their_stored_id_and_are_the_duplicate(lab, run, monkeypatch):
    events_of(run).write(lab.results / "tb_logs/qmix__then")
    with monkeypatch.context() as patch:
        patch.setattr(type(readers.registry().readers["sacred"]), "claim", lambda self, folder: [])
        patch.setattr(type(readers.registry().readers["sacred"]), "recognise", lambda self, head: None)
        patch.setattr(readers, "_shared_code", lambda: "earlier")
        for cached in (readers.revision, readers.revision_of_all):
            cached.cache_clear()
        lab.ingest()
    for cached in (readers.revision, readers.revision_of_all):
        cached.cache_clear()
    [(stored, framework)] = lab.sql("select run_id, framework from runs")
    lab.ingest()
    [(own, no_other), copy] = lab.sql("select run_id, duplicate_of from runs where framework = 'sacred' order by path")
    assert (framework, no_other, copy) == ("tensorboard", None, (stored, own))


def test_a_script_that_keeps_its_own_log_is_one_run_with_sacreds_settings(lab, run):
    (run / "config.json").write_text('{"lr": 0.5}')
    (run / "metrics.json").write_text("{}")
    (run / "info.json").unlink()
    table(run / "rewards.csv", [1, 2])
    lab.ingest()
    assert lab.sql("select framework, value from runs left join configs using (run_id)") == [("csv", "0.5")]
