"""One estimate behind every verdict, sides that are slow now and then, and when a case has its answer."""

from dataclasses import replace

import pytest

from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts import stopping
from pipeline.model.pairing import Choice
from plots import formats
from tests.support.synthetic import noisy, recording


def report_of(baseline, branch, **settings):
    return analyse(recording({"t": {"baseline": baseline, "branch": branch}}, **settings))


def cell(baseline, branch, **settings):
    return report_of(baseline, branch, **settings).results[0]


def slow_in_every(nth, rounds, factor, level=1.0):
    return [v * (factor if n % nth == 0 else 1) for n, v in enumerate(noisy(level, rounds, 0.005, seed=1), 1)]


def with_runs(stored, sides, **fields):
    return replace(stored, runs=tuple(replace(r, **fields) if r.variant in sides else r for r in stored.runs))


def test_the_verdict_and_the_change_beside_it_are_not_those_of_the_medians(tmp_path):
    report = report_of([1.0] * 6 + [1.1] * 4, [1.01] * 5 + [1.111] * 5)
    (result,) = report.results
    assert (result.verdict, result.estimate_pct, result.change_pct) == ("same", pytest.approx(1), pytest.approx(6.05))
    assert result.interval_pct[1] < 2 and report.overall[0].estimate_pct == pytest.approx(1)
    formats.write(report, tmp_path, ["csv", "md", "junit"])
    assert "6.05" in (tmp_path / "heatmap_data.csv").read_text()
    assert "+1.0% | " in (tmp_path / "summary.md").read_text()


def test_a_certain_change_short_of_the_threshold_is_not_worse():
    result = cell([1.0] * 10, [1.04 * factor for factor in (0.98, 1.02) * 5])
    assert (result.verdict, result.interval_pct[0] > 0, result.interval_pct[1] > 5) == ("inconclusive", True, True)
    assert (cell([1.0] * 10, [1.05] * 10).verdict, cell([1.0] * 10, [0.95] * 10).verdict) == ("worse", "better")


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("nth", "rounds", "factor"), [(3, 30, 6), (5, 50, 3), (4, 40, 4), (50, 500, 10)])
def test_a_side_that_is_far_slower_now_and_then_is_shown_to_be(nth, rounds, factor, paired):
    steady, spiky = noisy(1, rounds, 0.005), slow_in_every(nth, rounds, factor)
    result = cell(steady, spiky, paired=paired)
    assert (result.verdict, result.estimate_pct) == ("worse", pytest.approx((factor - 1) / nth * 100, rel=0.03))
    assert 0 < result.interval_pct[0] < result.estimate_pct < result.interval_pct[1]
    assert cell(spiky, steady, paired=paired).verdict == "better"


def test_until_then_it_is_inconclusive_with_the_true_mean_and_the_rounds_that_will_show_it():
    result = cell(noisy(1, 20, 0.005), slow_in_every(5, 20, 3))
    assert result.verdict == "inconclusive"
    assert f"{result.outliers} of its 20 runs are outliers, and move the mean by +40%" == result.note
    count = result.runs_needed
    assert cell(noisy(1, count, 0.005), slow_in_every(5, count, 3), additions=1, earlier_looks=1).verdict == "worse"
    assert cell(noisy(1, 100, 0.005), slow_in_every(50, 100, 10)).verdict == "inconclusive"


def test_mostly_faster_but_slower_on_the_mean_is_never_better():
    verdicts = [cell(noisy(1, n, 0.005), slow_in_every(5, n, 10, level=0.8)).verdict for n in (10, 50)]
    assert verdicts == ["inconclusive", "worse"]


def test_spikes_that_both_sides_have_are_no_change():
    spiky = slow_in_every(5, 100, 3)
    assert cell(spiky, [*spiky[1:], spiky[0]]).verdict not in ("worse", "better")


def sleeping(wall_s, seed, cpu_s=0.02):
    return [
        {"wall_s": w, "cpu_s": c}
        for w, c in zip(noisy(wall_s, 5, 0.003, seed), noisy(cpu_s, 5, 0.1, seed), strict=True)
    ]


@pytest.mark.parametrize(("after_s", "verdict"), [(0.6, "worse"), (0.4, "same"), (0.2, "better")])
def test_cpu_time_too_small_to_matter_holds_nothing_up(after_s, verdict, tmp_path):
    report = report_of(sleeping(0.4, 1), sleeping(after_s, 2))
    wall, cpu = report.results
    assert (wall.verdict, cpu.verdict, "too small to matter" in cpu.note) == (verdict, "inconclusive", True)
    assert (stopping.undecided(report.results), report.rounds_needed) == ([], None)
    formats.write(report, tmp_path, ["md"])
    assert "inconclusive" not in (tmp_path / "summary.md").read_text().splitlines()[0]


def test_cpu_time_that_could_matter_goes_on_unless_the_case_is_worse_anyway():
    undecided = [stopping.undecided(report_of(sleeping(0.4, 1, 0.3), sleeping(s, 2, 0.3)).results) for s in (0.4, 0.6)]
    assert [[result.metric for result in results] for results in undecided] == [["cpu_s"], []]


def test_each_addition_of_rounds_asks_for_more_evidence():
    sides = noisy(1, 10, 0.1), noisy(1, 10, 0.1, seed=1)
    limits = [cell(*sides, additions=count, earlier_looks=count).detectable_pct for count in range(3)]
    assert limits[0] < limits[1] < limits[2]


@pytest.mark.parametrize(("ratio", "verdict"), [(0.85, "inconclusive"), (1, "inconclusive"), (2, "worse")])
def test_seconds_from_a_shared_cpu_do_not_pass_for_a_change_against_runs_alone(ratio, verdict):
    stored = recording({"t": {"baseline": noisy(1, 10, 0.005), "branch": noisy(ratio, 10, 0.005, 1)}}, paired=False)
    (result,) = analyse(with_runs(stored, ["baseline"], pairing="lockstep")).results
    assert (result.verdict, "on a shared CPU" in result.note) == (verdict, verdict == "inconclusive")


@pytest.mark.parametrize(
    ("cause", "cpus", "noise", "suggested"),
    [
        ("unset", 1, 0.2, True),
        ("unset", 2, 0.2, False),
        ("unset", 1, 0.001, False),
        ("sequential_asked_for", 1, 0.2, False),
    ],
)
def test_lockstep_is_suggested_only_where_it_would_apply_and_help(cause, cpus, noise, suggested):
    sides = {side: [{"wall_s": s, "cpu_s": s * cpus} for s in noisy(1, 5, noise, side)] for side in ("baseline", "pr")}
    choice = Choice(cause)
    report = analyse(with_runs(recording({"t": sides}), sides, pairing_reason=choice.reason, pairing_choice=choice))
    assert any("--pairing auto" in warning for warning in report.warnings) == suggested
