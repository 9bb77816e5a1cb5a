"""The branch doubles the size of a memoisation cache, so fewer results are computed again."""

import functools
import random

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


@functools.lru_cache(maxsize=256 if CHANGED else 128)
def price(product):
    return crunch(1_500 + product)


generator = random.Random(3)
print(sum(price(generator.randrange(450)) for _ in range(4_000)))
