"""What a trainer's tags mean, as its reader declares it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from runlake.transforms.kit.settings import setting_count, whole_number
from runlake.transforms.model.run import Run


@dataclass(frozen=True)
class Episodes:
    """The tags that get one point for each training episode."""

    reward: str
    length: str | None = None


@dataclass(frozen=True)
class Evaluations:
    """The tags that get one point for each round of evaluation. `reward` is the round's mean."""

    reward: str
    reward_std: str | None = None
    episode_count: str | None = None
    episode_count_setting: str | None = None
    """The setting that holds the number of episodes, where no tag does."""


@dataclass(frozen=True)
class StepSize:
    """How many environment steps make one step of another unit, such as an iteration."""

    unit: str
    factors: Sequence[str | int]
    """Keys of settings, or numbers. Their product is the size."""
    from_zero: bool = False
    """Whether the first one is logged, when it is over, as step 0."""
    estimated: bool = False
    """Whether the size was worked out from what the trainer logged, since no setting gives it."""

    def in_run(self, run: Run) -> int | None:
        """Return the size, unless a setting is missing."""
        numbers = [setting_count(run, factor) if isinstance(factor, str) else factor for factor in self.factors]
        return whole_number(math.prod(number or 0 for number in numbers)) or None


@dataclass(frozen=True)
class Tags:
    """What a log's tags mean. Of several choices, as for several releases of a trainer, the first one logged counts."""

    step_units: Mapping[str, str | None] = field(default_factory=dict)
    """What the steps count, by a regular expression for the whole tag. The first that matches counts."""
    step_size: StepSize | None = None
    mean_reward: Sequence[str] = ()
    """The tag of a mean over training episodes."""
    episodes: Sequence[Episodes] = ()
    evaluations: Sequence[Evaluations] = ()
    rewardless: Sequence[str] = ()
    """Tags that, in a log with no reward, show a training that has none by design, such as a supervised one."""

    def step_unit(self, tag: str) -> str | None:
        return _step_unit(tuple(self.step_units.items()), tag)

    @property
    def rewards(self) -> list[str]:
        """All tags that hold a reward."""
        choices: list[Episodes | Evaluations] = [*self.episodes, *self.evaluations]
        return [*self.mean_reward, *(choice.reward for choice in choices)]

    @property
    def row_tags(self) -> list[str]:
        """All tags that episodes and evaluations are made of."""
        tags: list[str | None] = []
        for episodes in self.episodes:
            tags += [episodes.reward, episodes.length]
        for evaluations in self.evaluations:
            tags += [evaluations.reward, evaluations.reward_std, evaluations.episode_count]
        return [tag for tag in tags if tag]


@lru_cache(maxsize=4096)  # the runs of a trainer log the same tags
def _step_unit(units: tuple[tuple[str, str | None], ...], tag: str) -> str | None:
    return next((unit for pattern, unit in units if re.fullmatch(pattern, tag, re.DOTALL)), None)
