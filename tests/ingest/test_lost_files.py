"""Whichever of a run's files is deleted, damaged or unreadable, its rows stay, and none counts twice."""

import errno
import gzip
import os
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from helpers import ml_agents
from helpers.lake import DATA, TRAINERS
from helpers.results import START, assert_same_rows, monitor, table
from runlake.transforms.kit.events import log, resume
from runlake.transforms.model import files

pytestmark = pytest.mark.slow

SCORES = "select run_id, final_reward, total_steps, status, point_count from run_summary order by all"
CURVE = "select launch, step, value, superseded from metrics order by all"


def without_marks(tables, names=("episodes", "evaluations", "metrics", "configs")):
    return {name: tables[name].with_columns(kept_from=pl.lit(None, pl.String)) for name in names}


def one_of_each_kind(folder):
    kinds = {}
    for file in sorted(folder.rglob("*")):
        if file.is_file() and file.stat().st_size and "checkpoint_0" not in str(file):
            kinds.setdefault((file.parent, "".join(filter(str.isalpha, file.name))), file)
    return [file.relative_to(folder) for file in kinds.values()]


@pytest.mark.parametrize(
    "trainer",
    [*(TRAINERS / name for name in ("sb3-plain", "sb3-zoo", "sb3-tensorboard", "joyrl", "rllib-old")), None],
    ids=lambda folder: folder.name if folder else "ml-agents",
)
def test_deleting_any_one_file_of_a_real_run_changes_no_row_and_no_score(lab, trainer):
    trainer = trainer or next(DATA.glob("ml-agents*/**/run_logs")).parent
    victims = one_of_each_kind(trainer)
    for number in range(len(victims)):
        shutil.copytree(trainer, lab.results / str(number) / trainer.name)
    lab.ingest()
    before, scores = lab.tables(), lab.sql(SCORES)
    for number, victim in enumerate(victims):
        (lab.results / str(number) / trainer.name / victim).unlink()
    lab.ingest()
    after = lab.tables()
    assert lab.sql(SCORES) == scores
    for name, rows in without_marks(after, ["episodes", "evaluations", "configs"]).items():
        assert_frame_equal(rows, before[name], check_row_order=False, rel_tol=1e-6)
    point = ["run_id", "tag", "step", pl.col("value").round_sig_figs(4)]
    assert (
        before["metrics"]
        .select(point)
        .join(after["metrics"].select(point), pl.all(), "anti", nulls_equal=True)
        .is_empty()
    )
    facts = ["run_id", "config_id", "algorithm", "environment", "seed", "step_budget", "started_at", "source_state"]
    assert after["runs"].select(facts).sort("run_id").equals(before["runs"].select(facts).sort("run_id"))
    assert lab.column("select count(*) from runs where duplicate_of is null") == [1]


def resumed(lab):
    folder = lab.results / "ball/Ball"
    first = ml_agents.launch({1000: 1.0, 2000: 2.0, 3000: 3.0}).write(folder)
    second = ml_agents.launch({3000: 30.0, 4000: 40.0, 5000: 50.0}, START + 1000).write(folder)
    lab.ingest()
    return first, second


def test_a_deleted_resume_stays_with_a_warning_that_says_how_to_drop_it(lab):
    _, second = resumed(lab)
    before, [run_id] = lab.sql(CURVE), lab.column("select run_id from runs")
    second.unlink()
    [problem] = [problem for problem in lab.ingest().problems if problem["code"] == "remembered"]
    assert lab.sql(CURVE) == before
    assert lab.column("select distinct kept_from from metrics where launch = 2") == [f'["Ball/{second.name}"]']
    assert (problem["severity"], second.name in problem["message"]) == ("warning", True)
    assert f"`runlake forget {run_id}` and ingest again" in problem["message"]
    lab.invoke("forget", run_id, "--yes")
    lab.ingest()
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.parametrize("ingests_between", [False, True])
def test_a_run_that_lost_a_file_resumes_as_if_it_had_it(lab, lost, ingests_between):
    file = resumed(lab)[lost]
    ids, content = lab.column("select run_id from runs"), file.read_bytes()
    file.unlink()
    if ingests_between:
        lab.ingest()
    ml_agents.launch({5000: 500.0, 6000: 600.0}, START + 2000).write(file.parent)
    lab.ingest()
    kept = lab.sql(CURVE), lab.sql(SCORES)
    file.write_bytes(content)
    lab.ingest()
    assert kept == (lab.sql(CURVE), lab.sql(SCORES))
    assert lab.column("select run_id from runs") == ids
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_large_run_keeps_a_lost_file_too(lab, monkeypatch):
    monkeypatch.setattr(log, "LARGE_BYTES", 0)
    monkeypatch.setattr(log, "SMALL_BYTES", 0)
    monkeypatch.setattr(resume, "SEGMENT_BYTES", 300)
    first, _ = resumed(lab)
    before = lab.sql(CURVE)
    first.unlink()
    lab.ingest()
    assert lab.sql(CURVE) == before


