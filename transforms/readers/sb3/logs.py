"""What the logger and the evaluations wrote. Event files, progress files and evaluations.npz repeat each other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from runlake.transforms.kit.events import EventLog, Launch
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.kinds import EVALUATION_TAG, REWARD_TAGS
from runlake.transforms.readers.sb3.progress import Progress, find_tag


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
    def start_fingerprints(self) -> list[str]:
        found = self.events.start_fingerprints if self.events else []
        if self.progress:
            found.append(self.progress.start_fingerprint)
        if self.rounds is not None:
            found.append(f"evaluation:{self.rounds['step'][0]}:{self.rounds['reward'][0]!r}")
        return found

    @property
    def max_step(self) -> int | None:
        """The highest step of the launches that count. The files other than events hold only the last launch."""
        steps = [self.events.max_step if self.events and self.events_count_steps else None]
        if not (self.launches and self.launches[-1].verdict.lost):
            steps.append(self.progress.max_step if self.progress else None)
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
        if events and progress and (not self.events_count_steps or (events.max_step or 0) < (progress.max_step or 0)):
            events = None
        tags = list(events.tags) if events else []
        if events:
            events.add_to(run, "env_step" if self.events_count_steps else None)
        if progress:
            points = progress.points.filter(~progress.points["tag"].is_in(tags)) if tags else progress.points
            if len(self.launches) > 1:
                # Each launch empties the progress file, so its rows are the last one's.
                last = self.launches[-1]
                points = points.with_columns(pl.col.launch + (last.number - 1), pl.col.superseded | last.verdict.lost)
            run.add_metrics(points, step_unit="env_step")
            tags += progress.tags
        run.reward_tag = find_tag(tags, *REWARD_TAGS)

    def add_evaluations(self, run: Run) -> pl.DataFrame | None:
        """Add each round once, and return those of the last launch."""
        rounds = self.rounds
        if rounds is None:
            rounds = self._rounds_in_events()
            if rounds is None and self.progress and (tag := find_tag(self.progress.tags, EVALUATION_TAG)):
                rounds = self.progress.points.filter(tag=tag).drop("tag").rename({"value": "reward"})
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
