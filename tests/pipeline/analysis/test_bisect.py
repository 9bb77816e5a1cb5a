"""The search itself, on made-up histories whose timings are seeded numbers, judged by the real statistics."""

import itertools
import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from pipeline.analysis.bisect import rules
from pipeline.analysis.bisect.search import Search, Unmeasurable
from pipeline.analysis.shares import has_changed
from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.results import compare
from pipeline.model.commits import Commit
from pipeline.model.runs import Plan
from tests.support.synthetic import noisy, recording


def search(times, *, noise=0.02, seed=0, undoes=(), misread=None, sides=None, most_later=50):
    """`times` are the seconds of the baseline and then of each commit; None does not build.

    `undoes` pairs a commit with one whose lines it takes back. `sides` gives a merge the times of its other side,
    from the fork on; those commits are numbered from 1000.
    """
    generator = random.Random(seed)
    ((merge, side),) = (sides or {None: []}).items()
    seconds = {**dict(enumerate(times)), **dict(enumerate(side, 1000))}
    commits = {n: Commit(str(n), (str(n - 1), *([str(999 + len(side))] if n == merge else []))) for n in seconds}
    asked = []

    def measure(before, after, is_enough, is_check=False):
        asked.append(int(after))
        centres = [seconds[int(before)], seconds[int(after)]]
        if not is_check and misread and int(after) in misread:
            centres[1] = misread[int(after)]
        if None in centres:
            return Unmeasurable("does not build")
        values = [[centre * math.exp(generator.gauss(0, noise)) for _ in range(30)] for centre in centres]
        for rounds in stopping.looks(Plan(30, adaptive=True)):
            sides = {"before": values[0][:rounds], "after": values[1][:rounds]}
            (cell,) = compare(recording({"work": sides}, iterations=30, adaptive=True))
            if is_enough(cell):
                break
        return cell

    def possible_reverts(suspect, later):
        return [commit for commit in later if (int(commit.id), int(suspect.id)) in undoes]

    def side_of(*_):
        return commits[1000], [commits[n] for n in range(1001, 1000 + len(side))]

    start, *line = (commits[n] for n in range(len(times)))
    ends = measure(start.id, line[-1].id, lambda cell: not rules.open_at_the_ends([cell]))
    if not has_changed(ends):
        return ends.verdict, [], asked
    outcome, _, decisive = Search(lambda pair: measure(*pair), side_of, possible_reverts, most_later).run(
        start, line, ends
    )
    return outcome, [int(commit.id) for commit in decisive.suspects], asked


def step(guilty, count=16, after=1.4):
    return [1.0 if n < guilty else after for n in range(count + 1)]


@pytest.mark.parametrize("after", [1.4, 0.6])
def test_a_step_is_found_wherever_it_is_in_a_logarithmic_number_of_pairs(after):
    for guilty in range(1, 17):
        outcome, suspects, asked = search(step(guilty, after=after), seed=guilty, most_later=0)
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
    outcome, suspects, asked = search(times, most_later=0)
    assert (outcome, suspects) == ("blocked", list(range(100, 401)))
    assert len(asked) < 35


@pytest.mark.parametrize("revert", [1, None])
def test_a_slowdown_that_was_reverted_is_not_blamed_for_a_later_one(revert):
    times = [1] * 3 + [1.4] * 7 + [revert] + [1] * 3 + [1.4] * 3
    assert search(times, undoes=[(10, 3)])[:2] == ("found", [14])


def test_a_slowdown_that_came_went_and_came_back_is_put_on_its_return_with_no_hint_from_git():
    for came, went, back in itertools.combinations(range(1, 11), 3):
        times = [1.4 if came <= n < went or n >= back else 1 for n in range(11)]
        assert search(times, noise=0.005, seed=back)[:2] == ("found", [back])


def test_the_commits_after_a_suspect_are_sampled_where_they_are_many():
    times = [1] * 3 + [1.4] * 300 + [1] * 30 + [1.4] * 68
    outcome, suspects, asked = search(times, most_later=20)
    assert (outcome, suspects) == ("found", [333])
    assert len(asked) < 60


def test_a_slowdown_that_was_reverted_is_not_blamed_for_one_that_came_in_between():
    times = [1] * 3 + [1.4] * 6 + [1.8] * 3 + [1.4] * 5
    assert search(times, undoes=[(12, 3)])[0] == "inconclusive"


def test_a_slowdown_inside_a_merge_is_not_blamed_once_the_main_line_has_reverted_it():
    times = [1] * 3 + [1.4] * 7 + [1] * 4 + [1.4] * 3
    assert search(times, sides={3: [1, 1, 1.4, 1.4]}, undoes=[(10, 1002)])[:2] == ("found", [14])


def test_a_far_larger_slowdown_that_was_mended_elsewhere_is_not_blamed():
    assert search([1] * 3 + [3] * 7 + [1] * 4 + [1.4] * 3)[:2] == ("found", [14])
    assert search([1] * 3 + [3] * 4 + [3.4] * 3 + [1.4] * 7)[0] == "inconclusive"


@pytest.mark.parametrize("edited", [1.4, None])
def test_a_later_edit_of_its_lines_that_leaves_the_change_does_not_clear_a_commit(edited):
    assert search([1] * 3 + [1.4, edited] + [1.4] * 12, undoes=[(4, 3)])[:2] == ("found", [3])


def test_a_slowdown_that_was_only_partly_taken_back_is_named():
    assert search([1] * 3 + [2] * 7 + [1.4] * 7, undoes=[(10, 3)])[:2] == ("found", [3])


@pytest.mark.parametrize("side", [[4, 4, 4.4, 4.4], [10, 10, 14, 14], [0.1, 0.1, 0.5, 0.5]])
def test_a_side_that_forked_from_code_of_another_speed_is_searched_and_its_merge_is_not_blamed(side):
    assert search(step(3), sides={3: side}, noise=0.002)[:2] == ("found", [1002])


def test_a_commit_that_the_baseline_has_too_as_a_cherry_pick_is_not_blamed():
    assert search([2, 2, 2.4], sides={2: [1, 2, 2.4]}, noise=0.01)[0] == "inconclusive"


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
