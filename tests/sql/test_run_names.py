"""One rule says which runs a user's word means, in diff, config_diff, plot --run and forget."""

import duckdb
import pytest

from runlake.core.errors import RunlakeError
from runlake.report.selection import Filters, one_run, runs_called_exactly, select_runs


@pytest.fixture
def connection(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (tmp_path / "results").resolve().as_posix()
    rows.run("aaaa1111", {"lr": 1}, name="PPO", source=source, path="sweep/upper")
    rows.run("aaaa2222", {"lr": 2}, name="ppo", source=source, path="sweep/lower")
    rows.run("bbbb1111", {"lr": 3}, name="Größe[1]", source=source, path="sweep2")
    rows.run("cccc1111", {"lr": 4}, name="Solo", source=source + "-solo/", path=".")
    rows.all("select 1")
    return rows.connection


def plotted(connection, word):
    return {run.run_id for run in select_runs(connection, Filters(runs=[word]))}


def diffed(connection, word):
    return connection.execute("select value_a from config_diff(?, 'aaaa1111')", [word]).fetchall()


@pytest.mark.parametrize("word", ["bbbb1111", "Größe[1]", "sweep2", "results/sweep2", "./results/sweep2/"])
def test_every_command_takes_an_id_a_name_and_a_path(connection, word):
    assert {one_run(connection, word)} == plotted(connection, word) == runs_called_exactly(connection, word)
    assert one_run(connection, word) == "bbbb1111"


@pytest.mark.parametrize("word", ["größe[1]", "GRÖSSE[1]", "SWEEP2", "gr*", "sweep?", "bbbb"])
def test_a_loose_word_is_enough_to_read_a_run_but_not_to_forget_it(connection, word):
    assert {one_run(connection, word)} == plotted(connection, word) == {"bbbb1111"}
    assert diffed(connection, word) == [("3",)]
    with pytest.raises(RunlakeError, match=r"must be exact. These come close: Größe\[1\] \(bbbb1111\)"):
        runs_called_exactly(connection, word)


def test_letter_case_decides_between_two_runs_only_where_one_is_needed(connection):
    assert [one_run(connection, word) for word in ("PPO", "ppo")] == ["aaaa1111", "aaaa2222"]
    assert runs_called_exactly(connection, "ppo") == {"aaaa2222"}
    assert plotted(connection, "ppo") == {"aaaa1111", "aaaa2222"}


@pytest.mark.parametrize("word", ["Ppo", "aaaa", "results/sweep"])
def test_a_tie_is_an_error_where_one_run_is_needed(connection, word):
    with pytest.raises(duckdb.Error, match="2 runs are called"):
        one_run(connection, word)


def test_a_folder_names_the_runs_inside_it_and_not_those_beside_it(connection):
    for choose in (plotted, runs_called_exactly):
        assert choose(connection, "results/sweep") == {"aaaa1111", "aaaa2222"}
        assert choose(connection, "results") == {"aaaa1111", "aaaa2222", "bbbb1111"}
        assert choose(connection, "results-solo") == {"cccc1111"}


@pytest.mark.parametrize("word", ["bbb", "Größe1", "S.lo", "S_lo", "%", "it's"])
def test_no_other_character_is_special(connection, word):
    for choose in (one_run, plotted, runs_called_exactly):
        with pytest.raises((RunlakeError, duckdb.InvalidInputException), match=r"(?i)no run has"):
            choose(connection, word)


@pytest.mark.parametrize(
    ("source", "path", "location"),
    [
        ("/results", "a/b", "/results/a/b"),
        ("/results/", ".", "/results"),
        ("C:/results", "", "C:/results"),
        ("/", "a", "/a"),
        ("s3://bucket/", "a", "s3://bucket/a"),
    ],
)
def test_a_location_joins_source_and_path(rows, source, path, location):
    assert rows.column("select internal.run_location(?, ?)", source, path) == [location]
