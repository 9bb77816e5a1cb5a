"""Getting started: from a fresh clone, and from an installed wheel. These need a package index."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support import bytecode
from tests.support.program import ROOT

DEMO = ("demo", "--tests", "metrics [1000]", "--iterations", "1", "--pairing", "sequential")


@pytest.fixture
def clone(tmp_path):
    """The files of a clone, with today's edits."""
    listed = subprocess.run(
        ["git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard"], capture_output=True, check=True
    )
    for name in listed.stdout.decode().split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    return tmp_path / "clone"


@pytest.fixture
def precompile(tmp_path, monkeypatch):
    """precompile(folder) spares the environment that will be there from compiling the packages that ours has too."""
    prefix, packages = tmp_path / "bytecode", Path(sysconfig.get_path("purelib"))

    def precompile(folder):
        bytecode.link_standard_library(prefix, bytecode.of_standard_library())
        bytecode.copy(packages, bytecode.place(folder / packages.relative_to(sys.prefix), prefix))
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(prefix))

    return precompile


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_a_fresh_clone_sets_itself_up_once(clone, tmp_path, monkeypatch, precompile):
    precompile(clone / ".venv")
    monkeypatch.setenv("UV_COMPILE_BYTECODE", "0")
    run(os.path.realpath(sys.executable), "-m", "venv", "--without-pip", "bare", cwd=tmp_path)
    argv = (
        tmp_path / "bare/bin/python",
        clone / "run_perf_compare.py",
        *DEMO,
        "--formats",
        "json",
        "--scalene-iterations",
        "0",
    )
    assert "Setting up" in run(*argv, cwd=tmp_path).stderr
    assert "Setting up" not in run(*argv, "--dry-run", cwd=tmp_path).stderr
    assert json.loads((tmp_path / "plots-demo/report.json").read_text())["results"][0]["value"] > 0


def test_the_installed_command_runs_the_demo_in_any_folder(clone, tmp_path, precompile):
    run(find_uv_bin(), "build", "--quiet", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=clone)
    run(find_uv_bin(), "venv", "--quiet", "--python", os.path.realpath(sys.executable), "env", cwd=tmp_path)
    run(
        find_uv_bin(),
        "pip",
        "install",
        "--python",
        "env",
        "-c",
        clone / "constraints.txt",
        *tmp_path.glob("*.whl"),
        cwd=tmp_path,
    )
    shutil.rmtree(clone)
    precompile(tmp_path / "env")
    run(tmp_path / "env/bin/perf-compare", *DEMO, cwd=tmp_path)
    for name in ("heatmap_summary.png", "report.html", "hotspots.md"):
        assert (tmp_path / "plots-demo" / name).stat().st_size > 100
