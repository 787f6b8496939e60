"""A JoyRL task folder or lone log as a run: log, config.yaml, csv and event files and models/, any of them missing."""

import re
from typing import Any

import numpy as np
import polars as pl

from runlake.core import lockstep
from runlake.transforms.formats.table import read_table
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import Tags
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.joyrl import layout, rows
from runlake.transforms.readers.joyrl.checkpoints import checkpoints_of
from runlake.transforms.readers.joyrl.clock import LocalClock, local_text
from runlake.transforms.readers.joyrl.config import ENV, GENERAL, Config, combine, describe_run, positive, read_config
from runlake.transforms.readers.joyrl.copies import add_copies
from runlake.transforms.readers.joyrl.log import LoggedLaunch, read_logs
from runlake.transforms.readers.joyrl.messages import Message
from runlake.transforms.readers.joyrl.series import RewardSeries

_MODES = ("train", "test", "collect")
_EPISODE_TAG = r"(?:train|test|collect)_(?:ep_)?(?:reward|step)"
_KEPT_TAGS = [
    f"{mode}_{name}" for mode in _MODES for name in ("ep_reward", "ep_step", "reward", "step", "online_eval_reward")
]
_OFFLINE = ("BC", "TD3-BC")


def read_task(claim: Claim) -> Run:
    run = Run(claim.name)
    files = layout.sort_task_files(claim)
    launches = read_logs(files.logs) or [LoggedLaunch()]
    # Each start begins again at the first episode, so the one that got furthest counts, the later on a tie.
    rivals = [launch for launch in launches if launch.mode in (None, launches[0].mode) or launches[0].mode is None]
    main = max(reversed(rivals), key=lambda launch: len(launch.episodes))
    saved = files.config
    config = combine(main.config, read_config(saved) if saved and (saved.size or not main.config) else {})
    general = config.get(GENERAL, {})
    events = [read_events(claim, group, keep=_KEPT_TAGS) for group in files.events.values()]
    _describe(run, claim, config, main, events)
    if not np.isnan(launches[0].first_time):
        run.marks.append(f"log:{local_text(launches[0].first_time)}")

    add_copies(run, main, files, events, alone=len(launches) == 1)
    clock = _set_times(run, claim, main, events)
    run.status = _status(run, main, general, claim)
    episode_count = positive(general, "online_eval_episode", "eval_eps")
    meta = _read_meta(run, files.meta)
    for number, launch in enumerate(launches, 1):
        lost = launch is not main and any(launch is rival for rival in rivals)
        labels: rows.Labels = {"launch": number, "superseded": lost} if len(launches) > 1 else {}
        if run.mode == "train" and known_algorithm(run.algorithm or "") in _OFFLINE and launch.mode != "test":
            _blank_placeholders(launch.episodes)
        else:
            rows.place_on_step_axis(launch)
        rows.add_episodes(run, launch.episodes, clock, launch.first_time, launch.mode or run.mode, labels)
        rows.add_evaluations(run, launch, clock, episode_count, labels)
    run.checkpoints = checkpoints_of(claim, main, clock, positive(meta, "best_model_step"))
    # Classic losses have a counter of their own.
    is_classic = general.get("train_eps") is not None or main.dialect == Message.CLASSIC
    tags = Tags(step_units={_EPISODE_TAG: "episode", ".*": None if is_classic else "update"})
    for log in events:
        log.add_to(run, tags.step_unit)
        run.marks += log.start_fingerprints
    _add_learner_table(run, files.learner, events)
    return run


