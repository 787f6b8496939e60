"""The HTML report: one file with its styles, scripts and data inside."""

import base64
import hashlib
from pathlib import Path
from string import Template

from runlake.report.output import file_format, require, save
from runlake.report.page.contents import Contents, to_json
from runlake.warehouse.catalog import Connection

MOST_BYTES = 20_000_000
_RESERVE = 100_000
"""For the parts of the data that are never cut, such as the notes on what was."""


def write_report(connection: Connection, path: Path) -> None:
    """Write the report of the connection's snapshot, replacing the file all at once."""
    file_format(path, ("html", "htm"))
    library = (require("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    script = "\n".join(['"use strict";', *map(_asset, ("tables.js", "charts.js", "compare.js", "run.js", "page.js"))])
    # Only these two scripts may run, and nothing may be fetched. Plotly sets styles, and saves pictures through blobs.
    policy = (
        f"default-src 'none'; script-src {_digest(library)} {_digest(script)}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    page = Template(_asset("page.html"))
    parts = {"policy": policy, "style": _asset("page.css"), "library": library, "script": script}
    room = MOST_BYTES - _RESERVE - len(page.substitute(parts, data="").encode())
    save(path, page.substitute(parts, data=to_json(Contents(connection, room).gather())).encode())


def _asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
