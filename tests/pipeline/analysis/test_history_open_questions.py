"""What a history has not settled, and how later nights go back to it. On seeded numbers and scripted results."""

from dataclasses import replace

import pytest

from pipeline.analysis.history import rules
from pipeline.analysis.history.conclusions import conclude
from pipeline.analysis.history.planning import Planner
from pipeline.analysis.intermittent import within_experiment
from pipeline.analysis.verdicts.results import compare
from pipeline.model.commits import Commit, CommitPair, IntermittentFailure, PairResult
from pipeline.model.runs import Case, Run
from plots.wording import history_words
from tests.support.history_simulation import PLAN, SERIES, World, found, revisited, stepped
from tests.support.synthetic import recording

STEADY, SLOW, NOISY, NOISY_AND_SLOW = [1] * 6, [3] * 6, [0.5, 1, 2] * 2, [1.1, 3, 9] * 2


def scripted(purpose, cases, *, after=1, is_repeat=False):
    """A result of a commit against the one before, which takes 1 s. `cases` has each case's times."""
    sides = {name: {"before": STEADY, "after": times} for name, times in cases.items()}
    pair = CommitPair(SERIES, purpose, str(after - 1), str(after))
    return PairResult(pair, tuple(compare(recording(sides))), is_repeat=is_repeat)


def planner_for(results, count=1, most_commits=50, plan=PLAN, all_series=(SERIES,), retry=False):
    return Planner([str(place) for place in range(count + 1)], all_series, results, plan, most_commits, retry=retry)


def history_of(planner, count=1):
    return conclude([Commit(str(place), ()) for place in range(count + 1)], planner.states(), {}, ())


def marks(history):
    return [(int(broken.commit.id), broken.is_intermittent, broken.reason) for broken in history.broken]


def test_a_change_that_noise_hides_gates_as_undecided_until_a_quiet_night_settles_it():
    world = World(stepped({2: 1.08}, 3), pair_noise=0.5)
    for _ in range(3):
        history = world.night()
        assert (history.steps, {span.after.id for span in history.undecided}) == ((), {"1", "2", "3"})
        assert (history.trips(["undecided"]), history.trips(["worse"])) == (True, False)
    world.pair_noise = 0.01
    history = world.night()
    assert (found(history), history.undecided) == ({2: True}, ())
    assert (history.trips(["undecided"]), history.trips(["worse"])) == (False, True)
    runs = world.runs
    assert not world.night().trips(["worse", "undecided"])
    assert world.runs == runs


def test_a_night_does_not_repeat_its_own_links():
    world = World([1] * 4, pair_noise=0.5)
    assert world.night().undecided
    assert not any(result.is_repeat for result in world.results)


def test_an_undecided_check_is_followed_by_a_repeat_and_only_a_new_check_makes_the_step():
    planner = planner_for([scripted("link", {"work": SLOW}), scripted("check", {"work": NOISY_AND_SLOW})])
    (repeat,) = planner.next_groups(5)
    assert (repeat.purpose, repeat.is_repeat) == ("link", True)
    planner.add(scripted("link", {"work": SLOW}, is_repeat=True))
    assert not history_of(planner).steps
    (check,) = planner.next_groups(5)
    assert check.purpose == "check"
    assert check.rate_share < rules.rate_share([], 0)
    planner.add(scripted("check", {"work": SLOW}))
    assert (found(history_of(planner)), planner.next_groups(5)) == ({1: True}, [])


def test_a_repeat_that_shows_no_change_uses_up_no_check():
    suspect = scripted("link", {"work": [1.01, 1.02, 1.04, 1.05, 1.06, 1.08]})
    assert [group.purpose for group in planner_for([suspect]).next_groups(5)] == ["check"]
    planner = planner_for([scripted("link", {"work": NOISY})])
    planner.next_groups(5)
    planner.add(replace(suspect, is_repeat=True))
    assert (planner.next_groups(5), len(history_of(planner).undecided)) == ([], 1)


def test_a_repeat_asks_only_for_the_undecided_cells_and_takes_back_nothing():
    # Each is judged by itself, so that the noisy one does not widen the others' intervals.
    links = [scripted("link", {name: times}) for name, times in (("slow", SLOW), ("same", STEADY), ("noisy", NOISY))]
    stored = [replace(links[0], cells=tuple(link.cells[0] for link in links)), scripted("check", {"slow": SLOW})]
    (repeat,) = planner_for(stored).next_groups(5)
    assert repeat.cells == {(Case("noisy", None), "wall_s")}
    history = history_of(planner_for([*stored, scripted("link", {"noisy": STEADY}, is_repeat=True)]))
    assert ([step.result.test for step in history.steps], history.undecided, history.broken) == (["slow"], (), ())
    assert len(history.curves) == 3


