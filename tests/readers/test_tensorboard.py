"""The general reader of event files, through the real ingest."""

import pytest

from helpers.events import START, EventFile, read_files
from helpers.lake import CORPUS, TRAINERS, age, needs_corpus, query, read, tables
from runlake import ingest
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.kit.events import log, resume


def points():
    return EventFile().scalars("reward", {1: 2.0, 2: 3.0})


@pytest.mark.parametrize("writer", ["torch", "tf2"])
def test_scalars_text_and_hparams_of_the_real_writers(writer):
    lake = read(TRAINERS / f"tensorboard-{writer}")
    run = lake["runs"].filter(path="run").row(0, named=True)
    own = {name: lake[name].filter(run_id=run["run_id"]) for name in ("metrics", "configs", "run_attributes")}
    assert own["metrics"].filter(tag="train/episode_reward").select("step", "value").rows() == [
        (100 * (n + 1), 10 + 2.5 * n + 4 * (n % 3)) for n in range(20)
    ]
    assert own["metrics"].filter(tag="train/loss")["value"].to_list() == [2.0 ** -(n // 4) for n in range(20)]
    assert dict(own["configs"].select("key", "value_number").rows())["learning_rate"] == 0.001
    assert ("text", "notes", "A short run with fixed numbers.") in own["run_attributes"].drop(
        "run_id", "kept_from"
    ).rows()
    assert (run["framework"], run["seed"], run["total_steps"]) == ("tensorboard", 61, None)
    assert (run["reward_tag"], run["inferred"]) == ("train/episode_reward", "reward_tag")
    assert own["metrics"]["step_unit"].is_null().all()
    assert lake["episodes"].height == lake["problems"].height == 0


def test_each_hparams_folder_of_a_sweep_is_a_run(tmp_path):
    EventFile().write(tmp_path / "sweep")
    for n in (1, 2):
        EventFile(count=n).hparams({"lr": n}).scalar("score", 0, n).write(tmp_path / "sweep" / f"{START}.{n}")
    lake = read(tmp_path)
    joined = lake["configs"].join(lake["metrics"], on="run_id")
    assert sorted(joined.select("value_number", "value_right").rows()) == [(1, 1), (2, 2)]


def test_a_lone_file_under_any_name(tmp_path):
    path = points().write(tmp_path, "my curve.bin0")
    (tmp_path / "notes.txt").write_text("nothing")
    for lake in (read(path), read(tmp_path)):
        assert lake["runs"].select("name", "framework").rows() == [("my curve.bin0", "tensorboard")]
        assert lake["metrics"]["value"].to_list() == [2, 3]


def test_a_broken_file_is_a_run_and_costs_no_other_its_rows(tmp_path):
    points().write(tmp_path / "good")
    points().write(tmp_path / "empty").write_bytes(b"")
    points().write(tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\n")
    lake = read(tmp_path)
    assert sorted(lake["runs"]["name"]) == ["good", "pointer"]
    assert lake["problems"]["code"].to_list() == ["lfs_pointer"]
    assert lake["metrics"].height == 2


def test_only_unambiguous_folder_names_are_taken(tmp_path):
    expected = {
        "Hopper-v4/sac/seed_1": ("SAC", "Hopper-v4"),
        "td3_MiniGrid-Empty-5x5-v0_2024-01-02_3/logs": ("TD3", "MiniGrid-Empty-5x5-v0"),
        "double_dqn_1/train": ("DoubleDQN", None),
        "my_dqn/a": (None, None),
        "dqn_vs_ppo/a": (None, None),
        "dqn/ppo/a": (None, None),
        "PPO-v2/Model-v1": ("PPO", None),
    }
    for number, path in enumerate(expected):
        EventFile(pid=number).scalar("x", 1, number).write(tmp_path / path)
    runs = read(tmp_path)["runs"]
    assert {path: tuple(rest) for path, *rest in runs.select("path", "algorithm", "environment").rows()} == expected
    run = runs.filter(path="double_dqn_1/train").row(0, named=True)
    assert (run["name"], run["inferred"]) == ("double_dqn_1/train", "algorithm")


def test_a_large_file_that_grows_ends_with_the_rows_of_a_fresh_ingest(tmp_path, monkeypatch):
    file = EventFile().scalars("x", {step: step for step in range(1000)})
    results, warehouse = tmp_path / "results", tmp_path / "warehouse"
    with monkeypatch.context() as patch:
        patch.setattr(log, "LARGE_BYTES", 0)
        patch.setattr(log, "SMALL_BYTES", 0)
        patch.setattr(resume, "SEGMENT_BYTES", 8000)
        patch.setattr(framing, "CHUNK_BYTES", 4000)
        ingest(age(file.write(results / "run")).parents[1], warehouse, workers=1)
        starts, decode = [], resume.decode_segment
        patch.setattr(resume, "decode_segment", lambda *given: starts.append(given[2]) or decode(*given))
        ingest(age(file.scalar("x", 1000, 1000).write(results / "run")).parents[1], warehouse, workers=1)
    assert len(starts) == 1 and starts[0] > 24000
    assert query(warehouse, "select count(*), sum(value) from metrics") == [(1001, 500500)]
    assert sorted(tables(warehouse)["metrics"].rows()) == sorted(read(results)["metrics"].rows())


@needs_corpus
@pytest.mark.parametrize(
    ("folder", "launches", "counted"),
    [
        ("sb3/multi-launch/sb3_log", 5, [5]),
        ("rllib/pong-restarts/host_def/model1_gpu0_driver_8_workers", 3, [3]),
        ("mlagents/pong-summaries/summaries/4.18.2020.test1_defensive_bumper_learning", 13, [13]),
        ("mlagents/hide-and-seek/results/5/Seeker", 2, [1, 2]),
        ("mlagents/walker-wipeout/results/Running0.1/Walker", 2, [1, 2]),
        ("mlagents/selfplay-ablation-v110/results/RL+Curiosity+GAIL_more/BehaviorTest", 4, [1, 2, 3, 4]),
    ],
)
def test_launches_of_real_runs(folder, launches, counted):
    found, rows, _ = read_files(*(CORPUS / folder).glob("*tfevents*"))
    assert len(found.launches) == launches
    assert rows.filter(superseded=False)["launch"].unique().sort().to_list() == counted
