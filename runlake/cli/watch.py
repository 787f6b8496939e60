"""`runlake watch`."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from runlake.cli.ingest import SHOWN_PROBLEMS, problem_line
from runlake.cli.interrupts import ending_promptly
from runlake.cli.options import warehouse_options, workers_option
from runlake.core.config import load_settings
from runlake.core.escaping import printable
from runlake.report.words import counted

if TYPE_CHECKING:
    from runlake.flows.caller import IngestResult


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 6116, or a free one if that is taken."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@workers_option
@warehouse_options
def watch(
    paths: tuple[str, ...],
    port: int | None,
    no_browser: bool,
    workers: int | None,
    warehouse: str | None,
    config: str | None,
) -> None:
    """Follow training live in the browser.

    It ingests whatever changes below each PATH, and serves a page to this machine alone, until Ctrl-C.
    """
    from runlake.flows.crawl.sources import check_before_starting
    from runlake.flows.watch.follower import Follower
    from runlake.flows.watch.server import make_app, serving
    from runlake.warehouse.snapshot.store import Warehouse

    load = partial(load_settings, paths, warehouse, config)
    settings = load()
    if not settings.sources:
        raise click.UsageError("Name a PATH, or list `sources` in runlake.toml.")
    check_before_starting(settings)
    follower = Follower(load, workers, _tell)
    app = make_app(Warehouse(settings.warehouse), follower.staleness)
    with suppress(KeyboardInterrupt), serving(app, port) as address:
        click.echo(f"Watching. The page is at {address} until you press Ctrl-C.")
        if not no_browser and _has_a_desktop():
            # In a thread, since opening may last as long as the browser does.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        follower.follow(partial(_tell_news, set()), guard=partial(ending_promptly, False))


def _has_a_desktop() -> bool:
    if "SSH_CONNECTION" in os.environ:
        return False
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _tell(message: str) -> None:
    click.echo(printable(message), err=True)


def _tell_news(told: set[str], result: "IngestResult") -> None:
    """A live training is ingested every few seconds, so each thing is said only once. Advice is said whole."""
    total = sum(result.frameworks.values())
    errors = [problem_line(problem) for problem in result.problems if problem["severity"] == "error"]
    lines = [*result.notes, f"Following {counted(total, 'run')}.", *errors[:SHOWN_PROBLEMS]]
    for text in (*map(printable, lines), "\n".join(map(printable, result.advice))):
        if text and text not in told:
            click.echo(text)
        told.add(text)
