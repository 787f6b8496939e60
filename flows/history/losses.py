"""Which of a run's files no longer give what they gave, and so which stored rows must be kept.

A kept row names those files in `kept_from`, as a JSON list of paths from the run's folder.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from runlake.core.paths import relative
from runlake.flows.history.records import ClaimRecord, KnownFile, RunRecord, storable
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import BEING_WRITTEN

Condition = Literal["away", "damaged", "whole"]
UNKNOWN_FILE = "[]"
"""The `kept_from` of rows whose file was not recorded."""


class FileChanges(NamedTuple):
    """What the crawl saw of a stored claim's files."""

    claim: ClaimRecord
    departed: list[KnownFile]
    """Those that are gone, or that have changed and are no reader's now."""
    untouched: bool
    """Whether all are as they were."""
    only_departures: bool
    """Whether some have departed, and nothing else has happened."""
    new_readers: bool
    """Whether the readers have changed since, and may know better."""

    def may_retire(self, record: RunRecord) -> bool:
        """Whether all that a run holds is still in its files, which better readers have now looked at."""
        return self.untouched and self.new_readers and record.is_present and not record.has_kept_rows


def known_file(file: File, refused: bool) -> KnownFile:
    """Describe a file that was just read. `refused` says that its reader did not get to the end."""
    errors = sum(problem.severity == "error" for problem in file.problems)
    opened = file.was_opened or refused
    return KnownFile(
        file.location, file.size, file.stamp, file.known_kind, opened, errors, file.has_problem("unreadable")
    )


def is_damaged(file: File) -> bool:
    return file.has_problem(severity="error") or file.has_problem(BEING_WRITTEN) or file.has_problem("cut_off")


class Losses:
    """Compares a claim's files, just read, with what was known of them."""

    def __init__(self, changes: FileChanges, location: str, files: Sequence[File], refused: bool) -> None:
        lone = any(file.location == location for file in files)
        self._folder = location.rpartition("/")[0] if lone else location
        self._conditions = {self._name(file.location): _condition(file, refused) for file in files}
        known = {file.location: file for file in changes.claim.files}
        lost = [file.location for file in changes.departed if file.was_opened]
        shorter = []
        self.is_certain = bool(lost)
        """Whether rows are likely lost, even if the run has as many as before."""
        self.has_news = False
        """Whether any file that was read is new or has changed."""
        for file in files:
            before = known.get(file.location)
            changed = before is None or (before.stamp != file.stamp and not changes.untouched)
            self.has_news |= changed and file.was_opened
            if before is None or not before.was_opened:
                continue
            # If a file is as it was, fewer rows mean that the reader has changed its mind.
            condition = _condition(file, refused)
            if condition == "away" or (condition == "damaged" and changed):
                lost.append(file.location)
                self.is_certain |= condition == "away" or known_file(file, refused).errors > before.errors
            elif file.size < before.size:
                shorter.append(file.location)
        self.newly_lost = self._label(lost or shorter) if known else UNKNOWN_FILE
        """The `kept_from` of stored rows that no file gives now. None if nothing can have been lost."""
        self.lost_log = self.newly_lost if lost or not known else None
        """The same, unless the files have only become shorter."""
        self.is_certain |= not known

    @property
    def has_files_away(self) -> bool:
        return self.newly_lost is not None and self.condition(self.newly_lost) == "away"

    def condition(self, kept_from: str) -> Condition:
        """Return the worst condition among the files that rows were kept from."""
        conditions = {self._conditions.get(name, "away") for name in json.loads(kept_from)} or {"away"}
        return "away" if "away" in conditions else "damaged" if "damaged" in conditions else "whole"

    def _name(self, location: str) -> str:
        return storable(relative(location, self._folder))

    def _label(self, locations: list[str]) -> str | None:
        return json.dumps(sorted(map(self._name, locations)), ensure_ascii=False) if locations else None


def _condition(file: File, refused: bool) -> Condition:
    if refused or file.has_problem("unreadable"):
        return "away"
    return "damaged" if is_damaged(file) or not file.size else "whole"
