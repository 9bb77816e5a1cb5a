"""The branch does a third more work while it holds a lock file that every run shares."""

import fcntl
import os
from pathlib import Path

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


path = Path(os.environ["FIDELITY_SHARED"], "work_under_file_lock_grows.lock")
with path.open("a") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    print(crunch(5_400_000 if CHANGED else 4_000_000))
