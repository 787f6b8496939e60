"""An ingest loads and writes only the part of the state that it changes."""

import shutil

import pytest

from helpers.results import START, assert_same_rows, monitor
from runlake.core.config import load_settings
from runlake.flows.crawl.plan import make_plan
from runlake.flows.history import state
from runlake.flows.history.continuity import Evidence
from runlake.warehouse.snapshot.store import Warehouse


@pytest.fixture
def paged(lab, monkeypatch):
    monkeypatch.setattr(state, "PAGE_RUNS", 2)
    for number in range(10):
        monitor(lab.results / f"run{number}", [number, 1], START + number)
    lab.ingest()
    return lab


def pages(lab):
    snapshot = Warehouse(lab.warehouse).current()
    return {
        (part.page, part.table): part.name for part in (*snapshot.parts, *snapshot.state_parts) if part.page is not None
    }


@pytest.mark.slow
def test_a_grown_run_loads_one_record_and_rewrites_one_page(paged):
    before = pages(paged)
    monitor(paged.results / "run4", [4, 1, 2], START + 4)
    stored = state.State(Warehouse(paged.warehouse).current())
    plan = make_plan(load_settings([paged.results], paged.warehouse, paged.config), stored)
    assert not stored.runs
    assert [len(job.earlier) for job in plan.jobs] == [1]
    assert ([run.row["name"] for run in stored.runs.values()], plan.unchanged) == (["run4"], {"sb3": 9})
    paged.ingest()
    after = pages(paged)
    assert (len({page for page, _ in after}), len({key[0] for key in after if after[key] != before[key]})) == (5, 1)
    assert_same_rows(paged.tables(), paged.fresh())


def test_a_copy_is_linked_across_pages_and_unlinked_when_its_original_is_forgotten(paged):
    shutil.copytree(paged.results / "run0", paged.results / "the copy")
    paged.ingest(paged.results / "the copy")
    assert paged.column("select name from runs where duplicate_of is not null") == ["the copy"]
    paged.invoke("forget", "run0", "run8", "run9", "--yes")
    assert paged.sql("select count(*), count(duplicate_of) from runs") == [(8, 0)]


def test_one_bad_cell_in_a_table_of_many_runs_is_one_problem(lab):
    rows = [f"{seed},{episode},{seed * episode}" for seed in range(30) for episode in range(1, 4)]
    rows[40] = "13,2,oops"
    (lab.results / "sweep.csv").write_text("seed,episode,reward\n" + "\n".join(rows) + "\n")
    result = lab.ingest()
    assert (result.runs_read, result.runs_failed, len(result.problems)) == (30, 1, 1)
    assert lab.sql("select seed, line, code from problems join runs using (run_id)") == [(13, 42, "bad_value")]
    assert "in 1 of the unchanged runs" in lab.ingest().notes[0]


def test_a_line_of_no_run_is_one_problem_of_the_file_and_appending_pairs_each_run_once(lab, monkeypatch):
    rows = [f"{seed},{episode},{seed * episode}" for seed in range(30) for episode in range(1, 4)]
    (lab.results / "sweep.csv").write_text("seed,episode,reward\n" + "\n".join(rows) + "\n")
    lab.ingest()
    more = [f"{seed},{episode},1" for seed in range(30, 60) for episode in range(1, 4)]
    (lab.results / "sweep.csv").write_text("seed,episode,reward\n" + "\n".join([*more, "1,2,3,4", *rows[45:]]) + "\n")
    asked, continues = [], Evidence.continues
    monkeypatch.setattr(Evidence, "continues", lambda *arguments: asked.append(1) or continues(*arguments))
    assert (lab.ingest().runs_failed, len(asked)) == (1, 15)
    assert lab.sql("select run_id, code from problems where severity = 'error'") == [(None, "bad_line")]
    assert lab.column("select count(*) from episodes") == [180]
