"""Snapshots, the catalog, the format, and `runlake verify`."""

import json
import os
import shutil
import sys

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import runlake
from helpers import ml_agents
from helpers.lake import query
from helpers.results import START, assert_same_rows, monitor
from runlake import sql
from runlake.flows.read.parts import write_frames
from runlake.flows.summaries.points import BatchSummaries
from runlake.transforms import frames
from runlake.transforms.model.run import Rows
from runlake.warehouse.catalog import definitions
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse


@pytest.fixture
def lake(lab):
    monitor(lab.results / "a", [1, 2])
    ml_agents.write_run(lab.results / "ball")
    lab.ingest()
    return lab


def snapshot(lab):
    return Warehouse(lab.warehouse).current()


@pytest.mark.slow
def test_tables_have_their_declared_columns_and_comments_even_when_empty(lab):
    lab.ingest()
    for table in TABLES.values():
        assert lab.sql(
            "select column_name, replace(data_type, ' WITH TIME ZONE', 'TZ'), comment from duckdb_columns()"
            f" where table_name = '{table.name}' and schema_name = 'main' order by column_index"
        ) == [column[:3] for column in table.columns]
    assert all(lab.sql(f"from {view}") == [] for view in sql.public_views())


def test_a_folder_with_other_files_is_refused(lab):
    (lab.warehouse / "snapshots").mkdir(parents=True)
    with pytest.raises(runlake.RunlakeError, match="holds other files"):
        lab.ingest()
    assert os.listdir(lab.warehouse) == ["snapshots"]


def test_a_newer_format_is_refused_untouched(lake):
    (lake.warehouse / "pointer.json").write_text(json.dumps({"format": 99}))
    before = {path: path.lstat().st_mtime_ns for path in [lake.warehouse, *lake.warehouse.rglob("*")]}
    for attempt in (lake.ingest, lambda: runlake.connect(lake.warehouse)):
        with pytest.raises(runlake.RunlakeError, match=r"format 99, newer .* Upgrade runlake"):
            attempt()
    assert {path: path.lstat().st_mtime_ns for path in before} == before


@pytest.mark.slow
def test_a_newer_runlake_brings_its_views_without_the_sources(lake, monkeypatch):
    shutil.rmtree(lake.results)
    texts = sql.definitions() | {"novel": "create view novel as select sum(reward) from episodes"}
    monkeypatch.setattr(sql, "definitions", lambda: texts)
    monkeypatch.setattr(definitions, "digest", lambda: "newer")
    monkeypatch.setattr("runlake.flows.crawl.memory.software", lambda: "newer")
    assert lake.sql("from novel") == [(3,)]
    result = runlake.ingest([], lake.warehouse, config=lake.config)
    with duckdb.connect(result.snapshot / "runlake.duckdb", read_only=True) as stock:
        assert stock.execute("from novel").fetchall() == [(3,)]
    assert lake.column("select distinct source_state from runs") == ["present"]


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.slow
def test_a_copy_never_reads_the_original_and_its_catalog_is_rebuilt(lake, links):
    copy = lake.folder / "copy"
    shutil.copytree(lake.warehouse, copy, symlinks=links)
    shutil.rmtree(lake.warehouse)
    assert query(copy, "select sum(reward) from episodes") == [(3,)]
    lake.warehouse = copy
    assert lake.ingest().runs_read == 0
    with duckdb.connect(copy / "current/runlake.duckdb", read_only=True) as stock:
        assert stock.execute("select sum(reward) from episodes").fetchall() == [(3,)]
    assert lake.ingest().ingest_id is None


