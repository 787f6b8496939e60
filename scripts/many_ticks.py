"""Ingest a growing lab many times, then compare disk use and query time with those of one fresh ingest.

    python scripts/many_ticks.py [--ticks 1000]

Four runs grow at each tick, and every fifth tick a new one replaces the oldest. The data is synthetic. Snapshots have
no grace period here: each one that is kept adds the files that its tick replaced. Needs the `test` extra.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

import runlake

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.results import START, Lab, assert_same_rows, monitor

QUERIES = ("from reward_vs_steps", "from leaderboard", "select count(*), sum(reward) from episodes")


def disk_use(warehouse: Path) -> int:
    return sum({status.st_ino: status.st_blocks * 512 for status in map(Path.lstat, warehouse.rglob("*"))}.values())


def query_seconds(warehouse: Path, query: str) -> float:
    times = []
    for _ in range(7):
        started = time.perf_counter()
        with runlake.connect(warehouse) as connection:
            connection.execute(query).fetchall()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=1000)
    ticks = parser.parse_args().ticks
    chance = random.Random(0)
    rewards: dict[int, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(scratch)
        lab.configure("grace_minutes = 0")
        for tick in range(ticks):
            for number in range(tick // 5, tick // 5 + 4):
                rewards.setdefault(number, []).extend(round(chance.gauss(100, 30), 3) for _ in range(100))
                monitor(lab.results / f"run{number}", rewards[number], START + number)
            lab.ingest()
        assert_same_rows(lab.tables(), lab.fresh())
        pair = lab.warehouse, lab.folder / "fresh"
        figures = {"disk use, MB": [disk_use(warehouse) / 1e6 for warehouse in pair]}
        figures |= {f"{query}, s": [query_seconds(warehouse, query) for warehouse in pair] for query in QUERIES}
    for name, (ticked, fresh) in figures.items():
        print(f"{name}: {ticked:.3f} after {ticks} ticks, {fresh:.3f} fresh, {ticked / fresh:.2f} times")
    sys.exit(any(ticked > 2 * fresh for ticked, fresh in figures.values()))


if __name__ == "__main__":
    main()
