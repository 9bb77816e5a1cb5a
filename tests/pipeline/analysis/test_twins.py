"""Each number is set against its true twin on the other side, or gets no verdict."""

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
from tests.support.harness_output import go_text, google_entry, google_json, hipblaslt_text, nccl_text, pytest_json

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
    def labelled(**times):
        return lambda noise: google_json(
            *(google_entry("a", ns * noise, family, label=label) for family, (label, ns) in enumerate(times.items()))
        )

    old = labelled(map=900, vector=100)
    assert verdicts(saved(old, labelled(vector=200, map=900))) == {
        "a (bench, map)": "same",
        "a (bench, vector)": "worse",
    }
    assert verdicts(saved(old, labelled(vector=200))) == {"a (bench, map)": "missing", "a (bench, vector)": "worse"}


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
        ("a", (1000, 1000), (2000, 20), ["worse", "inconclusive", "worse", "inconclusive"], "1 case slower"),
        ("a", (1000, 20), (1000, 1000), ["same", "inconclusive", "same", "inconclusive"], "1 case undecided"),
        ("a", (1000, 20), (500, 500), ["better", "inconclusive", "better", "inconclusive"], "1 case faster"),
        ("a", (1000, 1000), (500, 500), ["better"] * 4, "1 case faster"),
        ("a/process_time", (1000, 1000), (1000, 500), ["same", "better", "same", "better"], "1 case faster"),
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
