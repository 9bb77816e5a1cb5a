"""The branch checks for a finished child every 5 ms instead of every 150 ms."""

import multiprocessing
import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


if __name__ == "__main__":
    for _ in range(2):
        child = multiprocessing.get_context("fork").Process(target=crunch, args=(800_000,))
        child.start()
        while child.is_alive():
            time.sleep(0.005 if CHANGED else 0.15)
        print(child.exitcode)
