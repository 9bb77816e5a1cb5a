"""Tests with `metrics` or a `format`, from the configuration to the gate."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import pytest

from pipeline.measure.work import Command
from pipeline.model.runs import Case
from pipeline.targets import config, harness_commands
from pipeline.targets.collectors import Wanted
from pipeline.targets.kinds import configured_kind
from tests.support.program import perf_compare
from variants.system.errors import UsageError

SPEED = """[tests.serve]
command = ["sh", "serve.sh"]
judge_process = false
metrics.speed = { pattern = 'speed: (?P<value>\\S+)', unit = "tokens/s", better = "higher" }
metrics.errors = { pattern = '(?P<row>\\w+) (?P<size>\\d+): (?P<value>\\S+) errors', better = "lower" }
"""


def serve(speed, errors, answer=42):
    return f"echo {answer}; echo speed: {speed} >&2; echo put 8: 0 errors $$; echo put 64: {errors} errors\n"


def test_patterns_are_judged_and_their_lines_leave_the_output_check(repo):
    repo.branch_from({"perf-compare.toml": SPEED, "serve.sh": serve(100.5, 0)}, {"serve.sh": serve(50.5, 3)})
    done = repo.quick("--fail-on-regression", "--pairing", "lockstep", iterations=3)
    assert done.status == 1, done.stderr
    cells = [(r["test"], r["size"], r["metric"], r["verdict"], r["output"]) for r in done.report["results"]]
    assert cells == [
        ("serve", None, "speed", "worse", "same"),
        ("serve/put", 8, "errors", "same", "same"),
        ("serve/put", 64, "errors", "worse", "same"),
    ]
    assert done.report["pairing"][0]["pairing"] == "sequential"
    assert {"name": "speed", "unit": "tokens/s", "better": "higher", "gates": True} in done.report["metrics"]
    repo.write({"perf-compare.toml": SPEED.replace("higher", "lower")})
    repo.quick("--skip-baseline").assert_refused("another workload or command")


def test_a_secret_in_a_rows_name_is_not_stored(repo):
    repo.branch_from({"perf-compare.toml": SPEED, "serve.sh": "echo speed: 1; echo $API_TOKEN 8: 0 errors"}, {})
    done = repo.quick(env={"API_TOKEN": "hunter2hunter2"})
    assert done.cell("serve/***", "errors") and "hunter2" not in done.stdout


def test_no_match_fails_and_shows_the_output(repo):
    repo.branch_from({"perf-compare.toml": SPEED, "serve.sh": serve(1, 0)}, {"serve.sh": "echo out of memory"})
    done = repo.quick()
    (failure,) = done.report["failures"]
    assert done.status == 3 and "pattern of speed" in failure["reason"] and failure["stderr"] == "out of memory"
    assert done.cell("serve", "speed")["value"] is None


def test_bisect_follows_one_row_from_zero(repo):
    repo.branch_from({"perf-compare.toml": SPEED, "serve.sh": serve(100, 0)}, {"serve.sh": serve(50, 0)})
    culprit = repo.commit({"serve.sh": serve(50, 3)})
    repo.commit({"serve.sh": serve(50, 3, answer=43)})
    flags = ("--test", "serve/put[64]", "--metric", "errors", "--formats", "json", *repo.flags())
    done = perf_compare("bisect", *flags, cwd=repo.path)
    assert json.loads((repo.outdir / "bisect.json").read_text())["commit"] == culprit, done.stdout


def test_a_plain_harness_is_named_and_tests_picks_inside_one(repo):
    tests = '[tests.plain]\ncommand = ["cat", "said"]\n[tests.suite]\ncommand = ["cat", "said"]\nformat = "go"\n'
    said = "BenchmarkA/8-2 9 {0} ns/op\nBenchmarkA/80-2 9 {0} ns/op\n--- FAIL: BenchmarkB\n"
    repo.branch_from({"perf-compare.toml": tests, "said": said.format(10.01)}, {"said": said.format(99.99)})
    done = repo.quick("--tests", "plain", "--tests", "BenchmarkA/8", iterations=3)
    assert done.status == 0 and 'format = "go"' in done.warnings
    found = {(r["test"], r["size"], r["verdict"]) for r in done.report["results"]}
    assert found == {("plain", None, "inconclusive"), ("suite/BenchmarkA", 8, "worse")}
    repo.quick("--tests", "suite/Sort").assert_refused("no benchmark matches 'Sort'", "BenchmarkA")


def test_a_tenfold_slowdown_under_pytest_benchmark_trips_the_gate(repo, monkeypatch):
    # The plugin turns itself off in a worker of pytest-xdist.
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    words = [sys.executable, "-m", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-max-time=0.03"]
    files = {
        "perf-compare.toml": f"""[tests.suite]
            command = {json.dumps(words)}
            format = "pytest-benchmark"
            env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }}""",
        # The plugin takes a second to describe the CPU.
        "conftest.py": "import pytest_benchmark.plugin as plugin\nplugin.get_cpu_info = dict\n",
        "test_work.py": "import time, work\ndef test_wait(benchmark):\n    benchmark(time.sleep, work.SECONDS)\n",
        "work.py": "SECONDS = 0.003\n",
    }
    repo.branch_from(files, {"work.py": "SECONDS = 0.03\n"})
    done = repo.run("--iterations", "auto", "--formats", "json", "--fail-on-regression")
    assert done.status == 1, done.stdout + done.stderr
    assert [(r["test"], r["verdict"]) for r in done.report["results"]] == [("suite/test_work.py::test_wait", "worse")]


@pytest.mark.skipif(
    not (shutil.which("g++") and Path("/usr/include/benchmark/benchmark.h").exists()),
    reason="needs g++ and libbenchmark-dev",
)
def test_a_tenfold_slowdown_under_google_benchmark_trips_the_gate(repo):
    files = {
        "perf-compare.toml": """[target]
            build = ["g++", "bench.cc", "-lbenchmark", "-lpthread", "-o", "{build}/bench"]
            [tests.suite]
            command = ["{build}/bench", "--benchmark_min_time=0.01"]
            format = "google-benchmark"
            """,
        "bench.cc": """#include <benchmark/benchmark.h>
            #include "work.h"
            static void BM_count(benchmark::State& state) {
                for (auto _ : state) for (long n = FACTOR * state.range(0); n; n--) benchmark::ClobberMemory();
            }
            BENCHMARK(BM_count)->Arg(1000)->Arg(8000);
            BENCHMARK_MAIN();""",
        "work.h": "#define FACTOR 1\n",
    }
    repo.branch_from(files, {"work.h": "#define FACTOR 10\n"})
    done = repo.quick("--fail-on-regression", iterations="auto")
    assert done.status == 1, done.stdout + done.stderr
    assert [done.cell("suite/BM_count", "time_ns", size=size)["verdict"] for size in (1000, 8000)] == ["worse"] * 2
    assert {r["metric"] for r in done.report["results"]} == {"time_ns", "cpu_ns"}


def test_compare_reads_saved_files_as_rounds(tmp_path):
    for side, time in (("old", 10), ("new", 30)):
        (tmp_path / side).mkdir()
        for number, suffix in enumerate([".log", ".txt", ".csv", ""]):
            line = f"BenchmarkA-{time} 9 {time}.0{number} ns/op\r\n"
            (tmp_path / side / f"{number}{suffix}").write_text(line * 2, encoding="utf-16")
    (tmp_path / "old" / "table").write_text("Benchmark   Time   CPU   Iterations\n")
    flags = ("compare", "--baseline", "old", "--variants", "new:new/*", "--formats", "json", "--fail-on-regression")
    done = perf_compare(*flags, cwd=tmp_path, outdir=tmp_path / "plots")
    assert (done.status, done.cell("BenchmarkA", "time_ns")["runs"]) == (1, 4)
    assert "no results of a known harness: table" in done.warnings
    (tmp_path / "new" / "cut").write_text('{"machine_info": {')
    perf_compare(*flags, cwd=tmp_path).assert_refused("cut looks like pytest-benchmark", "cut off")


@pytest.mark.parametrize(
    ("name", "argv", "wanted", "ending"),
    [
        ("go", "go test ./...", [], "./... -bench=. -run=^$"),
        ("go", "go test -bench Sum", [], "-bench Sum"),
        ("google-benchmark", "b", ["BM_a/N/2 [8]", "BM_b"], "--benchmark_filter=BM_a|BM_b"),
        ("google-benchmark", "b --benchmark_filter=x", ["BM_a"], "--benchmark_out_format=json"),
        ("google-benchmark", "make bench", [], "make bench"),
        ("pytest-benchmark", "pytest", ["test_x.py::test_a[8]"], "-k test_a"),
        ("pytest-benchmark", "pytest", ["test_a", "sort"], "-rfE"),
        ("pytest-benchmark", "bash -ec pytest", [], "-ec pytest"),
    ],
)
def test_what_is_added_to_a_command(name, argv, wanted, ending):
    command = harness_commands.prepared(name, Command(tuple(argv.split())), wanted)
    assert " ".join(command.argv).endswith(ending)
    assert name == "go" or harness_commands.RESULTS_FILE in str(command.env)


@pytest.mark.parametrize(
    ("pattern", "holds"),
    [("sort", True), ("BM_*t", True), ("BM_sort [64]", True), ("BM_sort/64", True), ("BM_sort/6", False), ("x", False)],
)
def test_a_benchmark_is_wanted_by_either_spelling(pattern, holds):
    assert Wanted((pattern,)).holds(Case("BM_sort", 64), "BM_sort/64") is holds


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [
        ('format = "gogle-benchmark"', "google-benchmark"),
        ("metrics.a.pattern = '(?P<value>.)'", 'Add better = "lower"'),
        ("metrics.a = { better = 'lower', patern = 'x' }", "pattern"),
        ("metrics.a = { better = 'lower' }", "no pattern"),
        ("metrics.a = { better = 'lower', pattern = '(' }", "not a regular expression"),
        ("metrics.a = { better = 'lower', pattern = '(.)' }", "no group named value"),
        ("metrics.a = { better = 'lower', pattern = '(?P<value>.)(?P<rows>.)' }", "'rows'"),
        ("metrics.wall_s = { better = 'lower' }", "another name"),
        ("metrics.'a b' = { better = 'lower' }", "letters, digits"),
        ("judge_process = false", "nothing else to judge"),
        ("format = 'go'\nmetrics.a.better = 'lower'\n[tests.u]\nformat = 'go'\nmetrics.a.better = 'higher'", "Rename"),
    ],
)
def test_mistakes_in_the_keys_are_named(tmp_path, keys, phrase):
    (tmp_path / "c.toml").write_text(f"[tests.t]\n{keys}\n")
    with pytest.raises(UsageError) as refusal:
        config.load(tmp_path / "c.toml")
    assert phrase in str(refusal.value)


@pytest.mark.parametrize(
    "keys", [{}, {"format": "go"}, {"metrics": {"a": {"pattern": "(?P<value>.)", "better": "lower"}}}]
)
def test_a_command_can_travel_to_a_slurm_node(keys):
    command = configured_kind(config.TestTable.model_validate(keys)).prepared(Command(("t",)))
    assert pickle.loads(pickle.dumps(command)).collect


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["b/rocblas-bench", "-f", "gemm"], "b/rocblas-bench -f gemm FLAGS"),
        (["srun", "-n", "1", "rocblas-bench"], "srun -n 1 rocblas-bench FLAGS"),
        (["rocblas-bench", "--log_function_name"], "rocblas-bench FLAGS"),
        (
            ["sh", "-c", "rocblas-bench; A=1 b/rocblas-bench -v"],
            "sh -c rocblas-bench FLAGS; A=1 b/rocblas-bench FLAGS -v",
        ),
        (["sh", "-c", "make rocblas-bench"], "sh -c make rocblas-bench"),
        (["make", "rocblas-bench"], "make rocblas-bench"),
        (["hipblaslt-bench"], "hipblaslt-bench"),
    ],
)
def test_rocblas_is_told_to_print_its_function_and_types(argv, expected):
    command = harness_commands.prepared("blas-bench", Command(tuple(argv)), [])
    assert " ".join(command.argv) == expected.replace("FLAGS", "--log_function_name --log_datatype")


def test_each_match_is_judged_in_its_unit_unless_matches_repeat(repo):
    config = """[tests.t]
        command = ["cat", "said"]
        judge_process = false
        metrics.load = { pattern = 'load: (?P<value>[0-9.]+)', better = "lower" }
        metrics.step = { pattern = 'step: (?P<value>[0-9.]+)', better = "lower", unit = "ms", repeats = true }"""
    said = "load: {}\nload: 5.000 s\nstep: 1.000 s\nstep: 3000 ms\n"
    repo.branch_from({"perf-compare.toml": config, "said": said.format("900.0 ns")}, {"said": said.format("1.800 us")})
    cells = [(r["test"], r["metric"], r["verdict"], r["value"]) for r in repo.quick(iterations=3).report["results"]]
    assert cells == [
        ("t", "load", "worse", pytest.approx(1800)),
        ("t", "step", "same", pytest.approx(2000)),
        ("t/#2", "load", "same", 5),
    ]
