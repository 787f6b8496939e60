"""Tianshou: the event file of its TensorboardLogger, in a folder of the user's choice. Every reward is a mean."""

import re
from collections.abc import Iterable

import polars as pl

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.formats.tfevents import looks_like_events
from runlake.transforms.kit import event_runs
from runlake.transforms.kit.event_runs import paired
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import setting_count, setting_text, whole_numbers
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run

KIND = "tianshou/events"

_SIGNATURES = (
    ("test/returns_stat/mean", "test/n_collected_episodes"),
    ("training/env_step", "training/n_collected_steps"),
    ("train/env_step", "train/n_collected_steps"),
    ("test/env_step", "test/reward", "test/reward_std", "test/length_std"),
    ("train/episode", "train/reward", "train/length", "update/loss"),
    ("test/rew", "test/rew_std", "test/len_std"),
    ("train/n/ep", "train/rew", "train/len"),
)
"""Sets of tags that one release or another always writes together. `train/reward` alone is anybody's."""
_TRAINING_REWARDS = ("training/returns_stat/mean", "train/returns_stat/mean", "train/reward", "train/rew")
_TEST_REWARDS = {
    "test/returns_stat/mean": "test/returns_stat/std",
    "test/reward": "test/reward_std",
    "test/rew": "test/rew_std",
}
"""Each tag of the mean, and that of its standard deviation."""
_TEST_EPISODES = "test/n_collected_episodes"
_SCOPE_UNITS = {"training": "env_step", "train": "env_step", "test": "env_step", "update": "update", "info": "epoch"}
_SAVE_UNITS = {"epoch": "epoch", "env_step": "env_step", "gradient_step": "update"}
_EXAMPLE_FOLDERS = re.compile(r"/([^/]+-v\d+)/([^/]+)(?:/(\d{1,18})/\d{6}-\d{6})?$", re.ASCII)
"""`<task>/<algorithm>`, with or without `/<seed>/<time>`, as in Tianshou's examples."""
_INCIDENTAL = frozenset({"logger", "resume_id", "resume_path", "wandb_project", "save_interval", "save_buffer_name"})


class TianshouReader(Reader):
    name = "tianshou"
    looks_for = "event files of its TensorboardLogger"

    def recognise(self, head: Head) -> str | None:
        if not looks_like_events(head.data):
            return None
        # A tag is stored after its length, which tells `test/rew` from the start of `test/reward`.
        found = any(all(bytes([len(tag)]) + tag.encode() in head.data for tag in tags) for tags in _SIGNATURES)
        return KIND if found else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return event_runs.claim_events(folder, KIND)

    def read(self, claim: Claim) -> Iterable[Run]:
        keep = [*_TEST_REWARDS, *_TEST_REWARDS.values(), _TEST_EPISODES]
        log = read_events(claim, event_runs.event_files(claim), keep=keep)
        run = event_runs.begin_run(claim, log)
        # Offline training collects nothing, and logs the samples that it drew in place of environment steps.
        collected = any(tag.startswith(("train/", "training/")) for tag in log.tags)
        online = collected or not log.max_step

        def unit(tag: str) -> str | None:
            scope = tag.partition("/")[0]
            found = _SAVE_UNITS.get(tag.rpartition("/")[2]) if scope == "save" else _SCOPE_UNITS.get(scope)
            return found if online or found != "env_step" else None

        log.add_to(run, step_unit=unit)
        run.reward_tag = next((tag for tag in _TRAINING_REWARDS if tag in log.tags), None)
        run.total_steps = event_runs.last_step(log, [tag for tag in log.tags if unit(tag) == "env_step"])
        _add_evaluations(run, log, unit("test/"))
        _add_arguments(run, log, online)
        _infer_from_folders(run, claim)
        return [run]


def _add_evaluations(run: Run, log: EventLog, unit: str | None) -> None:
    tag = next((tag for tag in _TEST_REWARDS if tag in log.tags), None)
    if tag is None:
        return
    points = log.series(tag)
    columns = {name: points[name] for name in ("step", "logged_at", "launch", "superseded")} | {
        "reward": points["value"],
        "reward_std": paired(points, log.series(_TEST_REWARDS[tag])),
        "elapsed_seconds": points["logged_at"] - (log.started_at or 0),
    }
    if _TEST_EPISODES in log.tags:
        columns["episode_count"] = whole_numbers(paired(points, log.series(_TEST_EPISODES)))
    run.add_evaluations(pl.DataFrame(columns), step_unit=unit)


def _add_arguments(run: Run, log: EventLog, online: bool) -> None:
    """Tianshou logs no settings, but its example scripts log their arguments as text."""
    arguments = printed_value(log.texts.get("args/text_summary", ""))
    if not isinstance(arguments, dict):
        return
    run.add_settings(arguments, incidental=_INCIDENTAL.__contains__)
    run.environment = setting_text(run, "task")
    run.algorithm = setting_text(run, "algo_name")
    run.seed = setting_count(run, "seed")
    epochs, steps = setting_count(run, "epoch"), setting_count(run, "step_per_epoch", "epoch_num_steps")
    if online and epochs and steps and epochs * steps < 2**63:
        run.step_budget = epochs * steps
        if run.total_steps is not None:
            run.status = "finished" if run.total_steps >= run.step_budget else "stopped"


def _infer_from_folders(run: Run, claim: Claim) -> None:
    named = _EXAMPLE_FOLDERS.search(claim.location)
    run.experiment = named[2] if named else claim.name
    run.infer("algorithm", known_algorithm(run.experiment))
    if named:
        run.infer("environment", named[1])
        run.infer("seed", int(named[3]) if named[3] else None)


READER = TianshouReader()
