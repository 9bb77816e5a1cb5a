"""Where Scalene cannot be installed or started, the timings and py-spy's hotspots still come."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pipeline.instruments.scalene.launching import PACKAGE
from tests.support.program import CONFIG, PROGRAM, ROOT, Outcome

TOOL = "import time\ntime.sleep({})\n"


def empty_environment(folder):
    """Gives its interpreter and the folder of its packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True, timeout=120)
    return folder / "bin" / "python", next(folder.glob("lib/*/site-packages"))


@pytest.fixture
def offline_without_scalene(tmp_path):
    """Runs perf-compare from an environment that has all of ours but Scalene, and that cannot install it."""
    python, packages = empty_environment(tmp_path / "own")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith("scalene"):
            (packages / entry.name).symlink_to(entry)
    for name in ("py-spy", "uv"):
        python.with_name(name).symlink_to(Path(sysconfig.get_path("scripts"), name))
    env = {**os.environ, "UV_OFFLINE": "1", "UV_CACHE_DIR": str(tmp_path / "empty-cache")}

    def run(*args, cwd, outdir=None):
        argv = [python, *PROGRAM[1:], *map(str, args)]
        done = subprocess.run(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )
        return Outcome(done.returncode, done.stdout, done.stderr, outdir)

    return run


def slower_branch(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": TOOL.format(0.1)}, {"tool.py": TOOL.format(0.9)})
    return ("--iterations", 2, "--scalene-iterations", 1, "--pairing", "sequential", "--formats", "json")


def assert_timed_and_explained_by_py_spy(done):
    assert done.status == 0, done.stderr
    metrics = {result["metric"] for result in done.report["results"]}
    assert "wall_s" in metrics and "scalene_s" not in metrics
    assert [done.report["hotspots"][0][key] for key in ("line", "profiler")] == [2, "py-spy"]
    assert done.warnings.count("Scalene cannot be used") == 1 and "disturbs" not in done.warnings


def test_a_comparison_needs_neither_our_own_scalene_nor_a_package_index(repo, offline_without_scalene):
    flags = (*slower_branch(repo), *repo.flags(), "--python", sys.executable)
    done = offline_without_scalene(*flags, cwd=repo.path, outdir=repo.outdir)
    assert_timed_and_explained_by_py_spy(done)
    assert "the package index cannot be reached" in done.warnings


def test_a_scalene_that_does_not_start_is_not_blamed_on_the_program(repo, tmp_path):
    python, packages = empty_environment(tmp_path / "theirs")
    (packages / "hostile_to_scalene.pth").write_text("import sys; sys.modules['scalene.scalene_profiler'] = None\n")
    done = repo.run(*slower_branch(repo), "--python", python)
    assert_timed_and_explained_by_py_spy(done)
    assert "does not start (ModuleNotFoundError" in done.warnings


def test_a_label_is_made_by_py_spy_unless_scalene_was_asked_for(tmp_path, offline_without_scalene):
    project = tmp_path / "project"
    project.mkdir()
    (project / "tool.py").write_text(TOOL.format(0.4))
    flags = ("hotspots", "--label", "a", "--entry", "tool.py", "--source-dir", ".", "--python", sys.executable)
    flags += ("--workdir", tmp_path / "work", "--formats", "json")
    done = offline_without_scalene(*flags, cwd=project)
    assert done.status == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["profiler"], found["hotspots"][0]["line"]) == ("py-spy", 2)
    assert any("Scalene cannot be used" in warning for warning in found["warnings"])
    refused = offline_without_scalene(*flags, "--profiler", "scalene", cwd=project)
    assert refused.status == 2 and "Leave out --profiler scalene" in " ".join(refused.stderr.split())


def test_doctor_says_that_scalene_is_missing(tmp_path, offline_without_scalene):
    done = offline_without_scalene("doctor", "--iterations", 4, "--", "true", cwd=tmp_path)
    assert done.status == 0 and "Scalene is not installed here" in " ".join(done.stdout.split()), done.stderr


@pytest.mark.parametrize(
    ("machine", "version", "is_required"),
    [("x86_64", "3.12.1", True), ("aarch64", "3.12.1", False), ("x86_64", "3.15.0", False)],
)
def test_scalene_is_required_only_where_it_has_a_wheel(machine, version, is_required):
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    requirement = Requirement(next(line for line in lines if line.startswith("scalene")))
    platform = {"platform_machine": machine, "python_full_version": version, "python_version": version[:4]}
    assert requirement.marker.evaluate(platform) == is_required
    assert str(requirement.specifier) == f"=={PACKAGE.version}"
