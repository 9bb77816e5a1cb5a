"""What trips the gate, and what a pass says about itself."""

from dataclasses import replace

import pytest

from pipeline.model.gate import CONDITIONS, Threshold
from pipeline.model.runs import Run
from pipeline.reports.assemble import make_report
from plots.wording import story
from tests.support.program import CONFIG, perf_compare, sleeper
from tests.support.synthetic import noisy, recording

# A gate on kernels is refused where there are none.
ON_RESULTS = tuple(name for name in CONDITIONS if name != "kernels")
SAME = {"baseline": noisy(1, 10, 0.004), "pr": noisy(1, 10, 0.004, seed=1)}
SLOWER = {"baseline": noisy(1, 10, 0.004), "pr": noisy(1.08, 10, 0.004, seed=1)}
WIDE = {"baseline": [10] * 5, "pr": [13.2, 13.5, 15, 16.5, 16.8]}
LOST = Run("gone", None, "pr", 1, "s", status="missing", reason="it has no bench.sh")


def planned(made, **changes):
    return replace(made, experiment=replace(made.experiment, plan=replace(made.experiment.plan, **changes)))


@pytest.mark.parametrize(
    ("values", "extra", "tripped", "phrase"),
    [
        ({"t": SAME}, [], (), "no change beyond 5% in 1 test"),
        ({"t": SLOWER, "u": SAME}, [], ("worse",), "1 test slower, 1 unchanged"),
        ({"t": {"baseline": [1, 1], "pr": [1, 1.01]}}, [], ("undecided",), "too few iterations to decide anything"),
        ({"t": {"baseline": [1, 1], "pr": [10, 10]}}, [], ("undecided",), "not proven: t is probably 10× slower"),
        ({"t": WIDE, **{f"u{n}": SAME for n in range(40)}}, [], ("undecided",), "t is probably 49% slower"),
        ({"gone": {"baseline": noisy(1, 5)}, "u": SAME}, [LOST], ("missing",), "1 test in one version only"),
        ({"u": SAME, "new": {"pr": noisy(1, 5)}}, [], (), "1 test in one version only"),
        ({"gone": {"baseline": noisy(1, 5)}, "new": {"pr": noisy(1, 5)}}, [], ("missing",), "nothing was compared"),
    ],
)
def test_each_condition_trips_on_its_own_case_and_the_first_line_says_so(values, extra, tripped, phrase):
    report = make_report(recording(values, extra=extra), ON_RESULTS)
    assert report.tripped == tripped and phrase in story.headline(report)


def test_a_tests_threshold_goes_before_a_metrics_and_holds_for_its_benchmarks():
    made = recording({"strict": SLOWER, "lax": SLOWER, "lax/inner": SLOWER, "laxer": SLOWER})
    thresholds = (Threshold("lax", "", 20), Threshold("", "wall_s", 3), Threshold("", "cpu_s", 50))
    results = make_report(planned(made, threshold_pct=30, thresholds=thresholds)).results
    verdicts = {result.test: (result.verdict, result.threshold_pct) for result in results}
    assert verdicts == {"strict": ("worse", 3), "lax": ("same", 20), "lax/inner": ("same", 20), "laxer": ("worse", 3)}


def test_a_metric_that_does_not_gate_is_shown_and_has_no_say():
    rounds = {
        name: [{"wall_s": 1 + n / 1000, "peak_rss_mb": mb} for n in range(6)]
        for name, mb in (("baseline", 50), ("pr", 150))
    }
    report = make_report(planned(recording({"t": rounds}), gating=("wall_s",)), ON_RESULTS)
    (row,) = story.rows(report)
    assert (report.tripped, story.change(row.lead)) == ((), "3.0× more")
    assert "no change beyond 5% in 1 test; 1 worse in a metric that does not gate" in story.headline(report)
    assert story.metric_label(row.lead, [row]) == "does not gate"


