"""Which of a home-made log's tags is the reward, by their names alone. A wrong choice is worse than none."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from runlake.transforms.model.run import Run

ENVIRONMENT_ID = re.compile(r"(?:ALE/)?[A-Z][A-Za-z0-9-]*-v\d+", re.ASCII)

_QUANTITIES = {
    **dict.fromkeys(("reward", "rewards", "rew", "rews", "eprew"), "reward"),
    **dict.fromkeys(("return", "returns", "ret", "epret"), "return"),
    **dict.fromkeys(("score", "scores"), "score"),
}
_WHOLE_EPISODE = {"episode", "episodes", "episodic", "ep", "eps", "epi", "eprew", "epret", "total", "sum", "cumulative"}
_MEAN = {"mean", "avg", "ave", "average"}
_WINDOW = {"last", "moving", "rolling", "window", "over"}
_EVALUATION = {"eval", "evals", "evaluate", "evaluation", "evaluations", "test", "testing", "val", "validation"}
_FILLERS = {"train", "training", "online", "per", "raw", "undiscounted", "history", "list", "all", "curve", "log"}
_VOCABULARY = {*_QUANTITIES, *_WHOLE_EPISODE, *_MEAN, *_WINDOW, *_EVALUATION, *_FILLERS}
_KNOWN_WORD = re.compile("|".join(sorted(_VOCABULARY, key=len, reverse=True)))
_SECTIONS = re.compile(
    r"^((charts?|rollout|env|environment|metrics?|stats?|data|perf|performance|main|info|results?|ray|tune|agent) )+"
)
"""Headings that say nothing about what stands under them."""
_OTHER_MEASURE = re.compile(
    r"\b(loss(es)?|errors?|std|stdev|stddev|sd|var|variance|sem|ci|min|max|best|norm|normali[sz]ed|scaled?|clip(ped)?"
    r"|shaped|discounted|intrinsic|penalty|bonus|pred(icted)?|sm|smooth(ed)?|ma|ema|ewma|running|q|qtable|table|values?"
    r"|entropy|epsilon|lr|kl|fps|len|lengths?|accuracy|acc|f1|auc|rate|weights?|model|buffer|matrix|map|expert)\b"
)
_MOST_CANDIDATES = 10


class RewardName(NamedTuple):
    """What a name says of the reward that it stands for."""

    quantity: str
    """reward, return or score."""
    of_episodes: bool
    """Whether it says that whole episodes are meant, and not single steps."""
    averaging: int
    """0 for none, 1 for a mean, 2 for a mean over a moving window."""
    evaluated: bool


class RewardChoice(NamedTuple):
    training: str | None
    evaluation: str | None
    candidates: tuple[str, ...]
    """With no clear training reward, the tags that may be it, the likeliest first."""

    def add_to(self, run: Run) -> None:
        run.infer("reward_tag", self.training)
        if self.evaluation:
            run.inferred.add("evaluation_tag")
            run.add_attribute("guess", "evaluation_tag", self.evaluation)
        if self.candidates:
            run.add_attribute("guess", "reward_candidates", self.candidates)


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words and numbers: EpisodeReward, episodereward and episode/reward are alike."""
    words: list[str] = []
    for part in re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()):
        known = _KNOWN_WORD.findall(part)
        words += known if "".join(known) == part else [part]
    return re.sub(r"\b(ep|episode) r\b", r"\1 reward", " ".join(words)).split()


def names_other_measure(name: str) -> bool:
    """Whether a name is that of a loss, a spread, a smoothed or rescaled copy, or the like."""
    return bool(_OTHER_MEASURE.search(" ".join(words_of(name))))


def split_name(name: str) -> tuple[str, str]:
    """Part a file's name into what it holds and whose that is: `dqn_eval_scores_2` gives `eval scores` and `dqn 2`."""
    words = words_of(name)
    held = [word in _VOCABULARY for word in words]
    what, whose = ([word for word, own in zip(words, held, strict=True) if own == side] for side in (True, False))
    return " ".join(what), " ".join(whose)


@lru_cache(maxsize=4096)
def reward_name(tag: str) -> RewardName | None:
    """Return None unless every word of the tag is understood. Any other word may name a part of the reward."""
    if names_other_measure(ENVIRONMENT_ID.sub("", tag)):
        return None
    # A widely copied script logs the episodes' reward by step as step_rewards_<environment>.
    tag = re.sub(r"step_rewards_.+", "episode_rewards", tag)
    text = _SECTIONS.sub("", " ".join(words_of(ENVIRONMENT_ID.sub("", tag))))
    if not _WHOLE_EPISODE.isdisjoint(text.split()):
        text = re.sub(r" (in|by|vs) ?(time ?)?steps?$", "", text)
    words = {word for word in text.split() if not word.isdigit()}
    numbers = [int(word) for word in text.split() if word.isdigit()]
    quantities = {_QUANTITIES[word] for word in words if word in _QUANTITIES}
    if len(quantities) > 1 and "/" in tag:  # as in Rewards/episode_return, whose first word is a heading
        quantities = {_QUANTITIES[word] for word in words_of(tag.partition("/")[2]) if word in _QUANTITIES}
    # A number is the window of a mean. A small one, as in reward_0, is one agent or part.
    if len(quantities) != 1 or not words <= _VOCABULARY or min(numbers, default=10) < 10:
        return None
    if quantities == {"score"} and words & {"val", "validation"}:  # supervised learning
        return None
    averaging = 2 if numbers or words & _WINDOW else int(bool(words & _MEAN))
    return RewardName(quantities.pop(), bool(words & _WHOLE_EPISODE), averaging, bool(words & _EVALUATION))


@lru_cache(maxsize=256)  # the runs of a sweep have the same tags
def choose_rewards(tags: tuple[str, ...]) -> RewardChoice:
    names = {tag: name for tag in tags if (name := reward_name(tag))}
    training = _clear_choice({tag: name for tag, name in names.items() if not name.evaluated})
    evaluation = _clear_choice({tag: name for tag, name in names.items() if name.evaluated})
    return RewardChoice(training, evaluation, () if training else candidates(set(tags) - {evaluation or ""}))


def candidates(tags: Iterable[str]) -> tuple[str, ...]:
    """Return the tags that mention a reward and are no loss or spread."""
    mentions = [tag for tag in tags if not _QUANTITIES.keys().isdisjoint(words_of(tag))]
    found = [tag for tag in mentions if not re.search(r"\b(loss|std|var|min|max)\b", " ".join(words_of(tag)))]
    found.sort(key=lambda tag: (reward_name(tag) is None, names_other_measure(tag), len(tag), tag))
    return tuple(found[:_MOST_CANDIDATES])


def _clear_choice(names: dict[str, RewardName]) -> str | None:
    """Prefer what is said to be of whole episodes, and then the values to their means."""
    if any(name.of_episodes and name.averaging < 2 for name in names.values()):
        names = {tag: name for tag, name in names.items() if name.of_episodes}
    # Beside each other, `reward` may be one step's, `return` a learner's target and `score` a game's.
    if len({name.quantity for name in names.values()}) != 1:
        return None
    least = min(name.averaging for name in names.values())
    finest = [tag for tag, name in names.items() if name.averaging == least]
    return finest[0] if len(finest) == 1 else None
