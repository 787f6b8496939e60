"""Try runlake from a clone, with nothing installed but Python 3.11 or later.

    python3 start.py          ingest the sample in data/ and compare its algorithms
    python3 start.py test     run the tests; further arguments go to pytest

Both make their own environment in .venv, with the versions in constraints.txt.
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP_OPTIONS = ("--quiet", "--disable-pip-version-check", "--no-compile")  # most of the modules are never imported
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
    if done.exists() and done.read_text() == f"{ROOT} {pins.hexdigest()}":
        return
    print(f"Installing runlake{extras} into {ENVIRONMENT}. This takes a minute or two, once.", flush=True)
    run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(PYTHON, "-m", "pip", "install", *PIP_OPTIONS, "-c", "constraints.txt", "-e", f".{extras}")
    done.write_text(f"{ROOT} {pins.hexdigest()}")


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python runs first)
        sys.exit("runlake needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        install("[test]")
        run(PYTHON, "-m", "pytest", "-n", "auto", "--maxprocesses", 4, "--dist", "loadgroup", *arguments[1:])
    elif arguments:
        sys.exit(__doc__)
    else:
        install("")
        run(PYTHON, "-m", "runlake", "ingest", "data", "-w", "runlake-warehouse")
        print(f"\nWhich algorithm learned CartPole best?\n\n{QUESTION}\n", flush=True)
        run(PYTHON, "-m", "runlake", "sql", QUESTION, "-w", "runlake-warehouse")
        print(
            f"\nThe command is {PYTHON.with_name('runlake').relative_to(ROOT)}. Point its `ingest` at your own results."
        )


if __name__ == "__main__":
    main(sys.argv[1:])
