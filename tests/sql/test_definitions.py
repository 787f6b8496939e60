"""What holds for every definition, and the pages that describe them."""

import re

import duckdb
import pytest

from helpers.lake import DATA, ROOT, ingested
from helpers.rows import Rows
from runlake import sql

pytestmark = pytest.mark.slow

SCORED = ["scores", "leaderboard_by", "aggregate_scores_by", "probability_of_improvement_by"]
SCORED += ["performance_profile", "sample_efficiency", "pairwise_tests"]
MACRO_CALLS = ["reward_vs()", "steps_to_reward(1)", "config_diff('a', 'b')", *(f"{name}()" for name in SCORED)]
RELATIONS = [*sql.public_views(), *MACRO_CALLS]
COOKBOOK = (ROOT / "docs" / "cookbook.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## ([^\n]+)\n.*?```sql\n(.*?)```", COOKBOOK, re.M | re.S))


def test_each_file_states_its_question_and_grain():
    for name, text in sql.definitions().items():
        header = r"-- Question: .*\n(--   .*\n)*-- Grain: .*\n(--   .*\n)*(-- Caveat: .*\n(--   .*\n)*)?"
        assert re.match(rf"{header}create or replace (view|macro) (internal\.)?{name}\b", text), name


def test_no_definition_calls_if():
    """DuckDB 2.0 stores it as a function that the DuckDB 1.5 inside a BI tool lacks."""
    assert [name for name, text in sql.definitions().items() if re.search(r"\bif\(", text)] == []


def test_every_window_has_a_partition_or_an_order():
    """Without either, DuckDB 1.4 and 1.5 fail now and then, in a race between threads. Write `partition by true`.

    A bare row_number is safe, since it is streamed.
    """
    bare = re.compile(r"(?<!row_number\(\) )\b(over|as) \(\s*(\)|rows\b|range\b|groups\b)")
    assert [name for name, text in sql.definitions().items() if bare.search(text)] == []


def test_columns_have_safe_types_and_are_documented(rows):
    manual = (ROOT / "docs" / "views.md").read_text(encoding="utf-8")
    shared, *sections = manual.split("\n### ")
    for relation in RELATIONS:
        name = relation.split("(")[0]
        (section,) = [text for text in sections if re.match(rf"`{name}[`(]", text)]
        for column, kind, *_ in rows.all(f"describe from {relation}"):
            assert kind in ("VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "TIMESTAMP WITH TIME ZONE"), (name, column)
            assert f"`{column}`" in shared + section, (name, column)


def test_views_of_empty_tables_are_empty(rows):
    assert {view: found for view in sql.public_views() if (found := rows.all(f"from {view}"))} == {}


def test_definitions_survive_in_an_old_format_file(tmp_path):
    attach = f"attach '{tmp_path / 'catalog.duckdb'}' as lake"
    with duckdb.connect() as connection:
        rows = Rows(connection.execute(f"{attach} (storage_version 'v1.0.0'); use lake"))
        for run_id, score in zip("abcdef", (1, 5, 2, 9, 4, 3), strict=True):
            rows.scored(run_id, score, settings={"lr": int(score > 4)}, algorithm=str(run_id > "c"), status="stopped")
        rows.add("checkpoints", run_id="a", step=1, reward=1)
        before = [sorted(rows.all(f"from {relation}"), key=str) for relation in RELATIONS]
    with duckdb.connect() as connection:
        connection.execute(f"{attach} (read_only)")
        assert all(connection.execute(f"from lake.{view}").fetchall() for view in sql.public_views())
        connection.execute("use lake")
        after = [sorted(connection.execute(f"from {relation}").fetchall(), key=str) for relation in RELATIONS]
    assert after == before and all(before)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with ingested(DATA, tmp_path_factory.mktemp("cookbook") / "warehouse") as connection:
        yield connection


def test_every_query_of_the_cookbook_is_a_recipe():
    assert len(RECIPES) == COOKBOOK.count("```sql") >= 15


@pytest.mark.parametrize("question", RECIPES)
def test_cookbook(sample, question):
    found = sample.execute(RECIPES[question]).fetchall()
    assert len(set(found)) > 1
    for description, values in zip(sample.description, zip(*found, strict=True), strict=True):
        assert description[0] == "caveat" or any(value is not None for value in values), description[0]
