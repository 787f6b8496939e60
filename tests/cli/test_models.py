"""`best --copy-to` and `checkpoints`, on synthetic folders whose models are a few bytes that name themselves."""

import json
import os
import shutil
import time

import pytest

from helpers import ml_agents
from helpers.events import START
from helpers.lake import TRAINERS, age
from helpers.results import Lab
from helpers.rows import Rows
from runlake import RunlakeError
from runlake.report.models.copying import copy_best
from runlake.report.models.keeping import reasons_to_keep
from runlake.report.models.saves import read_saves

pytestmark = pytest.mark.slow

REWARDS = {1000: 1.0, 2000: 9.0, 3000: 3.0, 4000: 4.0, 5000: 5.0}
"""The best is at 2000 and the last at 5000, so with nothing else to consider 1000, 3000 and 4000 can go."""
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def unity_run(lab, name, behaviors=("Ball",), flags=None, status=None, start=None, unscored=None, **settings):
    folder = lab.results / name
    start = start or START + 1000 * len(list(lab.results.iterdir()))
    trainer, listed = ml_agents.trainer(max_steps=5000, **settings), {}
    for behavior in behaviors:
        rewards = {step: reward + (start - START) / 1e6 for step, reward in REWARDS.items()}  # no run copies another
        ml_agents.launch(rewards, start, trainer).write(folder / behavior)
        saves = [(step, None if step == unscored else reward, start + step / 100) for step, reward in REWARDS.items()]
        listed[behavior] = ml_agents.saves(behavior, *saves, folder=f"results/{name}", slash="\\")
        models = [f"{behavior}/{behavior}-{step}.{ending}" for step in REWARDS for ending in ("onnx", "pt")]
        for model in (*models, f"{behavior}/checkpoint.pt", f"{behavior}.onnx"):
            (folder / model).write_text(f"{name}/{model}".ljust(100))
    times = (start - 5, start + 100)
    ml_agents.write_exit(folder, dict.fromkeys(behaviors, trainer), listed | (status or {}), times, flags)
    return folder


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("models"))
    for name in ("plain", "odd [b] name", "by-run", "by-state", "elsewhere", "retrained", "kept"):
        unity_run(lab, name)
    unity_run(lab, "by-file", behaviors=("Net",))
    unity_run(lab, "labelled", behaviors=("Tag",))
    unity_run(lab, "child-1", flags={"initialize_from": "by-run"})
    unity_run(lab, "child-2", behaviors=("Net",), init_path="D:\\game\\results\\By-File\\Net\\Net-3000.pt")
    unity_run(lab, "child-3", init_path="results/by-state/Ball/checkpoint.pt")
    unity_run(lab, "child-4", behaviors=("Other",), init_path="results/elsewhere/Ball")
    unity_run(lab, "child-5", start=START - 5000, init_path="results/retrained/Ball/checkpoint.pt")
    unity_run(lab, "two", behaviors=("Goalie", "Striker"))
    unity_run(lab, "lessons", status={"height": {"lesson_num": 2}})
    unity_run(lab, "self-play", self_play={"window": 10})
    shutil.copytree(unity_run(lab, "original"), lab.results / "original backup")
    for file in unity_run(lab, "best-gone").glob("Ball/Ball-2000.*"):
        file.unlink()
    (unity_run(lab, "cut-off") / "Ball/Ball-5000.pt").write_text("")
    (lab.results / "cut-off/Ball.onnx").unlink()
    (unity_run(lab, "lfs") / "Ball/Ball-2000.onnx").write_text(POINTER)
    (unity_run(lab, "asset") / "Ball/Ball-1000.onnx.meta").write_text("guid: 1")
    (unity_run(lab, "external") / "Ball/Ball-2000.onnx.data").write_text("weights")
    (unity_run(lab, "renamed") / "Ball/good.onnx").write_text("good")
    unity_run(lab, "rewritten")
    for trainer in ("sb3-zoo", "sb3-plain", "rsl-rl", "trl", "tianshou-2"):
        shutil.copytree(TRAINERS / trainer, lab.results / trainer)
    (lab.results / "sb3-zoo/logs/ppo/CartPole-v1_1/CartPole-v1/vecnormalize.pkl").write_text("statistics")
    state = lab.results / "trl/grpo/checkpoint-8/trainer_state.json"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"best_model_checkpoint": "out/checkpoint-4"}))
    shipped = '[[rules]]\npath = "labelled"\nlabels = { shipped = "labelled/Tag/Tag-4000.onnx" }\n'
    lab.configure(shipped + '[[rules]]\npath = "kept"\nlabels = { keep = "yes" }')
    lab.ingest()
    (lab.results / "rewritten/Ball/Ball-2000.onnx").write_text("another model")
    return lab


