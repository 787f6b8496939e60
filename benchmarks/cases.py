"""The comparisons and their targets."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import changes, live, workloads
from benchmarks.bench import SHORT_REPEATS, Bench, Line, Parts
from benchmarks.mlflow_stores import fill_database, mlflow_files
from benchmarks.totals import Rows, require_same
from benchmarks.workloads import Recipe, Workload

MEMORY_LIMIT = 1024
_CURVES = "select environment, algorithm, env_step, reward_mean, run_count, ci_low, ci_high from reward_vs_steps"


def scalars(bench: Bench) -> Iterator[Line]:
    """Event files against TensorBoard's Rust data server."""
    line = _against_server(bench, workloads.SCALARS, "scalars", 3)
    yield line
    yield line._replace(judged="wall", target=1, note="")


def tbparse(bench: Bench) -> Iterator[Line]:
    """The same files against tbparse, which reads a tenth of them."""
    whole, tenth = bench.workload(workloads.SCALARS), bench.workload(workloads.SCALARS.scaled(runs=0.1))
    factor = _points(whole) / _points(tenth)
    theirs = bench.median(lambda: bench.peer("with_tbparse", tenth.results, tenth.expected))["whole"]
    note = f"tbparse read {_points(tenth):,} scalars. Its times are multiplied by {factor:g}, and its memory is not."
    yield Line(_title(whole, "scalars"), bench.first_ingest(whole), "tbparse", theirs.times(factor), "cpu", 50, note)


def tensors(bench: Bench) -> Iterator[Line]:
    """TensorFlow 2's scalars against the Rust server."""
    yield _against_server(bench, workloads.TENSORS, "TF2 tensor scalars", 1)


def histograms(bench: Bench) -> Iterator[Line]:
    """ML-Agents' event files against the Rust server."""
    yield _against_server(bench, workloads.HISTOGRAMS, "ML-Agents scalars, with histograms,", 1.5)


def monitors(bench: Bench) -> Iterator[Line]:
    """Monitor files against Stable-Baselines3's load_results."""
    workload = bench.workload(workloads.MONITORS)
    ours, theirs = bench.against("with_load_results", workload)
    yield Line(_title(workload, "monitor episodes"), ours, "`load_results`", theirs["whole"], target=2)
    yield Line(_title(workload, "monitor episodes"), ours, "`load_results` less its imports", theirs["reading"])


def wandb(bench: Bench) -> Iterator[Line]:
    """W&B's binary logs against its SDK's datastore reader."""
    workload = bench.workload(workloads.WANDB)
    ours, theirs = bench.against("with_wandb", workload)
    yield Line(_title(workload, "W&B points"), ours, "the SDK's `DataStore`", theirs["whole"], "cpu", 3)


def mlflow(bench: Bench) -> Iterator[Line]:
    """MLflow's file store and SQLite store against its client."""
    empty = bench.scratch / "mlflow.db"
    bench.measure(bench.python, Path(__file__).parent / "peers/with_mlflow.py", empty)

    def mlflow_sqlite(folder: Path, seed: int, points: int) -> Rows:
        return fill_database(empty, folder, seed, points)

    for what, write in (("MLflow points in files", mlflow_files), ("MLflow points in SQLite", mlflow_sqlite)):
        workload = bench.workload(replace(workloads.MLFLOW, write=write))
        ours, theirs = bench.against("with_mlflow", workload)
        yield Line(_title(workload, f"{what},"), ours, "`get_metric_history`", theirs["whole"], "cpu", 3)


def joyrl(bench: Bench) -> Iterator[Line]:
    """JoyRL logs against re and pandas."""
    workload = bench.workload(workloads.JOYRL)
    ours, theirs = bench.against("with_re", workload)
    yield Line(_title(workload, "JoyRL episodes"), ours, "re and pandas", theirs["whole"], target=2)


def small_runs(bench: Bench) -> Iterator[Line]:
    """Small mixed runs against json, yaml and pandas."""
    workload = bench.workload(workloads.SMALL_RUNS)
    ours, theirs = bench.against("with_yaml", workload)
    yield Line(f"{len(workload.expected):,} small mixed runs", ours, "json, yaml and pandas", theirs["whole"], "cpu", 1)


