"""What holds for every reader, checked on the fixtures that it claims."""

import shutil

import polars as pl
import pytest

from helpers.lake import DATA, ROOT, TRAINERS
from helpers.results import Lab, assert_same_rows
from runlake.transforms.readers import registry
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse

every_reader = pytest.mark.parametrize("name", registry().readers)


def filled_lab(folder):
    lab = Lab(folder)
    shutil.copytree(TRAINERS, lab.results / "trainers")
    shutil.copytree(DATA / "ml-agents-synthetic", lab.results / "ml-agents")
    return lab


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    lab = filled_lab(tmp_path_factory.mktemp("whole"))
    lab.ingest()
    shutil.copytree(lab.results, lab.folder / "results [copy] *")
    lab.ingest(lab.folder / "results [copy] *")
    return lab


@pytest.fixture(scope="module")
def halved(tmp_path_factory):
    """Every file cut in the middle and ingested, then made whole and ingested again."""
    lab = filled_lab(tmp_path_factory.mktemp("halved"))
    contents = {file: file.read_bytes() for file in lab.results.rglob("*") if file.is_file()}
    for file, content in contents.items():
        file.write_bytes(content[: len(content) // 2])
    lab.ingest()
    cut = lab.tables()
    for file, content in contents.items():
        file.write_bytes(content)
    lab.ingest()
    return cut, lab.tables(), lab.fresh()


@every_reader
def test_it_has_a_fixture_that_reads_cleanly(whole, name):
    ours = f"run_id in (select run_id from runs where framework = '{name}')"
    assert whole.column(
        f"select count(*) from (select run_id from metrics union select run_id from episodes) where {ours}"
    )[0]
    assert whole.sql(f"select path, message from problems where severity = 'error' and {ours}") == []
    assert integrity.verify(Warehouse(whole.warehouse).current()) == []


@every_reader
def test_a_copy_under_an_awkward_name_is_a_twin(whole, name):
    [(copies, twins)] = whole.sql(
        "select count(*) filter (source like '%copy%'), count(duplicate_of) filter (source like '%copy%') from runs"
        f" where framework = '{name}' and status <> 'empty'"
    )
    assert copies == twins > 0


@every_reader
def test_cut_files_do_not_break_it_and_leave_no_trace(halved, name):
    cut, mended, fresh = halved
    assert cut["problems"].filter(pl.col("message").str.contains(f"the {name} reader failed")).is_empty()
    ours = fresh["runs"].filter(framework=name)["run_id"].to_list()
    wanted = {table: frame.filter(pl.col("run_id").is_in(ours)) for table, frame in fresh.items() if table != "ingests"}
    assert_same_rows(mended, wanted, only=ours)


@every_reader
def test_it_is_documented(name):
    assert f"`{name}`" in (ROOT / "docs/trainers.md").read_text()
