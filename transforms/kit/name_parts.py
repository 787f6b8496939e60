"""What one file or folder name says: an algorithm, an environment, a seed, a time.

A guess is made only where the name's author would nearly always agree with it.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from runlake.transforms.kit.control_tasks import control_task
from runlake.transforms.kit.names import known_algorithm

_SEED = re.compile(
    r"(?:(?<![A-Za-z])(?i:(?:random[-_]?)?seed)|Seed)[-_= ]?(\d{1,18})(?!\.?\d)"
    r"|(?:(?<=[_ ])|(?<=-)(?!\w+-))[sS](\d{1,18})(?=[-_ ]|$)",
    re.ASCII,
)
_CLOCK = r"[0-2]\d[-_:.h]?[0-5]\d(?:[-_:.m]?[0-5]\d(?:\.\d+|s(?![a-z]))?)?"
_TIME = re.compile(
    r"(?<!\d)(?<!\d\.)(?:"
    rf"20\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?:[-_ T]{{0,2}}{_CLOCK})?"
    rf"|[0-3]\d([-_.])[0-3]\d\2(?:20)\d\d(?:[-_ T]{{1,2}}{_CLOCK})?"
    r"|\d\d[01]\d[0-3]\d[-_][0-2]\d[0-5]\d[0-5]\d"
    r"|^[0-2]\d-[0-5]\d-[0-5]\d$"
    r"|1[4-9](?!\d{3}0{5})\d{8}(?:\.\d+)?"
    r")(?!\d)"
    # PyTorch's default, which the name of the host follows.
    r"|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\d\d_\d\d-\d\d-\d\d",
    re.ASCII,
)
_HOST = re.compile(r"(?<=^[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d)_[^_]*")
_GAP = re.compile(r"[-_ ,.]*(?:\0[-_ ,.]*)+")
_WORD = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?(?![^\W_])|[^\W_]+")
_SETTING = re.compile(r"[^\W\d_]+=[-\d.e]+|[a-z]+[-_]?(?:0?\.\d+|\d+e-\d+)")

_VERSIONED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)*?-v\d+(?![A-Za-z0-9]|\.\d)", re.ASCII)
_ABBREVIATED = re.compile(r"(?<![A-Za-z0-9])([A-Z][A-Za-z]*?)[vV]\d(?![A-Za-z0-9]|\.\d)", re.ASCII)
_LIKE_AN_ALGORITHM = re.compile(
    r"\w*(?i:dqn|d\dqn|drqn|ddpg|d4pg|td3|trpo|a[23]c|sarsa|qlearning|qmix)\w*|\w*(?:PPO|SAC)\w*"
    r"|(?i:(?:[cdir]|ha|ma)?(?:ppo|sac)d?)"
)
_NUMBERED = re.compile(r"(.+?)(?:[vV]?\d+|_?Agent)")

# fmt: off
_GYM = (
    "Acrobot", "Ant", "BeamRider", "BipedalWalker", "BipedalWalkerHardcore", "Blackjack", "Breakout", "CarRacing",
    "CartPole", "CliffWalking", "Enduro", "FrozenLake", "HalfCheetah", "Hopper", "Humanoid", "HumanoidStandup",
    "InvertedDoublePendulum", "InvertedPendulum", "LunarLander", "LunarLanderContinuous", "MountainCar",
    "MountainCarContinuous", "MsPacman", "Pendulum", "Pong", "Pusher", "Qbert", "Reacher", "Seaquest", "SpaceInvaders",
    "Swimmer", "Taxi", "Walker2d",
)
_MODIFIERS = frozenset({
    "double", "duel", "dueling", "duelling", "noisy", "per", "prioritized", "prioritised", "categorical", "c51",
    "distributional", "rainbow", "recurrent", "maskable", "masked", "ma", "independent", "bootstrapped", "munchausen",
    "expected", "deep", "soft", "apex", "qdagger",
})
"""Before an algorithm's name, they make another algorithm of it."""
_ALSO_AFTER_DQN = frozenset({"double", "duel", "dueling", "duelling", "noisy", "prioritized", "prioritised"})
_GENERAL = frozenset({
    "run", "runs", "log", "logs", "logger", "result", "results", "output", "outputs", "out", "data", "exp", "exps",
    "experiment", "experiments", "trial", "try", "rep", "version", "v", "train", "training", "test", "testing", "eval",
    "evaluation", "evaluations", "validation", "tb", "tblogs", "tensorboard", "summary", "summaries", "events",
    "monitor", "progress", "metrics", "stats", "history", "reward", "rewards", "return", "returns", "score", "scores",
    "episode", "episodes", "learning", "curve", "curves", "model", "models", "agent", "policy", "checkpoints", "saved",
    "env", "final", "best", "new", "old", "csv", "tag", "algo", "algorithm", "method", "config", "lr", "gamma", "steps",
    "batch", "buffer", "hidden", "size", "rate", "n", "num", "ale",
})
"""Words that name no method and no environment."""
# fmt: on
_GYM_SPELLINGS = {name.lower(): name for name in _GYM}
_NO_ENVIRONMENT = _GENERAL | {"baseline", "net", "network", "project", "code", "report", "sweep", "ablation"}
_ALSO_PLAIN_WORDS = ("PG", "BC", "ARS", "ACER", "APEX", "IMPALA")
"""They count only at the start of a name."""


