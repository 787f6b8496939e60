"""One trial's folder, made into a run."""

from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.json import read_json
from runlake.transforms.formats.tfevents import is_event_file, time_in_name
from runlake.transforms.kit.settings import setting_count
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.rllib.checkpoints import Saved, read_checkpoints
from runlake.transforms.readers.rllib.config import add_config
from runlake.transforms.readers.rllib.episodes import new_episodes
from runlake.transforms.readers.rllib.evaluations import REWARD_KEYS, evaluation_rounds
from runlake.transforms.readers.rllib.results import EVENTS, PROGRESS, RESULT, Results, from_csv, from_events, from_json

_LIFETIME_KEYS = ("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime")
_POLICY_SECTIONS = ("policy_reward_mean/", "module_episode_returns_mean/")


def read_trial(claim: Claim) -> Run:
    run = Run(claim.name)
    folder = claim.folder
    events = [file for file in claim.files if (file.kind == EVENTS if claim.lone else is_event_file(file))]
    results = _read_results(claim, events)
    params = read_json(folder.files["params.json"]) if "params.json" in folder.files else None
    add_config(run, claim.location, params if isinstance(params, dict) else {}, results.config if results else {})
    saves = read_checkpoints(folder, results)
    run.framework_version = next((saved.ray_version for saved in reversed(saves) if saved.ray_version), None)
    if "error.txt" in folder.files:
        run.status = "stopped"
    if results is None:
        run.checkpoints = [_checkpoint(saved) for saved in saves]
    else:
        _add_results(run, results, saves)
        _report_earlier_events(results, events)
    run.marks += [f"events:{time}" for time in sorted(filter(None, map(time_in_name, events)))]
    return run


def _read_results(claim: Claim, events: list[File]) -> Results | None:
    """Read the first log that has anything. The CSV lacks the keys that came late, and events lack the episodes."""
    named = {RESULT: claim.folder.files.get("result.json"), PROGRESS: claim.folder.files.get("progress.csv")}
    if claim.lone:
        named = {str(claim.files[0].kind): claim.files[0]}
    for kind, read in ((RESULT, from_json), (PROGRESS, from_csv)):
        if (file := named.get(kind)) and file.size and (results := read(file)):
            return results
    return from_events(claim, events) if events else None


def _report_earlier_events(results: Results, events: list[File]) -> None:
    times = results.column("timestamp")
    if results.prefix or times is None:
        return
    pairs = pairwise(sorted(events, key=lambda file: time_in_name(file) or 0))
    # An event file's name has the host in it, so the problem is the result file's.
    if count := sum(file.kind == EVENTS and (time_in_name(later) or np.inf) <= times[0] for file, later in pairs):
        message = f"starts after {count} earlier event file(s) in its folder; those launches are left out"
        results.file.report("other_launch", message, severity="info")


def _env_steps(results: Results) -> NDArray[np.float64] | None:
    """Return each row's environment steps. A trial that is no RL has none, whatever it calls `timesteps_total`."""
    keys: tuple[str, ...] = _LIFETIME_KEYS
    if results.column("timesteps_total") is not None and results.tag(*REWARD_KEYS, "episodes_this_iter"):
        # With `count_steps_by` set to agent steps, timesteps_total counts those.
        sampled, total = results.column("num_env_steps_sampled"), results.column("timesteps_total")
        differs = sampled is not None and total is not None and not np.allclose(sampled, total, 1e-6, equal_nan=True)
        keys = ("num_env_steps_sampled", "timesteps_total") if differs else ("timesteps_total",)
    columns = (results.column(key) for key in keys)
    return next((steps for steps in columns if steps is not None and (steps > 0).any()), None)


