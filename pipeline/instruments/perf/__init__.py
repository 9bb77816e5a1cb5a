"""perf, the profiler of the Linux kernel."""
