"""Work out reward_vs_steps with pandas from a snapshot's Parquet files."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtrit

VARIANT = ["environment", "algorithm", "config_id"]
WIDTHS = np.array([digit * 10**power for power in range(12) for digit in (1, 2, 5)])

snapshot = Path(sys.argv[1])
runs = pd.read_parquet(snapshot / "runs", columns=["run_id", *VARIANT]).set_index("run_id")
points = pd.read_parquet(
    snapshot / "episodes",
    columns=["run_id", "env_step", "reward"],
    filters=[("phase", "==", "train"), ("superseded", "==", False)],
).dropna()
points["run_id"] = points["run_id"].astype("category")

runs["last"] = points.groupby("run_id")["env_step"].max()
runs["width"] = WIDTHS[np.searchsorted(WIDTHS * 200, runs.groupby(VARIANT)["last"].transform("max"))]
points["bin"] = -(-points["env_step"] // points["run_id"].map(runs["width"]).astype(int))

by_run = points.groupby(["bin", "run_id"])["reward"].mean().unstack()
by_run = by_run.reindex(range(1, by_run.index.max() + 1)).interpolate(limit_area="inside")
filled = by_run.stack().dropna().rename("reward").reset_index().join(runs, on="run_id")
filled["env_step"] = filled["bin"] * filled["width"]

curves = filled.groupby([*VARIANT, "env_step"])["reward"].agg(["mean", "count", "std"]).reset_index()
margin = stdtrit(curves["count"] - 1, 0.975) * curves["std"] / np.sqrt(curves["count"])
curves = curves.assign(low=curves["mean"] - margin, high=curves["mean"] + margin).drop(columns=["config_id", "std"])
print(json.dumps({"rows": json.loads(curves.to_json(orient="values", double_precision=12))}))
