"""What one ingest leaves for the next: which files gave which runs. `runs` and `problems` are written from it."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from runlake.core.paths import relative
from runlake.transforms.model.problems import Problem
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.store import Snapshot

FILE_NAME = "state.json.z"
RESULT_TABLES = ("checkpoints", "episodes", "evaluations", "metrics")

_STORED_NAMES = {"fingerprints": "marks", "digest": "likeness", "carried_over": "patched", "resume_state": "memo"}
"""The fields that have another name in the file."""
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}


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
    location, line, severity, code, message = problem
    path = relative(location, source)
    return ProblemRow(source=source, path=path, run_id=run_id, line=line, severity=severity, code=code, message=message)


class SeriesDigest(NamedTuple):
    """What a run shares with its copies."""

    length: int
    checksums: list[int]
    """Of ever longer starts of its main series, and last of the whole."""
    is_evidence: bool
    """Whether equal checksums are enough to take another run for a copy."""
    modified: float
    """When its newest file was written."""


@dataclass
class RunRecord:
    row: dict[str, Any]
    """Its row of `runs`, with times in epoch seconds."""
    claim: str
    """The key of the claim that it came from."""
    fingerprints: list[str] = field(default_factory=list)
    """Its start fingerprints: see `Run.marks`."""
    counts: dict[str, int] = field(default_factory=dict)
    """Its number of rows in each table."""
    digest: SeriesDigest | None = None
    rule_count: int = 0
    """How much the user's rules say of it."""
    parent: str | None = None
    as_read: dict[str, Any] = field(default_factory=dict)
    """What the files alone say of the columns that a rule has set, and `config_id` without the experiment's name."""
    carried_over: bool = False
    """Whether some of its rows come from an earlier read, because a file is damaged or gone now."""
    problems: list[ProblemRow] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.digest = SeriesDigest(*self.digest) if self.digest else None  # JSON gives it back as a list

    @property
    def run_id(self) -> str:
        return str(self.row["run_id"])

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
        return any(problem["severity"] == "error" for problem in self.problems)

    @property
    def result_rows(self) -> int:
        return sum(self.counts.get(table, 0) for table in RESULT_TABLES)


@dataclass
class ClaimRecord:
    location: str
    source: str
    files: list[str]
    """Their locations, with `~` for the claim's own where they start with it."""
    files_digest: str = ""
    reading_digest: str = ""
    """Covers the reader's revision and the rules that applied. Empty, it has the claim read again."""
    read_again_at: float | None = None
    """When to read it again even if no file changes: a live run's status is then due."""
    resume_state: dict[str, Any] = field(default_factory=dict)
    """What the reader left for its next read: see `Claim.memo`."""

    def file_locations(self) -> list[str]:
        return [self.location + name[1:] if name.startswith("~") else name for name in self.files]


@dataclass
class State:
    claims: dict[str, ClaimRecord] = field(default_factory=dict)
    runs: dict[str, RunRecord] = field(default_factory=dict)
    problems: list[ProblemRow] = field(default_factory=list)
    """Those that concern no run."""
    views_digest: str = ""
    rebuilt: bool = False
    """Whether it stands in for a damaged one."""

    def runs_by_claim(self) -> dict[str, list[RunRecord]]:
        grouped: dict[str, list[RunRecord]] = {}
        for record in self.runs.values():
            grouped.setdefault(record.claim, []).append(record)
        return grouped

    def to_bytes(self) -> bytes:
        text = json.dumps(vars(self) | {"rebuilt": False}, default=lambda record: _renamed(vars(record), _STORED_NAMES))
        return zlib.compress(text.encode(), 1)


def claim_key(reader: str, location: str) -> str:
    return f"{reader} {location}"


def load_state(snapshot: Snapshot | None) -> State:
    if snapshot is None:
        return State()
    path = snapshot.path / FILE_NAME
    if disk.fault(path, snapshot.checksums[FILE_NAME]):
        return _rebuild(snapshot)
    stored = json.loads(zlib.decompress(path.read_bytes()))
    stored["claims"] = {key: ClaimRecord(**_renamed(claim, _FIELD_NAMES)) for key, claim in stored["claims"].items()}
    stored["runs"] = {run_id: RunRecord(**_renamed(run, _FIELD_NAMES)) for run_id, run in stored["runs"].items()}
    return State(**stored)


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in fields.items()}


def _rebuild(snapshot: Snapshot) -> State:
    """Stand in for a damaged state with what the `runs` table knows. Every run is then read again."""
    import polars as pl

    from runlake.transforms.frames import with_epoch_seconds

    state = State(rebuilt=True)
    files = [snapshot.path / part.path for part in snapshot.parts if part.table == "runs"]
    for row in with_epoch_seconds(pl.read_parquet(files, glob=False, hive_partitioning=False)).iter_rows(named=True):
        location = row["source"] if row["path"] == "." else f"{row['source'].rstrip('/')}/{row['path']}"
        key = claim_key(row["framework"], location)
        state.claims[key] = ClaimRecord(location, row["source"], [])
        state.runs[row["run_id"]] = RunRecord(row, key, fingerprints=["unknown"])
    for part in snapshot.parts:
        for run_id in state.runs.keys() & part.runs:
            state.runs[run_id].counts[part.table] = 1
    return state
