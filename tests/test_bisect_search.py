"""The search itself, on made-up histories whose timings are seeded numbers, judged by the real statistics."""

import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from pipeline.analysis import bisect_rules as rules
from pipeline.analysis import stopping
from pipeline.analysis.bisect_search import Search
from pipeline.analysis.results import compare
from pipeline.model.bisection import Commit
from pipeline.model.runs import Plan
from tests.synthetic import noisy, recording


def search(times, *, noise=0.02, seed=0, reverts=(), misread=None):
    """`times` are the seconds of the baseline and then of each commit; None does not build."""
    generator = random.Random(seed)
    commits = [
        Commit(f"{n:03}", (f"{n - 1:03}",), reverts=tuple(f"{old:03}" for new, old in reverts if new == n))
        for n in range(len(times))
    ]
    asked = []

    def measure(before, after, is_enough, is_check=False):
        asked.append(int(after))
        centres = [times[int(before)], times[int(after)]]
        if not is_check and misread and int(after) in misread:
            centres[1] = misread[int(after)]
        if None in centres:
            return "does not build"
        values = [[centre * math.exp(generator.gauss(0, noise)) for _ in range(30)] for centre in centres]
        for rounds in stopping.looks(Plan(30, adaptive=True)):
            sides = {"before": values[0][:rounds], "after": values[1][:rounds]}
            (cell,) = compare(recording({"work": sides}, iterations=30, adaptive=True))
            if is_enough(cell):
                break
        return cell

    ends = measure(commits[0].id, commits[-1].id, lambda cell: not rules.open_at_the_ends([cell]))
    if not rules.has_changed(ends):
        return ends.verdict, [], asked
    outcome, _, line = Search(lambda pair: measure(*pair), lambda *_: None).run(commits[0], commits[1:], ends)
    return outcome, [int(commit.id) for commit in line.suspects], asked


def step(guilty, count=16, after=1.4):
    return [1.0 if n < guilty else after for n in range(count + 1)]


@pytest.mark.parametrize("after", [1.4, 0.6])
def test_a_step_is_found_wherever_it_is_in_a_logarithmic_number_of_pairs(after):
    for guilty in range(1, 17):
        outcome, suspects, asked = search(step(guilty, after=after), seed=guilty)
        assert (outcome, suspects) == ("found", [guilty])
        assert len(asked) == 1 + 4 + 1


def test_noise_may_cost_the_answer_but_never_gives_a_wrong_one():
    outcomes = Counter()
    for seed in range(100):
        guilty = 1 + seed % 16
        outcome, suspects, _ = search(step(guilty, after=1.2), noise=0.08, seed=seed)
        assert outcome != "found" or suspects == [guilty]
        outcomes[outcome] += 1
    assert outcomes["found"] >= 75
    # It rests on intervals, which miss now and then; no commit is named then.
    assert outcomes["gradual"] <= 3


@pytest.mark.parametrize(
    "times", [[1 + n * 0.03 for n in range(17)], [1] * 5 + [1.3] * 6 + [1.6] * 6, [1] * 5 + [2] * 6 + [3] * 6]
)
def test_a_drift_or_two_equal_steps_are_gradual(times):
    assert {search(times, noise=0.01, seed=seed)[0] for seed in range(10)} == {"gradual"}


def test_a_large_step_is_found_beside_a_small_one():
    assert search([1] * 3 + [1.1] * 8 + [1.9] * 6)[:2] == ("found", [11])


def test_equal_ends_are_not_searched():
    assert search([1, 2, 2, 1]) == ("same", [], [3])


def test_a_misread_commit_is_caught_by_the_confirmation():
    assert search(step(12), misread={8: 1.4})[:2] == ("inconclusive", [8])


def test_broken_commits_are_stepped_around():
    times = [None if 6 <= n <= 10 else time for n, time in enumerate(step(12))]
    assert search(times)[:2] == ("found", [12])


def test_a_change_among_broken_commits_names_them_all_and_blames_none():
    times = [None if 6 <= n <= 8 else time for n, time in enumerate(step(7))]
    assert search(times)[:2] == ("blocked", [6, 7, 8, 9])


def test_a_long_run_of_broken_commits_is_bounded_without_trying_each():
    times = [None if 100 <= n < 400 else time for n, time in enumerate(step(250, count=500))]
    outcome, suspects, asked = search(times)
    assert (outcome, suspects) == ("blocked", list(range(100, 401)))
    assert len(asked) < 35


def test_a_slowdown_that_was_reverted_is_not_blamed_for_a_later_one():
    times = [1] * 3 + [1.4] * 7 + [1] * 4 + [1.4] * 3
    assert search(times, reverts=[(10, 3)])[:2] == ("found", [14])


def test_the_clearest_regression_of_the_first_metric_is_followed():
    def rows(wall_s, memory):
        return [{"wall_s": time, "peak_rss_mb": memory} for time in noisy(wall_s, 10)]

    sizes = {1: rows(0.3, 900), 2: rows(1.3, 900), 3: rows(1.8, 100)}
    cells = compare(recording({("work", size): {"old": rows(1, 100), "new": new} for size, new in sizes.items()}))
    assert (rules.followed(cells).size, rules.followed(cells).metric) == (3, "wall_s")


def test_the_ends_go_on_while_the_time_is_undecided_though_memory_is_decided():
    old = [{"wall_s": 1, "peak_rss_mb": 100}] * 6
    new = [{"wall_s": time, "peak_rss_mb": 110} for time in (0.8, 0.9, 1.3, 1.4, 2, 2.2)]
    cells = compare(recording({"work": {"old": old, "new": new}}))
    assert [cell.verdict for cell in cells] == ["inconclusive", "worse"]
    assert [cell.metric for cell in rules.open_at_the_ends(cells)] == ["wall_s"]


def test_medians_that_a_drifting_machine_pushed_apart_do_not_cost_the_answer():
    (cell,) = compare(recording({"work": {"old": noisy(1, 10), "new": noisy(1.3, 10)}}))
    ends = replace(cell, change_pct=47.7, interval_pct=(14.4, 47.7))
    assert rules.weigh(replace(cell, change_pct=29.7, interval_pct=(22.6, 37.0)), ends, 0) == "most"