def _add_results(run: Run, results: Results, saves: list[Saved]) -> None:
    env_steps, iterations = _env_steps(results), results.column("training_iteration")
    steps = next((axis for axis in (env_steps, iterations) if axis is not None), results.column("timesteps_total"))
    unit = "env_step" if env_steps is not None else "iteration" if iterations is not None else None
    unknown = np.full(results.rows.height, np.nan)
    times = results.column("timestamp")
    rows = results.rows.with_columns(
        step=pl.Series(unknown if steps is None else steps).cast(pl.Int64, strict=False),
        logged_at=pl.Series(unknown if times is None else times, nan_to_null=True),
    )
    counted = np.flatnonzero(~rows["superseded"].to_numpy())
    _add_facts(run, results, rows, counted)
    if env_steps is not None:
        known = rows["step"].gather(counted).drop_nulls()
        run.total_steps = known[-1] if known.len() else None
        if (np.diff(env_steps[counted]) < 0).any():
            message = "its count of environment steps goes back while the iterations go on, as after some restores"
            results.file.report("steps_go_back", message, severity="warning")

    tags = pl.Series("tag", results.tags, pl.String).gather(results.code)
    points = rows[results.row].hstack([tags, pl.Series("value", results.value)])
    run.add_metrics(points.filter(tags != "timestamp"), step_unit=unit)
    run.reward_tag = results.tag(*REWARD_KEYS)

    rows = rows.with_columns(elapsed_seconds=rows["logged_at"] - (run.started_at or 0))
    if episodes := new_episodes(results):
        # An episode ended at some time during the iteration that reports it.
        placed = rows[episodes[0]].rename({"logged_at": "ended_at", "step": "env_step"}).hstack(episodes[1])
        run.add_episodes(placed if env_steps is not None else placed.drop("env_step"), env_step_estimated=True)
    scores = {}
    if rounds := evaluation_rounds(results, setting_count(run, "evaluation_interval")):
        run.add_evaluations(rows[rounds[0]].hstack(rounds[1]), step_unit=unit)
        scores = dict(zip(rounds[0].tolist(), rounds[1]["reward"].to_list(), strict=True))
    _add_checkpoints(run, results, saves, rows["step"] if env_steps is not None else None, scores)


def _add_facts(run: Run, results: Results, rows: pl.DataFrame, counted: NDArray[np.intp]) -> None:
    def value(key: str, row: int) -> float | None:
        column = results.column(key)
        return None if column is None or not np.isfinite(column[row]) else float(column[row])

    first, last = (int(counted[0]), int(counted[-1])) if counted.size else (0, rows.height - 1)
    if (reported_at := value("timestamp", first)) is not None:
        run.started_at = reported_at - (value("time_this_iter_s", first) or 0)
    run.ended_at = value("timestamp", last)
    run.duration_seconds = value("time_total_s", last)
    if run.duration_seconds is None and run.started_at is not None and run.ended_at is not None:
        run.duration_seconds = run.ended_at - run.started_at
    if str(results.other("done").get(last)).lower() == "true" or value("done", last) == 1:
        run.status = "finished"
    if not results.prefix and (begun_at := value("timestamp", 0)) is not None:
        run.marks.append(f"result:{begun_at:.0f}:{value('time_this_iter_s', 0) or 0:.3f}")
    sections = (tag.partition(section) for tag in results.tags for section in _POLICY_SECTIONS)
    if len(policies := sorted({policy for _, section, policy in sections if section})) > 1:
        run.add_attribute("multi_agent", "policies", policies)


def _add_checkpoints(
    run: Run, results: Results, saves: list[Saved], env_steps: pl.Series | None, scores: dict[int, float]
) -> None:
    if not saves:
        return
    iterations, means = results.column("training_iteration"), results.column(*REWARD_KEYS)
    # One kind of score for the whole run, so that the best is picked from like numbers.
    evaluated = all(saved.row in scores for saved in saves if saved.row is not None)
    for saved in saves:
        checkpoint = _checkpoint(saved)
        run.checkpoints.append(checkpoint)
        if (row := saved.row) is None:
            continue
        if iterations is not None and np.isfinite(iterations[row]):
            checkpoint.step, checkpoint.step_unit = int(iterations[row]), "iteration"
        checkpoint.env_step = None if env_steps is None else env_steps[row]
        checkpoint.env_step_estimated = saved.estimated
        checkpoint.superseded = results.rows["superseded"][row]
        checkpoint.is_final = run.status == "finished" and row == results.rows.height - 1
        if evaluated:
            checkpoint.reward, checkpoint.reward_kind = scores[row], "evaluation"
        elif means is not None and not np.isnan(means[row]):
            checkpoint.reward, checkpoint.reward_kind = float(means[row]), "mean"


def _checkpoint(saved: Saved) -> Checkpoint:
    return Checkpoint(saved.iteration, "iteration" if saved.iteration else None, path=saved.name, file_exists=True)
