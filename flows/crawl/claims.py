"""Offering a listed tree to the readers, which recognise its files and claim them."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from runlake.core import storage
from runlake.transforms.kit.hydra import hydra_files, with_hydra_files
from runlake.transforms.model.files import File, Folder, TransientError
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import HEAD_BYTES, Claim, Head, Reader
from runlake.transforms.readers import is_never_opened, registry


def recognise(file: File, readers: Iterable[Reader] | None = None) -> str | None:
    """Return the kind that the first reader to know the file's start gives it. By default, all readers are asked."""
    if is_never_opened(file):
        return None
    try:
        data = file.read_start(HEAD_BYTES) if file.size else b""
    except (OSError, TransientError) as error:
        if isinstance(error, TransientError) and storage.is_url(file.location):
            raise
        file.report("unreadable", f"could not be read: {getattr(error, 'strerror', None) or error}")
        return None
    head = Head(file.name.lower(), data)
    for reader in readers or registry().readers.values():
        try:
            if kind := reader.recognise(head):
                return kind
        except Exception as error:
            file.report("reader_failed", failure(reader, error))
    return None


def recognise_side_by_side(files: list[File]) -> None:
    """Readers ask for one kind after another, and in object storage each would wait for a request."""
    with ThreadPoolExecutor(storage.SIDE_BY_SIDE) as threads:
        list(threads.map(lambda file: file.kind, (file for file in files if not is_never_opened(file))))


def failure(reader: Reader, error: BaseException) -> str:
    return f"the {reader.name} reader failed: {type(error).__name__}: {error}"


def find_claims(top: Folder, readers: Collection[Reader], problems: list[Problem]) -> Iterator[tuple[Reader, Claim]]:
    """Offer the tree to the trainers' readers, and then what is left to the general ones.

    Claimed files are taken out of the tree. What went wrong with the others is added to `problems`.
    """
    unclaimed: dict[File, tuple[Folder, str]] = {}
    folders = [top]
    for folder in folders:
        unclaimed.update((file, (folder, key)) for key, file in folder.files.items())
        folders += folder.folders.values()
    jobs = hydra_files(folders)
    yield from with_hydra_files(_take_files(top, readers, unclaimed, problems), jobs)
    problems += [problem for file in unclaimed for problem in file.problems]


def _take_files(
    top: Folder, readers: Collection[Reader], unclaimed: dict[File, tuple[Folder, str]], problems: list[Problem]
) -> Iterator[tuple[Reader, Claim]]:
    """Yield each claim, and take its files out of the tree and out of `unclaimed`."""
    for general in (False, True):
        for reader, claim in _offer(top, [reader for reader in readers if reader.fallback == general], problems):
            for file in claim.files:
                if file in unclaimed and file.location not in claim.shared:
                    folder, key = unclaimed.pop(file)
                    del folder.files[key]
            yield reader, claim


def _offer(top: Folder, readers: list[Reader], problems: list[Problem]) -> Iterator[tuple[Reader, Claim]]:
    """Offer each folder, from the top down, to one reader after another."""
    waiting = [top]
    for folder in waiting:
        for reader in readers:
            if _is_bare(folder):
                break
            try:
                claims = list(reader.claim(folder))
            except TransientError:
                raise
            except Exception as error:
                problems.append(Problem(folder.location, None, "error", "reader_failed", failure(reader, error)))
                continue
            for claim in claims:
                yield reader, claim
        waiting += [child for child in folder.folders.values() if not _is_bare(child)]


def _is_bare(folder: Folder) -> bool:
    """Whether no unclaimed file is left in or below the folder."""
    folders = [folder]
    for below in folders:
        if below.files:
            return False
        folders += below.folders.values()
    return True
