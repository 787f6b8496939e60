"""Small claims are read a step at a time, and give what they would give one by one."""

from contextvars import ContextVar

import pytest

from helpers.lake import DATA, TRAINERS, ingested
from runlake.core import lockstep
from runlake.warehouse.schema.tables import TABLES


@lockstep.step
def note(log, entry):
    log.append(entry)
    return entry


def test_each_step_is_done_for_all_before_the_next(monkeypatch):
    monkeypatch.setattr(lockstep, "ABREAST", 3)
    log = []

    def work(word):
        return "".join(note(log, letter) for letter in word)

    assert lockstep.map_in_lockstep(work, ["abc", "", "de", "fg", "h"]) == ["abc", "", "de", "fg", "h"]
    assert "".join(log) == "adbecfhg"
    assert work("ij") == "ij" and lockstep.map_in_lockstep(work, []) == []


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
def test_an_exception_ends_the_other_calls_and_lets_them_clean_up(error):
    log, ended = [], []

    def work(number):
        try:
            note(log, number)
            if number == 1:
                raise error
            note(log, "later")
        finally:
            ended.append(number)

    with pytest.raises(error):
        lockstep.map_in_lockstep(work, range(3))
    assert (log, sorted(ended)) == ([0, 1, 2], [0, 1, 2])


def test_each_call_starts_with_the_callers_context_and_keeps_its_own():
    """numpy's error state is such a variable."""
    variable = ContextVar("variable")
    variable.set(10)

    def work(number):
        variable.set(variable.get() + number)
        note([], number)
        return variable.get()

    assert (lockstep.map_in_lockstep(work, [1, 2]), variable.get()) == ([11, 12], 10)


@pytest.mark.slow
def test_the_samples_give_the_same_rows_as_one_by_one(tmp_path, monkeypatch):
    def rows(name):
        with ingested([DATA, TRAINERS], tmp_path / name) as connection:
            queries = (
                f"select columns(lambda c: c <> 'ingest_id') from {table}" for table in TABLES.keys() - {"ingests"}
            )
            return [sorted(map(repr, connection.execute(query).fetchall())) for query in queries]

    together = rows("together")
    monkeypatch.setattr(lockstep, "ABREAST", 1)
    assert together == rows("alone") and sum(map(len, together)) > 10_000