def test_a_repeat_whose_link_is_lost_is_not_taken_for_the_whole_link():
    (group,) = planner_for([scripted("link", {"work": STEADY}, is_repeat=True)]).next_groups(5)
    assert (group.purpose, group.is_repeat, group.cells) == ("link", False, frozenset())


def test_a_repeat_that_does_not_run_leaves_the_change_undecided():
    unbuilt = PairResult(CommitPair(SERIES, "link", "0", "1"), failures={"1": "no network"}, is_repeat=True)
    planner = planner_for([scripted("link", {"work": NOISY}), unbuilt])
    history = history_of(planner)
    assert (len(history.undecided), history.broken) == (1, ())
    assert [group.is_repeat for group in planner.next_groups(5)] == [True]


def test_undecided_links_take_turns_where_not_all_fit_into_a_night():
    world = World([1] * 7, pair_noise=1)
    world.night()
    for night in range(1, 4):
        world.night(most_commits=2)
        assert sum(result.is_repeat for result in world.results) == 2 * night
    assert len({result.pair for result in world.results if result.is_repeat}) >= 5


def test_a_suspected_change_is_repeated_first():
    stored = [scripted("link", {"work": NOISY}, after=place) for place in (1, 3)]
    stored += [scripted(purpose, {"work": [2, 2.5, 3, 3, 3.5, 4]}, after=2) for purpose in ("link", "check")]
    stored[-1] = replace(stored[-1], cells=(replace(stored[-1].cells[0], verdict="inconclusive"),))
    planner = planner_for(stored, count=3, most_commits=1)
    planner.go_back()
    assert [group.pairs for group in planner.next_groups(5)] == [(("1", "2"),)]


def test_a_metric_that_does_not_gate_is_repeated_only_when_asked():
    stored, plan = [scripted("link", {"work": NOISY})], replace(PLAN, gating=("peak_rss_mb",))
    planner = planner_for(stored, plan=plan)
    assert (planner.next_groups(5), history_of(planner).trips(["undecided"])) == ([], False)
    assert [group.is_repeat for group in planner_for(stored, plan=plan, retry=True).next_groups(5)] == [True]


def test_checks_of_nights_that_go_back_stay_within_the_false_alarm_rate():
    worlds = [revisited(seed, steps=0, noisy_nights=8)[1] for seed in range(4)]
    assert sum(result.is_repeat for world in worlds for result in world.results) > 250
    assert sum(len(world.check_shares) for world in worlds) >= 4
    for world in worlds:
        assert not world.announced
        # No check has found anything, so none has had the part of an earlier one.
        assert world.check_shares == [rules.rate_share([], place) for place in range(len(world.check_shares))]


def test_later_nights_fill_the_gaps_and_find_what_came_and_went():
    world = World(stepped({6: 3, 7: 1 / 3}, 12))
    history = world.night(most_commits=3)
    assert history.steps == ()
    assert [[int(commit.id) for commit in gap.commits] for gap in history.gaps] == [[9, 10, 11], [5, 6, 7], [1, 2, 3]]
    history = world.night(most_commits=3)
    assert (found(history), history.has_new_regression) == ({6: True, 7: False}, True)
    assert [world.night(most_commits=3).gaps == () for _ in range(2)] == [False, True]
    runs = world.runs
    assert (len(world.night(most_commits=3).measured), world.runs) == (13, runs)


def test_gaps_are_filled_on_a_busy_branch_too_but_after_its_new_commits():
    world = World([1] * 25)
    world.night(12, most_commits=3)
    earlier = len(world.results)
    history = world.night(24, most_commits=3)
    links = [int(result.pair.after) for result in world.results[earlier:] if result.pair.purpose == "link"]
    assert links == [16, 20, 24, 2, 4, 6, 8, 10, 12]
    assert len(history.measured) == 1 + 3 * 3


def test_a_test_that_was_added_later_has_gaps_of_its_own():
    world, added = World([1] * 5), SERIES._replace(test="added")
    world.night()
    across = PairResult(CommitPair(added, "link", "0", "4"), scripted("link", {"added": STEADY}).cells)
    history = history_of(planner_for([*world.results, across], 4, 1, all_series=(SERIES, added)), 4)
    assert [(len(gap.commits), gap.cases) for gap in history.gaps] == [(3, (Case("added", None),))]
    assert history.measured == {"0", "4"}


