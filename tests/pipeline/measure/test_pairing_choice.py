"""The choice between lockstep and sequential, on made-up readings."""

import math
import random
from dataclasses import replace

import pytest

from pipeline.analysis.report import analyse
from pipeline.analysis.verdicts.pairings import suggestion
from pipeline.measure.pairing import trial
from pipeline.measure.pairing.choice import Decision, TrialFailure, choose
from pipeline.measure.pairing.evidence import Attempt, PairingEvidence, Room
from pipeline.measure.pairing.footprint import Footprint
from pipeline.model.metrics import own_metric
from pipeline.model.pairing import Choice, PairingRequest
from pipeline.model.report import CasePairing
from pipeline.model.runs import Case, Run
from tests.support.synthetic import noisy, recording
from variants.system.observation import Seen
from variants.system.process import Outcome

pytestmark = pytest.mark.quick
PLAIN = Outcome(0, False, False, wall_s=1, cpu_s=1, peak_rss_mb=100, started_at=0)
ROOMY = Room(cpus=8, free_mb=1000)


def taking(seconds):
    return {"wall_s": seconds, "cpu_s": seconds}


def tried(reading, *, footprints=None, room=ROOMY, setting="auto", earlier=None):
    """The decision and the kinds of rounds that it took.

    `reading(side, kind, number)` gives the differences of that run from a plain one.
    """
    footprints = {"baseline": Footprint(), "branch": Footprint(), **(footprints or {})}
    evidence, kinds = PairingEvidence(PairingRequest(setting), room, footprints, earlier), []
    while isinstance(step := choose(evidence), str):
        outcomes = {side: replace(PLAIN, **reading(side, step, kinds.count(step))) for side in footprints}
        runs = [Run("t", None, side, 1, "", status="ok" if done.ok else "failed") for side, done in outcomes.items()]
        evidence.attempts(step).append(Attempt(runs, outcomes))
        kinds.append(step)
        assert len(kinds) <= 12 + 15 + 15
    return step, kinds


def decided(alone=None, shared=None, crowded=None, baseline=None, **settings):
    """With the branch's differences in each kind of round, and the baseline's when it runs alone."""
    branch = {"alone": alone or {}, "shared": shared or {}, "crowded": crowded or shared or {}}

    def reading(side, kind, _):
        return branch[kind] if side == "branch" else (baseline or {}) if kind == "alone" else {}

    return tried(reading, **settings)


def test_plain_work_earns_lockstep_in_four_rounds():
    assert decided() == (Decision(Choice("confirmed")), ["alone", "shared", "alone", "crowded"])


UNCHANGED = dict.fromkeys(("baseline", "branch"), Footprint(runs_no_change=True))


def test_a_case_that_runs_none_of_the_change_earns_lockstep_in_two_rounds():
    assert decided(footprints=UNCHANGED) == (Decision(Choice("confirmed")), ["alone", "shared"])
    assert "crowded" in decided(footprints={"branch": UNCHANGED["branch"]})[1]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"alone": taking(1.2)}, "contradicted"),
        ({"alone": taking(1.12), "shared": taking(1.1), "crowded": taking(1.05)}, "goes_by_the_clock"),
        ({"alone": taking(0.6), "baseline": taking(0.6)}, "slowed"),
    ],
)
def test_times_that_differ_get_the_whole_trial_whatever_the_warm_up_saw(setting, cause):
    assert decided(footprints=UNCHANGED, **setting)[0].choice.cause == cause


@pytest.mark.parametrize(
    ("footprint", "cause"),
    [
        (Footprint(gap="ptrace is not allowed here"), "unobserved"),
        (Footprint(outside=frozenset({"/data/job"})), "outside"),
        (Footprint(uses_gpu=True), "gpu"),
        (Footprint(syncs=True), "disk"),
        (Footprint(chooses_cpus=True), "chooses_cpus"),
    ],
)
def test_what_the_warm_up_rules_out_is_not_even_tried(footprint, cause):
    decision, kinds = decided(footprints={"branch": footprint})
    assert (decision.choice.cause, decision.choice.pairing, kinds) == (cause, "sequential", [])


def test_sides_that_share_something_never_run_at_once_even_if_that_is_asked_for():
    footprints = dict.fromkeys(("baseline", "branch"), Footprint(outside=frozenset({"port 8000"})))
    decision, kinds = decided(footprints=footprints, setting="lockstep")
    assert (decision.choice.reason, kinds) == ("the versions would share port 8000", [])


