"""What an ingest tells its caller, while it runs and when it ends."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runlake.flows.history.records import ProblemRow


class Observer:
    """Hears how an ingest is getting on. This one keeps it to itself."""

    def say(self, message: str) -> None:
        pass

    def progress(self, done: int, total: int) -> None:
        """Counts the folders and lone files to be read."""


@dataclass
class IngestResult:
    """What an ingest did."""

    ingest_id: str | None
    """None if nothing had changed, so that nothing was published."""
    snapshot: Path
    runs_read: int = 0
    runs_unchanged: int = 0
    runs_failed: int = 0
    runs_missing: int = 0
    """Runs that were on disk at the last ingest and are not now."""
    frameworks: dict[str, int] = field(default_factory=dict)
    """The runs found in these sources, by framework."""
    problems: "list[ProblemRow]" = field(default_factory=list)
    """The rows of `problems` for what was read this time."""
    notes: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """Lines on what was guessed, what could not be told and what was passed over, with a rule to paste."""

    @property
    def has_errors(self) -> bool:
        return any(problem["severity"] == "error" for problem in self.problems)