@pytest.fixture(scope="module")
def listed(lake):
    return json.loads(lake.invoke("checkpoints", "--format", "json").stdout)


def reasons(listed, name):
    return {row["step"]: row["kept_because"] for row in listed if row["name"] == name}


@pytest.mark.parametrize(
    ("name", "deletable"),
    [
        ("plain", [1000, 3000, 4000]),
        ("by-run", []),
        ("by-file", [1000, 4000]),
        ("by-state", [1000, 3000, 4000]),
        ("elsewhere", []),
        ("retrained", []),
        ("labelled", [1000, 3000]),
        ("kept", []),
        ("lessons", []),
        ("self-play", []),
        ("original", [1000, 3000, 4000]),
        ("original backup", []),
        ("cut-off", [1000, 3000]),
        ("asset", [3000, 4000]),
        ("renamed", [1000, 3000, 4000]),
        ("rewritten", []),
        ("cartpole", [1000]),
        ("grpo", []),
        ("2026-01-01_10-00-00", []),
    ],
)
def test_what_can_be_deleted(listed, name, deletable):
    found = reasons(listed, name)
    assert len(found) > 1 and [step for step, reason in found.items() if reason is None] == deletable


def test_each_kept_checkpoint_has_its_reason(listed):
    assert reasons(listed, "by-file") == {1000: None, 2000: "best", 3000: "used by child-2", 4000: None, 5000: "last"}
    assert reasons(listed, "cut-off")[4000] == "for a resume"
    assert reasons(listed, "renamed")[None] == "not scored"


def test_the_list_for_rm_has_whole_paths_and_deletes_nothing(lake):
    folder = lake.results / "odd [b] name"
    before = sorted(folder.rglob("*"))
    paths = lake.invoke("checkpoints", folder, "--deletable", "--print0").stdout.split("\0")
    wanted = [folder / f"Ball/Ball-{step}.{ending}" for step in (1000, 3000, 4000) for ending in ("onnx", "pt")]
    assert paths == [*map(str, wanted), ""] and sorted(folder.rglob("*")) == before
    assert "Deletable: 3 (6 files, 600 B)." in lake.invoke("checkpoints", folder, "--deletable").stdout
    assert lake.invoke("checkpoints", "--print0").returncode == 2
    assert lake.invoke("checkpoints", "--deletable", "--snapshot", "old").returncode == 2


def test_live_runs_links_and_stand_ins_are_kept(lab):
    linked, gone = unity_run(lab, "linked"), unity_run(lab, "gone")
    try:
        (lab.results / "ship.onnx").symlink_to(linked / "Ball/Ball-1000.onnx")
    except OSError:
        pytest.skip("this system makes no links")
    (linked / "Ball/Ball-2000.pt").unlink()
    (linked / "Ball/Ball-2000.pt").symlink_to("Ball-3000.pt")
    for file in (*gone.glob("Ball/Ball-[25]000.*"), gone / "Ball.onnx"):
        file.unlink()
    age(lab.results)
    live = unity_run(lab, "live")
    shutil.rmtree(live / "run_logs")
    (live / "configuration.yaml").unlink()
    for file in live.glob("Ball/events*"):
        file.unlink()
    ml_agents.launch({**REWARDS, 5000: 0.5}, time.time() - 60, ml_agents.trainer(max_steps=10**6)).write(live / "Ball")
    lab.configure(live_minutes=60)
    lab.ingest()
    listed = json.loads(lab.invoke("checkpoints", "--format", "json").stdout)
    assert list(reasons(listed, "linked").values()) == ["has a link to it", "best", "shares a file", None, "last"]
    assert list(reasons(listed, "gone").values()) == [None, "best", None, "best on disk", "last"]
    assert reasons(listed, "live")[1000] == "still running"


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("run", "files"),
    [
        ("two", ["Goalie-2000.onnx", "Striker-2000.onnx"]),
        ("external", ["Ball-2000.onnx", "Ball-2000.onnx.data"]),
        ("grpo", [f"checkpoint-8/{name}" for name in ("model.safetensors", "trainer_state.json", "training_args.bin")]),
        (
            "CartPole-v1_1",
            ["CartPole-v1/args.yml", "CartPole-v1/config.yml", "CartPole-v1/vecnormalize.pkl", "best_model.zip"],
        ),
    ],
)
def test_a_copy_has_what_the_model_needs(lake, tmp_path, run, files):
    assert lake.invoke("best", run, "--copy-to", tmp_path).returncode == 0
    assert sorted(contents(tmp_path)) == files


