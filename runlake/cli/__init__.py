"""The command line. Each command's module is loaded only when it is used."""

import importlib
import sys

import click

from runlake.core import process
from runlake.core.errors import RunlakeError
from runlake.core.escaping import printable

_MODULES = {
    "ingest": "ingest",
    "watch": "watch",
    "sql": "sql",
    "compare": "compare",
    "runs": "runs",
    "tag": "tag",
    "show": "show",
    "history": "history",
    "best": "best",
    "checkpoints": "checkpoints",
    "diff": "diff",
    "path": "query",
    "plot": "plot",
    "report": "files",
    "export": "files",
    "schedule": "schedule",
    "status": "status",
    "verify": "upkeep",
    "forget": "upkeep",
    "pin": "upkeep",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Exception as error:
            duckdb = sys.modules.get("duckdb")  # an ingest that finds nothing new does without it
            if not isinstance(error, (RunlakeError, duckdb.Error) if duckdb else RunlakeError):
                raise
            raise click.ClickException("\n".join(map(printable, str(error).splitlines()))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="runlake", prog_name="runlake")
def cli() -> None:
    """The warehouse for reinforcement-learning results. Start with: runlake ingest PATH"""


def main() -> None:
    process.take_over()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a pipe on Windows would get a code page that lacks most names
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="runlake")
