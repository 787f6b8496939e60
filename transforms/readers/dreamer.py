"""DreamerV3 and dreamerv3-torch: `metrics.jsonl` in a folder of the user's choice. Steps are frames."""

import re
from pathlib import PurePosixPath

from runlake.transforms.formats.text import read_text
from runlake.transforms.kit.control_tasks import control_task
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader, SettingsFile
from runlake.transforms.kit.logs import JsonLines
from runlake.transforms.kit.settings import setting_count, setting_text, whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Episodes, Evaluations, Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import BulkFolder, Claim, Head
from runlake.transforms.model.run import Run

_SIGNATURES = (
    ("episode/score", "episode/length"),
    ("fps/policy", "fps/train"),
    ("train/model_loss_mean", "train/dyn_loss_mean"),
    ("dataset_size", "train_return", "train_episodes"),
    ("eval_return", "eval_length", "eval_episodes"),
)
_SCORE, _EVALUATION = "episode/score", "eval_episode/score"
_ITS_OWN_TAGS = ("fps/policy", "train/model_loss_mean", "train_episodes", "eval_episodes")
"""Later methods log their episodes as it does, but not these."""
_PERSONAL = re.compile(r"(.*\.)?(logdir|user|\w+_addr(ess)?)")


class _Lines(JsonLines):
    """`scores.jsonl` repeats the episodes of `metrics.jsonl`, so it is read only in its place."""

    def recognise(self, head: Head) -> bool:
        return super().recognise(head) or (head.name == "scores.jsonl" and f'"{_SCORE}"' in head.text)

    def files_in(self, folder: Folder) -> list[File]:
        files = filter(None, map(folder.files.get, (self.path, "scores.jsonl")))
        return [file for file in files if file.size][:1]


class DreamerReader(FolderReader[TableLog]):
    name = "dreamer"
    looks_for = "metrics.jsonl or scores.jsonl of DreamerV3 or dreamerv3-torch"
    log = _Lines("metrics.jsonl", step=["step"], signatures=_SIGNATURES)
    tags = Tags(
        step_units={".*": "env_step"},
        episodes=[Episodes(_SCORE, "episode/length"), Episodes("train_return", "train_length")],
        evaluations=[
            Evaluations(_EVALUATION),
            Evaluations("eval_return", episode_count="eval_episodes"),
            Evaluations("episode/eval_score"),
            Evaluations("eval_score"),
        ],
    )
    settings_files = (SettingsFile("config.yaml"),)
    incidental = r"(run\.)?script|replicas?|filter|errfile|ipv6|clock_port|(logger|jax|run\.usage)\..*|run\.\w+_every"
    facts = FactKeys(environment=["task"], seed=["seed"])
    checkpoints = r"ckpt/([^/]+)/(?:[^/]+\.pkl|done)|checkpoint\.(?:ckpt|pkl)|latest\.pt"
    other_files = r"scores\.jsonl|ckpt/latest|[^/]*tfevents[^/]*"  # event files repeat the lines too
    bulk_folders = (
        BulkFolder("replay|eval_replay|scope", beside=r"scores\.jsonl"),
        BulkFolder("train_eps|eval_eps", beside=r"metrics\.jsonl"),
    )

    def log_files(self, folder: Folder) -> list[File]:
        scores = folder.files.get("scores.jsonl")
        return self.log.files_in(folder) if scores and scores.kind == self.log_kind else super().log_files(folder)

    def read_log(self, claim: Claim, files: list[File]) -> TableLog:
        log = super().read_log(claim, files)
        _set_evaluations_apart(log)
        return log

    def complete(self, run: Run, log: TableLog, claim: Claim) -> None:
        run.may_continue_another = False
        run.settings = {key: setting for key, setting in run.settings.items() if not _PERSONAL.fullmatch(key)}
        if run.environment and "run.steps" in run.settings:
            run.algorithm = "DreamerV3"
            _count_frames(run, log, suite=run.environment.partition("_")[0])
        _judge_saves(run, claim.folder)
        if log.find(*_ITS_OWN_TAGS) or log.file.name.lower() == "scores.jsonl":
            run.infer("algorithm", "DreamerV3")
        if task := control_task(claim.name):
            run.infer("environment", f"dmc_{task}")
        # Any later script replaces config.yaml, so it alone does not make a test.
        trained = any(tag.startswith("train/") for tag in log.tags) or log.file.name.lower() == "scores.jsonl"
        if setting_text(run, "script", "run.script") == "eval_only" and not trained:
            run.mode = "test"


def _count_frames(run: Run, log: TableLog, suite: str) -> None:
    """The budget counts decisions. The settings list every suite, of which only the task's matters."""
    run.action_repeat = setting_count(run, f"env.{suite}.repeat") or 1
    run.step_budget = whole_number((setting_count(run, "run.steps") or 0) * run.action_repeat) or None
    # Lines are written on a timer and when episodes end, so the last can lie one gap before the end.
    gap = log.extent(log.rows["step"].diff())[1] if log.tags else None
    run.status = status_from(run.total_steps, run.step_budget, unlogged=gap or 0)
    for key, setting in run.settings.items():
        if key.startswith("env.") and key.count(".") > 1 and not key.startswith(f"env.{suite}."):
            run.settings[key] = setting._replace(incidental=True)


def _set_evaluations_apart(log: TableLog) -> None:
    """Recent `train_eval` scripts log an evaluation's last episode as they do a training's.

    Its line also has the round's `epstats`, which otherwise come only with the periodic `fps/policy`.
    """
    if not (log.find(_SCORE) and log.find("epstats/reward_rate")) or log.find(_EVALUATION):
        return
    if any(tag.startswith("parallel/") for tag in log.tags):
        return
    evaluated = log.column("epstats/reward_rate").is_not_null() & log.column(_SCORE).is_not_null()
    if log.find("fps/policy"):
        evaluated &= log.column("fps/policy").is_null()
    for tag in filter(None, map(log.find, (_SCORE, "episode/length"))) if evaluated.any() else ():
        values = log.column(tag)
        log.sparse.pop(tag, None)
        log.columns |= {tag: values.set(evaluated, None), f"eval_{tag}": values.set(~evaluated, None)}


def _judge_saves(run: Run, folder: Folder) -> None:
    """A save in `ckpt/` is whole once it has its marker. None has a step, so of several, `latest` names the last."""
    pointer = folder.file("ckpt/latest")
    latest = (read_text(pointer) or "").strip() if pointer else ""
    saves = []
    for save in run.checkpoints:
        place = PurePosixPath(save.path or "").parent
        if not place.name or (save.other_paths and folder.file(f"{place}/done")):
            save.is_final = place.name == latest and len(run.checkpoints) > 1
            saves.append(save)
    run.checkpoints = saves


READER = DreamerReader()
