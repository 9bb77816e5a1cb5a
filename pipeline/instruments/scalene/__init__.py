"""Scalene, which splits the time of each Python line into Python, native and system time."""
