"""Measure an ingest of very many synthetic runs, a thousand to a table, locally or on a Dask cluster on loopback.

From the top of the checkout, on Linux:  python -m scripts.many_runs CACHE_DIR TABLES [--dask]
"""

import os
import resource
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Usage
from benchmarks.totals import require_same
from benchmarks.workloads import SHARED_TABLES, make
from runlake.flows.schedule.server import HOST, Server


def main(cache: Path, tables: int, on_dask: bool) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    workload = make(replace(SHARED_TABLES, runs=tables), cache)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cache)))
        options = ["--dask", stack.enter_context(_cluster(scratch))] if on_dask else []
        bench = Bench(cache, scratch, [sys.executable, "-m", "runlake"], sys.executable, 1, 1)
        ingest = [*bench.runlake, "ingest", workload.results, "-w", bench.warehouse, *options]
        print("| Work | CPU s | Wall s | MiB |\n|---|--:|--:|--:|")
        _show("First ingest", bench.measure(*ingest)[0])
        require_same("runlake", bench.sql(workload.query)[1], workload.expected)
        _show("Nothing changed", bench.measure(*ingest)[0])
        with workload.growing():
            _show("One run grown", bench.measure(*ingest)[0])
        require_same("runlake", bench.sql(workload.query)[1], workload.grown)
        _show("`leaderboard`", bench.sql("from leaderboard")[0])


def _show(work: str, usage: Usage) -> None:
    print(f"| {work} | {usage.cpu:.1f} | {usage.wall:.1f} | {usage.memory:,.0f} |", flush=True)


@contextmanager
def _cluster(scratch: Path) -> Iterator[str]:
    """Lend the address of two workers. They are no children of the command, so their cost is printed apart."""
    from distributed import LocalCluster

    start: Any = LocalCluster
    server = Server(scratch, 0)
    with start(n_workers=2, threads_per_worker=1, host=HOST, dashboard_address=f"{HOST}:0") as cluster:
        try:
            server.start()
            server.wait()
            os.environ.update({name: server.environment()[name] for name in ("PREFECT_API_URL", "PREFECT_HOME")})
            yield cluster.scheduler_address
            for used in cluster.get_client().run(resource.getrusage, resource.RUSAGE_SELF).values():
                print(f"| A worker, in all | {used.ru_utime + used.ru_stime:.1f} | | {used.ru_maxrss / 1024:,.0f} |")
        finally:
            server.stop()


if __name__ == "__main__":
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "WARNING")
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3:] == ["--dask"])
