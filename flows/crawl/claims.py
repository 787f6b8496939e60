"""Asking the readers what a file is, and what they claim in a folder."""

from collections.abc import Callable, Collection, Iterable, Iterator

from runlake.core import storage
from runlake.transforms.model.files import File, Folder, TransientError
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import HEAD_BYTES, Claim, Head, Reader
from runlake.transforms.readers import is_never_opened, is_plug_in, kind_by_name, registry


def recognise(file: File, readers: Collection[Reader] | None = None) -> str | None:
    """Return the kind that the first reader to know the file's start gives it. By default, all readers are asked."""
    if is_never_opened(file):
        return None
    readers = readers or registry().readers.values()
    if (kind := kind_by_name(file, readers)) and not any(map(is_plug_in, readers)):  # a plug-in is asked about any file
        return kind
    try:
        data = file.read_start(HEAD_BYTES) if file.size else b""
    except (OSError, TransientError) as error:
        if isinstance(error, TransientError) and storage.is_url(file.location):
            raise
        file.report("unreadable", f"could not be read: {getattr(error, 'strerror', None) or error}")
        return None
    head = Head(file.name.lower(), data)
    for reader in readers:
        try:
            if kind := reader.recognise(head):
                return kind
        except Exception as error:
            file.report("reader_failed", failure(reader, error))
    return None


def failure(reader: Reader, error: BaseException) -> str:
    return f"the {reader.name} reader failed: {type(error).__name__}: {error}"


def claims_in(
    folder: Folder, readers: Iterable[Reader], is_bare: Callable[[Folder], bool], problems: list[Problem]
) -> Iterator[tuple[Reader, Claim]]:
    """Offer a folder to one reader after another, until it is bare. The caller takes claimed files out of it."""
    if is_bare(folder):
        return
    for reader in readers:
        try:
            claims = list(reader.claim(folder))
        except TransientError:
            raise
        except Exception as error:
            problems.append(Problem(folder.location, None, "error", "reader_failed", failure(reader, error)))
            continue
        for claim in claims:
            yield reader, claim
        if claims and is_bare(folder):
            return
