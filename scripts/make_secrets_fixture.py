"""Freeze a warehouse of format 1 that holds made-up secrets, which an upgrade must remove.

    python scripts/make_secrets_fixture.py RUNLAKE FOLDER

RUNLAKE is the command of release 0.1.0. FOLDER must be new, and its path is stored. Needs the `test` extra.
"""

import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.lake import FIXTURES
from helpers.secrets import write_runs


def main(command: str, folder: Path) -> None:
    folder.mkdir()
    (folder / "runlake.toml").write_text("live_minutes = 0\n")
    for seed in (1, 2):  # two ingests leave an earlier snapshot
        write_runs(folder / "results", seed)
        subprocess.run([command, "ingest", "results", "-w", "warehouse"], cwd=folder, check=False)
    for name in ("current", "writer.lock"):
        (folder / "warehouse" / name).unlink()
    shutil.make_archive(str(FIXTURES / "warehouses/format-1-secrets"), "zip", folder / "warehouse")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
