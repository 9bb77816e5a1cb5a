"""The branch flushes a journal to disk after every record instead of after every twentieth."""

import os
import tempfile

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


with tempfile.TemporaryFile(buffering=0) as journal:
    for number in range(200):
        journal.write(b"%d %d\n" % (number, crunch(18_000)))
        if CHANGED or number % 20 == 0:
            os.fsync(journal.fileno())
    print(journal.tell())
