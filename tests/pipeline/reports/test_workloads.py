"""The main command on a small imitation of rocprof-compute, whose `profile` writes what settings.json says."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from pipeline.store import recordings
from tests.support import gpu_fixtures, program
from tests.support.browser import chromium, rows, settled, show, visit  # noqa: F401
from tests.support.gpu_fixtures import COPY, COUNTERS, GEMM
from tests.support.program import ROOT, Outcome, perf_compare

PROFILER = """
import json, os, random, sys
from pathlib import Path
from gpu_fixtures import SYSTEM, make_folder

if "--help" in sys.argv:
    sys.exit(print("--name --output-directory --no-roof"))
settings = json.loads(Path(__file__).with_name("settings.json").read_text())
if sys.argv[1] == "profile" and settings["kernels"]:
    given = dict(zip(sys.argv, sys.argv[1:])).get("--output-directory", "workloads/x/MI200")
    kernels, calls = settings["kernels"], settings["calls"]
    durations = {name: [ns + random.randrange(ns // 500)] * calls for name, ns in kernels.items()}
    system = {**SYSTEM, "command": "./app --login " + os.environ.get("APP_TOKEN", "")}
    make_folder(Path(given), settings["layout"], durations=durations, counters=settings["counters"], system=system)
"""
AD_HOC = ("--", "profile", "--name", "x", "--", "true")
TOKEN = "correct-horse-battery"
# Nothing but /dev/kfd makes a GPU count as real, and a test cannot make that.
WITH_A_GPU = """
import sys, run_perf_compare
from pipeline.targets.rocprof_compute import gpu
gpu.detect = lambda options: gpu.Machine()
gpu.machine.has_gpu_driver = lambda: True
sys.exit(run_perf_compare.main())
"""


def tree(kernels, counters=COUNTERS, layout="wide", calls=2):
    return {
        "src/rocprof-compute": PROFILER,
        "src/gpu_fixtures.py": Path(gpu_fixtures.__file__).read_text(),
        "src/settings.json": json.dumps({"kernels": kernels, "counters": counters, "layout": layout, "calls": calls}),
        "sample/vcopy.cpp": "",
        "requirements.txt": "",
    }


def run_with_a_gpu(repo, *args, iterations=1):
    flags = [*repo.flags(), *program.QUICK, "--iterations", str(iterations), *args]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", WITH_A_GPU, *flags], cwd=repo.path, env=env, capture_output=True, text=True
    )
    return Outcome(done.returncode, done.stdout, done.stderr, repo.outdir)


def kernel_cells(outcome):
    return {cell["test"]: cell for cell in outcome.report["results"] if cell["metric"] == "kernel_us"}


def stored_workloads(repo):
    recording = recordings.load(repo.outdir / "runs")
    return [(run, recording.blobs[run.blobs["workload"]]) for run in recording.runs if "workload" in run.blobs]


def test_kernels_get_verdicts_and_changed_counters_are_named(repo, visit, tmp_path):  # noqa: F811
    counters = {**COUNTERS, "SQ_INSTS": 5}
    del counters["TCC_MISS[3]"]
    repo.branch_from(tree({GEMM: 50_000, COPY: 10_000}), tree({GEMM: 100_000, COPY: 10_000, "extra()": 9000}, counters))
    outcome = run_with_a_gpu(repo, "--fail-on-regression", *AD_HOC, iterations=6)
    assert outcome.status == 1, outcome.stderr
    cells = kernel_cells(outcome)
    verdicts = {"ad-hoc: gemm<float, 128>": "worse", "ad-hoc: copy": "same", "ad-hoc: extra": "missing"}
    assert {test: cell["verdict"] for test, cell in cells.items()} == verdicts
    assert cells["ad-hoc: gemm<float, 128>"]["value"] == pytest.approx(100, rel=0.01)
    assert "dispatches" not in outcome.warnings
    assert "1 added (SQ_INSTS); 1 removed (TCC_MISS[…])" in outcome.warnings
    assert sorted((run.variant, run.round) for run, _ in stored_workloads(repo)) == [("baseline", 1), ("feature", 1)]

    redrawn = perf_compare("report", repo.outdir, "--outdir", "again", "--formats", "html", cwd=tmp_path)
    assert redrawn.status == 0, redrawn.stderr
    page = visit(tmp_path / "again" / "report.html", "#gpu-comparison")
    assert {f"ad-hoc: {row[0]}": row[1] for row in rows(page, "Kernel verdicts")} == verdicts
    assert rows(page, "Kernel verdicts")[0][1] == "worse"
    assert rows(page, "Counters changed") == [["SQ_INSTS", "added"], ["TCC_MISS[3]", "removed"]]
    page.get_by_role("table", name="Kernel verdicts").get_by_role("link", name="gemm").click()
    expect(settled(page).locator("#view")).to_contain_text("ad-hoc: gemm<float, 128>")
    assert rows(show(page, "#gpu-summary?w=1"), "Top kernels")[0][:3] == ["1. gemm<float, 128>", "Cannot be told", "2"]

    for blob in (repo.outdir / "runs" / "blobs").iterdir():
        blob.write_bytes(b"damaged")
    redrawn = perf_compare("report", repo.outdir, "--formats", "json,html", cwd=tmp_path, outdir=repo.outdir)
    assert "workload of ad-hoc on baseline is lost or damaged" in redrawn.warnings
    assert kernel_cells(redrawn) == cells


@pytest.mark.skipif(any(map(os.path.exists, ("/dev/kfd", "/dev/dxg"))), reason="this machine has a GPU")
def test_stand_in_tools_give_labelled_views_and_no_kernel_verdicts(repo, visit, tmp_path):  # noqa: F811
    repo.branch_from(tree({GEMM: 50_000}), tree({GEMM: 100_000}))
    tools = program.Repo(tmp_path / "bin")
    tools.write({"rocminfo": "#!/bin/sh\necho '  Name: gfx90a'\n", "hipcc": "#!/bin/sh\ntouch vcopy\n"})
    tests = ("--suite", "smoke", "--tests", "profile-vcopy", "--tests", "analyze-profiled", "--formats", "json,html")
    variant = ("--variant-args", f"keyed:APP_TOKEN={TOKEN}:")
    outcome = repo.quick(*tests, *variant, iterations=2, env={"PATH": f"{tools.path}:{os.environ['PATH']}"})
    assert outcome.status == 0, outcome.stderr
    assert not kernel_cells(outcome)
    assert "other counters" not in outcome.warnings
    kept = stored_workloads(repo)
    assert [run.test for run, _ in kept] == ["profile-vcopy"] * 3
    everything = b"".join(content for _, content in kept)
    assert b"--login ***" in everything and TOKEN.encode() not in everything
    page = visit(repo.outdir / "report.html")
    for view in ("summary", "kernels", "table", "workload", "comparison"):
        expect(show(page, f"#gpu-{view}").get_by_text("Not a measurement.")).to_be_visible()


def test_each_side_puts_up_its_slowest_kernels_and_another_way_of_timing_is_flagged(repo):
    kernels = {f"k{number}()": 10_000 + 1000 * number for number in range(30)}
    slower = {**kernels, "k0()": 900_000, "k29()": 5000}
    repo.branch_from(tree(kernels), tree(slower, layout="long passes gzipped"))
    outcome = run_with_a_gpu(repo, *AD_HOC, iterations=2)
    cells = kernel_cells(outcome)
    assert set(cells) == {f"ad-hoc: k{number}" for number in (0, *range(10, 30))}
    assert all(cell["runs"] == 2 and cell["baseline"] and cell["value"] for cell in cells.values())
    assert "only the 20 kernels with most time" in outcome.warnings
    assert "That alone can change kernel_us" in outcome.warnings


def test_a_kernel_split_into_more_dispatches_is_pointed_out(repo):
    repo.branch_from(tree({GEMM: 50_000}), tree({GEMM: 25_000}, calls=4))
    outcome = run_with_a_gpu(repo, *AD_HOC)
    assert "feature dispatches gemm<float, 128> 4 times, not 2" in outcome.warnings


def test_an_earlier_workload_never_passes_for_this_runs(repo):
    repo.branch_from(tree({GEMM: 50_000}, layout="long passes"), tree({}))
    gpu_fixtures.make_folder(repo.path / "old")
    outcome = run_with_a_gpu(repo, "--", "profile", "--output-directory", "old", "--", "true")
    assert outcome.status == 0, outcome.stderr
    assert not kernel_cells(outcome) and not stored_workloads(repo)
    assert "No GPU views of ad-hoc on baseline: it wrote no new workload" in outcome.warnings
