"""`runlake schedule` on a configured Prefect server."""

import signal
import sys
from datetime import UTC, datetime
from itertools import pairwise

import duckdb
import pytest
from click.testing import CliRunner
from filelock import FileLock

import runlake
from helpers.hanging import hanging
from helpers.lake import command, query
from helpers.prefect import Schedule, comparable, have_ended, until
from runlake.cli import cli

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


class Deployment:
    def __init__(self, server, schedule):
        self.server = server
        name = schedule.expect(r"Deployment (\S+) is registered")[1]
        self.id = server.get(f"/deployments/name/{name}")["id"]

    def read(self):
        return self.server.get(f"/deployments/{self.id}")

    def runs(self, *states):
        chosen = {"deployment_id": {"any_": [self.id]}, "state": {"type": {"any_": states}}}
        return self.server.post("/flow_runs/filter", flow_runs=chosen, sort="EXPECTED_START_TIME_ASC")

    def missed(self):
        now = datetime.now(UTC)
        return [run for run in self.runs("SCHEDULED") if datetime.fromisoformat(run["expected_start_time"]) < now]

    def run_now(self, **parameters):
        return self.server.post(f"/deployments/{self.id}/create_flow_run", parameters=parameters)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "either --every or --cron"),
        (["--every", "5m", "--cron", "* * * * *"], "either --every or --cron"),
        (["--every", "5"], "no interval"),
        (["--every", "0s"], "between 1s and 90d"),
        (["--every", "9" * 400 + "d"], "between 1s and 90d"),
        (["--every", "5m", "--time-limit", "0s"], "between 1s and 90d"),
        (["--cron", "* * *"], "five fields"),
        (["--cron", "61 * * * *"], "Bad minute"),
        (["--cron", "0 0 31 2 *"], "Bad day-of-month"),
        (["--every", "5m", "--port", "70000"], "--port"),
        (["--every", "5m", "--workers", "0"], "--workers"),
        (["--every", "5m", "--report", "report.pdf"], ".html"),
        (["--every", "5m", "--port", "4300"], "another is configured"),
    ],
)
def test_wrong_usage_starts_nothing(words, cause, results, warehouse):
    env = {"PREFECT_API_URL": "http://lab.invalid/api"}
    done = CliRunner().invoke(cli, ["schedule", str(results), "-w", str(warehouse), *words], env=env)
    assert done.exit_code == 2 and cause in done.output
    assert list(warehouse.parent.iterdir()) == [results]


def test_a_missing_path_starts_nothing(warehouse, tmp_path):
    done = command("schedule", tmp_path / "typo", "--every", "5m", "-w", warehouse)
    assert done.returncode == 1 and "typo does not exist" in done.stderr
    assert list(tmp_path.iterdir()) == []


@needs_signals
def test_ticks_follow_the_settings_refresh_the_outputs_and_outlast_a_failure(
    prefect_server, results, warehouse, add_run, tmp_path
):
    config, export, report = tmp_path / "runlake.toml", tmp_path / "export", tmp_path / "report.html"
    config.write_text('sources = ["results/first"]')
    words = ("--cron", "0 0 1 1 *", "-w", warehouse, "--config", config, "--export", export, "--report", report)
    with Schedule(*words, env=prefect_server.env) as schedule:
        schedule.expect(f"Prefect UI: {prefect_server.url.removesuffix('/api')}$")
        deployment = Deployment(prefect_server, schedule)
        assert [each["schedule"]["cron"] for each in deployment.read()["schedules"]] == ["0 0 1 1 *"]
        assert schedule.expect(r"Published \S+ Runs: 1 read\. (.*) \(")[1] == "Refreshed the export and the report."

        second = command("schedule", results, "--every", "5m", "-w", warehouse, env=prefect_server.env)
        assert second.returncode == 1 and f"a schedule already, run by process {schedule.process.pid}" in second.stderr

        config.write_text("surces = []")
        deployment.run_now()
        schedule.expect("Failed: .*unknown field `surces`")

        add_run("second")
        config.write_text('sources = ["."]')  # which now holds the warehouse, its export and the schedule's state
        deployment.run_now(report=str(tmp_path / "elsewhere.html"))
        # The first run is read again, since its path is now given from the wider source.
        schedule.expect(r"Published \S+ Runs: 2 read\. Refreshed the export and the report")
        assert duckdb.execute(
            "select count(*) from read_parquet(?)", [str(export / "episodes.parquet")]
        ).fetchall() == [(40,)]
        assert not (tmp_path / "elsewhere.html").exists()
        assert not (tmp_path / "lake-prefect" / "scratch").exists()

        report.unlink()
        (export / "runs.parquet").write_text("the user's own")
        deployment.run_now()
        schedule.expect(r"Nothing had changed\. Runs: 2 unchanged\. Failed: The export is not up to date: .*runs.parq")
        assert report.exists()
        assert schedule.stop(signal.SIGINT)[0] == 0
    assert len(schedule.lines) == 2 + 4 + 1
    assert [run["state_name"] for run in deployment.runs("COMPLETED", "FAILED")] == ["Completed", "Failed"] * 2
    assert deployment.read()["paused"] and not deployment.runs("SCHEDULED")


