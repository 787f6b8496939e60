"""The claims that a crawl has found, packed, since an object for each file of each run would fill the memory."""

import pickle
from collections.abc import Iterator
from typing import NamedTuple

from runlake.flows.crawl.changes import files_digest
from runlake.flows.crawl.claims import recognise
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers import is_never_opened

Rank = tuple[int, int]
"""The pass in which a claim was made, and the depth of the folder that was offered."""


class Found(NamedTuple):
    reader: str
    location: str
    rank: Rank
    files_digest: str
    size: int
    """Of the files that may be opened."""
    packed: bytes
    """It never leaves this process."""

    def claim(self) -> Claim:
        rows, shared, hydra_file = pickle.loads(self.packed)
        files = []
        for path, name, size, modified, stamp, fresh, is_unknown, *rest in rows:
            location = self.location + path[1:] if path[0] == "\0" else path
            files.append(File(location, name, size, modified, stamp, fresh, recognise if is_unknown else None, *rest))
        return Claim(self.location, files, shared=shared, hydra_file=hydra_file)


class FoundClaims:
    """A reader's claims at one location are one claim. They come out from the top down, one pass after the other."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], Found] = {}

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Found]:
        return iter(sorted(self._found.values(), key=lambda found: found.rank))

    def add(self, reader: str, claim: Claim, rank: Rank) -> None:
        earlier = self._found.get((reader, claim.location))
        self._found[reader, claim.location] = pack(reader, claim, rank, earlier)


def pack(reader: str, claim: Claim, rank: Rank, earlier: Found | None = None) -> Found:
    whole = earlier.claim() if earlier else Claim(claim.location, [])
    whole.take_in(claim)
    rows = [_row(file, claim.location) for file in whole.files]
    size = sum(file.size for file in whole.files if not is_never_opened(file))
    packed = pickle.dumps((rows, whole.shared, whole.hydra_file))
    rank = min(rank, earlier.rank) if earlier else rank
    return Found(reader, claim.location, rank, files_digest(whole.files), size, packed)


def _row(file: File, claimed: str) -> tuple[object, ...]:
    path = "\0" + file.location[len(claimed) :] if file.location.startswith(claimed) else file.location
    listed = (path, file.name, file.size, file.modified, file.stamp, file.fresh)
    return *listed, file.recogniser is not None, file.known_kind, file.problems, file.was_opened, file.cut_is_normal
