"""The branch uses two processes that each repeat the setup, so it ends sooner but uses more CPU."""

import multiprocessing

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def run_share(count):
    calibration = crunch(1_200_000)
    return sum(calibration + crunch(300_000) for _ in range(count))


if __name__ == "__main__":
    shares = [5, 5] if CHANGED else [10]
    with multiprocessing.get_context("fork").Pool(len(shares)) as pool:
        print(sum(pool.map(run_share, shares, chunksize=1)))