def test_a_gate_on_a_metric_that_no_test_gave_proves_nothing():
    report = make_report(planned(recording({"t": SLOWER}), gating=("time_ns",)), ON_RESULTS)
    assert report.tripped == ("missing",) and "nothing was compared" in story.headline(report)
    assert "names time_ns, which no test gave" in report.warnings[0]


def test_the_configuration_sets_the_gate_and_the_flag_replaces_it(repo):
    config = CONFIG + '\n[gate]\nfail_on = ["output"]\nthreshold = { wall_s = 40 }\n'
    repo.branch_from({"perf-compare.toml": config, "tool.py": "print(1)"}, {"tool.py": "print(2)"})
    done = repo.quick()
    assert (done.status, done.report["tripped"], done.cell()["threshold_pct"]) == (1, ["output"], 40)
    assert "output differs in 1 test" in done.stdout.splitlines()[0]
    assert repo.quick("--skip-build", "--skip-baseline", "--fail-on", "none").status == 0
    assert perf_compare("report", repo.outdir, "--formats", "json", "--fail-on", "undecided", cwd=repo.path).status == 1


@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        ('metrics = ["wall"]', "Did you mean 'wall_s'?"),
        ("threshold = { wall_s = 300 }", "'gate.threshold.wall_s' holds 300"),
        ('threshold = "3%"', "'gate.threshold' holds '3%'"),
        ('fail_on = ["slower"]', "'worse', 'undecided', 'output', 'missing', 'untested' or 'kernels'"),
        ("fails_on = []", "Did you mean 'fail_on'?"),
    ],
)
def test_a_gate_that_could_not_trip_as_meant_is_refused(repo, table, phrase):
    repo.branch_from({"perf-compare.toml": f"{CONFIG}\n[gate]\n{table}\n", "tool.py": ""})
    repo.quick().assert_refused(phrase)


def test_only_a_side_whose_files_or_settings_differ_is_run(repo):
    project = {"app/perf-compare.toml": CONFIG, "app/tool.py": sleeper(0), "app/notes.md": "one", "other/x.py": ""}
    repo.branch_from(project, {"other/x.py": "changed"})
    flags = ("--repo", repo.path / "app", "--skip-unchanged", "--fail-on", ",".join(ON_RESULTS))
    done = repo.run(*flags)
    assert done.status == 0 and done.stdout.startswith("feature: not affected") and "Checking out" not in done.stderr
    assert "not affected" in (repo.outdir / "summary.md").read_text().splitlines()[0]
    assert perf_compare("report", repo.outdir, cwd=repo.path, outdir=repo.outdir).report["not_affected"] == ["feature"]
    report = repo.quick(*flags, "--variant-args", "threads:N=2:").report
    assert ({result["variant"] for result in report["results"]}, report["not_affected"]) == ({"threads"}, ["feature"])
    repo.write({"app/notes.md": "two"})
    done = repo.quick(*flags)
    assert done.report["not_affected"] == [] and "identical" not in done.warnings


def test_a_link_out_of_the_project_is_not_taken_for_unchanged(repo):
    repo.write({"app/perf-compare.toml": CONFIG, "app/tool.py": "", "common/data": "1"})
    (repo.path / "app" / "data").symlink_to("../common/data")
    repo.branch_from({}, {"common/data": "2"})
    assert "not affected" not in repo.run("--repo", repo.path / "app", "--skip-unchanged", "--dry-run").stdout


def test_another_project_of_a_monorepo_does_not_affect_one_that_we_know(repo):
    home = "projects/rocprofiler-compute"
    repo.branch_from({f"{home}/src/rocprof-compute": "", "projects/other/a.c": "1"}, {"projects/other/a.c": "2"})
    assert "feature: not affected" in repo.run("--skip-unchanged", "--dry-run").stdout
    repo.write({f"{home}/VERSION": "2"})
    assert "not affected" not in repo.run("--skip-unchanged", "--dry-run").stdout
