"""memray, which records the allocations of a Python program."""
