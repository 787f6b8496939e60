"""What verl printed: a line for each step, among prompts, answers and other processes' text. None of that is kept."""

import re

import polars as pl

from runlake.transforms.formats.text import read_text, report_line
from runlake.transforms.kit.point_log import POINT, PointLog, judged, points_in, start_fingerprints
from runlake.transforms.kit.status import status_from
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.verl.settings import PROCESS, add_settings

_STEP_LINE = r"(?:^|[\s)\]])step:(?<step>\d{1,18}) - (?<items>[\w-]+/[^:]*:.*)"
"""The first tag must have a slash: a model's answer can also say `step:1 - `."""
_NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
_ITEM = rf"^(?<tag>[\w-]+/[^:]{{1,200}}|[\w@.()-]{{1,200}}):(?:np\.\w+\()?(?<value>{_NUMBER})\)?(?<rest>.*)"
_BUDGET = re.compile(r"(?:Total training steps:|, total number of steps) (\d{1,18})\b")
_SAVED = r"local_global_step_folder: (?<path>\S*global_step_(?<step>\d{1,18}))"
_ENDS_WHOLE = re.compile(r"\d\)$|step:\d+( - [^:]+:-?\d+\.\d{3})+$")
"""A value in numpy's brackets, or a line of older releases, in which each has three decimals."""
_CRASH = r"^Error executing job with overrides"


def read_console(run: Run, file: File) -> PointLog:
    """Return the printed steps, and give the run the settings, status and saves that were printed."""
    text = _without_cut_end(file, read_text(file) or "")
    lines = pl.Series("text", [text]).str.split("\n").explode().to_frame().with_row_index("row", 1)
    points = _points(file, lines)
    marks = start_fingerprints("console", points)
    ending = lines.slice(points["row"][-1] if points.height else 0)["text"]
    final = ending.filter(ending.str.contains("Final validation metrics: "))
    if len(final) and points.height:
        points = pl.concat([points, _final_validation(final[-1], points["step"][-1] + 1)])
    log = PointLog(judged(points), marks)
    add_settings(run, file, text)

    budgets = _BUDGET.findall(text)
    run.status = status_from(log.last_step(log.tags), int(budgets[-1]) if budgets else None)
    if len(final):
        run.status = "finished"
    elif run.status != "finished" and ending.str.contains(_CRASH).any():
        run.status, run.end_is_recorded = "stopped", True
        run.add_attribute("launch", "ended_by", "error")

    saves = lines["text"].str.extract_groups(_SAVED).struct.unnest().drop_nulls()
    for step, path in sorted({int(step): path for path, step in saves.iter_rows()}.items()):
        is_final = run.status == "finished" and step == log.last_step(log.tags)
        run.checkpoints.append(Checkpoint(step, "update", logged_path=path, is_final=is_final))
    return log


def _without_cut_end(file: File, text: str) -> str:
    """A last line of steps with no line end waits while it is written. Later, only an item that may be cut is lost."""
    start = text.rfind("\n") + 1
    last = text[start:]
    if "step:" not in last or (not file.fresh and _ENDS_WHOLE.search(last)):
        return text
    file.report_cut("a line", text.count("\n") + 1)
    return text[:start] + ("" if file.fresh else last.rpartition(" - ")[0])


def _final_validation(line: str, step: int) -> pl.DataFrame:
    """The releases of 2024 print the last validation in no line of steps, and without `val/`. It follows the last."""
    scores = re.findall(rf"'(test_score/[^']{{1,200}})': ({_NUMBER})[,}}]", line)
    return points_in([(step, {f"val/{tag}": float(value) for tag, value in scores})])


def _points(file: File, lines: pl.DataFrame) -> pl.DataFrame:
    found = lines.filter(pl.col("text").str.contains("step:", literal=True))
    steps = found.select("row", pl.col("text").str.extract_groups(_STEP_LINE)).unnest("text").drop_nulls()
    items = steps.with_columns(pl.col("items").str.replace(f"{PROCESS}.*", "").str.split(" - ")).explode("items")
    items = items.with_columns(pl.col("items").str.extract_groups(_ITEM)).unnest("items")
    is_bad = pl.col("tag").is_null() | pl.col("rest").str.contains(r"^[,.:]\d|^\x{fffd}")
    # Other text after a value is another writer's, and so is the rest of that line.
    is_glued = ~is_bad & (pl.col("rest").str.strip_chars() != "")
    items = items.filter(is_glued.cum_sum().shift(fill_value=0).over("row") == 0)
    for row in items.filter(is_bad)["row"].unique(maintain_order=True):
        report_line(file, "bad_value", "has an item that is no name and number, which was left out", row, "warning")
    return items.filter(~is_bad).select(POINT.keys()).cast(pl.Schema(POINT))
