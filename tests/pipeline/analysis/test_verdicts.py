"""Verdicts on seeded numbers."""

import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.aggregate import filtered
from pipeline.analysis.verdicts.estimate import estimate
from pipeline.measure.schedule import turn_order
from pipeline.model.runs import Case, Plan, Run
from plots import formats
from plots.exports.document import document
from tests.support import simulation
from tests.support.synthetic import noisy, recording

readings = st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=25)


def cell(baseline, branch, **settings):
    (result,) = analyse(recording({"t": {"baseline": baseline, "branch": branch}}, **settings)).results
    return result


def interleaved(rounds, seed, reading):
    """Both sides' values when the n-th run on the machine takes `reading(n)`."""
    values = {"baseline": [], "branch": []}
    turns = [side for n in range(1, rounds + 1) for side in turn_order(list(values), seed, Case("t"), "bare", n)]
    for position, side in enumerate(turns):
        values[side].append(reading(position))
    return values["baseline"], values["branch"]


def test_a_clear_slowdown_is_worse_and_its_interval_holds_the_truth():
    result = cell(noisy(1.0, 10), noisy(1.3, 10))
    assert result.verdict == "worse"
    assert result.interval_pct[0] < 30 < result.interval_pct[1]


def test_more_bandwidth_is_better():
    assert cell(noisy(10, 10), noisy(13, 10), metric="peak_bw_gbs").verdict == "better"


def test_a_certain_change_within_the_threshold_is_same():
    sides = noisy(1.0, 10, 0.002), noisy(1.03, 10, 0.002)
    assert cell(*sides).verdict == "same"
    assert cell(*sides, threshold_pct=1).verdict == "worse"


@pytest.mark.parametrize("reading", [lambda n: 1.01**n, lambda n: 1.1 if n % 2 else 1.0], ids=["drift", "alternating"])
@pytest.mark.parametrize("rounds", [3, 4, 5, 10, 30])
def test_patterns_of_the_machine_are_not_changes(reading, rounds):
    for seed in range(20):
        assert cell(*interleaved(rounds, seed, reading)).verdict in ("same", "inconclusive")


def test_medians_that_fall_on_different_speeds_of_the_machine_are_pointed_out():
    """Half of the rounds run at half the speed, and the machine changed its speed within one of them."""
    before = [*noisy(1.0, 11, 0.005), *noisy(2.0, 10, 0.005)]
    after = [*noisy(1.0, 10, 0.005, seed=1), *noisy(2.0, 11, 0.005, seed=1)]
    report = analyse(recording({"t": {"baseline": before, "branch": after}}))
    (result,) = report.results
    assert (result.verdict, result.change_pct > 90, abs(result.estimate_pct) < 1) == ("same", True, True)
    assert any("mislead" in warning and "run against run" in warning for warning in report.warnings)
    assert cell(noisy(1.0, 10), noisy(1.3, 10)).by_round_pct is None
    slower = analyse(recording({"t": {"baseline": before, "branch": [3 * value for value in after]}}))
    assert slower.results[0].verdict == "worse" and not any("mislead" in warning for warning in slower.warnings)


@pytest.mark.parametrize("rounds", [10, 100])
def test_rounding_does_not_average_out(rounds):
    def steady(before, after):
        return cell([before] * rounds, [after] * rounds, metric="peak_bw_gbs")

    for result in (steady(0.02, 0.01), steady(0.11, 0.10), steady(0.12, 0.12)):
        assert (result.verdict, result.runs_needed, "recorded too coarsely" in result.note) == (
            "inconclusive",
            None,
            True,
        )
    assert (steady(0.04, 0.01).verdict, steady(5.0, 5.01).verdict) == ("worse", "same")


def test_an_iqr_of_zero_is_no_obstacle():
    result = cell([115, 114, 115, 115, 115], [78.8] * 5)
    assert (result.verdict, result.baseline, result.value) == ("better", 115, 78.8)
    assert all(map(math.isfinite, result.interval_pct))


@pytest.mark.parametrize("rounds", [5, 6, 8, 10, 15, 30])
def test_a_branch_that_is_slow_on_every_fifth_run_is_never_same(rounds):
    branch = [value * (3 if n % 5 == 4 else 1) for n, value in enumerate(noisy(1.0, rounds, 0.005, seed=1))]
    report = analyse(recording({"t": {"baseline": noisy(1.0, rounds, 0.005), "branch": branch}}))
    assert report.results[0].verdict != "same"
    assert report.results[0].outliers >= rounds // 5
    assert any(
        "Outliers" in warning and f"{report.results[0].outliers} of its {rounds} runs" in warning
        for warning in report.warnings
    )