@needs_signals
def test_ticks_neither_overlap_nor_pile_up_and_no_kill_blocks_the_next(
    prefect_server, results, warehouse, add_run, many_paths, tmp_path
):
    runlake.ingest(results, warehouse)
    add_run("second")
    writer = FileLock(warehouse / "writer.lock")  # while the test holds this, a tick stays half-way

    with writer, Schedule(results, "--every", "1s", "-w", warehouse, env=prefect_server.env) as schedule:
        deployment = Deployment(prefect_server, schedule)
        (killed,) = until(lambda: deployment.runs("RUNNING"))
        missed = until(lambda: len(runs := deployment.missed()) > 3 and runs)
        assert [run["id"] for run in deployment.runs("PENDING", "RUNNING")] == [killed["id"]]
        schedule.child("tick").kill()
        schedule.expect("Failed: the tick's process ended with status -9")

        (cancelled,) = until(lambda: [run for run in deployment.runs("RUNNING") if run["id"] != killed["id"]])
        left = {run["id"] for run in deployment.runs("SCHEDULED", "PENDING", "RUNNING", "CRASHED")}
        assert left.isdisjoint(run["id"] for run in missed[:-1])
        tick = schedule.child("tick")
        prefect_server.post(f"/flow_runs/{cancelled['id']}/set_state", state={"type": "CANCELLING"})
        schedule.expect("Cancelled in Prefect")
        assert have_ended([tick])

        (orphan,) = until(lambda: deployment.runs("RUNNING"))
        _, started = schedule.stop(signal.SIGKILL)
        assert started and until(lambda: have_ended(started))

    until(lambda: len(deployment.missed()) > 3)
    with Schedule(*many_paths, results, "--every", "1h", "-w", warehouse, env=prefect_server.env) as schedule:
        assert Deployment(prefect_server, schedule).id == deployment.id
        schedule.expect(r"Published \S+ Runs: 1 read, 1 unchanged")
        assert deployment.missed() == []
        with writer:
            stopped = deployment.run_now()
            until(lambda: deployment.runs("RUNNING"))
            status, started = schedule.stop(signal.SIGTERM)
    assert status == 0 and started and have_ended(started)

    runs = sorted(deployment.runs("CRASHED", "CANCELLED", "COMPLETED", "FAILED"), key=lambda run: run["start_time"])
    assert [run["state_type"] for run in runs] == ["CRASHED", "CANCELLED", "CRASHED", "COMPLETED", "CANCELLED"]
    assert [run["id"] for run in runs[::2]] == [killed["id"], orphan["id"], stopped["id"]]
    assert all(earlier["end_time"] <= later["start_time"] for earlier, later in pairwise(runs))
    runlake.ingest(results, tmp_path / "fresh")
    assert comparable(warehouse) == comparable(tmp_path / "fresh")
    assert query(warehouse, "select count(*) from ingests") == [(2,)]


@needs_signals
def test_a_tick_past_its_time_limit_fails_and_the_schedule_goes_on(prefect_server, lab, results):
    env = hanging(lab, "deaf", prefect_server.env)
    with Schedule(results, "--every", "1s", "--time-limit", "8s", "-w", lab.warehouse, env=env) as schedule:
        deployment = Deployment(prefect_server, schedule)
        tick = schedule.child("tick")
        schedule.expect("Failed: The tick was ended at its time limit of 0:00:08")
        assert have_ended([tick])
        FileLock(lab.warehouse / "writer.lock").acquire(timeout=0).lock.release()
        until(lambda: len(deployment.runs("PENDING", "RUNNING", "FAILED")) > 1)
    assert "time limit" in deployment.runs("FAILED")[0]["state"]["message"]
    assert not deployment.runs("CRASHED")