@pytest.mark.parametrize(
    ("seen", "outside"),
    [
        ({"written": {"/own/file", "/dev/null", "/proc/self/comm"}, "read": {"/etc/passwd"}}, set()),
        ({"written": {"/own/../other/file", "/owner"}}, {"/other/file", "/owner"}),
        ({"altered": {"/run/lock/mine"}, "bound": {"port 80"}}, {"/run/lock/mine", "port 80"}),
        ({"connected": {"the socket @bus"}}, {"the socket @bus"}),
        ({"read": {"/proc"}}, {"the list of processes"}),
    ],
)
def test_a_footprint_holds_what_another_side_could_touch(seen, outside):
    assert Footprint.of(Seen(**{kind: frozenset(names) for kind, names in seen.items()}), ["/own"]).outside == outside


def test_a_link_does_not_make_a_shared_file_private(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "link").symlink_to(tmp_path / "common")
    seen = Seen(written=frozenset({str(tmp_path / "own" / "link")}))
    assert Footprint.of(seen, [tmp_path / "own"]).outside == {str(tmp_path / "common")}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"room": Room(8, free_mb=220)}, "short_of_memory"),
        ({"room": Room(8, 1000, cpu_limit=0.5)}, "short_of_cpu"),
        ({"alone": {"hides_children": True}}, "hides_children"),
        ({"alone": taking(0.01), "baseline": taking(0.01)}, "too_short"),
        ({"alone": {"waiting_s": 9, "wall_s": 10}, "baseline": {"waiting_s": 9, "wall_s": 10}}, "mostly_waits"),
        ({"alone": {"waits": 100}}, "many_waits"),
        ({"alone": {"waits": 500}, "baseline": {"waits": 500}}, "many_waits"),
        ({"alone": {"parallel_s": 0.1, "overlap_s": 0.1}}, "parallel"),
        ({"alone": {"parallel_s": 0.5}, "baseline": {"parallel_s": 0.5}}, "parallel"),
    ],
)
def test_what_shows_alone_is_never_run_together(setting, cause):
    decision, kinds = decided(**setting)
    assert (decision.choice.cause, set(kinds)) == (cause, {"alone"})


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"shared": {"saw_true_cpus": True}}, "sees_one_cpu"),
        ({"alone": {"peak_rss_mb": 103}}, "other_memory"),
        ({"shared": {"waiting_s": 0.1}}, "other_waiting"),
        ({"alone": {"waiting_s": 0.2, "wall_s": 1.2}, "shared": {"waiting_s": 0.1}}, "other_waiting"),
        ({"alone": taking(1.1)}, "contradicted"),
        ({"shared": taking(0.5)}, "contradicted"),
        ({"alone": taking(0.6), "baseline": taking(0.6)}, "slowed"),
        ({"alone": taking(1.5), "baseline": taking(1.5)}, "shortened"),
        # A side that spins for 8% of its time gets a half of that in lockstep, and a quarter in a crowd.
        ({"alone": taking(1.08), "shared": taking(1.04), "crowded": taking(1.02)}, "goes_by_the_clock"),
    ],
)
def test_a_side_that_behaves_otherwise_together_runs_sequentially(setting, cause):
    assert decided(**setting)[0].choice.cause == cause


@pytest.mark.parametrize(
    ("alone", "in_a_crowd", "cause"),
    [(1.1, 1.1, "confirmed"), (1.1, 1.03, "goes_by_the_clock"), (1.4, 1.1, "contradicted")],
)
def test_the_time_that_a_benchmark_reports_is_checked_although_its_process_agrees(alone, in_a_crowd, cause):
    def attempts(branch_s):
        run, times = (
            Run("t", None, "", 1, "", metrics=(own_metric("time_s", "s"),)),
            {"baseline": 1, "branch": branch_s},
        )
        runs = [replace(run, variant=side, values={"time_s": time_s}) for side, time_s in times.items()]
        return [Attempt(runs, dict.fromkeys(times, PLAIN))] * 5

    footprints = dict.fromkeys(("baseline", "branch"), Footprint())
    rounds = attempts(alone), attempts(1.1), attempts(in_a_crowd)
    assert choose(PairingEvidence(PairingRequest("auto"), ROOMY, footprints, None, *rounds)).choice.cause == cause


def test_one_odd_reading_does_not_cost_lockstep():
    def reading(side, kind, number):
        return {"waiting_s": 0.05} if (side, kind, number) == ("branch", "shared", 0) else {}

    assert tried(reading)[0].choice.pairing == "lockstep"


