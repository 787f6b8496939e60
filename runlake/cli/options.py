"""The options that commands share."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from runlake.core.config import find_warehouse
from runlake.core.escaping import printable

if TYPE_CHECKING:
    from runlake.report.selection import Filters
    from runlake.warehouse.snapshot.source import Source

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)([smhd])"

_config_option = click.option(
    "--config", metavar="FILE", help="Default: RUNLAKE_CONFIG, else runlake.toml in or above this folder."
)
_warehouse_option = click.option(
    "--warehouse", "-w", metavar="DIR", help="Default: RUNLAKE_WAREHOUSE, else runlake.toml, else ./runlake-warehouse."
)
snapshot_option = click.option("--snapshot", metavar="NAME", help="Read this pin instead of the latest snapshot.")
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

    return snapshot_option(warehouse_options(with_source))


_FILTER_OPTIONS = (
    click.option("--environment", "-e", "environments", multiple=True, metavar="NAME", help="Only this environment."),
    click.option("--algorithm", "-a", "algorithms", multiple=True, metavar="NAME", help="Only this algorithm."),
    click.option("--run", "runs", multiple=True, metavar="NAME", help="Only the runs with this name, path or id."),
    click.option(
        "--where", metavar="SQL", help="A condition on the columns of runs, labels, settings, variant or final_reward."
    ),
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that chooses runs. It gets the four options as one argument, `filters`."""

    @wraps(command)
    def with_filters(**given: Any) -> None:
        from runlake.report.selection import Filters  # it loads DuckDB, which an ingest may not need

        filters = Filters(*(given.pop(name) for name in Filters._fields))
        command(filters=filters, **given)

    return _with_options(with_filters, _FILTER_OPTIONS)


def as_keywords(source: "Source", filters: "Filters") -> dict[str, Any]:
    """Return them as `runlake.plot` and `runlake.compare` take them."""
    return {
        "warehouse": source.root,
        "snapshot": source.pin,
        "environment": filters.environments,
        "algorithm": filters.algorithms,
        "run": filters.runs,
        "where": filters.where,
    }


def budget(text: str) -> float | str:
    if text.lower() == "common":
        return "common"
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise click.BadParameter(f"{text!r} is neither a number above 0, such as 500000 or 1e6, nor common.")
    return number


_SCORE_OPTIONS = (
    click.option("--phase", type=click.Choice(["train", "eval"]), help="Use training reward, or evaluation reward."),
    click.option("--metric", metavar="TAG", help="Use this tag of the metrics table instead of reward."),
    click.option(
        "--budget",
        type=budget,
        metavar="N|common",
        help="Ignore what comes after this step. common is the shortest run of each environment.",
    ),
    click.option("--group-by", metavar="KEY", help="variant, algorithm, run, config, a label or a setting."),
)


def score_options(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that scores runs. It gets `phase`, `metric`, `budget` and `group_by`, each None unless given."""
    return _with_options(command, _SCORE_OPTIONS)


def _with_options(command: Callable[..., None], options: Sequence[Callable[..., Any]]) -> Callable[..., None]:
    for option in reversed(options):
        command = option(command)
    return command


def warn(sentence: str) -> None:
    click.echo(f"Warning: {printable(sentence)}", err=True)