def test_too_much_noise_is_inconclusive_in_every_format(tmp_path):
    report = analyse(recording({"t": {"baseline": noisy(1.0, 4, 0.4), "branch": noisy(1.3, 4, 0.4)}}))
    assert report.results[0].verdict == "inconclusive"
    assert report.results[0].runs_needed > 4
    formats.write(report, tmp_path, ["txt", "json", "md", "junit"])
    for name in ("heatmap_summary.txt", "per_test/t.txt", "report.json", "summary.md", "junit.xml"):
        assert "inconclusive" in (tmp_path / name).read_text(), name


def test_the_advised_number_of_iterations_mostly_settles_a_cell():
    settled = []
    for seed in range(150):
        first = cell(noisy(1.0, 6, 0.06, seed), noisy(1.15, 6, 0.06, seed))
        if first.verdict == "inconclusive":
            count = first.runs_needed
            settled.append(cell(noisy(1.0, count, 0.06, -seed), noisy(1.15, count, 0.06, -seed)).verdict == "worse")
    assert len(settled) > 15
    assert sum(settled) > 0.6 * len(settled)


def test_the_detectable_change_is_found_about_four_times_in_five():
    limit = np.median([cell(noisy(1, 10, 0.1, s), noisy(1, 10, 0.1, -s)).detectable_pct for s in range(1, 100)])
    found = [cell(noisy(1, 10, 0.1, s), noisy(1 + limit / 100, 10, 0.1, s)).verdict == "worse" for s in range(300)]
    assert 0.65 < np.mean(found) < 0.92


@pytest.mark.parametrize("paired", [True, False])
def test_intervals_hold_the_true_change_at_least_as_often_as_they_say(paired):
    results = [cell(noisy(1, 8, 0.05, seed), noisy(1.2, 8, 0.05, seed), paired=paired) for seed in range(500)]
    assert 0.93 < np.mean([r.interval_pct[0] < 20 < r.interval_pct[1] for r in results]) < 0.995


@pytest.mark.parametrize("rounds", [1, 2])
def test_one_or_two_iterations_show_the_change_but_give_no_verdict(rounds):
    report = analyse(recording({"t": {"baseline": [1.0] * rounds, "branch": [2.0] * rounds}}))
    assert (report.results[0].verdict, report.results[0].change_pct) == ("inconclusive", 100)
    assert any("at least 3 iterations" in warning for warning in report.warnings)


def test_a_test_on_one_side_is_missing_and_out_of_the_overall_figure():
    sides = {"a": {"baseline": [1.0] * 5, "branch": [2.0] * 5}, "b": {"baseline": [1.0] * 5, "branch": [8.0] * 5}}
    report = analyse(recording({**sides, "new": {"branch": [9.0] * 5}, "old": {"baseline": [9.0] * 5}}))
    assert [result.test for result in report.results if result.verdict == "missing"] == ["new", "old"]
    assert (report.overall[0].cases, report.overall[0].change_pct) == (2, pytest.approx(300))
    assert any("new, old" in warning for warning in report.warnings)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_a_zero_baseline_gives_no_ratio(value):
    result = cell([0.0] * 5, [value] * 5)
    assert (result.change_pct, result.interval_pct, result.verdict) == (None, None, "inconclusive")
    assert "zero" in result.note


def test_pairs_never_span_a_break():
    """The machine is 15% slower after the break, and one baseline run of the first session has no partner."""
    runs = [
        Run("t", None, side, number, session, values={"wall_s": value * factor})
        for session, factor, numbers in (("first", 1, range(1, 6)), ("second", 1.15, range(6, 11)))
        for side in ("baseline", "branch")
        for number, value in zip(numbers, noisy(1.0, 5, 0.002, side + session), strict=True)
    ]
    runs.append(Run("t", None, "baseline", 6, "first", values={"wall_s": 1.0}))
    stored = recording({"t": {"baseline": [1.0], "branch": [1.0]}})
    (result,) = analyse(replace(stored, runs=tuple(runs))).results
    assert (result.paired, result.runs) == (True, 10)
    assert max(map(abs, result.interval_pct)) < 1


