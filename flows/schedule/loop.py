"""`runlake schedule`: keep a Prefect server and a deployment going, and run the ticks that fall due, one at a time."""

import logging
import os
import re
import shutil
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar
from uuid import UUID

import httpx
from filelock import FileLock, Timeout

from runlake.core import prefect_setup
from runlake.core.errors import RunlakeError
from runlake.flows.schedule.process import Child, log
from runlake.flows.schedule.server import Server
from runlake.warehouse.export.target import RECORD

if TYPE_CHECKING:
    from runlake.flows.schedule.deployment import Deployment

T = TypeVar("T")

DEFAULT_PORT = 4200
LOG_BYTES = 1 << 20
"""The size of the log, and of the one older log that is kept."""
SILENT_SECONDS = 600
"""After this long without an answer, a server of the schedule's own is started again."""


def run_schedule(
    warehouse: Path,
    when: timedelta | str,
    time_limit: timedelta,
    parameters: dict[str, Any],
    port: int | None,
    show: Callable[[str], None],
) -> NoReturn:
    """Run the ingest flow with these parameters, now and at an interval or by a cron line, until interrupted."""

    def say(message: str) -> None:
        message = prefect_setup.without_passwords(message)
        log.info("%s", message)
        with suppress(OSError):  # a full disk or a closed terminal is no reason to stop
            show(message)

    folder = warehouse.with_name(f"{warehouse.name}-prefect")
    with ExitStack() as stack:
        stack.enter_context(_state_folder(folder, warehouse))
        prefect_setup.prepare()
        server = None
        if not prefect_setup.configured_server():
            server = Server(folder, DEFAULT_PORT if port is None else port)
            stack.callback(server.stop)
            server.start()
            say(f"Starting a Prefect server, with its state in {folder}")
            environment = server.environment()
            os.environ.clear()
            os.environ.update(environment)

        from prefect import get_client
        from prefect.settings import get_current_settings

        from runlake.flows.schedule.deployment import FLOW, Deployment

        if server:
            server.wait()
        prefect = get_current_settings()
        try:
            client = stack.enter_context(get_client(sync_client=True))
            deployment = Deployment(client, warehouse, when, parameters)
        except (httpx.HTTPError, RuntimeError, ValueError) as error:
            message = f"Cannot register the schedule on the Prefect server at {prefect.api.url}: {_brief(error)}"
            raise RunlakeError(prefect_setup.without_passwords(message)) from error
        stack.callback(_pause, deployment)
        say(f"Prefect UI: {server.address if server else prefect.ui_url}")
        say(f"Deployment {FLOW}/{deployment.name} is registered. Ctrl-C stops the schedule.")
        _Loop(deployment, server, folder / "scratch", time_limit, say).run()


@dataclass
class _Loop:
    deployment: "Deployment"
    server: Server | None
    scratch: Path
    time_limit: timedelta
    say: Callable[[str], None]
    silent_since: float | None = None

    def run(self) -> NoReturn:
        while True:
            if run_id := self._ask(self.deployment.take_due):
                started = time.monotonic()
                outcome = self._tick(run_id)
                self.say(f"{outcome} ({time.monotonic() - started:.0f} s)")
            else:
                time.sleep(self.deployment.poll_seconds)

    def _tick(self, run_id: UUID) -> str:
        # Prefect keeps a file for each failed run, whatever it is told. Here the next tick removes it.
        shutil.rmtree(self.scratch, ignore_errors=True)
        env = os.environ | {"PREFECT_RESULTS_LOCAL_STORAGE_PATH": str(self.scratch)}
        order = {"flow_run": str(run_id), "parameters": self.deployment.parameters}
        try:
            tick = Child("runlake.flows.schedule.tick", order, env)
        except OSError as error:
            return f"Failed: no process could be started: {error}"
        deadline = time.monotonic() + self.time_limit.total_seconds()
        # In a thread, since `_ask` may wait for minutes.
        timer = threading.Timer(min(self.time_limit.total_seconds(), threading.TIMEOUT_MAX), tick.process.kill)
        timer.daemon = True
        try:
            timer.start()
            while not tick.has_ended(within=5):
                if self._ask(lambda: self.deployment.is_cancelled(run_id)):
                    return "Cancelled in Prefect."
            if outcome := tick.answer():
                return str(outcome)
            if time.monotonic() < deadline:
                return f"Failed: the tick's process ended with status {tick.process.returncode}. See schedule.log."
            self.deployment.failures[run_id] = f"The tick was ended at its time limit of {self.time_limit}."
            return f"Failed: {self.deployment.failures[run_id]} If it needs longer, raise --time-limit."
        finally:
            timer.cancel()
            tick.stop()

    def _ask(self, question: Callable[[], T]) -> T | None:
        """Outlast any fault in talking to the server, and say so once."""
        silent_for = 0 if self.silent_since is None else time.monotonic() - self.silent_since
        try:
            if self.server and (not self.server.is_alive() or silent_for > SILENT_SECONDS):
                self.silent_since = time.monotonic()
                self._restart(self.server)
            reply = question()
        except Exception as error:
            if self.silent_since is None:
                self.silent_since = time.monotonic()
                self.say(f"Ticks wait for the Prefect server: {_brief(error)}")
            return None
        if self.silent_since is not None:
            self.silent_since = None
            self.say("The Prefect server answers again.")
        return reply

    def _restart(self, server: Server) -> None:
        self.say("The Prefect server has stopped answering. Starting it again.")
        try:
            server.start()
            server.wait()
        except (RunlakeError, OSError) as error:
            self.say(f"{error} Trying again in a minute.")
            time.sleep(60)
            raise


@contextmanager
def _state_folder(folder: Path, warehouse: Path) -> Iterator[None]:
    """Hold the lock that allows one schedule for a warehouse, and keep the log."""
    lock = FileLock(folder / "schedule.lock")
    holder = folder / "schedule.txt"
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.path.exists(folder / RECORD) and os.listdir(folder):
                raise RunlakeError(f"{folder} holds other files, and the schedule needs it for its own. Move it.")
            (folder / RECORD).write_text("{}\n")  # crawls pass over a folder with this file
            stack.enter_context(lock.acquire(timeout=1))
            holder.write_text(f"process {os.getpid()} on {socket.gethostname()}", encoding="utf-8")
            handler = RotatingFileHandler(folder / "schedule.log", maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8")
        except Timeout:
            who = holder.read_text(encoding="utf-8") if holder.exists() else "another process"
            raise RunlakeError(f"{warehouse} has a schedule already, run by {who}. Stop that one first.") from None
        except OSError as error:
            raise RunlakeError(f"The schedule cannot keep its state in {folder}: {error.strerror}") from error
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        log.setLevel(logging.INFO)
        log.propagate = False
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        yield


def _pause(deployment: "Deployment") -> None:
    """A stop does not wait long for a server that is down: the next start puts right whatever is left."""

    def pause() -> None:
        with suppress(Exception):
            deployment.pause()

    thread = threading.Thread(target=pause, daemon=True)
    thread.start()
    thread.join(20)


def _brief(error: Exception) -> str:
    return re.split(r" - Response: |\n", str(error).strip())[0] or type(error).__name__
