"""What the logger and the evaluations wrote. Event files, progress files and evaluations.npz repeat each other."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from runlake.transforms.formats.arrays import read_npz
from runlake.transforms.formats.records import read_records
from runlake.transforms.formats.table import read_table
from runlake.transforms.kit.events import EventLog, Launch
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.kinds import EVALUATION_TAG, PROGRESS_JSON, REWARD_TAGS, STEP_KEYS

_ELAPSED_TAGS = ("time/time_elapsed", "misc/time_elapsed", "time_elapsed")


@dataclass
class Logs:
    events: EventLog | None = None
    events_count_steps: bool = False
    """Whether SB3's logger wrote the event files. Baselines' counts its dumps."""
    progress: TableLog | None = None
    rounds: pl.DataFrame | None = None
    """The rows of evaluations.npz."""

    @property
    def launches(self) -> list[Launch]:
        return self.events.launches if self.events and self.events_count_steps else []

    @property
    def start_fingerprints(self) -> list[str]:
        found = [mark for log in (self.events, self.progress) if log for mark in log.start_fingerprints]
        if self.rounds is not None:
            found.append(f"evaluation:{self.rounds['step'][0]}:{self.rounds['reward'][0]!r}")
        return found

    @property
    def max_step(self) -> int | None:
        """The highest step of the launches that count. The files other than events hold only the last launch."""
        steps = [self.events.max_step if self.events and self.events_count_steps else None]
        if not (self.launches and self.launches[-1].verdict.lost):
            steps.append(self.progress.last_step(self.progress.tags) if self.progress else None)
            if self.rounds is not None:
                steps.append(int(self.rounds["step"].to_numpy()[~self.rounds["superseded"].to_numpy()].max()))
        return max(filter(None, steps), default=None)

    def evaluations_disagree(self) -> bool:
        """Whether evaluations.npz is from another training than the event files."""
        if self.events is None or self.rounds is None or (self.events.max_step or 0) <= 2 * self.rounds["step"][0]:
            return False
        logged = self.events.series(EVALUATION_TAG)["value"].to_numpy()
        means = self.rounds["reward"].to_numpy()[:100, None]
        return not np.isclose(means, logged, rtol=1e-4, atol=1e-6, equal_nan=True).any()

    def add_metrics(self, run: Run) -> None:
        """Take each tag from the event files, which have times and every launch, else from the progress file."""
        events, progress = self.events, self.progress
        reach = (progress.last_step(progress.tags) if progress else None) or 0
        if events and progress and (not self.events_count_steps or (events.max_step or 0) < reach):
            events = None
        tags = list(events.tags) if events else []
        if events:
            events.add_to(run, "env_step" if self.events_count_steps else None)
        if progress:
            rest = progress.without(tags)
            if len(self.launches) > 1:
                # Each launch empties the progress file, so its rows are the last one's.
                last = self.launches[-1]
                relabelled = (pl.col.launch + (last.number - 1), pl.col.superseded | last.verdict.lost)
                rest.rows = rest.rows.with_columns(relabelled)
            rest.add_to(run, lambda tag: "env_step")
            tags += progress.tags
        run.reward_tag = _find_tag(tags, *REWARD_TAGS)

    def add_evaluations(self, run: Run) -> pl.DataFrame | None:
        """Add each round once, and return those of the last launch."""
        rounds = self.rounds
        if rounds is None:
            rounds = self._rounds_in_events()
            if rounds is None and self.progress and (tag := _find_tag(self.progress.tags, EVALUATION_TAG)):
                rounds = self.progress.series(tag).rename({"value": "reward"})
        elif len(self.launches) > 1 and (logged := self._rounds_in_events()) is not None:
            # A new EvalCallback overwrites the file. Its rounds are the last ones, and the events alone have the rest.
            if logged.height >= rounds.height:
                rounds = rounds.with_columns(logged.tail(rounds.height).select("launch", "superseded"))
            run.add_evaluations(logged.filter(logged["launch"] < rounds["launch"][0]), step_unit="env_step")
        if rounds is not None:
            run.add_evaluations(rounds, step_unit="env_step")
        return rounds if self.rounds is None else self.rounds

    def _rounds_in_events(self) -> pl.DataFrame | None:
        if self.events and self.events_count_steps and EVALUATION_TAG in self.events.tags:
            return self.events.series(EVALUATION_TAG).rename({"value": "reward"})
        return None


def read_progress(file: File, kind: str | None) -> TableLog | None:
    """Read progress.csv or progress.json, which have one sparse row for each dump. None for a file with no rows."""
    table = read_records(file) if kind == PROGRESS_JSON else read_table(file)
    if table is None or table.frame.is_empty():
        return None
    axis = table.name(*STEP_KEYS)
    numeric = table.numeric(*REWARD_TAGS, EVALUATION_TAG)
    steps = table.integers(axis) if axis else None
    # Where 1.024 stands for 1024, a 1.000 cannot be trusted either.
    if axis is None or steps is None or steps.null_count() != table.frame[axis].null_count():
        steps = pl.Series(dtype=pl.Int64).clear(table.frame.height)
    # The logger takes new columns from a set, so their order differs between two runs of one script.
    columns = {tag: numeric[tag] for tag in sorted(numeric) if tag != axis}
    log = TableLog(file, axis, label_launches(steps.to_frame("step")), columns, sparse=table.sparse_numeric())
    # The first row stays the same while the file gains columns.
    first_cells = sorted(f"{tag.lower()}={cell:.6g}" for tag, cell in log.first_row.items())
    log.start_fingerprints = [f"progress:{steps[0]}:{','.join(first_cells)}"]
    if (elapsed := _find_tag(log.tags, *_ELAPSED_TAGS)) and log.rows["launch"][-1] == 1:
        log.duration_seconds = log.extent(log.column(elapsed))[1]
    return log if log.tags else None


def read_evaluations(file: File) -> pl.DataFrame | None:
    """Read EvalCallback's evaluations.npz: each round's step, reward, reward_std, episode_count and launch."""
    arrays = read_npz(file) if file.size else None
    if arrays is None:
        return None
    steps, results = arrays.get("timesteps"), arrays.get("results")
    if steps is None or results is None:
        if not file.has_problem():
            file.report("malformed", "lacks the arrays timesteps and results")
        return None
    if steps.ndim != 1 or results.shape[:1] != steps.shape or not np.isfinite(steps).all():
        file.report("malformed", f"has timesteps of shape {steps.shape} that do not fit results of {results.shape}")
        return None
    if not results.size:
        return None
    if results.ndim > 2 and results.size != steps.size * results.shape[1]:
        file.report("malformed", f"has results of shape {results.shape}, which is not one reward for each episode")
        return None
    rewards = results.reshape(len(steps), -1).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        rounds = {"step": steps.astype(np.int64), "reward": rewards.mean(axis=1)}
        if results.ndim > 1:
            rounds |= {"reward_std": rewards.std(axis=1), "episode_count": np.full(len(steps), rewards.shape[1])}
    return label_launches(pl.DataFrame(rounds), repeats=False)


def _find_tag(tags: Collection[str], *names: str) -> str | None:
    """Return the first of these lower-case names that is a tag, in any case and with spaces or underscores."""
    spelled = {tag.lower().replace(" ", "_"): tag for tag in tags}
    return next(filter(None, (spelled.get(name.replace(" ", "_")) for name in names)), None)
