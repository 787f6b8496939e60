"""`runlake schedule` with no Prefect server configured."""

import os
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import httpx
import psutil
import pytest

from helpers.lake import command
from helpers.prefect import Api, Schedule, have_ended, until
from runlake.flows.schedule import loop as scheduling
from runlake.flows.schedule.process import Child


def test_a_busy_port_is_a_clear_error(results, warehouse):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = command("schedule", results, "--every", "5m", "--port", port, "-w", warehouse)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Port {port} cannot be used") and "--port" in done.stderr


def test_a_folder_of_the_users_is_not_taken_for_the_state(results, warehouse):
    (folder := warehouse.with_name("lake-prefect")).mkdir()
    (folder / "prefect.db").write_text("mine")
    done = command("schedule", results, "--every", "5m", "--port", 0, "-w", warehouse)
    assert done.returncode == 1 and "holds other files" in done.stderr
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("prefect.db", "mine")]


def test_the_log_stays_bounded(warehouse, tmp_path):
    (tmp_path / "chatty.py").write_text("for n in range(5000): print(n, 'x' * 1000)")
    with scheduling._state_folder(tmp_path / "state", warehouse):
        child = Child("chatty", None, os.environ | {"PYTHONPATH": str(tmp_path)})
        assert child.answer() is None
        child.stop()
    logs = sorted((tmp_path / "state").glob("*.log*"))
    assert len(logs) == 2 and all(log.stat().st_size <= 1.01 * scheduling.LOG_BYTES for log in logs)
    assert "chatty: 4999 x" in logs[0].read_text()


def sql(database, *statements):
    with closing(sqlite3.connect(database, timeout=120)) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.slow
def test_the_server_is_private_outlasts_kills_and_forgets_after_a_week(results, warehouse, add_run, tmp_path):
    """One story, because each start of a server costs some 20 s."""
    foreign = tmp_path / "foreign.db"
    env = os.environ | {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "true",
        "PREFECT_API_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{foreign}",
    }
    database = warehouse.with_name("lake-prefect") / "prefect.db"
    words = (results, "--every", "1h", "-w", warehouse, "--port")

    with Schedule(*words, 0, env=env) as schedule:
        schedule.expect("Starting a Prefect server")
        port = schedule.child("server").net_connections()[0].laddr.port
        until(database.exists)  # so that it is killed in the middle of its first migration
        _, started = schedule.stop(signal.SIGKILL)

    with Schedule(*words, port, env=env) as schedule:
        address = schedule.expect(r"Prefect UI: (\S+)")[1]
        assert address == f"http://127.0.0.1:{port}" and have_ended(started)
        schedule.expect("Published")
        api = Api(f"{address}/api")
        listening = [each for each in schedule.child("server").net_connections() if each.status == psutil.CONN_LISTEN]
        assert [each.laddr for each in listening] == [("127.0.0.1", port)]
        assert api.get("/admin/settings")["server"]["analytics_enabled"] is False
        page = httpx.get(address, follow_redirects=True, trust_env=False, timeout=120, headers={"accept": "text/html"})
        assert page.status_code == 200 and "Prefect" in page.text
        visit = httpx.get(f"{api.url}/health", trust_env=False, timeout=120, headers={"origin": "http://page.invalid"})
        assert "access-control-allow-origin" not in visit.headers

        (run,) = api.post("/flow_runs/filter", flow_runs={"state": {"type": {"any_": ["COMPLETED"]}}})
        until(lambda: api.events(warehouse) and api.task_runs(run))
        of_the_run = [
            *(f"from {table} where flow_run_id = '{run['id']}'" for table in ("log", "artifact", "task_run")),
            f"from flow_run_state where flow_run_id = '{run['id']}'",
            f"from flow_run where id = '{run['id']}'",
            *(f"from {table} where occurred < datetime('now', '-7 days')" for table in ("events", "event_resources")),
        ]
        week_ago = "strftime('%Y-%m-%d %H:%M:%f000', 'now', '-8 days')"
        sql(database, *(f"update {table} set occurred = {week_ago}" for table in ("events", "event_resources")))
        sql(database, f"update flow_run set end_time = {week_ago} where id = '{run['id']}'")

        def kept():
            return [bool(rows) for rows in sql(database, *(f"select 1 {rows}" for rows in of_the_run))]

        assert all(kept())
        schedule.child("server").kill()
        schedule.expect("The Prefect server answers again")
        until(lambda: not any(kept()))  # the server tidies up at its start, and then hourly
        _, started = schedule.stop(signal.SIGKILL)

    add_run("second")
    with Schedule(*words, port, env=env) as schedule:
        schedule.expect(r"Published \S+ Runs: 1 read, 1 unchanged")
        assert have_ended(started)
        assert [each["id"] for each in api.post("/deployments/filter")] == [run["deployment_id"]]
        status, started = schedule.stop(signal.SIGINT)
    assert status == 0 and started and have_ended(started)
    socket.create_server(("127.0.0.1", port)).close()
    assert not foreign.exists()
