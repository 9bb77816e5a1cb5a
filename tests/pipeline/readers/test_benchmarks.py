"""Patterns, and the formats of benchmark harnesses."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Run
from pipeline.readers.benchmarks import patterns
from pipeline.readers.benchmarks.formats import FORMATS, saved_formats, shown_format
from pipeline.readers.benchmarks.results import UnreadableError, as_runs, printed
from tests.support.program import SHARED, needs_shared

GO = """goos: linux
goarch: amd64
pkg: m/a
BenchmarkSum/10-2 \t 175596\t 70.00 ns/op\t 0.5000 hit-rate\t 0 B/op
BenchmarkTalk-2   \thello 3
hello 3
19881637\t 0.5938 ns/op
BenchmarkSum/10-2 \t 175596\t 80.00 ns/op\t 0.5000 hit-rate\t 0 B/op
BenchmarkSub/n=8-2 \t--- FAIL: BenchmarkSub/n=8-2
    a_test.go:7: late
--- FAIL: BenchmarkSub
FAIL
FAIL\tm/a\t0.155s
--- FAIL: BenchmarkBad
pkg: m/b
BenchmarkSum/10-2 \t17941230\t 0.6230 ns/op
FAIL
FAIL\tm/b\t0.055s
FAIL
"""
NCCL = """# nThread 1 nGpus 2 minBytes 0
#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
#   (B) (elements)                 (us) (GB/s) (GB/s)         (us) (GB/s) (GB/s)
      0      0 float    sum    -1 10.00   0.00   0.00      0 11.00   0.00   0.00    N/A
      0      0 float    sum    -1 12.00   0.00   0.00      0 11.00   0.00   0.00    N/A
   1024    256 float    sum    -1node:12:12 [0] NCCL INFO Launch mode Parallel
  20.00   0.05   0.09      0 21.00   0.05   0.08      3
   1024    512  half    max    -1 1.2e+07  0.05   0.09     0 31.00   0.05   0.08      0
   2048    512 float    sum    -1 20.
# Out of bounds values : 3 FAILED
"""
_TITLES = "transA,transB,m,n,k,alpha,lda,a_type,avg-MCLK,hipblaslt-Gflops,us,atol"
BLAS = f"""Is supported 2 / Total solutions: 2
[0]:{_TITLES}
    N,T,64,64,64,(1,0),64,f16_r,1200,10.5,50.5,1e-05
    --Solution index: 1
[1]:{_TITLES}
    N,T,64,64,64,(1,0),64,f16_r,1300,21.0,25.25,1e-05
Winner:
[1]:{_TITLES}
    N,T,64,64,64,(1,0),64,f16_r,1300,21.0,25.25,1e-05
[0]:{_TITLES}
    N,T,128,32,8,(1,0),128,f16_r,1200,1,7.5,1e-05
[0]:{_TITLES}
    N,T,128,32,8,(1,0),256,f16_r,1200,1,9.5,failed
