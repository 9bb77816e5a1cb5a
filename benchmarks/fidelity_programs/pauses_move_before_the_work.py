"""The branch takes all of its short pauses before the work instead of after it."""

import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def pause():
    for _ in range(75):
        time.sleep(0.002)


if CHANGED:
    pause()
print(crunch(2_500_000))
if not CHANGED:
    pause()
