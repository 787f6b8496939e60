"""A JoyRL task folder or lone log as a run: log, config.yaml, csv and event files and models/, any of them missing."""

import re
from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.formats.table import read_table
from runlake.transforms.formats.tfevents import is_event_file
from runlake.transforms.formats.yaml import read_yaml
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.joyrl import layout, rows
from runlake.transforms.readers.joyrl.checkpoints import checkpoints_of
from runlake.transforms.readers.joyrl.clock import Clock, local_text
from runlake.transforms.readers.joyrl.config import ENV, GENERAL, Config, combine, describe_run, positive, read_config
from runlake.transforms.readers.joyrl.log import Launch, read_logs
from runlake.transforms.readers.joyrl.messages import Kind
from runlake.transforms.readers.joyrl.series import Series, first_row_mark, from_table, measured_lengths, merge

_MODES = ("train", "test", "collect")
_EPISODE_TAG = re.compile(r"(?:train|test|collect)_(?:ep_)?(?:reward|step)")
_KEPT_TAGS = [
    f"{mode}_{name}" for mode in _MODES for name in ("ep_reward", "ep_step", "reward", "step", "online_eval_reward")
]
_OFFLINE = ("BC", "TD3-BC")
_IDLE_LOG = re.compile(r"log_(?:collector|learner|moduler|policymgr|recorder).*")
"""The logs of parts that write no episode, evaluation or setting."""


class _Files:
    """A claim's files by what they hold."""

    def __init__(self, claim: Claim) -> None:
        weights = set(layout.weights(claim.folder))
        self.named = {file.name.lower(): file for file in claim.files if file not in weights}
        self.events: dict[str, list[File]] = {}
        self.logs: list[File] = []
        self.episodes = self.first(*layout.EPISODE_TABLES)
        if claim.lone:
            is_log = claim.files[0].kind != layout.EPISODES
            self.named, self.logs, self.episodes = {}, claim.files if is_log else [], None if is_log else claim.files[0]
            return
        for file in sorted(claim.files, key=lambda file: file.location):
            name = file.name.lower()
            if is_event_file(file):
                self.events.setdefault(file.location.rpartition("/")[0], []).append(file)
            elif file not in weights and not name.endswith((".csv", ".yaml")) and not _IDLE_LOG.fullmatch(name):
                self.logs.append(file)

    def first(self, *names: str) -> File | None:
        return next((self.named[name] for name in names if name in self.named), None)


def read_task(claim: Claim) -> Run:
    run = Run(claim.name)
    files = _Files(claim)
    launches = read_logs(files.logs) or [Launch()]
    # Each start begins again at the first episode, so the one that got furthest counts, the later on a tie.
    rivals = [launch for launch in launches if launch.mode in (None, launches[0].mode) or launches[0].mode is None]
    main = max(reversed(rivals), key=lambda launch: len(launch.episodes))
    saved = files.first("config.yaml")
    config = combine(main.config, read_config(saved) if saved and (saved.size or not main.config) else {})
    general = config.get(GENERAL, {})
    events = [read_events(claim, group, keep=_KEPT_TAGS) for group in files.events.values()]
    _describe(run, claim, config, main, events)
    if not np.isnan(launches[0].first_time):
        run.marks.append(f"log:{local_text(launches[0].first_time)}")

    _add_copies(run, main, files, events, alone=len(launches) == 1)
    clock = _set_times(run, claim, main, events)
    run.status = _status(run, main, general, files)
    episode_count = positive(general, "online_eval_episode", "eval_eps")
    meta = _read_meta(run, files.first(layout.META))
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
    for log in events:
        log.add_to(
            run, _step_unit if general.get("train_eps") is None and main.dialect != Kind.CLASSIC else _classic_unit
        )
        run.marks += log.start_fingerprints
    _add_learner_table(run, files, events)
    return run


def _describe(run: Run, claim: Claim, config: Config, launch: Launch, events: list[EventLog]) -> None:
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


