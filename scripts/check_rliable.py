"""Compare the statistics over environments with rliable on seeded, synthetic scores.

rliable needs pandas below 3, so run this in an environment of its own:

    python -m venv /tmp/rliable && /tmp/rliable/bin/pip install rliable "pandas<3" "arch<8" .
    /tmp/rliable/bin/python scripts/check_rliable.py

With --write it stores rliable's numbers in tests/sql/rliable.json, where the tests read them.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from rliable import library, metrics

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from helpers.rliable import THRESHOLDS, disagreements, halfway  # noqa: E402
from helpers.rows import Rows  # noqa: E402

ENVIRONMENTS = 5
STATISTICS = {
    "iqm": metrics.aggregate_iqm,
    "mean": metrics.aggregate_mean,
    "median": metrics.aggregate_median,
    "optimality_gap": metrics.aggregate_optimality_gap,
}


def ask_rliable(runs: int) -> dict[str, Any]:
    """Return skewed scores with ties, as runs by environments, and rliable's estimates and intervals."""
    random = np.random.default_rng(runs)
    np.random.seed(runs)  # rliable resamples with numpy's global generator
    scores = {name: random.gamma(2, scale, (runs, ENVIRONMENTS)).round(1) for name, scale in (("A", 0.4), ("B", 0.3))}
    points, intervals = library.get_interval_estimates(
        scores, lambda x: np.array([statistic(x) for statistic in STATISTICS.values()]), reps=10_000
    )
    expected = {
        f"{name} {statistic}": [points[name][index], *intervals[name][:, index]]
        for name in scores
        for index, statistic in enumerate(STATISTICS)
    }
    pair = {"A B": (scores["A"], scores["B"])}
    points, intervals = library.get_interval_estimates(pair, metrics.probability_of_improvement, reps=2_000)
    expected["A B"] = [points["A B"], *intervals["A B"].ravel()]
    points, intervals = library.create_performance_profile(scores, THRESHOLDS, reps=10_000)
    for name in scores:
        for index, threshold in enumerate(THRESHOLDS):
            expected[f"{name} above {threshold}"] = [points[name][index], *intervals[name][:, index]]
    in_time = {name: np.stack([halfway(matrix), matrix], axis=-1) for name, matrix in scores.items()}
    points, intervals = library.get_interval_estimates(
        in_time, lambda x: np.array([metrics.aggregate_iqm(x[..., index]) for index in range(2)]), reps=10_000
    )
    for name in scores:
        for index, step in enumerate((50, 100)):
            expected[f"{name} at {step}"] = [points[name][index], *intervals[name][:, index]]
    return {"scores": {name: matrix.tolist() for name, matrix in scores.items()}, "expected": expected}


def main() -> int:
    cases = {runs: ask_rliable(runs) for runs in (2, 4, 8)}
    if "--write" in sys.argv:
        (TESTS / "sql" / "rliable.json").write_text(json.dumps(cases) + "\n", encoding="utf-8")
    faults = [f"{runs} runs, {fault}" for runs, case in cases.items() for fault in disagreements(Rows(), case)]
    print(*faults, f"{sum(len(case['expected']) for case in cases.values())} compared, {len(faults)} differ", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
