"""Freeze a small warehouse of the current format, which every later version must open whole.

    python scripts/make_format_fixture.py FOLDER

FOLDER must be new. Its path is stored in the warehouse, so choose one that says nothing of you. Needs the `test` extra.
"""

import json
import shutil
import sys
from pathlib import Path

import runlake
from runlake import sql
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import FORMAT

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import ml_agents
from helpers.lake import FIXTURES, TRAINERS
from helpers.results import START, Lab, content_digest, monitor


def main(folder: Path) -> None:
    folder.mkdir()
    lab = Lab(folder)
    (folder / "views").mkdir()
    (folder / "views/mine.sql").write_text("select count(*) as episodes from episodes")
    lab.configure('views = "views"\ngrace_minutes = 0\n[reference_scores]\nBall = { low = 0, high = 9 }')
    shutil.copytree(TRAINERS / "sb3-zoo", lab.results / "zoo")
    ml_agents.write_run(lab.results / "ball")
    for number, name in enumerate(("deleted", "taken", "copied")):
        monitor(lab.results / name, [number, 2, "nan"], START + number)
    second = monitor(lab.results / "one file gone", [4], START + 10.1, "1.monitor.csv")
    monitor(second.parent, [5], START + 10)
    lab.ingest()
    assert lab.invoke("tag", "deleted", "note=kept").returncode == 0
    second.unlink()
    shutil.rmtree(lab.results / "deleted")
    shutil.copytree(lab.results / "copied", lab.results / "copied again")
    monitor(lab.results / "taken", [7], START + 100, tail="1,2\n8.0,10,3.5\n")
    status = ml_agents.status_text({"Ball": ml_agents.saves("Ball", (3520, 3.0, START + 99))})
    (lab.results / "ball/run_logs/training_status.json").write_text(status)
    lab.ingest()

    columns = {
        name: [row[:2] for row in lab.sql(f"describe {name}")] for name in (*TABLES, *sql.public_views(), "mine")
    }
    with runlake.connect(lab.warehouse) as connection:
        rows = {name: content_digest(connection, name, [column for column, _ in columns[name]]) for name in TABLES}
    for name in ("current", "writer.lock"):
        (lab.warehouse / name).unlink(missing_ok=True)
    target = FIXTURES / f"warehouses/format-{FORMAT}"
    target.parent.mkdir(exist_ok=True)
    shutil.make_archive(str(target), "zip", lab.warehouse)
    described = {
        name: " ".join(f"{column}:{kind.split()[0]}" for column, kind in pairs) for name, pairs in columns.items()
    }
    target.with_suffix(".json").write_text(json.dumps({"columns": described, "rows": rows}, indent=1) + "\n")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
