"""Each number is set against its true twin on the other side, or gets no verdict."""

import json
import random
from dataclasses import replace

import pytest

from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts.results import compare
from pipeline.commands.compare.saved import read_saved
from pipeline.model.metrics import own_metric
from pipeline.model.runs import Case, Experiment, Fact, Plan, Recording, Run, SideInfo
from pipeline.readers import rocshmem_round
from pipeline.readers.benchmarks import patterns
from pipeline.readers.benchmarks.formats import FORMATS
from pipeline.readers.benchmarks.results import as_runs
from pipeline.readers.rocshmem_log import parse_log
from pipeline.store import recordings
from plots.wording import story
from tests.support.harness_output import (
    go_text,
    google_entry,
    google_json,
    hipblaslt_text,
    labelled,
    nccl_text,
    pytest_json,
)

ROUNDS = 6


def recorded(runs, facts=((), ())):
    sides = tuple(SideInfo(name, facts=tuple(own)) for name, own in zip(("old", "new"), facts, strict=True))
    return Recording(Experiment("id", "", Plan(ROUNDS), sides, (), finished=True), tuple(runs))


def rounds():
    """For each side and round, a blank run and a factor close to 1."""
    generator = random.Random(1)
    for side in ("old", "new"):
        for number in range(1, ROUNDS + 1):
            yield Run("", None, side, number, side), generator.uniform(0.997, 1.003)


@pytest.fixture
def saved(tmp_path):
    """Makes a recording of saved files. Each side is a function from the noise to a file's text, or to several."""

    def make(old, new):
        files = {"old": {}, "new": {}}
        for run, noise in rounds():
            texts = (old if run.variant == "old" else new)(noise)
            for place, text in enumerate([texts] if isinstance(texts, str) else texts):
                path = tmp_path / f"{run.variant}-{run.round}-{place}"
                path.write_text(text)
                files[run.variant][path] = ""
        sides = [read_saved(side, paths, 0) for side, paths in files.items()]
        return recorded([run for side in sides for run in side.runs], [side.facts for side in sides])

    return make


def verdicts(recording, metric="time_ns"):
    results = analyse(recording).results
    assert [result.verdict for result in compare(recording)] == [result.verdict for result in results]
    return {str(result.case): result.verdict for result in results if result.metric == metric}


def lookups(*times):
    return lambda noise: google_json(*(google_entry("a", ns * noise, family) for family, ns in enumerate(times)))


def test_namesakes_are_judged_one_by_one(saved):
    assert verdicts(saved(lookups(100, 9000), lookups(200, 9000))) == {"a": "worse", "a #2": "same"}


def test_namesakes_get_no_verdict_where_one_is_gone(saved):
    report = analyse(saved(lookups(9000, 100), lookups(100)))
    first, second = (result for result in report.results if result.metric == "time_ns")
    assert (first.verdict, first.change_pct, second.verdict) == ("inconclusive", None, "missing")
    assert "which is which" in " ".join(story.undecided(report))


def test_a_namesake_that_fails_keeps_its_place(saved):
    def new(noise):
        return google_json(google_entry("a", 0, error_occurred=True), google_entry("a", 200 * noise, family=1))

    assert verdicts(saved(lookups(9000, 100), new)) == {"a": "failed", "a #2": "worse"}


def test_labels_tell_namesakes_apart_in_any_order(saved):
    def with_labels(**times):
        return lambda noise: google_json(
            *(google_entry("a", ns * noise, family, label=label) for family, (label, ns) in enumerate(times.items()))
        )

    old = with_labels(map=900, vector=100)
    assert verdicts(saved(old, with_labels(vector=200, map=900))) == {
        "a (bench, map)": "same",
        "a (bench, vector)": "worse",
    }
    assert verdicts(saved(old, with_labels(vector=200))) == {"a (bench, map)": "missing", "a (bench, vector)": "worse"}


