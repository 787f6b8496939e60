"""Each snapshot's catalog is a copy of a template, and is the same however the template was come by."""

import json
import os
import subprocess
import sys
import threading

import duckdb
import pytest

from helpers.lake import DATA
from helpers.results import monitor
from runlake import RunlakeError, sql
from runlake.warehouse.catalog import template
from runlake.warehouse.snapshot.store import CATALOG

pytestmark = pytest.mark.slow

OLDEST_CLIENT = os.environ.get("RUNLAKE_DUCKDB_1_4")


@pytest.fixture
def builds(lab, monkeypatch):
    """Start with no template anywhere, and list the builds."""
    built = []
    build = template._build
    monkeypatch.setattr(template, "_build", lambda *arguments: built.append(1) or build(*arguments))
    monkeypatch.setattr(template, "_in_memory", {})
    monkeypatch.setattr(template, "_BESIDE_BYTECODE", lab.folder / "beside-bytecode")
    monkeypatch.setattr(template.sys, "dont_write_bytecode", False)
    return built


def as_a_new_process():
    template._in_memory.clear()


def publish(lab):
    """Ingest one more episode, and return the new catalog's path."""
    count = len(list(lab.warehouse.glob("snapshots/*")))
    monitor(lab.results / "a", range(1, count + 2))
    return lab.ingest().snapshot / CATALOG


def stock(path, query):
    with duckdb.connect(path, read_only=True) as connection:
        return connection.execute(query).fetchall()


def makeup(path):
    """Return all definitions and comments, except the lists of files."""
    return stock(
        path,
        """
        select schema_name, view_name, comment, if(sql like '%read_parquet%', '', sql)
        from duckdb_views() where not internal
        union all select table_name, column_name, comment, data_type from duckdb_columns() where not internal
        union all select schema_name, function_name, comment, macro_definition
        from duckdb_functions() where not internal
        order by all
        """,
    )


def test_one_build_serves_the_process_new_warehouses_and_later_ingests(lab, builds):
    publish(lab)
    as_a_new_process()
    lab.fresh("from-beside-bytecode")
    template._BESIDE_BYTECODE.unlink()
    lab.fresh("from-memory")
    as_a_new_process()
    assert stock(publish(lab), "select count(*) from episodes") == [(2,)]
    assert len(builds) == 1


def test_catalogs_keep_their_size_comments_and_storage_version(lab):
    catalogs = [publish(lab) for _ in range(4)]
    assert len({path.stat().st_size for path in catalogs}) == 1
    last = catalogs[-1]
    comments = dict(stock(last, "select view_name, comment from duckdb_views() where not internal"))
    assert comments["runs"].startswith("One row is") and comments["leaderboard"].startswith("Question:")
    assert stock(last, "select count(*) from duckdb_columns() where table_name = 'runs' and comment is null") == [(0,)]
    assert stock(last, "select tags['storage_version'] from duckdb_databases() where path is not null") == [
        ("v1.0.0+",)
    ]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:]],
    ids=["emptied", "cut off", "a flipped bit"],
)
def test_a_damaged_cache_is_built_again(lab, builds, damage):
    before = makeup(publish(lab))
    for cache in (lab.warehouse / template.CACHE, template._BESIDE_BYTECODE):
        cache.write_bytes(damage(cache.read_bytes()))
    for _ in range(2):
        as_a_new_process()
        assert makeup(publish(lab)) == before
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_stops_nothing(lab, builds):
    template._BESIDE_BYTECODE.mkdir()
    assert stock(publish(lab), "select count(*) from episodes") == [(1,)]


def test_other_definitions_get_another_template(lab, builds, monkeypatch):
    publish(lab)
    texts = sql.definitions() | {"novel": "create view novel as select count(*) from episodes"}
    monkeypatch.setattr(sql, "definitions", lambda: texts)
    assert stock(publish(lab), "from novel") == [(2,)]


