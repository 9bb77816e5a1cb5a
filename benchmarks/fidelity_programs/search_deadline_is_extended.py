"""The branch lets a search that runs until a deadline go on for 400 ms instead of 280 ms."""

import random
import time

CHANGED = False

generator = random.Random(2)
deadline = time.monotonic() + (0.4 if CHANGED else 0.28)
best = float("inf")
while time.monotonic() < deadline:
    best = min(best, sum(generator.random() ** 2 for _ in range(200)))
