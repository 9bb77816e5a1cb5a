"""Reads the numbers that a program reports itself, by a pattern or in the format of a benchmark harness."""
