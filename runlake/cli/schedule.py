"""`runlake schedule`."""

import signal
import time
from datetime import datetime, timedelta
from pathlib import Path

import click

from runlake.cli.options import interval, warehouse_options, workers_option
from runlake.core import storage
from runlake.core.config import load_settings
from runlake.core.errors import RunlakeError
from runlake.core.escaping import printable
from runlake.core.prefect_setup import configured_server
from runlake.report.output import file_format


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    if len(text.split()) != 5:
        raise click.BadParameter('It takes five fields in quotes (minute, hour, day, month, weekday): "*/5 * * * *".')
    try:
        next(CronSim(text, datetime.now()))
    except (CronSimError, StopIteration) as error:
        raise click.BadParameter(f"{text!r}: {str(error) or 'That time never comes'}.") from None
    return " ".join(text.split())


def _report(text: str) -> str:
    path = Path(text).expanduser().absolute()
    try:
        file_format(path, ("html", "htm"))
    except RunlakeError as error:
        raise click.BadParameter(str(error)) from None
    return str(path)


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--every", type=interval, metavar="INTERVAL", help="Such as 30s, 5m, 1h30m or 1d.")
@click.option("--cron", type=_cron, metavar="LINE", help='Such as "*/5 * * * *", in this machine\'s time zone.')
@click.option("--time-limit", type=interval, default="6h", metavar="INTERVAL", help="Of one tick. Default: 6h.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Of its own server. Default: 4200. 0: any.")
@click.option("--export", metavar="DIR", help="Keep a Parquet export here up to date.")
@click.option("--report", type=_report, metavar="FILE", help="Keep this HTML report up to date.")
@workers_option
@warehouse_options
def schedule(
    paths: tuple[str, ...],
    every: timedelta | None,
    cron: str | None,
    time_limit: timedelta,
    port: int | None,
    export: str | None,
    report: str | None,
    workers: int | None,
    warehouse: str | None,
    config: str | None,
) -> None:
    """Ingest now, and again on a schedule, until stopped.

    It uses the Prefect server in PREFECT_API_URL, or else starts one of its own on loopback. With no PATH, each tick
    reads the sources that runlake.toml lists at that time.
    """
    when = every or cron
    if not when or (every and cron):
        raise click.UsageError("Give either --every or --cron.")

    from runlake.flows.crawl.sources import check_before_starting
    from runlake.flows.schedule.loop import run_schedule

    if port is not None and configured_server():
        raise click.UsageError(
            "--port is for a server of the schedule's own, and another is configured. "
            "Leave it out, or set PREFECT_API_URL to nothing."
        )
    settings = load_settings(paths, warehouse, config)
    if not settings.sources:
        raise click.UsageError("Name a PATH, or list `sources` in runlake.toml.")
    check_before_starting(settings)
    if export:
        export = storage.normalise(export) if storage.is_url(export) else str(Path(export).expanduser().absolute())
    parameters = {
        "sources": list(settings.sources) if paths else None,
        "warehouse": str(settings.warehouse),
        "config": settings.file and str(settings.file),
        "workers": workers,
        "export": export,
        "report": report,
    }
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        run_schedule(settings.warehouse, when, time_limit, parameters, port, _show)
    except KeyboardInterrupt:
        _show("Stopped.")


def _show(message: str) -> None:
    click.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {printable(message)}")
