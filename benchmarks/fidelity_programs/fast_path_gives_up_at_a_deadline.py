"""The branch tries a faster method first, and falls back on the old one if 300 ms pass."""

import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def try_fast_method():
    deadline = time.monotonic() + 0.3
    for _ in range(100):
        if time.monotonic() > deadline:
            return None
        result = crunch(24_000)
    return result


def use_old_method():
    return max(crunch(24_000) for _ in range(160))


result = try_fast_method() if CHANGED else None
print(use_old_method() if result is None else result)
