"""`runlake watch` with its page open in headless Chromium, on the same cores."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from benchmarks import workloads
from benchmarks.bench import Bench, CommandError, Line, Parts, Usage
from benchmarks.workloads import Workload

_IDLE_SECONDS = 30
_APPENDS, _APPEND_SECONDS = 60, 0.5
_EPISODE_STEPS = 100_000
"""So long that the end of a line, or of its group's mean, tells how many of the appended episodes it has."""
_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
_DRAWN = "line-chart path.line"
_NOTE_ARRIVALS = """(steps) => {
    window.arrivals = [];
    setInterval(() => {
        const end = document.querySelector("line-chart")?.chart.lines[0].x.at(-1);
        while (arrivals.length < Math.floor(end / steps)) arrivals.push(Date.now());
    }, 20);
}"""


class Watching(NamedTuple):
    address: str
    process: Any
    page: Any

    def cpu(self) -> float:
        return float(sum(self.process.cpu_times()[:4]))

    def usage(self, cpu_before: float, wall: float) -> Usage:
        return Usage(self.cpu() - cpu_before, wall, self.process.memory_info().rss / 2**20)


def watch(bench: Bench) -> Iterator[Line]:
    """The live page among 1,000 small runs: its cost when idle, and how late new points appear."""
    workload = bench.workload(workloads.SMALL_RUNS.scaled(runs=0.1))
    work = f"`watch`, {len(workload.expected):,} small runs"

    def once(show: str) -> Parts:
        bench.ingest(workload)
        ((run_id,),) = bench.sql("select run_id from runs where name = 'run00000'")[1]
        with workload.growing(), _watching(bench, workload) as watching:
            watching.page.goto(f"{watching.address}#environment=(all)&show={show}&run={run_id}&group={run_id}")
            watching.page.wait_for_selector(".live")
            watching.page.wait_for_selector(_DRAWN)
            time.sleep(5)
            idle = {"idle": _idle(watching)} if show == "runs" else {}
            return idle | _delays(watching, workload)

    taken = {show: bench.median(partial(once, show)) for show in ("runs", "groups")}
    yield Line(f"{work}, idle for {_IDLE_SECONDS} s", taken["runs"]["idle"], judged="cpu", most=_IDLE_SECONDS * 0.05)
    for show, which in product(taken, ("median", "longest")):
        yield Line(f"{work}, {which} delay in a chart of {show}", taken[show][which], most=5)


def first_chart(bench: Bench) -> Iterator[Line]:
    """From opening the page of a server that has just started, to its first chart, at 10,000 runs. Also the report."""
    for recipe, what in ((workloads.SMALL_RUNS, "small runs"), (workloads.CURVES, "runs of 2,000 episodes")):
        workload = bench.workload(recipe)
        bench.ingest(workload)

        def once(workload: Workload = workload) -> Parts:
            with _watching(bench, workload) as watching:
                before, began = watching.cpu(), time.perf_counter()
                watching.page.goto(watching.address)
                watching.page.wait_for_selector(_DRAWN)
                return {"whole": watching.usage(before, time.perf_counter() - began)}

        work = f"{len(workload.expected):,} {what}"
        yield Line(f"`watch`, first chart of {work}", bench.median(once)["whole"], most=2)
        report = bench.scratch / "report.html"
        usage, _ = bench.measure(*bench.runlake, "report", "-o", report, "-w", bench.warehouse)
        yield Line(f"`report` of {work}: {report.stat().st_size / 1e6:.1f} MB", usage, is_bounded=False)


def _idle(watching: Watching) -> Usage:
    before = watching.cpu()
    time.sleep(_IDLE_SECONDS)
    return watching.usage(before, _IDLE_SECONDS)


def _delays(watching: Watching, workload: Workload) -> Parts:
    watching.page.evaluate(_NOTE_ARRIVALS, _EPISODE_STEPS)
    written, before = [], watching.cpu()
    for number in range(_APPENDS):
        with (workload.results / "run00000" / "0.monitor.csv").open("a", newline="") as stream:
            stream.write(f"250.0,{_EPISODE_STEPS},{1001 + number}.0\r\n")
        written.append(time.time())
        time.sleep(_APPEND_SECONDS)
    watching.page.wait_for_function(f"() => arrivals.length === {_APPENDS}")
    arrivals = watching.page.evaluate("() => arrivals")
    delays = [arrived / 1000 - at for arrived, at in zip(arrivals, written, strict=True)]
    return {"median": watching.usage(before, statistics.median(delays)), "longest": watching.usage(before, max(delays))}


@contextmanager
def _watching(bench: Bench, workload: Workload) -> Iterator[Watching]:
    import psutil
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise CommandError("chromium is not on PATH")
    command = [*bench.runlake, "watch", workload.results, "--port", "0", "--no-browser", "-w", bench.warehouse]
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=_QUIET.split()).new_page()
        with subprocess.Popen(command, cwd=bench.scratch, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = next(word for word in server.stdout.readline().split() if word.startswith("http"))
                yield Watching(address, psutil.Process(server.pid), page)
            finally:
                server.terminate()
