"""Measure what `runlake ingest --dask` costs its coordinator, on synthetic small runs and a cluster on loopback.

From the top of the checkout, on Linux:  python -m scripts.coordinator_cost CACHE_DIR [RUNS...]
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import LocalCluster

from benchmarks.bench import Bench
from benchmarks.workloads import SMALL_RUNS, make
from runlake.flows.schedule.server import HOST, Server


def main(cache: Path, counts: list[int]) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    start: Any = LocalCluster
    with (
        tempfile.TemporaryDirectory(dir=cache) as scratch,
        start(n_workers=2, threads_per_worker=1, host=HOST, dashboard_address=f"{HOST}:0") as cluster,
    ):
        server = Server(Path(scratch), 0)
        try:
            server.start()
            server.wait()
            bench = Bench(cache, Path(scratch), [], sys.executable, 1, 1)
            settings = [f"{name}={server.environment()[name]}" for name in ("PREFECT_API_URL", "PREFECT_HOME")]
            print("| Runs | First ingest: CPU s | peak MiB | Nothing changed: CPU s | peak MiB |\n" + "|---" * 5 + "|")
            for count in counts:
                results = make(replace(SMALL_RUNS, runs=count), cache).results
                words = ["env", *settings, sys.executable, "-m", "runlake", "ingest", str(results), "-w", f"w{count}"]
                usages = [bench.measure(*words, "--dask", cluster.scheduler_address)[0] for _ in range(2)]
                print(f"| {count:,} |", *(f"{usage.cpu:.1f} | {usage.memory:.0f} |" for usage in usages), flush=True)
        finally:
            server.stop()


if __name__ == "__main__":
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "WARNING")
    main(Path(sys.argv[1]).resolve(), [int(count) for count in sys.argv[2:]] or [10, 1000, 10_000])
