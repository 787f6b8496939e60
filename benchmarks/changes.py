"""The cases in which runlake is compared with itself: cost must follow what changed, and not what is stored."""

from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.bench import SHORT_REPEATS, Bench, Line, Parts, Usage
from benchmarks.workloads import Workload, make


def again(bench: Bench) -> Iterator[Line]:
    """The small runs with nothing changed, and with one run grown."""
    workload, ten = bench.workload(workloads.SMALL_RUNS), make(workloads.SMALL_RUNS.scaled(runs=0.001), bench.cache)
    work = f"{len(workload.expected):,} small runs"
    bench.ingest(workload)
    ours, listing = _unchanged(bench, workload)
    yield Line(f"{work}, nothing changed", ours, "`scandir`", listing, "cpu", 1 / 3)
    ours, theirs = _updates(bench, workload, ten)
    yield Line(f"{work}, one grown", ours, "one of 10 grown", theirs, "cpu", 1 / 1.5)


def images(bench: Bench) -> Iterator[Line]:
    """Ten runs beside many images, against listing them."""
    workload = bench.workload(workloads.WITH_IMAGES)
    work, first = f"{_file_count(workload):,} files, nearly all images", bench.first_ingest(workload)
    ours, listing = _unchanged(bench, workload)
    yield Line(f"{work}, first ingest", first, "`scandir`", listing, "cpu")
    yield Line(f"{work}, nothing changed", ours, "`scandir`", listing, "cpu")


def append(bench: Bench) -> Iterator[Line]:
    """Records appended to a 1 GB event file, and to one of 1 MB."""
    large, small = bench.workload(workloads.ONE_GB), make(workloads.ONE_MB, bench.cache)
    bench.ingest(large)
    ours, theirs = _updates(bench, large, small)
    work = f"{workloads.APPENDED:,} records appended to {large.event_bytes / 1e9:.2g} GB"
    yield Line(work, ours, f"to {small.event_bytes / 1e6:.2g} MB", theirs, "cpu", 1 / 1.3)


def many_runs(bench: Bench) -> Iterator[Line]:
    """100,000 small runs against 10,000: the first ingest, an update and the leaderboard."""
    many, fewer = bench.workload(workloads.MANY_RUNS), bench.workload(workloads.SMALL_RUNS)
    taken = bench.median(lambda: _life(bench, fewer, "fewer") | _life(bench, many, "many"))
    for job in ("first ingest", "one grown", "`leaderboard`"):
        ours, theirs = taken[f"many {job}"], taken[f"fewer {job}"]
        yield Line(f"{len(many.expected):,} small runs, {job}", ours, "a tenth of them", theirs, "cpu", 1 / 12)


def _life(bench: Bench, workload: Workload, name: str) -> Parts:
    parts = {f"{name} first ingest": bench.ingest(workload), f"{name} `leaderboard`": bench.sql("from leaderboard")[0]}
    with workload.growing():
        return parts | {f"{name} one grown": bench.ingest(workload, again=True, grown=True)}


def _updates(bench: Bench, large: Workload, small: Workload) -> tuple[Usage, Usage]:
    """Return an update of each. The warehouse must hold the large one."""
    large_kept = bench.keep()
    bench.ingest(small)
    small_kept = bench.keep()
    ours, theirs = bench.in_turns(
        lambda: bench.update(large, large_kept), lambda: {"whole": bench.update(small, small_kept)}, SHORT_REPEATS
    )
    return ours, theirs["whole"]


def _unchanged(bench: Bench, workload: Workload) -> tuple[Usage, Usage]:
    """Return an ingest that finds nothing new, and a listing of the tree."""
    count = _file_count(workload)
    ours, theirs = bench.in_turns(
        lambda: bench.ingest(workload, again=True),
        lambda: bench.peer("with_scandir", workload.results, [[count]]),
        SHORT_REPEATS,
    )
    return ours, theirs["whole"]


def _file_count(workload: Workload) -> int:
    return sum(path.is_file() for path in workload.results.rglob("*"))
