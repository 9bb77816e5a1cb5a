"""pprof, the CPU profiler that is built into Go."""
