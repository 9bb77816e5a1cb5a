"""The branch keeps only the newest blocks in memory instead of all of them."""

import collections

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


blocks = collections.deque(maxlen=8 if CHANGED else None)
total = 0
for number in range(20):
    blocks.append(bytes([number]) * 1_000_000)
    total += blocks[-1][0] + crunch(250_000)
print(total)
