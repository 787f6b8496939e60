"""OpenAI Spinning Up: progress.txt, with a row of means for each epoch, and config.json."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.formats.json import read_json
from runlake.transforms.formats.printed import printed_value
from runlake.transforms.formats.table import Table, header_of, read_table
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Checkpoint, Run

_PROGRESS, _CONFIG = "spinningup/progress", "spinningup/config"
_SAVES = re.compile(r"(?:pyt_save|tf1_save|simple_save)(\d{0,9})")
_MODEL = re.compile(r"model(\d{0,9})\.pt")
_SEEDED = re.compile(r"(?:\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d-)?(.+)_s(\d{1,18})", re.ASCII)
_ENVIRONMENT = re.compile(r"(?:^|_)([A-Z][A-Za-z0-9]*-v\d+)(?=_|$)")
_ALGORITHMS = ("VPG", "TRPO", "NPG", "PPO", "DDPG", "TD3", "SAC")
_INCIDENTAL = re.compile(r"logger_kwargs(?:\..*)?|env_fn|save_freq|use_cuda|use_gpu")
_ENV_STEPS = ("TotalEnvInteracts", "TotalEnvSteps")


class SpinningUpReader(Reader):
    name = "spinningup"
    looks_for = "progress.txt"

    def recognise(self, head: Head) -> str | None:
        start = head.text[:8192].lower()
        if "epret" in start or "totalenvinteracts" in start:
            header = set(header_of(head.text))
            axes = header & {"epoch", "totalenvinteracts"}
            if len(axes) == 2 or (axes and header & {"averageepret", "averagetestepret"}):
                return _PROGRESS
        return _CONFIG if '"logger_kwargs"' in start or "epochlogger object" in start else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        progress, config = folder.files.get("progress.txt"), folder.files.get("config.json")
        if progress is None and config is not None and config.kind == _CONFIG:
            renamed = [file for file in folder.files.values() if file.kind == _PROGRESS]
            progress = renamed[0] if len(renamed) == 1 else None
        if progress is not None and (
            progress.kind == _PROGRESS
            or (config is not None and config.kind == _CONFIG)
            or (not progress.size and _SEEDED.fullmatch(folder.name))
        ):
            saves = [file for name, save in folder.folders.items() if _SAVES.fullmatch(name) for file in save.walk()]
            yield Claim(folder.location, [progress, *([config] if config else []), *saves])
        else:
            progress = None
        for name, file in folder.files.items():
            if file is not progress and "tfevents" not in name and file.kind == _PROGRESS:
                yield Claim(file.location, [file])

    def read(self, claim: Claim) -> Iterable[Run]:
        run = Run(claim.name)
        config = _read_config(claim.folder.files.get("config.json"))
        _describe(run, config)
        progress = claim.files[0] if claim.lone else _progress_of(claim.folder)
        table = read_table(progress)
        steps_at = _add_progress(run, table, config) if table is not None and table.frame.height else {}
        run.checkpoints = _checkpoints(claim, steps_at)
        return [run]


def _progress_of(folder: Folder) -> File:
    return next(file for name, file in folder.files.items() if name != "config.json")


def _read_config(file: File | None) -> dict[str, Any]:
    document = read_json(file) if file else None
    if file and document is not None and not isinstance(document, dict):
        file.report("malformed", "is not a JSON object of settings")
    return document if isinstance(document, dict) else {}


def _describe(run: Run, config: dict[str, Any]) -> None:
    # `logger` is the state of the logger object, under keys that hold its address and its file's path.
    settings = {key: value for key, value in config.items() if key != "logger"}
    run.add_settings(settings, incidental=lambda key: _INCIDENTAL.fullmatch(key) is not None)
    run.seed = _whole(config.get("seed"))
    run.episode_cap = _whole(config.get("max_ep_len")) or None
    epochs, per_epoch = _whole(config.get("epochs")), _whole(config.get("steps_per_epoch"))
    run.step_budget = _whole(epochs * per_epoch) if epochs and per_epoch else None
    # Spinning Up saves neither name, but forks often do.
    run.algorithm = _text(config, "algo", "algorithm")
    run.environment = _text(config, "env_name", "env_id", "env")
    seeded = _SEEDED.fullmatch(run.name)
    run.experiment = _text(config, "exp_name") or (seeded[1] if seeded else None)
    run.infer("seed", int(seeded[2]) if seeded else None)
    name = run.experiment or ""
    algorithms = {known_algorithm(word) for word in re.split(r"[\W_]+", name)} - {None}
    if len(algorithms) == 1 and (algorithm := algorithms.pop()) in _ALGORITHMS:
        run.infer("algorithm", algorithm)
    if len(environments := _ENVIRONMENT.findall(name)) == 1:
        run.infer("environment", environments[0])


def _add_progress(run: Run, table: Table, config: dict[str, Any]) -> dict[int, int]:
    """Store every column as metrics and the test means as evaluations. Return the steps taken by each epoch."""
    axis = table.name(*_ENV_STEPS) or table.name("Epoch")
    steps = table.integers(axis) if axis else None
    if axis is None or steps is None:
        table.file.report("malformed", "has neither a TotalEnvInteracts nor an Epoch column")
        return {}
    unit = "epoch" if axis.lower() == "epoch" else "env_step"
    rows = label_launches(steps.to_frame("step"), repeats=False)
    counts = ~rows["superseded"].to_numpy()
    # Forks add columns of text, such as a phase's name.
    columns = table.numeric("AverageEpRet", "EpRet", "AverageTestEpRet")
    columns.pop(axis, None)
    if columns:
        tags = pl.Series("tag", np.repeat(np.array(list(columns), object), len(steps)).tolist(), pl.String)
        points = [tags, pl.concat(list(columns.values())).alias("value")]
        metrics = pl.concat([rows] * len(columns)).hstack(points).rechunk()
        run.add_metrics(metrics.drop_nulls("value") if metrics["value"].has_nulls() else metrics, step_unit=unit)
    by_name = {name.lower(): values for name, values in columns.items()}
    run.reward_tag = table.name("AverageEpRet", "EpRet")
    if run.reward_tag is None and "averagetestepret" not in by_name:
        table.file.report(
            "no_reward", "has no AverageEpRet column; name one as reward_tag in runlake.toml", None, "warning"
        )
    if (rewards := by_name.get("averagetestepret")) is not None:
        extra = {"reward": rewards, "reward_std": by_name.get("stdtestepret"), "elapsed_seconds": by_name.get("time")}
        frame = rows.hstack([values.alias(name) for name, values in extra.items() if values is not None])
        frame = frame.drop_nulls("reward") if rewards.has_nulls() else frame
        run.add_evaluations(frame, step_unit=unit, episode_count=_whole(config.get("num_test_episodes")))

    # A relaunch overwrites the file. Its first epoch may repeat to the digit, but not the time that it took.
    first = (by_name[name][0] for name in ("averageepret", "averagetestepret", "time") if name in by_name)
    run.marks = [":".join(["progress", str(steps[0]), *(f"{value:.6g}" for value in first if value is not None)])]
    reached = _highest(steps, counts)
    run.total_steps = int(reached) if reached is not None and unit == "env_step" else None
    run.duration_seconds = _highest(by_name["time"], counts) if "time" in by_name else None
    epochs = steps if unit == "epoch" else by_name.get("epoch")
    run.status = _status(run, _whole(config.get("epochs")), epochs, counts)
    if epochs is None or unit == "epoch":
        return {}
    pairs = zip(epochs.to_list(), steps.to_list(), counts.tolist(), strict=True)
    return {epoch: step for epoch, step, counted in pairs if counted and step is not None}


def _status(run: Run, budget: int | None, epochs: pl.Series | None, counts: Any) -> str:
    last = None if epochs is None else _highest(epochs, counts)
    if run.step_budget and run.total_steps and run.total_steps >= run.step_budget:
        return "finished"
    if budget is None or epochs is None or last is None:
        return "unknown"
    # On-policy algorithms count epochs from 0. The others count from 1, and before 2020 never logged the last one.
    one_short_is_all = epochs[0] == 0 or "num_test_episodes" not in run.settings
    return "finished" if last + one_short_is_all >= budget else "stopped"


def _checkpoints(claim: Claim, steps_at: dict[int, int]) -> list[Checkpoint]:
    """Return a row for each save. One with no epoch in its name is overwritten, so its step is unknown."""
    saves: dict[str, list[str]] = {}
    for name, folder in sorted(claim.folder.folders.items()):
        if save := _SAVES.fullmatch(name):
            for file in sorted(folder.walk(), key=lambda file: (file.name != "saved_model.pb", file.location)):
                model = _MODEL.fullmatch(file.name.lower())
                saves.setdefault(model[1] if model else save[1], []).append(
                    file.location[len(claim.location) :].lstrip("/")
                )
    return [
        Checkpoint(
            step=int(epoch) if epoch else None,
            step_unit="epoch" if epoch else None,
            env_step=steps_at.get(int(epoch)) if epoch else None,
            path=paths[0],
            other_paths=paths[1:],
            file_exists=True,
        )
        for epoch, paths in saves.items()
    ]


def _highest(values: pl.Series, counts: Any) -> float | None:
    numbers = values.to_numpy()[counts]
    numbers = numbers[np.isfinite(numbers)]
    return float(numbers.max()) if len(numbers) else None


def _whole(value: Any) -> int | None:
    # Spinning Up saves what JSON cannot hold, such as a numpy integer, as text.
    value = printed_value(value) if isinstance(value, str) else value
    return int(value) if type(value) in (int, float) and 0 <= value < 2**63 and value == int(value) else None


def _text(config: dict[str, Any], *keys: str) -> str | None:
    """Return the first of these settings that is a name, and not the printed form of an object."""
    values = (config.get(key) for key in keys)
    return next((value for value in values if isinstance(value, str) and value and not value.startswith("<")), None)


READER = SpinningUpReader()
