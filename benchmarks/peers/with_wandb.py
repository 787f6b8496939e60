"""Read each run's history with the datastore reader of the Weights & Biases SDK."""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")

from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.internal.datastore import DataStore

rows = []
for run in sorted(Path(sys.argv[1]).iterdir()):
    store = DataStore()
    store.open_for_scan(str(next(run.rglob("*.wandb"))))
    series = defaultdict(lambda: ([], []))
    for data in iter(store.scan_data, None):
        items = Record.FromString(data).history.item
        row = {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}
        step = row.pop("global_step", None)
        for tag, value in row.items():
            if not tag.startswith("_"):
                steps, values = series[tag]
                steps.append(step)
                values.append(value)
    rows += [[run.name, tag, len(steps), sum(steps), sum(values)] for tag, (steps, values) in series.items()]
print(json.dumps({"rows": rows}))