def test_runs_that_were_not_interleaved_get_yuens_test_and_a_note():
    before, after = noisy(1.0, 10, 0.05), noisy(1.2, 15, 0.1)
    found = estimate({("a", n): v for n, v in enumerate(before)}, {("b", n): v for n, v in enumerate(after)})
    reference = stats.ttest_ind(np.log(after), np.log(before), equal_var=False, trim=0.2)
    assert found.centre / math.sqrt(found.variance * found.scale) == pytest.approx(reference.statistic)
    assert found.degrees_of_freedom == pytest.approx(reference.df)
    report = analyse(recording({"t": {"baseline": before, "branch": after}}, paired=False))
    assert any("not interleaved" in warning for warning in report.warnings)


def test_one_wild_test_does_not_blind_the_others():
    tests = {f"quiet{n}": {"baseline": noisy(1, 10, 0.005, n), "branch": noisy(1, 10, 0.005, -n)} for n in range(1, 5)}
    tests["slower"] = {"baseline": noisy(1.0, 10, 0.005), "branch": noisy(1.1, 10, 0.005)}
    tests["wild"] = {"baseline": noisy(2.0, 10, 0.8), "branch": noisy(2.0, 10, 0.8, 1)}
    verdicts = [result.verdict for result in analyse(recording(tests)).results]
    assert verdicts == ["same"] * 4 + ["worse", "inconclusive"]


def test_the_looks_of_auto():
    assert stopping.looks(Plan(30, adaptive=True)) == [5, 7, 10, 14, 20, 30]
    assert stopping.looks(Plan(4, adaptive=True)) == [4]
    assert stopping.looks(Plan(30)) == [30]


@pytest.mark.parametrize("count", [2, 3, 8])
def test_every_variant_has_every_place_equally_often(count):
    names = [f"v{n}" for n in range(count)]
    orders = [turn_order(names, 7, Case("t"), "bare", number) for number in range(1, 6 * count + 1)]
    for place in range(count):
        assert sorted(order[place] for order in orders) == sorted(names * 6)
    assert orders != [turn_order(names, 8, Case("t"), "bare", number) for number in range(1, 6 * count + 1)]


@given(readings)
def test_the_shown_value_is_the_median_within_the_iqr_fences(values):
    array = np.array(values)
    q1, q3 = np.percentile(array, [25, 75])
    inside = array[(array >= q1 - 1.5 * (q3 - q1)) & (array <= q3 + 1.5 * (q3 - q1))] if len(values) >= 4 else array
    kept, median, _, _ = filtered(np.array([*values, math.nan])[:, None])
    assert (kept.sum(), median[0]) == (len(inside), np.median(inside))


@given(readings, readings, st.booleans())
def test_any_readings_give_strict_json_and_a_verdict_that_fits_its_interval(before, after, paired):
    report = analyse(recording({"t": {"baseline": before, "branch": after}}, paired=paired))
    json.dumps(document(report), allow_nan=False)
    (result,) = report.results
    if result.interval_pct:
        low, high = result.interval_pct
        assert low - 1e-6 * (1 + abs(low)) <= result.estimate_pct <= high + 1e-6 * (1 + abs(high))
        fits = {"same": low > -5 and high < 5, "worse": low > 0, "better": high < 0, "inconclusive": True}
        assert fits[result.verdict]
        assert result.verdict not in ("worse", "better") or abs(result.estimate_pct) > 4.999
    else:
        assert result.verdict == "inconclusive"


@given(st.integers(0, 10**6), st.floats(0.3, 3), st.floats(1e-3, 1e3))
def test_the_unit_does_not_matter_and_swapping_the_sides_swaps_the_verdict(seed, ratio, unit):
    noise = random.Random(seed).choice([0.01, 0.05, 0.3])
    before, after = noisy(1, 8, noise, seed), noisy(ratio, 8, noise, seed + 1)
    verdict = cell(before, after).verdict
    assert cell([v * unit for v in before], [v * unit for v in after]).verdict == verdict
    assert (verdict, cell(after, before).verdict) not in (("worse", "worse"), ("better", "better"))


@pytest.mark.parametrize("name", [name for name in simulation.unchanged_worlds() if "cells" not in name])
@pytest.mark.xdist_group("simulation")
def test_quick_simulation_of_false_alarms(name):
    world = simulation.unchanged_worlds()[name]
    found = simulation.rates(world, 20 if world.plan.adaptive else 60)
    assert found.false_alarms <= 0.05
    assert found.mean_rounds <= 10 or "noise" in name


@pytest.mark.parametrize(
    ("name", "least"), [("25% at 5 iterations", 0.85), ("10% at 10 iterations", 0.85), ("7% with auto", 0.9)]
)
@pytest.mark.xdist_group("simulation")
def test_quick_simulation_of_power(name, least):
    assert simulation.rates(simulation.SLOWED_WORLDS[name], 30 if "auto" in name else 150).found >= least
