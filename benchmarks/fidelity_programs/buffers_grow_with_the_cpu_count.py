"""The branch keeps one scratch buffer for each CPU it may use, up to four, instead of just one."""

import os

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


count = min(4, len(os.sched_getaffinity(0))) if CHANGED else 1
buffers = [bytearray(b"x") * 10_000_000 for _ in range(count)]
print(crunch(5_000_000) + buffers[-1][0])
