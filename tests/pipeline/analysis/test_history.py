"""The search of a history, on seeded numbers."""

import math
from dataclasses import replace

import pytest

from pipeline.analysis.history import rules
from pipeline.analysis.history.conclusions import conclude
from pipeline.analysis.history.planning import Planner
from pipeline.analysis.search import sample
from pipeline.model.commits import Commit
from pipeline.model.metrics import own_metric
from tests.support.history_simulation import PLAN, SERIES, World, found, planted, score, searched, stepped


def linked(results):
    return {int(commit) for result in results if result.pair.purpose == "link" for commit in result.pair[2:]}


def test_simulation_puts_steps_on_their_commits_though_the_machine_changes():
    scores = [score(planted(seed)[0], found(searched(seed)[1])) for seed in range(20)]
    assert sum(right for right, _ in scores) >= 95
    assert sum(bool(false) for _, false in scores) <= 1


def test_simulation_of_a_noisy_machine_confirms_none_of_its_suspects():
    worlds = [World([1] * 41, seed, pair_noise=0.15) for seed in range(10)]
    assert [world.night().steps for world in worlds] == [()] * 10
    assert sum(result.pair.purpose == "check" for world in worlds for result in world.results) >= 5


def test_a_short_range_is_measured_whole_and_shows_what_came_and_went():
    world = World(stepped({7: 1.3, 8: 1 / 1.3, 20: 1.5}, 30))
    history = world.night()
    assert [(step.commit.id, step.result.verdict) for step in history.steps] == [
        ("20", "worse"),
        ("7", "worse"),
        ("8", "better"),
    ]
    assert len(history.measured) == 31


def test_a_long_range_costs_its_sample_and_a_logarithm_for_each_step():
    world = World(stepped({1234: 1.2, 7777: 0.8}, 10_000))
    assert found(world.night(most_commits=20)) == {1234: True, 7777: False}
    assert len(linked(world.results)) <= 21 + 2 * math.ceil(math.log2(500))


def test_ten_steps_of_one_percent_are_a_drift_and_no_step():
    for seed in range(5):
        history = World(stepped(dict.fromkeys(range(2, 42, 4), 1.01), 40), seed).night()
        (drift,) = history.drifts
        assert (history.steps, drift.result.verdict) == ((), "worse")
        assert drift.result.estimate_pct == pytest.approx(10.5, abs=1.5)
        last = history.curves[0].points[-1]
        assert last.level_pct == pytest.approx(10.5, abs=1.5)
        # The sum of forty links alone would be known to 5% either way.
        assert last.interval_pct[1] - last.interval_pct[0] < 3


def test_a_night_measures_only_its_commits_and_a_new_machine_makes_no_step():
    world = World(stepped({5: 1.2, 25: 1.3}, 30))
    world.night(20)
    before, world.speed = len(world.results), 0.5
    history = world.night()
    assert linked(world.results[before:]) == set(range(20, 31))
    assert {step.commit.id: step.is_new for step in history.steps} == {"5": False, "25": True}
    levels = {point.place: point.level_pct for point in history.curves[0].points}
    assert levels[21] == pytest.approx(levels[20], abs=2)
    before = len(world.results)
    assert not world.night().has_new_regression
    assert len(world.results) == before


def test_a_drift_that_differs_on_the_new_machine_bends_no_curve():
    world = World([1] * 13)
    world.night(10)
    world.times[0] = 0.7
    (curve,) = world.night().curves
    assert curve.direct[-1].level_pct > 35
    assert max(abs(point.level_pct) for point in curve.points) < 3


def test_a_run_that_was_killed_after_any_result_comes_to_the_same_steps():
    whole = World(stepped({13: 1.3, 50: 0.7}, 60))
    whole.night(most_commits=6)
    for kept in range(len(whole.results)):
        world = World(whole.times, kept, results=whole.results[:kept])
        assert found(world.night(most_commits=6)) == {13: True, 50: False}


@pytest.mark.parametrize("most_commits", [50, 4])
def test_broken_commits_are_stepped_over_also_at_the_ends(most_commits):
    times = stepped({5: 1.3, 15: 1.3, 36: 1.3}, 40)
    broken = [0, 1, 2, 14, 15, 16, 38, 39, 40]
    world = World([None if place in broken else time for place, time in enumerate(times)])
    history = world.night(most_commits=most_commits)
    assert {int(step.commit.id): [int(commit.id) for commit in step.candidates] for step in history.steps} == {
        5: [],
        17: [14, 15, 16],
        36: [],
    }
    assert {14, 15, 16, 40} <= {int(entry.commit.id) for entry in history.broken} <= set(broken)


