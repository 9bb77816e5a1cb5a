"""The branch updates a shared index instead of rebuilding it, unless another run has it locked."""

import fcntl
import os
from pathlib import Path

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def try_to_take(lock):
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


path = Path(os.environ["FIDELITY_SHARED"], "index_is_reused_when_lock_is_free.lock")
with path.open("a") as lock:
    owns_index = try_to_take(lock)
    stale_parts = 6 if CHANGED and owns_index else 10
    print(max(crunch(500_000) for _ in range(stale_parts)))
