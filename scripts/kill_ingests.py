"""Kill ingests with SIGKILL at random moments, and check that no reader ever sees half of one.

    python scripts/kill_ingests.py [--kills 200] [--seed 0]

Before each ingest every run gains one episode and one scalar, so a whole snapshot has equal counts everywhere.
Every fourth kill hits the upgrade of a warehouse of format 1 instead. After a third of all kills, the pointer is
deleted too. Ingests are forked with their imports done, so that kills fall in the work itself. Needs the `test` extra.
"""

import argparse
import json
import multiprocessing
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import duckdb

import runlake
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import FORMAT, MANIFEST_COPY, POINTER, Warehouse

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.events import EventFile
from helpers.lake import FIXTURES
from helpers.results import START, Lab, assert_same_rows, content_digest, monitor

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["runlake.flows.ingest", "pytest", "polars.testing"])
FROZEN = json.loads((FIXTURES / "warehouses/format-1.json").read_text())
COMMIT_SECONDS = 0.02
RUNS = 6
COUNTS = "select count(*) from (select run_id from episodes union all select run_id from metrics) group by run_id"


def grow(lab: Lab, length: int) -> None:
    for number in range(RUNS):
        monitor(lab.results / f"monitor{number}", range(length), START + number)
        EventFile(START + number).scalars("loss", enumerate(range(length))).write(lab.results / f"events{number}")


def length_seen(connection: duckdb.DuckDBPyConnection) -> int:
    with connection:
        counts = [count for (count,) in connection.execute(COUNTS).fetchall()]
    assert len(counts) == 2 * RUNS and len(set(counts)) == 1, f"a torn snapshot: {counts}"
    return int(counts[0])


def ingest_and_kill(lab: Lab, delay: float | None, at_commit: bool = False) -> float | None:
    """Return how long the ingest took, or None if it was killed first. `at_commit` delays from the first manifest."""
    manifests = f"snapshots/*/{MANIFEST_COPY}"
    before = set(lab.warehouse.glob(manifests))
    process = FORKS.Process(target=lab.ingest)
    process.start()
    started = time.monotonic()
    while at_commit and process.is_alive() and set(lab.warehouse.glob(manifests)) <= before:
        time.sleep(0.001)
    process.join(delay)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9), f"the ingest failed with {process.exitcode}"
    return None if process.exitcode else time.monotonic() - started


class Growing:
    def __init__(self, folder: Path) -> None:
        self.lab = Lab(folder)
        self.lab.configure("grace_minutes = 0")
        self.length = 1
        grow(self.lab, self.length)
        self.lab.ingest()

    def prepare(self) -> None:
        self.length += 1
        grow(self.lab, self.length)

    def is_new(self) -> bool:
        """Check that the warehouse is whole, and say which snapshot it has."""
        found = length_seen(runlake.connect(self.lab.warehouse))
        linked = length_seen(duckdb.connect(self.lab.warehouse / "current/runlake.duckdb", read_only=True))
        assert {found, linked} <= {self.length - 1, self.length}
        return found == self.length


class Upgrading:
    def __init__(self, folder: Path) -> None:
        self.lab = Lab(folder)
        self.lab.configure("grace_minutes = 0")

    def prepare(self) -> None:
        shutil.rmtree(self.lab.warehouse, ignore_errors=True)
        shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", self.lab.warehouse)

    def is_new(self) -> bool:
        with runlake.connect(self.lab.warehouse) as connection:
            for table in FROZEN["rows"].keys() - {"ingests"}:
                columns = [column.partition(":")[0] for column in FROZEN["columns"][table].split()]
                assert content_digest(connection, table, columns) == FROZEN["rows"][table], table
        return Warehouse(self.lab.warehouse).current().pointer.format == FORMAT


def kill_once(case: Growing | Upgrading, seconds: float, chance: random.Random, seen: Counter[str]) -> None:
    warehouse = Warehouse(case.lab.warehouse)
    if at_commit := chance.random() < 0.5:  # the commit is a small part of an ingest's time
        seconds = COMMIT_SECONDS
    while True:
        case.prepare()
        if ingest_and_kill(case.lab, chance.uniform(0, seconds), at_commit) is None:
            break
        seconds *= 0.8  # it finished first
    seen[f"{type(case).__name__.lower()}, {'new' if case.is_new() else 'old'}"] += 1
    seen["left a draft"] += any(map(warehouse.is_draft, warehouse.folders()))
    if chance.random() < 1 / 3:
        published = warehouse.current().id
        (warehouse.root / POINTER).unlink()
        assert warehouse.current().id == published
        seen["lost the pointer"] += 1
    case.lab.ingest()
    assert case.is_new()
    assert len(warehouse.folders()) == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    seen: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        growing, upgrading = Growing(Path(scratch, "growing")), Upgrading(Path(scratch, "upgrading"))
        seconds = {}
        for case in (growing, upgrading):
            case.prepare()
            seconds[case] = ingest_and_kill(case.lab, None) or 0
        for number in range(options.kills):
            case = upgrading if number % 4 == 3 else growing
            kill_once(case, seconds[case], chance, seen)
        assert integrity.verify(Warehouse(growing.lab.warehouse).current()) == []
        assert_same_rows(growing.lab.tables(), growing.lab.fresh())
    print(f"{options.kills} kills, and every snapshot was whole: {dict(sorted(seen.items()))}")


if __name__ == "__main__":
    main()
