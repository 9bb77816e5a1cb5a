"""How many rounds each case gets, bare and under each instrument. The runs are scripted."""

import pytest

from pipeline.model.runs import Plan
from tests.support.scripted import ScriptedEngine

BRANCH = {"steady": {}, "slower": {"wall_s": 2.0}, "larger": {"peak_rss_mb": 200.0}}


def under(rounds, kind):
    return {test: count for (test, own_kind), count in rounds.items() if own_kind == kind}


@pytest.fixture
def engine(tmp_path):
    return ScriptedEngine(tmp_path, BRANCH)


def test_every_case_runs_under_scalene_and_only_one_whose_time_changed_under_py_spy(engine):
    rounds = engine.rounds(Plan(6, scalene_iterations=2))
    assert under(rounds, "bare") == dict.fromkeys(BRANCH, 6)
    assert (under(rounds, "scalene"), under(rounds, "py-spy")) == (dict.fromkeys(BRANCH, 2), {"slower": 2})


def test_without_a_baseline_every_case_runs_under_both(engine):
    rounds = engine.rounds(Plan(1, scalene_iterations=1), has_baseline=False)
    assert under(rounds, "scalene") == under(rounds, "py-spy") == dict.fromkeys(BRANCH, 1)


def test_an_unchanged_case_has_fewer_profiled_rounds_and_a_resumed_run_adds_only_the_rest(engine):
    plan = Plan(6, scalene_iterations=5, profiler="scalene")
    assert under(engine.rounds(plan, profiles_unchanged_cases_less=True), "scalene") == {
        "steady": 1,
        "slower": 5,
        "larger": 5,
    }
    made_before = engine.runs_made
    assert under(engine.rounds(plan, resume=True), "scalene") == dict.fromkeys(BRANCH, 5)
    assert engine.runs_made - made_before == 8


@pytest.mark.parametrize(("still_open", "count"), [(False, 3), (True, 5)])
def test_a_changed_case_gets_all_its_explaining_rounds_only_if_no_line_stands_out(engine, still_open, count):
    def unexplained(recording):
        return {run.case for run in recording.runs if still_open}

    assert under(engine.rounds(Plan(6, scalene_iterations=5), unexplained=unexplained), "py-spy") == {"slower": count}


@pytest.mark.parametrize(
    ("chosen", "broken", "other"), [("auto", "scalene", "py-spy"), ("py-spy", "py-spy", "scalene")]
)
def test_another_instrument_takes_over_where_one_gave_no_profile(tmp_path, chosen, broken, other):
    engine = ScriptedEngine(tmp_path, {"seen": {}, "unseen": {}}, broken=[("unseen", broken)])
    assert under(engine.rounds(Plan(5, scalene_iterations=1, profiler=chosen)), other) == {"unseen": 1}


def test_automatic_rounds_stop_early_for_a_clear_case_and_go_on_while_noise_hides_the_answer(tmp_path):
    engine = ScriptedEngine(tmp_path, {"clear": {"wall_s": 2.0, "peak_rss_mb": 200.0}, "steady": {}}, noise=0.04)
    rounds = under(engine.rounds(Plan(30, adaptive=True)), "bare")
    assert rounds["clear"] < 10 < rounds["steady"] <= 30
