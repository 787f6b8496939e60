"""When the export and the report are written again."""

import pytest

import runlake
from runlake.flows.schedule.outputs import refresh
from runlake.warehouse.snapshot.store import Warehouse

pytestmark = pytest.mark.slow


def test_outputs_are_written_only_when_missing_or_behind(results, warehouse, add_run, tmp_path):
    def written():
        return refresh(Warehouse(warehouse), str(tmp_path / "export"), str(tmp_path / "report.html"))

    runlake.ingest(results, warehouse)
    assert written() == ["export", "report"]
    assert written() == []
    (tmp_path / "export" / "episodes.parquet").unlink()
    assert written() == ["export"]
    add_run("second")
    runlake.ingest(results, warehouse)
    assert written() == ["export", "report"]


def test_a_report_that_an_ingest_overtakes_is_written_again(results, warehouse, add_run, tmp_path, monkeypatch):
    from runlake.report.page import write as page

    write, path = page.write_report, tmp_path / "report.html"

    def overtaken(connection, path):
        add_run("second")
        runlake.ingest(results, warehouse)
        write(connection, path)

    runlake.ingest(results, warehouse)
    with monkeypatch.context() as patch:
        patch.setattr(page, "write_report", overtaken)
        refresh(Warehouse(warehouse), None, str(path))
    assert refresh(Warehouse(warehouse), None, str(path)) == ["report"]
    assert refresh(Warehouse(warehouse), None, str(path)) == []
