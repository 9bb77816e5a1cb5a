"""The branch slows a build step whose results stay in a shared disk cache until the run ends."""

import os
from pathlib import Path

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def build(entry):
    try:
        return entry.read_text()
    except FileNotFoundError:
        result = str(crunch(145_000 if CHANGED else 100_000))
        entry.write_text(result)
        return result


cache = Path(os.environ["FIDELITY_SHARED"], "build_step_slows_behind_a_disk_cache")
cache.mkdir(exist_ok=True)
entries = [cache / f"unit_{number}" for number in range(40)]
try:
    print(len([build(entry) for entry in entries * 3]))
finally:
    for entry in entries:
        entry.unlink(missing_ok=True)
