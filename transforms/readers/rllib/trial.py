"""One trial's folder, made into a run."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.tfevents import is_event_file, time_in_name
from runlake.transforms.kit.settings import read_settings, setting_count
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.rllib.checkpoints import (
    SavedFolder,
    add_checkpoints,
    read_checkpoints,
    unplaced_checkpoint,
)
from runlake.transforms.readers.rllib.config import add_config
from runlake.transforms.readers.rllib.episodes import new_episodes
from runlake.transforms.readers.rllib.evaluations import evaluation_rounds
from runlake.transforms.readers.rllib.logs import EVENTS, read_results, report_earlier_events
from runlake.transforms.readers.rllib.results import REWARD_KEYS, Results

_LIFETIME_KEYS = ("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime")
_POLICY_SECTIONS = ("policy_reward_mean/", "module_episode_returns_mean/")


def read_trial(claim: Claim) -> Run:
    run = Run(claim.name)
    folder = claim.folder
    events = [file for file in claim.files if (file.kind == EVENTS if claim.lone else is_event_file(file))]
    results = read_results(claim, events)
    add_config(run, claim.location, read_settings(folder.files.get("params.json")), results.config if results else {})
    saves = read_checkpoints(folder, results)
    run.framework_version = next((saved.ray_version for saved in reversed(saves) if saved.ray_version), None)
    if "error.txt" in folder.files:
        run.status = "stopped"
    if results is None:
        run.checkpoints = [unplaced_checkpoint(saved) for saved in saves]
    else:
        _add_results(run, results, saves)
        report_earlier_events(results, events)
    run.marks += [f"events:{time}" for time in sorted(filter(None, map(time_in_name, events)))]
    return run


def _env_steps(results: Results) -> NDArray[np.float64] | None:
    """Return each row's environment steps. A trial that is no RL has none, whatever it calls `timesteps_total`."""
    keys: tuple[str, ...] = _LIFETIME_KEYS
    total = results.column("timesteps_total")
    if total is not None and results.tag(*REWARD_KEYS, "episodes_this_iter"):
        # With `count_steps_by` set to agent steps, timesteps_total counts those.
        sampled = results.column("num_env_steps_sampled")
        differs = sampled is not None and not np.allclose(sampled, total, 1e-6, equal_nan=True)
        keys = ("num_env_steps_sampled", "timesteps_total") if differs else ("timesteps_total",)
    columns = (results.column(key) for key in keys)
    return next((steps for steps in columns if steps is not None and (steps > 0).any()), None)


def _add_results(run: Run, results: Results, saves: list[SavedFolder]) -> None:
    env_steps, iterations = _env_steps(results), results.column("training_iteration")
    steps: NDArray[np.float64] | None
    if env_steps is not None:
        unit, steps = "env_step", env_steps
    elif iterations is not None:
        unit, steps = "iteration", iterations
    else:
        unit, steps = None, results.column("timesteps_total")
    unknown = np.full(results.rows.height, np.nan)
    times = results.column("timestamp")
    rows = results.rows.with_columns(
        step=pl.Series(unknown if steps is None else steps).cast(pl.Int64, strict=False),
        logged_at=pl.Series(unknown if times is None else times, nan_to_null=True),
    )
    counted = np.flatnonzero(~rows["superseded"].to_numpy())
    _add_facts(run, results, counted)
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
        placed = rows[episodes.rows].rename({"logged_at": "ended_at", "step": "env_step"}).hstack(episodes.values)
        run.add_episodes(placed if env_steps is not None else placed.drop("env_step"), env_step_estimated=True)
    scores = {}
    if rounds := evaluation_rounds(results, setting_count(run, "evaluation_interval")):
        run.add_evaluations(rows[rounds.rows].hstack(rounds.values), step_unit=unit)
        scores = dict(zip(rounds.rows, rounds.values["reward"].to_list(), strict=True))
    add_checkpoints(run, results, saves, rows["step"] if env_steps is not None else None, scores)


def _add_facts(run: Run, results: Results, counted: NDArray[np.intp]) -> None:
    first, last = (int(counted[0]), int(counted[-1])) if counted.size else (0, results.rows.height - 1)
    if (reported_at := results.number("timestamp", first)) is not None:
        run.started_at = reported_at - (results.number("time_this_iter_s", first) or 0)
    run.ended_at = results.number("timestamp", last)
    run.duration_seconds = results.number("time_total_s", last)
    if run.duration_seconds is None and run.started_at is not None and run.ended_at is not None:
        run.duration_seconds = run.ended_at - run.started_at
    if str(results.other("done").get(last)).lower() == "true" or results.number("done", last) == 1:
        run.status = "finished"
    if not results.prefix and (begun_at := results.number("timestamp", 0)) is not None:
        run.marks.append(f"result:{begun_at:.0f}:{results.number('time_this_iter_s', 0) or 0:.3f}")
    sections = (tag.partition(section) for tag in results.tags for section in _POLICY_SECTIONS)
    if len(policies := sorted({policy for _, section, policy in sections if section})) > 1:
        run.add_attribute("multi_agent", "policies", policies)
