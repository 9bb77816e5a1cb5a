"""Real repositories and real runs of the program, for tests."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import quick_start

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = [sys.executable, str(ROOT / "run_perf_compare.py")]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, with the real recordings, is absent")

CONFIG = '[target]\nentry = "tool.py"\n[tests.work]\nargs = []\n'
QUICK = ("--scalene-iterations", "0", "--formats", "json")


def sleeper(seconds, extra=""):
    """A program whose time hardly depends on how busy the machine is."""
    return f"import time\ntime.sleep({seconds})\n{extra}"


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    outdir: Path

    @property
    def report(self):
        assert (self.outdir / "report.json").exists(), self.stderr
        return json.loads((self.outdir / "report.json").read_text())

    @property
    def warnings(self):
        return "\n".join(self.report["warnings"])

    def cell(self, test="work", metric="wall_s", **keys):
        wanted = {"test": test, "metric": metric, **keys}
        (found,) = [r for r in self.report["results"] if all(r[key] == value for key, value in wanted.items())]
        return found

    def assert_refused(self, *phrases):
        assert self.status == 2, self.stdout + self.stderr
        assert "Traceback" not in self.stderr
        for phrase in phrases:
            assert phrase in self.stderr, self.stderr


def perf_compare(*args, cwd, outdir=None, env=None, timeout=300):
    """Run the program as a user does. `outdir` only tells the result where to look."""
    words, variables = list(map(str, args)), {**os.environ, **(env or {})}
    if quick_start.suits(env or {}):
        done = quick_start.run(words, cwd, variables, timeout)
    else:
        settings = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
        done = subprocess.run([*PROGRAM, *words], cwd=cwd, env=variables, timeout=timeout, **settings)
    return Outcome(done.returncode, done.stdout, done.stderr, outdir)


def in_background(*args, cwd):
    """Start the program, for use in a `with` block."""
    return quick_start.Forked(list(map(str, args)), cwd, dict(os.environ))


class Repo:
    def __init__(self, path):
        self.path = path
        self.outdir = path.parent / "out"
        self.workdir = path.parent / "work"

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "develop")
        return repo

    def git(self, *args):
        command = ["git", "-C", self.path, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, files):
        """None deletes a file; text that starts with #! becomes executable."""
        for name, text in files.items():
            path = self.path / name
            if text is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
            if text.startswith("#!"):
                path.chmod(0o755)

    def commit(self, files, message="change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def branch_from(self, develop, feature=None):
        """Commit `develop` as origin/develop, and `feature` on a branch named feature. Gives the merge-base."""
        base = self.commit(develop)
        self.git("update-ref", "refs/remotes/origin/develop", base)
        self.git("checkout", "-q", "-b", "feature")
        if feature is not None:
            self.commit(feature)
        return base

    def flags(self):
        return ["--outdir", str(self.outdir), "--workdir", str(self.workdir)]

    def run(self, *args, cwd=None, env=None):
        """The main command."""
        return perf_compare(*self.flags(), *args, cwd=cwd or self.path, outdir=self.outdir, env=env)

    def quick(self, *args, iterations=1, **settings):
        """The main command without Scalene and without pictures."""
        return self.run(*QUICK, "--iterations", iterations, *args, **settings)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
