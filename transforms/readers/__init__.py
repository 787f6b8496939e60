"""One module or package for each trainer. Each exposes `READER`; other packages add theirs through an entry point."""

import hashlib
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from runlake import core, transforms
from runlake.core import plug_ins
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import BulkFolder, Reader
from runlake.warehouse import schema

_WEIGHTS_MEDIA_AND_CODE = re.compile(
    r"""\.(pt|pth|onnx|pkl|pickle|ckpt|h5|hdf5|pb|pbtxt|safetensors|bin|index|meta|model|msgpack|joblib|keras
          |data-\d+-of-\d+|zip|gz|tar|7z|npy|npz|mat|parquet|duckdb|db|sqlite|wandb
          |png|jpe?g|gif|svg|bmp|tga|psd|pdf|mp4|avi|mov|webm|wav|mp3|ogg|ttf|otf|fbx|obj|blend
          |py|pyc|ipynb|cs|c|h|cpp|js|css|html|sh|bat|sql|toml|so|dll|exe|dylib)$
        |^checkpoint$""",
    re.VERBOSE,
)


class Registry(NamedTuple):
    readers: dict[str, Reader]
    """By name, in the order in which they are asked: other packages' first, the general ones last."""
    faults: dict[str, str]
    """Why an entry point could not be loaded, by its name."""


@cache
def registry() -> Registry:
    readers: dict[str, Reader] = {}
    faults = {}
    for entry in plug_ins.installed():
        try:
            reader = entry.load()
            if not isinstance(reader, Reader):
                raise TypeError(f"{entry.value} is no instance of runlake.readers.Reader")
            if reader.name in readers:
                raise ValueError(f"there is already a reader named {reader.name!r}")
            for pattern in (reader.never_opened, *(text for folder in reader.bulk_folders for text in folder)):
                re.compile(pattern)
            readers[reader.name] = reader
        except Exception as error:
            faults[entry.name] = f"{type(error).__name__}: {error}"
    for module in pkgutil.iter_modules(__path__):
        own = importlib.import_module(f"{__name__}.{module.name}").READER
        readers.setdefault(own.name, own)  # a plug-in of the same name keeps its place
    ordered = sorted(readers.values(), key=lambda reader: reader.fallback)
    return Registry({reader.name: reader for reader in ordered}, faults)


def is_plug_in(reader: Reader) -> bool:
    return not type(reader).__module__.startswith(f"{__name__}.")


def bulk_folders() -> list[BulkFolder]:
    return [folder for reader in registry().readers.values() for folder in reader.bulk_folders]


def is_never_opened(file: File) -> bool:
    """Whether the name is that of weights, media or code, whose content says nothing about a run."""
    return _is_never_opened(file.name.lower(), revision_of_all())


@lru_cache(maxsize=4096)
def _is_never_opened(name: str, readers: str) -> bool:
    """The answer is kept for as long as the `readers` have this revision."""
    if "tfevents" in name:
        return False
    if _WEIGHTS_MEDIA_AND_CODE.search(name):
        return True
    return any(re.fullmatch(reader.never_opened, name) for reader in registry().readers.values() if reader.never_opened)


def kind_by_name(file: File, readers: Iterable[Reader]) -> str | None:
    """Return the kind of a file whose name only one trainer gives. Its reader has such names in `own_names`."""
    return _kind_by_name(file.name.lower(), tuple(map(type, readers)))


@lru_cache(maxsize=4096)
def _kind_by_name(name: str, readers: tuple[type[Reader], ...]) -> str | None:
    names = (pair for reader in readers for pair in getattr(reader, "own_names", ()))
    return next((kind for pattern, kind in names if pattern.fullmatch(name)), None)


@cache
def revision(name: str) -> str:
    """Return text that changes whenever the reader may give other rows: its version, its code and the shared code."""
    reader = registry().readers[name]
    return f"{reader.version}:{_digest([Path(inspect.getfile(type(reader)))])}:{_shared_code()}"


@cache
def revision_of_all() -> str:
    """Return text that changes whenever any reader does, and when one is installed or removed."""
    return hashlib.sha256(repr([(name, revision(name)) for name in registry().readers]).encode()).hexdigest()[:12]


def revision_of_registry() -> str:
    """Return text that also changes with what is wrong with the plug-ins that did not load."""
    return hashlib.sha256(ascii((revision_of_all(), registry().faults)).encode()).hexdigest()[:12]


@cache
def _shared_code() -> str:
    """Digest every package that readers import. That includes the readers, as one may use another's knowledge."""
    folders = (Path(package.__path__[0]) for package in (transforms, schema, core))
    return _digest([file for folder in folders for file in sorted(folder.rglob("*.py"))])


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).hexdigest()[:12]
