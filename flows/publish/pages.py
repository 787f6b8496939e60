"""Writing the state's changed pages, and with each its part of `runs`, of `problems` and of gained `configs`."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from runlake.flows.history.columns import settings_in, to_text
from runlake.flows.history.state import Page, PageContent, State
from runlake.flows.read.parts import write_frames
from runlake.transforms import frames
from runlake.warehouse.snapshot.parquet import write_state_part
from runlake.warehouse.snapshot.store import STATE_CLAIMS, STATE_RUNS, Part


def write_pages(state: State, staging: Path) -> Iterator[Part]:
    """Yield all parts of the state, of `runs` and of `problems`, whether they are new or stay."""
    for page in state.next_pages():
        if isinstance(page, Page):
            yield from page.parts.values()
        else:
            yield from (part._replace(page=to_text(page.start)) for part in _write_page(page, staging))
    yield write_frames(staging, "problems", [frames.from_records("problems", state.problems)], [])


def _write_page(page: PageContent, staging: Path) -> Iterator[Part]:
    yield write_state_part(staging, STATE_CLAIMS, page.claims.to_arrow())
    yield write_state_part(staging, STATE_RUNS, page.runs.to_arrow())
    runs = page.runs.select(frames.empty("runs").columns).sort("source", "path", "run_id")
    yield write_frames(staging, "runs", [runs], [])
    gains = page.runs.select("run_id", "gained_settings").drop_nulls().iter_rows()
    if rows := [(run_id, key, *setting, None) for run_id, text in gains for key, setting in settings_in(text).items()]:
        yield write_frames(staging, "configs", [frames.from_rows("configs", rows)], [])
    lists = pl.concat([page.runs["problems"], page.claims["problems"]])
    if (lists := lists.filter(lists.list.len() > 0)).len():
        yield write_frames(staging, "problems", [lists.explode().struct.unnest()], [])