@pytest.mark.parametrize("gather", ["".join, list], ids=["one file", "a file each"])
def test_a_program_is_named_on_both_sides_if_one_needs_that(saved, gather):
    def programs(**times):
        return lambda noise: gather(google_json(google_entry("a", ns * noise), program=p) for p, ns in times.items())

    assert verdicts(saved(programs(x=900, y=100), programs(y=200))) == {"a (x)": "missing", "a (y)": "worse"}
    assert verdicts(saved(programs(before=100), programs(after=200))) == {"a": "worse"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"A": 900, "A-4": 100}, {"A-4": 200}, {"A": "missing", "A-4": "worse"}),
        ({"A/x-256": 100, "A/x-512": 900}, {"A/x-256": 200}, {"A/x-256": "worse", "A/x-512": "missing"}),
        ({"A/x-8": 100, "A/x-8-8": 900}, {"A/x-8": 200, "A/x-8-8": 900}, {"A/x": "worse", "A/x-8": "same"}),
        ({"A": 100, "B/x-256": 900}, {"A-8": 200, "B/x-256-8": 900}, {"A": "worse", "B/x-256": "same"}),
    ],
)
def test_gos_ending_is_kept_or_dropped_on_both_sides(saved, old, new, expected):
    def side(times):
        return lambda noise: go_text({f"Benchmark{name}": ns * noise for name, ns in times.items()})

    found = verdicts(saved(side(old), side(new)))
    assert {name.removeprefix("shop.Benchmark"): verdict for name, verdict in found.items()} == expected


def test_every_format_in_a_file_is_read(saved):
    def log(us):
        return lambda noise: nccl_text(2, 9 * noise, places=["in-place"]) + hipblaslt_text(us * noise)

    assert sorted(verdicts(saved(log(100), log(200)), "time_us").values()) == ["same", "worse"]


def test_rocshmem_tables_keep_their_types_and_places():
    def table(us, data_type=""):
        header = "# Size (B)  # of timed Msgs  Latency (us)  Bandwidth (GB/s)  Msg Rate (Msg/s)"
        return f"{header}{f'   Type: {data_type}' * bool(data_type)}\n8  10  {us:.2f}  2.00  9.00\n"

    runs = []
    for like, noise in rounds():
        old = {"add": table(900 * noise, "int") + table(100 * noise, "long"), "put": table(900) + table(100 * noise)}
        texts = old if like.variant == "old" else {"add": table(200 * noise, "long"), "put": table(100 * noise)}
        logs = rocshmem_round.Logs({key: parse_log(text) for key, text in texts.items()}, {}, [])
        runs += rocshmem_round.as_runs(logs, like, logs.split)
    assert verdicts(recorded(runs), "latency_us") == {
        "add_int": "missing",
        "add_long": "worse",
        "put": "inconclusive",
        "put_block2": "missing",
    }


@pytest.mark.parametrize(
    ("new", "verdict", "value"), [("1.800 µs", "worse", 1800), ("1.800 MB", "inconclusive", 1.8)], ids=["time", "other"]
)
def test_a_metric_without_a_unit_is_compared_in_the_baselines(new, verdict, value):
    pattern, runs = patterns.Pattern(own_metric("n"), r"(?P<value>[\d.]+)"), []
    for like, _ in rounds():
        results = patterns.read([pattern], "900.0 ns" if like.variant == "old" else new)
        runs += as_runs(results, replace(like, metrics=(pattern.metric,)), lambda case: Case("parse"))
    (cell,) = analyse(recorded(runs)).results
    assert (cell.verdict, cell.baseline, cell.value) == (verdict, 900, pytest.approx(value))
    assert ("in ns and in MB" in cell.note) == (verdict == "inconclusive")


@pytest.mark.parametrize(
    ("name", "old", "new", "expected", "answer"),
    [
        ("a", (1000, 1000), (1000, 20), ["same", "inconclusive", "same", "inconclusive"], "no change"),
        ("a", (1000, 1000), (2000, 20), ["worse", "inconclusive", "worse", "inconclusive"], "1 test slower"),
        ("a", (1000, 20), (1000, 1000), ["same", "inconclusive", "same", "inconclusive"], "1 test undecided"),
        ("a", (1000, 20), (500, 500), ["better", "inconclusive", "better", "inconclusive"], "1 test faster"),
        ("a", (1000, 1000), (500, 500), ["better"] * 4, "1 test faster"),
        ("a/process_time", (1000, 1000), (1000, 500), ["same", "better", "same", "better"], "1 test faster"),
    ],
)
def test_work_that_moves_between_threads_is_no_gain_and_no_loss(name, old, new, expected, answer):
    runs = []
    for like, noise in rounds():
        real, cpu = (ns * noise for ns in (old if like.variant == "old" else new))
        text = google_json(google_entry(name, real, cpu_time=cpu, items_per_second=1e9 / cpu, own_rate=1e9 / cpu))
        results = FORMATS["google-benchmark"].read(text, "")
        metrics = {**results.metrics, "own_rate": own_metric("own_rate", lower_is_better=False)}
        runs += as_runs(results, replace(like, metrics=tuple(metrics.values())))
    report = analyse(recorded(runs))
    assert [result.verdict for result in report.results] == expected
    assert story.headline(report).startswith(f"new: {answer}")
    assert ("MeasureProcessCPUTime" in " ".join(report.warnings)) == ("inconclusive" in expected)


