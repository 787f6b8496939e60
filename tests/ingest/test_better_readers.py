"""What becomes of stored runs when the readers improve."""

import polars as pl
import pytest

from helpers.events import EventFile
from helpers.results import monitor, table
from runlake.flows.crawl.claims import recognise
from runlake.readers import Claim, File, Reader, Run
from runlake.transforms import readers


class Better(Reader):
    """Takes all tables of a folder named `joined` for one run, and knows that `summary.csv` is none."""

    name = "better"

    def claim(self, folder):
        if folder.name == "joined":
            yield Claim(folder.location, list(folder.files.values()))
        elif file := folder.file("summary.csv"):
            yield Claim(file.location, [file])

    def read(self, claim):
        if not claim.lone:
            run = Run(claim.name, marks=["its own"])
            for file in claim.files:
                run.add_episodes(pl.read_csv(file.read(1000)).select("reward"))
            yield run


@pytest.fixture
def installed(monkeypatch):
    def use(*extra, without=()):
        own = {name: reader for name, reader in built_in.items() if name not in without}
        readers.registry().readers.clear()
        readers.registry().readers.update({reader.name: reader for reader in extra} | own)
        readers.revision_of_all.cache_clear()

    built_in = dict(readers.registry().readers)
    yield use
    use()


def test_runs_that_turn_out_to_be_one_live_on_under_one_of_their_ids(lab, installed):
    table(lab.results / "joined/long.csv", [1, 2, 3])
    table(lab.results / "joined/short.csv", [4, 5])
    lab.ingest()
    ids = dict(lab.sql("select name, run_id from runs"))
    installed(Better())
    [note] = lab.ingest().notes
    assert lab.sql("select run_id, framework, source_state from runs") == [(ids["long"], "better", "present")]
    assert (lab.column("select count(*) from episodes"), f"joined/short.csv ({ids['short']})" in note) == ([5], True)
    table(lab.results / "joined/short.csv", [4, 5, 6])
    lab.ingest()
    assert lab.sql("select run_id, count(*) from episodes group by 1") == [(ids["long"], 6)]


def test_a_plug_in_reads_each_claim_to_its_end_before_the_next(lab, installed):
    """runlake's own readers take turns, which one that holds a lock could not."""
    order = []

    class Watched(Better):
        def read(self, claim):
            order.append("begin")
            claim.files[0].read(1000)
            order.append("end")
            return []

    for name in "ab":
        table(lab.results / name / "summary.csv", [1, 2])
    installed(Watched())
    lab.ingest()
    assert order == ["begin", "end"] * 2


def test_a_numbered_monitor_is_known_by_its_name_unless_a_plug_in_may_know_better(lab, installed):
    class Curious(Better):
        def recognise(self, head):
            return "better/log" if b"t_start" in head.data else None

    path = monitor(lab.results / "a", [1, 2])
    file = File(path.as_posix(), "0.monitor.csv", path.stat().st_size, 0.0, "")
    assert (recognise(file), file.was_opened) == ("sb3/monitor", False)
    installed(Curious())
    assert recognise(file) == "better/log"


def test_a_run_with_no_rows_keeps_its_id_too(lab, installed):
    EventFile().text("note", "began").write(lab.results / "joined/summary")
    lab.ingest()
    [run_id] = lab.column("select run_id from runs")

    def claim(self, folder):
        return [Claim(folder.location, list(folder.walk()))] if folder.name == "joined" else []

    installed(type("Wider", (Better,), {"claim": claim, "read": lambda self, claim: [Run("joined", marks=["own"])]})())
    lab.ingest()
    assert lab.sql("select run_id, framework, status from runs") == [(run_id, "better", "empty")]


def test_a_run_that_is_none_to_a_better_reader_is_retired_with_a_note(lab, installed):
    table(lab.results / "summary.csv", [1, 2, 3])
    lab.ingest()
    installed(Better())
    assert lab.ingest().notes[0].startswith("Retired: summary.csv")
    assert lab.sql("select (select count(*) from runs), (select count(*) from episodes)") == [(0, 0)]


def test_so_is_one_that_its_own_reader_no_longer_claims(lab, installed, monkeypatch):
    table(lab.results / "summary.csv", [1, 2, 3])
    lab.ingest()
    monkeypatch.setattr(type(readers.registry().readers["csv"]), "claim", lambda self, folder: [])
    installed(type("Idle", (Better,), {"claim": lambda self, folder: []})())
    assert lab.ingest().notes[0].startswith("Retired: summary.csv")
    assert lab.column("select count(*) from runs") == [0]


@pytest.mark.slow
def test_a_file_that_changed_meanwhile_is_never_retired(lab, installed):
    file = table(lab.results / "summary.csv", [1, 2, 3])
    lab.ingest()
    installed(Better())
    table(file, [9])
    lab.ingest()
    assert lab.column("select count(*) from episodes") == [3]


@pytest.mark.slow
def test_removing_a_reader_removes_no_row(lab, installed):
    monitor(lab.results / "a", [1, 2, 3])
    lab.ingest()
    installed(without=["sb3"])
    lab.ingest()
    assert lab.column("select count(*) from episodes join runs using (run_id) where framework = 'sb3'") == [3]


@pytest.mark.slow
def test_the_tags_of_runs_that_turn_out_to_be_one_are_all_kept(lab, installed):
    table(lab.results / "joined/long.csv", [1, 2, 3])
    table(lab.results / "joined/short.csv", [4, 5])
    lab.ingest()
    lab.invoke("tag", "long", "note=first")
    lab.invoke("tag", "short", "note=second", "team=red")
    installed(Better())
    assert any(note.startswith("Kept the tags of runs that have left: short") for note in lab.ingest().notes)
    assert lab.sql("select note, team from run_labels") == [("first", "red")]
    assert "second" in lab.invoke("tag").stdout
