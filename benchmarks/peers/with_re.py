"""Read each run's JoyRL log with re and pandas."""

import json
import re
import sys
from pathlib import Path

import pandas as pd

EPISODE = re.compile(
    r"^(\S+ \S+) - \S+ - INFO: - Interactor (\d+) finished episode (\d+) with reward (\S+) in (\d+) steps", re.MULTILINE
)
TYPES = {"worker": int, "episode": int, "reward": float, "length": int}


def read_log(run: Path) -> pd.DataFrame:
    found = EPISODE.findall((run / "logs/Interactor/Log_Interactor_0.txt").read_text())
    episodes = pd.DataFrame(found, columns=["time", *TYPES]).astype(TYPES)
    episodes["time"] = pd.to_datetime(episodes["time"], format="%Y-%m-%d %H:%M:%S")
    return episodes


if __name__ == "__main__":
    logs = {run.name: read_log(run) for run in sorted(Path(sys.argv[1]).iterdir())}
    rows = [[name, len(log), int(log["length"].sum()), float(log["reward"].sum())] for name, log in logs.items()]
    print(json.dumps({"rows": rows}))
