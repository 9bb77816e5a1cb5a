"""The branch gives one of two worker processes most of the work instead of half of it."""

import multiprocessing

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def run_share(count):
    return sum(crunch(300_000) for _ in range(count))


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(sum(pool.map(run_share, [16, 4] if CHANGED else [10, 10], chunksize=1)))