@pytest.mark.parametrize(("purpose", "place"), [("link", 3), ("check", 2), ("drift", 3)])
def test_a_failure_stays_on_record_after_the_commit_has_run_well(purpose, place):
    world = World(stepped({2: 1.5}, 3), failing={(purpose, place)})
    assert [int(broken.commit.id) for broken in world.night().broken] == [place]
    world.failing = set()
    for retry in (False, False, True):
        history = world.night(retry=retry)
        assert (marks(history), found(history)) == ([(place, True, "lost a race")], {2: True})
        assert history.curves[0].intermittent == (place,)


def test_a_night_on_which_nothing_runs_is_not_held_against_the_commits():
    world = World([1] * 4)
    world.night(1)
    world.failing = {("link", place) for place in range(4)}
    world.night()
    world.failing = set()
    history = world.night()
    assert (history.broken, len(history.measured)) == ((), 4)


def test_a_commit_that_failed_midway_is_tried_again_but_not_for_ever():
    world = World(stepped({2: 1.5}, 3), failing={("link", 2)})

    def night():
        """In these experiments, the commit has run well before it failed."""
        earlier = len(world.results)
        world.night()
        failure = IntermittentFailure("2", "work", None, "lost a race")
        world.results[earlier:] = [
            replace(result, intermittent=(failure,) * len(result.failures)) for result in world.results[earlier:]
        ]
        return any(result.failures for result in world.results[earlier:])

    assert night()
    lucky = World(world.times, results=list(world.results)).night()
    assert (found(lucky), marks(lucky)) == ({2: True}, [(2, True, "lost a race")])
    assert [night() for _ in range(3)] == [True, True, False]
    history = world.night()
    assert (found(history), marks(history)) == ({3: True}, [(2, True, "lost a race")])


def test_runs_fail_intermittently_only_where_the_same_thing_has_run_well():
    suite = Case("suite", None)
    good = Run("suite/a", None, "side", 1, "s", job=suite)
    whole, same_row, other_row = (
        Run(name, None, "side", 2, "s", status="failed", job=suite) for name in ("suite", "suite/a", "suite/b")
    )
    others = [other_row, replace(same_row, variant="other"), replace(same_row, kind="scalene")]
    assert list(within_experiment([good, whole, same_row, *others])) == [("side", suite), ("side", good.case)]
    retried = replace(good, intermittent_case=suite, reason="lost a race")
    assert within_experiment([retried]) == {("side", suite): "lost a race"}


def test_a_commit_with_no_earlier_one_that_runs_is_not_counted_as_measured():
    history = World([None, 3, 3]).night()
    assert (history.measured, history.uncompared) == ({"2"}, {"1"})
    assert history_words.headline(history) == (
        "No step beyond the threshold in 1 of 2 commits; 1 broken; 1 with no earlier commit to compare against"
    )


def test_the_newest_commit_is_undecided_while_it_runs_at_times_but_cannot_be_measured():
    world = World([1, 1, 3], failing={("link", 2)})
    assert not world.night().undecided
    failure = IntermittentFailure("2", "work", None, "lost a race")
    stored = [replace(link, intermittent=(failure,) * len(link.failures)) for link in world.results]
    history = World(world.times, failing=world.failing, results=stored).night()
    assert ([span.after.id for span in history.undecided], history.trips(["undecided"])) == (["2"], True)
    assert history.measured == {"0", "1"}


def test_the_curve_is_not_drawn_through_commits_whose_level_is_unknown():
    (sampled,) = World([1] * 7).night(most_commits=2).curves
    (broken,) = World([1, 1, None, 1, 1]).night().curves
    assert [[point.place for point in stretch] for stretch in sampled.stretches] == [[0], [3], [6]]
    assert [[point.place for point in stretch] for stretch in broken.stretches] == [[0, 1], [3, 4]]
    assert [(left.place, right.place) for left, right in broken.bridges] == [(1, 3)]


def test_the_times_of_a_row_agree_with_its_percentage():
    history = history_of(planner_for([scripted("link", {"work": NOISY})]))
    (span,) = history.undecided
    apart = replace(span.result, baseline=0.113, value=0.310, estimate_pct=75.8)
    for result, values in ((apart, "113 ms → ≈199 ms"), (replace(apart, value=0.198), "113 ms → 198 ms")):
        ((_, row),) = history_words.undecided(replace(history, undecided=(span._replace(result=result),)))
        assert (row.values, row.change) == (values, "+75.8%, undecided")
