"""One snapshot as flat files for BI tools and spreadsheets.

All files are written aside first. The record then claims each under its old and its new checksum, and only then are
they moved into place. So an export that is killed at any point leaves whole files, which the next one knows as its own.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import duckdb

from runlake.core import storage
from runlake.core.errors import RunlakeError
from runlake.warehouse import catalog
from runlake.warehouse.catalog import definitions
from runlake.warehouse.export import formats as export_formats
from runlake.warehouse.export.contents import Content, contents, folded
from runlake.warehouse.export.dictionary import DATA_DICTIONARY, RUN_SETTINGS, Entry, dictionary_query, entries
from runlake.warehouse.export.place import check_place
from runlake.warehouse.export.target import RECORD, SCRATCH, DiskFolder, Prefix, Target, WrittenFile, stamp
from runlake.warehouse.snapshot.disk import sha256
from runlake.warehouse.snapshot.store import Snapshot

FORMS = ("parquet", "csv")


class Exported(NamedTuple):
    rows: dict[str, int]
    """The rows in each file of the export, by its name."""
    changed: bool
    """Whether any file was written or removed."""
    warnings: list[str]
    failures: list[str]
    """The views that have no file, each with the cause."""


def export(snapshot: Snapshot, target: str, form: str = "parquet") -> Exported:
    """Bring the export in a folder, or below a URL, up to this snapshot. It is cheap if it is there already."""
    target = re.sub(r"(?i)^(file|local)://(/(?=[a-z]:))?", "", target)  # a folder, and so under a folder's checks
    if not target:
        raise RunlakeError("The export's path is empty.")
    place = Prefix(target) if storage.is_url(target) else DiskFolder(target)
    try:
        return _Export(snapshot, place, form).run()
    except OSError as error:
        busy = " If a program has one of its files open, close it." if isinstance(error, PermissionError) else ""
        raise RunlakeError(f"The export to {place.location} failed: {error}.{busy}") from error


class _Export:
    def __init__(self, snapshot: Snapshot, target: Target, form: str) -> None:
        self.snapshot, self.target, self.form = snapshot, target, form
        makeup = (definitions.digest(), RUN_SETTINGS, DATA_DICTIONARY, version("runlake"))
        self.edition = f"{snapshot.id} {hashlib.sha256(repr(makeup).encode()).hexdigest()[:16]}"
        self.dictionary = f"{DATA_DICTIONARY.name}.{form}"
        self.record = target.record()
        self.warnings: list[str] = []
        self.failures: list[str] = []

    def run(self) -> Exported:
        whole = self.record.whole.get(self.form) == self.edition and self._intact().keys() == self._files().keys()
        if whole and not self.target.has(SCRATCH):
            return self._result(changed=False)
        with catalog.connect(self.snapshot) as connection:
            self.warnings += check_place(self.target, connection)
            wanted = contents(connection, self.form)
            if not self.target.has(RECORD):  # refuse before anything is left in the folder
                self._refuse_strangers([*wanted, self.dictionary], {})
            with self.target.scratch() as scratch:
                self.record = self.target.record()  # another export may have held the lock
                self._refuse_strangers([*wanted, self.dictionary], self._intact())
                if not self.target.has(RECORD):
                    self.record.save(self.target, scratch)
                export_formats.prepare(connection, scratch / "spill")
                staged = self._stage(connection, wanted, scratch)
                return self._result(self._publish(staged, scratch))

    def _files(self) -> dict[str, WrittenFile]:
        return {name: file for name, file in self.record.files.items() if name.endswith(f".{self.form}")}

    def _intact(self) -> dict[str, WrittenFile]:
        return {name: file for name, file in self._files().items() if self.target.holds(name, file)}

    def _result(self, changed: bool) -> Exported:
        files = self._files()
        warnings = [f"{name}: {warning}" for name, file in files.items() for warning in file.warnings]
        rows = {name: file.rows for name, file in files.items()}
        return Exported(rows, changed, self.warnings + warnings, self.failures)

    def _refuse_strangers(self, names: Iterable[str], intact: dict[str, WrittenFile]) -> None:
        for name in names:
            if name in intact or not self.target.has(name):
                continue
            # A view whose name changed only in case finds its old file, on some disks.
            if isinstance(self.target, DiskFolder) and any(
                folded(old) == folded(name) and self.target.holds(name, file) for old, file in intact.items()
            ):
                continue
            cause = "was changed after runlake wrote it" if name in self.record.files else "was not written by runlake"
            raise RunlakeError(
                f"{self.target.location}/{name} {cause}. Move or delete it, or export to another folder. "
                "No file was replaced."
            )

    def _stage(
        self, connection: catalog.Connection, wanted: dict[str, Content], scratch: Path
    ) -> dict[str, WrittenFile]:
        """Write each file that is missing or behind into `scratch`. Return all that the export is to have."""
        current = {name: file for name, file in self._intact().items() if file.edition == self.edition}
        files = {}
        described: list[Entry] = []

        def write(name: str, query: str) -> WrittenFile:
            path = _staged(scratch, name)
            rows, columns, warnings = export_formats.write(connection, query, path, self.form)
            return WrittenFile(self.edition, [sha256(path)], stamp(path), rows, columns, warnings)

        for name, (view, query, table, is_users) in wanted.items():
            try:
                files[name] = current.get(name) or write(name, query)
            except duckdb.Error as error:
                if table:
                    raise RunlakeError(f"{view} could not be exported, so no file was replaced. {error}") from error
                self.failures.append(f"The view {view} was not exported: {str(error).splitlines()[0]}")
                continue
            described += entries(name, view, table, files[name].columns, is_users)
        kept = current.get(self.dictionary) if files.keys() | {self.dictionary} == current.keys() else None
        files[self.dictionary] = kept or write(self.dictionary, dictionary_query(self.dictionary, described))
        return files

    def _publish(self, files: dict[str, WrittenFile], scratch: Path) -> bool:
        """Return whether a file changed. The file of a view that failed goes: it would pass for up to date."""
        old, record = self._intact(), self.record
        gone = old.keys() - files.keys()
        fresh = {name: file for name, file in files.items() if file is not old.get(name)}
        record.whole.pop(self.form, None)
        for name, file in fresh.items():
            before = old[name].checksums if name in old else []
            record.files[name] = replace(file, edition="", checksums=sorted({*before, *file.checksums}))
        record.save(self.target, scratch)
        for name in gone:
            self.target.remove(name)
        for name in fresh:
            self.target.put(_staged(scratch, name), name)
        record.files = {name: file for name, file in record.files.items() if name not in self._files()} | files
        if not self.failures:
            record.whole[self.form] = self.edition
        record.save(self.target, scratch)
        return bool(gone or fresh)


def _staged(scratch: Path, name: str) -> Path:
    return scratch / f"{name}.part"  # a tool that reads *.parquet at any depth must not find it
