"""The branch sorts a short list of word counts in place instead of making a sorted copy."""

import collections
import random

CHANGED = False

generator = random.Random(4)
words = [f"word{number}" for number in range(200)]
counts = collections.Counter(generator.choice(words) for _ in range(800_000))
rows = list(counts.items())
if CHANGED:
    rows.sort()
else:
    rows = sorted(rows)
print(rows[:3])