def test_all_works_without_links_or_fcntl(lab, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("not supported")

    lab.configure("grace_minutes = 0")
    ml_agents.write_run(lab.results / "ball")
    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setitem(sys.modules, "fcntl", None)
    for rewards in ([1], [1, 2]):
        monitor(lab.results / "a", rewards)
        lab.ingest()
    assert lab.sql("select sum(reward), (select count(*) from metrics) from episodes") == [(3, 3)]
    assert not (lab.warehouse / "current").exists()
    assert len(os.listdir(lab.warehouse / "snapshots")) == 1


def test_unchanged_files_are_shared_and_old_snapshots_go_after_the_grace_period(lake):
    first = snapshot(lake)
    monitor(lake.results / "a", [1, 2, 3])
    lake.ingest()
    [metrics] = [part.path for part in first.parts if part.table == "metrics"]
    assert (first.path / metrics).samefile(snapshot(lake).path / metrics)
    lake.configure("grace_minutes = 0")
    assert lake.ingest().ingest_id is None
    assert not first.path.exists()


@pytest.mark.slow
def test_small_files_are_merged(lab):
    for number in range(9):
        monitor(lab.results / f"run{number}", [number], START + number)
        lab.ingest()
        assert len(os.listdir(snapshot(lab).path / "episodes")) <= 3
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.parametrize(
    "target", ["episodes/*", "runs/*", "ingests/*", "state/claims/*", "state/runs/*", "runlake.duckdb"]
)
def test_verify_names_a_damaged_file_and_ingest_rebuilds_it(lake, target):
    before = lake.tables()
    [file] = snapshot(lake).path.glob(target)
    status, data = file.stat(), bytearray(file.read_bytes())
    data[10] ^= 0xFF
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # rot leaves no trace in size or time
    assert [finding.partition(": ")[0] for finding in integrity.verify(snapshot(lake))] == [str(file)]
    lake.ingest(repair=True)
    assert integrity.verify(snapshot(lake)) == []
    assert_same_rows(lake.tables(), before)


@pytest.mark.slow
def test_a_lost_file_is_an_error_until_any_ingest_restores_it(lake):
    assert "is sound" in lake.invoke("verify").stdout
    [file] = snapshot(lake).path.glob("episodes/*")
    file.unlink()
    done = lake.invoke("verify")
    assert (done.returncode, file.name in done.stdout) == (1, True)
    with pytest.raises(duckdb.Error, match=file.name):
        lake.sql("from episodes")
    lake.ingest()
    assert lake.column("select count(*) from episodes") == [2]


def test_rows_that_no_source_can_restore_are_reported_as_lost(lake):
    shutil.rmtree(lake.results / "a")
    next(snapshot(lake).path.glob("episodes/*")).write_bytes(b"")
    assert lake.ingest().has_errors
    assert lake.sql("select path, code from problems") == [("a", "rows_lost")]


def test_rows_that_fail_an_audit_are_not_published(lake, monkeypatch):
    blocks = frames.episode_blocks
    monkeypatch.setattr(frames, "episode_blocks", lambda _, run: 2 * blocks("nobody", run))
    monkeypatch.setattr(BatchSummaries, "watch", lambda _, table, groups: groups)  # it would refuse them first
    monitor(lake.results / "a", [1, 2, 3])
    with pytest.raises(runlake.RunlakeError, match=r"episodes key repeats.*rows without a run"):
        lake.ingest()
    assert lake.column("select count(*) from episodes") == [2]


def test_only_floats_that_shrink_are_compressed(tmp_path):
    def written(values):
        block = frames.Block("run", Rows(pl.DataFrame({"value": values}), {"tag": "loss"}))
        path = tmp_path / write_frames(tmp_path, "metrics", frames.stack("metrics", [block]), ["run"]).name
        assert pl.read_parquet(path)["value"].to_list() == list(values)
        return pq.read_metadata(path).row_group(0).column(4).compression

    assert written(np.random.default_rng(0).random(5000)) == "UNCOMPRESSED"
    assert written(np.full(5000, 0.1)) == "SNAPPY"


def test_steps_that_repeat_are_stored_as_they_are(tmp_path):
    def written(steps):
        block = frames.Block("run", Rows(pl.DataFrame({"step": steps}), {"tag": "loss", "value": 1.0}))
        path = tmp_path / write_frames(tmp_path, "metrics", frames.stack("metrics", [block]), ["run"]).name
        assert pl.read_parquet(path)["step"].to_list() == steps
        return pq.read_metadata(path).row_group(0).column(2).encodings

    assert "PLAIN" in written([number // 5 for number in range(5000)])
    assert "DELTA_BINARY_PACKED" in written(list(range(5000)))
    assert "DELTA_BINARY_PACKED" in written([None] * 4999 + [1])


def test_a_null_from_a_reader_gets_its_columns_default(tmp_path):
    given = pl.DataFrame({"value": [1.0, 2.0], "superseded": [True, None]})
    block = frames.Block("run", Rows(given, {"tag": "loss", "launch": None}))
    part = write_frames(tmp_path, "metrics", frames.stack("metrics", [block]), ["run"])
    assert pl.read_parquet(tmp_path / part.name, columns=["launch", "superseded"]).rows() == [(1, True), (1, False)]


@pytest.mark.parametrize("seconds", [-1.0, float("nan"), float("inf"), 1e12, None])
def test_a_time_that_no_calendar_has_is_null(seconds):
    times = frames.from_columns("metrics", {"logged_at": [1.5, seconds]})["logged_at"]
    assert times.cast(pl.Int64).to_list() == [1_500_000, None]


@pytest.mark.parametrize("extra", [-1, 1])
def test_a_row_of_the_wrong_width_is_refused(extra):
    width = len(TABLES["configs"].columns)
    with pytest.raises(ValueError, match=f"must have {width} values"):
        frames.from_rows("configs", [[None] * width, [None] * (width + extra)])


@pytest.mark.parametrize("second", [["loss", "reward"], ["reward", "entropy"], ["kl", None]])
def test_runs_in_one_row_group_keep_their_own_coded_tags(tmp_path, second):
    tags = {"a": ["reward", "loss"], "b": second}
    blocks = []
    for run, names in tags.items():
        coded = pl.Series("tag", names, pl.Enum([name for name in names if name]))
        blocks.append(frames.Block(run, Rows(pl.DataFrame([coded]), {"value": 1.0})))
    part = write_frames(tmp_path, "metrics", frames.stack("metrics", blocks), list(tags))
    stored = pl.read_parquet(tmp_path / part.name, columns=["run_id", "tag"])
    assert stored.rows() == [(run, name) for run, names in tags.items() for name in names]


@pytest.mark.parametrize("phase", ["train", "test", None])
def test_episodes_of_every_phase_are_audited(phase):
    def offenders(*numbers, begun=None):
        episodes = pl.DataFrame({"run_id": "a", "phase": pl.Series([phase] * 3, dtype=str), "episode": numbers})
        with duckdb.connect() as connection:
            connection.register("episodes", episodes.to_arrow())
            connection.execute("set variable runlake_begun = ?", [begun])
            return connection.execute(sql.audits()["episodes_key_repeats"]).fetchall()

    assert offenders(1, 2, 3) == []
    assert offenders(1, 3, 3) == offenders(1, 2, 4) == offenders(0, 3, 3) == [("a", phase)]
    assert offenders(5, 6, 7, begun=["a"]) == []
    assert offenders(5, 6, 7) == offenders(5, 6, 7, begun=["b"]) == offenders(5, 7, 7, begun=["a"]) == [("a", phase)]
