"""An ingest holds a bounded share of its work at a time, and compares only runs whose keys meet."""

import shutil
import threading

import pytest

from helpers.lake import DATA, TRAINERS
from helpers.results import START, assert_same_rows, monitor
from runlake.flows import ingest
from runlake.flows.crawl import jobs
from runlake.flows.history import linking, relatives, state
from runlake.flows.publish import commit
from runlake.flows.read import runner

pytestmark = pytest.mark.slow


@pytest.fixture
def linked(monkeypatch):
    """The names of the runs in each group that is linked."""
    groups, link = [], linking.link

    def noting(group, stored):
        groups.append(sorted(record.row["name"] for record in group.runs.values()))
        link(group, stored)

    monkeypatch.setattr(linking, "link", noting)
    return groups


def test_small_batches_pages_and_groups_give_the_same_tables_and_words(lab, monkeypatch):
    for source, name in ((DATA, "data"), (TRAINERS / "sb3-zoo", "zoo"), (TRAINERS / "sb3-zoo", "a copy")):
        shutil.copytree(source, lab.results / name)
    at_once, expected = lab.ingest(), lab.tables()
    assert expected["runs"]["duplicate_of"].count() > 0
    shutil.rmtree(lab.warehouse)
    monkeypatch.setattr(runner, "BATCH_COST", 1 << 20)
    monkeypatch.setattr(state, "PAGE_RUNS", 2)
    monkeypatch.setattr(state, "HELD_RUNS", 3)
    monkeypatch.setattr(relatives, "GROUP_RUNS", 1)
    monkeypatch.setattr(relatives, "JOINED_RUNS", 8)
    monkeypatch.setattr(ingest, "FILE_ROWS", 10)
    monkeypatch.setattr(commit, "AUDITED_ROWS", 1)
    streamed = lab.ingest()
    assert_same_rows(lab.tables(), expected)
    for name in ("runs_read", "runs_failed", "frameworks", "problems", "notes", "advice"):
        assert getattr(streamed, name) == getattr(at_once, name)


def test_reading_all_again_holds_the_records_of_only_a_few_runs(lab, monkeypatch):
    def write(rewards):
        for number in range(12):
            monitor(lab.results / f"run{number:02}", [number, *rewards], START + number)

    monkeypatch.setattr(runner, "BATCH_COST", 2 * runner.CLAIM_COST)
    monkeypatch.setattr(jobs, "UNPACKED_AT_ONCE", 2)
    monkeypatch.setattr(state, "PAGE_RUNS", 2)
    monkeypatch.setattr(state, "HELD_RUNS", 2)
    write([1])
    lab.ingest()
    held, replace = [], state.State.replace
    monkeypatch.setattr(state.State, "replace", lambda self, *rest: held.append(len(self.runs)) or replace(self, *rest))
    write([1, 2])
    assert lab.ingest().runs_read == 12
    assert 0 < max(held) <= 6
    assert_same_rows(lab.tables(), lab.fresh())


def test_runs_that_only_start_alike_are_not_compared(lab, linked):
    for number in range(5):
        monitor(lab.results / f"run{number}", [number, 1, 2, 3], START)
    rows = [f"{seed},{episode},-200" for seed in range(30) for episode in range(1, 9)]
    (lab.results / "sweep.csv").write_text("seed,episode,reward\n" + "\n".join(rows) + "\n")
    assert (lab.ingest().runs_read, linked) == (35, [])


def test_a_change_links_only_its_own_family(lab, linked):
    for number in range(2):
        monitor(lab.results / f"run{number}", [number, 1, 2], START + number)
        shutil.copytree(lab.results / f"run{number}", lab.results / f"run{number} again")
    lab.ingest()
    monitor(lab.results / "run1 again", [1, 1, 2, 3], START + 1)
    lab.ingest()
    assert linked[1:] == [["run1", "run1 again"]]
    assert lab.column("select name from runs where duplicate_of is not null order by 1") == ["run0 again", "run1"]


def test_only_two_batches_for_each_worker_exist_at_a_time():
    class Echo(runner.Runner):
        def read_patiently(self, batch):
            assert threading.current_thread() is not threading.main_thread()
            return batch

    echo, made = Echo(1), []
    echo.workers = 3
    results, read_by_then = [], []
    batches = (made.append(number) or number for number in range(50))
    for result in echo.read(batches, meanwhile=lambda: read_by_then.append(len(results))):
        assert len(made) <= len(results) + 6
        results.append(result)
    assert sorted(results) == [(number, number) for number in range(50)]
    assert read_by_then == [49]


def test_a_batch_of_many_runs_is_written_in_portions_with_the_same_rows(lab, monkeypatch):
    for number in range(3):
        rows = [f"{seed},{episode},{number + seed / episode}" for seed in range(1, 4) for episode in (1, 2, 3)]
        (lab.results / f"sweep{number}.csv").write_text("\n".join(["seed,episode,reward", *rows, ""]))
    whole = lab.fresh()
    monkeypatch.setattr("runlake.flows.read.batch.HELD_RUNS", 4)
    monkeypatch.setattr("runlake.flows.read.batch.BYTES_TOGETHER", 0)
    result = lab.ingest()
    assert (result.runs_read, len(list(result.snapshot.glob("episodes/*")))) == (9, 2)
    assert_same_rows(lab.tables(), whole)
