import csv
import io
import math

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers.formats import RESAVED, file_of, reported
from runlake.readers import read_folder
from runlake.transforms.formats import limits
from runlake.transforms.formats.table import header_of, read_table
from runlake.transforms.formats.text import decode_head

PREAMBLE = '#{"t_start": 1.5, "env_id": "Hopper-v4"}'
BODY = "r,l,t\n-12.5,200,0.75\n1234.125,1000,4.25\n7,31,10.5\n"
ROWS = [(-12.5, 200, 0.75), (1234.125, 1000, 4.25), (7, 31, 10.5)]


def read(content, fresh=False, **options):
    file = file_of(content, fresh=fresh)
    table = read_table(file, **options)
    return table, table and table.frame.rows(), reported(file)


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_table_reads_the_same(way):
    table, rows, problems = read(RESAVED[way](f"{PREAMBLE}\n{BODY}"))
    assert (rows, problems, table.preamble, table.line(2), table.first_gap) == (ROWS, [], [PREAMBLE], 5, None)
    assert header_of(decode_head(table.file.content)) == ["r", "l", "t"]


TYPED = {
    "title": "Results of PPO, seed 1, day 2, lab 3\n\n" + BODY,
    "export details": "Report,Training,\nRows,3,\n,,\n" + BODY,
    "group names": "Episode,Episode,Clock\n" + BODY,
    "separator line": "sep=;\n" + BODY.replace(",", ";"),
    "savetxt": "# " + BODY,
    "fence": f"```csv\n{BODY}```\n",
    "empty rows": BODY.replace("\n", "\n\n").replace("0.75\n", "0.75\n,,\n  \n") + ",,\n",
    "rows of commas": BODY + ",,\n",
    "comment": BODY.replace("7,", "# resumed, later, on\n7,"),
    "tabs": BODY.replace(",", "\t"),
    "decimal commas": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'r,l,t\n"-12,5",200,"0,75"\n"1234,125",1000,"4,25"\n7,31,"10,5"\n',
    "points between thousands": "r;l;t\n-12,5;200;0,75\n1.234,125;1.000;4,25\n7;31;10,5\n",
    "commas between thousands": 'r,l,t\n-12.5,200,0.75\n"1,234.125","1,000",4.25\n7,31,10.5\n',
    "spaces between thousands": "r;l;t\n-12,5;200;0,75\n1\xa0234,125;1\u202f000;4,25\n7;31;10,5\n",
    "spaces": BODY.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in BODY.splitlines()),
    "trailing separator": BODY.replace("\n", ",\n"),
    "pandas index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(BODY.splitlines())),
    "typographic minus": BODY.replace("-", "\u2212"),
    "reprs": BODY.replace("-12.5", "np.float64(-12.5)").replace("\n7,", "\n[7.],").replace("4.25", "tensor(4.25)"),
}


@pytest.mark.parametrize("way", TYPED)
def test_a_table_typed_another_way_reads_the_same(way):
    table, rows, problems = read(TYPED[way])
    assert (table.frame.columns, rows, problems) == (["r", "l", "t"], ROWS, [])
    assert header_of(TYPED[way]) == ["r", "l", "t"]


def test_a_preamble_survives_a_spreadsheet():
    table, _, _ = read('"#{""t_start"": 1.5";" ""env_id"": ""Hopper-v4""}";\n' + TYPED["decimal commas"])
    assert table.preamble == [PREAMBLE]


def test_names_keep_their_spelling_and_are_found_in_any_case():
    table, _, _ = read("Step,Policy/Entropy,x,x\n10,1.5,1,2\n", keep=lambda name: name != "policy/entropy")
    assert table.frame.columns == ["Step", "x", "x (column 4)"]
    assert table.name("steps", "STEP") == "Step"
    assert table.integers("step").equals(pl.Series([10]), check_dtypes=True)
    assert table.numbers("absent") is None


