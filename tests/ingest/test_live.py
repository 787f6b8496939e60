"""Folders that are being written."""

import time

import pytest

from helpers import ml_agents
from helpers.results import START, monitor
from runlake.flows.crawl import listing


@pytest.fixture
def live(lab):
    lab.configure(live_minutes=15)
    return lab


def let_an_hour_pass(monkeypatch):
    tree = listing.Listing.tree

    def later(self, *arguments):
        self.now = time.time() + 3600
        return tree(self, *arguments)

    monkeypatch.setattr(listing.Listing, "tree", later)


def test_half_a_line_waits_and_is_never_a_smaller_number(live):
    now = int(time.time()) - 10
    monitor(live.results / "a", [1], now, tail="12")
    assert not live.ingest().has_errors
    assert live.sql("select status, ended_at, (select list(reward) from episodes) from runs") == [
        ("running", None, [1])
    ]
    monitor(live.results / "a", [1, 125], now)
    live.ingest()
    assert live.sql("select status, (select list(reward) from episodes) from runs") == [("running", [1, 125])]
    assert live.sql("from problems") == []


def test_a_running_run_ends_even_if_no_file_changes(live, monkeypatch):
    events = ml_agents.launch({1000: 1.0, 2000: 2.0}, int(time.time()) - 10)
    events.write(live.results / "ball/Ball").write_bytes(bytes(events)[:-5])
    live.ingest()
    assert live.sql("select status, (select count(*) from metrics) from runs") == [("running", 1)]
    assert live.ingest().ingest_id is None
    let_an_hour_pass(monkeypatch)
    live.ingest()
    assert live.sql("select status, (select list(code) from problems) from runs") == [("stopped", ["cut_off"])]
    assert live.ingest().ingest_id is None


@pytest.mark.parametrize("only_status", [False, True])
@pytest.mark.slow
def test_what_was_known_from_half_a_json_file_stays(live, only_status):
    status = live.results / "ball/run_logs/training_status.json"
    ml_agents.write_run(live.results / "ball")
    for file in list(live.results.rglob("*.*")) if only_status else ():
        if file != status:
            file.unlink()
    live.ingest()
    known = "select run_id, behavior, framework_version, source_state, (select count(*) from checkpoints) from runs"
    before, text = live.sql(known), status.read_text()
    for cut in (text[:200], "", text):
        status.write_text(cut)
        assert not live.ingest().has_errors
        assert live.sql(known) == before
    assert live.column("select count(*) from checkpoints where remembered") == [0]


def test_a_fresh_copy_of_an_old_run_is_not_running(live):
    monitor(live.results / "a", [1, 2], START)
    live.ingest()
    assert live.column("select status from runs") == ["unknown"]


def test_a_table_whose_last_value_was_cut_long_ago_is_the_same_run_once_it_grows(lab):
    file = lab.results / "train.csv"
    file.write_text("episode,reward\n0,10.25\n1,11")
    lab.ingest()
    [run_id] = lab.column("select run_id from runs")
    file.write_text("episode,reward\n0,10.25\n1,11.25\n2,12.25\n")
    lab.ingest()
    assert lab.sql("select run_id, sum(reward) from episodes group by 1") == [(run_id, 33.75)]
