"""The branch splits pure Python work over two threads, which the GIL makes take turns."""

from concurrent.futures import ThreadPoolExecutor

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


with ThreadPoolExecutor(2 if CHANGED else 1) as pool:
    print(sum(pool.map(crunch, [500_000] * 8)))
