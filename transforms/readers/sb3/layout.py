"""Which files make one run.

SB3 has no layout of its own: users choose a folder for each kind of file. A run is a folder with monitor, progress,
evaluation or event files, with those of its subfolders whose names say that they are parts of it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from runlake.transforms.formats.tfevents import is_event_file, time_in_name
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers.sb3 import kinds

# fmt: off
_EVALUATION_WORDS = frozenset({"eval", "evals", "evaluation", "evaluations", "test", "testing", "val", "validation"})
_BOARD_WORDS = frozenset({"tb", "tblog", "tblogs", "tensorboard", "tboard", "board"})
_PART_WORDS = _EVALUATION_WORDS | _BOARD_WORDS | {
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
_WORKER_FOLDER = re.compile(r"(env|rank|worker)[-_]?\d+")
_COUNTED = re.compile(r"(.+)_(\d+)")
_LONE = (*kinds.MONITORS, *kinds.PROGRESSES, kinds.EVALUATIONS, kinds.EVENTS)
_NO_SCALARS_BYTES = 100


@dataclass(slots=True)
class _Found:
    files: list[File] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    """The kinds of which a run has one set. A subfolder that has a second set is another run."""
    boards: list[list[File]] = field(default_factory=list)
    """The event files of each folder that has some."""


def find_claims(folder: Folder) -> Iterator[Claim]:
    yield from _zoo_runs_with_boards(folder)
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


def algorithm_of_board(name: str) -> str | None:
    """Return the algorithm of a folder that is named as SB3 names those of its event files: `PPO_1`."""
    found = _COUNTED.fullmatch(name)
    return known_algorithm(found[1]) if found else None


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.lower()))


def _is_part(name: str) -> bool:
    return _PART_WORDS.issuperset(_words(name)) and bool(_words(name))


def _claim_of(folder: Folder, board: Folder | None = None) -> Claim | None:
    found = _own_files(folder)
    if "params.json" in folder.files and not any(file.size for file in found.files):
        return None  # An empty progress.csv of Ray Tune.
    own_board = found.boards[0] if found.boards else []
    settings = _zoo_settings(folder)
    anchored = bool(found.results or settings or (own_board and _is_own_board(folder, own_board)))
    if not anchored and sum(_holds_only_a_part(child) for child in folder.folders.values()) < 2:
        return None
    if settings:
        found.files += [settings.files[name] for name in _ZOO_FILES if name in settings.files]
        if settings is not folder:
            _add_boards_below(settings, found)
    _add_parts(folder, found)
    if not (anchored or found.results):
        return None
    if board:
        found.boards += _own_files(board).boards
    # Each training overwrites the other files, so they belong with the last event folder. Earlier ones are runs too.
    events = own_board or max(found.boards, key=_board_order, default=[])
    return Claim(folder.location, [*found.files, *events])


def _own_files(folder: Folder, evaluation: bool = False) -> _Found:
    found = _Found()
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
        found.boards.append(events)
    return found


def _is_own_board(folder: Folder, events: list[File]) -> bool:
    if any(file.kind == kinds.EVENTS for file in events):
        return True
    return all(file.size < _NO_SCALARS_BYTES for file in events) and algorithm_of_board(folder.name) is not None


def _board_order(events: list[File]) -> tuple[int, int, str]:
    location = events[0].location.rpartition("/")[0]
    return max(time_in_name(file) or 0 for file in events), len(location), location


def _zoo_settings(folder: Folder) -> Folder | None:
    """Return the folder that has RL Zoo's arguments: one named after the environment or, in a hub upload, this one."""
    below = [child for child in folder.folders.values() if "args.yml" in child.files]
    if len(below) == 1:
        child = below[0]
        named = folder.name.startswith(f"{child.name}_") and "config.yml" in child.files
        if not _own_files(child).files and (named or child.files["args.yml"].kind == kinds.ZOO_ARGUMENTS):
            return child
    arguments = folder.files.get("args.yml")
    return folder if arguments and arguments.kind == kinds.ZOO_ARGUMENTS else None


def _holds_only_a_part(folder: Folder) -> bool:
    """Whether the folder is named as a part of a run, and is not a project's `models` or `test` package.

    An empty one counts: trainings make their folders first, and the run's place should not change as they fill.
    """
    if _WORKER_FOLDER.fullmatch(folder.name):
        return _own_files(folder).results == {"train"}
    if not _is_part(folder.name):
        return False
    found = _own_files(folder)
    if found.files or found.boards or not (folder.files or folder.folders):
        return True
    return any(algorithm_of_board(child.name) for child in folder.folders.values())


def _add_parts(folder: Folder, found: _Found, evaluation: bool = False) -> None:
    has_workers = "train" not in found.results
    # A folder such as `test` that has a whole run should be the one that is left out, so it is tried last.
    for child in sorted(folder.folders.values(), key=lambda child: (is_evaluation_folder(child.name), child.name)):
        if _is_part(child.name):
            below = evaluation or is_evaluation_folder(child.name)
            part = _own_files(child, below)
            is_run = "train" in part.results and "train" in found.results
            if is_run or (part.results - {"test"}) & found.results or (below and kinds.PROGRESS in part.results):
                continue
            found.files += part.files
            found.results |= part.results
            found.boards += [] if below else part.boards
            if _BOARD_WORDS.isdisjoint(_words(child.name)):
                _add_parts(child, found, below)
            else:
                _add_boards_below(child, found)
        elif _WORKER_FOLDER.fullmatch(child.name) and has_workers:
            part = _own_files(child, evaluation)
            if part.results in ({"train"}, {"test"}) and not part.boards:
                found.files += part.files
                found.results |= part.results
        elif _COUNTED.fullmatch(child.name):
            _add_board(child, found)


def _add_board(folder: Folder, found: _Found) -> None:
    if folder.files and all(is_event_file(file) or file.name.startswith(".") for file in folder.files.values()):
        found.boards += [events for events in _own_files(folder).boards if _is_own_board(folder, events)]


def _add_boards_below(folder: Folder, found: _Found) -> None:
    for child in folder.folders.values():
        _add_board(child, found)
        _add_boards_below(child, found)


def _zoo_runs_with_boards(folder: Folder) -> Iterator[Claim]:
    """Join `<logs>/<algo>/<env>_<n>` to `<tensorboard>/<env>/<ALGO>_<n>`, which RL Zoo keeps in a tree of its own.

    The two trees count on their own, so they are joined only while they have counted alike. The times are compared
    when the files are read.
    """
    if not folder.folders:
        return
    places = [folder, *(child for child in folder.folders.values() if child.folders)]
    logs = [place for place in places if any(name in place.folders for name in _ZOO_CLASSES)]
    if len(logs) != 1:
        return
    runs: dict[tuple[str, str], dict[int, Folder]] = {}
    for algorithm in _ZOO_CLASSES.keys() & logs[0].folders.keys():
        for name, run in logs[0].folders[algorithm].folders.items():
            if (counted := _COUNTED.fullmatch(name)) and counted[1] in run.folders:
                runs.setdefault((_ZOO_CLASSES[algorithm], counted[1]), {})[int(counted[2])] = run
    for (prefix, environment), by_count in sorted(runs.items()):
        trees = [place.folders[environment] for place in places if environment in place.folders]
        boards = {
            int(counted[2]): board
            for name, board in (trees[0].folders.items() if len(trees) == 1 else ())
            if (counted := _COUNTED.fullmatch(name)) and counted[1] == prefix
        }
        if boards.keys() ^ by_count.keys() <= {max(by_count)}:
            yield from filter(None, (_claim_of(by_count[count], board) for count, board in boards.items()))