@pytest.mark.parametrize(("spin", "least", "most"), [(0, 0, 6), (0.6, 80, 100)])
def test_noise_in_lockstep_is_seldom_taken_for_spinning(spin, least, most):
    """Each round of a 0.1 s program varies by 4%."""
    generator, share = random.Random(1), {"alone": 1 / 2, "shared": 1 / 2, "crowded": 1 / 4}

    def reading(side, kind, _):
        return taking(0.1 * (generator.gauss(1, 0.04) * (1 + spin * share[kind]) if side == "branch" else 1))

    assert least <= [tried(reading)[0].choice.cause for _ in range(100)].count("goes_by_the_clock") <= most


def test_a_stray_reading_in_lockstep_costs_no_rounds_alone():
    def reading(side, kind, number):
        return taking(1.1) if (side, kind, number) == ("branch", "shared", 0) else {}

    decision, kinds = tried(reading)
    assert (decision.choice.pairing, kinds.count("alone")) == ("lockstep", 2)


def test_memory_that_varies_by_itself_does_not_cost_lockstep():
    generator = random.Random(2)
    choices = [tried(lambda *_: {"peak_rss_mb": generator.choice([164.4, 166.5, 168.2])})[0].choice for _ in range(300)]
    assert sum(choice.pairing == "lockstep" for choice in choices) >= 294


def test_less_growth_is_allowed_where_it_would_shrink_a_change():
    assert decided(taking(0.75), baseline=taking(0.75))[0].choice.pairing == "lockstep"
    assert decided(taking(0.98), taking(1.3), baseline=taking(0.75))[0].choice == Choice("slowed", "baseline")


def test_idle_thread_pools_are_no_parallel_work():
    def reading(_side, kind, _number):
        return {**taking(0.5), **({"parallel_s": 0.14, "overlap_s": 8, "cpu_s": 8.5} if kind == "alone" else {})}

    assert tried(reading, room=Room(64, 1000))[0].choice.pairing == "lockstep"


def test_on_one_cpu_nothing_is_parallel():
    assert decided({"parallel_s": 0.9, "overlap_s": 0.9}, room=Room(1, 1000))[0].choice.pairing == "lockstep"


@pytest.mark.parametrize(("hidden", "least", "most"), [(1, 0.99, 1), (1.25, 0, 0.01), (0.8, 0, 0.01)])
def test_runs_alone_see_a_hidden_quarter_on_a_machine_of_ordinary_noise(hidden, least, most):
    """Each run alone varies by 6%, and lockstep reads no change at all."""
    generator = random.Random(1)

    def reading(side, kind, _):
        noise = math.exp(generator.gauss(0, 0.06 if kind == "alone" else 0.003))
        return taking(noise * (hidden if (side, kind) == ("branch", "alone") else 1))

    assert least <= sum(tried(reading)[0].choice.pairing == "lockstep" for _ in range(1000)) / 1000 <= most


@pytest.mark.parametrize(("hidden", "least", "most"), [(1, 0.9, 1), (1.25, 0, 0.03)])
def test_slow_moments_of_the_machine_neither_cost_lockstep_nor_hide_a_change(hidden, least, most):
    """Two runs in five meet a slow moment. In lockstep, that moment hits both sides, and leaves 1% of noise."""
    generator, moments = random.Random(3), {}

    def slowdown():
        return generator.expovariate(4) if generator.random() < 0.4 else 0

    def reading(side, kind, _):
        if kind == "alone" or side == "baseline":
            moments[kind] = slowdown()
        return taking(
            math.exp(moments[kind] + generator.gauss(0, 0.007)) * (hidden if (side, kind) == ("branch", "alone") else 1)
        )

    assert least <= sum(tried(reading)[0].choice.pairing == "lockstep" for _ in range(500)) / 500 <= most


def on_a_contended_core(generator, hidden, *, is_read_right):
    """The decision and the number of rounds alone, where each run alone meets another amount of contention."""

    def reading(side, kind, _):
        contention, elsewhere = (1.7 ** generator.choice((0, generator.random(), 1)) for _ in range(2))
        if kind != "alone":
            return taking(1.3 * generator.gauss(1, 0.005))
        seconds = contention**0.9 * generator.gauss(1, 0.03) * (hidden if side == "branch" else 1)
        return {**taking(seconds), "contention": contention if is_read_right else elsewhere}

    decision, kinds = tried(reading)
    return decision.choice.cause, kinds.count("alone")


