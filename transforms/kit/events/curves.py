"""The folders that `add_scalars` writes: one for each curve of a chart, all under the chart's tag."""

from collections.abc import Callable
from functools import partial

import polars as pl

from runlake.transforms.kit.events.log import EventLog
from runlake.transforms.model.run import Rows, Run


def curve_name(path: str, tag: str) -> str | None:
    """Return the curve's name, if a folder at this path from the run's is named after the tag that it holds.

    For the chart `a/b` and its curve `c`, PyTorch writes into `a_b_c` and tensorboardX into `a/b/c`.
    """
    for start in (f"{tag.replace('/', '_')}_", f"{tag}/"):
        if tag and path.startswith(start):
            return path.removeprefix(start) or None
    return None


def add_curve(run: Run, log: EventLog, name: str) -> None:
    """Put a curve's scalars in the run's `metrics`, each under `<tag>/<name>`."""
    own = Run(name)
    log.add_to(own)
    run.metrics += [_renamed(rows, name) for rows in own.metrics]
    run.slabs += [old._replace(key=f"{old.key} {name}", load=partial(_load, old.load, name)) for old in own.slabs]


def _renamed(rows: Rows, name: str) -> Rows:
    return Rows(rows.frame.with_columns(pl.col("tag").cast(pl.String) + f"/{name}"), rows.constants)


def _load(load: Callable[[], Rows], name: str) -> Rows:
    return _renamed(load(), name)