def test_null_nan_and_zero_stay_apart():
    table, _, problems = read("step,x,kind\n1,,a\n2,None,\n3,nan,None\n4,0,b\n5,-inf,b\n")
    x = table.numbers("x").to_list()
    assert (x[:2], math.isnan(x[2]), x[3:], problems) == ([None, None], True, [0, -math.inf], [])
    assert table.frame["kind"].to_list() == ["a", None, None, "b", "b"]


def test_text_among_numbers_is_reported_by_line():
    table, rows, problems = read("title\n\na,b\n1,1\n\n2,#DIV/0!\n3.5,3\n")
    assert (rows, problems, table.first_gap) == ([(1, 1), (2, None), (3.5, 3)], [("bad_value", 6)], 1)
    assert table.integers("a").to_list() == [1, 2, None]
    assert reported(table.file)[1:] == [("bad_value", 7)]


def test_a_column_of_text_stays_text_until_numbers_are_asked_for():
    table, rows, problems = read("a,b,id\n1,[ 2.5 -9. ],007\n", text={"id"})
    assert (rows, problems) == ([(1, "[ 2.5 -9. ]", "007")], [])
    assert table.numbers("b").to_list() == table.numbers("b").to_list() == [None]
    assert reported(table.file) == [("bad_value", 2)]


def test_a_row_of_units_is_no_row():
    table, rows, problems = read(BODY.replace("t\n", "t\npoints,steps,s\n"))
    assert (rows, table.line(0), set(problems)) == (ROWS, 3, {("bad_value", 2)})


@pytest.mark.parametrize(
    "text", ['a,b\n1,12\n2,"1,234"\n', "a;b\n1;12\n2;1,234\n", "a;b\n1;0,5\n2;1.234\n", "a;b\n1;0.79\n2;4.204.644\n"]
)
def test_an_ambiguous_number_is_not_guessed(text):
    table, rows, problems = read(text)
    assert (rows[1], problems) == ((2, None), [("bad_value", 3)])
    assert "ambiguous" in table.file.problems[0].message


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("step;x\n5.000;0,5\n50.000;12\n", [5000, 50000]),
        ("step;x\n5.000;0.5\n50.000;12\n", [5, 50]),
        ("step;x\n5.000;7\n50.000;12\n", [None, None]),
        ("step\tx\n5.000\t0,5\n50.000\t1,25\n", [None, None]),
        ('step,x\n5.000,"0,5"\n50.000,"1,25"\n', [None, None]),
        ("step\tx\n5.000\t1.234,5\n50.000\t7\n", [5000, 50000]),
        ("step,x\n5.000,7\n50.000,12\n", [5, 50]),
        ('step,x\n"5,000",0.5\n"50,000",12\n', [5000, 50000]),
    ],
)
def test_marks_between_thousands_are_settled_by_the_other_columns_or_reported(text, steps):
    table, _, problems = read(text)
    assert table.integers("step").to_list() == steps
    assert problems == ([("bad_value", 2), ("bad_value", 3)] if None in steps else [])


@pytest.mark.parametrize("above", ["", "My results\n", "My results\n\n", "sep=;\n"])
@pytest.mark.parametrize("values", [[], [1.5, -2]])
def test_a_table_of_one_column(above, values):
    table, _, problems = read(f"{above}rewards\n" + "".join(f"{value}\n" for value in values))
    assert (table.frame.to_dict(as_series=False), problems) == ({"rewards": values}, [])


def test_text_in_place_of_an_expected_column_of_numbers_is_reported():
    table, _, _ = read("step,reward,note\n1,2.5 points,5%\n")
    assert (list(table.numeric("reward")), reported(table.file)) == (["step", "reward"], [("bad_value", 2)])


@pytest.mark.parametrize("cell", ["(2.5)", "2.5-"])
def test_a_column_of_accountants_negatives_is_not_passed_over(cell):
    assert read(f"step,loss\n1,{cell}\n")[1:] == ([(1, None)], [("bad_value", 2)])


def test_a_number_that_a_spreadsheet_mangled_is_not_read_as_millions():
    assert read("a;b\n0,5;4.204.644\n")[1:] == ([(0.5, None)], [("bad_value", 2)])


