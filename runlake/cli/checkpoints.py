"""`runlake checkpoints`: the saved models with their sizes, and which of them can go. It deletes nothing."""

import os
import sys
from itertools import groupby

import click

from runlake.cli.options import format_option, reading_options
from runlake.cli.wording import count_text, print_texts, score_text, size_text, unit_text
from runlake.core.paths import joined
from runlake.report.models.keeping import reasons_to_keep
from runlake.report.models.saves import Save, read_saves
from runlake.report.runs.naming import best_fits, with_pieces
from runlake.report.text.output import print_rows, print_sentence
from runlake.report.words import counted
from runlake.warehouse.snapshot.source import Source

_COLUMNS = ["run_id", "name", "step", "step_unit", "score", "score_kind", "kept_because", "bytes", "path"]


@click.command()
@click.argument("run", required=False)
@click.option("--deletable", is_flag=True, help="Only the files that there is no reason to keep.")
@click.option("--print0", is_flag=True, help="With --deletable, print only paths, each ended by NUL, for xargs -0.")
@format_option
@reading_options
def checkpoints(run: str | None, deletable: bool, print0: bool, form: str, source: Source) -> None:
    """List saved models with their sizes, and why each is kept.

    Deletable ones are neither best, last, needed for a resume nor used by another run. Nothing is deleted.
    """
    if print0 and (not deletable or form != "table"):
        raise click.UsageError("--print0 goes with --deletable, and takes no --format.")
    if deletable and source.pin is not None:
        raise click.UsageError("A pin knows nothing of later runs, so --deletable takes no --snapshot.")
    with source.connect() as connection:
        run_ids = None if run is None else set(with_pieces(connection, best_fits(connection, run)))
        saves = read_saves(connection)
        reasons = reasons_to_keep(connection, saves)
    own = [save for save in saves if run_ids is None or save.run_id in run_ids]
    spare = [save for save in own if save not in reasons]
    shown = spare if deletable else own
    if print0:
        sys.stdout.buffer.write(b"".join(os.fsencode(file) + b"\0" for save in spare for file in save.files))
    elif form == "table":
        for _, of_one_run in groupby(shown, key=lambda save: save.run_id):
            _print_run(list(of_one_run), reasons, deletable)
        _print_totals(own, spare)
    else:
        print_rows(_COLUMNS, (row for save in shown for row in _rows(save, reasons.get(save))), form)


def _rows(save: Save, reason: str | None) -> list[tuple[object, ...]]:
    """Return a row for each file. A checkpoint with none on disk has one, with no size."""
    facts = (save.run_id, save.name, save.step, save.step_unit, save.score, save.score_kind, reason)
    return [(*facts, file.stat().st_size, str(file)) for file in save.files] or [(*facts, None, save.location)]


def _print_run(saves: list[Save], reasons: dict[Save, str], deletable: bool) -> None:
    first, rows = saves[0], []
    title = ", ".join(filter(None, (first.name, first.behavior)))
    print_sentence(f"{title}: {joined(first.source, first.run_path)}")
    for save in saves:
        facts = [count_text(save.step), score_text(save.score, save.score_kind)]
        if not deletable:
            name = (save.path or "-").rpartition("/")[2]
            rows.append([*facts, size_text(save.size) if save.files else "-", reasons.get(save, "(deletable)"), name])
            continue
        for file in save.files:
            rows.append([*facts, size_text(file.stat().st_size), os.path.relpath(file, save.folder)])
    step = unit_text(next((save.step_unit for save in saves if save.step_unit), None))
    headings = [step, "score", "size", *(["file"] if deletable else ["kept because", "model"])]
    print_texts(headings, rows, numeric=[step, "score", "size"])
    print()


def _print_totals(saves: list[Save], spare: list[Save]) -> None:
    total = size_text(sum(file.stat().st_size for file in {file for save in saves for file in save.files}))
    on_disk = sum(bool(save.files) for save in saves)
    print_sentence(f"{counted(len(saves), 'checkpoint')}, {on_disk:,} on disk ({total}).")
    files, size = counted(sum(len(save.files) for save in spare), "file"), size_text(sum(save.size for save in spare))
    print_sentence(f"Deletable: {len(spare):,} ({files}, {size})." if spare else "None is deletable.")
