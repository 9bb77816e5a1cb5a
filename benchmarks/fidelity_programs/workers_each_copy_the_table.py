"""The branch makes each of three workers copy a table that they used to share with the parent."""

import multiprocessing
import zlib

CHANGED = False


def scan(table, barrier):
    if CHANGED:
        table = bytearray(table)
    barrier.wait()
    for _ in range(12):
        zlib.adler32(table)
    barrier.wait()


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    table = bytes(range(256)) * 100_000
    barrier = context.Barrier(3)
    workers = [context.Process(target=scan, args=(table, barrier)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