def _describe(run: Run, claim: Claim, config: Config, launch: LoggedLaunch, events: list[EventLog]) -> None:
    general = config.get(GENERAL, {})
    describe_run(run, config, general)
    run.algorithm = run.algorithm or launch.algorithm
    env_id = config.get(ENV, {}).get("id")
    # An env_cfg with its default id lies beside the environment that the old `env_name` chose.
    names = (general.get("env_name"), env_id) if "train_eps" in general else (env_id, general.get("env_name"))
    run.environment = layout.environment_name(*names, launch.environment)
    run.episode_cap = positive(general, "max_step", "max_steps")
    named = layout.task_names(claim.name)
    if not named.mode and (in_task := re.search(r"([^/]+)/(?:logs|results)(?:/[^/]+){0,2}$", claim.location)):
        named = layout.task_names(in_task[1])
    run.infer("algorithm", named.algorithm)
    run.infer("environment", named.environment)
    tagged = (tag.partition("_")[0] for log in events for tag in log.tags)
    mode = next((mode for mode in (launch.mode, str(general.get("mode")).lower(), *tagged) if mode in _MODES), None)
    run.mode = mode or named.mode or "train"
    if not mode and named.mode:
        run.inferred.add("mode")
    for key, space in launch.spaces.items():
        run.add_attribute("space", key, space)
    if general.get("load_checkpoint") in (True, 1):
        path = general.get("load_path")
        run.parent = re.split(r"[/\\]", path.rstrip("/\\"))[-1] if isinstance(path, str) else None
        run.add_attribute("launch", "warm_start", run.parent or True)


@lockstep.step
def _set_times(run: Run, claim: Claim, launch: LoggedLaunch, events: list[EventLog]) -> LocalClock:
    opened = min((log.launches[0].started_at or np.inf for log in events if log.launches), default=np.inf)
    first = (layout.stamp_of(claim.name) or np.nan) if np.isnan(launch.first_time) else launch.first_time
    clock = LocalClock(claim.time_zone) if claim.time_zone else LocalClock.from_one_moment(first, opened)
    clock.set_times(run, first, launch.last_time)
    if np.isnan(launch.first_time):
        if opened < np.inf:
            run.started_at, run.ended_at = opened, max(log.ended_at or opened for log in events)
            run.duration_seconds = run.ended_at - opened
        elif run.started_at is not None:
            run.inferred.add("started_at")
    if launch.total_time is not None:
        run.duration_seconds = launch.total_time
    return clock


def _status(run: Run, launch: LoggedLaunch, general: dict[str, Any], claim: Claim) -> str:
    budget = positive(general, "max_episode", f"{run.mode}_eps")
    index = launch.episodes["index"]
    played = max(len(index), index.max() + (index.min() == 0)) if len(index) else 0
    # res.csv is written once, at the end.
    has_final_table = not claim.lone and any(file.name.lower() == "res.csv" for file in claim.files)
    if launch.finished or status_from(played, budget) == "finished" or (has_final_table and played and not budget):
        return "finished"
    return "stopped" if launch.begun else "unknown"


def _read_meta(run: Run, file: File | None) -> dict[str, Any]:
    """Keep model_meta.yaml as attributes, and return what it says of the best model."""
    document = read_settings(file) if file and file.size else {}
    parts = {name: part for name, part in document.items() if isinstance(part, dict)}
    for name, part in parts.items():
        for key, value in part.items():
            run.add_attribute("model_meta", f"{name}.{key}", value)
    return parts.get("OnlineTester", {})


def _blank_placeholders(episodes: RewardSeries) -> None:
    """An offline algorithm logs its whole training as one episode, with zeros where it played none."""
    if (unplayed := episodes["length"] == 0).any():
        episodes.columns["no_reward"] = unplayed.astype(float)
        episodes.columns["length"] = np.where(unplayed, np.nan, episodes["length"])


def _add_learner_table(run: Run, file: File | None, events: list[EventLog]) -> None:
    """Store the learner's csv under the tags of its event file, where that is missing."""
    if file is None or any("loss" in tag for log in events for tag in log.tags) or (table := read_table(file)) is None:
        return
    steps = table.integers("policy_step", "learner_step")
    for name in table.frame.columns[1:] if steps is not None else ():
        tag = f"{run.mode}_{name}"
        if not any(tag in log.tags for log in events):
            frame = pl.DataFrame({"step": steps, "value": table.numbers(name)})
            run.add_metrics(frame.drop_nulls("value"), tag=tag, step_unit="update")
