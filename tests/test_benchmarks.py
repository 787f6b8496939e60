"""The benchmarks' generators, at a tiny scale."""

import pytest

import runlake
from benchmarks import workloads
from benchmarks.totals import DifferentDataError, require_same
from helpers.lake import query

FRAMEWORKS = {
    "SCALARS": {"cleanrl"},
    "TENSORS": {"cleanrl"},
    "HISTOGRAMS": {"ml-agents"},
    "MONITORS": {"sb3"},
    "JOYRL": {"joyrl"},
    "CURVES": {"sb3"},
    "SMALL_RUNS": {"sb3", "joyrl", "spinningup", "ml-agents"},
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_runlake_reads_what_was_generated(name, tmp_path):
    workload = workloads.make(getattr(workloads, name).scaled(runs=0, points=0.003), tmp_path)
    warehouse = tmp_path / "warehouse"
    runlake.ingest(workload.results, warehouse)
    require_same("runlake", query(warehouse, workload.query), workload.expected)
    assert query(warehouse, "select path, message from problems") == []
    assert {framework for (framework,) in query(warehouse, "select framework from runs")} == FRAMEWORKS[name]

    if name in ("SCALARS", "SMALL_RUNS"):
        with workload.growing():
            runlake.ingest(workload.results, warehouse)
        require_same("runlake", query(warehouse, workload.query), workload.grown)
        with pytest.raises(DifferentDataError):
            require_same("runlake", query(warehouse, workload.query), workload.expected)
