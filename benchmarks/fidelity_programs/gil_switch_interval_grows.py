"""The branch lets a busy thread keep the GIL longer, which delays a thread that often waits."""

import sys
import threading
import time

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def keep_busy(finished):
    while not finished.is_set():
        crunch(2_000)


sys.setswitchinterval(0.008 if CHANGED else 0.005)
finished = threading.Event()
background = threading.Thread(target=keep_busy, args=(finished,))
background.start()
for _ in range(45):
    time.sleep(0.001)
finished.set()
background.join()
