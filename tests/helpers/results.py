"""Small result folders for tests of the ingest itself, and a warehouse to put them in."""

import hashlib
import json
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import runlake
from helpers.lake import command, invoke, query, tables

START = 1_700_000_000


def monitor(folder, rewards, start=START, name="0.monitor.csv", tail=""):
    """Write an SB3 monitor file whose episodes are ten steps and one second long."""
    header = json.dumps({"t_start": start + 0.25, "env_id": "CartPole-v1"})
    rows = "".join(f"{float(reward)},10,{second}.5\n" for second, reward in enumerate(rewards, 1))
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, name).write_text(f"#{header}\nr,l,t\n{rows}{tail}", newline="")
    return Path(folder, name)


def table(path, rewards):
    """Write a user's own table of episodes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("episode,reward\n" + "".join(f"{number},{reward}\n" for number, reward in enumerate(rewards, 1)))
    return path


class Lab:
    """A folder of results, a `runlake.toml` and a warehouse. No file counts as being written unless configured."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.results = self.folder / "results"
        self.results.mkdir(parents=True, exist_ok=True)
        self.warehouse = self.folder / "warehouse"
        self.config = self.folder / "runlake.toml"
        self.configure()

    def configure(self, text="", live_minutes=0):
        self.config.write_text(f"live_minutes = {live_minutes}\n{text}", encoding="utf-8")

    def ingest(self, *paths, **options):
        return runlake.ingest(paths or self.results, self.warehouse, config=self.config, **options)

    def invoke(self, *arguments, **options):
        return invoke(*arguments, "-w", self.warehouse, cwd=self.folder, **options)

    def command(self, *arguments, **options):
        return command(*arguments, "-w", self.warehouse, cwd=self.folder, **options)

    def sql(self, text):
        return query(self.warehouse, text)

    def column(self, text):
        return [value for (value,) in self.sql(text)]

    def tables(self):
        return tables(self.warehouse)

    def fresh(self, name="fresh"):
        """Return the tables of a new warehouse of the same results."""
        runlake.ingest(self.results, self.folder / name, config=self.config)
        return tables(self.folder / name)


def assert_same_rows(got, wanted, only=None):
    """Compare two sets of tables, apart from receipts, and for the run ids in `only` if given."""
    for name in got.keys() - {"ingests"}:
        one, other = (frames[name].drop("ingest_id", strict=False) for frames in (got, wanted))
        if only is not None:
            one = one.filter(pl.col("run_id").is_in(list(only)))
        assert_frame_equal(one, other, check_row_order=False, check_exact=True)


def content_digest(connection, table, columns, where="true"):
    """Return the number of a table's rows, and a digest of their values in these columns."""
    names = ", ".join(f'"{name}"' for name in columns)
    rows = connection.execute(f"select {names} from {table} where {where}").fetchall()
    lines = sorted(str([str(value) for value in row]) for row in rows)
    return [len(rows), hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]]
