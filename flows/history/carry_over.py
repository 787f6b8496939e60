"""What a run keeps from the warehouse when its files no longer say it."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from runlake.flows.history.kept_series import merge_series
from runlake.flows.history.likeness import only_grew
from runlake.flows.history.losses import Losses
from runlake.flows.history.pairing import pair_rows, rows_of
from runlake.flows.history.records import SERIES_TABLES, RunRecord
from runlake.flows.history.stored import StoredRows
from runlake.transforms.frames import with_epoch_seconds
from runlake.transforms.model.run import Rows, Run
from runlake.transforms.model.settings import Setting

_PROGRESS = ("started_at", "ended_at", "duration_seconds", "total_steps")
_FACTS = ("framework_version", "algorithm", "environment", "seed", "step_budget", "episode_cap", "reward_tag")


@dataclass
class Kept:
    """What a run got back. Kept rows of its series say so themselves."""

    rows: Counter[str] = field(default_factory=Counter)
    """How many there are of each `kept_from`."""
    settings: dict[str, str] = field(default_factory=dict)
    """The `kept_from` of each kept setting."""
    attributes: dict[tuple[str, str], str] = field(default_factory=dict)
    tables: set[str] = field(default_factory=set)
    names: dict[tuple[str, str], str] = field(default_factory=dict)
    """What its name said while it had all its files. Its repeats are found by that."""


def carry_over(run: Run, earlier: RunRecord, stored: StoredRows, losses: Losses) -> Kept:
    """Give a run back the rows and facts of its lost files, unless another file supplies them."""
    kept = Kept()
    if losses.newly_lost is None and not earlier.has_kept_rows:
        return kept
    _keep_settings(run, stored.rows("configs", earlier.run_id), losses, kept)
    _keep_attributes(run, stored.rows("run_attributes", earlier.run_id), losses, kept)
    counts = row_counts(run)
    same_episodes = not losses.has_files_away and earlier.digest and run.episodes and only_grew(run, earlier.digest)
    for table in SERIES_TABLES:
        likely = losses.is_certain and not (table == "episodes" and same_episodes)
        suspect = earlier.has_kept_rows or likely or counts[table] < earlier.counts.get(table, 0)
        if suspect and earlier.counts.get(table):
            _keep_series(run, table, earlier.run_id, stored, losses, kept)
    if kept.rows or losses.lost_log:
        _keep_facts(run, earlier)
        if kept.tables:
            run.name, run.experiment = earlier.row["name"], earlier.as_read.get("experiment") or run.experiment
            names = stored.rows("run_attributes", earlier.run_id).filter(kind="name").select("key", "value")
            kept.names = {("name", key): value for key, value in names.iter_rows()}
        _keep_progress(run, earlier, kept, losses.has_news)
    return kept


def row_counts(run: Run) -> dict[str, int]:
    counts = {table: sum(rows.frame.height for rows in getattr(run, table)) for table in SERIES_TABLES}
    counts["metrics"] += sum(segment.size for segment in run.slabs)
    return counts


def _still_lost(kept_from: str | None, losses: Losses) -> str | None:
    kept_from = kept_from or losses.newly_lost
    return kept_from if kept_from and losses.condition(kept_from) != "whole" else None


def _keep_settings(run: Run, rows: pl.DataFrame, losses: Losses, kept: Kept) -> None:
    before = {}
    for row in rows.iter_rows(named=True):
        key = row["key"]
        before[key] = Setting(*(row[name] for name in Setting._fields))
        if key not in run.settings and (kept_from := _still_lost(row["kept_from"], losses)):
            run.settings[key], kept.settings[key] = before[key], kept_from
    kept.rows.update(kept.settings.values())
    if kept.settings and not losses.has_news:  # a reader's second-best source must not change the run's config_id
        run.settings = before


def _keep_attributes(run: Run, rows: pl.DataFrame, losses: Losses, kept: Kept) -> None:
    for kind, key, value, earlier_loss in rows.select("kind", "key", "value", "kept_from").iter_rows():
        # Labels come from the rules and names from the path, and they go with them.
        is_lost = kind not in ("label", "name") and (kind, key) not in run.attributes
        if is_lost and (kept_from := _still_lost(earlier_loss, losses)):
            run.attributes[kind, key], kept.attributes[kind, key] = value, kept_from
    kept.rows.update(kept.attributes.values())


def _keep_series(run: Run, table: str, run_id: str, stored: StoredRows, losses: Losses, kept: Kept) -> None:
    if table == "metrics":
        # Equal segments are equal rows, so a large run that has lost none of them is not loaded whole.
        shared = frozenset(segment.key for segment in run.slabs).intersection(stored.segments([run_id]))
        if shared:
            pairing = pair_rows(table, stored.rows(table, run_id, shared), rows_of(run, table, shared))
            if pairing.only_one.is_empty():
                return
    in_doubt = ["env_step"] * bool(kept.settings) + ["elapsed_seconds"] * bool(kept.rows or losses.lost_log)
    if merged := merge_series(table, stored.rows(table, run_id), rows_of(run, table), losses, in_doubt):
        setattr(run, table, [Rows(with_epoch_seconds(merged.rows).drop("run_id", "episode", strict=False), {})])
        if table == "metrics":
            run.slabs = []
        kept.rows.update(merged.kept_from)
        kept.tables.add(table)


def _keep_facts(run: Run, earlier: RunRecord) -> None:
    """A fact that is unknown now comes back, and so does one that the files gave and that is a guess now."""
    guessed_before = (earlier.row["inferred"] or "").split(",")
    for name in _FACTS:
        value = earlier.as_read.get(name, earlier.row[name])
        became_a_guess = name in run.inferred and name not in guessed_before
        if value is not None and (getattr(run, name) is None or became_a_guess):
            setattr(run, name, value)
            run.inferred = run.inferred | {name} if name in guessed_before else run.inferred - {name}
    run.experiment = run.experiment or earlier.as_read.get("experiment")
    run.parent = run.parent or earlier.parent


def _keep_progress(run: Run, earlier: RunRecord, kept: Kept, has_news: bool) -> None:
    """A run that has lost a file began no later and got no less far. With nothing new on disk, it stands as it did."""
    for name in _PROGRESS:
        before, now = earlier.row[name], getattr(run, name)
        if before is None or (has_news and now is not None and not kept.tables):
            continue
        if now is None and has_news and name == "total_steps" and run.episodes:
            continue  # it is counted from the episodes
        if now is not None and has_news:
            before = min(before, now) if name == "started_at" else max(before, now)
        setattr(run, name, before)
    if has_news and "episodes" in kept.tables:
        steps = run.episodes[0].frame.filter(phase=run.mode, superseded=False)["env_step"].drop_nulls()
        run.total_steps = max([run.total_steps or 0, *steps.top_k(1)]) or None
    if run.total_steps == earlier.row["total_steps"]:
        run.total_steps_estimated = earlier.row["total_steps_estimated"]
    if not has_news:
        run.mode = earlier.as_read.get("mode", earlier.row["mode"])
    if earlier.row["status"] in ("finished", "stopped") and (not has_news or run.status == "unknown"):
        run.status = earlier.row["status"]
