"""The CPU profiler of gperftools, which needs no permission."""
