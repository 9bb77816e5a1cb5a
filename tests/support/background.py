"""Runs of the program in the background, to interrupt or to send to the test cluster."""

import functools
import os
import shutil
import subprocess

import pytest

from pipeline.store import recordings
from tests.support.program import QUICK, in_background, wait_until

SECRET = "s3cr3t-0f-th3-t3st"


@functools.cache
def cluster_answers():
    # Only the cluster of .ci/with-slurm: these tests pre-empt jobs, which nobody wants on a real one.
    if not (os.environ.get("WITH_SLURM") and shutil.which("sinfo")):
        return False
    subprocess.run(["sinfo"], check=True, capture_output=True, timeout=60)
    return True


needs_slurm = pytest.mark.skipif(not cluster_answers(), reason="no test cluster; run the tests under .ci/with-slurm")
# One group, since pre-empting takes the whole node.
ON_SLURM = [needs_slurm, pytest.mark.xdist_group("slurm")]


def stored_runs(repo):
    folders = recordings.newest_first(repo.workdir / "store")
    return recordings.load(folders[0]).runs if folders else ()


def start(repo, *args):
    return in_background(*repo.flags(), *QUICK, *args, cwd=repo.path)


def stalling(tmp_path, after):
    """A program that hangs from its run number `after` on, for as long as `stall` exists, and notes its pid."""
    (tmp_path / "stall").touch()
    return f"""
        import os, pathlib, time
        folder = pathlib.Path({str(tmp_path)!r})
        with open(folder / "count", "a") as stream:
            stream.write("x")
        if len((folder / "count").read_text()) >= {after} and (folder / "stall").exists():
            (folder / "pid.new").write_text(str(os.getpid()))
            (folder / "pid.new").rename(folder / "pid")
            time.sleep(300)
    """


def stalled_pid(tmp_path):
    wait_until((tmp_path / "pid").exists, 120)
    (tmp_path / "stall").unlink()
    return int((tmp_path / "pid").read_text())