def google(**context):
    return lambda noise: google_json(google_entry("a", 100 * noise), **context)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (google(), google(num_cpus=64), "on other hardware (CPUs: 8 -> 64)"),
        (google(), google(mhz_per_cpu=2000), "on other hardware (CPU clock: 3.0 GHz -> 2.0 GHz)"),
        (google(), google(library_build_type="debug"), "another build type (library build type: release -> debug)"),
        (google(build_type="Release"), google(build_type="Debug"), "Release -> Debug"),
        (lambda _: go_text({"BenchmarkA-8": 1}), lambda _: go_text({"BenchmarkA-8": 1}, cpu="EPYC"), "Xeon -> EPYC"),
        (lambda _: go_text({"BenchmarkA-8": 1}), lambda _: go_text({"BenchmarkA-2": 1}), "GOMAXPROCS: 8 -> 2"),
        (lambda _: nccl_text(2, 1), lambda _: nccl_text(2, 1, gpu="A100"), "GPU: H100 -> A100"),
        (lambda _: hipblaslt_text(1), lambda _: hipblaslt_text(1).replace("MI300X", "MI325X"), "MI325X gfx942)"),
        (
            lambda _: pytest_json({"t.py::a": 1}, cpu={"brand_raw": "Xeon"}),
            lambda _: pytest_json({"t.py::a": 1}, cpu={"brand_raw": "EPYC"}),
            "CPU: Xeon -> EPYC",
        ),
    ],
)
def test_the_first_line_names_other_hardware_and_build_types(saved, old, new, said):
    (answer,) = story.answers(analyse(saved(old, new)))
    assert said in answer.sentence.split("; ")[0] and answer.tone == "warning"


def test_another_host_name_or_a_wandering_clock_is_no_other_hardware(saved):
    def new(noise):
        return google(host_name="runner-2", mhz_per_cpu=2000 if noise < 1 else 2600)(noise)

    report = analyse(saved(google(host_name="runner-1"), new))
    assert story.headline(report).startswith("new: no change") and "runner-2" in " ".join(report.warnings)


def test_what_tells_twins_apart_is_stored_without_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")
    run = Run("t/a", None, "old", 1, "s", job=Case("t"), full_case=Case("t/a (hunter2hunter2)", 8))
    run = replace(run, units={"n": "hunter2hunter2"}, namesakes={"n": 2}, is_timed_by_main_thread=True)
    made = recorded([run], [[Fact("hardware", "GPU", "hunter2hunter2")], []])
    recordings.save(tmp_path, recordings.without_secrets(made))
    loaded = recordings.load(tmp_path)
    assert loaded.runs == (replace(run, full_case=Case("t/a (***)", 8), units={"n": "***"}),)
    assert loaded.experiment.variants[0].facts == (Fact("hardware", "GPU", "***"),)


def filled(value, noise):
    """The value, with each {random} replaced by digits that are others in every round."""
    return json.loads(json.dumps(value).replace("{random}", str(int(noise * 1e12))))


def judged(recording, metric="time_ns"):
    """The verdict and the note of the first cell."""
    cell = next(result for result in analyse(recording).results if result.metric == metric)
    return cell.verdict, cell.note


@pytest.mark.parametrize(
    ("old", "new", "is_twin"),
    [
        ("vector", "map", False),
        ("vector of 8", "map of 8", False),
        ("avx2", "avx512", False),
        ("900 KB used", "1.2 MB used", True),
        ("sum=ab12cd34, 1 miss", "sum=77aa0f00, 2 misses", True),
        ("sum={random}", "sum={random}", True),
        ("", "map", True),
    ],
)
def test_another_label_is_another_job_unless_it_prints_a_result(saved, old, new, is_twin):
    def side(label, ns):
        return lambda noise: google_json(google_entry("a", ns * noise, label=filled(label, noise)))

    verdict, note = judged(saved(side(old, 100), side(new, 10)))
    assert (verdict, "its label" in note) == ("better" if is_twin else "inconclusive", not is_twin)