def test_what_a_shell_did_to_one_catalog_is_not_in_the_next(lab):
    first = publish(lab)
    before = makeup(first)
    with duckdb.connect(first) as shell:
        shell.execute("create or replace view leaderboard as select 1; create table mine as select 2")
    assert makeup(publish(lab)) == before


def test_the_users_views_and_scores_stay_in_their_own_snapshots(lab):
    plain = makeup(publish(lab))
    (lab.folder / "views").mkdir()
    (lab.folder / "views/top.sql").write_text("select high from reference_scores")
    lab.configure("views = 'views'\nreference_scores.Maze = {low = 1, high = 9}")
    assert stock(publish(lab), "from top") == [(9,)]
    lab.configure()
    assert makeup(publish(lab)) == plain


def test_a_catalog_that_is_written_during_a_large_audit_is_the_same_and_fails_the_same(lab, monkeypatch):
    plain = makeup(publish(lab))
    monkeypatch.setattr("runlake.flows.publish.commit.LONG_AUDIT_EPISODES", 1)
    catalog = publish(lab)
    assert (makeup(catalog), stock(catalog, "select count(*) from episodes")) == (plain, [(2,)])

    def refuse(*arguments):
        assert threading.current_thread() is not threading.main_thread()
        raise OSError("the disk is full")

    for name, failing, cause in (
        ("commit.write_catalog", refuse, "the disk is full"),
        ("integrity.audit", lambda *arguments: ["a finding"], "failed an audit"),
    ):
        with monkeypatch.context() as patch, pytest.raises(RunlakeError, match=cause):
            patch.setattr(f"runlake.warehouse.snapshot.{name}", failing)
            publish(lab)
        assert lab.sql("select count(*) from episodes") == [(2,)]
        assert len(list(lab.warehouse.glob("snapshots/*"))) == 2


_ASK_EVERYTHING = """
import json, sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=True)
connection.execute("set enable_progress_bar = false")
answers = {query: connection.execute(query).fetchall() for query in json.load(sys.stdin)}
print(json.dumps([duckdb.__version__, answers]))
"""


def rounded(value):
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return f"{value:.7g}" if isinstance(value, float) else value


@pytest.mark.skipif(not OLDEST_CLIENT, reason="RUNLAKE_DUCKDB_1_4 names no Python that has DuckDB 1.4")
def test_the_oldest_supported_client_gets_the_same_answers(lab):
    catalog = lab.ingest(DATA).snapshot / CATALOG
    one, other = lab.column("select min(run_id) from runs group by algorithm order by all limit 2")
    calls = {
        "config_diff": f"config_diff('{one}', '{other}')",
        "iqm": "(select iqm([1, 2, 4, 80]))",
        "reward_vs": "reward_vs(group_by := 'algorithm', axis := 'episodes')",
        "steps_to_reward": "steps_to_reward(100)",
    }
    macros = stock(catalog, "from duckdb_functions() select function_name where not internal and schema_name = 'main'")
    views = stock(catalog, "from duckdb_views() select view_name where not internal and schema_name = 'main'")
    sources = [calls.get(name, f"{name}()") for (name,) in macros] + [name for (name,) in views]
    assert {*calls.values(), *sql.public_views()} <= set(sources)
    queries = [f"select to_json(row) from {source} row" for source in sources]

    def answers(python):
        words = [python, "-c", _ASK_EVERYTHING, catalog]
        done = subprocess.run(words, input=json.dumps(queries), capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        version, found = json.loads(done.stdout)
        as_rows = {query: [list(json.loads(row).values()) for (row,) in rows] for query, rows in found.items()}
        return version, {query: sorted(map(repr, rounded(rows))) for query, rows in as_rows.items()}

    (version, old), (_, new) = answers(OLDEST_CLIENT), answers(sys.executable)
    assert version.startswith("1.4.")
    for query in queries:
        assert old[query] == new[query], query
