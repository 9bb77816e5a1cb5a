"""The numbers that a program reports itself: by pattern, or in the format of a benchmark harness."""
