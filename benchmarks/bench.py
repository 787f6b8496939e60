"""Running runlake and the peers as whole processes, and checking what they return."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.totals import Rows, require_same
from benchmarks.workloads import SCALARS, SMALL_RUNS, Recipe, Workload, make

_HERE = Path(__file__).resolve().parent
SHORT_REPEATS = 9
"""For a command of a second or two, where one disturbance would decide the result."""


class CommandError(Exception):
    """A measured command failed."""


class Usage(NamedTuple):
    cpu: float
    wall: float
    memory: float
    """The largest process's peak, in MiB."""

    def times(self, factor: float) -> "Usage":
        return Usage(self.cpu * factor, self.wall * factor, self.memory)


Parts = dict[str, Usage]
"""A process as `whole`, and the parts of it that it timed by itself."""


class Line(NamedTuple):
    work: str
    ours: Usage
    against: str = ""
    theirs: Usage | None = None
    judged: Literal["cpu", "wall"] = "wall"
    target: float | None = None
    """The least that their figure divided by ours may be. None for a line that only informs."""
    note: str = ""
    is_bounded: bool = True
    """Whether ours is held to the memory limit."""
    most: float | None = None
    """For a line with no other side, the most seconds that ours may take."""


@dataclass
class Bench:
    cache: Path
    scratch: Path
    runlake: Sequence[str]
    python: str
    """The peers' interpreter."""
    scale: float
    repeats: int
    _ingests: dict[Path, Usage] = field(default_factory=dict)

    @property
    def warehouse(self) -> Path:
        return self.scratch / "warehouse"

    def warm_up(self) -> None:
        """Have runlake's modules compiled and its libraries cached before anything is timed."""
        for recipe in (SMALL_RUNS, SCALARS):
            self.ingest(make(recipe.scaled(runs=0, points=0), self.cache))

    def workload(self, recipe: Recipe) -> Workload:
        """Return the workload at this bench's scale, read once so that neither side waits for the disk."""
        scaled = recipe.scaled(runs=self.scale) if recipe.runs > 1 else recipe.scaled(points=self.scale)
        workload = make(scaled, self.cache)
        os.sync()
        for path in filter(Path.is_file, workload.results.rglob("*")):
            with path.open("rb") as stream:
                while stream.read(2**20):
                    pass
        return workload

    def median(self, once: Callable[[], Parts], at_least: int = 1) -> Parts:
        taken = [once() for _ in range(max(self.repeats, at_least))]
        return {name: Usage(*map(statistics.median, zip(*(t[name] for t in taken), strict=True))) for name in taken[0]}

    def measure(self, *command: str | Path) -> tuple[Usage, str]:
        report = self.scratch / "usage.json"
        words = [sys.executable, "-IS", *map(str, (_HERE / "stopwatch.py", report, *command))]
        # Users have compiled modules. Without them, compiling the libraries would take most of a short command's time.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=self.scratch, env=environment
        )
        if done.returncode:
            raise CommandError(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stderr[-2000:]}")
        return Usage(*json.loads(report.read_text())), done.stdout

    def sql(self, query: str) -> tuple[Usage, Rows]:
        usage, output = self.measure(*self.runlake, "sql", query, "--format", "json", "-w", self.warehouse)
        return usage, [list(row.values()) for row in json.loads(output)]

    def ingest(self, workload: Workload, *, again: bool = False, grown: bool = False) -> Usage:
        """Ingest once, into a new warehouse unless `again`, and check the result."""
        if not again:
            shutil.rmtree(self.warehouse, ignore_errors=True)
        usage, _ = self.measure(*self.runlake, "ingest", workload.results, "-w", self.warehouse)
        require_same("runlake", self.sql(workload.query)[1], workload.grown if grown else workload.expected)
        return usage

    def first_ingest(self, workload: Workload) -> Usage:
        """Return the median of the repeats. Cases that share a workload share this figure."""
        if workload.folder not in self._ingests:
            self._ingests[workload.folder] = self.median(lambda: {"whole": self.ingest(workload)})["whole"]
        return self._ingests[workload.folder]

    def keep(self) -> Path:
        """Return a copy of the warehouse, for `update`."""
        return shutil.copytree(self.warehouse, Path(tempfile.mkdtemp(dir=self.scratch), "kept"), symlinks=True)

    def update(self, workload: Workload, kept: Path) -> Usage:
        """Put back a warehouse that holds the workload, and ingest once with one run grown."""
        shutil.rmtree(self.warehouse)
        shutil.copytree(kept, self.warehouse, symlinks=True)
        os.sync()
        with workload.growing():
            return self.ingest(workload, again=True, grown=True)

    def peer(self, script: str, folder: Path, expected: Rows) -> Parts:
        """Run a peer once, and check the result."""
        usage, output = self.measure(self.python, _HERE / "peers" / f"{script}.py", folder)
        answer = json.loads(output)
        require_same(script, answer.pop("rows"), expected)
        return {"whole": usage} | {name: Usage(*part) for name, part in answer.items()}

    def in_turns(
        self, ours: Callable[[], Usage], theirs: Callable[[], Parts], at_least: int = 1
    ) -> tuple[Usage, Parts]:
        """Return the medians of both sides. They take turns, since a shared machine's speed drifts."""
        taken = self.median(lambda: {"ours": ours()} | theirs(), at_least)
        return taken.pop("ours"), taken

    def against(self, script: str, workload: Workload) -> tuple[Usage, Parts]:
        """Return a first ingest, and a peer on the same files."""
        return self.in_turns(
            lambda: self.ingest(workload), lambda: self.peer(script, workload.results, workload.expected)
        )