def programs(held, factor=1, gather="".join):
    """A side whose programs, by path, hold these benchmarks with these times."""

    def texts(noise):
        for path, times in filled(held, noise).items():
            entries = (google_entry(name, ns * factor * noise, n) for n, (name, ns) in enumerate(times.items()))
            yield google_json(*entries, program=path)

    return lambda noise: gather(texts(noise))


@pytest.mark.parametrize(
    ("old", "new", "is_twin"),
    [
        ({"parse": "a", "x": "x"}, {"write": "a", "x": "x"}, False),
        ({"parse": "abc"}, {"write": "ayz"}, False),
        ({"o/parse/b": "a", "o/write/b": "x"}, {"n/parse/b": "y", "n/write/b": "ax"}, False),
        ({"/old/parse": "a", "/old/x": "x"}, {"/new/parse": "a", "/new/x": "x"}, True),
        ({"parse_old": "ab", "x_old": "x"}, {"parse_new": "abc", "x_new": "x"}, True),
        ({"/tmp/{random}/b": "a"}, {"/tmp/{random}/b": "a"}, True),
    ],
)
def test_another_program_is_another_job_unless_it_is_the_sides_own_build(saved, old, new, is_twin):
    old, new = ({path: dict.fromkeys(names, 100) for path, names in side.items()} for side in (old, new))
    found = verdicts(saved(programs(old), programs(new, 0.1)))
    assert found["a"] == ("better" if is_twin else "inconclusive")


@pytest.mark.parametrize("gather", ["".join, list], ids=["one file", "a file each"])
@pytest.mark.parametrize("folders", [("", ""), ("/old/", "/new/"), ("/{random}/", "/{random}/")])
def test_programs_with_one_file_name_are_kept_apart(saved, gather, folders):
    def side(folder, **times):
        return programs({f"{folder}{name}/bench": {"a": ns} for name, ns in times.items()}, gather=gather)

    old = side(folders[0], parse=100, write=1000)
    both = verdicts(saved(old, side(folders[1], write=1000, parse=200)))
    assert both == {"a (parse/bench)": "worse", "a (write/bench)": "same"}
    alone = verdicts(saved(old, side(folders[1], parse=200)))
    assert alone == {"a (parse/bench)": "worse", "a (write/bench)": "missing"}


@pytest.mark.parametrize("gather", ["".join, list], ids=["one file", "a file each"])
@pytest.mark.parametrize(
    ("marked", "name"),
    [
        (lambda job, text: f"impl: {job}\n{text}", "shop.BenchmarkA (impl={})"),
        (lambda job, text: labelled(f"{job}\t", text), "shop.BenchmarkA ({})"),
    ],
    ids=["setting", "label"],
)
def test_jobs_keep_their_names_when_a_neighbour_is_lost(saved, gather, marked, name):
    def side(**times):
        return lambda noise: gather(marked(job, go_text({"BenchmarkA": ns * noise})) for job, ns in times.items())

    found = verdicts(saved(side(x=900, y=100), side(y=200)))
    assert found == {name.format("x"): "missing", name.format("y"): "worse"}


@pytest.mark.parametrize(
    "mark",
    [
        lambda side, noise, text: f"commit: {side}\nbuild-id: {noise}\n{text}",
        lambda side, noise, text: labelled(f"{side}\t", text),
        lambda side, noise, text: labelled(f"run {int(noise * 1e12)}\t", text),
        lambda side, noise, text: labelled(f"{side}_a_1 | ", text) + labelled(f"{side}_b_1 | ", text),
    ],
    ids=["settings", "label", "label of a round", "labels of a side"],
)
def test_what_only_describes_a_side_or_a_round_is_no_other_job(saved, mark):
    def side(name, ns):
        return lambda noise: mark(name, noise, go_text({"BenchmarkA": ns * noise}))

    assert set(verdicts(saved(side("old", 100), side("new", 200))).values()) == {"worse"}


def test_numbered_settings_that_have_shifted_get_no_verdict(saved):
    def side(*sizes):
        return lambda noise: "".join(f"size: {size}\n" + go_text({"BenchmarkA": size * noise}) for size in sizes)

    assert set(verdicts(saved(side(100, 1000), side(10, 100))).values()) == {"inconclusive"}


