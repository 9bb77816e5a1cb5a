"""The time of each GPU kernel, under stand-ins for rocprofv3 and rocprof-compute."""

import csv
import json
import random
import shlex

import pytest

from pipeline.analysis.verdicts.results import compare
from pipeline.model.runs import Case, Experiment, Plan, Recording, Run, SideInfo
from pipeline.readers import dispatches
from pipeline.readers.workloads.printed import readings
from tests.support import browser, gpu_fixtures, gpu_replay, hip
from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.gpu_replay import install, project, trace
from tests.support.hip import holding, needs_hip
from tests.support.program import SHARED
from variants.system.errors import UsageError

GEMM, COPY = gpu_fixtures.GEMM, gpu_fixtures.COPY
RECORDED = trace({GEMM: 400_000, COPY: 90_000, "fill(int*)": 50_000, "_Z4fillPf.kd": 20_000})
TRACED = ("--profiler", "rocprofv3", "--pairing", "sequential")
PRINTED = """
2.1 System Speed-of-Light
│ Metric_ID │ Metric         │ Avg    │ Unit │ Peak │
├───────────┼────────────────┼────────┼──────┼──────┤
│ 2.1.0     │ L2 Cache Hit   │ {hits} │ Pct  │ 100  │
│           │ Rate           │        │      │      │
├───────────┼────────────────┼────────┼──────┼──────┤
│ 2.1.1     │ IPC            │ 1.0    │ /clk │ 5    │
├───────────┼────────────────┼────────┼──────┼──────┤
│ 2.1.2     │ Not collected  │        │ Pct  │ 100  │
"""


def verdicts(done, metric="kernel_s"):
    return {cell["test"]: cell["verdict"] for cell in done.report["results"] if cell["metric"] == metric}


def test_more_dispatches_are_told_from_slower_ones(repo, tmp_path):
    repo.branch_from(project(RECORDED), project(RECORDED, gemm=(1.5, 1), copy=(1, 3)))
    done = repo.quick(*TRACED, "--fail-on", "worse", iterations=5, env=install(tmp_path / "rocm", "rocprofv3"))
    assert verdicts(done) == {
        "app/blas::gemm<float, 128>": "worse",
        "app/copy": "worse",
        "app/fill(int*)": "same",
        "app/fill(float*)": "same",
    }
    cell = done.cell("app/copy", "kernel_s")
    assert (done.status, cell["paired"], cell["value"]) == (1, True, pytest.approx(270e-6, rel=0.01))
    printed = " ".join(done.stdout.split())
    assert "the time per dispatch: 400 µs → 600 µs, in 1 as before" in printed
    assert "the number of dispatches: 1 → 3, and each takes as long as before" in printed
    # The test's own time comes from runs without the tracer.
    assert list(verdicts(done, "wall_s")) == ["app"]


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real recordings are in ../shared")
def test_a_real_recording(repo, tmp_path):
    recorded = (SHARED / "data/rocprofv3/kernel_trace.csv").read_text()
    rows = [row for row in csv.DictReader(recorded.splitlines()) if "addition_kernel" in row["Kernel_Name"]]
    total_ns = sum(int(row["End_Timestamp"]) - int(row["Start_Timestamp"]) for row in rows)
    repo.branch_from(project(recorded), project(recorded, divide=(0.5, 1)))
    done = repo.quick(*TRACED, iterations=5, env=install(tmp_path / "rocm", "rocprofv3"))
    assert {test for test, verdict in verdicts(done).items() if verdict != "same"} == {"app/divide_kernel"}
    assert done.cell("app/addition_kernel<float>", "kernel_s")["baseline"] == pytest.approx(total_ns / 1e9, rel=0.01)


@needs_hip
def test_a_slower_kernel_is_shown_with_its_spills_and_its_counters(repo, tmp_path, visit):  # noqa: F811
    name = "work(float volatile*)"
    targets = hip.bare_flags("gfx908", "gfx90a")
    build = json.dumps(["sh", "-c", f"{shlex.join([hip.CLANG, *targets])} ops.hip -o $0/ops.co", "{build}"])

    def side(values, factor, hits):
        gpu_fixtures.make_folder(repo.path / "workload", durations={COPY: [9000], name: [4000 * factor]})
        return {
            **project(trace({name: 400_000, COPY: 900_000}), work=(factor, 1)),
            "perf-compare.toml": f"[target]\nbuild = {build}\n{gpu_replay.CONFIG}kernel_times = true\n",
            "ops.hip": hip.PRELUDE + holding("work", values),
            "workload/pmc_kernel_top.csv": f'Kernel_Name\n"{COPY}"\n"{name}"\n',
            "workload/printed-0.txt": PRINTED.format(hits=1),
            "workload/printed-1.txt": PRINTED.format(hits=hits),
        }

    repo.branch_from(side(20, 1, 90))
    repo.git("rm", "-rq", "workload")
    repo.commit(side(200, 2, 40))
    env = install(tmp_path / "rocm", "rocprofv3", "rocprof-compute")
    flags = ("--iterations", 5, "--scalene-iterations", 1, "--formats", "json,html,md", "--pairing", "sequential")
    done = repo.run(*flags, env=env)
    printed = " ".join(done.stdout.split())
    assert done.status == 0, done.stderr
    assert "as compiled for gfx90a, it now spills" in printed and "as compiled for gfx908" not in printed
    assert "by rocprof-compute: L2 Cache Hit Rate 90 → 40%; what bounds it cannot be told" in printed
    assert "report.html#gpu-comparison?a=0&b=1" in printed
    page = visit(repo.outdir / "report.html")
    page.get_by_role("link", name="Compare all metrics").click()
    assert "work" in browser.settled(page).locator("#view").inner_text()
    assert repo.run(*flags, "--resume", env=env).report["results"] == done.report["results"]
    assert (tmp_path / "rocm/calls").read_text() == '["work"]\n' * 2


