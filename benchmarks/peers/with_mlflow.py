"""Read every metric of the store in a folder with MLflow's client. Given a .db name, make an empty database."""

import json
import os
import sys
from pathlib import Path

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true", MLFLOW_ALLOW_FILE_STORE="true")

from mlflow import MlflowClient

place = Path(sys.argv[1])
store = place if place.suffix == ".db" else min(place.iterdir())
store = next(store.glob("*.db"), store)
client = MlflowClient(f"sqlite:///{store}" if store.suffix == ".db" else store.as_uri())
rows = []
for run in client.search_runs([experiment.experiment_id for experiment in client.search_experiments()]):
    for key in run.data.metrics:
        points = client.get_metric_history(run.info.run_id, key)
        rows.append([run.info.run_name, key, len(points), sum(p.step for p in points), sum(p.value for p in points)])
print(json.dumps({"rows": rows}))
