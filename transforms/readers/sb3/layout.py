"""Which files make one run.

SB3 has no layout of its own: users choose a folder for each kind of file. A run is a folder with monitor, progress,
evaluation or event files, with those of its subfolders whose names say that they are parts of it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from runlake.transforms.formats.tfevents import is_event_file, time_in_name
from runlake.transforms.kit import isaac_lab
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers.sb3 import kinds

# fmt: off
_EVALUATION_WORDS = frozenset({"eval", "evals", "evaluation", "evaluations", "test", "testing", "val", "validation"})
_TENSORBOARD_WORDS = frozenset({"tb", "tblog", "tblogs", "tensorboard", "tboard", "board"})
_PART_WORDS = _EVALUATION_WORDS | _TENSORBOARD_WORDS | {
    "train", "training", "monitor", "monitors", "monitoring", "log", "logs", "logger", "dir", "env", "envs", "csv",
    "results", "checkpoint", "checkpoints", "ckpt", "ckpts", "model", "models", "best", "final", "saved", "sb3",
}
_ZOO_CLASSES = {
    "a2c": "a2c", "ars": "ars", "crossq": "crossq", "ddpg": "ddpg", "dqn": "dqn", "ppo": "ppo", "qrdqn": "qrdqn",
    "ppo_lstm": "recurrentppo", "sac": "sac", "td3": "td3", "tqc": "tqc", "trpo": "trpo",
}
"""RL Zoo's folder for each algorithm, and the class name that TensorBoard's folder starts with."""
# fmt: on
_ZOO_FILES = ("args.yml", "config.yml", "command.txt")
_ZOO_CLASS = re.compile("|".join(_ZOO_CLASSES))
_ZOO_ARGUMENTS = re.compile(r"args\.yml")
_WORKER_FOLDER = re.compile(r"(env|rank|worker)[-_]?\d+")
_PART_NAME = re.compile(rf"[\W_]*+(?:(?:{'|'.join(sorted(_PART_WORDS))})(?:[\W_]++|\Z))+")
"""Of one or more words, all of which name a part."""
_PART_OR_WORKER = re.compile(f"{_PART_NAME.pattern}|{_WORKER_FOLDER.pattern}")
_NUMBERED = re.compile(r"(.+)_(\d+)")
_LONE = (*kinds.MONITORS, *kinds.PROGRESSES, kinds.EVALUATIONS, kinds.EVENTS)
_NO_SCALARS_BYTES = 100


@dataclass(slots=True)
class _RunFiles:
    files: list[File] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    """The kinds of which a run has one set. A subfolder that has a second set is another run."""
    event_folders: list[list[File]] = field(default_factory=list)
    """The event files of each folder that has some."""


def find_claims(folder: Folder) -> Iterator[Claim]:
    yield from _zoo_runs_with_events(folder)
    if claim := _claim_of(folder):
        yield claim
    taken = set(claim.files) if claim else ()
    for file in list(folder.files.values()):
        if file not in taken and not is_event_file(file) and kinds.lone_kind(file) in _LONE:
            yield Claim(file.location, [file])


def is_evaluation_name(name: str) -> bool:
    """Whether a monitor file is named as one of evaluation episodes."""
    return not _EVALUATION_WORDS.isdisjoint(_words(name)) and not any(word.startswith("train") for word in _words(name))


def is_evaluation_folder(name: str) -> bool:
    return _is_part(name) and is_evaluation_name(name)


def algorithm_of_event_folder(name: str) -> str | None:
    """Return the algorithm of a folder that is named as SB3 names those of its event files: `PPO_1`."""
    found = _NUMBERED.fullmatch(name)
    return known_algorithm(found[1]) if found else None


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.lower()))


def _is_part(name: str) -> bool:
    return _PART_NAME.fullmatch(name.lower()) is not None


def _claim_of(folder: Folder, event_folder: Folder | None = None) -> Claim | None:
    found = _own_files(folder)
    if "params.json" in folder.files and not any(file.size for file in found.files):
        return None  # An empty progress.csv of Ray Tune.
    own_events = found.event_folders[0] if found.event_folders else []
    settings = _zoo_settings(folder)
    params = _isaac_params(folder)
    found.files += params
    is_run_alone = bool(found.results or settings or (own_events and _are_own_events(folder, own_events)))
    if params and not is_run_alone:
        is_run_alone = any(algorithm_of_event_folder(child.name) for child in folder.folders.values())
    # A folder with no results of its own is a run only if at least two subfolders are parts of one.
    if not is_run_alone and sum(map(_holds_only_a_part, _named_as_parts(folder))) < 2:
        return None
    if settings:
        found.files += [settings.files[name] for name in _ZOO_FILES if name in settings.files]
        if settings is not folder:
            _add_events_below(settings, found)
    _add_parts(folder, found)
    if not (is_run_alone or found.results):
        return None
    if event_folder:
        found.event_folders += _own_files(event_folder).event_folders
    # Each training overwrites the other files, so they belong with the last event folder. Earlier ones are runs too.
    events = own_events or max(found.event_folders, key=_age_order, default=[])
    return Claim(folder.location, [*found.files, *events])


def _own_files(folder: Folder, evaluation: bool = False) -> _RunFiles:
    found = _RunFiles()
    events = []
    for file in folder.files.values():
        kind = kinds.named_kind(file)
        if kind == kinds.EVENTS:
            events.append(file)
        elif kind is not None or (file.name.isdigit() and folder.name == "checkpoints"):
            found.files.append(file)
            if kind in kinds.MONITORS:
                found.results.add("test" if evaluation or is_evaluation_name(file.name) else "train")
            elif kind not in (kinds.MODEL, None):
                found.results.add(kinds.PROGRESS if kind in kinds.PROGRESSES else kind)
    if events and all(file.kind is None or file.kind.startswith(("sb3/", "tensorboard/")) for file in events):
        found.event_folders.append(events)
    return found


def _are_own_events(folder: Folder, events: list[File]) -> bool:
    if any(file.kind == kinds.EVENTS for file in events):
        return True
    return all(file.size < _NO_SCALARS_BYTES for file in events) and algorithm_of_event_folder(folder.name) is not None


def _age_order(events: list[File]) -> tuple[int, int, str]:
    location = events[0].location.rpartition("/")[0]
    return max(time_in_name(file) or 0 for file in events), len(location), location


def _zoo_settings(folder: Folder) -> Folder | None:
    """Return the folder that has RL Zoo's arguments: one named after the environment or, in a hub upload, this one."""
    below = [child for child in folder.folders_that_may_have(_ZOO_ARGUMENTS) if "args.yml" in child.files]
    if len(below) == 1:
        child = below[0]
        named = folder.name.startswith(f"{child.name}_") and "config.yml" in child.files
        if not _own_files(child).files and (named or child.files["args.yml"].kind == kinds.ZOO_ARGUMENTS):
            return child
    arguments = folder.files.get("args.yml")
    return folder if arguments and arguments.kind == kinds.ZOO_ARGUMENTS else None


