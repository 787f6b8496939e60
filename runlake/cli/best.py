"""`runlake best`: each run's best checkpoint, and copying one out."""

import re
from itertools import groupby
from pathlib import Path

import click

from runlake.cli.options import format_option, reading_options
from runlake.cli.wording import count_text, print_hanging, print_texts, score_text, unit_text
from runlake.report.models.copying import copy_best
from runlake.report.runs.naming import among, best_fits, runs_of_one_folder, with_pieces
from runlake.report.text.output import print_result, print_sentence, terminal_width
from runlake.warehouse.catalog import Connection
from runlake.warehouse.snapshot.source import Source

_COLUMNS = """
    run_id, name, environment, algorithm, step, step_unit, reward, reward_kind, last_reward, file_exists, path,
    score, score_kind, caveat
"""
_ORDER = "order by environment, score is null, score_kind = 'elo', score desc, run_id"
_SHARE = re.compile(r"\d[\d,]* of \d[\d,]*")
"""With its own numbers in a caveat, each run of a long list would need a note of its own."""
_KINDS = {
    "mean": "the mean reward that the trainer logged with the model, which may be of few episodes",
    "curve": "the training curve at the model's step",
}


@click.command()
@click.argument("run", required=False)
@click.option("--copy-to", type=click.Path(path_type=Path), metavar="DIR", help="Copy RUN's model into this folder.")
@click.option("--step", type=int, metavar="N", help="With --copy-to, take this checkpoint instead of the best.")
@format_option
@reading_options
def best(run: str | None, copy_to: Path | None, step: int | None, form: str, source: Source) -> None:
    """List each run's best checkpoint, or copy one out.

    The list has the best first in each environment. A copy overwrites nothing.
    """
    if copy_to is None and step is not None:
        raise click.UsageError("--step goes with --copy-to.")
    if copy_to is not None and run is None:
        raise click.UsageError("Name the run to copy from: runlake best RUN --copy-to DIR")
    if copy_to is not None and form != "table":
        raise click.UsageError("--copy-to prints no table, so it takes no --format.")
    with source.connect() as connection:
        if run is not None and copy_to is not None:
            _copy(connection, runs_of_one_folder(connection, run), copy_to, step, source)
            return
        chosen = among(None if run is None else with_pieces(connection, best_fits(connection, run)))
        if form == "table" and terminal_width():
            _print_for_people(connection, chosen, in_full=run is not None)
        else:
            print_result(connection.execute(f"select {_COLUMNS} from best_checkpoints where {chosen} {_ORDER}"), form)


def _copy(connection: Connection, run_ids: list[str], folder: Path, step: int | None, source: Source) -> None:
    for save, written, already_there, warnings in copy_best(connection, run_ids, folder, step):
        at = "" if save.step is None else f" at {unit_text(save.step_unit)} {save.step:,}"
        scored = "has no score" if save.score is None else f"scored {score_text(save.score, save.score_kind)}"
        print_sentence(f"The checkpoint of {save.name}{at} {scored}.")
        if save.score_kind == "curve":
            print_hanging("Note: ", f"the trainer logged no score for it, so this is {_KINDS['curve']}")
        for label, files in (("Copied ", written), ("Already there: ", already_there)):
            for file in files:
                print_hanging(label, str(file))
        query = f"select caveat from best_checkpoints where {among([save.run_id])} and caveat is not null"
        caveats = [caveat for (caveat,) in connection.execute(query).fetchall()] if save.is_best else []
        for caveat in caveats:
            print_hanging("Note: ", caveat)
        for warning in warnings:
            source.warn(warning)


def _print_for_people(connection: Connection, chosen: str, in_full: bool) -> None:
    """Print a narrow table for each environment, with each caveat said once."""
    found = connection.execute(f"""
        select environment,
            case when count(*) over (partition by environment, name) > 1 then concat(name, ' ', run_id[:6])
                else coalesce(name, run_id) end,
            step, score, score_kind, file_exists, path, string_split(caveat, '; ')
        from best_checkpoints where {chosen} {_ORDER}
    """).fetchall()
    notes: dict[str, int] = {}
    for environment, own in groupby(found, key=lambda row: row[0]):
        rows, paths = [], []
        for _, name, step, score, kind, exists, path, caveats in own:
            texts = [text if in_full else _SHARE.sub("some of its", text) for text in caveats or ()]
            marks = sorted(notes.setdefault(text, len(notes) + 1) for text in texts)
            file = {True: "yes", False: "missing", None: "unknown"}[exists]
            rows.append([name, count_text(step), score_text(score), kind or "-", file, ",".join(map(str, marks))])
            paths += [path] if path and in_full else []
        print_sentence(environment or "Unknown environment")
        print_texts(["run", "step", "score", "by", "file", "notes"], rows, numeric=["step", "score"])
        for path in paths:
            print_hanging("Model: ", path)
        print()
    for caveat, number in notes.items():
        print_hanging(f"{number}. ", caveat)
    for kind in sorted(_KINDS.keys() & {row[4] for row in found}):
        print_hanging(f"{kind}: ", _KINDS[kind])
    if not found:
        print("No checkpoints.")
