"""Turns one run's part of a user's table into episodes, evaluations and metrics.

A sweep's table has thousands of runs, so the usual way makes no polars query: each costs more than a small run's rows.
"""

import hashlib
import re

import numpy as np
import polars as pl

from runlake.transforms.kit.launches import label_launches
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run
from runlake.transforms.readers.tables.columns import Columns
from runlake.transforms.readers.tables.split import ROW, RunPart, shown

_ROWS_TO_TELL = 8
"""So many episode lengths in a row hardly ever rise by chance."""


def add_rows(run: Run, part: RunPart, columns: Columns, file: File) -> None:
    _add_keys(run, part, columns)
    run.marks = [_start_fingerprint(part)]
    run.mode = "train" if "train" in part.phases else "test"
    for phase, rows in part.phases.items():
        others = [column for column in rows.get_columns() if column.name not in (*part.keys, columns.phase)]
        _Phase(run, file, columns, pl.DataFrame(others), phase).add(part.rare)


def _add_keys(run: Run, part: RunPart, columns: Columns) -> None:
    """Store the values that name the run as its seed, algorithm, environment, settings or labels."""
    for name, value in part.keys.items():
        whole = int(value) if isinstance(value, float) and value.is_integer() else None
        if name == columns.seed and whole is not None and abs(whole) < 2**53:
            run.seed = whole
        elif name == columns.algorithm and isinstance(value, str):
            run.algorithm = value
        elif name == columns.environment and isinstance(value, str):
            run.environment = value
        elif value is not None and name in part.settings:
            run.add_settings({name: value if whole is None else whole})
        elif value is not None:
            run.add_attribute("label", name, shown(value))


def _start_fingerprint(part: RunPart) -> str:
    """Many runs begin with the same episode and reward, so this takes all the first row's numbers."""
    first_row = next(iter(part.phases.values())).row(0, named=True)
    rare = [] if part.rare is None else part.rare.filter(pl.col(ROW) == first_row.pop(ROW))["value"].to_list()
    numbers = sorted(shown(float(value)) for value in (*first_row.values(), *rare) if isinstance(value, int | float))
    keys = sorted(shown(value).lower() for value in part.keys.values() if value is not None)
    return hashlib.sha256(repr((keys, numbers)).encode()).hexdigest()[:16]