def test_a_list_of_sizes_casts_no_doubt_on_other_columns():
    table, _, _ = read('x,layers\n1.234,"64,64"\n')
    assert table.numbers("x").to_list() == [1.234]


@pytest.mark.parametrize("bad", ["5,10,0.95,11,1.0", "5,10", '5,"10,0.9', "5,1" + "\0" * 9 + "0,0.9"])
def test_a_bad_line_costs_only_itself(bad):
    table, rows, problems = read(f"{PREAMBLE}\n" + BODY.replace("0.75\n", f"0.75\n{bad}\n"))
    assert (rows, problems, table.first_gap, table.line(1)) == (ROWS, [("bad_line", 4)], 1, 5)


def test_a_long_row_does_not_make_up_for_a_short_one():
    _, rows, problems = read("a,b,c\n1,2,3\n4,5\n6,7,8,9\n")
    assert (rows, problems) == ([(1, 2, 3)], [("bad_line", 3), ("bad_line", 4)])


def test_problems_are_capped():
    _, rows, problems = read(BODY + "1,2\n" * 100)
    assert (rows, len(problems), problems[-1][0]) == (ROWS, limits.PROBLEMS_PER_FILE + 1, "more_problems")


def test_a_repeated_header_is_followed():
    table, rows, problems = read(f"{BODY}{PREAMBLE}\n{BODY}t,r,extra,l\n3,1,9,2\n")
    assert (rows, table.restarts, table.first_gap) == ([*ROWS, *ROWS, (1, 2, 3)], (3, 6), None)
    assert problems == [("header_changed", 10)]


def test_a_quoted_field_may_span_lines():
    table, rows, problems = read('a,note,b\n1,"x,\n\n""y""",2\n3,z,4\n5\n')
    assert (rows, table.line(1), problems) == ([(1, 'x,\n\n"y"', 2), (3, "z", 4)], 5, [("bad_line", 6)])


@pytest.mark.parametrize("tail", ['2,"[3, 4', '2,"[3,\n4\n', '2,"[3,\n4'])
@pytest.mark.parametrize(("fresh", "code"), [(True, "being_written"), (False, "cut_off")])
def test_a_cut_inside_a_quoted_field_keeps_the_rows_before(tail, fresh, code):
    _, rows, problems = read('a,list\n1,"[1, 2]"\n' + tail, fresh)
    assert (rows, {found for found, _ in problems}) == ([(1, "[1, 2]")], {code})


@pytest.mark.parametrize(
    ("tail", "options", "last", "code"),
    [
        ("1,2,3", {"fresh": True}, [], "being_written"),
        ("1,2,3", {"fresh": True, "by_hand": True}, [], "being_written"),
        ("1,2", {}, [], "cut_off"),
        ("1,2,3", {}, [(1, 2, None)], "cut_off"),
        ("1,2,3", {"by_hand": True}, [(1, 2, 3)], "no_line_end"),
        ('1,2,"3"', {}, [(1, 2, 3)], None),
        ("1,2,3\r", {"fresh": True}, [(1, 2, 3)], None),
    ],
)
def test_a_last_line_with_no_line_end(tail, options, last, code):
    _, rows, problems = read(BODY + tail, **options)
    assert (rows, problems) == (ROWS + last, [(code, 5)] if code else [])


def test_a_number_cut_by_a_crash_is_not_read_in_a_users_table():
    _, rows, _ = read(BODY + "1,2,3\0\0\0\0", by_hand=True)
    assert rows[-1] == (1, 2, None)


@pytest.mark.parametrize("fresh", [True, False])
def test_no_cut_gives_a_wrong_number(fresh):
    text = f"{PREAMBLE}\n" + BODY.replace("\n", "\r\n")
    for end in range(1, len(text)):
        _, rows, problems = read(text[:end], fresh)
        assert problems or text[end - 1] in "\r\n"
        assert all(code in ("being_written", "cut_off") for code, _ in problems)
        assert all(row in (whole, (*whole[:2], None)) for row, whole in zip(rows or [], ROWS, strict=False))


