"""The command line, run as users run it."""

import csv
import json
import os
import subprocess
import sys

import pytest

import runlake
from helpers import ml_agents
from helpers.lake import command
from helpers.results import START, Lab, monitor
from runlake.report.text.output import print_result


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("cli"))
    monitor(lab.results / "a", [1, 2, 6])
    ml_agents.write_run(lab.results / "ball")
    ml_agents.launch({1000: 7.0}, START + 500, ml_agents.trainer(max_steps=9)).write(lab.results / "short/Ball")
    lab.ingest()
    return lab


@pytest.mark.slow
def test_ingest_says_what_it_found_and_what_it_could_not_read(lab):
    monitor(lab.results / "a", [1], tail="1.0,10,2.02.0,10,3.0\n4.0,10,5.0\n")
    done = lab.command("ingest", "results")
    assert done.returncode == 3
    assert "Found 1 run (1 sb3)" in done.stdout and "error: a/0.monitor.csv:4: " in done.stdout
    suggested = done.stdout.rpartition('Try: runlake sql "')[2].partition('"')[0]
    assert "CartPole-v1" in lab.invoke("sql", suggested).stdout
    again = lab.invoke("ingest", "results")
    assert (again.returncode, "nothing was published" in again.stdout) == (0, True)


def test_a_folder_with_no_runs_says_what_was_looked_for(lab):
    done = lab.invoke("ingest", "results")
    assert (done.returncode, "training_status.json" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["ingest", "typo"], 1, "typo does not exist"),
        (["ingest"], 2, "Name a PATH"),
        (["ingest", "results", "--workers", "0"], 2, "--workers"),
        (["runs"], 1, "no warehouse at"),
    ],
)
def test_exit_statuses(lab, arguments, status, message):
    done = lab.command(*arguments)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (status, True, False)


def test_a_mistake_in_sql_gets_duckdbs_message(lake):
    done = lake.invoke("sql", "select rewrad from episodes")
    assert (done.returncode, 'Candidate bindings: "reward"' in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )


def test_commands_api_and_a_stock_client_agree(lake, tmp_path):
    finals = "select run_id, final_reward from run_summary"
    wanted = dict(lake.sql(finals))
    assert sorted(wanted.values()) == [4, 6, 7]
    for arguments in (["sql", finals], ["runs"]):
        rows = json.loads(lake.command(*arguments, "--format", "json").stdout)
        assert {row["run_id"]: row["final_reward"] for row in rows} == wanted
    stock = (
        "import sys, json, duckdb; client = duckdb.connect(sys.argv[1], read_only=True)\n"
        f"print(json.dumps(dict(client.execute({finals!r}).fetchall())))"
    )
    printed = command("path", env=os.environ | {"RUNLAKE_WAREHOUSE": str(lake.warehouse)}).stdout.strip()
    for folder in (lake.warehouse / "current", printed):
        output = subprocess.check_output([sys.executable, "-c", stock, f"{folder}/runlake.duckdb"], cwd=tmp_path)
        assert json.loads(output) == wanted


def test_best_and_diff(lake):
    [best] = json.loads(lake.invoke("best", "--format", "json").stdout)
    assert (best["step"], best["reward"], best["path"]) == (1990, 5.0, "ball/Ball/Ball-1990.onnx")
    rows = json.loads(lake.invoke("diff", "results/ball/", "short", "--format", "json").stdout)
    assert {row["key"]: row["value_b"] for row in rows}["max_steps"] == "9"
    assert "it's" in lake.invoke("diff", "ball", "it's").stderr


AWKWARD = """
select '=1+1|<b>' || chr(27) || '[2J' as t, 'nan'::double as n, null as x, -1.5 as x,
       timestamptz '2024-01-02 03:04:05+08' as w
"""


def test_text_stays_text_in_every_format(lake):
    def printed(form):
        return lake.invoke("sql", "-", "--format", form, input=AWKWARD).stdout

    assert json.loads(printed("json")) == [
        {"t": "=1+1|<b>\x1b[2J", "n": "NaN", "x": None, "x_1": -1.5, "w": "2024-01-01T19:04:05+00:00"}
    ]
    assert list(csv.reader(printed("csv").splitlines()))[1][:4] == ["'=1+1|<b>\x1b[2J", "NaN", "", "-1.5"]
    assert printed("markdown").splitlines()[2].startswith(r"| =1+1\|\<b\>\\x1b\[2J | NaN |  | -1.5 |")
    assert printed("table").splitlines()[2].split()[:4] == [r"=1+1|<b>\x1b[2J", "NaN", "NULL", "-1.5"]


@pytest.mark.parametrize("form", ["table", "csv", "json", "markdown"])
def test_no_format_sends_a_control_character_to_a_terminal(lake, capsys, monkeypatch, form):
    text = "\x1b[2J\x9b2J\x7f\u202e"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with runlake.connect(lake.warehouse) as connection:
        print_result(connection.execute(f"""select '{text}' as "{text}", ['{text}'] as list"""), form)
    shown = capsys.readouterr().out
    assert shown.replace("\n", "").isprintable() and shown.count("2J") == 6
    assert form != "json" or json.loads(shown) == [{text: text, "list": [text]}]


def test_json_keeps_every_value_and_name(lake):
    query = """
        select n as "100%s", [0.1, 1e300, null][n] as plain, ['nan'::double, '-inf'::double, 2.5][n] as odd,
               'a' || chr(10) || '"é' as text, 170141183460469231731687303715884105727::hugeint as huge, n = 1 as one
        from range(1, 4) numbers(n)
    """
    printed = lake.invoke("sql", query, "--format", "json").stdout
    same = {"text": 'a\n"é', "huge": 2**127 - 1}
    assert printed.count("\n") == 3 and json.loads(printed) == [
        {"100%s": 1, "plain": 0.1, "odd": "NaN", **same, "one": True},
        {"100%s": 2, "plain": 1e300, "odd": "-Infinity", **same, "one": False},
        {"100%s": 3, "plain": None, "odd": 2.5, **same, "one": False},
    ]


def test_only_a_table_is_cut_short_and_it_says_so(lake):
    assert "only the first 1000 rows" in lake.invoke("sql", "from range(25000)").stdout
    assert len(json.loads(lake.invoke("sql", "from range(25000)", "--format", "json").stdout)) == 25000


@pytest.mark.parametrize(
    "arguments",
    [["sql", "from leaderboard"], ["runs"], ["best"], ["diff", "a", "ball"], ["path"], ["status"], ["compare"]],
)
def test_queries_import_neither_prefect_nor_polars(lake, arguments):
    done = lake.command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"click", "prefect", "polars", "pandas"}) == (0, {"click"})


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_a_terminal_shows_progress(lab):
    monitor(lab.results / "a", [1])
    ours, theirs = os.openpty()
    words = [sys.executable, "-m", "runlake", "ingest", "results"]
    shown = b""
    with subprocess.Popen(words, cwd=lab.folder, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        while b"Try:" not in shown and b"Error" not in shown:
            shown += os.read(ours, 65536)
    assert b"Looking for runs" in shown and b"1/1" in shown
