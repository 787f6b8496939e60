"""Why each checkpoint must be kept. People pass the others to `rm`, so every doubt is a reason."""

import os
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

from runlake.core.storage import is_url
from runlake.report.models.loaded import Loads
from runlake.report.models.saves import Save, is_lfs_pointer, rank
from runlake.warehouse.catalog import Connection

_WHOLE = 0.9
"""A save with less than this share of its run's usual size was cut off, or has lost a file."""

_WHOLE_RUNS = """
    select run_id, case
        when run_id in (
            select run_id from run_attributes
            where kind = 'label' and lower(key) = 'keep' and lower(value) not in ('no', 'false', '0')
        ) then 'labelled keep'
        when status = 'running' then 'still running'
        when mode <> 'train' then 'no training'
        when duplicate_of is not null then 'a copied run'
        when part_of is not null then 'part of another run'
        when run_id in (select run_id from problems where severity = 'error') then 'unreadable logs'
        when run_id in (select run_id from internal.checkpoint_scores where has_stale_status) then 'stale scores'
        when run_id in (
            select run_id from internal.checkpoint_scores where is_self_play and score_kind <> 'elo'
        ) then 'self-play, no ELO'
        when run_id in (select run_id from run_attributes where kind = 'curriculum') then 'curriculum'
        when run_id in (select run_id from internal.curve_summaries where run_jumps) then 'task may have changed'
    end
    from runs
"""


def reasons_to_keep(connection: Connection, saves: list[Save]) -> dict[Save, str]:
    """`saves` are all those of the warehouse, since runs can share files. One with no reason can be deleted."""
    whole_runs, loads = dict(connection.execute(_WHOLE_RUNS).fetchall()), Loads(connection)
    by_run: dict[str, list[Save]] = defaultdict(list)
    for save in saves:
        by_run[save.run_id].append(save)

    reasons: dict[Save, str] = {}
    for run_id, own in by_run.items():
        roles = _roles(own)
        for_all = whole_runs[run_id] or ("changed since the ingest" if any(map(Save.has_changed, own)) else None)
        for save in own:
            if reason := roles.get(save) or _doubt(save) or for_all:
                reasons[save] = reason
            elif user := loads.user_of(save):
                reasons[save] = f"used by {user}"
    return reasons | _shared(saves, reasons)


def _roles(saves: list[Save]) -> dict[Save, str]:
    """Find the best and the last of one run, and what stands in for each where it is gone or not whole."""
    on_disk = [save for save in saves if save.model and save.size and not any(map(is_lfs_pointer, save.files))]
    usual = median(save.size for save in on_disk) if on_disk else 0
    whole = [save for save in on_disk if save.size >= _WHOLE * usual]

    best = [save for save in saves if save.is_best and save.score is not None]
    last = [*_latest(saves), *(save for save in saves if save.is_final)]
    best_whole = [max(whole, key=rank)] if whole and best else []
    # A final or best model may hold weights alone, without the optimiser's state or a replay buffer beside it.
    periodic = [save for save in whole if any(_is_periodic(save, file) for file in save.files)]
    roles = dict.fromkeys([*_latest(whole), *_latest(periodic)], "for a resume")
    if logged := [save for save in whole if save.score_kind == "mean"]:  # the best may be so only by its curve
        roles[max(logged, key=rank)] = "best logged"
    roles |= dict.fromkeys(best_whole, "best on disk")
    roles |= dict.fromkeys(last, "last") | dict.fromkeys(best, "best")
    return roles | dict.fromkeys(set(best) & set(last), "best, last")


def _latest(saves: list[Save]) -> list[Save]:
    """Return the furthest of each unit, since epochs and frames do not compare."""
    counted = [save for save in saves if save.step is not None and not save.is_replaced]
    return list({save.step_unit: save for save in sorted(counted, key=lambda save: save.step or 0)}.values())


def _doubt(save: Save) -> str | None:
    if is_url(save.source):
        return "remote"
    if not save.files:
        return "no file"
    if save.is_replaced:
        return "of an earlier launch"
    if save.score is None:
        return "not scored"
    if not all(_is_periodic(save, file) for file in save.files):
        return "has its own name"
    if any(os.path.exists(f"{file}.meta") for file in save.files):
        return "a Unity asset"
    return None


def _is_periodic(save: Save, file: Path) -> bool:
    """A periodic save has its step in its name. Any other was named by a person, or is one that the trainer reuses."""
    name = os.path.relpath(file, save.folder)
    if re.search(r"(?i)best|final|latest", name):
        return False
    if save.model and save.model.is_dir():  # its number may count the saves
        return save.model != save.folder and save.model.name[-1:].isdigit()
    return str(save.step) in [number.lstrip("0") or "0" for number in re.findall(r"\d+", name)]


def _shared(saves: list[Save], kept: dict[Save, str]) -> dict[Save, str]:
    """Find the saves with a file that another save has too, or that a link leads to."""
    owners: dict[Path, set[Save]] = defaultdict(set)
    for save in saves:
        for file in save.files:
            owners[file.resolve()].add(save)
    others = [save for save in saves if save not in kept]
    linked = _link_targets({save.folder for save in others})
    reasons = {}
    for save in others:
        real = [file.resolve() for file in save.files]
        if any(len(owners[file]) > 1 for file in real):
            reasons[save] = "shares a file"
        elif linked & {*real, *(file.parent for file in real if save.model and save.model.is_dir())}:
            reasons[save] = "has a link to it"
    return reasons


def _link_targets(run_folders: set[Path]) -> set[Path]:
    """Follow the links in these folders, and those beside them."""
    inside = [place for folder in run_folders for place in folder.rglob("*")]
    beside = [place for above in {folder.parent for folder in run_folders} for place in above.glob("*")]
    return {Path(os.path.realpath(place)) for place in (*inside, *beside) if place.is_symlink()}
