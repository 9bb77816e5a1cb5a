"""The branch does more work in each frame, but a frame still fits in its 20 ms tick."""

import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


start = time.monotonic()
total = 0
for frame in range(1, 19):
    total += crunch(145_000 if CHANGED else 90_000)
    time.sleep(max(0, start + frame * 0.02 - time.monotonic()))
print(total)