def test_a_copy_overwrites_nothing(lake, tmp_path):
    assert "at step 2,000 scored 9" in lake.invoke("best", "plain", "--copy-to", tmp_path).stdout
    copied = {"Ball-2000.onnx": (lake.results / "plain/Ball/Ball-2000.onnx").read_bytes()}
    assert contents(tmp_path) == copied
    assert "Already there" in lake.invoke("best", "plain", "--copy-to", tmp_path).stdout
    refused = lake.invoke("best", "external", "--copy-to", tmp_path)
    assert (refused.returncode, "Nothing was copied" in refused.stderr, contents(tmp_path)) == (1, True, copied)


@pytest.mark.parametrize(
    ("run", "folder", "message"),
    [
        ("best-gone", "out", "Ball-2000.onnx. The best that is on disk: --step 5000"),
        ("dqn", "out", "so none is the best"),
        ("lfs", "out", "git lfs pull"),
        ("rewritten", "out", "has changed since it was scored"),
        ("child-*", "out", "5 runs are called"),
        ("plain", "results/two/new", "is a folder of results"),
        ("plain", "results", "is a folder of results"),
        ("plain", "warehouse/new", "inside the warehouse"),
    ],
)
def test_a_refused_copy_says_why_and_writes_nothing(lake, run, folder, message):
    before = sorted(os.walk(lake.folder))
    done = lake.invoke("best", run, "--copy-to", folder)
    assert (done.returncode, message in done.stderr, sorted(os.walk(lake.folder))) == (1, True, before), done.stderr


def test_another_step_can_be_copied(lake, tmp_path):
    lake.invoke("best", "best-gone", "--step", 4000, "--copy-to", tmp_path)
    assert list(contents(tmp_path)) == ["Ball-4000.onnx"]


def test_best_keeps_its_columns_for_one_run(lake):
    heading, row = lake.invoke("best", "plain", "--format", "csv").stdout.splitlines()
    released = "run_id,name,environment,algorithm,step,step_unit,reward,reward_kind,last_reward,file_exists,path"
    assert heading.startswith(released) and "plain/Ball/Ball-2000.onnx" in row


def test_a_model_in_a_bucket_is_neither_copied_nor_deletable(tmp_path):
    rows = Rows()
    rows.run("far", source="s3://bucket/results")
    paths = ["far/1.pt", "far/2.pt", "far/3.pt"]
    rows.add("checkpoints", run_id="far", step=[1, 2, 3], reward=[1, 9, 2], path=paths, file_exists=True)
    rows.all("select 1")
    saves = read_saves(rows.connection)
    assert list(reasons_to_keep(rows.connection, saves).values()) == ["remote", "best", "last"]
    with pytest.raises(RunlakeError, match=r"Download it from s3://bucket/results/far/2\.pt"):
        copy_best(rows.connection, ["far"], tmp_path)


def test_a_best_score_from_the_curve_says_so_and_the_best_logged_model_stays(lab, monkeypatch):
    monkeypatch.setitem(REWARDS, 3000, 8.0)
    unity_run(lab, "run", unscored=2000)
    age(lab.results)
    lab.ingest()
    said = " ".join(lab.invoke("best", "run", "--copy-to", lab.folder / "Models").stdout.split())
    assert "at step 2,000 scored 9 (curve)" in said and "the trainer logged no score for it" in said
    listed = json.loads(lab.invoke("checkpoints", "run", "--format", "json").stdout)
    kept = {row["step"]: row["kept_because"] for row in listed}
    assert kept == {1000: None, 2000: "best", 3000: "best logged", 4000: None, 5000: "last"}
