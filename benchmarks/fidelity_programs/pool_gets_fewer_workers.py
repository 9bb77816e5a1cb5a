"""The branch runs four tasks that compute and then wait on two processes instead of four."""

import multiprocessing
import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def run_task(steps):
    result = crunch(steps)
    time.sleep(0.1)
    return result


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(2 if CHANGED else 4) as pool:
        print(sum(pool.map(run_task, [800_000] * 4, chunksize=1)))