def test_the_other_workers_go_on_counting_steps_after_one_monitor_is_deleted(lab):
    for worker in range(2):
        monitor(lab.results / "a", [500, 500], START + worker / 10, f"{worker}.monitor.csv")
    lab.ingest()
    (lab.results / "a/1.monitor.csv").unlink()
    monitor(lab.results / "a", [500, 500, 500, 7])
    lab.ingest()
    assert lab.sql("select worker, reward, env_step from episodes order by episode") == [
        *((0, 500, 10), (1, 500, 20), (0, 500, 30), (1, 500, 40)),
        *((0, 500, 50), (0, 7, 60)),
    ]
    assert lab.column("select total_steps from runs") == [60]


@pytest.mark.parametrize("name", ["second.monitor.csv", "1.monitor.csv.gz", "1.monitor.csv.bak"])
def test_a_renamed_or_zipped_file_counts_once(lab, name):
    monitor(lab.results / "a", [1, 2])
    file = monitor(lab.results / "a", [3, 4], START + 0.1, "1.monitor.csv")
    lab.ingest()
    content = file.read_bytes()
    file.unlink()
    file.with_name(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    lab.ingest()
    assert lab.sql("select run_count, (select max(point_count) from run_summary) from leaderboard") == [(1, 4)]
    file.with_name(name).unlink()
    file.write_bytes(content)
    lab.ingest()
    assert_same_rows(lab.tables(), lab.fresh(), only=lab.column("select run_id from runs where path = 'a'"))


def test_what_a_remaining_file_now_says_otherwise_is_not_kept(lab):
    monitor(lab.results / "a", [1, 2])
    lost = monitor(lab.results / "a", [3, 4], START + 0.1, "1.monitor.csv")
    lab.ingest()
    lost.unlink()
    lab.ingest()
    monitor(lab.results / "a", [1, 9])
    lab.ingest()
    assert lab.column("select reward from episodes order by all") == [1, 3, 4, 9]


def test_a_line_that_is_damaged_while_the_file_grows_keeps_its_row(lab):
    file = table(lab.results / "mine.csv", [1, 2, 3])
    lab.ingest()
    table(file, [1, "#REF!", 3, 4, 5])
    lab.ingest()
    assert lab.column("select reward from episodes order by episode") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("rewards", [[5, 1, 8, 2], [5, 6, 7, 0], [5, 9, 6, 7, 8, 1, 1, 1, 1, 1, 1, 1, 1]])
def test_a_new_training_with_the_same_first_row_overwrites(lab, rewards):
    old = [5, 6, 7, 8, 9, 1, 2, 3, 4]
    file = table(lab.results / "mine.csv", old)
    lab.ingest()
    [first] = lab.column("select run_id from runs")
    listed = (
        "select source_state, list(reward order by episode) from runs join episodes using (run_id) group by run_id, 1"
    )
    ids = set()
    for now in (rewards, [*rewards, 3]):
        table(file, now)
        lab.ingest()
        assert sorted(lab.sql(listed)) == [("overwritten", old), ("present", now)]
        ids.update(lab.column("select run_id from runs where source_state = 'present'"))
    assert len(ids - {first}) == 1
    table(file, old)  # from a backup
    lab.ingest()
    assert lab.column("select run_id from runs where source_state = 'present'") == [first]
    assert sorted(lab.sql(listed)) == [("overwritten", [*rewards, 3]), ("present", old)]


def test_a_fixed_seed_that_repeats_the_start_loses_nothing_before_or_after_it_differs(lab):
    file = table(lab.results / "mine.csv", [5, 6, 7, 8, 9])
    lab.ingest()
    table(file, [5, 6])
    lab.ingest()
    assert lab.column("select reward from episodes order by episode") == [5, 6, 7, 8, 9]
    table(file, [5, 6, 1, 2])
    lab.ingest()
    counts = "select source_state, count(*) from runs join episodes using (run_id) group by 1 order by 1"
    assert lab.sql(counts) == [("overwritten", 5), ("present", 4)]


@pytest.mark.parametrize("now", [[5.12, 6.35, 7.0], [5.123, 60, 7.0], [5.123, 6.346, 7.0, 8]])
def test_a_rounded_corrected_or_longer_table_is_the_same_run(lab, now):
    file = table(lab.results / "mine.csv", [1, 5.123, 6.346, 7.0])
    lab.ingest()
    table(file, [1, *now])
    lab.ingest()
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.fixture
def locked(monkeypatch):
    """The names of the files that refuse to open. Their size and times stay, as an archived object's do."""
    names = set()

    def refusing(path, mode, buffering):
        if os.path.basename(path) in names:
            raise PermissionError(errno.EACCES, "Permission denied")
        return open(path, mode, buffering)

    monkeypatch.setattr(files, "open", refusing, raising=False)
    return names


@pytest.mark.parametrize("name", ["mine.csv", "0.monitor.csv", "1.monitor.csv"])
@pytest.mark.parametrize("cache_is_lost", [False, True])
def test_an_unreadable_file_keeps_its_rows_through_a_new_rule_and_is_tried_again(lab, locked, name, cache_is_lost):
    table(lab.results / "mine.csv", [1, 2])
    monitor(lab.results / "a", [3, 4])
    monitor(lab.results / "a", [5, 6], START + 0.1, "1.monitor.csv")
    lab.ingest()
    before = lab.tables()
    locked.add(name)
    if cache_is_lost:
        (lab.warehouse / "kinds.cache").unlink()
    lab.configure('[[rules]]\npath = "**"\nseed = 7')
    assert lab.ingest().has_errors
    assert_same_rows(without_marks(lab.tables()), before)
    assert lab.sql("select source_state, seed from runs") == [("present", 7)] * 2
    assert lab.ingest().ingest_id is None
    locked.clear()
    lab.ingest()
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_file_that_is_locked_from_the_start_is_read_once_it_is_free(lab, locked):
    monitor(lab.results / "a", [3, 4])
    table(lab.results / "mine.csv", [1, 2])
    locked.update(["0.monitor.csv", "mine.csv"])
    lab.ingest()
    locked.clear()
    lab.ingest()
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.parametrize("content", [b'{"revision": [], "kinds": []}', b"", None])
def test_a_damaged_cache_changes_no_result(lab, content):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    cache = lab.warehouse / "kinds.cache"
    flipped = bytes(byte ^ (at == 40) for at, byte in enumerate(cache.read_bytes()))
    cache.write_bytes(flipped if content is None else content)
    assert lab.ingest().ingest_id is None


def test_a_new_training_with_sparse_rewards_overwrites_though_few_rows_differ(lab):
    for successes in (range(151, 154), range(990, 995)):
        table(lab.results / "mine.csv", [int(episode in successes) for episode in range(1000)])
        lab.ingest()
    assert sorted(lab.column("select source_state from runs")) == ["overwritten", "present"]


def test_runs_that_are_taken_out_of_a_table_are_missing(lab):
    for seeds in (range(4), range(2)):
        rows = "".join(f"{seed},{episode},{seed * episode}\n" for seed in seeds for episode in range(1, 4))
        (lab.results / "sweep.csv").write_text(f"seed,episode,reward\n{rows}")
        lab.ingest()
    assert lab.column("select source_state from runs order by seed") == ["present"] * 2 + ["missing"] * 2


@pytest.mark.parametrize("rounds", [5, 6])
def test_a_run_that_loses_its_main_array_stays_with_its_repeats(lab, rounds):
    for seed in range(3):
        (lab.results / f"dqn/seed{seed}").mkdir(parents=True)
        np.save(lab.results / f"dqn/seed{seed}/rewards.npy", np.arange(1.0, 21) + seed)
        np.save(lab.results / f"dqn/seed{seed}/eval_rewards.npy", np.arange(50.0, 55) + seed)
    lab.ingest()
    before = lab.sql("select run_count, reward_mean from leaderboard")
    (lab.results / "dqn/seed1/rewards.npy").unlink()
    if rounds > 5:
        np.save(lab.results / "dqn/seed1/eval_rewards.npy", np.arange(51.0, 51 + rounds))
    lab.ingest()
    assert lab.sql("select run_count, reward_mean from leaderboard") == before == [(3, 20.5)]


def test_an_array_of_zeros_that_fills_up_is_one_run_scored_on_what_is_filled(lab):
    for filled in (30, 100):
        np.save(lab.results / "rewards.npy", np.pad(np.arange(1.0, filled + 1), (0, 100 - filled)))
        lab.ingest()
        assert lab.sql("select count(*), max(point_count) from run_summary") == [(1, filled)]
