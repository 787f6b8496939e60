"""Which files make a JoyRL run, and what the names of its folders say."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from runlake.transforms.formats.table import header_of
from runlake.transforms.formats.tfevents import event_files, is_event_file
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head

LOG, CONFIG, EPISODES, LEGACY_TABLE = "joyrl/log", "joyrl/config", "joyrl/episodes", "joyrl/legacy-table"
EPISODE_TABLES = ("res.csv", "interact.csv", "interactor.csv")
LEARNER_TABLES = ("policy.csv", "learner.csv")
EVALUATION_TABLE = "online_tester.csv"
META = "model_meta.yaml"
PARAMS = ("params.json", "params.txt")

_YAML = (".yaml", ".yml")
_TABLES = (*EPISODE_TABLES, *LEARNER_TABLES, EVALUATION_TABLE)
_LOG_LINE = re.compile(
    r"\d\d:\d\d:\d\d - (?:(?:SimpleLog|RayLog|Log_(?:Trainer|Interactor_\d+)) - INFO *: -"
    r"|[\w.]{1,80} - INFO *: - +(?:General Configs:|Hyperparameters:|n_states: \d|obs_space: |Episode: \d+/\d+, "
    r"|trajectories \d+ collected|Interactor \d+ finished episode))"
)
_STAMP = re.compile(r"\d{8}-\d{6}", re.ASCII)
_TASK = re.compile(r"(train|test|collect)_(?:(?:single|ray)_)?(.+?)_+\d{8}-\d{6}", re.IGNORECASE)
_VERSIONED = re.compile(r"(.+-v\d+)_(.+)")
_LEGACY_SERIES = {
    **{f"{word}ing_results.csv": word for word in ("train", "test")},
    **{
        name: "train" if word == "train" else "test"
        for word in ("train", "test", "eval")
        for name in (f"{word}_rewards.npy", f"rewards_{word}.npy")
    },
}
_LEGACY_COMPANION = re.compile(
    r"(?:\w*(?:ma|moving_average)_rewards\w*|(?:\w+_)?steps(?:_\w+)?)\.npy|params\.(?:json|txt)"
)
_LEGACY_HOLDERS = ("outputs", "results", "result")
_NO_WEIGHTS = (".yaml", ".txt", ".md", ".json", ".png", ".csv")
_PART_LOG = re.compile(r"log.*\.txt", re.DOTALL)
_IDLE_LOG = re.compile(r"log_(?:collector|learner|moduler|policymgr|recorder).*")
"""The logs of parts that write no episode, evaluation or setting."""


class FolderNames(NamedTuple):
    """What a run's folder names say."""

    mode: str | None = None
    environment: str | None = None
    algorithm: str | None = None


@dataclass
class TaskFiles:
    """A claim's files by what they hold."""

    logs: list[File] = field(default_factory=list)
    events: dict[str, list[File]] = field(default_factory=dict)
    """By their folder."""
    config: File | None = None
    meta: File | None = None
    episodes: File | None = None
    evaluations: File | None = None
    learner: File | None = None


def recognise(head: Head) -> str | None:
    text = head.text.replace("\N{NO-BREAK SPACE}", " ")
    if " - INFO" in text and _LOG_LINE.search(text):
        return LOG
    if "general_cfg:" in text and "algo_cfg:" in text:
        return CONFIG
    by_name = head.name == "res.csv" or head.name in _LEGACY_SERIES
    if by_name or "interact" in text[:1000].lower():
        header = header_of(text)
        if header in (["interact_step", "reward", "step"], ["interactor_step", "reward", "step"]):
            return EPISODES
        # A user's own table may have these columns too, and mean something else by `steps`.
        if by_name and (
            header[:2] == ["episodes", "rewards"] or header == ["rewards"] or text.split()[:1] == ["rewards"]
        ):
            return EPISODES if head.name == "res.csv" else LEGACY_TABLE
    return None


def task_files(folder: Folder) -> list[File]:
    """Return the files of the run that this folder is, in the layouts that have a log. Empty if it is none."""
    holders = folder.folders.keys() & {"logs", "results", "tb_logs", "trainer"}
    if not holders and "config.yaml" not in folder.files:
        return []
    results = folder.folders.get("results", folder)
    tables = [results.files[name] for name in _TABLES if name in results.files]
    config = _config_of(folder)
    logs = _logs(folder)
    tb_logs = folder.folders.get("tb_logs")
    events = [file for part in (tb_logs, *tb_logs.folders.values()) for file in event_files(part)] if tb_logs else []
    if not _TASK.search(folder.name):
        has_results = any(file.kind == LOG for file in logs) or any(file.kind == EPISODES for file in tables)
        # A project's own config.yaml has the same sections, so it makes no run without results beside it.
        if not has_results and not (events and config and config.kind == CONFIG):
            return []
        if config and config.size and config.kind != CONFIG:
            config = None
    files = [*([config] if config else []), *logs, *tables, *events]
    models = folder.folders.get("models")
    return files and [*files, *weights(folder), *([models.files[META]] if models and META in models.files else [])]


def _config_of(folder: Folder) -> File | None:
    """Return config.yaml, or else the one file with its sections: some tasks name it after the algorithm."""
    if named := folder.files.get("config.yaml"):
        return named
    renamed = [file for name, file in folder.files.items() if name.endswith(_YAML) and file.kind == CONFIG]
    return renamed[0] if len(renamed) == 1 else None


