"""What either store holds of a run, and the Run that it makes."""

from dataclasses import dataclass, field

import polars as pl

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.kit.own_settings import take_facts
from runlake.transforms.kit.series_log import SeriesLog
from runlake.transforms.kit.tracker_tags import add_tracked
from runlake.transforms.model.run import Rows, Run
from runlake.transforms.readers import registry

NAME_TAG, PARENT_TAG = "mlflow.runName", "mlflow.parentRunId"
_MOST_OF_BUDGET = 0.9


@dataclass
class StoredRun:
    """Times are in milliseconds, as MLflow has them."""

    run_id: str
    name: str | None
    experiment: str | None
    status: str | None
    start_time: int | None
    end_time: int | None
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By key: timestamp, value and step, in the order in which they were written."""


def run_of(record: StoredRun) -> Run:
    points = {key: _points(frame) for key, frame in record.metrics.items()}
    log = SeriesLog(points, _seconds(record.start_time), f"mlflow:{record.run_id}")
    run = Run(record.name or record.tags.get(NAME_TAG) or record.run_id, marks=log.start_fingerprints)
    run.is_tracker_copy = True
    run.started_at = log.started_at
    run.ended_at = max(filter(None, (_seconds(record.end_time), log.ended_at)), default=None)

    def step_unit(tag: str, declared: str | None) -> str | None:
        """A step that is left out is saved as 0."""
        return declared if log.series(tag)["step"].to_numpy().any() else None

    settings = {key: printed_value(text) for key, text in sorted(record.params.items())}
    add_tracked(run, log, settings, registry().readers.values(), step_unit)
    run.experiment = run.experiment or record.experiment
    _number_points(run)
    _add_tags(run, record)
    _add_status(run, record.status)
    run.end_is_recorded = run.status != "unknown"
    return run


def _points(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({"step": frame["step"], "value": frame["value"], "logged_at": frame["timestamp"] / 1000})


def _seconds(milliseconds: object) -> float | None:
    return milliseconds / 1000 if isinstance(milliseconds, int) and milliseconds > 0 else None


def _number_points(run: Run) -> None:
    """Where the reward was logged with no steps, count its points, so that they make a curve."""

    def numbered(rows: Rows) -> Rows:
        if rows.frame["step"].to_numpy().any():
            return rows
        return rows._replace(frame=rows.frame.with_columns(step=pl.int_range(pl.len())))

    run.metrics = [numbered(rows) if rows.constants["tag"] == run.reward_tag else rows for rows in run.metrics]
    run.evaluations = [numbered(rows) if "step" in rows.frame else rows for rows in run.evaluations]


def _add_tags(run: Run, record: StoredRun) -> None:
    """Tags hold accounts, paths and free text, so only the facts among them are kept."""
    tagged = Run(run.name)
    tagged.add_settings({key: printed_value(text) for key, text in record.tags.items()})
    take_facts(tagged)
    for name in ("algorithm", "environment", "seed"):
        if getattr(run, name) is None:
            setattr(run, name, getattr(tagged, name))
    notes = {"id": record.run_id, "experiment": record.experiment, "parent_id": record.tags.get(PARENT_TAG)}
    for key, value in notes.items():
        if value:
            run.add_attribute("tracker", key, value)


def _add_status(run: Run, status: str | None) -> None:
    """MLflow leaves a killed process's run RUNNING, and outside a `with` block it calls any exit FINISHED."""
    if status in ("FAILED", "KILLED"):
        run.status = "stopped"
    elif status == "FINISHED":
        fell_short = run.total_steps and run.step_budget and run.total_steps < _MOST_OF_BUDGET * run.step_budget
        run.status = "stopped" if fell_short else "finished"
