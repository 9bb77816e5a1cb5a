"""What a report shows agrees with itself, can be pasted, and can be posted."""

import shlex
from dataclasses import replace

import pytest

from pipeline.analysis.verdicts.outputs import _short_diff
from pipeline.model.gate import Threshold
from pipeline.reports.assemble import load_output_folder, make_report
from plots.exports import summary
from plots.exports.local_paths import without_local_paths
from plots.html.report_provenance import provenance
from plots.wording import amounts, story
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
