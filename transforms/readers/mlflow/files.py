"""The file store: `<experiment>/<run id>/`, with a meta.yaml and one file for each metric, param and tag."""

import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from runlake.transforms.formats import limits, text
from runlake.transforms.kit.checkpoints import relative_path
from runlake.transforms.kit.settings import read_settings, whole_number
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers.mlflow.record import NAME_TAG, PARENT_TAG, StoredRun

_META = "meta.yaml"
_RUN_ID = re.compile(r"[0-9a-f]{32}")
_STATUS = {1: "RUNNING", 2: "SCHEDULED", 3: "FINISHED", 4: "FAILED", 5: "KILLED"}
_FIELDS = pl.Schema({"timestamp": pl.Int64, "value": pl.Float64, "step": pl.Int64})
_LINE = r"^\s*(?P<timestamp>\S+)\s+(?P<value>\S+)(?:\s+(?P<step>\S+)(?:\s+\S+\s+\S+)?)?\s*$"
"""Early releases wrote no step, and a data set's name and digest may follow it."""
_PLAIN_LINE = re.compile(rb"\d+ \S+ \d+\n")


def claim_folders(folder: Folder) -> Iterator[Claim]:
    """Claim an experiment's runs with its meta.yaml, which has its name. A run's folder is one without that too."""
    meta = folder.files.get(_META)
    if meta and _is_run(folder):
        yield Claim(folder.location, _files_of(folder))
    elif meta:
        for child in filter(_is_run, folder.folders.values()):
            yield Claim(child.location, [*_files_of(child), meta], shared=frozenset({meta.location}))


def read_folder(claim: Claim) -> Iterator[StoredRun]:
    """Yield the run, unless it or its experiment was deleted."""
    folder = claim.folder
    meta = read_settings(folder.file(_META))
    experiment = read_settings(next((file for file in claim.files if file.location in claim.shared), None))
    in_trash = claim.location.split("/")[-3:-2] == [".trash"]
    if in_trash or "deleted" in (meta.get("lifecycle_stage"), experiment.get("lifecycle_stage")):
        return
    tags = _by_key(folder, "tags")
    yield StoredRun(
        run_id=str(meta.get("run_id") or meta.get("run_uuid") or claim.name),
        name=str(meta.get("run_name") or meta.get("name") or ""),
        experiment=str(experiment.get("name") or "") or None,
        status=_STATUS.get(whole_number(meta.get("status")) or 0),
        start_time=whole_number(meta.get("start_time")),
        end_time=whole_number(meta.get("end_time")),
        params=_texts(_by_key(folder, "params")),
        tags=_texts({key: tags[key] for key in tags if key in (NAME_TAG, PARENT_TAG) or not key.startswith("mlflow.")}),
        metrics={key: _read_metric(file) for key, file in _by_key(folder, "metrics").items()},
    )


def _is_run(folder: Folder) -> bool:
    """Git drops empty folders, so a run may have only its meta.yaml. A data set's folder is named like a run's."""
    if _META not in folder.files or not _RUN_ID.fullmatch(folder.name):
        return False
    return folder.location.split("/")[-2] not in ("datasets", "inputs", "outputs")


def _files_of(run: Folder) -> list[File]:
    parts = filter(None, map(run.folder, ("metrics", "params", "tags")))
    return [run.files[_META], *(file for part in parts for file in part.walk() if not _is_litter(file))]


def _is_litter(file: File) -> bool:
    return file.name.lower() in (".ds_store", "desktop.ini", "thumbs.db", ".gitkeep")


def _by_key(run: Folder, name: str) -> dict[str, File]:
    """A slash in a key makes a subfolder."""
    part = run.folder(name)
    return {relative_path(file, part.location): file for file in part.walk()} if part else {}


def _texts(files: dict[str, File]) -> dict[str, str]:
    texts = {key: text.read_text(file, limits.YAML_BYTES) for key, file in files.items()}
    return {key: value.strip() for key, value in texts.items() if value is not None}


def _read_metric(file: File) -> pl.DataFrame:
    data = text.read_utf8(file) or b""
    end = data.rfind(b"\n") + 1
    if data[end:].strip():  # its step may be cut short
        file.report_cut("a line", data.count(b"\n") + 1)
    data = data[:end]
    if _PLAIN_LINE.match(data):
        with suppress(pl.exceptions.PolarsError):
            points = pl.read_csv(data, has_header=False, separator=" ", quote_char=None, schema=_FIELDS)
            if not any(column.has_nulls() for column in points):
                return points
    return _read_lines(file, data)


def _read_lines(file: File, data: bytes) -> pl.DataFrame:
    """The slower way, for any other form of line, and to say which are damaged."""
    lines = pl.Series([data.decode()]).str.split("\n").explode()
    fields = lines.str.extract_groups(_LINE).struct.unnest().with_columns(pl.col("step").fill_null("0"))
    points = fields.cast(_FIELDS, strict=False)
    is_bad = points.select(pl.any_horizontal(pl.all().is_null())).to_series() & (lines.str.strip_chars() != "")
    for index in is_bad.arg_true().head(limits.PROBLEMS_PER_FILE + 1):
        if text.LOST not in lines[index]:
            text.report_line(file, "bad_line", "is not a time, a value and a step", index + 1)
    return points.drop_nulls()
