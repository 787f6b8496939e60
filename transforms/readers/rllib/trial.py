"""One trial's folder, made into a run."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.tfevents import is_event_file, time_in_name
from runlake.transforms.kit.pauses import SHORTEST_SECONDS
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Pause, Run
from runlake.transforms.readers.rllib.checkpoints import checkpoint_folders, place_checkpoints, read_checkpoint
from runlake.transforms.readers.rllib.config import add_config
from runlake.transforms.readers.rllib.episodes import add_episodes, add_evaluations
from runlake.transforms.readers.rllib.logs import EVENTS, read_results
from runlake.transforms.readers.rllib.results import REWARD_KEYS, Results

_LIFETIME_KEYS = ("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime")
_POLICY_SECTIONS = ("policy_reward_mean/", "module_episode_returns_mean/")


def read_trial(claim: Claim) -> Run:
    run = Run(claim.name)
    folder = claim.folder
    events = [file for file in claim.files if (file.kind == EVENTS if claim.lone else is_event_file(file))]
    results = read_results(claim, events)
    add_config(run, claim.location, read_settings(folder.files.get("params.json")), results.config if results else {})
    saves = checkpoint_folders(folder)
    run.checkpoints = [read_checkpoint(run, saved) for saved in saves]
    if "error.txt" in folder.files:
        run.status = "stopped"
    if results:
        unit = _add_steps(run, results)
        _add_facts(run, results)
        _add_metrics(run, results, unit)
        results.rows = results.rows.with_columns(elapsed_seconds=results.rows["logged_at"] - (run.started_at or 0))
        add_episodes(run, results)
        place_checkpoints(run, saves, results, scores=add_evaluations(run, results, unit))
    run.marks += [f"events:{time}" for time in sorted(filter(None, map(time_in_name, events)))]
    return run


def _env_steps(results: Results) -> NDArray[np.float64] | None:
    """Return each row's environment steps. A trial that is no RL has none, whatever it calls `timesteps_total`."""
    choices = [results.column(key) for key in _LIFETIME_KEYS]
    if results.has("timesteps_total") and results.tag(*REWARD_KEYS, "episodes_this_iter"):
        # With `count_steps_by` set to agent steps, timesteps_total counts those.
        total, sampled = results.column("timesteps_total"), results.column("num_env_steps_sampled")
        choices = [total] if np.allclose(sampled, total, 1e-6, equal_nan=True) else [sampled, total]
    return next((steps for steps in choices if (steps > 0).any()), None)


def _add_steps(run: Run, results: Results) -> str | None:
    """Give each row its step and time, and return the steps' unit."""
    unit: str | None = "env_step"
    steps = _env_steps(results)
    if steps is None:
        unit = "iteration" if results.has("training_iteration") else None
        steps = results.column("training_iteration" if unit else "timesteps_total")
    step = pl.Series("step", steps).cast(pl.Int64, strict=False)
    env_step = (step if unit == "env_step" else step.clear(len(step))).alias("env_step")
    logged_at = pl.Series("logged_at", results.column("timestamp"), nan_to_null=True)
    results.rows = results.rows.hstack([step, env_step, logged_at])
    counted = steps[~results.rows["superseded"].to_numpy()]
    if unit == "env_step" and (known := counted[np.abs(counted) < 2**63]).size:
        run.total_steps = int(known[-1])
    if unit == "env_step" and (np.diff(counted) < 0).any():
        message = "its count of environment steps goes back while the iterations go on, as after some restores"
        results.file.report("steps_go_back", message, severity="warning")
    return unit


def _add_metrics(run: Run, results: Results, unit: str | None) -> None:
    tags = pl.Series("tag", results.tags, pl.String).gather(results.code)
    points = results.rows.drop("env_step")[results.row].hstack([tags, pl.Series("value", results.value)])
    run.add_metrics(points.filter(tags != "timestamp"), step_unit=unit)
    run.reward_tag = results.tag(*REWARD_KEYS)


def _pauses(reported_at: NDArray[np.float64], trained_seconds: NDArray[np.float64]) -> list[Pause]:
    """A trial stood still where the wall clock ran ahead of its own."""
    with np.errstate(invalid="ignore", over="ignore"):
        idle = np.diff(reported_at) - np.maximum(np.diff(trained_seconds), 0)
    rows = np.flatnonzero(idle >= SHORTEST_SECONDS)
    return [Pause(float(reported_at[row]), float(reported_at[row] + idle[row])) for row in rows]


def _add_facts(run: Run, results: Results) -> None:
    counted = np.flatnonzero(~results.rows["superseded"].to_numpy())
    first, last = (int(counted[0]), int(counted[-1])) if counted.size else (0, results.rows.height - 1)
    if (reported_at := results.number("timestamp", first)) is not None:
        run.started_at = reported_at - (results.number("time_this_iter_s", first) or 0)
    run.ended_at = results.number("timestamp", last)
    run.duration_seconds = results.number("time_total_s", last)
    if run.duration_seconds is None and run.started_at is not None and run.ended_at is not None:
        run.duration_seconds = run.ended_at - run.started_at
    run.pauses = _pauses(results.column("timestamp")[counted], results.column("time_total_s")[counted])
    if str(results.other("done").get(last)).lower() == "true" or results.number("done", last) == 1:
        run.status = "finished"
    if not results.prefix and (begun_at := results.number("timestamp", 0)) is not None:
        run.marks.append(f"result:{begun_at:.0f}:{results.number('time_this_iter_s', 0) or 0:.3f}")
    sections = (tag.partition(section) for tag in results.tags for section in _POLICY_SECTIONS)
    if len(policies := sorted({policy for _, section, policy in sections if section})) > 1:
        run.add_attribute("multi_agent", "policies", policies)
