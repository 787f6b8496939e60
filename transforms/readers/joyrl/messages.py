"""What each kind of JoyRL log message means, worked out from its shape: its text with every digit turned to 0.

A log of millions of records has a few hundred shapes, and all records of one shape hold their numbers at the same
offsets. So the patterns here run once for each shape, and they spell any digit as 0.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

MASK = bytes.maketrans(b"123456789", b"000000000")
PREFIX = b"0000-00-00 00:00:00 - "
"""The shape of a record's start. A record runs to the next one, whatever became of the line ends between them."""
SOURCE = re.compile(rb"[\w.]{1,80} +- +[A-Z]{4,8} *: +-[ \t]*")
"""The logger and level, which stand between the time and the message."""

_LONGEST_RESULT = 1000

_COUNT = "0{1,15}"
_NUMBER = r"[-+]?(?:0{1,40}(?:\.0{1,40})?(?:e[-+]?0{1,3})?|nan|inf)"
_INDEX = f"(?P<index>{_COUNT})"
_REWARD = f"(?P<reward>{_NUMBER})"
_LENGTH = f"(?P<length>{_COUNT})"
_PART = rf"{_NUMBER}\.?"
_ARRAY = rf"\[\s*{_PART}(?:[\s,]++{_PART})*+\s*\]"
_REWARDS = rf"(?:{_REWARD}|(?P<vector>{_NUMBER}(?:, ?{_NUMBER})+(?=, ?Step)|{_ARRAY}))"
_EXTRA = rf"(?!Steps?:|Reward:|Episode:)([A-Za-z]\w{{0,40}}): ?(?:({_NUMBER})|True|False)"
_EXTRAS = rf"(?P<extras>(?:[,:]? {_EXTRA})*)"
_EPISODE = f"Episode: ?{_INDEX}/{_COUNT},"


class Message(IntEnum):
    OTHER = 0
    CLASSIC = 1
    """An episode, numbered from 1."""
    SINGLE = 2
    """An episode, numbered from 0."""
    WORKER = 3
    """An episode, numbered when it started."""
    INTERACTOR = 4
    """An episode, numbered when it ended."""
    EVALUATION = 5
    RECORD = 6
    """An evaluation that is logged only because it is the best so far."""
    BEST = 7
    """The save of the model that was just evaluated."""
    NOTE = 8
    """A heading, banner or other line about the whole run."""
    UNKNOWN = 9
    """Looks like a result or was cut short, and matches no dialect."""


def _compile(pattern: str) -> re.Pattern[bytes]:
    """Let each space of a pattern stand for several."""
    return re.compile(pattern.replace(" ?", r"\s*+").replace(" ", r"\s++").encode())


_RESULTS = [
    (kind, _compile(pattern))
    for kind, pattern in (
        (Message.CLASSIC, f"{_EPISODE} Reward: ?{_REWARDS}(?:, ?Steps?: ?{_LENGTH})?{_EXTRAS}"),
        (Message.CLASSIC, f"{_EPISODE} Steps?: ?{_LENGTH},? Reward: ?{_REWARD}{_EXTRAS}"),
        (Message.CLASSIC, f"trajectories {_INDEX} collected, reward {_REWARD}"),
        (Message.SINGLE, f"episode: {_INDEX}, ep_reward: {_REWARDS}, ep_step: {_LENGTH}{_EXTRAS}"),
        *(
            (
                kind,
                f"{who} (?P<worker>{_COUNT}) finished episode {_INDEX} with reward {_REWARDS} "
                f"in {_LENGTH} steps{_EXTRAS}",
            )
            for kind, who in ((Message.WORKER, "Worker"), (Message.INTERACTOR, "Interactor"))
        ),
        (
            Message.EVALUATION,
            f"(?:learner id: {_COUNT}, )?(?:update_step|test_step|online_eval step): {_INDEX},"
            f"{_EXTRAS},? online_eval_reward: {_REWARD}",
        ),
        (Message.RECORD, f"Current episode {_INDEX} has the best eval reward: {_REWARD}"),
        (
            Message.BEST,
            rf"(?:learner {_COUNT} for )?current \w+ step obtain a better (?:online_eval_)?reward: {_REWARD}, "
            "save the best model!",
        ),
    )
]
_NOTE = re.compile(
    rb"(?:General|Algo|Env) Configs:|Hyperparameters:|Env: |obs_space: |n_states: |action_bound: "
    rb"|(?:\[[\w.]+\] )?(?:Start|Finish) (?:train|test|collect)ing!"
)
_LIKE_A_RESULT = re.compile(
    rb"episode: ?0+/|finished episode|ep_reward|eval[_ ]reward|reward(?:[:=] ?| )\[? ?(?:[-+]?0|nan|-?inf)",
    re.IGNORECASE,
)
_EXTRA_FIELD = _compile(_EXTRA)
_NUMBERS = re.compile(_NUMBER.encode())


class Shape(NamedTuple):
    """Offsets count from the end of PREFIX."""

    kind: Message
    fields: dict[str, tuple[int, int]]
    """Where the numbers lie: index, worker, reward and length, and metrics under their tag with `:` before it."""
    rounding: float
    """How far the logged reward may lie from the true one."""
    strays: tuple[int, ...]
    """Where lines start that look like results and have no time of their own."""


def describe(shape: bytes) -> Shape:
    """Say what the records of this shape hold."""
    return _describe(shape) if len(shape) > _LONGEST_RESULT else _remembered(shape)


def stray_results(shape: bytes, start: int = 0) -> tuple[int, ...]:
    """Return an offset for each line from `start` on that looks like a result."""
    offsets = []
    while found := _LIKE_A_RESULT.search(shape, start):
        offsets.append(found.start())
        start = shape.find(b"\n", found.end()) + 1 or len(shape)
    return tuple(offsets)


def _describe(shape: bytes) -> Shape:
    first_line, line_end, _ = shape.partition(b"\n")
    strays = stray_results(shape, len(first_line))
    source = SOURCE.match(first_line)
    if source and _NOTE.match(first_line, source.end()):
        return Shape(Message.NOTE, {}, 0, strays)
    if not line_end and not shape[-1:].isspace():
        # It runs straight into the next record, so it may have been cut anywhere, even in a number.
        return Shape(Message.UNKNOWN, {}, 0, strays)
    if source and len(first_line) <= _LONGEST_RESULT:
        for kind, pattern in _RESULTS:
            if found := pattern.fullmatch(first_line.rstrip(), source.end()):
                reward = re.fullmatch(rb"[-+]?0+\.?(0*)", found["reward"] or b"")
                return Shape(kind, _fields(found), 0.5 / 10 ** len(reward[1]) if reward else 0, strays)
    return Shape(Message.UNKNOWN if _LIKE_A_RESULT.search(first_line) else Message.OTHER, {}, 0, strays)


_remembered = lru_cache(maxsize=16384)(_describe)


def _fields(found: re.Match[bytes]) -> dict[str, tuple[int, int]]:
    fields = {name: found.span(name) for name, text in found.groupdict().items() if text}
    if vector := fields.pop("vector", None):
        for at, part in enumerate(_NUMBERS.finditer(found.string, *vector)):
            fields[f":reward_{at}"] = part.span()
    if extras := fields.pop("extras", None):
        for extra in _EXTRA_FIELD.finditer(found.string, *extras):
            # A shape has lost the digits of a name, and a tag must not be misspelled.
            if extra[2] and b"0" not in extra[1]:
                fields[f":{extra[1].decode()}"] = extra.span(2)
    return fields
