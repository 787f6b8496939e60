"""Engines that did not write the files must find in them what DuckDB finds in the warehouse."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import runlake
from helpers.export import exported, open_hyper, sheet, with_views
from helpers.lake import CORPUS, DATA, needs_corpus
from helpers.results import Lab, monitor
from runlake import sql
from runlake.warehouse.catalog import identifier, literal
from runlake.warehouse.export import formats as export_formats
from runlake.warehouse.schema.tables import TABLES

pytestmark = pytest.mark.slow

SAFE = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
}
NOON = datetime(2024, 1, 2, 12, tzinfo=UTC)
AWKWARD = {
    "1::tinyint": 1,
    "4000000000::uinteger": 4000000000,
    "(select sum(i) from range(5) t(i))": 10,
    "(2 ** 70)::hugeint": str(2**70),
    "18446744073709551615::ubigint": "18446744073709551615",
    "1.25::decimal(9, 2)": 1.25,
    "0.5::float": 0.5,
    "'nan'::float": None,
    "'nan'::double": None,
    "'-inf'::double": None,
    "true": True,
    "null": None,
    "interval 90 seconds": 90.0,
    "date '2024-01-02'": NOON.replace(hour=0),
    "timestamp '2024-01-02 12:00'": NOON,
    "timestamp_ns '2024-01-02 12:00'": NOON,
    "timestamp_s '2024-01-02 12:00'": NOON,
    "timestamptz '2024-01-02 14:00+02'": NOON,
    "'infinity'::timestamp": None,
    "time '12:00'": "12:00:00",
    "[1, 2]": "[1,2]",
    "[1, 2]::int[2]": "[1,2]",
    "{a: 'é'}": '{"a":"é"}',
    "map {'a': 1}": '{"a":1}',
    "null::int[]": None,
    "'[1]'::json": "[1]",
    "'a'::enum('a', 'b')": "a",
    "union_value(n := 2)": "2",
    "2::variant": "2",
    r"'\xff'::blob": r"\xFF",
    "'101'::bit": "101",
    "'00000000-0000-0000-0000-000000000001'::uuid": "00000000-0000-0000-0000-000000000001",
}

hyper = pytest.fixture(scope="module")(open_hyper)


class Totals(NamedTuple):
    rows: int
    counts: dict
    """The values in each column, leaving out NULL, NaN and infinity."""
    sums: dict


@pytest.fixture(scope="module", params=[DATA, pytest.param(CORPUS, marks=needs_corpus)], ids=["data", "corpus"])
def lake(request, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lake"))
    lab.ingest(request.param)
    assert exported(lab).failures == []
    return lab


@pytest.fixture(scope="module")
def wanted(lake):
    """Totals from the warehouse itself. The two tables that only an export has are read by DuckDB from their files."""
    totals = {}
    with runlake.connect(lake.warehouse) as connection:
        for path in (lake.folder / "bi").glob("*.parquet"):
            source = literal(str(path)) if path.stem in ("run_settings", "data_dictionary") else path.stem
            frame = connection.sql(f"from {source}").to_arrow_table()
            relation = connection.from_arrow(frame)
            numbers = [f.name for f in frame.schema if f.type not in (pa.string(), pa.bool_(), SAFE["TIMESTAMPTZ"])]
            finite = {name: f"filter (isfinite({identifier(name)}::double))" for name in numbers}
            counts = [f"count({identifier(name)}) {finite.get(name, '')}" for name in frame.column_names]
            sums = [f"coalesce(fsum({identifier(name)}) {finite[name]}, 0)" for name in numbers]
            row = iter(relation.aggregate(", ".join(counts + sums)).fetchall()[0])
            totals[path] = Totals(
                len(frame), {n: next(row) for n in frame.column_names}, {n: next(row) for n in numbers}
            )
    assert {path.stem for path in totals} == {*TABLES, *sql.public_views(), "run_settings", "data_dictionary"}
    assert all(totals[lake.folder / "bi" / f"{name}.parquet"].rows for name in ("episodes", "metrics", "leaderboard"))
    return totals


def close_to(numbers):
    return pytest.approx(numbers, rel=1e-9, abs=1e-6)


def test_hyper_agrees_with_duckdb(wanted, hyper):
    for path, (rows, counts, sums) in wanted.items():
        parts = [f"count({identifier(name)})" for name in counts]
        parts += [f"coalesce(sum({identifier(name)}::double precision), 0)" for name in sums]
        [row] = hyper.execute_list_query(f"select count(*), {', '.join(parts)} from external({literal(str(path))})")
        assert row[: len(counts) + 1] == [rows, *counts.values()], path.name
        assert row[len(counts) + 1 :] == close_to(list(sums.values())), path.name


def test_pandas_agrees_with_duckdb(wanted):
    for path, (rows, counts, sums) in wanted.items():
        frame = pd.read_parquet(path)
        assert (len(frame), frame.count().to_dict()) == (rows, counts), path.name
        assert {name: math.fsum(frame[name].dropna()) for name in sums} == close_to(sums), path.name


def assert_safe(path):
    file = pq.ParquetFile(path)
    assert set(file.schema_arrow.types) <= set(SAFE.values()), path.name
    assert {column.logical_type.type for column in file.schema} <= {"STRING", "INT", "TIMESTAMP", "NONE"}
    for group in range(file.num_row_groups):
        for index in range(len(file.schema)):
            chunk = file.metadata.row_group(group).column(index)
            assert chunk.compression == "SNAPPY"
            assert set(chunk.encodings) <= {"PLAIN", "PLAIN_DICTIONARY"}, (path.name, chunk.path_in_schema)


def test_every_file_keeps_to_the_safe_profile(wanted):
    for path in wanted:
        assert_safe(path)


def test_the_dictionary_is_true_of_the_files(lake):
    folder = lake.folder / "bi"
    dictionary = pd.read_parquet(folder / "data_dictionary.parquet")
    assert set(dictionary.file) == {path.name for path in folder.glob("*.parquet")}
    for file, entries in dictionary.groupby("file"):
        schema, frame = pq.read_schema(folder / file), pd.read_parquet(folder / file)
        entries = entries.sort_values("position")
        assert (list(entries.column_name), [SAFE[name] for name in entries.type]) == (schema.names, schema.types)
        assert entries.table_description.str.len().min() > 10
        if key := list(entries.column_name[entries.is_key]):
            assert not frame.duplicated(key).any(), file
        for entry in entries[entries.joins_to.notna()].itertuples():
            table, column = entry.joins_to.split(".")
            assert frame[entry.column_name].dropna().isin(pd.read_parquet(folder / f"{table}.parquet")[column]).all()
    joined = dictionary[dictionary.joins_to == "runs.run_id"]
    assert {"episodes", "metrics", "run_settings", "run_summary"} <= set(joined.table_name)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("small"))
    monitor(lab.results / "a", [1])
    with_views(lab, awkward=f"select {', '.join(f'{text} as c{n}' for n, text in enumerate(AWKWARD))}")
    lab.result = exported(lab)
    return lab


def test_names_and_types_do_not_depend_on_the_rows(lake, small):
    assert small.result.rows["metrics.parquet"] == small.result.rows["configs.parquet"] == 0
    for path in (lake.folder / "bi").glob("*.parquet"):
        assert pq.read_schema(path) == pq.read_schema(small.folder / "bi" / path.name), path.name


def test_any_type_in_a_users_view_is_made_safe(small):
    path = small.folder / "bi" / "awkward.parquet"
    assert small.result.failures == []
    assert_safe(path)
    [row] = pq.read_table(path).to_pylist()
    assert dict(zip(AWKWARD, row.values(), strict=True)) == AWKWARD
    assert small.result.warnings == ["awkward.parquet: c3 is written as text, since its numbers do not fit in 64 bits."]
    with runlake.connect(small.warehouse) as connection:
        export_formats.write(connection, "from awkward", small.folder / "awkward.csv", "csv")
    assert [cell != "" for cell in sheet(small.folder / "awkward.csv")[1]] == [v is not None for v in AWKWARD.values()]


def test_hyper_reads_those_types_and_empty_tables(small, hyper):
    for name, rows in small.result.rows.items():
        path = literal(str(small.folder / "bi" / name))
        assert len(hyper.execute_list_query(f"select * from external({path})")) == rows
