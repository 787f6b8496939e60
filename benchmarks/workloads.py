"""The workloads by name and size, and the folder that caches them."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from benchmarks import event_files, mlflow_stores, text_files, totals
from benchmarks.totals import Rows
from benchmarks.wandb_logs import wandb_run

APPENDED = 1000
_FEWEST_RUNS, _FEWEST_POINTS = 4, 40


@dataclass(frozen=True)
class Recipe:
    write: Callable[[Path, int, int], Rows]
    """Takes a run's folder, its seed and its number of points."""
    query: str
    """Gets from a warehouse what `write` returns."""
    runs: int
    points: int
    """In each run."""

    def scaled(self, runs: float = 1, points: float = 1) -> "Recipe":
        count = max(round(self.runs * runs), min(self.runs, _FEWEST_RUNS))
        return replace(self, runs=count, points=max(round(self.points * points), _FEWEST_POINTS))


SCALARS = Recipe(event_files.cleanrl, totals.SCALARS, 200, 100_000)
TENSORS = Recipe(event_files.tensorflow, totals.SCALARS, 50, 100_000)
HISTOGRAMS = Recipe(event_files.ml_agents, totals.SCALARS, 200, 20_000)
WANDB = Recipe(wandb_run, totals.SCALARS, 10, 100_001)
MLFLOW = Recipe(mlflow_stores.mlflow_files, mlflow_stores.QUERY, 1, 1_000_000)
MONITORS = Recipe(text_files.monitors, totals.EPISODES, 100, 100_000)
JOYRL = Recipe(text_files.joyrl, totals.EPISODES, 100, 20_000)
SMALL_RUNS = Recipe(text_files.small_run, totals.REWARDS, 10_000, 100)
MANY_RUNS = SMALL_RUNS.scaled(runs=10)
WITH_IMAGES = Recipe(text_files.with_images, totals.EPISODES, 10, 20_000)
SHARED_TABLES = Recipe(text_files.shared_table, totals.EPISODES, 1000, 10_000)
CURVES = Recipe(text_files.zoo, totals.EPISODES, 10_000, 2000)
ONE_GB = Recipe(event_files.cleanrl, totals.SCALARS, 1, 16_700_000)
ONE_MB = ONE_GB.scaled(points=0.001)
TWO_GB = ONE_GB.scaled(points=2)


class Workload(NamedTuple):
    folder: Path
    query: str
    expected: Rows
    grown: Rows
    """What is expected inside `growing`."""

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def event_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.results.rglob("events.*"))

    @contextmanager
    def growing(self) -> Iterator[None]:
        """Add to the first run's result file, as its trainer would, and put the file back afterwards."""
        file = min(path for path in min(self.results.iterdir()).iterdir() if path.is_file())
        before = file.stat()
        # If this process is killed, the workload is found without its totals and made again.
        hidden = (self.folder / "totals.json").rename(self.folder / "totals.hidden")
        try:
            with file.open("ab") as stream:
                stream.write((self.folder / "appendix").read_bytes())
            yield
        finally:
            os.truncate(file, before.st_size)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
            hidden.rename(self.folder / "totals.json")


def make(recipe: Recipe, cache: Path) -> Workload:
    """Return the workload from the cache, writing it first if it is not there."""
    folder = cache / f"{recipe.write.__name__}-{recipe.runs}x{recipe.points}"
    record = folder / "totals.json"
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        runs = [folder / "results" / f"run{seed:05}" for seed in range(recipe.runs)]
        first, grown = _first_run(recipe, runs[0], folder / "appendix")
        rest = [row for seed, run in enumerate(runs[1:], 1) for row in recipe.write(run, seed, recipe.points)]
        # runlake looks again at a file that may still be being written.
        yesterday = time.time() - 86400
        for path in folder.rglob("*"):
            os.utime(path, (yesterday, yesterday))
        record.write_text(json.dumps([first + rest, grown and grown + rest]))
    return Workload(folder, recipe.query, *json.loads(record.read_text()))


def _first_run(recipe: Recipe, run: Path, appendix: Path) -> tuple[Rows, Rows]:
    """Write the run, and for the workloads that can grow, what is appended to it."""
    if recipe.write is event_files.cleanrl:
        return event_files.growing_cleanrl(run, 0, recipe.points, APPENDED, appendix)
    rows = recipe.write(run, 0, recipe.points)
    if recipe.write is text_files.shared_table:
        appendix.write_bytes(b"0,11,250.0,100,ppo,CartPole-v1\n")
        ((name, count, length, total),) = rows
        return rows, [[name, count + 1, length + 100, total + 250]]
    if recipe.write is not text_files.small_run:
        return rows, []
    appendix.write_bytes(b"250.0,100,1000.0\r\n")
    ((name, gamma, count, total),) = rows
    return rows, [[name, gamma, count + 1, total + 250]]
