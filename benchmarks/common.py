"""What the benchmarks of the main command share."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PROGRAM = (sys.executable, str(Path(__file__).resolve().parent.parent / "run_perf_compare.py"))
TIMEOUT_S = 1800


def timed(*argv: object, cwd: Path, env: Mapping[str, str] | None = None, allowed: tuple[int, ...] = (0,)) -> float:
    """The seconds that a command takes."""
    began = time.monotonic()
    done = subprocess.run([*map(str, argv)], cwd=cwd, env=env, capture_output=True, text=True, timeout=TIMEOUT_S)
    if done.returncode not in allowed:
        raise SystemExit(f"{argv} failed:\n{done.stdout}{done.stderr}")
    return time.monotonic() - began


def main_command(repository: Path, scratch: Path, *flags: object) -> tuple[float, Any]:
    """The seconds and the report.json of a main command without Scalene and without pictures."""
    where = ("--workdir", scratch / "work", "--outdir", scratch / "out")
    seconds = timed(*PROGRAM, *where, "--scalene-iterations", 0, "--formats", "json", *flags, cwd=repository)
    return seconds, json.loads((scratch / "out" / "report.json").read_text())


def make_repository(folder: Path, develop: Mapping[str, str], branch: Mapping[str, str], date: str = "") -> Path:
    """A repository on a branch named feature, one commit after origin/develop."""

    env = {**os.environ, "GIT_COMMITTER_DATE": date, "GIT_AUTHOR_DATE": date} if date else None

    def git(*args: str) -> None:
        timed("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", *args, cwd=folder, env=env)

    def commit(files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        git("add", "--all")
        git("commit", "--allow-empty", "--message", "change")

    folder.mkdir(exist_ok=True)
    git("init", "--initial-branch=develop")
    commit(develop)
    git("update-ref", "refs/remotes/origin/develop", "HEAD")
    git("checkout", "-b", "feature")
    commit(branch)
    return folder
