"""Verdicts against runs from another time, on seeded numbers."""

import math
import random
from dataclasses import replace

import pytest

from pipeline.analysis.report import analyse
from pipeline.model.metrics import own_metric
from pipeline.model.runs import Calibration, Experiment, Host, Plan, Recording, Run, SideInfo
from plots.wording import story

pytestmark = pytest.mark.quick
COMMAND = ("perf-compare", "--skip-baseline", "--iterations", "10", "--", "tool", "--skip-baseline")
EXPERIMENT = Experiment(
    "", "", Plan(10), (SideInfo("baseline"), SideInfo("branch")), (), command=COMMAND, host=Host("h"), finished=True
)


def side(name, work=1.0, *, speed=1.0, crowd=1.0, asleep=0.0, noise=0.01, seed=0, **fields):
    """Ten runs on a machine that takes `speed` times as long, and gives the program one `crowd`-th of a CPU."""
    generator, runs = random.Random(f"{name}{seed}"), []
    for number in range(1, 11):
        cpu_s, probe_s = (time_s * speed * math.exp(generator.gauss(0, noise)) for time_s in (work, 0.015))
        values = {"wall_s": cpu_s * crowd + asleep, "cpu_s": cpu_s, "peak_rss_mb": 100}
        run = Run("t", None, name, number, name, values=values, queued_s=cpu_s * (crowd - 1))
        runs.append(replace(run, **{"calibration": Calibration(probe_s, probe_s * crowd), **fields}))
    return runs


def report(before, after):
    return analyse(Recording(EXPERIMENT, (*before, *after)))


def cell(before, after, metric="wall_s"):
    return next(result for result in report(before, after).results if result.metric == metric)


@pytest.mark.parametrize(("work", "verdict"), [(1.3, "worse"), (0.7, "better"), (1, "same")])
def test_on_a_steady_machine_a_stored_baseline_gives_verdicts(work, verdict):
    assert cell(side("baseline", noise=0.002), side("branch", work, noise=0.002)).verdict == verdict


@pytest.mark.parametrize(
    ("before", "after", "phrase"),
    [
        ({}, {"speed": 1.3}, "speed of the machine"),
        ({"speed": 1.3}, {"work": 1.3}, "speed of the machine"),
        ({"crowd": 3}, {"work": 1.2}, "busy"),
        ({}, {"crowd": 3}, "busy"),
        ({"crowd": 3, "queued_s": 0}, {}, "busy"),
        ({"asleep": 2, "waits_for": "disk"}, {"asleep": 4, "waits_for": "disk"}, "disk"),
        ({"work": 1.2, "pairing": "lockstep", "growth": (1.1, 1.25)}, {}, "lockstep"),
        ({"calibration": None}, {"work": 1.5}, "without a measure"),
    ],
    ids=["slower", "faster", "was busy", "is busy", "children queued", "disk", "lengthened", "earlier release"],
)
def test_what_the_machine_can_explain_gets_no_verdict(before, after, phrase):
    found = report(side("baseline", **before), side("branch", **after))
    wall = found.results[0]
    assert (wall.verdict, wall.runs_needed) == ("inconclusive", None) and "probably" not in story.headline(found)
    assert phrase in wall.note and "without --skip-baseline" in wall.note
    assert story.settling(found).endswith(": perf-compare --iterations 10 -- tool --skip-baseline")


def test_a_change_beyond_the_drift_is_a_verdict_and_its_interval_holds_the_truth():
    wall = cell(side("baseline"), side("branch", 2, speed=1.3))
    assert wall.verdict == "worse" and wall.interval_pct[0] < 100 < wall.interval_pct[1]
    assert cell(side("baseline", calibration=None), side("branch", 3)).verdict == "worse"


def test_a_baseline_from_lockstep_does_not_hide_a_slowdown():
    before = side("baseline", 1.05, pairing="lockstep", growth=(0.9, 1.2))
    assert cell(before, side("branch", 1.3, is_own_time=True)).verdict == "worse"


def test_drift_does_not_touch_what_does_not_depend_on_it():
    before, after = side("baseline", 0.01, asleep=1), side("branch", 0.01, asleep=1.1, speed=1.5)
    assert (cell(before, after).verdict, cell(before, after, "peak_rss_mb").verdict) == ("worse", "same")
    assert cell(side("baseline", crowd=3), side("branch", 1.2), "cpu_s").verdict == "worse"


def test_a_rate_falls_on_a_slower_machine_and_a_count_does_not():
    metrics = (own_metric("rate", "1/s", lower_is_better=False), own_metric("calls"))

    def with_own(runs, calls):
        own = ({**run.values, "rate": 1 / run.values["cpu_s"], "calls": calls} for run in runs)
        return [replace(run, values=values, metrics=metrics) for run, values in zip(runs, own, strict=True)]

    before, after = with_own(side("baseline"), 1000), with_own(side("branch", speed=1.3), 1100)
    assert (cell(before, after, "rate").verdict, cell(before, after, "calls").verdict) == ("inconclusive", "worse")


def test_equal_code_on_a_moody_machine_is_hardly_ever_a_change():
    generator = random.Random(3)
    verdicts = [
        cell(*(side(name, speed=generator.uniform(1, 1.7), noise=0.08, seed=seed) for name in ("baseline", "branch")))
        for seed in range(300)
    ]
    assert sum(result.verdict in ("better", "worse") for result in verdicts) <= 3


def test_same_in_lockstep_allows_for_a_change_that_reads_too_small():
    def paired(work, pairing, growth=None):
        fields = {"noise": 0, "pairing": pairing, "growth": growth}
        both = side("baseline", **fields), side("branch", work, **fields)
        return cell(*([replace(run, session="one") for run in runs] for runs in both))

    assert (paired(1.03, "lockstep").verdict, paired(1.044, "sequential").verdict) == ("same", "same")
    assert paired(1.044, "lockstep").verdict == "inconclusive" and "too small" in paired(1.044, "lockstep").note
    assert [paired(1.036, "lockstep", (most, most)).verdict for most in (1.1, 1.4)] == ["same", "inconclusive"]
