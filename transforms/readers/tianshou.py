"""Tianshou: the event file of its TensorboardLogger, in a folder of the user's choice. Every reward is a mean."""

import re
from dataclasses import replace
from typing import Any

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader
from runlake.transforms.kit.logs import EventFiles
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import setting_count, whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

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
_EXAMPLE_FOLDERS = re.compile(r"/([^/]+-v\d+)/([^/]+)(?:/(\d{1,18})/\d{6}-\d{6})?$", re.ASCII)
"""`<task>/<algorithm>`, with or without `/<seed>/<time>`, as in Tianshou's examples."""


class TianshouReader(FolderReader[EventLog]):
    name = "tianshou"
    looks_for = "event files of its TensorboardLogger"
    log = EventFiles(_SIGNATURES)
    tags = Tags(
        step_units={
            r"(training|train|test)(/.*)?|save/(.*/)?env_step": "env_step",
            r"update(/.*)?|save/(.*/)?gradient_step": "update",
            r"info(/.*)?|save/(.*/)?epoch": "epoch",
        },
        mean_reward=["training/returns_stat/mean", "train/returns_stat/mean", "train/reward", "train/rew"],
        evaluations=[
            Evaluations("test/returns_stat/mean", "test/returns_stat/std", "test/n_collected_episodes"),
            Evaluations("test/reward", "test/reward_std", "test/n_collected_episodes"),
            Evaluations("test/rew", "test/rew_std", "test/n_collected_episodes"),
        ],
    )
    incidental = "logger|resume_id|resume_path|wandb_project|save_interval|save_buffer_name"
    facts = FactKeys(algorithm=["algo_name"], environment=["task"], seed=["seed"])
    checkpoints = r"[^/]*\.pth?"

    def settings_of(self, claim: Claim, log: EventLog) -> dict[Any, Any]:
        """Tianshou logs no settings, but its example scripts log their arguments as text."""
        arguments = printed_value(log.texts.get("args/text_summary", ""))
        return arguments if isinstance(arguments, dict) else {}

    def tags_of(self, run: Run, log: EventLog) -> Tags:
        units = {pattern: unit for pattern, unit in self.tags.step_units.items() if unit != "env_step"}
        return replace(self.tags, step_units=units) if _is_offline(log) else self.tags

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        epochs, steps = setting_count(run, "epoch"), setting_count(run, "step_per_epoch", "epoch_num_steps")
        if epochs and steps and not _is_offline(log):
            run.step_budget = whole_number(epochs * steps)
            run.status = status_from(run.total_steps, run.step_budget)

        named = _EXAMPLE_FOLDERS.search(claim.location)
        run.experiment = named[2] if named else claim.name
        run.infer("algorithm", known_algorithm(run.experiment))
        if named:
            run.infer("environment", named[1])
            run.infer("seed", int(named[3]) if named[3] else None)


def _is_offline(log: EventLog) -> bool:
    """Offline training collects nothing, and logs the samples that it drew in place of environment steps."""
    return bool(log.max_step) and not any(tag.startswith(("train/", "training/")) for tag in log.tags)


READER = TianshouReader()
