"""Offering a listed tree to the readers, and remembering what kind each file is."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from runlake.core import remote
from runlake.core.paths import within_any
from runlake.transforms.model.files import File, Folder, TransientError
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import HEAD_BYTES, Claim, Head, Reader
from runlake.transforms.readers import registry, revision
from runlake.warehouse.snapshot.disk import replace_file

_NEVER_OPENED = re.compile(
    r"""\.(pt|pth|onnx|nn|pkl|pickle|ckpt|h5|hdf5|pb|pbtxt|safetensors|bin|index|meta|model|cleanrl_model|msgpack|joblib
          |keras|sentis|tune_metadata|demo|data-\d+-of-\d+|zip|gz|tar|7z|npy|npz|parquet|duckdb|db|sqlite|wandb
          |png|jpe?g|gif|svg|bmp|tga|psd|pdf|mp4|avi|mov|webm|wav|mp3|ogg|ttf|otf|fbx|obj|blend
          |py|pyc|ipynb|cs|c|h|cpp|js|css|html|sh|bat|sql|toml|so|dll|exe|dylib|unity|prefab|asset|mat|anim|shader)$
        |^(\d+|best|checkpoint(-\d+)?|\w*(actor|critic|q_table|optimizer)\w*)$""",
    re.VERBOSE,
)


def is_never_opened(file: File) -> bool:
    """Whether the name is that of weights, media or code, whose content says nothing about a run."""
    name = file.name.lower()
    return "tfevents" not in name and _NEVER_OPENED.search(name) is not None


def recognise(file: File) -> str | None:
    """Return the kind that the first reader to know the file's start gives it."""
    if is_never_opened(file):
        return None
    data = b""
    try:
        if file.size:
            with file.open() as stream:
                data = stream.read(HEAD_BYTES)
    except (OSError, TransientError) as error:
        if isinstance(error, TransientError) and remote.is_url(file.location):
            raise
        file.report("unreadable", f"could not be read: {getattr(error, 'strerror', None) or error}")
        return None
    head = Head(file.name.lower(), data)
    for reader in registry().readers.values():
        try:
            if kind := reader.recognise(head):
                return kind
        except Exception as error:
            file.report("reader_failed", failure(reader, error))
    return None


def recognise_side_by_side(files: list[File]) -> None:
    """Readers ask for one kind after another, and in object storage each would wait for a request."""
    with ThreadPoolExecutor(remote.SIDE_BY_SIDE) as threads:
        list(threads.map(lambda file: file.kind, (file for file in files if not is_never_opened(file))))


def failure(reader: Reader, error: BaseException) -> str:
    return f"the {reader.name} reader failed: {type(error).__name__}: {error}"


class Kinds:
    """Each file's kind, kept beside the snapshots so that an unchanged file is not opened again. Only a cache."""

    def __init__(self, warehouse: Path) -> None:
        self._path = warehouse / "kinds.json"
        self._revision = [revision(name) for name in registry().readers]
        self._known: dict[str, list[str | None]] = {}
        self._changed = False
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if stored["revision"] == self._revision:
                self._known = stored["kinds"]

    def __call__(self, file: File) -> str | None:
        known = self._known.get(file.location)
        if known and known[0] == file.stamp:
            return known[1]
        kind = recognise(file)
        if not file.problems:
            self._known[file.location] = [file.stamp, kind]
            self._changed = True
        return kind

    def save(self, listed: set[str], roots: set[str]) -> None:
        """Store the kinds, less those of files below `roots` that are no longer listed."""
        if self._changed:
            kinds = {path: kind for path, kind in self._known.items() if path in listed or not within_any(path, roots)}
            with suppress(OSError):
                replace_file(self._path, json.dumps({"revision": self._revision, "kinds": kinds}).encode())


def find_claims(top: Folder, problems: list[Problem]) -> Iterator[tuple[Reader, Claim]]:
    """Offer every folder to the trainers' readers from the top down, and then what is left to the general ones."""
    holders: dict[File, tuple[Folder, str]] = {}
    folders = [top]
    for folder in folders:
        holders.update((file, (folder, key)) for key, file in folder.files.items())
        folders += folder.folders.values()
    for fallback in (False, True):
        readers = [reader for reader in registry().readers.values() if reader.fallback == fallback]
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
                    for file in claim.files:
                        if file in holders:
                            holder, key = holders.pop(file)
                            del holder.files[key]
                    yield reader, claim
            waiting += [child for child in folder.folders.values() if not _is_bare(child)]
    problems += [problem for file in holders for problem in file.problems]


def _is_bare(folder: Folder) -> bool:
    """Whether no unclaimed file is left in or below the folder."""
    folders = [folder]
    for below in folders:
        if below.files:
            return False
        folders += below.folders.values()
    return True
