"""Flags and perf-compare.toml."""
