"""What the columns of a user's own table mean, by their names alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

_REWARD = {"reward", "rewards", "return", "returns", "rew", "ret", "score", "scores"}
_PLAIN = {"episode", "episodic", "ep", "total", "sum", "cumulative", "cum", "per", "raw", "undiscounted"}
_SCOPES = {"train", "training", "rollout", "charts", "env", "environment", "metrics", "stats"}
_MEAN = {"mean", "avg", "average", "moving", "running", "rolling", "smooth", "smoothed", "ma", "ema", "ewma", "median"}
_WINDOW = {"last", "over", "window", "episodes"}
_EVALUATION = {"eval", "evaluation", "test", "val", "validation"}
_TRANSITION = re.compile(r"(next_?)?(actions?|obs|observations?|states?)(_?\d+)?")

# Names with their words run together, so that env_steps, EnvSteps and "Env steps" are one. The first found is used.
_EPISODE = r"(i|num|total|n)?(episodes?|ep)(number|num|no|nr|index|idx|id|count)?"
_LENGTH = r"((episode|episodic|ep)(lengths?|len|steps|timesteps)|lengths?|len|stepsperepisode)"
_COUNTERS = (
    (
        r"(total|num|global|cumulative)?((env|environment)(steps?|interacts|interactions)|timesteps?)(total)?",
        "env_step",
    ),
    (r"(total|cumulative)steps?|stepstotal", "env_step"),
    (r"(global|num|n|train|training)?steps?|(total|num)?frames?(idx)?", None),
    (r"(num|n)?updates?|(gradient|update)steps?", "update"),
    (r"(training)?iter(ations?)?", "iteration"),
    (r"epochs?", "epoch"),
)
_FACTS = {
    "algorithm": r"algo(rithm)?(name)?",
    "environment": r"(env|environment)(id|name)?",
    "seed": r"(random)?seed",
    "phase": r"phase|mode|split",
    "worker": r"worker(id)?|rank|env(index|idx)",
    "logged_at": r"timestamp|walltime|unixtime",
    "elapsed": r"(elapsed|wall)(time)?(s|sec|secs|seconds)",
}
_LABEL = r"(run|trial|experiment|exp|variant|config|model|agent|method|task|game)(id|name|number)?|name|label|rep"


@dataclass
class Columns:
    reward: str | None = None
    """The training reward of one episode or step."""
    mean_reward: str | None = None
    evaluation_reward: str | None = None
    episode: str | None = None
    length: str | None = None
    counter: str | None = None
    counter_unit: str | None = None
    """None where the name does not say what is counted, as with `step` or `frames`."""
    facts: dict[str, str] = field(default_factory=dict)
    """The columns of the algorithm, environment, seed, phase, worker and times."""
    labels: list[str] = field(default_factory=list)
    """Other columns that name a run."""
    is_foreign: bool = False
    """Whether other columns show that the rows are single transitions, a show's episodes or a share's prices."""

    @property
    def axis(self) -> str | None:
        """The column that orders the rows."""
        return self.episode or self.counter

    @property
    def holds_results(self) -> bool:
        reward = self.reward or self.mean_reward or self.evaluation_reward
        return reward is not None and self.axis is not None and not self.is_foreign


def understand(names: Iterable[str]) -> Columns:
    """Give columns their roles. Neither their order nor their letter case matters."""
    words = {name: _words(name) for name in sorted(names, key=lambda name: (len(name), name.lower()))}
    joined = {name: "".join(_words(name.rpartition("/")[2])) for name in words if _in_training_scope(name)}

    def find(pattern: str) -> str | None:
        return next((name for name, word in joined.items() if re.fullmatch(pattern, word)), None)

    columns = Columns(episode=find(_EPISODE), length=find(_LENGTH))
    columns.counter, columns.counter_unit = next(
        ((name, unit) for pattern, unit in _COUNTERS if (name := find(pattern))), (None, None)
    )
    columns.facts = {fact: name for fact, pattern in _FACTS.items() if (name := find(pattern))}
    columns.labels = [name for name, word in joined.items() if re.fullmatch(_LABEL, word)]

    # A game's score, or a running total, is the reward only where no other column is.
    rewards = sorted(
        (name for name, parts in words.items() if _is_reward(parts, columns.episode is not None)),
        key=lambda name: ("score" in name.lower(), "cum" in name.lower(), "ep" not in name.lower()),
    )
    for name in reversed(rewards):
        if not _EVALUATION.isdisjoint(words[name]):
            if columns.evaluation_reward is None or _is_mean(words[name]) >= _is_mean(words[columns.evaluation_reward]):
                columns.evaluation_reward = name
        elif _is_mean(words[name]):
            columns.mean_reward = name
        else:
            columns.reward = name
    stepwise = columns.reward is not None and _PLAIN.isdisjoint(words[columns.reward])
    columns.is_foreign = stepwise and bool(
        any(_TRANSITION.fullmatch(name.lower()) for name in words)
        or (columns.episode is None and find("done|terminal|terminated|price|close|ticker"))
        or ("score" in str(columns.reward).lower() and find("season|title|airdate"))
    )
    return columns


_VOCABULARY = _REWARD | _PLAIN | _SCOPES | _MEAN | _WINDOW | _EVALUATION
_KNOWN_WORD = re.compile("|".join(sorted(_VOCABULARY, key=len, reverse=True)) + r"|\d+")


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """Split a name into lower-case words. Known words need no mark between them, as in meanreward."""
    words: list[str] = []
    for part in re.findall(r"[^\W_]+", name.lower()):
        known = _KNOWN_WORD.findall(part)
        words += known if "".join(known) == part else [part]
    return tuple(words)


def _in_training_scope(name: str) -> bool:
    return (_SCOPES | {"time", "config"}).issuperset(_words(name.rpartition("/")[0]))


def _is_reward(words: tuple[str, ...], beside_episodes: bool) -> bool:
    found = _REWARD.intersection(words)
    named = len(found) == 1 and (beside_episodes or found.isdisjoint({"score", "scores"}))
    return named and all(word in _VOCABULARY or word.isdigit() for word in words) and not _is_numbered(words)


def _is_numbered(words: tuple[str, ...]) -> bool:
    """Whether a name such as reward_0 is that of one agent, seed or part, and not of a mean over a window."""
    return any(map(str.isdigit, words)) and not _is_mean(words)


def _is_mean(words: tuple[str, ...]) -> bool:
    return not (_MEAN | _WINDOW).isdisjoint(words)