def _add_copies(run: Run, launch: Launch, files: _Files, events: list[EventLog], alone: bool) -> None:
    """Complete the log's episodes and evaluations from the csv and event files, which repeat them."""
    if files.episodes and (table := read_table(files.episodes)) is not None:
        # res.csv counts from 0 where its log counts from 1, and has max_steps for every collected trajectory.
        copy = from_table(table, 1 if table.name("episodes") else 0, lengths=run.mode != "collect")
        run.marks += first_row_mark("csv", copy)
        if alone or len(copy) == len(launch.episodes):
            launch.episodes = merge(launch.episodes, copy, files.episodes, "episode")
    tester = files.first(layout.EVALUATION_TABLE)
    if alone and tester and (table := read_table(tester)) is not None:
        launch.evaluations = merge(launch.evaluations, from_table(table), tester, "evaluation")
    for log in events if alone else ():
        for tag in {f"{run.mode}_ep_reward", f"{run.mode}_reward"}.intersection(log.tags):
            if _adds_to(launch.episodes, log, tag):
                copy = _from_events(log, tag, tag.replace("reward", "step"))
                launch.episodes = merge(launch.episodes, copy, log.files_of(tag)[0], "episode", finer=False)
        if (tag := f"{run.mode}_online_eval_reward") in log.tags and _adds_to(launch.evaluations, log, tag):
            copy = _from_events(log, tag)
            launch.evaluations = merge(launch.evaluations, copy, log.files_of(tag)[0], "evaluation", finer=False)


def _adds_to(known: Series, log: EventLog, tag: str) -> bool:
    """Whether an event file has more rows than the other files, or times that they lack."""
    points = sum(launch.spans[tag].points for launch in log.launches if tag in launch.spans)
    return points > len(known) or "time" not in known.columns


def _from_events(log: EventLog, reward_tag: str, length_tag: str | None = None) -> Series:
    rewards = log.series(reward_tag).filter(~pl.col("superseded"))
    names = {"index": "step", "reward": "value", "epoch": "logged_at"}
    series = Series({name: rewards[column].to_numpy().astype(float) for name, column in names.items()})
    if length_tag is not None:
        lengths = log.series(length_tag).filter(~pl.col("superseded")).head(len(series))
        if lengths["step"].equals(rewards["step"].head(len(lengths))):
            unwritten = np.zeros(len(series) - len(lengths))
            series.columns |= measured_lengths(np.concatenate((lengths["value"].to_numpy(), unwritten)))
    return series


def _set_times(run: Run, claim: Claim, launch: Launch, events: list[EventLog]) -> Clock:
    opened = min((log.launches[0].started_at or np.inf for log in events if log.launches), default=np.inf)
    first = (layout.stamp_of(claim.name) or np.nan) if np.isnan(launch.first_time) else launch.first_time
    clock = Clock(claim.time_zone) if claim.time_zone else Clock.from_one_moment(first, opened)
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


def _status(run: Run, launch: Launch, general: dict[str, Any], files: _Files) -> str:
    budget = positive(general, "max_episode", f"{run.mode}_eps")
    index = launch.episodes["index"]
    played = max(len(index), index.max() + (index.min() == 0)) if len(index) else 0
    # res.csv is written once, at the end.
    if launch.finished or (budget and played >= budget) or ("res.csv" in files.named and len(index) and not budget):
        return "finished"
    return "stopped" if launch.begun else "unknown"


def _read_meta(run: Run, file: File | None) -> dict[str, Any]:
    """Keep model_meta.yaml as attributes, and return what it says of the best model."""
    document = read_yaml(file) if file and file.size else None
    parts = (
        {name: part for name, part in document.items() if isinstance(part, dict)} if isinstance(document, dict) else {}
    )
    for name, part in parts.items():
        for key, value in part.items():
            run.add_attribute("model_meta", f"{name}.{key}", value)
    return parts.get("OnlineTester", {})


def _blank_placeholders(episodes: Series) -> None:
    """An offline algorithm logs its whole training as one episode, with zeros where it played none."""
    if (unplayed := episodes["length"] == 0).any():
        episodes.columns |= {
            "no_reward": unplayed.astype(float),
            "length": np.where(unplayed, np.nan, episodes["length"]),
        }


def _add_learner_table(run: Run, files: _Files, events: list[EventLog]) -> None:
    """Store the learner's csv under the tags of its event file, where that is missing."""
    file = files.first(*layout.LEARNER_TABLES)
    if file is None or any("loss" in tag for log in events for tag in log.tags) or (table := read_table(file)) is None:
        return
    steps = table.integers("policy_step", "learner_step")
    for name in table.frame.columns[1:] if steps is not None else ():
        tag = f"{run.mode}_{name}"
        if not any(tag in log.tags for log in events):
            frame = pl.DataFrame({"step": steps, "value": table.numbers(name)})
            run.add_metrics(frame.drop_nulls("value"), tag=tag, step_unit="update")


def _classic_unit(tag: str) -> str | None:
    """Classic losses have a counter of their own."""
    return "episode" if _EPISODE_TAG.fullmatch(tag) else None


def _step_unit(tag: str) -> str:
    return _classic_unit(tag) or "update"
