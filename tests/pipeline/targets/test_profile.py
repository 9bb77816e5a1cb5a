"""rocprof-compute's `profile` tests, with stand-ins for ROCm and for the rules of its newer versions."""

import json
import os

import pytest

from pipeline import machine
from tests.support.background import ON_SLURM
from tests.support.program import perf_compare
from tests.support.rocprof_standin import install_rocm, tree

HOME = "projects/rocprofiler-compute"
BOTH = ("--suite", "smoke", "--tests", "profile-vcopy", "--tests", "analyze-profiled")
NEWER = {"where": "--output-directory"}
pytestmark = pytest.mark.skipif(machine.has_gpu_driver(), reason="the stand-ins would pass for this machine's GPU")


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """ROCm is installed as usual, which is not on PATH. Any real one is hidden."""
    install_rocm(tmp_path / "rocm")
    (tmp_path / "bin").mkdir()
    for folder in reversed(os.get_exec_path()):
        for name in set(os.listdir(folder) if os.path.isdir(folder) else ()) - set(os.listdir(tmp_path / "rocm/bin")):
            (tmp_path / "bin" / name).unlink(missing_ok=True)
            (tmp_path / "bin" / name).symlink_to(os.path.join(folder, name))
    for name, value in (("CALLS", "calls"), ("ROCM_PATH", "rocm"), ("PATH", "bin")):
        monkeypatch.setenv(name, str(tmp_path / value))
    return lambda kind: [
        call for call in map(json.loads, (tmp_path / "calls").read_text().splitlines()) if call[0] == kind
    ]


@pytest.mark.parametrize("where", [(), pytest.param(("--executor", "slurm", "--slurm-gpus", 1), marks=ON_SLURM)])
def test_each_side_gets_its_own_flags_and_its_workload_is_found_under_a_rank(repo, calls, where):
    repo.branch_from(tree(HOME), tree(HOME, **NEWER))
    done = repo.quick(*BOTH, *where, env={} if where else {"SLURM_PROCID": "0"})
    assert done.status == 0, done.stdout + done.stderr
    assert {call[4] for call in calls("profile")} == {"--path", "--output-directory"}
    assert done.cell("analyze-profiled")["runs"] == 1
    assert "not measurements" in done.warnings
    assert "kernel_us" not in {result["metric"] for result in done.report["results"]}
    (sample,) = repo.workdir.glob("tools/vcopy-*/vcopy")
    assert sample.read_text().split()[-2:] == ["vcopy", "--offload-arch=gfx90a"]


def test_an_unsupported_gpu_is_a_reason_to_skip_in_the_programs_own_words(repo, calls):
    repo.branch_from(tree(HOME), {})
    env = {"STANDIN_GPU": "gfx1100"}
    done = repo.quick(*BOTH, "--tests", "startup", env=env)
    assert done.status == 0 and len(calls("profile")) == 2
    assert ["Cannot find a supported arch" in test["reason"] for test in done.report["skipped"]] == [True, True]
    replot = repo.quick(*BOTH, "--tests", "startup", "--skip-build", "--skip-baseline", env=env)
    assert len(replot.report["skipped"]) == 2 and len(calls("profile")) == 2
    repo.quick(*BOTH, env=env).assert_refused("Nothing can run here", "Cannot find a supported arch")


def test_a_gpu_that_the_branch_adds_is_missing_before_and_one_that_it_loses_is_a_failure(repo, calls):
    repo.branch_from(tree(HOME, gpus=["gfx908"]), tree(HOME))
    done = repo.quick(*BOTH)
    assert (done.status, done.cell("profile-vcopy")["verdict"]) == (0, "missing")
    assert "Cannot find a supported arch" in done.stdout
    done = repo.quick(*BOTH, "--baseline-ref", "HEAD", "--branch-ref", "HEAD~1")
    assert (done.status, done.cell("profile-vcopy")["verdict"]) == (3, "failed")


def test_a_crash_of_the_branch_is_excused_neither_by_the_baselines_refusal_nor_by_its_absence(repo, calls):
    repo.branch_from(tree(HOME, gpus=["gfx908"]), tree(HOME, crashes=True))
    for flags in ((), ("--no-baseline",)):
        done = repo.quick(*BOTH, *flags)
        assert (done.status, done.report["skipped"]) == (3, [])
        assert "a bug" in done.stdout and "set-up is at fault" not in done.stdout


def test_a_sample_that_does_not_compile_skips_only_its_tests(repo, calls):
    repo.branch_from(tree(HOME), {})
    done = repo.quick(*BOTH, "--tests", "startup", env={"STANDIN_GPU": "gfx950"})
    assert done.status == 0 and "invalid target ID 'gfx950'" in done.report["skipped"][0]["reason"]


def test_each_sides_native_collector_is_built_once_and_outside_the_runs(repo, calls):
    repo.branch_from(tree(HOME, "old", **NEWER), tree(HOME, "new", **NEWER))
    assert repo.quick(*BOTH).stderr.count("Building the native collector") == 2
    assert {call[1] for call in calls("collector")} == {"old", "new"}
    assert "Building" not in repo.quick(*BOTH).stderr
    repo.commit(tree(HOME, "newer", **NEWER))
    repo.quick(*BOTH)
    assert {call[1] for call in calls("collector")} == {"old", "new", "newer"}
    repo.commit({f"{HOME}/src/lib/CMakeLists.txt": "message(FATAL_ERROR libdw)"})
    assert "feature may build its native collector inside every timed profile" in repo.quick(*BOTH).warnings


def test_a_side_without_no_roof_changes_the_work_of_all_and_says_so(repo, calls):
    repo.branch_from(tree(HOME), tree(HOME, no_roof=False))
    assert "all versions profile with --block 2" in repo.quick(*BOTH).warnings
    assert {tuple(call[3:6]) for call in calls("profile")} == {
        ("--block", "2", "--no-roof"),
        ("--block", "2", "--path"),
    }
    assert "all versions profile with --block 2" in repo.quick(*BOTH, "--skip-branch").warnings


def test_doctor_names_what_profile_lacks(calls, tmp_path):
    (tmp_path / "rocm/bin/rocprofv3").unlink()
    (tmp_path / "bin/cmake").unlink()
    lines = perf_compare("doctor", "--iterations", 3, "--", "true", cwd=tmp_path).stdout.splitlines()
    lacking = "\n".join(line for line in lines if line.strip().startswith("- "))
    assert all(need in lacking for need in ("rocprofv3", "CMake 3.21", "/dev/kfd", "rocprofiler-sdk"))
    assert "rocminfo" not in lacking and ".info" not in lacking
