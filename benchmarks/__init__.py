"""Measurements of perf-compare itself; docs/benchmarks.md has the results."""
