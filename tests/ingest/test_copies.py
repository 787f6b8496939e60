"""Copies of a part of a run are duplicates, and copies that went their own ways are not."""

import shutil

import pytest

from helpers import ml_agents
from helpers.results import START, monitor, table


def originals(lab):
    return dict(lab.sql("select r.path, o.path from runs r left join runs o on o.run_id = r.duplicate_of"))


@pytest.mark.parametrize("copied", [[0], [1], [1, 2]])
@pytest.mark.parametrize("together", [False, True])
def test_a_copy_with_only_some_monitor_files(lab, copied, together):
    for worker in range(3):
        monitor(lab.results / "whole", [worker, 7, 10 + worker], START + worker / 10, f"{worker}.monitor.csv")
    if not together:
        lab.ingest()
    (lab.results / "a").mkdir()
    for worker in copied:
        shutil.copy(lab.results / f"whole/{worker}.monitor.csv", lab.results / "a")
    lab.ingest()
    assert originals(lab) == {"whole": None, "a": "whole"}


def test_an_ml_agents_copy_without_its_event_files(lab):
    ml_agents.write_run(lab.results / "whole")
    ml_agents.write_run(lab.results / "another seed", start=START + 500)
    shutil.copytree(lab.results / "whole", lab.results / "a", ignore=shutil.ignore_patterns("events*"))
    lab.ingest()
    assert originals(lab) == {"whole": None, "another seed": None, "a": "whole"}


def status_only(folder, steps, start=START):
    saves = ml_agents.saves("Ball", *((step, step / 100, start + step) for step in steps))
    (folder / "run_logs").mkdir(parents=True, exist_ok=True)
    (folder / "run_logs/training_status.json").write_text(ml_agents.status_text({"Ball": saves}))


@pytest.mark.parametrize(
    ("steps", "start", "same"),
    [
        ([200, 300], START, True),
        ([700, 800], START, True),
        ([700, 800], START + 9000, False),
        ([200], START + 1, False),
    ],
)
def test_a_moved_status_file_whose_list_has_rolled_on(lab, steps, start, same):
    status_only(lab.results / "old/ball", [100, 200])
    lab.ingest()
    shutil.rmtree(lab.results / "old")
    status_only(lab.results / "new/ball", steps, start)
    lab.ingest()
    assert originals(lab) == {"old/ball": "new/ball" if same else None, "new/ball": None}


WRITERS = {
    "monitor": monitor,
    "table": lambda folder, rewards: table(folder.with_suffix(".csv"), rewards),
    "events": lambda folder, rewards: ml_agents.launch(
        {1000 * step: float(reward) for step, reward in enumerate(rewards, 1)}
    ).write(folder / "Ball"),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_copy_counts_as_a_run_once_both_go_on_differently(lab, write):
    start = list(range(40))
    write(lab.results / "a", [*start, *range(100, 121)])
    write(lab.results / "b", start)
    lab.ingest()
    assert lab.column("select count(duplicate_of) from runs") == [1]
    write(lab.results / "b", [*start, *range(200, 220)])
    lab.ingest()
    assert lab.sql("select count(*), count(duplicate_of) from runs") == [(2, 0)]


def test_long_tables_that_differ_only_at_the_very_end_are_two(lab):
    table(lab.results / "a.csv", [*range(1030), 1, 2])
    table(lab.results / "b.csv", [*range(1030), 3])
    lab.ingest()
    assert lab.column("select count(duplicate_of) from runs") == [0]


def test_a_copy_in_which_one_monitor_is_cut_short(lab):
    for name, length in (("whole", 40), ("a", 3)):
        monitor(lab.results / name, range(100, 140))
        monitor(lab.results / name, range(length), START + 0.1, "1.monitor.csv")
    lab.ingest()
    assert originals(lab) == {"whole": None, "a": "whole"}


def test_two_algorithms_that_share_a_seeded_warm_up_are_two(lab):
    table(lab.results / "dqn_seed1.csv", range(30))
    table(lab.results / "ddqn_seed1.csv", range(50))
    lab.ingest()
    assert lab.column("select count(duplicate_of) from runs") == [0]