def test_files_with_no_rows():
    assert read("") == (None, None, [])
    assert read("r,l,t\n")[1:] == ([], [])
    assert read("1,2\n3,4\n") == (None, None, [("malformed", None)])
    assert header_of('{\n  "a": 1,\n  "b": 2\n}\n') == []


def test_a_long_messy_table_keeps_its_order_and_line_numbers():
    lines = [f"{n};{n},5" for n in range(2, 500)]
    lines[98], lines[198], lines[298] = "1;2;3", ";", "a;b"
    table, rows, problems = read("a;b\n" + "\n".join(lines) + "\n")
    good = [n for n in range(2, 500) if n not in (100, 200, 300)]
    assert (rows, list(table.lines), problems) == ([(n, n + 0.5) for n in good], good, [("bad_line", 100)])


numbers = st.floats(allow_nan=False) | st.integers(-(10**9), 10**9)
notes = st.text('ab ,;"\n\t', max_size=6).map(lambda text: f"n{text}e")


@settings(max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(numbers, st.none() | numbers, notes | st.just("plain")), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@pytest.mark.slow
def test_what_the_csv_module_wrote_is_read(rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("x", "y", "note"), *rows])
    assert read(text.getvalue())[1:] == (rows, [])


PIECES = [*'0123456789,,,,\n\n\n.-e" #;\r\0x', "1,2,3\n", "1,2,3\n", "nan", "None", "a,b,c\n"]
bodies = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


NUMBERS = ["1", "-2.5", "1e-3", "+.5", "7.", " 3", "nan", "-inf", "0.1234567890123456789", "1e999"]
cells = st.sampled_from([*NUMBERS, "", "None", "1_0", "0x1", "\x1c1"])
lines = st.lists(st.sampled_from(NUMBERS), min_size=3, max_size=3) | st.lists(cells, max_size=4)
number_rows = st.lists(st.builds("{}{}".format, lines.map(",".join), st.sampled_from(["\n", "\r\n"]))).map("".join)


@settings(max_examples=200, deadline=None)
@given(bodies | number_rows, st.sampled_from([0, 1000]))
@example("\x1c1,2,3\n", 1000)
@pytest.mark.slow
def test_the_regular_path_agrees_with_the_irregular_one(body, few_bytes):
    def outcome():
        table, rows, problems = read("a,b,c\n1,2,3\n" + body)
        return repr(rows), problems, table and (list(table.lines), table.first_gap)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("runlake.transforms.formats.csv._FEW_BYTES", few_bytes)
        quick = outcome()
        patch.setattr("runlake.transforms.formats.csv.read_regular", lambda *arguments: None)
        assert quick == outcome()


@pytest.mark.parametrize(("cell", "count"), [("7", 7), ("-7", -7), ("7.0", 7), ("7e2", 700), ("7.5", None), ("", None)])
def test_a_large_table_gives_the_same_counts_whether_or_not_they_are_named_beforehand(cell, count):
    def outcome(**options):
        table = read_table(file_of("a,b\n" + "0.5,2\n" * 10_000 + f"0.5,{cell}\n"), **options)
        return table.integers("b").to_list(), reported(table.file)

    assert outcome(counts=["b"]) == outcome()
    assert outcome(counts=["b"])[0] == [2] * 10_000 + [count]


@settings(max_examples=100, deadline=None)
@given(bodies | st.binary(max_size=60), st.booleans())
def test_any_input_gives_a_consistent_table_or_none(content, fresh):
    table, rows, _ = read(content, fresh)
    header_of(decode_head(file_of(content).content))
    assert table is None or len(table.lines) == len(rows)


def test_thousands_points_beside_a_list_with_a_decimal_point_are_not_read_as_decimals(tmp_path):
    (tmp_path / "a.csv").write_text("step;reward;history\n4.000;1.192,5;[-20.0]\n40.000;-20,5;[-20.0, 3.0]\n")
    [found] = read_folder(tmp_path).problems[:1]
    assert "ambiguous" in found.message
