"""The branch redraws a costly progress display after 10 ms of the clock instead of after 100 ms."""

import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def redraw():
    return "\n".join(f"{row:6d} {row / 7:10.2f}" for row in range(4_000))


interval = 0.01 if CHANGED else 0.1
next_redraw = time.monotonic() + interval
total = 0
for _ in range(650):
    total += crunch(5_000)
    if time.monotonic() >= next_redraw:
        redraw()
        next_redraw = time.monotonic() + interval
print(total)
