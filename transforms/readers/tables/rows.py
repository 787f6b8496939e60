"""Turns one run's part of a user's table into episodes, evaluations and metrics."""

import hashlib
import re

import numpy as np
import polars as pl

from runlake.transforms.kit.launches import label_launches
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run
from runlake.transforms.readers.tables.columns import Columns
from runlake.transforms.readers.tables.split import Part, shown

_ROWS_TO_TELL = 8
"""So many episode lengths in a row hardly ever rise by chance."""


def add_rows(run: Run, part: Part, columns: Columns, file: File) -> None:
    _add_facts(run, part, columns)
    if "train" not in part.phases:
        run.mode = "test"
    for phase, rows in part.phases.items():
        own = rows.drop(*part.keys, columns.facts.get("phase", ""), strict=False)
        _Series(run, file, columns, own, phase).add()


def _add_facts(run: Run, part: Part, columns: Columns) -> None:
    facts = {name: fact for fact, name in columns.facts.items()}
    for name, value in part.keys.items():
        fact = facts.get(name)
        if value is None:
            continue
        if fact == "seed" and isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            run.seed = int(value)
        elif fact in ("algorithm", "environment") and isinstance(value, str):
            setattr(run, fact, value)
        elif name in part.settings:
            run.add_settings({name: int(value) if isinstance(value, float) and value.is_integer() else value})
        else:
            run.add_attribute("label", name, shown(value))
    # Many runs begin with the same episode and reward, so the mark takes all the first row's numbers.
    first = next(iter(part.phases.values())).row(0, named=True)
    numbers = sorted(shown(float(value)) for value in first.values() if isinstance(value, int | float))
    keys = sorted(shown(value).lower() for value in part.keys.values() if value is not None)
    run.marks = [hashlib.sha256(repr((keys, numbers)).encode()).hexdigest()[:16]]


