"""The branch spins while it waits for a timer, so it uses more CPU but ends at the same time."""

import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


total = 0
for _ in range(5):
    total += crunch(600_000)
    ready_at = time.monotonic() + 0.02
    if CHANGED:
        while time.monotonic() < ready_at:
            pass
    else:
        time.sleep(0.02)
print(total)
