"""The three files that ML-Agents writes when it exits, and whether they speak of the launch that the events show.

They are replaced at every exit and outlive `--force`, while event files are kept for each behavior. So they can be
older than a behavior's events (it is live, or was killed) or newer (it took no part in the last launch).
"""

from enum import Enum, auto
from typing import Any

from runlake.transforms.kit.events import EventLog, Launch
from runlake.transforms.kit.launches import Verdict, judge
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.readers.ml_agents.layout import Layout
from runlake.transforms.readers.ml_agents.status import ListedSave, TrainingStatus
from runlake.transforms.readers.ml_agents.timers import Timers, section

_ROUNDING_SECONDS = 1
"""The timers' times, and TensorFlow's first record, are rounded down to a second."""


class Fit(Enum):
    CURRENT = auto()
    """They come from the behavior's last launch, or nothing says otherwise."""
    SAME_TRAINING = auto()
    """They come from another launch of the same training."""
    OTHER_TRAINING = auto()


class ExitFiles:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.status = TrainingStatus(layout.status)
        self.config = read_settings(layout.config)
        self.timers = Timers(layout.timers)
        behaviors = section(self.config, "behaviors")
        self.configured = {str(name): section(behaviors, name) for name in behaviors}
        self.flags: dict[str, Any] = {
            **self.timers.flags,
            **section(self.config, "env_settings"),
            **section(self.config, "checkpoint_settings"),
        }
        self.resumed = self.flags.get("resume") is True
        self.inference = self.flags.get("inference") is True
        # Inference saves no checkpoint, so the newest one does not date the files then.
        saved_at = [save.created_at for saves in self.status.saves.values() for save in saves if not self.inference]
        self.written_at = max(filter(None, (self.timers.ended_at, *saved_at)), default=None)

    def saves(self, behavior: str | None) -> list[ListedSave]:
        return self.status.saves.get(behavior or "", [])

    def older_than(self, launch: Launch) -> bool:
        """Whether the launch started after the files were written."""
        if self.written_at is None or launch.started_at is None:
            return False
        return launch.started_at > self.written_at + _ROUNDING_SECONDS

    def newer_than(self, launch: Launch) -> bool:
        """Whether the launch started before the one that wrote the files."""
        if self.timers.started_at is None or launch.started_at is None:
            return False
        return launch.started_at < self.timers.started_at - _ROUNDING_SECONDS

    def fit(self, name: str | None, log: EventLog) -> Fit:
        """Compare the files with the launches of the attempt that counts."""
        launches = [launch for launch in log.launches if not launch.verdict.lost]
        if not launches:
            return Fit.CURRENT
        if any(not self.older_than(later) for later in log.launches[launches[-1].number :]):
            return Fit.OTHER_TRAINING  # A shorter attempt came after, and wrote them.
        if self.older_than(launches[-1]):
            return Fit.OTHER_TRAINING if self.older_than(launches[0]) else Fit.SAME_TRAINING
        if self.newer_than(launches[-1]):
            if not self.resumed:
                return Fit.OTHER_TRAINING
            entries = self.saves(name)
            if any((entry.created_at or 0) >= (self.timers.started_at or 0) for entry in entries):
                return Fit.CURRENT  # It took part, and that launch's event file is gone.
            return Fit.SAME_TRAINING if entries or name in self.configured else Fit.OTHER_TRAINING
        left_over = self.configured and name is not None and name not in self.configured
        return Fit.OTHER_TRAINING if left_over and name not in self.status.saves else Fit.CURRENT

    def left_over(self, name: str | None, launches: list[Launch]) -> list[ListedSave]:
        """Return the checkpoints from before the first launch, whose steps it went through again.

        `--resume` takes them over from a status file that outlived `--force`.
        """
        first = next((launch for launch in launches if launch.spans), None)
        if first is None or first.started_at is None or first.first_step is None:
            return []
        began, step = launches[0].started_at or first.started_at, first.first_step
        return [save for save in self.saves(name) if save.created_at and save.created_at < began and save.step >= step]

    def set_false_start_aside(self, log: EventLog) -> None:
        """Supersede the last launches that logged no scalar, unless they belong to the attempt that counts."""
        logging = [launch for launch in log.launches if launch.spans]
        if not logging:
            return
        silent = log.launches[logging[-1].number :]
        started_anew = bool(silent) and self.flags.get("resume") is False and not self.older_than(silent[-1])
        if logging[-1].verdict.lost or started_anew:
            for launch in silent:
                launch.verdict = Verdict(lost=True)

    def set_inference_aside(self, log: EventLog) -> Launch | None:
        """Supersede a last launch that only watched a trained policy play, and return it.

        `--resume --inference` logs on as if training went on, so its points would end up on the learning curve.
        """
        if not (self.inference and self.resumed) or len(log.launches) < 2:
            return None
        *trained, last = log.launches
        if self.older_than(last) or self.newer_than(last):
            return None
        for launch, verdict in zip(trained, judge([launch.spans for launch in trained]), strict=True):
            launch.verdict = verdict
        last.verdict = Verdict(lost=True)
        return last
