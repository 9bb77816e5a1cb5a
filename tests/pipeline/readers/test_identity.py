"""Which results are one benchmark, what it is called, and the forms in which people save them."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Run
from pipeline.readers.benchmarks import patterns
from pipeline.readers.benchmarks.formats import FORMATS, saved_formats
from pipeline.readers.benchmarks.results import UnreadableError, as_runs
from pipeline.readers.rocshmem_log import parse_log
from tests.support.harness_output import (
    go_events,
    go_text,
    google_entry,
    google_json,
    google_table,
    hipblaslt_text,
    labelled,
    nccl_text,
    pytest_json,
)

SAMPLES = {
    "google-benchmark": google_json(google_entry("BM_a/8", 1.5), google_entry("BM_b", 2.5, family=1)),
    "pytest-benchmark": pytest_json({"t.py::test_a[8]": 1.5}),
    "go": go_text({"BenchmarkA-8": 1.5, "BenchmarkB/64-8": 2.5}),
    "go -json": "".join(go_events(go_text({"BenchmarkA-8": 1.5}))),
    "nccl-tests": nccl_text(2, 1.5) + nccl_text(4, 2.5),
    "blas-bench": hipblaslt_text(1.5) + hipblaslt_text(2.5, bias_vector=1),
}
PREFIXES = [
    "2025-03-04T10:00:00.1234567Z ",
    "2025-03-04T10:00:00.123456789+01:00 stdout F ",
    "bench\tRun it\t2025-03-04T10:00:00.1234567Z ",
    "2025-03-04 10:00:00,123 INFO ",
    "[2025-03-04T10:00:00.123Z] ",
    "[10:00:00] ",
    "10:00:00 ",
    "Mar  4 10:00:00 ",
    "Mar 04 10:00:00 node run.sh[77]: ",
    "1741082400.123456 ",
    "[   12.345678] ",
    "[1,0]<stdout>:",
    " 0: ",
    "[0] ",
    "[pod/job-1/main] 2025-03-04T10:00:00.1Z ",
    "bench-1  | ",
    "#12 0.345 ",
    "job1\t",
    "./bench --size 8\tfast\t",
    "job1\t2025-03-04T10:00:00Z ",
    "10:00:00 job1\t",
    "[10:00:00]i:\t [Step 1/2] ",
    "[10:00:00] :\t",
    "[web] ",
    "web:bench: ",
    "\x1b[32m10:00:00\x1b[0m ",
]
ROCSHMEM = "# Size (B)  # of timed Msgs  Latency (us)  Bandwidth (GB/s)  Msg Rate (Msg/s)\n8  10  1.50  2.00  9.00\n"
ROCSHMEM += "done\n"
NOISE = ["cache is full", "....", "Benchmark ready", "3 4 files", '{"level": "info"}', "rows, columns: 3, 4", ""]


def values(results):
    """The first metric of each benchmark, or its status."""
    runs = as_runs(results, Run("", None, "side", 1, "s"))
    return {str(run.case): next(iter(run.values.values()), run.status) for run in runs}


def read(text):
    (name,) = saved_formats(text)
    return FORMATS[name].read(text, text)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_on_every_line_changes_nothing(prefix):
    def prefixed(text):
        return "".join(prefix + line for line in text.splitlines(keepends=True))

    for text in SAMPLES.values():
        results = read(prefixed(text))
        assert (values(results), results.facts, results.warnings) == (values(read(text)), read(text).facts, [])
    assert parse_log(prefixed(ROCSHMEM)) == parse_log(ROCSHMEM) and parse_log(ROCSHMEM).rows == 1


@settings(max_examples=150)
@given(
    st.sampled_from([name for name in SAMPLES if name != "pytest-benchmark"]),
    st.lists(st.tuples(st.integers(0, 99), st.sampled_from(NOISE)), max_size=4),
)
def test_the_programs_own_lines_change_nothing(name, insertions):
    lines = SAMPLES[name].splitlines()
    for place, line in insertions:
        lines.insert(place % (len(lines) + 1), line)
    assert values(read("\n".join(lines) + "\n")) == values(read(SAMPLES[name]))


@settings(max_examples=200)
@given(st.sampled_from(list(SAMPLES)), st.integers(0, 2000), st.integers(0, 40), st.text(' ,\n\t#{}"-09e', max_size=4))
def test_damage_is_refused_or_leaves_results_with_names_of_their_own(name, start, length, put):
    start %= len(SAMPLES[name])
    text = SAMPLES[name][:start] + put + SAMPLES[name][start + length :]
    try:
        results = FORMATS[name.split()[0]].read(text, text)
    except UnreadableError as error:
        assert "damaged" in str(error) or "unit" in str(error)
    else:
        assert len(values(results)) == len(results.cases)


_JOBS = {
    "nccl": [
        nccl_text(2, 1),
        nccl_text(8, 2),
        nccl_text(8, 3, nodes=2),
        nccl_text(8, 4, graph=1),
        nccl_text(8, 5, collective="reduce_scatter_perf"),
        nccl_text(8, 6, collective=""),
        nccl_text(8, 7, collective="").replace("256", " 32"),
    ],
    "blas": [
        hipblaslt_text(1),
        hipblaslt_text(2, bias_vector=1),
        hipblaslt_text(3, lda=128),
        hipblaslt_text(4, c_type="f32_r", d_type="f32_r"),
        hipblaslt_text(5, d_type="f32_r"),
        hipblaslt_text(6, alpha=0),
        hipblaslt_text(7, batch_count=2),
    ],
}


@given(st.sampled_from(list(_JOBS)), st.lists(st.integers(0, 6), min_size=1, unique=True))
def test_a_name_does_not_depend_on_its_neighbours(kind, chosen):
    texts = [_JOBS[kind][place] for place in chosen]
    alone = [item for text in texts for item in values(read(text)).items()]
    assert list(values(read("".join(texts))).items()) == alone


def test_names_hold_what_defines_the_job():
    assert values(read(nccl_text(16, 5, places=["in-place"], nodes=2, graph=1))) == {
        "all_reduce 16 ranks 2 nodes graph=1 float sum in-place [1024]": 5
    }
    assert values(read(hipblaslt_text(5, bias_vector=1, beta=1, d_type="f32_r"))) == {
        "NN f16_r,f16_r,f32_r N=32 K=16 beta=1 bias_vector=1 [64]": 5
    }


def test_rocblas_without_its_function_is_told_apart_by_its_parameters_and_warned_of():
    results = read("N,alpha,incx,rocblas-Gflops,us\n8,1,1, 2.5, 3.5\nN,incx,rocblas-Gflops,us\n8,1, 2.5, 4.5\n")
    assert values(results) == {"N alpha=1 incx=1 [8]": 3.5, "N incx=1 [8]": 4.5}
    assert "--log_function_name --log_datatype" in results.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        google_json(google_entry("a", 1), google_entry("a", 9, family=1)),
        google_json(google_entry("a", 9, family=1), google_entry("a", 1)),
        google_json(google_entry("a", 1), google_entry("a", 9, per_family_instance_index=1)),
        google_json(*({"name": "a", "real_time": ns} for ns in (1, 9))),
        google_json(google_entry("a", 1)) + google_json(google_entry("a", 9)),
        pytest_json({"t.py::a": 1}) + "\n2 passed\n" + pytest_json({"t.py::a": 9}),
        go_text({"BenchmarkA": 1}) + go_text({"BenchmarkA": 9}, cpu="EPYC"),
        nccl_text(2, 1, places=["in-place"]) + nccl_text(2, 9, places=["in-place"]),
        hipblaslt_text(1) + hipblaslt_text(9),
    ],
    ids=["families", "interleaved", "instances", "old", "runs", "pytest", "go", "nccl", "blas"],
)
def test_namesakes_are_not_pooled(text):
    results = read(text)
    (first, second), found = results.cases, list(values(results).values())
    assert (found, second.test) == ([1, 9], f"{first.test} #2") and "#2" in results.warnings[0]


def test_what_the_format_calls_repetitions_is_pooled():
    old = [{"name": name, "real_time": ns} for name, ns in [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1)]]
    table = nccl_text(2, 1, places=["in-place"])
    for text in (
        google_json(google_entry("a", 1), google_entry("a", 3, repetition=1)),
        google_json(*old),
        go_text({"BenchmarkA": 1}) + go_text({"BenchmarkA": 3}),
        table + table.splitlines()[-2].replace("1.00", "3.00"),
    ):
        assert list(values(read(text)).values()) == [2]
    assert values(read(google_json(*old, *old))) == {"a": 2, "a #2": 2}


@pytest.mark.parametrize("form", ["{}{}", "Running\n{}done\n{}", "[{},{}]"])
def test_several_programs_in_one_file(form):
    first = google_json(google_entry("a", 1), google_entry("b", 2, family=1), program="bin/x")
    text = form.format(first, google_json(google_entry("b", 3), program="bin/y"))
    assert values(read(text)) == {"a": 1, "b (x)": 2, "b (y)": 3}


def test_programs_that_overwrote_one_file_are_read_from_what_they_printed():
    first, last = google_json(google_entry("a", 1)), google_json(google_entry("b", 2))
    assert values(FORMATS["google-benchmark"].read(last, first.replace("    }\n", "    }...\n") + last)) == {
        "a": 1,
        "b": 2,
    }


def test_a_document_that_is_cut_off_is_refused():
    whole = SAMPLES["google-benchmark"]
    with pytest.raises(UnreadableError, match="cut off"):
        read(whole[: whole.rindex("real_time")] + whole)


def test_go_finds_names_and_numbers_among_what_a_benchmark_prints():
    text = (
        "..BenchmarkMarks-2 \t....    6378\t  363.1 ns/op\n"
        "BenchmarkDigits-2 \t5232121228057\t  0.5 ns/op\n"
        "BenchmarkSays-2 \tBenchmarking 5 items\nBenchmarkSays starts\n3 4 files\n    6978\t  317.0 ns/op\n"
        "BenchmarkSpaces-2    a log line\n  6978     12.0 ns/op\n"
    )
    results = read(text)
    assert list(values(results).items()) == [
        ("BenchmarkMarks", 363.1),
        ("BenchmarkDigits", 0.5),
        ("BenchmarkSays", 317),
        ("BenchmarkSpaces", 12),
    ]
    assert not results.warnings


def test_go_events_of_packages_that_ran_at_once():
    first, second = (go_events(go_text({"BenchmarkA-8": ns}, name), name) for name, ns in (("x", 1), ("y", 2)))
    text = "".join(itertools.chain.from_iterable(zip(first, second, strict=True)))
    assert values(read(text)) == {"x.BenchmarkA": 1, "y.BenchmarkA": 2}


def test_an_nccl_row_goes_on_after_another_programs_line():
    assert values(read(nccl_text(2, 5).replace("    -1", "    -1warning: no peer access\n"))) == values(
        read(nccl_text(2, 5))
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (SAMPLES["go"].replace("2.50 ns/op", "2."), "BenchmarkB/64-8"),
        (SAMPLES["go"].replace("BenchmarkB/64-8", ""), "no benchmark's name"),
        (SAMPLES["go -json"] + '{"Action": "output", "Out', "go test -json"),
        (SAMPLES["nccl-tests"] + "    2048    512  float   sum    -1   2.", "size 2048"),
        (SAMPLES["blas-bench"].replace(",10.5,2.500", ""), "N,N,1"),
        (SAMPLES["blas-bench"].rpartition("    N,N")[0], "titles without"),
        (SAMPLES["blas-bench"] + "error: NO solution found!", "no solution"),
        (google_json(google_entry("a", 1), google_entry("BM_lost", None, family=1)), "BM_lost"),
    ],
    ids=range(8),
)
def test_a_line_that_looks_like_a_result_is_never_dropped_in_silence(text, named):
    results = read(text)
    assert results.readings and named in " ".join(results.warnings)


@pytest.mark.parametrize("name", ["t.py::test_op[a[i] - b[i]]", "t.py::test_op[x] - y]", "a - b/t.py::C::test_op"])
def test_a_pytest_failure_is_pinned_on_the_name_with_a_dash(name):
    text = pytest_json({name: 1, "t.py::test_op[a[i] + b[i]]": 2})
    results = FORMATS["pytest-benchmark"].read(text, f"FAILED {name} - assert [1] - [2]\n")
    assert values(results) == {name: "failed", "t.py::test_op[a[i] + b[i]]": 2}


def test_a_pytest_failure_without_a_benchmark_keeps_its_whole_name():
    results = FORMATS["pytest-benchmark"].read("", "ERROR t.py::test_op[a[i] - b[i]] - KeyError: [1]\n")
    assert values(results) == {"t.py::test_op[a[i] - b[i]]": "failed"}


def test_runs_of_pytest_whose_json_was_overwritten_are_warned_of():
    said = "Legend:\n  Outliers: 1 Standard Deviation from Mean\n"
    warnings = [FORMATS["pytest-benchmark"].read(SAMPLES["pytest-benchmark"], said * runs).warnings for runs in (1, 2)]
    assert not warnings[0] and "its own test" in warnings[1][0]


def test_tables_are_read_with_the_units_in_their_titles():
    assert list(values(read(nccl_text(2, 1.5).replace("(us)", "(ms)"))).values()) == pytest.approx([1500] * 2)
    ((_, curve),) = parse_log(ROCSHMEM.replace("(us)", "(ms)").replace("GB/s", "MB/s")).tables
    assert curve.values == {"msg_latency_us": pytest.approx((1500,)), "msg_bw_gbs": pytest.approx((0.002,))}


def matched(text, expression=r"n: (?P<value>[\d.]+)", unit="", **options):
    return patterns.read([patterns.Pattern(own_metric("n", unit), expression, **options)], text)


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("1.8 µs", "ns", 1800),
        ("1.8μs", "ns", 1800),
        ("1.8 usec per loop", "ns", 1800),
        ("2 ms/op", "us", 2000),
        ("1.5 Seconds.", "ms", 1500),
        ("1m30.5s", "s", 90.5),
        ("1.5 GB/s", "MB/s", 1500),
        ("1.5 GiB", "MB", 1536),
        ("1.5 TFLOPS", "GFLOP/s", 1500),
        ("1.5k tokens/s", "tokens/s", 1500),
        ("1.5 Mitems/s", "items/s", 1.5e6),
        ("1.5k", "", 1500),
        ("1.5 kWh", "Wh", 1500),
        ("1.2e+06 ns", "ms", 1.2),
        ("1.800 ± 0.010 us", "ns", 1800),
        ("1.8+/-0.1us", "ns", 1800),
        ("1.8 (+- 2%) us", "ns", 1800),
        ("1.8 ± 0.1) us", "ns", 1800),
        ("1.8 us ± 10 ns", "ns", 1800),
        ("1.8/1.9/2.5 us", "ns", 1800),
        ("1.8 US", "ns", 1800),
        ("1.8 micros", "ns", 1800),
        ("1.8 | us |", "ns", 1800),
        ("1.8,us", "ns", 1800),
        ('1.8, "unit": "us"}', "ns", 1800),
        ("1.8 million", "", 1.8e6),
        ("900 Thousand ops/s", "ops/s", 9e5),
        ("2 megabytes", "kb", 2048),
        ("5, us: 3", "ms", 5),
        ("5 | 3 us", "ms", 5),
        ("5 s=3", "ms", 5),
        ("5 keys", "", 5),
        ("5 Tokens/s", "tokens/s", 5),
        ("811.2 MBytes/sec", "MB/s", 811.2),
    ],
)
def test_a_number_is_read_with_its_unit(text, unit, value):
    assert values(matched(f"n: {text}", unit=unit)) == {"": pytest.approx(value)}


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("time (ms): 1.8", r": (?P<value>\S+)"),
        ("1.8ms", r"(?P<value>\S+)"),
        ("1.8 ms", r"^(?P<value>\d+)"),
        ("ms 1.8", r"(?P<unit>\w+) (?P<value>\S+)"),
    ],
)
def test_the_unit_is_found_wherever_the_pattern_ends(text, expression):
    ((reading,),) = (found["n"] for found in matched(text, expression, "us").readings.values())
    assert (reading.value, reading.step) == pytest.approx((1800, 100))


@given(
    st.floats(1, 1e12), st.sampled_from([("ns", 1), ("us", 1e3), ("ms", 1e6), ("s", 1e9)]), st.sampled_from(["", " "])
)
def test_a_time_reads_the_same_in_any_unit(ns, unit, gap):
    text = f"n: {ns / unit[1]:.9g}{gap}{unit[0]}"
    assert values(matched(text, unit="ns")) == {"": pytest.approx(ns)}


def test_sizes_are_read_with_their_units():
    results = matched("4 KB: 1\n4 MB: 2\n4: 3", r"^(?P<size>\d+)[ A-Z]*: (?P<value>\d+)")
    assert values(results) == {" [4096]": 1, " [4194304]": 2, " [4]": 3}


def test_matches_of_a_pattern_are_pooled_only_if_they_are_said_to_repeat():
    text = "n: 900 ns\nn: 1.1 us\nn: 5 us\n"
    assert values(matched(text, unit="ns")) == pytest.approx({"": 900, "#2": 1100, "#3": 5000})
    assert "repeats = true" in matched(text).warnings[0]
    pooled = matched(text, repeats=True)
    assert (values(pooled), pooled.warnings) == ({"": pytest.approx(1100)}, [])


def test_json_with_its_keys_in_another_order():
    text = json.dumps(json.loads(SAMPLES["google-benchmark"]), sort_keys=True)
    assert values(read(f"start\n{text}\n{text}")) == {"BM_a [8]": 1.5, "BM_b": 2.5, "BM_a #2 [8]": 1.5, "BM_b #2": 2.5}


@settings(max_examples=100)
@given(
    st.sampled_from(["google-benchmark", "pytest-benchmark", "go", "go -json", "nccl-tests", "blas-bench"]),
    st.sampled_from(["{}-1  | ", "{}-1\t", "[{}-1] ", "{}-1\tRun\t2025-03-04T10:00:00.1Z "]),
    st.randoms(),
)
def test_interleaved_jobs_are_read_apart(name, form, generator):
    texts = {"a": SAMPLES[name] + "\n", "b": SAMPLES[name].replace("1.5", "7.5") + "\n"}
    queues = {job: labelled(form.format(job), text).splitlines(keepends=True) for job, text in texts.items()}
    turns = [job for job, lines in queues.items() for _ in lines]
    generator.shuffle(turns)
    results = read("".join(queues[job].pop(0) for job in turns))
    for job, text in texts.items():
        own = {
            case.replace(f" ({job}-1)", ""): value for case, value in values(results).items() if f"({job}-1)" in case
        }
        assert own == values(read(text))
    assert not results.warnings


def test_ranks_are_numbered_in_their_own_order():
    text = labelled("10: ", go_text({"BenchmarkA": 9})) + labelled(" 2: ", go_text({"BenchmarkA": 1}))
    assert values(read(text)) == {"shop.BenchmarkA": 1, "shop.BenchmarkA #2": 9}


def test_json_behind_a_prefix_that_is_not_understood_is_refused():
    lines = SAMPLES["google-benchmark"].splitlines(keepends=True)
    with pytest.raises(UnreadableError, match="unknown text"):
        read("".join(f"<{number}>~{line}" for number, line in enumerate(lines)))


def test_gos_configuration_lines_separate_jobs():
    def run(ns):
        return go_text({"BenchmarkA": ns}, "x") + go_text({"BenchmarkA": ns + 1}, "y")

    assert values(read(f"impl: a\n{run(1)}impl: b\n{run(5)}impl: a\n{run(3)}")) == {
        "x.BenchmarkA (impl=a)": 2,
        "x.BenchmarkA (impl=b)": 5,
        "y.BenchmarkA (impl=a)": 3,
        "y.BenchmarkA (impl=b)": 6,
    }
    assert list(values(read(f"size: 10\n{run(1)}size: 20\n{run(5)}")).values()) == [1, 5, 2, 6]
    assert list(values(read(f"seed: 10\n{run(1)}seed: 20\n{run(5)}")).values()) == [3, 4]


def test_what_a_go_benchmark_prints_is_no_configuration():
    rows = (f"BenchmarkA-2 \tstart\ncache: {word}\n  100\t {ns} ns/op\n" for word, ns in (("cold", 1), ("warm", 3)))
    assert values(read("".join(rows))) == {"BenchmarkA": 2}


def test_programs_with_one_file_name_are_named_by_their_folders():
    texts = [google_json(google_entry("a", ns), program=f"/ci/{name}/bin/b") for name, ns in (("x", 1), ("y", 2))]
    assert values(read("".join(texts))) == {"a (x/bin/b)": 1, "a (y/bin/b)": 2}


@given(st.dictionaries(st.from_regex(r"BM_[a-z]{1,5}(<int, 4>)?", fullmatch=True), st.integers(1, 10**7), min_size=1))
def test_a_console_table_is_read_once_beside_any_json(times):
    table, other = google_table(times), google_json(google_entry("other", 5), program="./other")
    same = google_json(*(google_entry(name, ns + 0.01, family) for family, (name, ns) in enumerate(times.items())))
    assert values(read(other + table)) == {"other": 5, **times}
    assert values(read(table + same)) == values(read(same))
    assert values(FORMATS["google-benchmark"].read(same, table.replace("./bench", "./first") + table)).keys() == {
        f"{name} ({program})" for name in times for program in ("first", "bench")
    }


def test_a_console_table_has_repetitions_errors_and_damage():
    table = google_table({"a": 1}) + "a  3.0 ns  3.0 ns  9 bytes_per_second=1G/s\n"
    table += "a_mean  2.0 ns  2.0 ns  2\na_stddev  1.0 ns  1.0 ns  2\na_cv  50.0 %  50.0 %  2\n"
    assert not saved_formats(table) and "google-benchmark" in saved_formats(table + SAMPLES["go"])
    results = read(google_json() + table + "b   ERROR OCCURRED: 'no'\nc   1.5 ms  1.5 ms  9\nBM_cut   12 ns   1")
    assert values(results) == {"a": 2, "b": "failed", "c": 1.5e6} and "BM_cut" in results.warnings[0]


def test_googles_csv_is_read_beside_json():
    titles = "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred\n"
    text = google_json(google_entry("a", 1)) + titles + '"b<1, 2>",10,1.5,1.5,us,,,,\n"c",,,,,,,,true\n'
    assert values(read(text)) == {"a": 1, "b<1, 2>": 1500, "c": "failed"}


@given(st.data(), st.sampled_from(["Conn", "Channel 00/04 : 0 1", "comm 0x55 rank 0 nranks 2"]))
def test_an_unfinished_line_of_nccls_log_hides_nothing(data, message):
    text = SAMPLES["nccl-tests"]
    # The program prints a line, or the figures of one placement, at once.
    starts = [found.start() for found in re.finditer(r"(?m)^(?=.)|(?<=-1)  |(?<=      0)  ", text)]
    place = data.draw(st.sampled_from(starts))
    results = read(f"{text[:place]}node:1:1 [0] NCCL INFO {message}{text[place:]}")
    assert (values(results), results.warnings) == (values(read(text)), [])


@pytest.mark.parametrize("unfinished", ["setup\t", "loading: "])
def test_what_a_go_benchmark_prints_before_its_name_is_no_label(unfinished):
    text = "".join(go_text({"BenchmarkA": 1, "BenchmarkB": 2}, package) for package in "xy")
    noisy = text.replace("Benchmark", f"{unfinished}Benchmark").replace("goos", f"{unfinished}goos")
    assert values(read(noisy)) == values(read(text))