def views(bench: Bench) -> Iterator[Line]:
    """Two views of the monitor episodes against a trivial query."""
    workload = bench.workload(workloads.MONITORS)
    bench.ingest(workload)
    queries = {"select 1": "select 1", **{view: f"from {view}" for view in ("leaderboard", "reward_vs_steps")}}
    taken = bench.median(lambda: {name: bench.sql(query)[0] for name, query in queries.items()}, SHORT_REPEATS)
    trivial = taken.pop("select 1")
    for view, ours in taken.items():
        yield Line(
            f"`{view}`, {_title(workload, 'episodes')}", ours, "`select 1`", trivial, "cpu", 1 / 2, is_bounded=False
        )


def curves(bench: Bench) -> Iterator[Line]:
    """The reward_vs_steps view against pandas on the same Parquet."""
    workload = bench.workload(workloads.CURVES)
    work = _title(workload, "points")
    yield Line(f"Ingest of {work}", bench.ingest(workload))
    rows = bench.sql(_CURVES)[1]
    snapshot = Path(bench.measure(*bench.runlake, "path", "-w", bench.warehouse)[1].strip())
    ours, theirs = bench.in_turns(lambda: bench.sql(_CURVES)[0], lambda: bench.peer("with_parquet", snapshot, rows))
    yield Line(f"`reward_vs_steps`, {work}", ours, "pandas", theirs["whole"], target=5, is_bounded=False)


def start(bench: Bench) -> Iterator[Line]:
    """A trivial query against importing DuckDB."""
    bench.ingest(bench.workload(workloads.SMALL_RUNS.scaled(runs=0.01)))

    def once() -> Parts:
        ours, rows = bench.sql("select 1")
        require_same("runlake", rows, [[1]])
        return {"ours": ours, "theirs": bench.measure(sys.executable, "-c", "import duckdb")[0]}

    taken = bench.median(once, SHORT_REPEATS)
    yield Line(
        '`runlake sql "select 1"`', taken["ours"], "`import duckdb`", taken["theirs"], target=1 / 2, is_bounded=False
    )


def scaling(bench: Bench) -> Iterator[Line]:
    """Ten times the points."""
    whole, tenth = bench.workload(workloads.SCALARS), bench.workload(workloads.SCALARS.scaled(points=0.1))
    ours, theirs = bench.first_ingest(whole), bench.first_ingest(tenth)
    yield Line(_title(whole, "scalars"), ours, "a tenth of the points", theirs, target=1 / 12)


def memory(bench: Bench) -> Iterator[Line]:
    """Peak memory for a 2 GB event file."""
    workload = bench.workload(workloads.TWO_GB)
    yield Line(f"One event file of {workload.event_bytes / 1e9:.2g} GB", bench.first_ingest(workload))


_ALL = (
    scalars,
    tbparse,
    tensors,
    histograms,
    monitors,
    wandb,
    mlflow,
    joyrl,
    small_runs,
    changes.again,
    changes.images,
    changes.append,
    views,
    curves,
    live.watch,
    live.first_chart,
    start,
    scaling,
    changes.many_runs,
    memory,
)
CASES: dict[str, Callable[[Bench], Iterator[Line]]] = {case.__name__.replace("_", "-"): case for case in _ALL}


def _against_server(bench: Bench, recipe: Recipe, what: str, target: float) -> Line:
    workload = bench.workload(recipe)
    ours, theirs = bench.against("with_rust_server", workload)
    note = (
        f"The server is timed until it has loaded the files. Fetching the points took {theirs['serving'].wall:.1f} s"
        f" more, with {theirs['serving'].cpu:.1f} CPU s in the server and {theirs['client'].cpu:.1f} in the client."
    )
    return Line(_title(workload, what), ours, "TensorBoard's Rust server", theirs["loading"], "cpu", target, note)


def _points(workload: Workload) -> int:
    return sum(row[-3] for row in workload.expected)


def _title(workload: Workload, what: str) -> str:
    return f"{_points(workload):,} {what} in {len({row[0] for row in workload.expected}):,} runs"
