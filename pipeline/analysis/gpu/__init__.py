"""Summaries and comparisons of GPU workloads and traces."""
