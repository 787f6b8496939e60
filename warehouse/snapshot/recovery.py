"""Finding the latest snapshot when the pointer or a manifest is damaged. Nothing here writes."""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from runlake.warehouse.schema.summaries import STORED_TABLES
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.disk import sha256
from runlake.warehouse.snapshot.parquet import describe_part
from runlake.warehouse.snapshot.store import (
    FORMAT,
    FORMAT_1_STATE,
    POINTER,
    RUN_TAGS,
    STATE_RUN_TAGS,
    BuiltCatalog,
    DamageError,
    Extras,
    Manifest,
    Part,
    Pointer,
    Snapshot,
    Warehouse,
    number_of,
)

_WITHOUT_RUN_LISTS = ("runs", "problems", "ingests", RUN_TAGS, STATE_RUN_TAGS)


def recover(warehouse: Warehouse) -> Snapshot | None:
    """Return the newest whole snapshot, or None if none was ever published. The pointer's own may lack files."""
    pointer, faults = None, []
    try:
        pointer = Pointer.read(warehouse.root / POINTER)
    except DamageError as error:
        faults.append(str(error))
    named = pointer.snapshot if pointer else None
    folders = [folder for folder in warehouse.folders() if folder.name == named or not warehouse.is_draft(folder)]
    if not folders and not os.path.lexists(warehouse.root / POINTER):
        return None
    if named is not None and named not in (folder.name for folder in folders):
        faults.append(f"{warehouse.root / POINTER} names a snapshot that is not there.")

    chosen, passed_over = None, {}
    for folder in folders:
        try:
            manifest, notes = _manifest(folder)
        except DamageError as error:
            passed_over[folder] = str(error)
            continue
        if folder.name == named or _has_every_file(folder, manifest):
            chosen = folder, manifest, notes
            break
        chosen = chosen or (folder, manifest, notes)  # if none is whole, an ingest repairs the newest
        passed_over[folder] = f"{folder} lacks some of its files."
    if chosen is None:
        raise DamageError(
            " ".join([*faults, *passed_over.values(), "No snapshot can stand in, and nothing was changed."])
            + " Keep this folder, and restore the damaged files from a backup."
        )

    folder, manifest, notes = chosen
    if pointer and (pointer.snapshot, pointer.format) == (folder.name, manifest.format):
        return Snapshot(warehouse.root, pointer, manifest, notes)
    for newer, fault in passed_over.items():
        if number_of(newer.name) > number_of(folder.name):
            faults.append(f"{fault} Snapshot {newer.name} is kept as it is, and may hold rows that are missing here.")
    faults = faults or [f"{warehouse.root / POINTER} is out of date."]
    notes = [*faults, f"Recovered from snapshot {folder.name}, the newest that can be read.", *notes]
    return Snapshot(warehouse.root, _pointer_to(folder, manifest, folders), manifest, [" ".join(notes)])


def _has_every_file(folder: Path, manifest: Manifest) -> bool:
    try:
        return all((folder / part.path).stat().st_size == part.size for part in manifest.parts + manifest.state_parts)
    except OSError:
        return False


def _pointer_to(folder: Path, manifest: Manifest, folders: list[Path]) -> Pointer:
    with suppress(DamageError):
        copy = Pointer.read(folder / POINTER)
        if (copy.snapshot, copy.format) == (folder.name, manifest.format):
            return copy
    retired = {}
    if manifest.format == 1:  # it has no copy, but there each snapshot replaced all those with lower numbers
        retired = {old.name: time.time() for old in folders if number_of(old.name) < number_of(folder.name)}
    return Pointer(folder.name, BuiltCatalog("", "", 0), retired, manifest.format)


def _manifest(folder: Path) -> tuple[Manifest, list[str]]:
    try:
        return Manifest.read(folder), []
    except DamageError as error:
        fault = error
    for read in (Manifest.read_copy, Manifest.read_alone):
        with suppress(DamageError):
            return read(folder), [f"{fault} Recovered from the manifest's other copy."]
    try:
        manifest = _rebuilt(folder)
    except (OSError, ValueError, zlib.error, pa.ArrowException) as error:
        raise DamageError(f"{fault} It cannot be rebuilt: {error}.") from error
    lacking = "Your own views and reference scores may be absent until an ingest has read them again."
    return manifest, [f"{fault} Recovered from the snapshot's Parquet files. {lacking}"]


def _rebuilt(folder: Path) -> Manifest:
    """The files do not say which page or segment they hold, so the next ingest reads their runs again."""
    parts = []
    has_state = (folder / "state").is_dir()
    for table in STORED_TABLES if has_state else TABLES:
        files = sorted((folder / table).glob("[!.]*.parquet"), key=lambda file: (file.stat().st_mtime_ns, file))
        if not files:
            raise ValueError(f"{table} has no file")
        parts += [_part(file, table) for file in files]
    if has_state:
        tags, copies = (_readable_parts(folder, table) for table in (RUN_TAGS, STATE_RUN_TAGS))
        if not (tags or copies) and any(folder.glob(f"**/{RUN_TAGS}/*.parquet")):
            raise ValueError("neither copy of the tags can be read")
        return Manifest(parts + tags, Extras({}, {}), {}, copies, "", FORMAT)
    state = folder / FORMAT_1_STATE
    zlib.decompress(state.read_bytes())  # format 1 wrote it after all tables, so no half-written draft has it whole
    return Manifest(parts, Extras({}, {}), {FORMAT_1_STATE: sha256(state)}, [], "", 1)


def _readable_parts(folder: Path, table: str) -> list[Part]:
    with suppress(OSError, ValueError, pa.ArrowException):
        return [_part(file, table) for file in (folder / table).glob("[!.]*.parquet")]
    return []


def _part(path: Path, table: str) -> Part:
    runs: set[str] = set()
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches():  # all columns, since the file is about to get a new checksum
            if table not in _WITHOUT_RUN_LISTS:
                runs.update(batch["run_id"].unique().to_pylist())
        part = describe_part(path, table, file.metadata.num_rows)._replace(runs=sorted(runs))
        # A later segment of a run's episodes must not be merged, or it would be audited without the earlier ones.
        if table == "episodes" and len(runs) == 1 and file.read(["episode"])["episode"].to_numpy().min() > 1:
            return part._replace(slab=path.stem)
        return part
