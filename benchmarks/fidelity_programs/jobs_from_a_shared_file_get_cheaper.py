"""The branch makes each job a third cheaper in a worker that fills and drains a shared job file."""

import fcntl
import os
from pathlib import Path

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def claim_job(jobs):
    fcntl.flock(jobs, fcntl.LOCK_EX)
    remaining = os.fstat(jobs.fileno()).st_size
    if remaining:
        jobs.truncate(remaining - 1)
    fcntl.flock(jobs, fcntl.LOCK_UN)
    return remaining > 0


path = Path(os.environ["FIDELITY_SHARED"], "jobs_from_a_shared_file_get_cheaper.jobs")
with path.open("ab", buffering=0) as jobs:
    # Each byte of the file stands for one waiting job.
    jobs.truncate(50)
    while claim_job(jobs):
        crunch(66_000 if CHANGED else 100_000)