class _Phase:
    """The rows of one run and phase. Their values can correct what the names say of `length`, `counter` and `unit`."""

    def __init__(self, run: Run, file: File, columns: Columns, rows: pl.DataFrame, phase: str) -> None:
        self.run, self.file, self.columns, self.rows, self.phase = run, file, columns, rows, phase
        self.worker, self.axis = columns.worker, columns.axis
        self.length, self.counter, self.unit = columns.length, columns.counter, columns.counter_unit
        self.clock = columns.logged_at if self._holds_epoch_seconds(columns.logged_at) else None
        self.launches = self._launches()
        if columns.episode and columns.counter:
            self._settle_counter(columns.counter)
        elif columns.counter:
            self._guess_unit(columns.counter)

    def add(self, rare: pl.DataFrame | None) -> None:
        columns, rows = self.columns, self.rows
        is_main = self.phase == self.run.mode
        reward = columns.reward if self._has_values(columns.reward) and not self._is_running_total() else None
        step, unit = (self.counter, self.unit) if self.counter else (self.axis, "episode")
        if columns.episode and unit is None and not rows[columns.episode].null_count():
            step, unit = columns.episode, "episode"
        used = {step, columns.episode, self.worker, self.clock, ROW}
        has_episodes = columns.episode is not None and not self._holds_means()
        if reward and has_episodes:
            self._add_episodes(reward)
            used |= {reward, self.length}
        elif is_main:
            self.run.reward_tag = columns.mean_reward if self._has_values(columns.mean_reward) else reward

        points = self.launches.hstack(self._renamed(step=step, logged_at=self.clock))
        for column in rows.get_columns():
            if column.name not in used and column.dtype.is_numeric():
                values = points.hstack([column.cast(pl.Float64).alias("value")])
                values = values.drop_nulls("value") if column.null_count() else values
                tag = column.name if is_main else f"{self.phase}/{column.name}"
                self.run.add_metrics(values, tag=tag, step_unit=unit)
        if rare is not None:
            own = points.with_columns(rows[ROW]).join(rare, on=ROW, maintain_order="left_right").drop(ROW)
            prefix = "" if is_main else f"{self.phase}/"
            self.run.add_metrics(own.with_columns(tag=prefix + pl.col("tag")), step_unit=unit)
        score = columns.evaluation_reward
        if score is None and not is_main and not has_episodes:  # A training's test rows are its evaluations.
            score = columns.mean_reward or reward
        if score:
            self.run.add_evaluations(points.with_columns(reward=rows[score]).drop_nulls("reward"), step_unit=unit)

        if self.phase == "train" and self.counter and self.unit == "env_step":
            steps = rows[self.counter].filter(~self.launches["superseded"]).drop_nulls()
            self.run.total_steps = int(steps.to_numpy().max()) if len(steps) else None
        if is_main and self.clock:
            times = rows[self.clock].drop_nulls().to_numpy()
            self.run.started_at, self.run.ended_at = float(times.min()), float(times.max())

    def _launches(self) -> pl.DataFrame:
        """Counters that go back start a new launch, but those of parallel workers or of test rounds prove nothing."""
        steps = self.rows[self.axis].alias("step")
        if self.worker or self.phase != "train":
            steps = steps.cum_max()
        launches = label_launches(steps.to_frame())
        launches.drop_in_place("step")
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
        numeric = {column.name for column in self.rows.get_columns() if column.dtype.is_numeric()}
        measures = self._renamed(
            logged_episode=self.axis,
            reward=reward,
            ended_at=self.clock,
            elapsed_seconds=self.columns.elapsed if self.columns.elapsed in numeric else None,
            env_step=self.counter if self.unit == "env_step" else None,
        )
        counts = self._renamed(length=self.length, worker=self.worker if self.worker in numeric else None)
        episodes = self.launches.hstack([*measures, *(count.cast(pl.Int64, strict=False) for count in counts)])
        # A row with no reward is an episode unless another row gives that episode's reward.
        if episodes["reward"].null_count():
            lacks, number = pl.col("reward").is_null(), pl.col("logged_episode")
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
        is_total = len(changes) >= _ROWS_TO_TELL and bool((changes > 0).all() or (changes < 0).all())
        if is_total:
            self._note("running_total", f"its {name} only moves one way, like a total over episodes: it is no reward")
        return is_total

    def _has_values(self, name: str | None) -> bool:
        return name is not None and self.rows[name].null_count() < self.rows.height

    def _holds_epoch_seconds(self, name: str | None) -> bool:
        """Whether a time column holds seconds since 1970, and not milliseconds or seconds since the start."""
        if name is None or not self._has_values(name) or not self.rows[name].dtype.is_numeric():
            return False
        return self.rows[name].is_between(1e9, 1e10).all()

    def _renamed(self, **names: str | None) -> list[pl.Series]:
        """Return the table's columns under the warehouse's names, without those that are given as None."""
        return [self.rows[name].alias(stored) for stored, name in names.items() if name]

    def _note(self, code: str, message: str) -> None:
        if not self.file.has_problem(code):
            self.file.report(code, message, severity="warning")


def _with_summed_steps(episodes: pl.DataFrame, numbered_together: bool) -> pl.DataFrame:
    """Add `env_step` as the sum of lengths, unless the table holds only a sample or the tail of the episodes."""
    numbers, counts = episodes["logged_episode"].to_numpy(), ~episodes["superseded"].to_numpy()
    numbered = np.flatnonzero(counts & ~np.isnan(numbers))
    strides = np.diff(numbers[numbered])
    is_sample = numbered_together and 2 * np.count_nonzero(strides != 1) > len(strides)
    if not len(numbered) or numbers[numbered[0]] > 1 or is_sample:
        return episodes
    lengths = episodes["length"].to_numpy()
    is_missing = np.isnan(lengths)
    is_summed = counts & ~is_missing
    steps = pl.Series("env_step", np.cumsum(np.where(is_summed, lengths, 0).astype(np.int64)))
    if not is_summed.all():
        steps.scatter(np.flatnonzero(~is_summed), None)
    is_missing[numbered[1:][strides > 1]] = True
    estimated = np.logical_or.accumulate(is_missing) | (not numbered_together)
    return episodes.hstack([steps, pl.Series("env_step_estimated", estimated)])
