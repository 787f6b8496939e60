"""Seeded synthetic workloads, and runlake beside its peers on them. Start with `python -m benchmarks.run --help`."""
