"""The ingest as a flow, against a real Prefect server."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

import runlake
from helpers.hanging import interrupt
from helpers.lake import ROOT, TRAINERS, age, command, query
from helpers.prefect import comparable, have_ended, until
from helpers.sb3 import monitor
from runlake import sql
from runlake.core import prefect_setup
from runlake.warehouse.snapshot.store import Warehouse


def run_python(script, *arguments, env):
    words = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def finished_tasks(server, flow_run, count):
    def found():
        tasks = server.task_runs(flow_run)
        return len(tasks) >= count and all(task["end_time"] for task in tasks) and tasks

    return until(found)


def test_each_step_is_a_task_and_the_tables_equal_a_direct_ingests(prefect_server, warehouse, many_paths, tmp_path):
    config = tmp_path / "runlake.toml"
    config.write_text("live_minutes = 0")
    source = TRAINERS
    words = (source, *many_paths, "-w", warehouse, "--config", config, "--workers", 2)
    done = command("ingest", *words, env=prefect_server.env)
    assert (done.returncode, done.stderr) == (0, "")

    direct = runlake.ingest(source, tmp_path / "direct", config=config)
    assert comparable(warehouse) == comparable(tmp_path / "direct")
    (run,) = prefect_server.flow_runs(warehouse)
    assert run["state_type"] == "COMPLETED"
    assert run["parameters"]["sources"][-1] == f"and {len(many_paths) - 19} more"
    tasks = sorted(finished_tasks(prefect_server, run, 4), key=lambda task: task["start_time"])
    assert [task["name"].rpartition("-")[0] for task in tasks] == ["crawl", "read-batch", "read-batch", "publish"]
    assert {task["state_type"] for task in tasks} == {"COMPLETED"}
    summary = prefect_server.artifacts(run)["runlake-summary"]
    assert f"Published snapshot {Warehouse(warehouse).current().id}." in summary
    assert direct.runs_read > 5 and f"| {direct.runs_read} | 0 | 0 | 0 |" in summary


FAULTY_DISK = """
import builtins, errno, json, sys
import runlake
from runlake.flows.read import batch
from runlake.core.errors import RunlakeError

real_open, real_read, faults, attempts = open, batch._read_and_write, 0, 0

def faulty_open(path, *arguments, **options):
    if str(path).endswith("monitor.csv") and 0 < attempts <= faults:
        raise OSError(number, "the disk is at fault")
    return real_open(path, *arguments, **options)

def counted_read(jobs):
    global attempts
    attempts += 1
    if number == errno.ENOSPC:
        raise OSError(number, "No space left on device")
    return real_read(jobs)

builtins.open, batch._read_and_write = faulty_open, counted_read
for name, (number, faults) in {
    "passes": (errno.EIO, 2), "stays": (errno.EIO, 99), "forbidden": (errno.EACCES, 99), "full": (errno.ENOSPC, 0)
}.items():
    attempts = 0
    try:
        print(json.dumps([problem["code"] for problem in runlake.ingest(sys.argv[1], sys.argv[2] + name).problems]))
    except RunlakeError as error:
        print(json.dumps(str(error)))
"""


def test_only_passing_errors_are_retried(prefect_server, results, warehouse):
    printed = run_python(FAULTY_DISK, results, warehouse, env=prefect_server.env)
    passes, stays, forbidden, full = map(json.loads, printed.splitlines())

    def attempts(name):
        (run,) = prefect_server.flow_runs(f"{warehouse}{name}")
        (task,) = [
            task for task in finished_tasks(prefect_server, run, 2 if name == "full" else 3) if "read" in task["name"]
        ]
        return task["run_count"], run["state_type"]

    assert (attempts("passes"), passes) == ((3, "COMPLETED"), [])
    assert query(f"{warehouse}passes", "select count(*) from episodes") == [(20,)]
    assert (attempts("stays"), stays) == ((3, "COMPLETED"), ["io_error"])
    assert (attempts("forbidden"), forbidden) == ((1, "COMPLETED"), ["unreadable"])
    assert attempts("full") == (1, "FAILED")
    assert "Nothing was published" in full and "No space left" in full


STEPS = """
import sys
import runlake
for line in sys.stdin:
    runlake.ingest(sys.argv[1], sys.argv[2], config=sys.argv[3], repair=line == "repair\\n")
    print(flush=True)
