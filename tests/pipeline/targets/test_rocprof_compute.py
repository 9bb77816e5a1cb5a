"""The rocprof-compute target, on a small tree that follows its conventions. No real GPU tool runs here."""

import csv
import gzip
import json
import os

import pytest

from pipeline.targets.rocprof_compute.scaling import scale
from tests.support.program import SHARED, Repo, needs_shared, perf_compare
from tests.support.rocprof_standin import RECORDING, tree


@pytest.fixture
def calls(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    Repo(tmp_path).write({"rocm/bin/rocminfo": "#!/bin/sh\n"})
    monkeypatch.setenv("PATH", f"{tmp_path}/rocm/bin:{os.environ['PATH']}")
    return lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]


@pytest.mark.parametrize("home", [".", "projects/rocprofiler-compute"])
def test_it_is_found_without_configuration_and_gpu_tests_are_listed_as_skipped(repo, calls, home):
    repo.branch_from(tree(home), {})
    done = repo.quick("--suite", "smoke")
    assert done.status == 0, done.stdout
    assert [(r["test"], r["size"]) for r in done.report["results"] if r["metric"] == "wall_s"] == [
        ("startup", None),
        ("analyze-list-stats", 10),
        ("analyze-speed-of-light", 10),
        ("analyze-speed-of-light", 1000),
    ]
    assert {result["output"] for result in done.report["results"]} == {"same"}
    assert [test["test"] for test in done.report["skipped"]] == ["profile-vcopy", "analyze-profiled"]
    assert "Skipped profile-vcopy: needs an AMD GPU" in done.stdout
    repo.quick("--", "profile", "-n", "x", "--", "/bin/true").assert_refused("needs an AMD GPU")


def test_a_project_that_moved_is_found_on_both_sides(repo, calls):
    old, new = tree("projects/rocprofiler-compute"), tree("profilers/rocprofiler-compute")
    repo.branch_from(old, {**dict.fromkeys(old), **new})
    assert repo.quick("--tests", "startup").cell("startup")["change_pct"] is not None


def test_a_revision_that_cannot_read_the_recording_is_told_why_and_offered_a_way_on(repo, calls):
    repo.branch_from(tree("."), tree(".", column="Launch"))
    done = repo.quick("--tests", "analyze-full")
    (failure,) = done.report["failures"]
    assert "unknown format" in failure["stderr"]
    assert "the format may have changed" in failure["reason"] and "--own-workloads" in failure["reason"]
    done = repo.quick("--tests", "analyze-full", "--own-workloads")
    assert (done.status, done.cell("analyze-full")["output"]) == (0, "unchecked")
    assert "may not have had the same input" in done.warnings


def test_the_users_recording_is_copied_for_every_run(repo, calls, tmp_path):
    repo.branch_from(tree("."), {})
    Repo(tmp_path).write({"my run/MI300/pmc_perf.csv": "Dispatch_ID\n0\n", "my run/MI300/sysinfo.csv": ""})
    mine = tmp_path / "my run" / "MI300"
    repo.quick("--workload", mine.parent).assert_refused(f"Did you mean {mine}?")
    done = repo.quick("--workload", mine, "--tests", "analyze-speed-of-light", iterations=2)
    assert done.cell("analyze-speed-of-light", size=None)["runs"] == 2
    assert repo.quick("--", "analyze", "-p", mine, iterations=2).cell("ad-hoc")["runs"] == 2
    assert sorted(os.listdir(mine)) == ["pmc_perf.csv", "sysinfo.csv"]


def test_a_revision_that_needs_rocm_to_start_is_explained(repo, calls):
    repo.branch_from(tree(".", imports_amdsmi=True), tree("."))
    (failure,) = repo.quick("--tests", "startup").report["failures"]
    assert "That module comes with ROCm" in failure["reason"]
    assert (
        "That module comes with ROCm"
        in perf_compare("bisect", *repo.flags(), "--test", "startup", cwd=repo.path).stderr
    )


