"""A Prefect server of the schedule's own: on loopback, with its state in one folder, and keeping a week of history."""

import os
import socket
import time
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout

from runlake.core.errors import RunlakeError
from runlake.core.prefect_setup import NO_TELEMETRY
from runlake.flows.schedule.process import Child, answer, take_order

HOST = "127.0.0.1"
START_SECONDS = 900

_DEFAULTS = {
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs,orphans",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P7D",
    "PREFECT_SERVER_EVENTS_RETENTION_PERIOD": "P7D",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",  # a machine that trains is a busy one
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
_FOR_OTHER_SERVERS = ("PREFECT_API_", "PREFECT_PROFILE", "PREFECT_SERVER_DATABASE_", "PREFECT_SERVER_API_")
_MIGRATED = "migrated"


class Server:
    """Port 0 is any free one, which is then kept."""

    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port
        self.child: Child | None = None

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"

    def environment(self) -> dict[str, str]:
        """Return the environment of this server and its clients, less what would lead to another server's data."""
        kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(_FOR_OTHER_SERVERS)}
        direct = ",".join(filter(None, (kept.get("no_proxy") or kept.get("NO_PROXY"), HOST)))
        own = {"PREFECT_HOME": str(self.folder), "PREFECT_API_URL": f"{self.address}/api"}
        if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
            own |= {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_API_AUTH_STRING": password}
        return kept | NO_TELEMETRY | own | {"no_proxy": direct, "NO_PROXY": direct}

    def start(self) -> None:
        """Return once the server holds its port. It answers some time later: see `wait`."""
        self.stop()
        self.child = Child(__name__, self.port, _DEFAULTS | self.environment(), self.folder)
        port = self.child.answer()
        if not isinstance(port, int):
            raise RunlakeError(port or self._failure())
        self.port = port

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.is_alive() and time.monotonic() < deadline:
            try:
                httpx.get(f"{self.address}/api/health", timeout=2, trust_env=False).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.2)
            else:
                (self.folder / _MIGRATED).touch()
                return
        raise RunlakeError(self._failure())

    def is_alive(self) -> bool:
        return self.child is not None and not self.child.has_ended()

    def stop(self) -> None:
        if self.child:
            self.child.stop()

    def _failure(self) -> str:
        return (
            f"The Prefect server did not start: see the log in {self.folder}. If its database is damaged, delete that "
            "folder, which holds Prefect's history and automations and nothing of the warehouse."
        )


def _serve() -> None:
    running: list[Any] = []

    def wind_down() -> None:
        for server in running:
            if server.started:
                server.should_exit = True
                time.sleep(10)  # for the events that it has not stored yet; it usually exits well before

    port = take_order(wind_down)
    lock = FileLock("server.lock")
    try:
        lock.acquire(timeout=60)  # the server of a schedule that was just killed may still be winding down
        # Bound before the slow start, so that a busy port is known at once and no other server is taken for this one.
        listener = socket.create_server((HOST, port))
    except Timeout:
        return answer(f"An earlier Prefect server still uses {Path.cwd()}. End that process, and try again.")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        return answer(
            f"Port {port} cannot be used: {cause}. Choose another with --port, "
            "or set PREFECT_API_URL to use a Prefect server that is running."
        )
    port = listener.getsockname()[1]
    answer(port)

    if not Path(_MIGRATED).exists():  # Prefect cannot go on with a first migration that was cut short
        for file in (*Path().glob("prefect.db*"), Path("memo_store.toml")):
            file.unlink(missing_ok=True)
    os.environ.update(
        PREFECT_API_URL=f"http://{HOST}:{port}/api",
        PREFECT_SERVER_UI_API_URL="/api",  # so that the UI also works through an SSH tunnel to another port
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(Path("ui").absolute()),  # the default is inside site-packages
        PREFECT_SERVER_DATABASE_CONNECTION_URL="sqlite+aiosqlite:///prefect.db",
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=f"http://{HOST}:{port}",  # the default lets any web page call the API
    )
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(final=True), log_level="warning", timeout_graceful_shutdown=3)
    running.append(uvicorn.Server(config))
    running[0].run([listener])


if __name__ == "__main__":
    _serve()
