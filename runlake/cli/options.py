"""The options that commands share."""

from collections.abc import Callable

import click

_config_option = click.option(
    "--config", metavar="FILE", help="Default: RUNLAKE_CONFIG, else runlake.toml in or above this folder."
)
_warehouse_option = click.option(
    "--warehouse", "-w", metavar="DIR", help="Default: RUNLAKE_WAREHOUSE, else runlake.toml, else ./runlake-warehouse."
)
format_option = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json", "markdown"]), default="table", show_default=True
)
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Processes. Default: all cores, if it pays."
)


def warehouse_options(command: Callable[..., None]) -> Callable[..., None]:
    return _warehouse_option(_config_option(command))
