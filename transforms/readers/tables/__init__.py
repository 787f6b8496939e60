"""A user's own CSV, TSV or JSON Lines file, with a reward column and a step or episode column.

The modules, in reading order:

    columns    what each column means, by its name
    last_cell  whether a last line with no end was cut short
    split      which rows belong to which run, and whether they are a run's progress at all
    rows       one run's rows as episodes, evaluations and metrics
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import islice

from runlake.transforms.formats.records import cells_of, read_records
from runlake.transforms.formats.table import Table, header_of, read_table
from runlake.transforms.formats.text import is_lfs_pointer
from runlake.transforms.kit.own_settings import add_file_settings, settings_files, stem_of, with_settings
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.tables.columns import Columns
from runlake.transforms.readers.tables.rows import add_rows
from runlake.transforms.readers.tables.split import NoSeriesError, split_runs

_TABLE, _RECORDS, _ARRAY = "csv/table", "csv/json-lines", "csv/json-array"
_KINDS = (_TABLE, _RECORDS, _ARRAY)
_PROSE = (".md", ".rst", ".tex")
_REWARD_WORD = re.compile("rew|ret|score")
_NAMED_FOR_REWARDS = re.compile(r"(?<![a-z])(reward|return|episode)s?(?![a-z]).*\.(csv|tsv|jsonl)$")
_TEST_NAME = re.compile(r"eval(uation)?|(eval(uation)?|test(ing)?)[-_ ](rewards?|results?|scores?|log)", re.IGNORECASE)
_SUMMARY_NAME = re.compile("summary|comparison|final", re.IGNORECASE)
_OBJECT_LINE = re.compile(r"^[ \t]*(\{.*\}),?[ \t]*$", re.MULTILINE)


class TableReader(Reader):
    name = "csv"
    looks_for = "CSV, TSV or JSON Lines with a reward column and a step or episode column"
    fallback = True

    def recognise(self, head: Head) -> str | None:
        text = head.text
        if is_lfs_pointer(head.data):
            return _TABLE if _NAMED_FOR_REWARDS.search(head.name) else None
        if head.name.endswith(_PROSE) or not _REWARD_WORD.search(text.lower()):
            return None
        if Columns(header_of(text)).holds_results:
            return _TABLE
        if head.name.endswith((".jsonl", ".ndjson")) and re.match(r"\s*\[\s*\{", text):
            return _ARRAY
        # Objects further down are part of some other document.
        first = _OBJECT_LINE.search(text)
        if first and text.count("\n", 0, first.start()) < 10 and "{" not in text[: first.start()]:
            keys = {key for line in islice(_OBJECT_LINE.finditer(text), 200) for key in _keys(line[1])}
            if Columns(keys).holds_results:
                return _RECORDS
        return None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        tables = [file for file in folder.files.values() if file.kind in _KINDS]
        logs = [file for file in tables if not _SUMMARY_NAME.search(file.name)]
        settings = dict(zip(logs, settings_files(folder, list(map(stem_of, logs))), strict=True)) if logs else {}
        return [with_settings(Claim(file.location, [file]), settings.get(file)) for file in tables]

    def read(self, claim: Claim) -> Iterable[Run]:
        file = next(file for file in claim.files if file.location == claim.location)
        if file.kind == _ARRAY:
            file.report("not_a_run", "was not read: it is one JSON array; save one object on each line", 1, "warning")
            return []
        stand_in = file.stand_in()
        table = read_records(stand_in) if file.kind == _RECORDS else read_table(stand_in, by_hand=True)
        try:
            runs = _runs(stand_in, table)
        except NoSeriesError as reason:
            # The bad lines of a table that holds no run concern nobody. But an ambiguous number may be why it has none.
            if table and (cause := table.first_ambiguous) and cause in stand_in.problems:
                file.report(cause.code, cause.message, cause.line)
            file.report("not_a_run", f"was not read: {reason}", severity="warning")
            return []
        file.accept(stand_in)
        # One file of settings cannot describe the several runs of a table.
        if claim.shared and len(runs) == 1:
            runs[0].experiment = stem_of(file)
            add_file_settings(runs[0], claim)
        return runs


def _runs(file: File, table: Table | None) -> list[Run]:
    stem = stem_of(file)
    if table is None or table.frame.is_empty():
        return [Run(stem)]
    columns = Columns(table.names)
    if not columns.holds_results:
        return []
    parts = split_runs(table, columns)
    troubled = _troubled_lines(table, list(parts[0].keys)) if len(parts) > 1 else {}
    runs = []
    for part in parts:
        run = Run(f"{stem} ({part.title})" if len(parts) > 1 else stem)
        if _TEST_NAME.fullmatch(stem) and not (columns.phase or columns.evaluation_reward):
            part.phases = {"test": part.phases["train"]}
            run.inferred.add("mode")
        run.own_lines = troubled.get(tuple(part.keys.values()), [])
        add_rows(run, part, columns, file)
        runs.append(run)
    return runs


def _troubled_lines(table: Table, keys: list[str]) -> dict[tuple[object, ...], list[int]]:
    """Return the lines that have a problem and are a row all the same, by the values that name their run."""
    troubled: dict[tuple[object, ...], list[int]] = {}
    for line in filter(None, {problem.line for problem in table.file.problems}):
        row = bisect_left(table.lines, line)
        if row < table.frame.height and table.line(row) == line:
            troubled.setdefault(table.frame.select(keys).row(row), []).append(line)
    return troubled


def _keys(line: str) -> list[str]:
    try:
        return [name for name, _ in cells_of(json.loads(line))]
    except (ValueError, RecursionError):
        return []


READER = TableReader()
