"""Running the real ingest, the real command and the real queries from a test."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import runlake
from runlake.cli import cli
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import Warehouse

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "data"
FIXTURES = ROOT / "tests" / "fixtures"
TRAINERS = ROOT / "tests" / "trainers"
CORPUS = ROOT.parent / "shared" / "corpus"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of real result folders is not here")


def age(path, seconds=86400):
    """Make a file, or all files below a folder, look as if their writer finished long ago."""
    then = time.time() - seconds
    for file in [Path(path), *Path(path).rglob("*")]:
        if file.is_file() and file.stat().st_mtime > then + 3600:
            os.utime(file, (then, then))
    return path


def tables(warehouse):
    """Return the latest snapshot as a polars frame for each table."""
    folder = Warehouse(warehouse).current().path
    return {
        name: pl.concat(pl.read_parquet(f, glob=False) for f in sorted((folder / name).iterdir())) for name in TABLES
    }


def read(path, live=False, config=""):
    """Ingest into a scratch warehouse and return its tables. No file counts as being written unless `live`."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "runlake.toml")
        file.write_text(("" if live else "live_minutes = 0\n") + config, encoding="utf-8")
        runlake.ingest(path, Path(scratch, "warehouse"), config=file)
        return tables(Path(scratch, "warehouse"))


def ingested(path, warehouse, **options):
    """Ingest, and return a connection."""
    runlake.ingest(path, warehouse, **options)
    return runlake.connect(warehouse)


def query(warehouse, text):
    with runlake.connect(warehouse) as connection:
        return connection.execute(text).fetchall()


def invoke(*arguments, cwd=".", input=None):
    """Run `runlake` in this process, and return what `command` would. An error that it does not catch is raised."""
    words = [str(word) for word in arguments]
    with chdir(cwd):
        done = CliRunner().invoke(cli, words, input=input, prog_name="runlake", catch_exceptions=False)
    return subprocess.CompletedProcess(words, done.exit_code, done.stdout, done.stderr)


def command(*arguments, **options):
    """Run `runlake` as a process of its own. Its start takes up to a second, so prefer `invoke`."""
    words = [sys.executable, "-m", "runlake", *map(str, arguments)]
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    return subprocess.run(words, capture_output=True, encoding="utf-8", timeout=300, **options)
