"""What one ingest leaves for the next: which files gave which runs. `runs` and `problems` are written from it."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.store import Snapshot

FILE_NAME = "state.json.z"

ProblemRow = dict[str, Any]


class Likeness(NamedTuple):
    """What a run shares with its copies."""

    length: int
    sums: list[int]
    """Checksums of ever longer starts of its main series, and last of the whole."""
    telling: bool
    """Whether equal checksums are enough to take another run for a copy."""
    modified: float


@dataclass
class RunRecord:
    row: dict[str, Any]
    """Its row of `runs`, with times in epoch seconds."""
    claim: str
    """The key of the claim that it came from."""
    marks: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """Its number of rows in each table."""
    likeness: Likeness | None = None
    rule_count: int = 0
    """How many facts and labels the user's rules give it."""
    parent: str | None = None
    as_read: dict[str, Any] = field(default_factory=dict)
    """What the files alone say of the columns that a rule has set, and `config_id` without the experiment's name."""
    patched: bool = False
    """Whether some of its rows come from an earlier read, because a file is damaged now."""
    problems: list[ProblemRow] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.likeness = Likeness(*self.likeness) if self.likeness else None  # JSON gives it back as a list

    @property
    def run_id(self) -> str:
        return str(self.row["run_id"])

    @property
    def has_errors(self) -> bool:
        return any(problem["severity"] == "error" for problem in self.problems)

    @property
    def has_results(self) -> bool:
        return any(self.counts.get(table) for table in ("checkpoints", "episodes", "evaluations", "metrics"))


@dataclass
class ClaimRecord:
    location: str
    source: str
    files: list[str]
    """Their locations, less the claim's own where they start with it."""
    files_digest: str = ""
    reading_digest: str = ""
    """Covers the reader's revision and the rules that applied."""
    read_again_at: float | None = None
    """When to read it again even if no file changes: a live run's status is then due."""
    memo: dict[str, Any] = field(default_factory=dict)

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

    def runs_by_claim(self) -> dict[str, list[RunRecord]]:
        grouped: dict[str, list[RunRecord]] = {}
        for record in self.runs.values():
            grouped.setdefault(record.claim, []).append(record)
        return grouped

    def to_bytes(self) -> bytes:
        return zlib.compress(json.dumps(vars(self) | {"rebuilt": False}, default=vars).encode(), 1)


def claim_key(reader: str, location: str) -> str:
    return f"{reader} {location}"


def load_state(snapshot: Snapshot | None) -> State:
    if snapshot is None:
        return State()
    path = snapshot.path / FILE_NAME
    if disk.fault(path, snapshot.checksums[FILE_NAME]):
        return _rebuild(snapshot)
    stored = json.loads(zlib.decompress(path.read_bytes()))
    stored["claims"] = {key: ClaimRecord(**claim) for key, claim in stored["claims"].items()}
    stored["runs"] = {run_id: RunRecord(**run) for run_id, run in stored["runs"].items()}
    return State(**stored)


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
        state.runs[row["run_id"]] = RunRecord(row, key, marks=["unknown"])
    for part in snapshot.parts:
        for run_id in state.runs.keys() & part.runs:
            state.runs[run_id].counts[part.table] = 1
    return state
