"""`perf-compare compare`, on logs, output folders and samples."""

import csv
import glob
import math
import os
import random
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts.aggregate import aggregate
from pipeline.analysis.verdicts.curves import slower_middles
from pipeline.commands import cli
from pipeline.commands.compare.flags import compare_options
from pipeline.commands.compare.run import gather
from pipeline.model.runs import Curve, Host, Run
from pipeline.store import recordings
from plots.exports import tables
from tests.support import synthetic
from tests.support.program import SHARED, needs_shared, perf_compare
from tests.support.rocshmem_logs import SIZES, table, write_build
from variants.system.errors import UsageError

GET, PUT = "get_pe2w1z64", "put_pe2w1z64"


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """Globs for a baseline, and for a build whose get is half as fast."""
    monkeypatch.chdir(tmp_path)
    return write_build(tmp_path / "old", 2), write_build(tmp_path / "new", 2, factor=lambda test, _: 1 if test else 2)


def compared(*words):
    return analyse(gather(compare_options(cli.parse(["compare", *map(str, words)])))[0])


def verdicts(report, test):
    return {result.verdict for result in report.results_of[test]}


def numbers(report):
    return [(r.test, r.size, r.metric, r.baseline, r.value, r.interval_pct, r.verdict) for r in report.results]


@needs_shared
def test_the_numbers_and_the_tables_are_rocshmems(tmp_path):
    subprocess.run([sys.executable, SHARED / "tools/make_rocshmem_logs.py", tmp_path], check=True)
    flags = ["--baseline", "build-baseline/logs-*", "--variants", "slow:build-slow/logs-*", "same:build-same/logs-*"]
    assert perf_compare("compare", *flags, "--formats", "txt,csv", cwd=tmp_path).status == 0
    out, expected = tmp_path / "plots", SHARED / "data/rocshmem"
    for name in ("heatmap_summary.txt", f"per_test/{GET}.txt"):
        assert (out / name).read_text().startswith((expected / f"expected_{name.split('/')[-1]}").read_text())
    assert (out / "heatmap_data.csv").read_bytes() == (expected / "expected_heatmap_data.csv").read_bytes()


def test_rocshmems_command_line_gives_its_files_and_can_be_redrawn(logs, tmp_path):
    flags = ["--baseline", logs[0], "--baseline-label", "develop", "--variants", f"new:{logs[1]}", "--outdir", "out"]
    done = perf_compare("compare", *flags, "--fail-on-regression", cwd=tmp_path, outdir=tmp_path / "out")
    assert done.status == 1, done.stderr
    assert [variant["name"] for variant in done.report["variants"]] == ["develop", "new"]
    assert done.cell(GET, "latency_us")["change_pct"] == pytest.approx(100, abs=8)
    assert done.cell(GET, "bw_auc")["change_pct"] == pytest.approx(-50, abs=3)
    assert done.cell(PUT, "peak_bw_gbs")["verdict"] in ("same", "inconclusive")
    for name in ("heatmap_summary.png", "heatmap_data.csv", f"per_test/{GET}_latency.png", f"per_test/{PUT}.txt"):
        assert (tmp_path / "out" / name).stat().st_size
    again = perf_compare("report", "out", "--outdir", "b", "--formats", "json", cwd=tmp_path, outdir=tmp_path / "b")
    assert again.report["results"] == done.report["results"]


