"""The claims that an ingest will read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from runlake.core.rules import RuleFacts
from runlake.flows.crawl.found import Found
from runlake.flows.history.losses import FileChanges
from runlake.flows.history.records import RunRecord, claim_key
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers import is_never_opened

UNPACKED_AT_ONCE = 1024


@dataclass
class ReadJob:
    """One claim to read."""

    key: str
    reader: str
    claim: Claim
    source: str
    facts: RuleFacts
    files_digest: str
    reading_digest: str
    earlier: list[RunRecord] = field(default_factory=list)
    """The runs that these files, or others at this place, gave before."""
    changes: dict[str, FileChanges] = field(default_factory=dict)
    """What became of the files of those runs' claims, by key."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.claim.files if not is_never_opened(file))


@dataclass(slots=True)
class PlannedJob:
    """A ReadJob whose claim is still packed."""

    found: Found
    source: str
    facts: RuleFacts
    reading_digest: str
    earlier: Sequence[RunRecord] = ()
    """Only those of vanished claims. Its own are added when it is unpacked."""
    changes: Mapping[str, FileChanges] | None = None

    @property
    def key(self) -> str:
        return claim_key(self.found.reader, self.found.location)

    def unpack(self) -> ReadJob:
        found, claim = self.found, self.found.claim()
        claim.time_zone = ZoneInfo(self.facts.time_zone) if self.facts.time_zone else None
        job = ReadJob(self.key, found.reader, claim, self.source, self.facts, found.files_digest, self.reading_digest)
        job.earlier, job.changes = list(self.earlier), dict(self.changes or {})
        return job


@dataclass
class Jobs:
    """Each job is made anew when it is iterated over. Only then are its stored records loaded."""

    planned: list[PlannedJob] = field(default_factory=list)
    add_own_history: Callable[[list[ReadJob]], None] = lambda jobs: None

    def __len__(self) -> int:
        return len(self.planned)

    def __iter__(self) -> Iterator[ReadJob]:
        for start in range(0, len(self.planned), UNPACKED_AT_ONCE):
            jobs = [job.unpack() for job in self.planned[start : start + UNPACKED_AT_ONCE]]
            self.add_own_history(jobs)
            yield from jobs
