"""What the warehouse knows of a claim and of a run, between one ingest and the next."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from runlake.core.paths import relative
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.secrets import mask
from runlake.transforms.model.settings import Setting

SERIES_TABLES = ("episodes", "evaluations", "metrics")
COUNTED_TABLES = (*SERIES_TABLES, "checkpoints")
SHARED_FACTS = ("algorithm", "environment", "seed")
"""What one log of a training can tell of another."""
UNKNOWN_START = "unknown"
"""The fingerprint of a run whose record was damaged."""


class ProblemRow(TypedDict):
    """A row of `problems`."""

    source: str
    path: str
    run_id: str | None
    line: int | None
    severity: str
    code: str
    message: str


def problem_row(problem: Problem, source: str, run_id: str | None = None) -> ProblemRow:
    path = relative(problem.location, source)
    return ProblemRow(
        source=storable(source),
        path=storable(path),
        run_id=run_id,
        line=problem.line,
        severity=problem.severity,
        code=problem.code,
        message=storable(mask(problem.message)),
    )


def storable(text: str) -> str:
    """Parquet cannot hold the half surrogate pairs that stand for the bytes of a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()


def count_errors(problems: list[ProblemRow]) -> int:
    return sum(problem["severity"] == "error" for problem in problems)


class SeriesDigest(NamedTuple):
    """What a run shares with its copies."""

    length: int
    checksums: list[int]
    """Of ever longer starts of its main series, and last of the whole."""
    is_evidence: bool
    """Whether equal series are enough to take another run for a copy."""
    modified: float
    """When its newest file was written."""


class SaveTime(NamedTuple):
    """The step and time of a checkpoint. They tell trainings apart where there is no start fingerprint."""

    step: int
    time: float


class Course(NamedTuple):
    """The extent of a run's training curve, and a few of its values."""

    table: str
    """Where the curve is: episodes, metrics or evaluations."""
    unit: str
    """The column that `first` and `last` are from."""
    first: int
    last: int
    interval: float
    starts_late: bool
    """Whether there is room for another run before it."""
    opening: str | None
    """Its first values, unless they are too alike to tell runs apart."""
    first_round: str | None
    """The step and reward of its first evaluation."""
    checksum: int | None = None
    """Of all its values, if they are varied enough that only a rerun with the same seed gives them again."""
    is_exact: bool = False
    """Whether the reader gave `first` and `last`, so that a late start is a resume beyond doubt."""


@dataclass
class RunRecord:
    row: dict[str, Any]
    """Its row of `runs`, with times in epoch seconds."""
    claim: str
    """The key of the claim that it came from."""
    fingerprints: list[str] = field(default_factory=list)
    """Its start fingerprints, those of files that are gone too: see `Run.marks`."""
    counts: dict[str, int] = field(default_factory=dict)
    """Its number of rows in each of COUNTED_TABLES."""
    digest: SeriesDigest | None = None
    saves: list[SaveTime] = field(default_factory=list)
    """In order."""
    course: Course | None = None
    rule_count: int = 0
    """How much the user's rules say of it."""
    parent: str | None = None
    as_read: dict[str, Any] = field(default_factory=dict)
    """What the files alone say of the columns that a rule has set, the experiment, and `config_id` without it."""
    has_kept_rows: bool = False
    """Whether some of its rows come from an earlier read, because a file is damaged or gone now."""
    problems: list[ProblemRow] = field(default_factory=list)
    is_tracker_copy: bool = False
    event_names: list[int] = field(default_factory=list)
    """Checksums of the names of its event files, or of those that its tracker copied. The names hold a host's."""
    gained_settings: dict[str, Setting] = field(default_factory=dict)
    """The settings that only a tracker's copy of it has. They join `configs` from here, and leave with the copy."""

    @property
    def run_id(self) -> str:
        return str(self.row["run_id"])

    @property
    def guesses(self) -> set[str]:
        return set((self.row["inferred"] or "").split(",")) - {""}

    def set_fact(self, name: str, value: object, is_guess: bool) -> None:
        self.row[name] = value
        guesses = self.guesses | {name} if is_guess else self.guesses - {name}
        self.row["inferred"] = ",".join(sorted(guesses)) or None

    def start_gap(self, other: "RunRecord") -> float | None:
        """Return the seconds between the two runs' starts."""
        starts = self.row["started_at"], other.row["started_at"]
        return None if None in starts else abs(starts[0] - starts[1])

    @property
    def location(self) -> str:
        """That of its claim."""
        return self.claim.removeprefix(f"{self.row['framework']} ")

    @property
    def behavior(self) -> str | None:
        behavior: str | None = self.row["behavior"]
        return behavior

    @property
    def is_present(self) -> bool:
        return bool(self.row["source_state"] == "present")

    @property
    def is_overwritten(self) -> bool:
        return bool(self.row["source_state"] == "overwritten")

    @property
    def has_errors(self) -> bool:
        return count_errors(self.problems) > 0

    @property
    def result_rows(self) -> int:
        return sum(self.counts.values())

    @property
    def series_rows(self) -> int:
        return self.result_rows - self.counts.get("checkpoints", 0)


class KnownFile(NamedTuple):
    """A claimed file, as it was at the last read."""

    location: str
    size: int = 0
    stamp: str = ""
    kind: str | None = None
    was_opened: bool = True
    """Whether rows can have come from it. Weights are only listed."""
    errors: int = 0
    unreadable: bool = False


@dataclass
class ClaimRecord:
    reader: str
    location: str
    source: str
    files: list[KnownFile] = field(default_factory=list)
    files_digest: str = ""
    reading_digest: str = ""
    """Covers the reader's revision and the rules that applied. Empty, it has the claim read again."""
    software: str = ""
    """A digest of all the readers that there were."""
    read_again_at: float | None = None
    """When to read it again even if no file changes: a live run's status is then due."""
    resume_state: dict[str, Any] = field(default_factory=dict)
    """What the reader left for its next read: see `Claim.memo`."""
    problems: list[ProblemRow] = field(default_factory=list)
    """Those of a file that holds many runs."""

    @property
    def key(self) -> str:
        return claim_key(self.reader, self.location)

    def file_locations(self) -> list[str]:
        return [file.location for file in self.files]


def claim_key(reader: str, location: str) -> str:
    return f"{reader} {location}"