def test_a_glob_means_the_same_quoted_or_expanded(logs, tmp_path):
    (tmp_path / "new/logs-heatmap-latest").symlink_to("logs-heatmap-1")
    (tmp_path / "new/logs-heatmap-1.tar").touch()
    old, new = (sorted(glob.glob(pattern)) for pattern in logs)
    quoted = compared("--baseline", logs[0], "--variants", f"new:{logs[1]}")
    assert {result.runs for result in quoted.results} == {10}
    for words in (["new:", *new], [f"new:{new[0]}", *new[1:]], [f"new:{path}" for path in new], ["new:n*/*/*.log"]):
        assert numbers(compared("--baseline", *old, "--variants", *words)) == numbers(quoted)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["new:nowhere/logs-*"], "nothing matches 'nowhere/logs-*'"),
        (["new/logs-*"], "NAME:GLOB"),
        (["new:"], "names no folder"),
        (["new:new"], "new/logs-heatmap-*'?"),
        (["a:new/logs-*", "a:old/logs-*"], "Two variants are named 'a'"),
        (["baseline:new/logs-*"], "Two variants"),
        ([":new/logs-*"], "cannot be the name of a version"),
        (["new:new/logs-*#x"], "no output folder"),
    ],
)
def test_a_wrong_variant_is_refused_with_its_cause(logs, words, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        compared("--baseline", logs[0], "--variants", *words)


def test_one_build_has_values_and_no_comparison(logs):
    report = compared("--baseline", logs[0])
    assert not report.compared
    assert report.results_of[GET][0].value == pytest.approx(0.85, abs=0.03)


def test_empty_and_crashed_logs_are_named_and_the_rest_count(logs, tmp_path):
    (tmp_path / "new/logs-heatmap-3/init_n2_w1_z1.log").write_text("### Creating Test: Init ###\n")
    with next(tmp_path.glob("new/logs-heatmap-4/put*")).open("a") as stream:
        stream.write("mpirun noticed that process rank 1 exited on signal 11\n")
    report = compared("--baseline", logs[0], "--variants", f"new:{logs[1]}")
    assert "init_n2_w1_z1.log" in "".join(report.warnings)
    assert (verdicts(report, GET), verdicts(report, PUT)) == ({"worse"}, {"failed"})
    assert "signal 11" in report.failures[0].stderr and "logs-heatmap-4" in report.failures[0].reason


def test_other_logs_among_the_drivers_are_named_and_are_no_tests(logs, tmp_path):
    for name in ("new/logs-heatmap-1.log", "new/logs-heatmap-2/build.log"):
        (tmp_path / name).write_text(table([(8, 1)]) + "Segmentation fault\n")
    report = compared("--baseline", logs[0], "--variants", f"new:{logs[1]}")
    assert list(report.results_of) == [GET, PUT] and "build.log, logs-heatmap-1.log" in "".join(report.warnings)
    assert "(10 iterations)" in report.experiment.variants[1].origin
    (tmp_path / "free").mkdir()
    (tmp_path / "free/get_nbi_th.log").write_text(table([(8, 1)]))
    assert list(compared("--baseline", "free").results_of) == ["get_nbi_th"]


@pytest.mark.parametrize("suffix", [".dat", ".out", ".LOG", ".csv", ""])
def test_named_logs_are_read_whatever_their_suffix(logs, tmp_path, suffix):
    expected = numbers(compared("--baseline", logs[0], "--variants", f"new:{logs[1]}"))
    for log in list(tmp_path.glob("new/*/*.log")):
        log.rename(log.with_suffix(suffix))
    assert numbers(compared("--baseline", logs[0], "--variants", f"new:{logs[1]}/*")) == expected


def test_a_named_file_is_a_failed_test_or_no_log_by_its_content(tmp_path):
    (tmp_path / "put_n2_w1_z1.out").write_text(table([(8, 1)]))
    (tmp_path / "get_n2_w1_z1.out").write_text("error = 1\n")
    (tmp_path / "amo_n2_w1_z1.bin").write_bytes(b"\x7fELF\0\0\nSegmentation fault\n")
    (tmp_path / "notes.txt").write_text("Recorded on Monday.\n")
    report = compared("--baseline", tmp_path / "*", "--outdir", tmp_path / "out")
    assert ["get_n2_w1_z1.out" in failure.reason for failure in report.failures] == [True]
    assert report.results_of["put_pe2w1z1"][0].value == 1
    assert "as plain text: amo_n2_w1_z1.bin, notes.txt." in "".join(report.warnings)
    with pytest.raises(UsageError, match="there are no logs in"):
        compared("--baseline", tmp_path / "notes.txt", "--outdir", tmp_path / "out")


def test_names_that_are_not_utf8_and_absurd_numbers_can_be_stored(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    (folder / os.fsdecode(b"p\xe9_n2_w1_z1.log")).write_text(table([(8, 1)]) + "16 16 10 1e308 1.00 1.00\n")
    (folder / "g_n2_w1_z1.log").write_text("error = 1\n")
    recording, _ = gather(
        compare_options(cli.parse(["compare", "--baseline", str(folder), "--outdir", str(tmp_path / "out")]))
    )
    recordings.save(tmp_path / "out", recording)
    runs = recordings.load(tmp_path / "out").runs
    assert {run.test: run.curve and run.curve.sizes for run in runs} == {"g_pe2w1z1": None, "p?_pe2w1z1": (8,)}


def test_logs_of_two_days_in_the_same_folders_are_no_pairs(logs, tmp_path):
    for day in ("monday", "friday"):
        recordings.save(
            tmp_path / day / "runs", gather(compare_options(cli.parse(["compare", "--baseline", logs[0]])))[0]
        )
    assert {result.paired for result in compared("--baseline", "monday", "--variants", "new:friday").results} == {False}


@pytest.mark.parametrize("cut", [4, 10])
def test_logs_that_end_early_do_not_pass_for_slower_ones(logs, tmp_path, cut):
    for log in sorted(tmp_path.glob("new/*/put*"))[:cut]:
        log.write_text(log.read_text()[:1500])
    report = compared("--baseline", logs[0], "--variants", f"new:{logs[1]}")
    assert all(abs(result.change_pct) < 5 and result.verdict != "worse" for result in report.results_of[PUT])
    assert "cut off" in "".join(report.warnings)
    assert ("different sizes of put" in "".join(report.warnings)) == (cut == 10)


def test_one_step_of_a_rounded_bandwidth_is_no_change(tmp_path):
    for (side, latency), number in product({"old": 0.49, "new": 0.5}.items(), range(20)):
        (tmp_path / f"{side}{number}").mkdir()
        (tmp_path / f"{side}{number}/amo_add_n2_w1_z1.log").write_text(table([(8, latency)]))
    report = compared("--baseline", tmp_path / "old*", "--variants", f"new:{tmp_path}/new*", "--outdir", tmp_path / "o")
    assert [(r.change_pct, r.verdict) for r in report.results[1:]] == [(-50, "inconclusive")] * 2


def test_another_layout_is_warned_of(tmp_path):
    older = "# Size (B)  # of timed Msgs  Latency (us)  Bandwidth (GB/s)  Msg Rate (Msg/s)\n8 10 1.00 0.01 9.00\n"
    for name, text in (("old", older), ("new", table([(8, 1)])), ("newer", table([(8, 1)], "int"))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "put_n2_w1_z1.log").write_text(text)
    for baseline, warned in (("old", True), ("newer", False)):
        report = compared("--baseline", tmp_path / baseline, "--variants", f"new:{tmp_path}/new", "--outdir", tmp_path)
        assert ("changed its meaning" in "".join(report.warnings)) == warned


def middle_findings(factor, tests, rounds, noise=0.02, seed=0):
    generator, runs = random.Random(seed), []
    for test, variant, number in np.ndindex(tests, 2, rounds):
        slow = generator.uniform(1.1, 1.7) if generator.random() < 0.1 else 1
        latency = [
            round((0.85 + size / 12_900) * slow * (factor(test, size) if variant else 1), 2)
            * math.exp(generator.gauss(0, noise))
            for size in SIZES
        ]
        curve = Curve(SIZES, {"msg_latency_us": tuple(latency)})
        runs.append(Run(f"t{test}", None, "ab"[variant], number + 1, "s", curve=curve))
    recording = replace(synthetic.recording({"t0": {"a": [1], "b": [1]}}), runs=tuple(runs))
    return [middle.warning for middle in slower_middles(recording, aggregate(recording))]


@pytest.mark.parametrize("rounds", [3, 10])
def test_a_slowdown_at_middle_sizes_is_pointed_out(rounds):
    (finding,) = middle_findings(lambda test, size: 1.4 if test == 7 and 256 <= size <= 2048 else 1, 20, rounds)
    assert finding.startswith("t7: b is slower at middle sizes") and "256 B to 2048 B" in finding


@pytest.mark.parametrize(("rounds", "noise"), [(3, 0.02), (3, 0.2), (5, 0.1), (10, 0.1)])
@pytest.mark.parametrize("everywhere", [1, 1.07, 1.5])
def test_noise_and_even_changes_are_no_slowdown_at_middle_sizes(rounds, noise, everywhere):
    assert middle_findings(lambda *_: everywhere, 100, rounds, noise) == []


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    """An output folder of timed tests and of a curve, and its report."""
    monkeypatch.chdir(tmp_path)
    curves = [
        Run("put", None, side, n, "s", curve=Curve((8, 2**30), {"msg_latency_us": (1.25, 1234.5 * factor + n)}))
        for side, factor in (("baseline", 1), ("pr", 2))
        for n in range(1, 7)
    ]
    times = {"baseline": synthetic.noisy(2, 6), "pr": synthetic.noisy(3, 6)}
    recording = synthetic.recording({("=sum, é", 1000): times, ("small", 0.5): times, "plain": times}, extra=curves)
    recordings.save(tmp_path / "earlier/runs", recording)
    tables.write(analyse(recording), tmp_path / "earlier")
    return recording


def test_an_output_folder_keeps_its_pairs_and_another_host_is_warned_of(earlier, tmp_path):
    same = compared("--baseline", "earlier", "--variants", "new:earlier")
    assert numbers(same) == numbers(analyse(earlier)) and all(result.paired for result in same.results)
    for host in "ab":
        runs = tuple(replace(run, session=host) for run in earlier.runs)
        experiment = replace(earlier.experiment, host=Host(host))
        recordings.save(tmp_path / host / "runs", replace(earlier, runs=runs, experiment=experiment))
    apart = compared("--baseline", "a#pr", "--variants", "new:b#baseline")
    assert verdicts(apart, "plain") == {"better"} and not any(result.paired for result in apart.results)
    assert "different hosts" in "".join(apart.warnings)
    assert {result.runs for result in compared("--baseline", "[ab]#pr").results} == {12}
    with pytest.raises(UsageError, match="holds baseline, pr, and no 'x'"):
        compared("--baseline", "earlier#x")
    with pytest.raises(UsageError, match="would replace"):
        compared("--baseline", "earlier", "--outdir", "earlier")


def test_a_run_that_two_sources_hold_counts_once(earlier, tmp_path):
    shutil.copytree(tmp_path / "earlier", tmp_path / "again")
    report = compared("--baseline", "earlier", "again", "--variants", "pr:earlier", "again/samples.csv")
    assert numbers(report) == numbers(analyse(earlier)) and {result.runs for result in report.results} == {6}


def test_pairs_stay_pairs_after_a_source_in_which_one_side_has_fewer_rounds(tmp_path):
    drifting = [1.2**number for number in range(10)]
    for name, values in (("a", {"baseline": [1] * 3, "pr": [1]}), ("b", {"baseline": drifting, "pr": drifting})):
        recording = synthetic.recording({name: values})
        runs = tuple(replace(run, session=name) for run in recording.runs)
        recordings.save(tmp_path / name / "runs", replace(recording, runs=runs))
    report = compared("--baseline", tmp_path / "?", "--variants", f"pr:{tmp_path}/?", "--outdir", tmp_path / "out")
    assert verdicts(report, "b") == {"same"}


def test_a_variant_is_never_compared_with_itself_unasked(earlier, tmp_path):
    with pytest.raises(UsageError, match="both old and new would be its pr"):
        compared("--baseline", "earlier", "--baseline-label", "old", "--variants", "new:earlier")
    header, *rows = (tmp_path / "earlier/samples.csv").read_text().splitlines(keepends=True)
    (tmp_path / "sorted.csv").write_text("".join([header, *reversed(rows)]))
    assert verdicts(compared("--baseline", "sorted.csv", "--variants", "new:sorted.csv"), "plain") == {"worse"}


def test_joined_samples_keep_every_run_when_they_are_redrawn(earlier, tmp_path):
    text = (tmp_path / "earlier/samples.csv").read_text()
    (tmp_path / "joined.csv").write_text(text + text.replace(",s\n", ",t\n"))
    recording, _ = gather(
        compare_options(cli.parse(["compare", "--baseline", "joined.csv", "--variants", "pr:joined.csv"]))
    )
    recordings.save(tmp_path / "stored", recording)
    assert {(result.runs, result.paired) for result in analyse(recordings.load(tmp_path / "stored")).results} == {
        (12, True)
    }


def test_samples_that_end_inside_a_row_are_refused(tmp_path):
    (tmp_path / "s.csv").write_text("test,size,variant,round,metric,value,outlier,sitting\na,,x,1,wall_s,12")
    with pytest.raises(UsageError, match="cut off in line 2"):
        compared("--baseline", tmp_path / "s.csv", "--outdir", tmp_path / "out")


@pytest.mark.parametrize(
    ("separator", "comma", "encoding"), [(",", False, "utf-8-sig"), (";", True, "cp1252"), ("\t", True, "utf-16")]
)
def test_samples_survive_a_spreadsheet(earlier, tmp_path, separator, comma, encoding):
    header, *rows = csv.reader((tmp_path / "earlier/samples.csv").read_text().splitlines())
    random.Random(0).shuffle(rows)
    for row, column in ((row, column) for row in rows for column in (1, 5) if row[column]):
        row[column] = f"{float(row[column]):,}".translate(str.maketrans(".,", ",.") if comma else {})
    with (tmp_path / "saved.csv").open("w", newline="", encoding=encoding) as stream:
        lines = [["Monday's run"], [], [title.title() for title in header], *rows, [""] * 8]
        csv.writer(stream, delimiter=separator).writerows(line[::-1] for line in lines)
    report = compared("--baseline", "saved.csv", "--variants", "pr:saved.csv")
    assert numbers(report) == numbers(analyse(earlier))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a;;x;1;wall_s;1,234", "line 2: '1,234' may have decimals or thousands"),
        ("a;;x;1;wall_s;01-Jan", "line 2: size '', round '1' and value '01-Jan'"),
        ("a;1e999;x;1;wall_s;1", "line 2: size '1e999'"),
        ("a;;x;1;wal_s;1", "Did you mean 'wall_s'"),
        ("a;;x;1;wall_s;1\na;;x;1;wall_s;2", "line 3: an earlier row"),
        ("a;;x;1;wall_s;1;5", "more cells than the header"),
        ("", "no values"),
    ],
)
def test_samples_that_cannot_be_trusted_are_refused(tmp_path, rows, message):
    (tmp_path / "s.csv").write_text(f"test;size;variant;round;metric;value\n{rows}\n")
    with pytest.raises(UsageError, match=re.escape(message)):
        compared("--baseline", tmp_path / "s.csv", "--outdir", tmp_path / "out")


def test_named_samples_are_read_whatever_their_suffix(earlier, tmp_path):
    shutil.copy(tmp_path / "earlier/samples.csv", tmp_path / "saved.txt")
    assert verdicts(compared("--baseline", "saved.txt", "--variants", "pr:saved.txt"), "plain") == {"worse"}


def test_another_table_is_no_samples_file(earlier, tmp_path):
    shutil.copy(tmp_path / "earlier/heatmap_data.csv", tmp_path)
    with pytest.raises(UsageError, match="no header"):
        compared("--baseline", "heatmap_data.csv")
