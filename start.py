"""Try runlake from a clone, with nothing installed but Python 3.11 or later.

    python3 start.py          ingest the sample in data/ and compare its algorithms
    python3 start.py test     run all the tests; further arguments go to pytest
    python3 start.py quick    the same, less those that need a server, a browser or a long run
    python3 start.py check    run ruff, mypy and the check of the import order

Each sets up .venv, with the versions in constraints.txt. It uses uv if that is on PATH, and else pip.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP_OPTIONS = ("--quiet", "--disable-pip-version-check", "--no-compile")  # most of the modules are never imported
MOST_TEST_PROCESSES = 4
QUESTION = """\
select algorithm, variant, run_count, steps_max, round(reward_mean, 1) as reward,
       round(ci_low, 1) as ci_low, round(ci_high, 1) as ci_high, caveat
from leaderboard where environment = 'CartPole-v1' order by reward_mean desc"""


def run(*words: object) -> None:
    if status := subprocess.call([str(word) for word in words], cwd=ROOT):
        sys.exit(status)


def install(extras: str) -> None:
    pins = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    done = ENVIRONMENT / f"installed{extras}"
    if done.exists() and done.read_text(encoding="utf-8") == f"{ROOT} {pins.hexdigest()}":
        return
    print(f"Installing runlake{extras} into {ENVIRONMENT}. This can take a minute or two, once.", flush=True)
    run(sys.executable, "-m", "venv", ENVIRONMENT)
    wanted = ("-c", "constraints.txt", "-e", f".{extras}")
    if uv := shutil.which("uv"):
        run(uv, "pip", "install", "--quiet", "--python", PYTHON, *wanted)
    else:
        run(PYTHON, "-m", "pip", "install", *PIP_OPTIONS, *wanted)
    done.write_text(f"{ROOT} {pins.hexdigest()}", encoding="utf-8")


def try_sample() -> None:
    install("")
    run(PYTHON, "-m", "runlake", "ingest", "data", "-w", "runlake-warehouse")
    print(f"\nWhich algorithm learned CartPole best?\n\n{QUESTION}\n", flush=True)
    run(PYTHON, "-m", "runlake", "sql", QUESTION, "-w", "runlake-warehouse")
    print(f"\nThe command is {PYTHON.with_name('runlake').relative_to(ROOT)}. Point its `ingest` at your own results.")


def test(processes: int, *arguments: str) -> None:
    """Run each file's tests in one process, so that they share its fixtures, in the order that conftest.py gives."""
    install("[test]")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of Python processes
    parallel = ("-n", min(processes, MOST_TEST_PROCESSES), "--dist", "loadgroup", "--no-loadscope-reorder")
    run(PYTHON, "-m", "pytest", *parallel, *arguments)


def check() -> None:
    if not (ROOT / "runlake" / "flows").is_dir():
        sys.exit("This clone has no symbolic links, and mypy needs them. CONTRIBUTING.md says how to get them.")
    install("[test,lint]")
    run(PYTHON.with_name("ruff"), "check", ".")
    run(PYTHON.with_name("ruff"), "format", "--check", ".")
    run(PYTHON.with_name("mypy"))
    run(PYTHON.with_name("lint-imports"))


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python runs first)
        sys.exit("runlake needs Python 3.11 or later.")
    cores = os.cpu_count() or 1
    if not arguments:
        try_sample()
    elif arguments[0] == "test":
        test(cores + 1, *arguments[1:])  # one more, since the tests of servers spend time waiting
    elif arguments[0] == "quick":
        test(cores, "-m", "not slow", *arguments[1:])
    elif arguments == ["check"]:
        check()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
