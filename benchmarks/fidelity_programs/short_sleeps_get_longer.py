"""The branch pauses for 0.9 ms instead of 0.5 ms between several hundred small steps."""

import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


total = 0
for _ in range(350):
    total += crunch(4_000)
    time.sleep(0.0009 if CHANGED else 0.0005)
print(total)
