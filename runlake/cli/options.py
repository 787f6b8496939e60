"""The options that commands share."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

import click

from runlake.core.config import find_warehouse
from runlake.core.escaping import printable

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)([smhd])"

_config_option = click.option(
    "--config", metavar="FILE", help="Default: RUNLAKE_CONFIG, else runlake.toml in or above this folder."
)
_warehouse_option = click.option(
    "--warehouse", "-w", metavar="DIR", help="Default: RUNLAKE_WAREHOUSE, else runlake.toml, else ./runlake-warehouse."
)
_snapshot_option = click.option("--snapshot", metavar="NAME", help="Read this pin instead of the latest snapshot.")
format_option = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json", "markdown"]), default="table", show_default=True
)
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Processes. Default: all cores, if it pays."
)


def warehouse_options(command: Callable[..., None]) -> Callable[..., None]:
    return _warehouse_option(_config_option(command))


def interval(text: str) -> timedelta:
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise click.BadParameter(f"{text!r} is no interval. Write it like 30s, 5m, 1h30m or 1d.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_AMOUNT, text))
    if not 1 <= seconds <= 90 * _SECONDS["d"]:
        raise click.BadParameter("It must be between 1s and 90d.")
    return timedelta(seconds=seconds)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that only reads. It gets the three options as one argument, `source`."""

    @wraps(command)
    def with_source(warehouse: str | None, config: str | None, snapshot: str | None, **others: Any) -> None:
        from runlake.warehouse.snapshot.source import Source  # it loads DuckDB, which an ingest may not need

        command(source=Source(find_warehouse(warehouse, config), snapshot, warn), **others)

    return _snapshot_option(warehouse_options(with_source))


def warn(sentence: str) -> None:
    click.echo(f"Warning: {printable(sentence)}", err=True)