"""


def google(*entries):
    return json.dumps({"context": {"mhz_per_cpu": 1}, "benchmarks": entries}, indent=1)


def entry(name, time, **more):
    return {"name": name, "real_time": time, "time_unit": "ns", **more}


def pytest_file(**medians):
    entries = [{"fullname": name, "stats": {"median": median}} for name, median in medians.items()]
    return json.dumps({"machine_info": {}, "benchmarks": entries})


SAMPLES = {
    "go": GO,
    "nccl-tests": NCCL,
    "blas-bench": BLAS,
    "google-benchmark": google(entry("BM_a/8", 1.5)),
    "pytest-benchmark": pytest_file(**{"t.py::test_a[8]": 1.5}),
}


def outcomes(results, metric):
    runs = as_runs(results, Run("", None, "side", 1, "s"))
    return {str(run.case): run.values.get(metric) if run.status == "ok" else run.status for run in runs}


def read(name, text, said=""):
    return FORMATS[name].read(text, said)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_told_by_its_content(name):
    assert saved_formats(SAMPLES[name]) == [shown_format(SAMPLES[name])] == [name]


@pytest.mark.parametrize("text", ["Benchmark done in 3 s", '{"benchmarks": 3}', "size count type", "a,b,us\n1,2,3"])
def test_other_output_is_no_harness(text):
    assert not shown_format(text)


def test_go_keeps_packages_apart_and_pins_failures():
    results = read("go", GO)
    assert outcomes(results, "time_ns") == {
        "m/a.BenchmarkSum [10]": 75,
        "m/a.BenchmarkTalk": 0.5938,
        "m/b.BenchmarkSum [10]": 0.623,
        "m/a.BenchmarkSub/n=N [8]": "failed",
        "m/b.BenchmarkBad": "failed",
    }
    assert (results.undefined, results.error) == (["hit_rate"], "")


def test_go_keeps_several_cpu_counts_apart_and_sees_a_broken_package():
    results = read("go", "BenchmarkA 1 4 ns/op\nBenchmarkA-2 1 2 ns/op\nok  \tm\t1s\nFAIL\tm/c [build failed]\n")
    assert outcomes(results, "time_ns") == {"m.BenchmarkA": 4, "m.BenchmarkA-2": 2}
    assert "m/c failed [build failed]" in results.error


@pytest.mark.parametrize("prefix", ["", " 0: ", "[1,0]<stdout>:"])
def test_nccl_rows_by_type_operation_and_place(prefix):
    results = read("nccl-tests", "".join(prefix + line for line in NCCL.splitlines(keepends=True)))
    assert outcomes(results, "time_us") == {
        "2 ranks float sum out-of-place [0]": 11,
        "2 ranks float sum in-place [0]": 11,
        "2 ranks float sum out-of-place [1024]": 20,
        "2 ranks float sum in-place [1024]": "failed",
        "2 ranks half max out-of-place [1024]": 1.2e7,
        "2 ranks half max in-place [1024]": 31,
    }
    assert results.warnings and not results.error


def test_nccl_fails_as_a_whole_where_no_row_says_why():
    assert "FAILED" in read("nccl-tests", NCCL.replace("      3\n", "      0\n")).error
    assert len(read("nccl-tests", NCCL + NCCL).cases) == 12


def test_blas_takes_the_winner_and_keeps_problems_apart():
    assert outcomes(read("blas-bench", BLAS), "time_us") == {
        "NT f16_r M=N=K [64]": 25.25,
        "NT f16_r N=32 K=8 [128]": 7.5,
        "NT f16_r N=32 K=8 lda=256 [128]": "failed",
    }


def test_google_aggregates_units_errors_and_counters():
    def aggregate(name, kind, time):
        return entry(f"{name}_{kind}", time, run_name=name, run_type="aggregate", aggregate_name=kind)

    text = google(
        *(entry("old/8/threads:2", time, time_unit="us", odd=float("nan"), hits=2) for time in (1, 2, 9)),
        *(entry(f"old/8/threads:2_{kind}", 77) for kind in ("mean", "stddev")),
        *(aggregate("only", kind, time) for kind, time in (("mean", 5), ("median", 4), ("stddev", 1))),
        {"name": "old_BigO", "run_name": "old", "run_type": "aggregate", "aggregate_name": "BigO"},
        entry("BM_median", 3),
        entry("bad", 0, error_occurred=True, error_message="no"),
        entry("absent", 0, skipped=True),
    )
    results = read("google-benchmark", text.replace("NaN", "-nan"))
    expected = {"old/N/threads:2 [8]": 2000, "only": 4, "BM_median": 3, "bad": "failed", "absent": "missing"}
    assert (outcomes(results, "time_ns"), results.undefined) == (expected, ["hits"])


def test_pytest_sizes_and_failures_that_only_the_summary_names():
    names = ["a[8]", "a[up-8]", "a[100k]", "a[2-3]", "a[-1]", "b"]
    said = "___ b ___\nE   assert 1 == 2\nFAILED t.py::b - asse...\nERROR t.py::c[x - y] - boom\n"
    results = read("pytest-benchmark", pytest_file(**{f"sub/t.py::{name}": 1 for name in names}), said)
    assert outcomes(results, "time_s") == {
        **{f"sub/t.py::{name}": 1 for name in ("a [8]", "a[up-N] [8]", "a[100k]", "a[2-3]", "a[-1]")},
        "sub/t.py::b": "failed",
        "t.py::c[x - y]": "failed",
    }
    assert list(results.failed.values()) == ["failed: assert 1 == 2", "failed: boom"]


@settings(max_examples=150)
@given(st.sampled_from(list(SAMPLES)), st.integers(0, 900), st.integers(0, 40), st.text(" ,\n[]-09.e:x", max_size=4))
def test_damage_is_read_or_refused(name, start, length, put):
    text = SAMPLES[name]
    start %= len(text)
    with contextlib.suppress(UnreadableError):
        outcomes(read(name, text[:start] + put + text[start + length :]), "")


@given(st.floats(-1e9, 1e9), st.sampled_from([".0f", ".3f", ",.2f", ".2e", "g"]))
def test_a_printed_number_is_within_half_its_step(value, form):
    reading = printed(format(value, form))
    assert abs(reading.value - value) <= reading.step / 2 * 1.001


@pytest.mark.parametrize("text", ["12,5", "nan", "inf", "3x4", "1e999", "-", "1_0"])
def test_what_is_no_number_fails(text):
    found = patterns.read([patterns.Pattern(own_metric("n"), r"n=(?P<value>\S+)")], f"n={text}")
    assert outcomes(found, "n") == {"": "failed"}


@pytest.mark.parametrize(
    ("unit", "text", "resolution", "step"),
    [("", "3", None, 0), ("ms", "3", None, 1), ("MB/s", "0.00", None, 0.01), ("", "1.5,", None, 0.1), ("s", "3", 0, 0)],
)
def test_counts_are_exact_and_times_are_rounded(unit, text, resolution, step):
    found = patterns.read([patterns.Pattern(own_metric("n", unit), r"(?P<value>\S+)", resolution)], text)
    assert [one.step for readings in found.readings.values() for one in readings["n"]] == [step]


def test_only_the_lines_of_a_match_leave_the_output():
    expressions = (r"\s*a:\n (?P<value>\d+)\s*", r"b=(?P<value>\d+)", r"c=(?P<value>\d+)")
    found = [patterns.Pattern(own_metric("n"), expression) for expression in expressions]
    assert patterns.other_lines(found, "one\na:\n 3\ntwo\nx b=1 c=2 y\nthree\nb=4") == "one\ntwo\nthree\n"


@needs_shared
@pytest.mark.parametrize(
    ("file", "count", "case", "metric", "value"),
    [
        ("nccl-tests.txt", 66, "float sum out-of-place [1048576]", "time_us", 74.78),
        ("nccl-tests.txt", 66, "float sum in-place [1048576]", "busbw_gbs", 24.09),
        ("rocblas-bench.txt", 1, "M=N=K [4096]", "gflops", 25977.3),
        ("go.txt", 4, "csrf.BenchmarkAppendMsgitem", "time_ns", 0.3733),
        ("pytest-benchmark.json", 2, "dataclass_serialize[100k]", "time_s", 0.0609522),
        ("google-benchmark.json", 26, "manual_time [8]", "time_ns", 106504.68),
    ],
)
def test_real_files(file, count, case, metric, value):
    text = (SHARED / "data" / "benchmarks" / file).read_text()
    found = outcomes(read(saved_formats(text)[0], text), metric)
    assert len(found) == count
    assert [one for name, one in found.items() if name.endswith(case)] == [pytest.approx(value)]
