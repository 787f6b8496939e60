"""The layouts from before JoyRL had a log: a training and a test series in npy or csv files, and perhaps params."""

from typing import Any

import numpy as np

from runlake.transforms.formats.arrays import read_npy
from runlake.transforms.formats.table import read_table
from runlake.transforms.formats.text import finished_lines, read_text
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.joyrl import layout, rows
from runlake.transforms.readers.joyrl.checkpoints import final_model
from runlake.transforms.readers.joyrl.clock import LocalClock
from runlake.transforms.readers.joyrl.config import describe_run, positive, typed_value
from runlake.transforms.readers.joyrl.copies import merge
from runlake.transforms.readers.joyrl.log import LoggedLaunch
from runlake.transforms.readers.joyrl.records import Floats
from runlake.transforms.readers.joyrl.series import RewardSeries, from_table, measured_lengths, start_fingerprints


def read_legacy(claim: Claim) -> Run:
    run = Run(claim.name)
    files = {file.name.lower(): file for file in claim.files}
    params = _read_params(files)
    describe_run(run, params, params)
    run.environment = layout.environment_name(params.get("env_name"), params.get("env"))
    # A trainer with no budget of episodes means its whole budget by `max_steps`.
    run.episode_cap = positive(params, "ep_max_steps", *(["max_steps"] if "train_eps" in params else []))
    named = layout.legacy_names(claim.location.rpartition("/")[0] if claim.lone else claim.location)
    run.infer("algorithm", named.algorithm)
    run.infer("environment", named.environment)
    for key, name in (("observation", "n_states"), ("action", "n_actions")):
        if name in params:
            run.add_attribute("space", key, params[name])
    clock = LocalClock(claim.time_zone)
    clock.set_times(run, layout.stamp_of(claim.name) or np.nan, np.nan)
    if run.started_at is not None:
        run.inferred.add("started_at")
    if type(params.get("training_time")) in (int, float):
        run.duration_seconds = float(params["training_time"])

    phases: dict[str, RewardSeries] = {}
    for name, file in files.items():
        if phase := layout.legacy_series(file):
            series = _read_series(file, files.get(name.replace("rewards", "steps")))
            phases[phase] = merge(phases.get(phase, RewardSeries()), series, file, "episode")
    run.mode = "train" if "train" in phases else "test"
    for phase, series in sorted(phases.items(), reverse=True):
        if phase == run.mode:
            rows.place_on_step_axis(LoggedLaunch(episodes=series))
        rows.add_episodes(run, series, clock, np.nan, phase, {})
        run.marks += start_fingerprints(phase, series)
    # The series are written once, when training has ended.
    is_damaged = any(file.has_problem() for file in claim.files if layout.legacy_series(file) == run.mode)
    if len(phases[run.mode]) and not is_damaged:
        run.status = "finished"
    run.checkpoints = final_model(claim)
    return run


def _read_params(files: dict[str, File]) -> dict[str, Any]:
    if params := read_settings(files.get("params.json")):
        return params
    if (file := files.get("params.txt")) and (text := read_text(file)):
        lines = finished_lines(file, text, lambda last: last.startswith("-")).split("\n")
        pairs = (line.partition(" : ") for line in lines)
        return {name.strip(): typed_value(value.strip()) for name, found, value in pairs if found}
    return {}


def _read_series(file: File, steps_file: File | None) -> RewardSeries:
    if file.name.lower().endswith(".csv"):
        table = read_table(file)
        return RewardSeries() if table is None else from_table(table)
    rewards = _read_column(file)
    if rewards is None:
        return RewardSeries()
    series = RewardSeries({"index": np.arange(len(rewards), dtype=float), "reward": rewards})
    if steps_file and (steps := _read_column(steps_file)) is not None:
        if len(steps) == len(rewards):
            series.columns |= measured_lengths(steps)
        elif len(steps):
            message = f"has {len(steps)} lengths for the {len(rewards)} episodes of {file.name}, so none is used"
            steps_file.report("disagreement", message, severity="warning")
    return series


def _read_column(file: File) -> Floats | None:
    array = read_npy(file)
    if array is None:
        return None
    if array.ndim == 0 or array.size != len(array):
        file.report("malformed", f"holds an array of shape {array.shape}, not one number for each episode")
        return None
    return array.ravel().astype(float)