def test_failures_after_the_last_good_commit_are_tried_again_and_earlier_ones_when_asked():
    times = stepped({3: 1.3, 9: 1.3}, 10)
    world = World([None if place in (3, 9, 10) else time for place, time in enumerate(times)])
    assert found(world.night()) == {4: True}
    world.times = times
    assert found(world.night()) == {4: True, 9: True}
    history = world.night(retry=True)
    assert (found(history), history.broken) == ({3: True, 9: True}, ())
    assert not history.has_new_regression


def test_another_threshold_measures_again_only_the_links_that_it_leaves_in_doubt():
    world = World(stepped({5: 1.03, 15: 1.08}, 20), pair_noise=0.003)
    assert found(world.night()) == {15: True}
    before, world.threshold_pct = len(world.results), 2
    history = world.night()
    assert {step.commit.id: step.is_new for step in history.steps} == {"15": False, "5": True}
    again = linked(world.results[before:])
    assert again >= {4, 5, 14, 15}
    assert len(again) <= 8
    before, world.threshold_pct = len(world.results), 5
    assert (found(world.night()), len(world.results)) == ({15: True}, before)
    world.threshold_pct = 20
    history = world.night()
    assert (history.steps, history.undecided, history.drifts[0].result.verdict) == ((), (), "same")


def test_a_check_that_does_not_run_is_tried_once_a_night():
    world = World(stepped({2: 1.5}, 3))
    world.night()
    links = [result for result in world.results if result.pair.purpose == "link"]
    broken = World([1, 1, None, 1.5], results=links)
    for night in (1, 2):
        history = broken.night()
        assert (history.steps, [span.after.id for span in history.undecided]) == ((), ["2"])
        assert sum(result.pair.purpose == "check" for result in broken.results) == night


def test_a_link_alone_makes_no_step():
    world = World(stepped({2: 1.5}, 3))
    world.night()
    links = [result for result in world.results if result.pair.purpose == "link"]
    line = ["0", "1", "2", "3"]
    assert not conclude(
        [Commit(commit, ()) for commit in line], Planner(line, [SERIES], links, PLAN, 50).states(), {}, ()
    ).steps
    history = World([1] * 4, results=links).night()
    assert (history.steps, history.undecided) == ((), ())
    assert abs(history.curves[0].points[-1].level_pct) < 3


def test_all_checks_that_find_nothing_share_one_false_alarm_rate():
    world = World(stepped({1: 1.5}, 1))
    world.night()
    (fruitful,) = [result for result in world.results if result.pair.purpose == "check"]
    fruitless = replace(fruitful, cells=(replace(fruitful.cells[0], verdict="same"),))
    earlier = [replace(fruitless, experiment=str(number)) for number in range(300)]
    shares = [rules.rate_share(earlier[:count], 0) for count in range(300)]
    assert 0.95 < sum(shares) + rules.DRIFT_SHARE < 1
    assert rules.rate_share([fruitful], 0) == shares[0]
    assert rules.rate_share([], 7) == shares[7]


def test_a_sample_is_even_and_ends_with_the_last():
    assert sample(range(1, 13), 4) == [3, 6, 9, 12]
    assert sample([5, 9], 4) == [5, 9]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([10, 10, 0, 0, 30, 30, 15], {0: 0, 1: 0, 2: -100, 3: -100, 4: 200, 5: 200, 6: 50}),
        ([10, 20, 0, 5, 0], {0: 0, 1: 100, 2: -100, 3: -50, 4: -100}),
        ([10, 0, None, 20], {0: 0, 1: -100, 3: 100}),
        ([0, 0, 10, 20], {2: 0, 3: 100}),
    ],
)
def test_a_metric_that_falls_to_zero_keeps_its_true_level(values, levels):
    (curve,) = World(values, pair_noise=0.002, metric=own_metric("retries")).night().curves
    assert {point.place: point.level_pct for point in curve.points} == pytest.approx(levels, abs=3)