def test_knowing_the_contention_saves_most_rounds_alone():
    generator = random.Random(1)
    known, unknown = (
        [on_a_contended_core(generator, 1, is_read_right=is_right) for _ in range(50)] for is_right in (True, False)
    )
    assert {cause for cause, _ in known} == {"confirmed"}
    assert sum(rounds for _, rounds in known) < 0.4 * sum(rounds for _, rounds in unknown)


@pytest.mark.parametrize(("is_read_right", "most"), [(True, 0), (False, 8)])
def test_allowing_for_contention_does_not_explain_a_hidden_change_away(is_read_right, most):
    generator = random.Random(1)
    causes = [on_a_contended_core(generator, 1.3, is_read_right=is_read_right)[0] for _ in range(100)]
    assert causes.count("confirmed") <= most


@pytest.mark.parametrize("fast", ["alone", "shared"])
def test_one_fast_moment_of_a_slow_machine_does_not_cost_lockstep(fast):
    decision, _ = tried(lambda _, kind, number: taking(1 if (kind, number) == (fast, 0) else 1.7))
    assert decision.choice.cause == "confirmed"


@pytest.mark.parametrize(("sensitivity", "growth", "cause"), [(1, 1, "confirmed"), (0, 1.6, "slowed")])
def test_contention_is_not_blamed_on_lockstep_and_does_not_excuse_it(sensitivity, growth, cause):
    def reading(_, kind, number):
        is_contended = number >= 2 if kind == "alone" else True
        contention = 1.7 if is_contended and (kind, number) not in (("alone", 3), ("alone", 4)) else 1
        return {**taking(contention**sensitivity * (1 if kind == "alone" else growth)), "contention": contention}

    assert tried(reading)[0].choice.cause == cause


def test_what_all_sides_do_is_blamed_on_none():
    pool = {"parallel_s": 0.5, "overlap_s": 0.5}
    both, _ = decided({**pool, "overlap_s": 0.7}, baseline=pool)
    assert both.choice.reason == "the program works on several CPUs at once"
    assert decided(pool)[0].choice.reason == "branch works on several CPUs at once"
    syncing = dict.fromkeys(("baseline", "branch"), Footprint(syncs=True))
    assert decided(footprints=syncing)[0].choice.reason.startswith("the program waits for the disk")


@pytest.mark.parametrize("kind", ["alone", "shared", "crowded"])
@pytest.mark.parametrize("ending", [{"status": -11}, {"status": 139}, {"status": -9, "timed_out": True}])
def test_a_crash_is_a_failure_in_any_round(kind, ending):
    step, _ = tried(lambda side, now, _: ending if (side, now) == ("branch", kind) else {})
    assert isinstance(step, TrialFailure) and step.attempt.stopped == ["branch"]


def test_an_orderly_exit_is_blamed_on_sharing_only_if_it_comes_every_time():
    assert decided(shared={"status": 1})[0].choice.cause == "fails_together"
    once, _ = tried(lambda *run: {"status": 1} if run == ("branch", "shared", 0) else {})
    assert isinstance(once, TrialFailure)


def test_an_undecided_test_that_is_too_short_for_lockstep_is_told_so():
    report = analyse(recording({"t": {"baseline": noisy(0.01, 5, 0.3), "branch": noisy(0.01, 5, 0.3, seed=1)}}))
    for cause, count in (("too_short", 1), ("parallel", 0)):
        advice = list(suggestion([CasePairing(Case("t"), "sequential", "", False, cause)], report.results))
        assert [text.startswith("Give t more work") for text in advice] == [True] * count


def test_an_earlier_choice_stands_unless_the_warm_up_now_speaks_against_it():
    assert decided(earlier=Choice("confirmed")) == (Decision(Choice("confirmed")), [])
    assert decided(earlier=Choice("contradicted"))[0].choice.cause == "contradicted"
    assert decided(earlier=Choice("confirmed"), footprints={"branch": Footprint(syncs=True)})[0].choice.cause == "disk"


@pytest.mark.parametrize(("wall_s", "loops"), [(0.6, 2), (1, 2), (1.9, 2), (3.2, 6), (50, 8)])
def test_a_busy_machine_takes_more_busy_loops_to_show_a_side_that_spins(wall_s, loops):
    footprints = {"baseline": Footprint(), "branch": Footprint()}
    alone = Attempt([], dict.fromkeys(footprints, replace(PLAIN, wall_s=wall_s)))
    assert trial.busy_loops(PairingEvidence(PairingRequest("auto"), ROOMY, footprints, alone=[alone])) == loops
