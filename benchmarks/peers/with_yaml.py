"""Read the settings and rewards of small mixed runs with json, yaml (its C parser) and pandas."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from with_re import read_log


def ordered_dict(loader: yaml.CSafeLoader, node: Any) -> dict[str, Any]:
    return dict(loader.construct_sequence(node, deep=True)[0])


yaml.CSafeLoader.add_constructor("tag:yaml.org,2002:python/object/apply:collections.OrderedDict", ordered_dict)


def read_yaml(path: Path) -> Any:
    return yaml.load(path.read_text(), yaml.CSafeLoader)


def read_run(run: Path) -> tuple[float, pd.Series]:
    """Return the discount and the rewards."""
    if (run / "0.monitor.csv").exists():
        settings = {key: value for path in run.glob("*/*.yml") for key, value in read_yaml(path).items()}
        return settings["gamma"], pd.read_csv(run / "0.monitor.csv", skiprows=1)["r"]
    if (run / "config.yaml").exists():
        return read_yaml(run / "config.yaml")["algo_cfg"]["gamma"], read_log(run)["reward"]
    if (run / "progress.txt").exists():
        settings = json.loads((run / "config.json").read_text())
        return settings["gamma"], pd.read_table(run / "progress.txt")["AverageEpRet"]
    ((name, behavior),) = read_yaml(run / "configuration.yaml")["behaviors"].items()
    status = json.loads((run / "run_logs/training_status.json").read_text())
    return behavior["reward_signals"]["extrinsic"]["gamma"], pd.DataFrame(status[name]["checkpoints"])["reward"]


runs = {run.name: read_run(run) for run in sorted(Path(sys.argv[1]).iterdir())}
rows = [[name, gamma, len(rewards), float(rewards.sum())] for name, (gamma, rewards) in runs.items()]
print(json.dumps({"rows": rows}))
