"""Exporting from a test, and reading the result as other programs do."""

import csv
from pathlib import Path

import pytest

from runlake import sql
from runlake.warehouse.export import write as exporting
from runlake.warehouse.snapshot.store import Warehouse


def exported(lab, form="parquet", target=None):
    return exporting.export(Warehouse(lab.warehouse).current(), str(target or lab.folder / "bi"), form)


def leave_out_slow_views():
    """Planning runlake's own views takes most of a small export's time, and a test of other things can do without."""
    real = exporting.contents

    def fewer(connection, form):
        views = set(sql.public_views()) - {"run_settings", "run_labels"}
        return {file: it for file, it in real(connection, form).items() if it.name not in views}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exporting, "contents", fewer)
        yield


def with_views(lab, **views):
    """Ingest with exactly these files in the user's folder of views."""
    folder = lab.folder / "views"
    folder.mkdir(exist_ok=True)
    for file in folder.iterdir():
        file.unlink()
    for name, text in views.items():
        (folder / f"{name}.sql").write_text(text, encoding="utf-8")
    lab.configure('views = "views"')
    lab.ingest()
    assert lab.sql("select message from problems where severity != 'info'") == []


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def sheet(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def open_hyper():
    """Yield a connection to Tableau's engine, which sends no usage data, writes no log and opens no port."""
    api = pytest.importorskip("tableauhyperapi", reason="Tableau's tableauhyperapi is not installed")
    with (
        api.HyperProcess(api.Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters={"log_config": ""}) as process,
        api.Connection(process.endpoint) as connection,
    ):
        yield connection