def sort_task_files(claim: Claim) -> TaskFiles:
    if claim.lone:
        return TaskFiles(episodes=claim.files[0]) if claim.files[0].kind == EPISODES else TaskFiles(logs=claim.files)
    models = set(weights(claim.folder))
    named = {file.name.lower(): file for file in claim.files if file not in models}

    def first(*names: str) -> File | None:
        return next((named[name] for name in names if name in named), None)

    files = TaskFiles(
        config=_config_of(claim.folder),
        meta=first(META),
        episodes=first(*EPISODE_TABLES),
        evaluations=first(EVALUATION_TABLE),
        learner=first(*LEARNER_TABLES),
    )
    for file in sorted(claim.files, key=lambda file: file.location):
        name = file.name.lower()
        if is_event_file(file):
            files.events.setdefault(file.location.rpartition("/")[0], []).append(file)
        elif file not in models and not name.endswith((".csv", *_YAML)) and not _IDLE_LOG.fullmatch(name):
            files.logs.append(file)
    return files


def legacy_files(folder: Folder) -> list[File]:
    """Return the files of the run that this folder is, in the layouts from before there was a log."""
    stamped = _STAMP.search(folder.name)
    results = folder.folders.get("results", folder) if stamped or weights(folder) else folder
    if results.files.keys().isdisjoint(_LEGACY_SERIES):
        results = folder
    series = [results.files[name] for name in _LEGACY_SERIES if name in results.files]
    if not series:
        return []
    companions = [file for name, file in results.files.items() if _LEGACY_COMPANION.fullmatch(name)]
    # Other programs use these names too, so one of them alone is not enough.
    arrays = any(file.name.lower().endswith(".npy") for file in series)
    in_place = stamped or results.name.lower() in _LEGACY_HOLDERS or any(f.name not in PARAMS for f in companions)
    if (arrays and in_place) or any(file.kind == LEGACY_TABLE or (stamped and not file.size) for file in series):
        return [*series, *companions, *weights(folder)]
    return []


def lone_files(folder: Folder) -> list[File]:
    return [
        file
        for name, file in folder.files.items()
        if (len(folder.files) == 1 and name in _LEGACY_SERIES and name.endswith(".npy") and "eval" not in name)
        or (not is_event_file(file) and file.kind in (LOG, EPISODES))
    ]


def legacy_series(file: File) -> str | None:
    """Return the phase whose rewards a file of the old layouts holds."""
    return _LEGACY_SERIES.get(file.name.lower())


def weights(folder: Folder) -> list[File]:
    """Return the saved models: those in models/, and those beside it whose path lost its separator."""
    files = list(folder.folders["models"].files.values()) if "models" in folder.folders else []
    files += [file for name, file in folder.files.items() if name.startswith("models") and not name.endswith(".py")]
    return [file for file in files if not file.name.startswith(".") and not file.name.lower().endswith(_NO_WEIGHTS)]


def stamp_of(name: str) -> float | None:
    """Return the local time in a folder's name, as seconds since 1970."""
    if found := _STAMP.search(name):
        with suppress(ValueError):
            return datetime.fromisoformat(found[0]).replace(tzinfo=UTC).timestamp()
    return None


def task_names(name: str) -> FolderNames:
    """Read `<Mode>_<environment>_<algorithm>_<time>`, in which both names may hold underscores."""
    task = _TASK.search(name)
    if not task:
        return FolderNames()
    versioned = _VERSIONED.fullmatch(task[2])
    words = [word for word in (versioned[2] if versioned else task[2]).split("_") if word not in ("", "mp", "ray")]
    if versioned:
        return FolderNames(task[1].lower(), versioned[1], "_".join(words) or None)
    for at in range(len(words)):
        if algorithm := known_algorithm("".join(words[at:])):
            return FolderNames(task[1].lower(), environment_name("_".join(words[:at])), algorithm)
    return FolderNames(task[1].lower())


def legacy_names(location: str) -> FolderNames:
    """Read `<algorithm>/<outputs|results|result>/[<environment>/]<time>`."""
    *above, name = location.split("/")
    if name.lower() in _LEGACY_HOLDERS:
        if above and _STAMP.search(above[-1]):
            return legacy_names("/".join(above))
        return FolderNames(algorithm=known_algorithm(above[-1]) if above else None)
    for depth in (1, 2):
        if len(above) > depth and above[-depth].lower() in _LEGACY_HOLDERS and _STAMP.search(name):
            return FolderNames(None, above[-1] if depth == 2 else None, known_algorithm(above[-depth - 1]))
    return FolderNames()


def environment_name(*names: object) -> str | None:
    """Return the first name of an environment. `gym` is a family of them."""
    return next((name for name in names if isinstance(name, str) and name.lower() not in ("", "gym")), None)


def _logs(folder: Folder) -> list[File]:
    logs = folder.folders.get("logs", folder)
    if any(logs.file(path) for path in ("trainer/log_trainer.txt", "interactor/log_interactor_0.txt")) or (
        logs is not folder and _TASK.search(folder.name)
    ):
        parts = [file for file in logs.walk() if _PART_LOG.fullmatch(file.name.lower())]
        if parts:
            return parts
    if logs is folder and "config.yaml" not in folder.files:
        return []
    found = [file for name, file in logs.files.items() if name in ("log.txt", "log{}.txt") or file.kind == LOG]
    # Several logs in a folder of any name are several runs.
    if len(found) == 1 and (found[0].name.lower().startswith("log") or _TASK.search(folder.name)):
        return found
    return []
