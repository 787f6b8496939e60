"""The page as one HTML text with its styles and scripts inside. The report has its data inside too."""

import base64
import json
import secrets
from pathlib import Path
from string import Template

from runlake.report.colors import PALETTE
from runlake.report.output import file_format, save
from runlake.report.page.contents import Contents
from runlake.warehouse.catalog import Connection

MOST_BYTES = 20_000_000
_RESERVE = 100_000
"""For what is never cut, such as the notes on what was."""
_ASSETS = Path(__file__).parent / "assets"


def write_report(connection: Connection, path: Path) -> None:
    """Write the report of the connection's snapshot, replacing the file all at once."""
    file_format(path, ("html", "htm"))
    room = MOST_BYTES - _RESERVE - len(page_html(None).encode())
    save(path, page_html(Contents(connection, room).gather()).encode())


def page_html(parts: dict[str, str] | None) -> str:
    """Without parts, the page asks its server. With them it may fetch nothing. Only its own scripts may run."""
    nonce = secrets.token_hex(16)
    connect = "'self'" if parts is None else "'none'"
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src {connect}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    data = json.dumps(parts).replace("<", "\\u003c")  # a part's name can hold a label's
    style = "\n".join(file.read_text(encoding="utf-8") for file in sorted(_ASSETS.glob("style/*.css")))
    page = Template((_ASSETS / "page.html").read_text(encoding="utf-8"))
    return page.substitute(
        policy=policy, nonce=nonce, style=style, palette=" ".join(PALETTE), modules=_import_map(), data=data
    )


def _import_map() -> str:
    """A module imports another as "page/<its path>". The map holds them all, so that none is fetched."""
    modules = {
        f"page/{file.relative_to(_ASSETS).as_posix()}": base64.b64encode(file.read_bytes()).decode()
        for file in sorted(_ASSETS.rglob("*.js"))
    }
    return json.dumps({"imports": {name: f"data:text/javascript;base64,{code}" for name, code in modules.items()}})
