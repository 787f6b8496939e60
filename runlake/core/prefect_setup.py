"""What must be settled before Prefect is imported, which takes seconds."""

import os
import re
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def prepare() -> None:
    """Turn Prefect's telemetry off, in this process and in those that it starts."""
    os.environ.update(NO_TELEMETRY)
    # The default of 20 s is less than a temporary server's first start takes on a small machine.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")


def configured_server() -> str | None:
    """Return the API address in PREFECT_API_URL, else the one in the active Prefect profile."""
    if "PREFECT_API_URL" in os.environ:
        return os.environ["PREFECT_API_URL"] or None
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = tomllib.loads(Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")).read_text("utf-8"))
        return str(stored["profiles"][os.environ.get("PREFECT_PROFILE") or stored["active"]]["PREFECT_API_URL"]) or None
    return None


def stop_temporary_server() -> None:
    """Tell the server that Prefect may have started to end. A kill during a migration would ruin its database."""
    module = sys.modules.get("prefect.server.api.server")
    if module and hasattr(module, "SubprocessASGIServer") and (process := module.SubprocessASGIServer().server_process):
        process.terminate()


def without_passwords(text: str) -> str:
    """Take the user and password out of any address in a message."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
