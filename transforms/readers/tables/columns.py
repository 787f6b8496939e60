"""What the columns of a user's own table mean, by their names alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

_REWARD = {"reward", "rewards", "return", "returns", "rew", "ret", "score", "scores"}
_PLAIN = {"episode", "episodic", "ep", "total", "sum", "cumulative", "cum", "per", "raw", "undiscounted"}
_SCOPES = {"train", "training", "rollout", "charts", "env", "environment", "metrics", "stats"}
_MEAN = {"mean", "avg", "average", "moving", "running", "rolling", "smooth", "smoothed", "ma", "ema", "ewma", "median"}
_WINDOW = {"last", "over", "window", "episodes"}
_EVALUATION = {"eval", "evaluation", "test", "val", "validation"}
_VOCABULARY = _REWARD | _PLAIN | _SCOPES | _MEAN | _WINDOW | _EVALUATION
_KNOWN_WORD = re.compile("|".join(sorted(_VOCABULARY, key=len, reverse=True)) + r"|\d+")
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
_LABEL = r"(run|trial|experiment|exp|variant|config|model|agent|method|task|game)(id|name|number)?|name|label|rep"


@dataclass
class Columns:
    """The name of the column that has each role, or None."""

    episode: str | None
    length: str | None
    algorithm: str | None
    environment: str | None
    seed: str | None
    phase: str | None
    worker: str | None
    logged_at: str | None
    elapsed: str | None
    labels: list[str]
    """Other columns that name a run."""
    counter: str | None = None
    counter_unit: str | None = None
    """None where the name does not say what is counted, as with `step` or `frames`."""
    reward: str | None = None
    """The training reward of one episode or step."""
    mean_reward: str | None = None
    evaluation_reward: str | None = None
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

    columns = Columns(
        episode=find(_EPISODE),
        length=find(_LENGTH),
        algorithm=find("algo(rithm)?(name)?"),
        environment=find("(env|environment)(id|name)?"),
        seed=find("(random)?seed"),
        phase=find("phase|mode|split"),
        worker=find("worker(id)?|rank|env(index|idx)"),
        logged_at=find("timestamp|walltime|unixtime"),
        elapsed=find("(elapsed|wall)(time)?(s|sec|secs|seconds)"),
        labels=[name for name, word in joined.items() if re.fullmatch(_LABEL, word)],
    )
    for pattern, unit in _COUNTERS:
        if name := find(pattern):
            columns.counter, columns.counter_unit = name, unit
            break
    _choose_rewards(columns, words)
    if columns.reward and _PLAIN.isdisjoint(words[columns.reward]):  # The name does not say that it is an episode's.
        columns.is_foreign = bool(
            any(_TRANSITION.fullmatch(name.lower()) for name in words)
            or (columns.episode is None and find("done|terminal|terminated|price|close|ticker"))
            or ("score" in columns.reward.lower() and find("season|title|airdate"))
        )
    return columns


def _choose_rewards(columns: Columns, words: dict[str, tuple[str, ...]]) -> None:
    rewards = [name for name in words if _is_reward(words[name], beside_episodes=columns.episode is not None)]
    # A game's score, or a running total, is the reward only where no other column is.
    rewards.sort(key=lambda name: ("score" in name.lower(), "cum" in name.lower(), "ep" not in name.lower()))
    means = [name for name in rewards if _is_mean(words[name])]
    evaluated = [name for name in (*means, *rewards) if _EVALUATION.intersection(words[name])]
    columns.evaluation_reward = next(iter(evaluated), None)
    columns.mean_reward = next((name for name in means if name not in evaluated), None)
    columns.reward = next((name for name in rewards if name not in (*means, *evaluated)), None)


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
    if len(found) != 1 or (found <= {"score", "scores"} and not beside_episodes):
        return False
    # A number is the window of a mean. In a name such as reward_0 it is one agent, seed or part.
    return all(word in _VOCABULARY or (word.isdigit() and _is_mean(words)) for word in words)


def _is_mean(words: tuple[str, ...]) -> bool:
    return not (_MEAN | _WINDOW).isdisjoint(words)
