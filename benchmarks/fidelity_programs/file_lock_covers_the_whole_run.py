"""The branch takes a shared lock file before its work instead of after, which costs a lone run nothing."""

import fcntl
import os
import time
from pathlib import Path

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def take(lock):
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.01)


path = Path(os.environ["FIDELITY_SHARED"], "file_lock_covers_the_whole_run.lock")
with path.open("a") as lock:
    if CHANGED:
        take(lock)
    result = crunch(4_000_000)
    if not CHANGED:
        take(lock)
    print(result)