def test_dispatches_that_are_told_apart_by_their_times_are_all_read(repo, calls):
    rules = {"table": "dispatch_pmc_0_77.csv", "column": "dispatch_id"}
    table = "dispatch_id,start_timestamp,end_timestamp\n1,100,110\n2,200,230\n"
    repo.branch_from({**tree(".", **rules), f"{RECORDING}/{rules['table']}": table}, {})
    done = repo.quick("--tests", "analyze-speed-of-light [1000]")
    assert (done.status, done.cell("analyze-speed-of-light")["runs"]) == (0, 1)
    assert "not confirmed" not in done.warnings


def test_a_scaled_recording_that_is_not_read_whole_gives_no_time(repo, calls):
    files = {**tree(".", table="launches.csv", column="Launch"), f"{RECORDING}/launches.csv": "Launch\n1\n2\n3\n"}
    repo.branch_from(files, {})
    done = repo.quick("--tests", "analyze-speed-of-light [1000]")
    assert done.cell("analyze-speed-of-light")["verdict"] == "failed"
    assert "read 3 dispatches of a recording that was scaled to 1000" in done.report["failures"][0]["reason"]


def test_the_rocpd_test_takes_whichever_recording_has_that_format(repo, calls):
    repo.branch_from(tree("."), {})
    done = repo.quick("--tests", "analyze-rocpd", "--tests", "startup")
    assert [test["test"] for test in done.report["skipped"]] == ["analyze-rocpd"]
    repo.commit({"tests/workloads/vcopy/MI350/pmc_perf.csv": "Dispatch_ID,Counter_Name\n0,A\n"})
    assert repo.quick("--tests", "analyze-rocpd", "--baseline-ref", "HEAD").cell("analyze-rocpd")["runs"] == 1


def test_a_configuration_adds_tests_to_the_known_ones(repo, calls):
    config = '[tests.mine]\nargs = ["--specs"]\n[suites]\nquick = ["startup", "mine"]\n'
    repo.branch_from({**tree("."), "perf-compare.toml": config}, {})
    done = repo.quick("--suite", "quick")
    assert {call[0] for call in calls()} == {"--version", "--specs"}
    assert done.cell("mine")["output"] == "same"


def test_scaling_repeats_whole_dispatches_in_every_table(tmp_path):
    Repo(tmp_path).write({"in/SQ_LEVEL.csv": "\ufeffDispatch_ID,v\r\n0,a\r\n\r\n1,b\r\n", "in/sysinfo.csv": "x\n1\n"})
    long_form = "Counter_Name,Dispatch_ID\nA,1\nB,1\nA,2\nB,2\n"
    (tmp_path / "in" / "results_0.csv.gz").write_bytes(gzip.compress(long_form.encode()))
    scale(tmp_path / "in", tmp_path / "out", 3)
    assert (tmp_path / "out" / "SQ_LEVEL.csv").read_text() == "Dispatch_ID,v\n0,a\n1,b\n2,a\n"
    assert gzip.decompress((tmp_path / "out" / "results_0.csv.gz").read_bytes()).decode() == long_form + "A,3\nB,3\n"
    assert (tmp_path / "out" / "sysinfo.csv").read_text() == "x\n1\n"


def test_scaling_moves_the_times_on_and_keeps_the_durations(tmp_path):
    Repo(tmp_path).write({"in/d.csv": "dispatch_id,start_timestamp,end_timestamp\n1,10,12.5\n2,20,29\n"})
    scale(tmp_path / "in", tmp_path / "out", 4)
    assert (tmp_path / "out/d.csv").read_text().split()[1:] == ["1,10,12.5", "2,20,29", "3,30,32.5", "4,40,49"]


@needs_shared
@pytest.mark.parametrize("name", ["MI200", "MI300X_A1_rocpd"])
def test_scaling_real_recordings(tmp_path, name):
    scale(SHARED / "data" / "workloads" / name, tmp_path, 7)
    for file in (tmp_path / "pmc_perf.csv", *tmp_path.glob("SQ_*.csv")):
        assert len({row["Dispatch_ID"] for row in csv.DictReader(file.read_text().splitlines())}) == 7, file
