"""Read each run's monitor files with Stable-Baselines3."""

import json
import resource
import sys
import time
from pathlib import Path

from stable_baselines3.common.monitor import load_results

cpu, wall = time.process_time(), time.perf_counter()
rows = []
for run in sorted(Path(sys.argv[1]).iterdir()):
    episodes = load_results(str(run))
    rows.append([run.name, len(episodes), int(episodes["l"].sum()), float(episodes["r"].sum())])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps({"rows": rows, "reading": [time.process_time() - cpu, time.perf_counter() - wall, peak]}))
