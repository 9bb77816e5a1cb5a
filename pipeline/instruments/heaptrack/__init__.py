"""heaptrack, which records the allocations of compiled code."""
