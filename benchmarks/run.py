"""Run runlake beside its peers, check that they return the same data, and print the figures as Markdown."""

import argparse
import os
import platform
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import Bench, CommandError, Line, Usage
from benchmarks.cases import CASES, MEMORY_LIMIT
from benchmarks.totals import DifferentDataError

_HEADINGS = ("Work", "CPU s", "Wall s", "MiB", "Against", "CPU s", "Wall s", "MiB", "Ratio", "Target", "Result")


def main() -> int:
    options = _parser().parse_args()
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    print(f"{_machine()}. Synthetic data at scale {options.scale:g}, in the page cache. Median of {options.repeats}.\n")
    print(_row(*_HEADINGS), _row(*["---"] * len(_HEADINGS)), sep="\n", flush=True)
    notes: list[str] = []
    failed = False
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        runlake = [_program(options.runlake[0]), *options.runlake[1:]]
        bench = Bench(cache, Path(scratch), runlake, _program(options.peers), options.scale, options.repeats)
        bench.warm_up()
        for name in options.only or CASES:
            try:
                for line in CASES[name](bench):
                    notes += filter(None, [line.note])
                    print(_format(line, f" ({len(notes)})" if line.note else ""), flush=True)
            except (CommandError, DifferentDataError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                failed = True
    print("\nA ratio is the other side's time divided by runlake's. MiB is the peak of the largest process.\n")
    for number, note in enumerate(notes, 1):
        print(f"{number}. {note}")
    return int(failed)


def _parser() -> argparse.ArgumentParser:
    cases = "\n".join(f"  {name:12}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks.run",
        description=__doc__,
        epilog=f"cases:\n{cases}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--cache", type=Path, required=True, metavar="DIR", help="where workloads are written and kept")
    add("--peers", default=sys.executable, metavar="PYTHON", help="the interpreter of the peers' environment")
    add("--only", action="extend", nargs="+", choices=CASES, metavar="NAME", help="run only these cases")
    add("--scale", type=float, default=1, help="multiplies the number of runs, or a lone file's size (default 1)")
    add("--repeats", type=int, default=1, choices=range(1, 100), metavar="N", help="report the median of N (default 1)")
    installed = [str(Path(sys.executable).with_name("runlake"))]
    add("--runlake", type=shlex.split, default=installed, metavar="COMMAND", help="default: this environment's")
    return parser


def _program(name: str) -> str:
    """Commands run in a scratch folder, where no runlake.toml of the checkout applies."""
    return os.path.abspath(name) if os.sep in name else name


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{model}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"


def _format(line: Line, mark: str) -> str:
    ratio, target, met = "", f"{MEMORY_LIMIT:,} MiB" if line.is_bounded else "", True
    if line.theirs:
        value = getattr(line.theirs, line.judged) / getattr(line.ours, line.judged)
        ratio = f"{value:.3g} {'CPU' if line.judged == 'cpu' else 'wall'}"
        target, met = (f"{line.target:.2g}", value >= line.target) if line.target else ("", True)
    if line.most:
        target, met = f"{line.most:g} s {line.judged}", getattr(line.ours, line.judged) <= line.most
    result = "" if not target else "met" if met else "missed"
    if line.is_bounded and line.ours.memory > MEMORY_LIMIT:
        result = "missed: memory" if met else "missed, and memory"
    return _row(line.work, *_figures(line.ours), line.against + mark, *_figures(line.theirs), ratio, target, result)


def _figures(usage: Usage | None) -> tuple[str, str, str]:
    return (f"{usage.cpu:.2f}", f"{usage.wall:.2f}", f"{usage.memory:,.0f}") if usage else ("", "", "")


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
