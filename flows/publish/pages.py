"""Writing, for each changed page of the state, its part of `runs`, of `problems` and of gained `configs`."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from runlake.flows.history.columns import settings_in, to_text
from runlake.flows.history.state import Page, State
from runlake.flows.read.parts import write_frames
from runlake.transforms import frames
from runlake.warehouse.snapshot.store import STATE_CLAIMS, STATE_RUNS, Part


def write_pages(state: State, staging: Path) -> Iterator[Part]:
    """Yield all parts of a saved state, of `runs` and of `problems`, whether they are new or stay."""
    for page in state.pages:
        if page.is_new or page.damaged:
            yield from (page.parts[table] for table in (STATE_CLAIMS, STATE_RUNS))
            yield from (part._replace(page=to_text(page.start)) for part in _write_page(state, page, staging))
        else:
            yield from page.parts.values()
    yield write_frames(staging, "problems", [frames.from_records("problems", state.problems)], [])


def _write_page(state: State, page: Page, staging: Path) -> Iterator[Part]:
    public = frames.empty("runs").columns
    runs = state.scan_page(page, STATE_RUNS).select(*public, "gained_settings", "problems").collect()
    yield write_frames(staging, "runs", [runs.select(public).sort("source", "path", "run_id")], [])
    gains = runs.select("run_id", "gained_settings").drop_nulls().iter_rows()
    if rows := [(run_id, key, *setting, None) for run_id, text in gains for key, setting in settings_in(text).items()]:
        yield write_frames(staging, "configs", [frames.from_rows("configs", rows)], [])
    lists = pl.concat([runs["problems"], state.scan_page(page, STATE_CLAIMS).select("problems").collect()["problems"]])
    if (lists := lists.filter(lists.list.len() > 0)).len():
        yield write_frames(staging, "problems", [lists.explode().struct.unnest()], [])