class NameParts(NamedTuple):
    algorithms: tuple[str, ...]
    environments: tuple[str, ...]
    seed: int | None
    """One that is marked as a seed: `seed3` or `_s3`."""
    last_number: int | None
    """The number in a name of the form ALGORITHM_Environment-v1_3. A longer one may be a budget or a date."""
    has_unknown_words: bool
    """Whether it may name a method that is not known here."""


@lru_cache(maxsize=4096)  # the runs of a sweep share their folders
def read_name(name: str) -> NameParts:
    text = _TIME.sub("/", _SEED.sub("/", _HOST.sub("", name)))
    environments, rest = _take_environments(text)
    algorithms, others = _take_algorithms(_WORD.findall(_SETTING.sub("/", rest)))
    unknown = [word for word in others if not _is_general(word)]
    if not environments and unknown and not control_task(name):  # with other words, it may be another task
        whole = "".join(unknown)
        if environment := _GYM_SPELLINGS.get(whole.lower()) or (len(unknown) == 1 and _abbreviation(whole, 1)):
            environments, unknown = [environment], []
    last = re.search(r"-v\d+_(\d{1,2})$", name, re.ASCII) if algorithms and environments else None
    return NameParts(tuple(algorithms), tuple(environments), marked_seed(name), last and int(last[1]), bool(unknown))


@lru_cache(maxsize=64)  # it is asked of the folders above each run, and several times of its own
def marked_seed(name: str) -> int | None:
    seeds = {int(found[1] or found[2]) for found in _SEED.finditer(name)}
    return seeds.pop() if len(seeds) == 1 else None


def without_seed(name: str, counted: bool = False) -> str:
    """With `counted`, a last number right after the seed counts launches, and goes too."""
    if marked_seed(name) is None:
        return name
    marked = _SEED.sub("\0", name)
    return _closed_up(re.sub(r"\0_\d+$", "\0", marked) if counted else marked)


def without_time(name: str) -> str:
    return _closed_up(_TIME.sub("\0", name))


def without_number(name: str, number: int) -> str:
    """Remove the last place where the number stands by itself, and not as a version."""
    return _closed_up(re.sub(rf"^(.*)(?<![\d.])(?<!-v)0*{number}(?![^\W_]|\.\d)", "\\1\0", name))


