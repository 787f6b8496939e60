"""The options that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def warehouse_options(command: F) -> F:
    command = click.option(
        "--config", metavar="FILE", help="Default: RUNLAKE_CONFIG, else runlake.toml in or above this folder."
    )(command)
    return click.option(
        "--warehouse",
        "-w",
        metavar="DIR",
        help="Default: RUNLAKE_WAREHOUSE, else runlake.toml, else ./runlake-warehouse.",
    )(command)


format_option = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json", "markdown"]), default="table", show_default=True
)