"""


def test_problems_and_findings_are_announced_once(prefect_server, results, warehouse, add_run, tmp_path):
    config = tmp_path / "runlake.toml"
    config.write_text("")
    words = [sys.executable, "-c", STEPS, results, warehouse, config]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, env=prefect_server.env, **pipes) as process:

        def ingest(how=""):
            print(how, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"
            return prefect_server.artifacts(prefect_server.flow_runs(warehouse)[-1])

        rows = [(1, 100, 1), "2,100,2,3,100", ("nan", 100, 3), (4, 100, 4)]
        add_run("[a](b)", rows)
        monitor(results / "starting" / "monitor.csv", [(0, 1, second / 10) for second in range(9)], time.time() - 5)
        first = ingest()
        assert r"\[a\](b)/monitor.csv | 4 |" in first["runlake-problems"]
        assert "| nan |" in first["runlake-health"] and "starting" not in first["runlake-health"]

        add_run("[a](b)", [*rows, ("nan", 100, 5)])  # the same finding, in other words
        assert list(ingest()) == ["runlake-summary"]

        config.write_text("live_minutes = 0")
        age(results)
        ended = ingest()["runlake-health"]
        assert "| constant_reward |" in ended and "| nan |" not in ended
        assert "Nothing had changed." in ingest()["runlake-summary"]

        def stored():
            events = prefect_server.events(warehouse)
            return any(event["event"].endswith("constant_reward") for event in events) and events

        events = until(stored)
        next((Warehouse(warehouse).current().path / "problems").iterdir()).unlink()
        assert "was damaged" in ingest("repair")["runlake-summary"]

    assert [event["event"].removeprefix("runlake.") for event in events] == [
        *("ingest.published", "problem.error", "health.nan"),
        "ingest.published",
        *("ingest.published", "health.constant_reward"),
    ]
    assert (events[1]["payload"]["path"], events[1]["payload"]["line"]) == ("[a](b)/monitor.csv", 4)
    assert events[-1]["payload"]["name"] == "starting"


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals")
@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_a_signal_ends_the_flow_and_is_no_fault_of_a_reader(prefect_server, lab, results, number, workers):
    ended = interrupt(lab, "open", number, "--workers", workers, env=prefect_server.env)
    assert ended == ((1, "Aborted!") if number == signal.SIGINT else (-signal.SIGTERM, ""))
    assert Warehouse(lab.warehouse).latest() is None


def test_every_finding_has_a_documented_event():
    text = sql.definitions()["run_health"]
    findings = re.findall(r"(?:'finding': |\brun_id, )'(\w+)'(?!,\s+reward)", text)
    assert {"collapse", "nan", "stale_status"} <= set(findings)
    manual = (ROOT / "docs" / "views.md").read_text(encoding="utf-8")
    assert [finding for finding in findings if f"`{finding}`" not in manual] == []


def test_a_missing_path_is_a_clear_error_and_a_failed_run(prefect_server, warehouse, tmp_path):
    done = command("ingest", tmp_path / "typo", "-w", warehouse, env=prefect_server.env)
    assert (done.returncode, done.stderr) == (1, f"Error: {(tmp_path / 'typo').as_posix()} does not exist.\n")
    assert [run["state_type"] for run in prefect_server.flow_runs(warehouse)] == ["FAILED"]
    assert not warehouse.exists()


@pytest.mark.slow
@pytest.mark.parametrize("words", [["ingest"], ["schedule", "--every", "5m"]])
def test_an_unreachable_server_is_a_clear_error(words, results, warehouse):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}/api"
        done = command(*words, results, "-w", warehouse, env=os.environ | {"PREFECT_API_URL": f"http://me:pw@{place}"})
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"Prefect server at http://{place}" in line and "pw@" not in line
    assert not warehouse.exists()


@pytest.mark.slow
def test_with_no_server_a_temporary_one_runs_without_telemetry(results, warehouse, tmp_path):
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_SERVER_ANALYTICS_ENABLED": "true"}
    env |= {"PREFECT_API_URL": "", "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "600"}
    words = [sys.executable, "-m", "runlake", "ingest", "--prefect", results, "-w", warehouse]
    with psutil.Popen(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        (server,) = until(lambda: [child for child in process.children() if "uvicorn" in child.cmdline()])
        inherited = server.environ()
        printed, warnings = process.communicate()
    assert (process.returncode, warnings) == (0, "") and "Published" in printed
    assert (inherited["PREFECT_SERVER_ANALYTICS_ENABLED"].lower(), inherited["DO_NOT_TRACK"]) == ("false", "1")
    assert have_ended([server])
    assert query(warehouse, "select count(*) from episodes") == [(20,)]


def test_the_server_of_the_active_profile_counts_as_configured(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    assert prefect_setup.configured_server() is None
    profiles = 'active = "lab"\n[profiles.lab]\nPREFECT_API_URL = "http://lab.invalid/api"\n[profiles.bare]\n'
    (tmp_path / "profiles.toml").write_text(profiles)
    assert prefect_setup.configured_server() == "http://lab.invalid/api"
    with monkeypatch.context() as patch:
        patch.setenv("PREFECT_PROFILE", "bare")
        assert prefect_setup.configured_server() is None
    monkeypatch.setenv("PREFECT_API_URL", "")
    assert prefect_setup.configured_server() is None
