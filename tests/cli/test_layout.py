"""A table fits the terminal, and loses nothing."""

import re
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from runlake.report.text.layout import TextColumn, fitted_lines
from runlake.report.text.output import print_table

NAMES = ["environment", "algorithm", "reward_mean", "steps", "caveat"]
CAVEAT = "unequal budgets in this environment (100,000 to 1,000,000 steps); one run"
ROWS = [("CartPole-v1", "PPO", 487.25, 1000000, CAVEAT), ("CartPole-v1", "倒立振子", -0.5, 100000, None)]


def printed(capsys, monkeypatch, width, terminal=True):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", str(width))
    print_table(NAMES, iter(ROWS))
    return capsys.readouterr().out.splitlines()


def test_a_pipe_gets_one_line_to_a_row_whatever_the_width(capsys, monkeypatch):
    assert printed(capsys, monkeypatch, 40, terminal=False) == [
        "environment  algorithm  reward_mean    steps  caveat",
        "-----------  ---------  -----------  -------  " + "-" * 40,
        f"CartPole-v1  PPO             487.25  1000000  {CAVEAT}",
        "CartPole-v1  倒立振子          -0.5   100000  NULL",
    ]


def test_text_wraps_between_words(capsys, monkeypatch):
    assert printed(capsys, monkeypatch, 80)[2:] == [
        "CartPole-v1  PPO             487.25  1000000  unequal budgets in this",
        "                                              environment (100,000 to 1,000,000",
        "                                              steps); one run",
        "CartPole-v1  倒立振子          -0.5   100000  NULL",
    ]


def test_columns_that_are_left_over_follow_with_the_rows_numbered(capsys, monkeypatch):
    assert printed(capsys, monkeypatch, 60) == [
        "#  environment  algorithm  reward_mean    steps",
        "-  -----------  ---------  -----------  -------",
        "1  CartPole-v1  PPO             487.25  1000000",
        "2  CartPole-v1  倒立振子          -0.5   100000",
        "",
        "#  environment  caveat",
        "-  -----------  " + "-" * 44,
        "1  CartPole-v1  unequal budgets in this environment (100,000",
        "                to 1,000,000 steps); one run",
        "2  CartPole-v1  NULL",
    ]


def columns_of(height):
    numbers = st.lists(st.integers(0, 10**18).map(str), min_size=height, max_size=height)
    texts = st.lists(st.text("ab 漢", max_size=150), min_size=height, max_size=height)
    column = numbers.map(lambda cells: TextColumn(["n", *cells], True))
    return st.lists(column | texts.map(lambda cells: TextColumn(["t", *cells], False)), min_size=1, max_size=12)


@settings(max_examples=60)
@given(st.integers(0, 4).flatmap(columns_of), st.integers(40, 200))
@pytest.mark.slow
def test_any_table_fits_with_every_number_whole_and_every_letter_there(columns, room):
    lines = list(fitted_lines(columns, room))
    assert max(map(cell_len, lines)) <= room
    given_text = " ".join(cell for column in columns for cell in column.cells)
    for piece in (r"\d+", r"\w"):
        assert Counter(re.findall(piece, given_text)) <= Counter(re.findall(piece, "\n".join(lines)))
