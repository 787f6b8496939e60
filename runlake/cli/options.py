"""The options that commands share."""

import re
from collections.abc import Callable
from datetime import timedelta

import click

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)([smhd])"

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


def interval(text: str) -> timedelta:
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise click.BadParameter(f"{text!r} is no interval. Write it like 30s, 5m, 1h30m or 1d.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_AMOUNT, text))
    if not 1 <= seconds <= 90 * _SECONDS["d"]:
        raise click.BadParameter("It must be between 1s and 90d.")
    return timedelta(seconds=seconds)
