"""What the logger and the evaluations wrote. Event files, progress files and evaluations.npz repeat each other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from runlake.transforms.kit.events import EventLog, Launch
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3 import kinds
from runlake.transforms.readers.sb3.kinds import EVALUATION_TAG
from runlake.transforms.readers.sb3.progress import Progress

_ELAPSED_TAGS = ("time/time_elapsed", "misc/time_elapsed", "time_elapsed")


@dataclass
class Logs:
    events: EventLog | None = None
    events_count_steps: bool = False
    """Whether SB3's logger wrote the event files. Baselines' counts its dumps."""
    progress: Progress | None = None
    rounds: pl.DataFrame | None = None
    """The rows of evaluations.npz."""

    @property
    def launches(self) -> list[Launch]:
        return self.events.launches if self.events and self.events_count_steps else []

    @property
    def marks(self) -> list[str]:
        marks = self.events.start_fingerprints if self.events else []
        if self.progress:
            marks.append(self.progress.mark)
        if self.rounds is not None:
            marks.append(f"evaluation:{self.rounds['step'][0]}:{self.rounds['reward'][0]!r}")
        return marks

    @property
    def max_step(self) -> int | None:
        """The highest step of the launches that count."""
        steps = [self.events.max_step if self.events and self.events_count_steps else None]
        if not self._last_launch_lost:
            steps.append(self.progress.max_step if self.progress else None)
            if self.rounds is not None:
                steps.append(int(self.rounds["step"].to_numpy()[~self.rounds["superseded"].to_numpy()].max()))
        return max(filter(None, steps), default=None)

    @property
    def duration(self) -> float | None:
        """The trainer's own time, from a progress file of one launch."""
        if self.progress is None or self.progress.rows["launch"][-1] > 1:
            return None
        tag = self.progress.tag(*_ELAPSED_TAGS)
        seconds = np.fmax.reduce(self.progress.values[:, self.progress.tags.index(tag)]) if tag else np.nan
        return float(seconds) if np.isfinite(seconds) else None

    @property
    def _last_launch_lost(self) -> bool:
        return bool(self.launches) and self.launches[-1].verdict.lost

    def evaluations_disagree(self) -> bool:
        """Whether evaluations.npz is from another training than the event files."""
        if self.events is None or self.rounds is None or (self.events.max_step or 0) <= 2 * self.rounds["step"][0]:
            return False
        logged = self.events.series(EVALUATION_TAG)["value"].to_numpy()
        means = self.rounds["reward"].to_numpy()[:100, None]
        return not np.isclose(means, logged, rtol=1e-4, atol=1e-6, equal_nan=True).any()

    def add_metrics(self, run: Run) -> None:
        """Take each tag from the event files, which have times and every launch, else from the progress file."""
        events = self.events
        if events and self.progress:
            behind = (events.max_step or 0) < (self.progress.max_step or 0)
            if behind or not self.events_count_steps:
                events = None
        tags = list(events.tags) if events else []
        if events:
            events.add_to(run, "env_step" if self.events_count_steps else None)
        if self.progress:
            points = self.progress.points([tag for tag in self.progress.tags if tag not in tags])
            run.add_metrics(self._of_last_launch(points), step_unit="env_step")
            tags += self.progress.tags
        run.reward_tag = kinds.find_tag(tags, *kinds.REWARD_TAGS)

    def add_evaluations(self, run: Run) -> pl.DataFrame | None:
        """Add each round once, and return those of the last launch."""
        logged = None
        wanted = self.rounds is None or len(self.launches) > 1
        if wanted and self.events and self.events_count_steps and EVALUATION_TAG in self.events.tags:
            logged = self.events.series(EVALUATION_TAG).rename({"value": "reward"})
        elif self.rounds is None and self.progress and (tag := self.progress.tag(EVALUATION_TAG)):
            logged = self.progress.points([tag]).drop("tag").rename({"value": "reward"})
        if self.rounds is None:
            if logged is not None:
                run.add_evaluations(logged, step_unit="env_step")
            return logged
        rounds = self.rounds
        if logged is not None:
            rounds = self._label_by_events(rounds, logged)
            # A new EvalCallback overwrites the file, so earlier launches' rounds are in the event files alone.
            run.add_evaluations(logged.filter(logged["launch"] < rounds["launch"][0]), step_unit="env_step")
        run.add_evaluations(rounds, step_unit="env_step")
        return self.rounds

    @staticmethod
    def _label_by_events(rounds: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
        """The file's rounds are the last ones that were logged."""
        last = logged.tail(rounds.height)
        if last.height < rounds.height:
            return rounds
        return rounds.with_columns(last["launch"], last["superseded"])

    def _of_last_launch(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each launch empties the progress file, so its rows are the last one's."""
        if len(self.launches) < 2:
            return rows
        last = self.launches[-1]
        return rows.with_columns(pl.col("launch") + (last.number - 1), pl.col("superseded") | last.verdict.lost)