@pytest.mark.parametrize(
    ("names", "endings", "is_twin"),
    [
        (["S/size"], ("-1000", "-10"), False),
        (["S/size", "T/size"], ("-64", "-8"), False),
        (["S/rows", "S/columns"], ("-4096", "-1024"), False),
        (["S/size"], ("-8", "-8"), True),
        (["S/size", "T"], ("-8", "-2"), True),
        (["S/json", "S/gob"], ("-8", "-2"), True),
        (["S/size-64"], ("-8", "-2"), True),
    ],
)
def test_an_ending_that_may_be_a_size_is_not_taken_for_gomaxprocs(saved, names, endings, is_twin):
    def side(ending, ns):
        return lambda noise: go_text({f"Benchmark{name}{ending}": ns * noise for name in names})

    recording = saved(side(endings[0], 100), side(endings[1], 10))
    assert set(verdicts(recording).values()) == {"better" if is_twin else "inconclusive"}
    assert is_twin or "hardware" not in story.headline(analyse(recording))


@pytest.mark.parametrize(
    ("old", "new", "is_twin"),
    [
        ({"data": {"n": 1000}}, {"data": {"n": 100}}, False),
        ({"data": ["{random}"] * 90}, {"data": ["{random}"] * 9}, False),
        ({"data": "x" * 200 + "a"}, {"data": "x" * 200 + "b"}, False),
        ({"data": "/ci/data/large.csv"}, {"data": "/ci/data/small.csv"}, False),
        ({"timer": "perf_counter"}, {"timer": "process_time"}, False),
        ({"timer": "perf_counter"}, {"timer": "time"}, True),
        ({"data": "UNSERIALIZABLE[<A object at 0x7f01>]"}, {"data": "UNSERIALIZABLE[<A object at 0x7f99>]"}, True),
        ({"data": "PosixPath('/ci/old/in.csv')"}, {"data": "PosixPath('/home/new/in.csv')"}, True),
        ({"data": "UNSERIALIZABLE[{'a', 'b'}]"}, {"data": "UNSERIALIZABLE[{'b', 'a'}]"}, True),
        ({"data": ["{random}"]}, {"data": ["{random}"]}, True),
    ],
)
def test_other_parameters_or_another_timer_are_another_job(saved, old, new, is_twin):
    def side(given, seconds):
        def text(noise):
            key = "options" if "timer" in given else "params"
            entry = {"fullname": "t.py::a[data0]", "stats": {"median": seconds * noise}, key: filled(given, noise)}
            return json.dumps({"machine_info": {}, "benchmarks": [entry]})

        return text

    verdict, note = judged(saved(side(old, 1), side(new, 0.1)), "time_s")
    assert (verdict, "its parameter" in note) == ("better" if is_twin else "inconclusive", not is_twin)


@pytest.mark.parametrize("unit", ["", "ns"])
@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("900.0 ± 3.0 ns", "1.800 ± 0.010 us", "worse"),
        ("900.0 jiffies", "1.800 shakes", "inconclusive"),
        ("900.0 ns", "1.800 Mikrosekunden", "inconclusive"),
        ("900.0 (median) ns", "1.800 (median) us", "inconclusive"),
        ("time_ns: 900.0", "time_us: 1.800", "inconclusive"),
        ("900.0 jiffies", "1800.0 jiffies", "worse"),
        ("900.0 after 5 ms", "1800.0 after 2 seconds", "worse"),
        ("900.0", "1800.0 (cached)", "worse"),
    ],
)
def test_a_unit_that_is_not_understood_must_be_the_same_on_both_sides(unit, old, new, verdict):
    pattern, runs = patterns.Pattern(own_metric("n", unit), r"^\D*(?P<value>[\d.]+)"), []
    for like, _ in rounds():
        results = patterns.read([pattern], old if like.variant == "old" else new)
        runs += as_runs(results, replace(like, metrics=(pattern.metric,)), lambda case: Case("parse"))
    assert judged(recorded(runs), "n")[0] == verdict


def test_traits_are_stored_without_secrets(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")

    def side(noise):
        return "".join(f"key: {key}\n{go_text({'BenchmarkA': noise})}" for key in ("hunter2hunter2", "none"))

    made = saved(side, side)
    recordings.save(tmp_path / "store", made)
    assert recordings.load(tmp_path / "store").runs == made.runs and "hunter2" not in repr(made.runs)
