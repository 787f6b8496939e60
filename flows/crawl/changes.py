"""What has become of a stored claim's files."""

import hashlib
from collections.abc import Callable, Iterable, Sequence

from runlake.flows.history.losses import FileChanges
from runlake.flows.history.records import ClaimRecord, KnownFile, RunRecord
from runlake.transforms.model.files import File, TransientError
from runlake.transforms.readers import registry, revision_of_all


def files_digest(files: Iterable[File]) -> str:
    text = "\n".join(f"{file.location} {file.stamp}" for file in files)
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def file_changes(
    claim: ClaimRecord, runs: Sequence[RunRecord], claimed: Sequence[File], listed: Callable[[str], File | None]
) -> FileChanges:
    """`claimed` are the files of the claim that takes its place, and `listed` gives any that the crawl saw."""
    there = list(filter(None, map(listed, claim.file_locations())))
    # A change of owner or of permissions changes every stamp, and leaves the files' times alone.
    times = {record.digest.modified for record in runs if record.digest and record.is_present}
    sizes = {file.location: file.size for file in claim.files if file.stamp}  # format 1 did not store them
    same_sizes = all(sizes.get(file.location, file.size) == file.size for file in there)
    same_files = files_digest(there) == claim.files_digest or (
        same_sizes and times == {max((file.modified for file in there), default=None)}
    )
    untouched = bool(there) and len(there) == len(claim.files) and same_files
    still_claimed = {file.location for file in claimed}
    departed = [
        file
        for file in claim.files
        if file.location not in still_claimed and _is_lost(file, listed(file.location), untouched)
    ]
    is_installed = claim.reader in registry().readers
    if not is_installed:  # it knew more of these files than the readers that are left
        departed = claim.files
    new_readers = is_installed and claim.software != revision_of_all()
    stamps = {file.location: file.stamp for file in claim.files}
    only_departures = bool(departed) and all(stamps.get(file.location) == file.stamp for file in claimed)
    return FileChanges(claim, departed, untouched and not departed, only_departures, new_readers)


def _is_lost(known: KnownFile, file: File | None, untouched: bool) -> bool:
    """A file that is as it was has only passed to another claim, or to none."""
    return file is None or file.has_problem("unreadable") or not (untouched or file.stamp == known.stamp)


def can_be_opened_now(file: File) -> bool:
    try:
        file.read_start(1)
    except (OSError, TransientError):
        return False
    return True
