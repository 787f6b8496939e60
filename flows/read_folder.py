"""The crawl and the readers alone, with no warehouse: for trying a reader on a folder, and testing it."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from runlake.core.errors import RunlakeError
from runlake.flows.crawl.claims import recognise
from runlake.flows.crawl.listing import Listing
from runlake.flows.crawl.offering import Offering
from runlake.flows.history.pairing import rows_of
from runlake.transforms.kit.hydra import read_with_hydra
from runlake.transforms.kit.run_names import RunNames
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import Reader
from runlake.transforms.model.redaction import redact
from runlake.transforms.model.run import Run
from runlake.transforms.model.secrets import mask
from runlake.transforms.readers import bulk_folders, registry


@dataclass(frozen=True)
class FoundRun:
    """A run as its reader and its names gave it. The frames have the columns of their tables, except `run_id`."""

    framework: str
    location: str
    run: Run
    episodes: pl.DataFrame
    evaluations: pl.DataFrame
    metrics: pl.DataFrame


@dataclass(frozen=True)
class FolderContent:
    runs: list[FoundRun]
    """In order of location."""
    problems: list[Problem]


def read_folder(folder: str | os.PathLike[str], reader: Reader | None = None) -> FolderContent:
    """Read the runs in and below a local folder, with one reader or else with all that are installed.

    Nothing is written, no rule applies, and no file counts as being written. An exception in `Reader.read` is raised.
    """
    if not Path(folder).is_dir():
        raise RunlakeError(f"{folder} is not a folder.")
    if isinstance(reader, type):
        raise TypeError(f"Pass an instance of the reader: {reader.__name__}().")
    root = Path(folder).resolve().as_posix()
    readers = [reader] if reader else list(registry().readers.values())
    tree = Listing({root: None}, bulk_folders()).trees[root]
    offering = Offering(tree, readers)
    offering.open_all()
    claims = {(found.location, found.reader): found.claim() for found in offering.find_claims()}
    problems = tree.problems + offering.problems
    for file in (file for claim in claims.values() for file in claim.files if file.recogniser):
        file.recogniser = partial(recognise, readers=readers)
    by_name = {reader.name: reader for reader in readers}
    runs = []
    for (location, name), claim in sorted(claims.items()):
        for run in map(redact, read_with_hydra(by_name[name], claim)):
            RunNames(run, claim, root, name).guess_facts()
            runs.append(_with_frames(name, location, run))
        problems += [problem for file in claim.files for problem in file.problems]
    masked = (problem._replace(message=mask(problem.message)) for problem in problems)
    return FolderContent(runs, list(dict.fromkeys(masked)))


def _with_frames(framework: str, location: str, run: Run) -> FoundRun:
    series = (rows_of(run, table).drop("run_id") for table in ("episodes", "evaluations", "metrics"))
    return FoundRun(framework, location, run, *series)
