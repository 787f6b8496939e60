"""Kill ingests with SIGKILL at random moments, and check that no reader ever sees half of one.

    python scripts/kill_ingests.py [--kills 200] [--seed 0]

Before each ingest every run gains one episode and one scalar, so a whole snapshot has equal counts everywhere.
Half of the kills are aimed at the commit, which is a small part of an ingest's time. Needs the `test` extra.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import duckdb

import runlake
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.events import EventFile
from helpers.results import START, Lab, assert_same_rows, monitor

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    seen: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(scratch)
        lab.configure("grace_minutes = 0")
        snapshots = lab.warehouse / "snapshots"
        words = [sys.executable, "-m", "runlake", "ingest", "results", "-w", "warehouse"]
        length = 1
        grow(lab, length)
        started = time.monotonic()
        subprocess.run(words, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
        whole = time.monotonic() - started
        while seen["old"] + seen["new"] < options.kills:
            length += 1
            grow(lab, length)
            before = set(snapshots.iterdir())
            with subprocess.Popen(words, cwd=scratch, stdout=subprocess.DEVNULL) as process:
                at_commit = chance.random() < 0.5
                while at_commit and process.poll() is None and set(snapshots.iterdir()) <= before:
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, whole * (0.5 if at_commit else 1)))
                process.kill()
            found = length_seen(runlake.connect(lab.warehouse))
            linked = length_seen(duckdb.connect(lab.warehouse / "current/runlake.duckdb", read_only=True))
            assert {found, linked} <= {length - 1, length}
            seen["finished first" if process.returncode == 0 else "new" if found == length else "old"] += 1
            seen["left a draft"] += found < length and bool(set(snapshots.iterdir()) - before)
            lab.ingest()
            assert length_seen(runlake.connect(lab.warehouse)) == length
            assert len(list(snapshots.iterdir())) == 1
        assert integrity.verify(Warehouse(lab.warehouse).current()) == []
        assert_same_rows(lab.tables(), lab.fresh())
    print(f"{options.kills} kills, and every snapshot was whole: {dict(seen)}")


if __name__ == "__main__":
    main()
