"""OpenAI Spinning Up: progress.txt, with a row of means for each epoch, and config.json."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

import polars as pl

from runlake.transforms.kit.folder_reader import FactKeys, FolderReader, SettingsFile
from runlake.transforms.kit.logs import TableFile
from runlake.transforms.kit.name_parts import read_name
from runlake.transforms.kit.settings import setting_count, setting_name, whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head
from runlake.transforms.model.run import Run

_CONFIG = "spinningup/config"
_SEEDED = re.compile(r"(?:\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d-)?(.+)_s(\d{1,18})", re.ASCII)


class SpinningUpReader(FolderReader[TableLog]):
    name = "spinningup"
    looks_for = "progress.txt"
    log = TableFile(
        "progress.txt",
        step=["TotalEnvInteracts", "TotalEnvSteps", "Epoch"],
        signatures=[
            ("TotalEnvInteracts", "Epoch"),
            *product(("AverageEpRet", "AverageTestEpRet"), ("TotalEnvInteracts", "Epoch")),
        ],
        steps_repeat=False,
        elapsed="Time",
        # A relaunch overwrites the file. Its first epoch may repeat to the digit, but not the time that it took.
        fingerprint=["AverageEpRet", "AverageTestEpRet", "Time"],
    )
    tags = Tags(
        step_units={".*": "env_step"},
        mean_reward=["AverageEpRet", "EpRet"],
        evaluations=[Evaluations("AverageTestEpRet", "StdTestEpRet", episode_count_setting="num_test_episodes")],
    )
    settings_files = (SettingsFile("config.json"),)
    incidental = r"logger_kwargs(\..*)?|env_fn|save_freq|use_cuda|use_gpu"
    facts = FactKeys(seed=["seed"])
    # A save with no epoch in its name is overwritten, so its step is unknown.
    checkpoints = r"(?:pyt_save|tf1_save|simple_save)(\d{0,9})/(?:(?:.*/)?model(\d{0,9})\.pt|.*)"
    checkpoint_unit = "epoch"

    def recognise(self, head: Head) -> str | None:
        is_config = '"logger_kwargs"' in head.opening or "epochlogger object" in head.opening
        return super().recognise(head) or (_CONFIG if is_config else None)

    def log_files(self, folder: Folder) -> list[File]:
        """Its own config.json vouches for any progress.txt, and for one renamed log. So does a new run's name."""
        progress, config = folder.file("progress.txt"), folder.file("config.json")
        configured = config is not None and config.kind == _CONFIG
        if progress is None:
            renamed = [file for file in folder.files.values() if configured and file.kind == self.log_kind]
            return renamed if len(renamed) == 1 else []
        just_begun = not progress.size and _SEEDED.fullmatch(folder.name)
        return [progress] if progress.kind == self.log_kind or configured or just_begun else []

    def settings_of(self, claim: Claim, log: TableLog) -> dict[Any, Any]:
        # `logger` is the state of the logger object, under keys that hold its address and its file's path.
        return {key: value for key, value in super().settings_of(claim, log).items() if key != "logger"}

    def tags_of(self, run: Run, log: TableLog) -> Tags:
        return replace(self.tags, step_units={".*": "epoch"}) if _counts_epochs(log) else self.tags

    def complete(self, run: Run, log: TableLog, claim: Claim) -> None:
        _name_training(run)
        run.episode_cap = setting_count(run, "max_ep_len") or None
        epochs, per_epoch = setting_count(run, "epochs"), setting_count(run, "steps_per_epoch")
        run.step_budget = whole_number(epochs * per_epoch) if epochs and per_epoch else None
        if log.step_column is None:
            return
        if not log.find(*self.tags.rewards):
            message = "has no AverageEpRet column; name one as reward_tag in runlake.toml"
            log.file.report("no_reward", message, severity="warning")
        run.status = _status(run, log)
        if (tag := log.find("Epoch")) and any(checkpoint.step is not None for checkpoint in run.checkpoints):
            steps_at = dict(log.series(tag).filter(~pl.col("superseded")).select("value", "step").drop_nulls().rows())
            for checkpoint in run.checkpoints:
                checkpoint.env_step = steps_at.get(checkpoint.step)


def _counts_epochs(log: TableLog) -> bool:
    return (log.step_column or "").lower() == "epoch"


def _name_training(run: Run) -> None:
    # Spinning Up saves neither name, but forks often do.
    run.algorithm = setting_name(run, "algo", "algorithm")
    run.environment = setting_name(run, "env_name", "env_id", "env")
    seeded = _SEEDED.fullmatch(run.name)
    run.experiment = setting_name(run, "exp_name") or (seeded[1] if seeded else None)
    run.infer("seed", int(seeded[2]) if seeded else None)
    named = read_name(run.experiment or "")  # the folder may have been renamed since
    for column, found in (("algorithm", named.algorithms), ("environment", named.environments)):
        run.infer(column, found[0] if len(found) == 1 else None)


def _status(run: Run, log: TableLog) -> str:
    if status_from(run.total_steps, run.step_budget) == "finished":
        return "finished"
    epochs = log.rows["step"] if _counts_epochs(log) else log.columns.get(log.find("Epoch") or "")
    if epochs is None:
        return "unknown"
    # On-policy algorithms count epochs from 0. The others count from 1, and before 2020 never logged the last one.
    one_short_is_all = epochs[0] == 0 or "num_test_episodes" not in run.settings
    return status_from(log.extent(epochs)[1], setting_count(run, "epochs"), unlogged=one_short_is_all)


READER = SpinningUpReader()
