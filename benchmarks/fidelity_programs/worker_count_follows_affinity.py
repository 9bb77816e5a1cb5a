"""The branch starts a second worker when it is allowed to run on more than one CPU."""

import multiprocessing
import os

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


if __name__ == "__main__":
    workers = min(2, len(os.sched_getaffinity(0))) if CHANGED else 1
    if workers == 1:
        print(sum(map(crunch, [400_000] * 12)))
    else:
        with multiprocessing.get_context("fork").Pool(workers) as pool:
            print(sum(pool.map(crunch, [400_000] * 12, chunksize=1)))
