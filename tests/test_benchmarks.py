"""The benchmarks' generators, at a tiny scale."""

import importlib

import pytest

import runlake
from helpers.lake import ROOT, query

# The benchmarks are not installed, and the checkout must not stay on the path, where it would hide what is.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT)
    totals, workloads = map(importlib.import_module, ("benchmarks.totals", "benchmarks.workloads"))

FRAMEWORKS = {
    "SCALARS": {"cleanrl"},
    "TENSORS": {"cleanrl"},
    "HISTOGRAMS": {"ml-agents"},
    "MONITORS": {"sb3"},
    "WANDB": {"wandb"},
    "MLFLOW": {"mlflow"},
    "JOYRL": {"joyrl"},
    "WITH_IMAGES": {"sb3"},
    "SHARED_TABLES": {"csv"},
    "CURVES": {"sb3"},
    "SMALL_RUNS": {"sb3", "joyrl", "spinningup", "ml-agents"},
}


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.slow
def test_runlake_reads_what_was_generated(name, tmp_path):
    workload = workloads.make(getattr(workloads, name).scaled(runs=0, points=0.003), tmp_path)
    warehouse = tmp_path / "warehouse"
    runlake.ingest(workload.results, warehouse)
    totals.require_same("runlake", query(warehouse, workload.query), workload.expected)
    assert query(warehouse, "select path, message from problems") == []
    assert {framework for (framework,) in query(warehouse, "select framework from runs")} == FRAMEWORKS[name]

    if name in ("SCALARS", "SMALL_RUNS", "SHARED_TABLES"):
        with workload.growing():
            runlake.ingest(workload.results, warehouse)
        totals.require_same("runlake", query(warehouse, workload.query), workload.grown)
        with pytest.raises(totals.DifferentDataError):
            totals.require_same("runlake", query(warehouse, workload.query), workload.expected)
