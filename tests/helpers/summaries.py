"""Holding the stored summaries against their definition."""

import pytest

import runlake


def assert_same_answer(connection, query, other):
    """Both must give their rows in one order."""
    found, expected = (connection.execute(text).fetchall() for text in (query, other))
    assert len(found) == len(expected)
    names = [column[0] for column in connection.description]
    for row, other_row in zip(found, expected, strict=True):
        for name, value, wanted in zip(names, row, other_row, strict=True):
            assert value == wanted or value == pytest.approx(wanted, rel=1e-9, abs=1e-9, nan_ok=True), (name, row[:3])
    return len(found)


def assert_summaries_hold(connection):
    """Return the number of curves."""
    query = "from internal.{} order by run_id, phase, reward_kind"
    return assert_same_answer(connection, query.format("curve_summaries"), query.format("summaries_from_points"))


def summarised_curves(warehouse):
    with runlake.connect(warehouse) as connection:
        return assert_summaries_hold(connection)
