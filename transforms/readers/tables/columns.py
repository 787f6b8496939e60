"""What the columns of a user's own table mean, by their names alone."""

import re
from collections.abc import Iterable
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
_LABEL = (
    r"(run|trial|experiment|exp|variant|config|model|agent|policy|method|task|game)(id|name|number)?|name|label|rep"
)


class Columns:
    """The name of the column that has each role, or None. Neither their order nor their letter case matters."""

    def __init__(self, names: Iterable[str]) -> None:
        words = {name: _words(name) for name in sorted(names, key=lambda name: (len(name), name.lower()))}
        joined = {name: "".join(_words(name.rpartition("/")[2])) for name in words if _in_training_scope(name)}

        def find(pattern: str) -> str | None:
            return next((name for name, word in joined.items() if re.fullmatch(pattern, word)), None)

        self.episode = find(_EPISODE)
        self.length = find(_LENGTH)
        self.algorithm = find("algo(rithm)?(name)?")
        self.environment = find("(env|environment)(id|name)?")
        self.seed = find("(random)?seed")
        self.phase = find("phase|mode|split")
        self.worker = find("worker(id)?|rank|env(index|idx)")
        self.logged_at = find("timestamp|walltime|unixtime")
        self.elapsed = find("(elapsed|wall)(time)?(s|sec|secs|seconds)")
        self.labels = [name for name, word in joined.items() if re.fullmatch(_LABEL, word)]
        """Other columns that name a run."""
        counters = [(name, unit) for pattern, unit in _COUNTERS if (name := find(pattern))]
        self.counter = counters[0][0] if counters else None
        self.counter_unit = counters[0][1] if counters else None
        """None where the name does not say what is counted, as with `step` or `frames`."""
        self.axis = self.episode or self.counter or ""
        """The column that orders the rows. A table that `holds_results` has one."""

        rewards = [name for name in words if _is_reward(words[name], beside_episodes=self.episode is not None)]
        # A game's score, or a running total, is the reward only where no other column is.
        rewards.sort(key=lambda name: ("score" in name.lower(), "cum" in name.lower(), "ep" not in name.lower()))
        means = [name for name in rewards if _is_mean(words[name])]
        evaluated = [name for name in (*means, *rewards) if _EVALUATION.intersection(words[name])]
        self.evaluation_reward = next(iter(evaluated), None)
        self.mean_reward = next((name for name in means if name not in evaluated), None)
        self.reward = next((name for name in rewards if name not in (*means, *evaluated)), None)
        """The training reward of one episode or step."""

        self.holds_results = bool(rewards and self.axis)
        if self.holds_results and self.reward and _PLAIN.isdisjoint(words[self.reward]):
            # The name does not say that it is an episode's. Other columns may show that the rows are single
            # transitions, a share's prices or a show's episodes.
            self.holds_results = not (
                any(_TRANSITION.fullmatch(name.lower()) for name in words)
                or (self.episode is None and find("done|terminal|terminated|price|close|ticker"))
                or ("score" in self.reward.lower() and find("season|title|airdate"))
            )

    @property
    def with_role(self) -> list[str]:
        counts = (self.episode, self.counter, self.length, self.worker, self.logged_at, self.elapsed)
        rewards = (self.reward, self.mean_reward, self.evaluation_reward)
        naming = (self.algorithm, self.environment, self.seed, self.phase, *self.labels)
        return [name for name in (*counts, *rewards, *naming) if name]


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