class _Series:
    """The rows of one run and phase."""

    def __init__(self, run: Run, file: File, columns: Columns, rows: pl.DataFrame, phase: str) -> None:
        self.run, self.file, self.columns, self.rows, self.phase = run, file, columns, rows, phase
        self.worker = columns.facts.get("worker")
        self.length, self.counter, self.unit = columns.length, columns.counter, columns.counter_unit
        self.axis = str(columns.axis)
        self.launches = self._launches()
        if columns.episode and columns.counter:
            self._settle_counter(columns.counter)
        elif columns.counter:
            self._guess_unit(columns.counter)

    def add(self) -> None:
        columns, rows = self.columns, self.rows
        reward = columns.reward if self._has_values(columns.reward) and not self._is_running_total() else None
        step, unit = (self.counter, self.unit) if self.counter else (self.axis, "episode")
        if columns.episode and unit is None and not rows[columns.episode].null_count():
            step, unit = columns.episode, "episode"
        used = {step, columns.episode, self.worker, columns.facts.get("logged_at") if self._has_clock() else None}
        has_episodes = columns.episode is not None and not self._holds_means()
        if reward and has_episodes:
            self._add_episodes(reward)
            used |= {reward, self.length}
        elif self.phase == self.run.mode:
            self.run.reward_tag = columns.mean_reward if self._has_values(columns.mean_reward) else reward
        points = self.launches.with_columns(rows[step].alias("step"), *self._clock("logged_at"))
        prefix = "" if self.phase == self.run.mode else f"{self.phase}/"
        for column in rows.get_columns():
            if column.name not in used and column.dtype.is_numeric():
                values = points.with_columns(column.cast(pl.Float64).alias("value")).drop_nulls("value")
                self.run.add_metrics(values, tag=prefix + column.name, step_unit=unit)

        if scored := columns.evaluation_reward or (prefix and not has_episodes and (columns.mean_reward or reward)):
            rounds = points.with_columns(rows[scored].alias("reward")).drop_nulls("reward")
            self.run.add_evaluations(rounds, step_unit=unit)
        if self.phase == "train" and self.counter and self.unit == "env_step":
            steps = rows[self.counter].filter(~self.launches["superseded"]).drop_nulls()
            self.run.total_steps = int(steps.to_numpy().max()) if len(steps) else None
        if self.phase == self.run.mode and self._has_clock():
            times = rows[columns.facts["logged_at"]].drop_nulls().to_numpy()
            self.run.started_at, self.run.ended_at = float(times.min()), float(times.max())

    def _launches(self) -> pl.DataFrame:
        """Counters that go back start a new launch, but those of parallel workers or of test rounds prove nothing."""
        steps = self.rows[self.axis].alias("step")
        if self.worker or self.phase != "train":
            steps = steps.cum_max()
        launches = label_launches(steps.to_frame()).drop("step")
        if (last := launches["launch"][-1]) > 1:
            message = (
                f"its {self.axis} goes back, so it was read as {last} launches of one run; "
                "if they are separate runs, add a column named run or seed"
            )
            self._note("restarted", message)
        return launches

    def _settle_counter(self, counter: str) -> None:
        """Beside episodes, a column such as `steps` is their length or a running count. In doubt it is neither."""
        changes = np.diff(self.rows[counter].to_numpy().astype(float))
        within = (np.diff(self.launches["launch"].to_numpy()) == 0) & ~np.isnan(changes)
        changes = changes[within]
        rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
        name = counter.lower()
        if falls or 2 * rises < len(changes):
            may_be_length = "step" in name and self.unit in (None, "env_step") and not re.search("global|cum", name)
            # A value that never changes may be a budget or a checkpoint's step, but plain `steps` is not.
            varies = 4 * rises < 3 * len(changes) if falls else self.unit is None and name.endswith("steps")
            if may_be_length and varies and not self.worker:
                self.length = self.length or counter
            self.counter = None
        elif self.length and len(changes) and (changes == self.rows[self.length].to_numpy()[1:][within]).all():
            self.unit = "env_step"
        elif len(changes) < _ROWS_TO_TELL and re.fullmatch(r"time.?steps", name):
            self.unit = None
        elif "global" in name or (len(changes) >= _ROWS_TO_TELL and not self.length and changes.mean() > 1):
            self._guess_unit(counter)

    def _guess_unit(self, counter: str) -> None:
        if self.unit is None and re.fullmatch(r"(.*/)?(global.?)?steps?", counter.lower()):
            self.unit = "env_step"
            self.run.inferred.add("step_unit")

    def _holds_means(self) -> bool:
        """Whether a row stands for all the episodes since the one before, although its names do not say so."""
        if self.length and (np.nan_to_num(self.rows[self.length].to_numpy()) % 1).any():
            return True
        if not self.counter or self.worker or self.rows.height < 3:
            return False
        # Single episodes do not end at every 800th step, with others left out between them.
        strides, skips = (np.diff(self.rows[name].to_numpy()) for name in (self.counter, self.axis))
        return bool(np.mean(strides == strides[0]) > 0.9 and np.mean(skips > 1) > 0.5)

    def _add_episodes(self, reward: str) -> None:
        rows = self.rows
        episodes = self.launches.with_columns(
            rows[self.axis].alias("logged_episode"), rows[reward].alias("reward"), *self._clock("ended_at")
        )
        if self.worker and rows[self.worker].dtype.is_numeric():
            episodes = episodes.with_columns(rows[self.worker].cast(pl.Int64, strict=False).alias("worker"))
        if (elapsed := self.columns.facts.get("elapsed")) and rows[elapsed].dtype.is_numeric():
            episodes = episodes.with_columns(rows[elapsed].alias("elapsed_seconds"))
        if self.length:
            episodes = episodes.with_columns(rows[self.length].cast(pl.Int64, strict=False).alias("length"))
        if self.counter and self.unit == "env_step":
            episodes = episodes.with_columns(rows[self.counter].alias("env_step"))
        # A row with no reward is an episode unless another row gives that episode's reward.
        lacks = pl.col("reward").is_null()
        if episodes["reward"].null_count():
            number = pl.col("logged_episode")
            first_of_none = lacks.all().over("launch", number) & pl.struct("launch", number).is_first_distinct()
            episodes = episodes.filter(~lacks | (first_of_none & number.is_not_null()))
        if self.length and self.phase == "train" and "env_step" not in episodes.columns:
            episodes = _with_summed_steps(episodes, numbered_together=not self.worker)
        self.run.add_episodes(episodes, phase=self.phase)

    def _is_running_total(self) -> bool:
        name = self.columns.reward
        if name is None or "cum" not in name.lower():
            return False
        changes = np.diff(self.rows[name].drop_nulls().to_numpy())
        if total := len(changes) >= _ROWS_TO_TELL and bool((changes > 0).all() or (changes < 0).all()):
            self._note("running_total", f"its {name} only moves one way, like a total over episodes: it is no reward")
        return total

    def _has_values(self, name: str | None) -> bool:
        return name is not None and self.rows[name].null_count() < self.rows.height

    def _has_clock(self) -> bool:
        """Whether a time column holds seconds since 1970, and not milliseconds or seconds since the start."""
        name = self.columns.facts.get("logged_at")
        if name is None or not self._has_values(name) or not self.rows[name].dtype.is_numeric():
            return False
        return self.rows[name].is_between(1e9, 1e10).all()

    def _clock(self, alias: str) -> list[pl.Series]:
        return [self.rows[self.columns.facts["logged_at"]].alias(alias)] if self._has_clock() else []

    def _note(self, code: str, message: str) -> None:
        if not self.file.has_problem(code):
            self.file.report(code, message, severity="warning")


def _with_summed_steps(episodes: pl.DataFrame, numbered_together: bool) -> pl.DataFrame:
    """Add `env_step` as the sum of lengths, unless the table holds only a sample or the tail of the episodes."""
    counted = episodes.filter(~pl.col("superseded"))["logged_episode"].drop_nulls().to_numpy()
    skips = np.diff(counted) != 1
    if not len(counted) or counted[0] > 1 or (numbered_together and 2 * skips.sum() > len(skips)):
        return episodes
    length = pl.when(~pl.col("superseded")).then("length")
    skipped = (pl.when(~pl.col("superseded")).then("logged_episode").forward_fill().diff() > 1).fill_null(False)
    missing = (skipped | pl.col("length").is_null()).cum_max() if numbered_together else pl.lit(True)
    return episodes.with_columns(env_step=length.cum_sum(), env_step_estimated=missing)
