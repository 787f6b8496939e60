"""One real Prefect server for the whole test session.

    from helpers.prefect import prefect_server  # noqa: F401

    def test_it(prefect_server):
        command("ingest", folder, "-w", warehouse, env=prefect_server.env)
        (run,) = prefect_server.flow_runs(warehouse)

Run flows in processes of their own: Prefect reads its settings once, when it is imported.
"""

import atexit
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx
import psutil
import pytest

from helpers.lake import tables
from runlake.flows.schedule.server import Server


def until(condition, seconds=600):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "what the test waited for did not happen"
        time.sleep(0.2)
    return value


class Api:
    """A server's REST API. Task runs and events are stored a little late: read them with `until`."""

    def __init__(self, url, env=None):
        self.url = url
        self.env = env
        self._client = httpx.Client(base_url=url, timeout=120, trust_env=False, limits=httpx.Limits(keepalive_expiry=1))

    def get(self, path):
        return self._request("GET", path).json()

    def post(self, path, **body):
        return self._request("POST", path, json=body).json()

    def delete(self, path):
        self._request("DELETE", path)

    def _request(self, method, path, **options):
        def answered():  # 503 means that SQLite was busy
            response = self._client.request(method, path, **options)
            return response.status_code != 503 and response

        return until(answered).raise_for_status()

    def flow_runs(self, warehouse):
        """Return the runs of `runlake ingest` for a warehouse, oldest first."""
        runs = self.post("/flow_runs/filter", sort="START_TIME_DESC", flow_runs={"start_time": {"is_null_": False}})
        return [run for run in reversed(runs) if run["parameters"].get("warehouse") == str(warehouse)]

    def task_runs(self, flow_run):
        return self.post("/task_runs/filter", flow_runs={"id": {"any_": [flow_run["id"]]}})

    def artifacts(self, flow_run):
        found = self.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [flow_run["id"]]}})
        return {artifact["key"]: artifact["data"] for artifact in found}

    def events(self, warehouse):
        """Return runlake's events about a warehouse, oldest first."""
        about = {"resource": {"id": [f"runlake.warehouse.{Path(warehouse).as_posix()}"]}, "order": "ASC"}
        return self.post("/events/filter", filter=about)["events"]


class Schedule:
    """`runlake schedule` in a process of its own."""

    def __init__(self, *arguments, env=None):
        words = [sys.executable, "-m", "runlake", "schedule", *map(str, arguments)]
        self.process = psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env)
        self.lines = []
        self._seen = 0
        self._listener = threading.Thread(target=lambda: self.lines.extend(self.process.stdout), daemon=True)
        self._listener.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            self.stop(signal.SIGTERM)
        print("".join(self.lines))

    def expect(self, pattern):
        """Wait for the next line that has the pattern, and return the match."""

        def found():
            listening = self._listener.is_alive()
            while self._seen < len(self.lines):
                self._seen += 1
                if match := re.search(pattern, self.lines[self._seen - 1]):
                    return match
            assert listening, f"the schedule ended without saying {pattern!r}"

        return until(found)

    def child(self, name):
        """Wait for the schedule's `tick` or `server`, and return its process."""

        def found():
            with suppress(psutil.Error):
                return next((c for c in self.process.children() if c.cmdline()[-1:] == [module]), None)

        module = f"runlake.flows.schedule.{name}"
        return until(found)

    def stop(self, number):
        """Send a signal. Return the exit status, and the processes that the schedule had started."""
        started = self.process.children(recursive=True)
        self.process.send_signal(number)
        status = self.process.wait(600)
        self._listener.join(600)
        return status, started


def have_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


def comparable(warehouse):
    """Return a warehouse's rows, less what differs between two ingests of the same files."""
    frames = {name: frame.drop("ingest_id", strict=False) for name, frame in tables(warehouse).items()}
    return {name: sorted(map(repr, frame.rows())) for name, frame in frames.items() if name != "ingests"}


@cache  # pytest makes a fixture once for each module that imports it
def _shared():
    server = Server(Path(tempfile.mkdtemp(prefix="runlake-prefect-")), 0)
    atexit.register(shutil.rmtree, server.folder, ignore_errors=True)
    atexit.register(server.stop)
    server.start()
    server.wait()
    return Api(f"{server.address}/api", server.environment())


@pytest.fixture(scope="session")
def prefect_server():
    """The server's `Api`. Its `env` is the environment for a process that should use the server."""
    return _shared()