def test_a_kernel_keeps_its_row_when_a_branch_adds_an_overload_to_a_stored_baseline(repo, tmp_path):
    repo.branch_from(project(trace({"add(float*)": 100_000})), {})
    env = install(tmp_path / "rocm", "rocprofv3")
    repo.quick(*TRACED, iterations=5, env=env)
    repo.commit(project(trace({"add(float*)": 3_000_000, "add(double*)": 100_000})))
    done = repo.quick(*TRACED, "--skip-baseline", iterations=5, env=env)
    assert verdicts(done) == {"app/add(float*)": "worse", "app/add(double*)": "missing"}


def test_a_failure_of_rocprof_compute_costs_no_verdict(repo, tmp_path):
    repo.branch_from(project(RECORDED), project(RECORDED, gemm=(2, 1)))
    env = install(tmp_path / "rocm", "rocprofv3", "rocprof-compute")
    done = repo.run(*TRACED, "--iterations", 5, "--scalene-iterations", 1, "--formats", "json", env=env)
    assert (done.status, done.cell("app/blas::gemm<float, 128>", "kernel_s")["verdict"]) == (0, "worse")
    assert "rocprof-compute has no profile of app (under rocprofv3) on baseline" in done.warnings


def test_without_rocprofv3_the_flag_is_refused_and_the_key_skips(repo, tmp_path):
    repo.branch_from({**project(RECORDED), "perf-compare.toml": gpu_replay.CONFIG + "kernel_times = true\n"}, {})
    env = install(tmp_path / "rocm")
    repo.quick(*TRACED, env=env).assert_refused("rocprofv3 is neither on PATH")
    done = repo.quick(env=env)
    assert (done.status, [test["test"] for test in done.report["skipped"]]) == (0, ["app (under rocprofv3)"])


def test_a_program_that_dispatches_until_a_deadline_gets_no_verdict_of_same():
    generator, runs = random.Random(1), []
    for side, each_us in (("baseline", 100), ("feature", 150)):
        for number in range(1, 11):
            count = round(1e6 / each_us * generator.gauss(1, 0.002))
            values = {"kernel_s": count * each_us / 1e6, "kernel_dispatches": count, "kernel_dispatch_us": each_us}
            runs.append(Run("app/work", None, side, number, "session", values=values, job=Case("app")))
    experiment = Experiment("", "", Plan(10), (SideInfo("baseline"), SideInfo("feature")), ())
    [total] = (cell for cell in compare(Recording(experiment, tuple(runs))) if cell.metric == "kernel_s")
    assert total.verdict == "inconclusive"
    assert "one dispatch, which changed by +50%" in total.note


def test_the_traces_of_all_processes_are_summed(tmp_path):
    generator, expected = random.Random(2), {}
    for process in range(20):
        durations = {name: generator.randrange(1, 10**9) for name in generator.sample([GEMM, COPY, "größe"], 2)}
        (tmp_path / f"{process}_kernel_trace.csv").write_text(trace(durations))
        for name, length in durations.items():
            count, total = expected.get(name, (0, 0))
            expected[name] = (count + 1, total + length)
    assert {name: (one.dispatches, one.nanoseconds) for name, one in dispatches.totals(tmp_path).items()} == expected


def test_a_trace_that_is_cut_inside_a_row_is_refused(tmp_path):
    whole = trace({GEMM: 400_000})
    for length in range(whole.index("\n") + 2, len(whole) - 3):
        (tmp_path / "1_kernel_trace.csv").write_text(whole[:length])
        with pytest.raises(UsageError, match=r"1_kernel_trace\.csv"):
            dispatches.totals(tmp_path)


def test_the_tables_that_analyze_prints():
    found = [(reading.name, reading.unit, reading.value) for reading in readings(PRINTED.format(hits=12.5))]
    assert found == [("L2 Cache Hit Rate", "Pct", 12.5), ("IPC", "/clk", 1.0)]
    generator = random.Random(3)
    for _ in range(300):
        damaged = "".join(letter for letter in PRINTED.format(hits="nan") if generator.random() > 0.01)
        assert all(reading.value == reading.value and reading.name for reading in readings(damaged))
