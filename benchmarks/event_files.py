"""Synthetic runs whose results are event files. Each function writes one run and returns its `totals.SCALARS`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import records
from benchmarks.records import Floats, Ints, Series
from benchmarks.text_files import START, ml_agents_settings
from benchmarks.totals import Rows

_BATCH = 1024
_BLOCK = 500_000
"""Points that are made at once, which bounds the memory for a large file."""
_LOSSES = ("value_loss", "policy_loss", "entropy", "old_approx_kl", "approx_kl", "clipfrac", "explained_variance")
_PER_UPDATE = ("charts/learning_rate", *(f"losses/{name}" for name in _LOSSES), "charts/SPS")
_RETURN, _LENGTH = "charts/episodic_return", "charts/episodic_length"
_ARGUMENTS = "exp_name|ppo_atari", "env_id|BreakoutNoFrameskip-v4", "num_envs|8", "num_steps|128", "gamma|0.99"
_BEFORE_HISTOGRAM = (
    "Policy/Entropy",
    "Environment/Episode Length",
    "Policy/Extrinsic Value Estimate",
    "Policy/Extrinsic Reward",
    "Environment/Cumulative Reward",
)
_AFTER_HISTOGRAM = ("Losses/Policy Loss", "Losses/Value Loss", "Policy/Learning Rate", "Policy/Epsilon", "Policy/Beta")


class _Log:
    """One event file, and the totals of what went into it."""

    def __init__(self, run: Path, seed: int, *, tensor: bool = False, below: str = "") -> None:
        self.random = np.random.default_rng(seed)
        self.start = START + 60 * seed
        self.path = run / below / f"events.out.tfevents.{self.start}.host.{1000 + seed}.0{'.v2' * tensor}"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.step = 0
        self._run, self._tensor = run.name, tensor
        self._totals: dict[str, list[float]] = {}

    def write(self, parts: Sequence[bytes]) -> None:
        with self.path.open("ab") as stream:
            stream.write(b"".join(parts))

    def times(self, steps: Ints, order: int) -> Floats:
        """A thousand steps take a second, and a record some tens of microseconds."""
        return self.start + steps / 1000 + (order + self.random.random(len(steps))) * 4e-5

    def series(self, tag: str, steps: Ints, order: int, values: Ints | None = None) -> Series:
        written = (self.random.normal(np.log(steps), 1) if values is None else values).astype(np.float32)
        more = (len(steps), steps.sum().item(), written.sum(dtype=float).item())
        self._totals[tag] = [a + b for a, b in zip(self._totals.get(tag, (0, 0, 0)), more, strict=True)]
        return records.scalars(tag, self.times(steps, order), steps, written, tensor=self._tensor)

    def train(self, points: int) -> None:
        """Log nine tags at every update, and two at every episode's end: on average once an update, at random."""
        for done in range(0, points, _BLOCK):
            count = min(_BLOCK, points - done)
            # One update fewer where that leaves an even number of points: every return comes with its length.
            updates = self.step + _BATCH * np.arange(1, count // 11 - (count - count // 11) % 2 + 1)
            episodes, last = (count - len(_PER_UPDATE) * len(updates)) // 2, updates.item(-1)
            ends = self.step + 1 + np.sort(self.random.choice(last - self.step, episodes, replace=False))
            series = [self.series(_RETURN, ends, 0), self.series(_LENGTH, ends, 1, np.diff(ends, prepend=self.step))]
            series += [self.series(tag, updates, order) for order, tag in enumerate(_PER_UPDATE, 2)]
            self.write(records.interleave(series))
            self.step = last

    def totals(self) -> Rows:
        return [[self._run, tag, *sums] for tag, sums in self._totals.items()]


def cleanrl(run: Path, seed: int, points: int) -> Rows:
    """CleanRL's PPO, written by PyTorch."""
    return _cleanrl(run, seed, points).totals()


def growing_cleanrl(run: Path, seed: int, points: int, more: int, appendix: Path) -> tuple[Rows, Rows]:
    """Also write the run's next records to `appendix`, and return the totals without and with them."""
    log = _cleanrl(run, seed, points)
    before, log.path = log.totals(), appendix
    log.train(more)
    return before, log.totals()


def tensorflow(run: Path, seed: int, points: int) -> Rows:
    """The same training as `cleanrl`, written by TensorFlow 2: every scalar is a tensor."""
    log = _Log(run, seed, tensor=True)
    log.write([records.opening(log.start)])
    log.train(points)
    return log.totals()


def ml_agents(run: Path, seed: int, points: int) -> Rows:
    """ML-Agents' PPO: ten scalars to a summary, and a histogram in their midst."""
    log = _Log(run, seed, below="Walker")
    steps = 1000 * np.arange(1, points // 10 + 1)
    (run / "configuration.yaml").write_text(ml_agents_settings(run.name, seed, steps.item(-1)))
    settings = "\ttrainer_type:\tppo\n\ttime_horizon:\t1000\n\tsummary_freq:\t1000"
    log.write([records.opening(log.start), records.text(log.start, "Hyperparameters", settings)])
    series = [log.series(tag, steps, order) for order, tag in enumerate(_BEFORE_HISTOGRAM)]
    series.append(records.histograms("Environment/Cumulative Reward_hist", log.times(steps, 5), steps, log.random))
    series += [log.series(tag, steps, order) for order, tag in enumerate(_AFTER_HISTOGRAM, 6)]
    log.write(records.interleave(series))
    return log.totals()


def _cleanrl(run: Path, seed: int, points: int) -> _Log:
    log = _Log(run, seed)
    rows = ["param|value", "-|-", *_ARGUMENTS, f"seed|{seed}", f"total_timesteps|{points // 11 * _BATCH}"]
    table = "\n".join(f"|{row}|" for row in rows)
    log.write([records.opening(log.start), records.text(log.start, "hyperparameters", table)])
    log.train(points)
    return log
