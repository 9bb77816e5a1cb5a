#!/usr/bin/env python3
"""Set up the test environment on first use, and run pytest in it with the given arguments."""

import os
import signal
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from pipeline.bootstrap import prepare  # noqa: E402

python = str(prepare("requirements-dev.txt"))
os.chdir(ROOT)
# Without bytecode, every worker of every run would rewrite the assertions of all tests again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A script's `&` and `nohup` have these signals ignored. The programs that tests interrupt would inherit that.
for number in (signal.SIGINT, signal.SIGHUP):
    signal.signal(number, signal.SIG_DFL)
# One more than there are CPUs, since many tests wait for a sleep, a browser or a Slurm job.
workers = str(len(os.sched_getaffinity(0)) + 1)
# A passed test's files are removed at once. Otherwise a later run would end by removing them all, on one core.
settings = ("-o", "tmp_path_retention_policy=failed")
os.execv(python, [python, "-m", "pytest", *settings, *(sys.argv[1:] or ["-n", workers, "--dist", "loadgroup"])])