def _closed_up(marked: str) -> str:
    """Leave one separator where something was cut out, and none at either end."""

    def separator(gap: re.Match[str]) -> str:
        is_inside = gap.start() > 0 and gap.end() < len(marked)
        return gap[0].replace("\0", "")[:1] if is_inside else ""

    return _GAP.sub(separator, marked)


def _take_environments(text: str) -> tuple[list[str], str]:
    """Return the environments that have a version, and the rest of the text."""
    found = []

    def versioned(match: re.Match[str]) -> str:
        *words, version = match[0].split("-")
        # It follows the last algorithm, and begins with a capital unless it is one of Gym's own.
        start = max((at + 1 for at, word in enumerate(words) if _as_algorithm([word])), default=0)
        while start < len(words) and not _may_begin(words[start]):
            start += 1
        if start == len(words) or not _NO_ENVIRONMENT.isdisjoint({words[start].lower(), words[-1].lower()} - {"env"}):
            return match[0]
        first, *others = words[start:]
        found.append("-".join([_GYM_SPELLINGS.get(first.lower(), first), *others, version]))
        return "-".join([*words[:start], "/"])

    def abbreviated(match: re.Match[str]) -> str:
        if _abbreviation(match[0], 2) is None:
            return match[0]
        found.append(match[0])
        return "/"

    rest = _VERSIONED.sub(versioned, text)
    rest = rest if found else _ABBREVIATED.sub(abbreviated, rest)
    return list(dict.fromkeys(found)), rest


def _may_begin(word: str) -> bool:
    is_prefix = word.lower() in ("env", "train", "test", "eval")
    return not is_prefix and (word[0].isupper() or word in _GYM_SPELLINGS)


def _abbreviation(word: str, fewest_letters: int) -> str | None:
    """Return a word such as HCv4: a version, after letters that one of Gym's environments has in that order."""
    found = _ABBREVIATED.fullmatch(word)
    if not found or len(found[1]) < fewest_letters or found[1] == "AC" or _as_algorithm([found[1]]):
        return None
    letters = re.compile(".*?".join(found[1].lower()))
    return word if found[1].lower() not in _NO_ENVIRONMENT and any(map(letters.match, _GYM_SPELLINGS)) else None


def _take_algorithms(words: list[str]) -> tuple[list[str], list[str]]:
    """Return the algorithms, and the words that are part of none."""
    algorithms: list[str] = []
    others: list[str] = []
    at = 0
    while at < len(words):
        for end in range(min(at + 5, len(words)), at, -1):
            algorithm = _as_algorithm(words[at:end])
            if algorithm and (algorithm not in _ALSO_PLAIN_WORDS or all(map(_is_general, words[:at]))):
                algorithms.append(algorithm)
                at = end
                break
        else:
            others.append(words[at])
            at += 1
    if any(word.lower() in ("vs", "versus", "against") for word in others):
        return [], words
    return list(dict.fromkeys(algorithms)), others


def _as_algorithm(words: list[str]) -> str | None:
    """Return the algorithm that these words are together. One that is not well known keeps its spelling."""
    if words[-1].isdigit():  # PPO_2 is no PPO2
        return None
    if known := known_algorithm("".join(words)):
        return known
    if len(words) == 1:
        numbered = _NUMBERED.fullmatch(words[0])
        base = known_algorithm(numbered[1]) if numbered else None
        return base or (words[0] if _LIKE_AN_ALGORITHM.fullmatch(words[0]) else None)
    core = [word for word in words if word.lower() not in _MODIFIERS]
    if not core or len(core) == len(words) or not _as_algorithm(core):
        return None
    after = {word.lower() for word in words[words.index(core[0]) :] if word not in core}
    if after and not (after <= _ALSO_AFTER_DQN and core[-1].lower().endswith("dqn")):
        return None
    modifiers = [word for word in words if word not in core]
    return known_algorithm("".join(modifiers + core)) or "-".join(words)


def _is_general(word: str) -> bool:
    return word[0].isdigit() or word.lower().rstrip("0123456789") in _GENERAL