def _isaac_params(folder: Folder) -> list[File]:
    agent = folder.file(isaac_lab.AGENT.path) if "params" in folder.folders else None
    if agent is None or agent.kind != kinds.ISAAC_AGENT:
        return []
    return list(filter(None, (agent, folder.file(isaac_lab.ENVIRONMENT.path))))


def _named_as_parts(folder: Folder) -> list[Folder]:
    return [child for child in folder.folders.values() if _PART_OR_WORKER.fullmatch(child.name.lower())]


def _holds_only_a_part(folder: Folder) -> bool:
    """Whether the folder is named as a part of a run, and is not a project's `models` or `test` package.

    An empty one counts: trainings make their folders first, and the run's place should not change as they fill.
    """
    if _WORKER_FOLDER.fullmatch(folder.name):
        return _own_files(folder).results == {"train"}
    if not _is_part(folder.name):
        return False
    found = _own_files(folder)
    if found.files or found.event_folders or not (folder.files or folder.folders):
        return True
    return any(algorithm_of_event_folder(child.name) for child in folder.folders.values())


def _add_parts(folder: Folder, found: _RunFiles, evaluation: bool = False) -> None:
    """Add the files of subfolders such as `eval`, `checkpoints`, `env_0` and `PPO_1`."""
    has_workers = "train" not in found.results
    # A folder such as `test` that has a whole run should be the one that is left out, so it is tried last.
    for child in sorted(folder.folders.values(), key=lambda child: (is_evaluation_folder(child.name), child.name)):
        if _is_part(child.name):
            below = evaluation or is_evaluation_folder(child.name)
            part = _own_files(child, below)
            if (part.results - {"test"}) & found.results or (below and kinds.PROGRESS in part.results):
                continue  # It is another run.
            found.files += part.files
            found.results |= part.results
            found.event_folders += [] if below else part.event_folders
            if _TENSORBOARD_WORDS.isdisjoint(_words(child.name)):
                _add_parts(child, found, below)
            else:
                _add_events_below(child, found)
        elif _WORKER_FOLDER.fullmatch(child.name) and has_workers:
            part = _own_files(child, evaluation)
            if part.results in ({"train"}, {"test"}) and not part.event_folders:
                found.files += part.files
                found.results |= part.results
        elif _NUMBERED.fullmatch(child.name):
            _add_events(child, found)


def _add_events(folder: Folder, found: _RunFiles) -> None:
    if folder.files and all(is_event_file(file) or file.name.startswith(".") for file in folder.files.values()):
        found.event_folders += [
            events for events in _own_files(folder).event_folders if _are_own_events(folder, events)
        ]


def _add_events_below(folder: Folder, found: _RunFiles) -> None:
    for child in folder.folders.values():
        _add_events(child, found)
        _add_events_below(child, found)


def _zoo_runs_with_events(folder: Folder) -> Iterator[Claim]:
    """Join `<logs>/<algo>/<env>_<n>` to `<tensorboard>/<env>/<ALGO>_<n>`, which RL Zoo keeps in a tree of its own.

    The two trees count on their own, so they are joined only while they have counted alike. The times are compared
    when the files are read.
    """
    likely = [folder, *folder.folders_that_may_have(_ZOO_CLASS)]
    logs = [place for place in likely if place.folders.keys() & _ZOO_CLASSES]
    if len(logs) != 1:
        return
    places = [folder, *folder.folders.values()]
    for algorithm in sorted(_ZOO_CLASSES.keys() & logs[0].folders.keys(), key=_ZOO_CLASSES.__getitem__):
        for environment, numbered in sorted(_numbered_children(logs[0].folders[algorithm]).items()):
            runs = {number: run for number, run in numbered.items() if environment in run.folders}
            trees = [place.folders[environment] for place in places if environment in place.folders]
            if not runs or len(trees) != 1:
                continue
            event_folders = _numbered_children(trees[0]).get(_ZOO_CLASSES[algorithm], {})
            # The latest run may not have made its event folder yet.
            if event_folders.keys() ^ runs.keys() <= {max(runs)}:
                yield from filter(None, (_claim_of(runs[number], events) for number, events in event_folders.items()))


def _numbered_children(folder: Folder) -> dict[str, dict[int, Folder]]:
    """Return the subfolders that are named `<name>_<n>`, by name and n."""
    children: dict[str, dict[int, Folder]] = {}
    for name, child in folder.folders.items():
        if found := _NUMBERED.fullmatch(name):
            children.setdefault(found[1], {})[int(found[2])] = child
    return children
