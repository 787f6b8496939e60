"""verl: its console log, its file logger's JSON Lines, and its event files. A step is a batch and its updates.

layout.py finds the logs and their checkpoints, console.py reads printed steps, and settings.py printed settings.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from runlake.transforms.formats.json import read_json_lines
from runlake.transforms.formats.text import report_line
from runlake.transforms.formats.tfevents import is_event_file
from runlake.transforms.kit.events import read_events
from runlake.transforms.kit.logs import Log
from runlake.transforms.kit.point_log import PointLog, judged, points_in, start_fingerprints
from runlake.transforms.kit.results import add_results
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.verl import layout, settings
from runlake.transforms.readers.verl.console import read_console

_VALIDATIONS = (r"val-core/.+/(acc|reward)/mean(@|_at_)\d+", r"val/test_score/.+")
"""A tag for each data source, in newer and in older releases. MLflow allows no `@`."""
_TAGS = Tags(step_units={".*": "update"}, mean_reward=["critic/score/mean"], rewardless=["train/loss"])


def _validation_tags(log: Log) -> list[str]:
    found = ([tag for tag in log.tags if re.fullmatch(pattern, tag)] for pattern in _VALIDATIONS)
    return next(filter(None, found), [])


def _tags_of(run: Run, log: Log) -> Tags:
    tags = _validation_tags(log)
    return replace(_TAGS, evaluations=[Evaluations(tags[0])]) if len(tags) == 1 else _TAGS


def _complete(run: Run, log: Log) -> None:
    """With several data sources, an evaluation is the mean of a round that has them all."""
    settings.complete(run)
    if len(tags := _validation_tags(log)) > 1:
        points = pl.concat(log.series(tag).unique(["launch", "step"], keep="last") for tag in tags)
        rounds = points.group_by("launch", "step").agg(pl.col("superseded").any(), pl.len(), reward=pl.mean("value"))
        run.add_evaluations(rounds.filter(len=len(tags)).drop("len").sort("launch", "step"), step_unit="update")
        run.add_attribute("evaluation", "mean_of", sorted(tags))


class VerlReader(Reader):
    name = "verl"
    has_separate_logs = True
    looks_for = "its console log, JSON Lines or event files"
    tags = _TAGS
    in_trackers = (
        Tracked(
            [("critic/score/mean",), ("algorithm.adv_estimator", "trainer.total_epochs")],
            _tags_of,
            incidental=settings.INCIDENTAL.pattern,
            complete=_complete,
        ),
    )

    def recognise(self, head: Head) -> str | None:
        return layout.kind_of(head)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return layout.claims_in(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        run = Run(claim.name)
        file = next((file for file in claim.files if file.location == claim.location), None)
        log: Log
        if file is None:
            log = read_events(claim, filter(is_event_file, claim.files), keep=_TAGS.mean_reward)
        elif file.kind == layout.JSON_LINES:
            points = points_in(_records(file))
            log = PointLog(judged(points), start_fingerprints("json-lines", points))
        else:
            log = read_console(run, file)
        run.marks, run.started_at, run.ended_at = log.start_fingerprints, log.started_at, log.ended_at
        run.checkpoints += layout.checkpoints_of(claim)
        add_results(run, log, _tags_of(run, log))
        _complete(run, log)
        return [run]


def _records(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, record in read_json_lines(file):
        step, data = whole_number(record.get("step")), record.get("data")
        if step is None or not isinstance(data, dict):
            report_line(file, "bad_line", "has no step or no data; line left out", line)
        else:
            yield step, data


READER = VerlReader()
