"""The branch has a worker fill the pages of a shared memory segment in the opposite order."""

import mmap
import multiprocessing
import zlib

CHANGED = False

PAGE = 4096
PAGES = 4_000


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def fill(segment):
    for page in reversed(range(PAGES)) if CHANGED else range(PAGES):
        value = (page + crunch(1_000)) % 256
        segment[page * PAGE : (page + 1) * PAGE] = bytes([value]) * PAGE


if __name__ == "__main__":
    with mmap.mmap(-1, PAGES * PAGE) as segment:
        worker = multiprocessing.get_context("fork").Process(target=fill, args=(segment,))
        worker.start()
        worker.join()
        print(zlib.crc32(segment))
