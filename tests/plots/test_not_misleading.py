"""What a report shows agrees with itself, can be pasted, and can be posted."""

import shlex
from dataclasses import replace

import pytest

from pipeline.analysis.verdicts.outputs import _short_diff
from pipeline.analysis.verdicts.stopping import rounds_needed
from pipeline.model.gate import Threshold
from pipeline.model.kernels import KernelChange, KernelReport
from pipeline.model.runs import Run
from pipeline.reports.assemble import load_output_folder, make_report
from plots.exports import summary
from plots.exports.local_paths import without_local_paths
from plots.html.report_provenance import provenance
from plots.wording import amounts, kernel_words, story, words
from tests.support.program import CONFIG, perf_compare, sleeper
from tests.support.synthetic import noisy, recording

LONG = "x" * 300
STEADY = {"baseline": noisy(1, 10, 0.004), "pr": noisy(1, 10, 0.004, seed=1)}


@pytest.mark.parametrize(
    ("old", "new", "removed", "added"),
    [
        (f"{LONG}1", f"{LONG}2", f"…{LONG[:50]}1", f"…{LONG[:50]}2"),
        (f"1{LONG}", f"2{LONG}", f"1{LONG[:199]}…", f"2{LONG[:199]}…"),
        ("a b", "a\tb", "'a b'", r"'a\tb'"),
        ("done", "done ", "'done'", "'done '"),
        ("caf\xe9", "cafe\u0301", r"'caf\xe9'", r"'cafe\u0301'"),
        ("caf\xe9 1", "caf\xe9 2", "caf\xe9 1", "caf\xe9 2"),
    ],
)
def test_a_diff_shows_where_two_lines_differ(old, new, removed, added):
    texts = (f"first\n{line}\nlast\n".encode() for line in (old, new))
    assert _short_diff(*texts, "old", "new").splitlines()[3:] == [" first", f"-{removed}", f"+{added}", " last"]


def test_a_rows_values_agree_with_its_change():
    [result] = (cell for cell in make_report(recording({"t": STEADY})).results if cell.metric == "wall_s")
    apart = replace(result, baseline=0.922, value=1.27, estimate_pct=20.4)
    assert amounts.before_and_after(apart) == "922 ms → ≈1.11 s"
    assert amounts.before_and_after(replace(apart, value=1.11)) == "922 ms → 1.11 s"


def test_the_command_for_redrawing_keeps_the_verdicts_and_the_gate(repo):
    config = CONFIG + '\n[gate]\nfail_on = ["worse", "output"]\nthreshold = { wall_s = 90 }\nmetrics = ["wall_s"]\n'
    repo.branch_from({"perf-compare.toml": config, "tool.py": sleeper(0.3)}, {"tool.py": sleeper(0.36)})
    done = repo.quick(iterations=5)
    stored = load_output_folder(repo.outdir)
    assert stored.experiment.plan.thresholds == (Threshold("", "wall_s", 90),)
    command = provenance(make_report(stored, ("worse", "output")))["redraw"]
    assert command == "perf-compare report . --fail-on worse,output"
    again = perf_compare(*shlex.split(command)[1:], "--formats", "json", cwd=repo.outdir, outdir=repo.outdir)
    assert again.report["results"] == done.report["results"]
    for finished in (done, again):
        assert "The gate passes. It would trip if something is worse, or if the output differs." in finished.stdout


def test_an_interrupted_run_has_not_passed_the_gate():
    made = recording({"t": STEADY})
    reports = (
        make_report(replace(made, experiment=replace(made.experiment, finished=is_finished)), ["worse"])
        for is_finished in (True, False)
    )
    assert [story.gate_line(report)[:15] for report in reports] == ["The gate passes", ""]


def test_the_summary_names_no_local_folder(tmp_path):
    made = recording({"t": STEADY})
    command = ("perf-compare", "--workdir", "/scratch/ada_/work", "--outdir=/scratch/ada_/out")
    report = make_report(replace(made, experiment=replace(made.experiment, command=command)))
    warnings = ("See /scratch/ada_/work/build.log, /scratch/ada_/out and /home/ada/.cache/x, but not /usr/bin/cc.",)
    summary.write(replace(report, warnings=warnings), tmp_path)
    assert "See …/work/build.log, …/out and …/.cache/x, but not /usr/bin/cc." in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize("text", ["GET /api/home/ada", "/scratch/workers", "src/root/a.py", "/rooted"])
def test_other_text_with_slashes_stays(text):
    assert without_local_paths(text, ["/scratch/work"]) == text


def test_an_untracked_configuration_is_no_uncommitted_change(repo):
    repo.branch_from({"tool.py": ""}, {"tool.py": "pass"})
    head = repo.git("rev-parse", "HEAD")
    assert perf_compare("init", cwd=repo.path).status == 0
    with (repo.path / "perf-compare.toml").open("a") as file:
        file.write('[tests.mine]\ncommand = ["true"]\n')
    done = repo.quick()
    assert done.report["variants"][1]["commit"] == head and "uncommitted" not in done.stdout
    repo.write({"new.py": ""})
    assert f"{head[:9]} with uncommitted changes" in repo.run("--dry-run").stdout


@pytest.mark.parametrize(
    ("metric", "factor", "told"),
    [
        ("wall_s", 0.605, "39.5% faster"),
        ("wall_s", 1.2, "20.0% slower"),
        ("peak_rss_mb", 0.605, "39.5% less"),
        ("msg_bw_gbs", 0.605, "39.5% lower, worse"),
    ],
)
def test_a_change_has_a_sign_or_a_word_but_not_both(metric, factor, told):
    before = noisy(100, 10, 0.004)
    values = {"t": {"baseline": before, "pr": [value * factor for value in before]}}
    [row] = story.rows(make_report(recording(values, metric=metric)))
    assert story.change(row.lead) == told


def test_a_benchmark_that_both_versions_skip_is_not_said_to_be_in_one():
    skipped = [Run("gpu", None, side, 1, "s", status="missing", reason="it needs a GPU") for side in STEADY]
    report = make_report(recording({"t": STEADY, "new": {"pr": STEADY["pr"]}}, extra=skipped))
    assert "1 test in one version only, 1 run by neither version, 1 unchanged" in story.headline(report)
    assert "No verdict on pr: gpu (neither baseline nor pr ran it: it needs a GPU)" in story.undecided(report)


def test_a_branch_that_lost_all_its_kernels_is_said_to_have_none_compared():
    kernels = KernelReport({}, (KernelChange("pr", "gone", None, None),))
    assert kernel_words.tally(kernels, "pr") == "GPU kernels: 1 gone, so none could be compared"
    assert not replace(kernels, changes=(*kernels.changes, KernelChange("pr", "same", None, None))).has_none_in_common(
        "pr"
    )


def test_no_number_of_iterations_contradicts_the_advice():
    [cell] = make_report(recording({"t": STEADY})).results
    wall = replace(cell, verdict="inconclusive", runs_needed=200)
    assert rounds_needed([wall, replace(wall, metric="cpu_s", runs_needed=300)]) == 300
    assert words.verdict_text(replace(wall, is_only_shown=True)) == "inconclusive"
    results = (wall, replace(wall, test="near", runs_needed=20))
    report = replace(make_report(recording({"t": STEADY})), results=results, rounds_needed=rounds_needed(results))
    assert story.settling(report).startswith(
        "1 test may stay undecided, since a change so near the threshold can take up to 200 iterations."
    )
