"""The choice between lockstep and sequential, on made-up readings."""

from dataclasses import replace

import pytest
from pipeline.measure.trial import Attempt, Room, decide

from pipeline.measure.pairing import lockstep
from variants.system.process import Outcome

pytestmark = pytest.mark.quick
PLAIN = Outcome(0, False, False, wall_s=1, cpu_s=1, peak_rss_mb=100, started_at=0)


def decided(alone=(), together=(), *, cpus=8, free_mb=1000, baseline=None):
    """The choice and the ways that were run. Each reading holds the branch's differences from a plain run."""
    ways = []

    def attempt(way):
        readings = (together if way is lockstep else alone) or [{}]
        branch = replace(PLAIN, **readings[min(ways.count(way), len(readings) - 1)])
        ways.append(way)
        first = PLAIN if way is lockstep else replace(PLAIN, **baseline or {})
        return Attempt([], {"baseline": first, "branch": branch})

    return decide(attempt, Room(cpus, free_mb), insist=False).choice, ways


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ({"alone": [{"opened_device": True}]}, "GPU"),
        ({"free_mb": 220}, "memory"),
        ({"alone": [{"cpu_s": 0.01}], "baseline": {"cpu_s": 0.01}}, "too soon"),
        ({"alone": [{"parallel_s": 0.1}]}, "several CPUs"),
        ({"alone": [{"parallel_s": 0.5}], "baseline": {"parallel_s": 0.5}}, "several CPUs"),
    ],
)
def test_what_shows_alone_is_never_run_together(setting, phrase):
    choice, ways = decided(**setting)
    assert (choice.pairing, phrase in choice.reason, lockstep in ways) == ("sequential", True, False)


@pytest.mark.parametrize(
    ("alone", "together", "phrase"),
    [
        ({}, {"cpu_s": 2}, "cache"),
        ({}, {"cpu_s": 0.5}, "times itself"),
        ({}, {"waiting_s": 0.1}, "waits longer"),
        ({"waiting_s": 0.2, "wall_s": 1.2}, {"waiting_s": 0.1}, "waits less"),
        ({}, {"status": -9, "timed_out": True}, "timed out beside"),
    ],
)
def test_a_side_that_behaves_otherwise_together_runs_sequentially(alone, together, phrase):
    choice, _ = decided([alone], [together])
    assert choice.pairing == "sequential" and phrase in choice.reason and "branch" in choice.reason


def test_one_slow_moment_of_the_machine_does_not_cost_lockstep():
    assert decided(together=[{"cpu_s": 2}, {}])[0].pairing == "lockstep"
    assert len(decided()[1]) == 2


def test_less_growth_is_allowed_where_it_would_shrink_a_change():
    grown = {"wall_s": 0.75, "cpu_s": 0.75}
    assert decided([grown], baseline=grown)[0].pairing == "lockstep"
    assert "slows baseline" in decided([{"wall_s": 1.1, "cpu_s": 1.1}], [{"cpu_s": 1.3}], baseline=grown)[0].reason


def test_idle_thread_pools_are_no_parallel_work_however_many_cpus_they_spin_on():
    spinning = {"parallel_s": 0.1, "cpu_s": 7}
    assert decided([spinning], baseline=spinning, cpus=64)[0].pairing == "lockstep"


def test_on_one_cpu_nothing_is_parallel():
    assert decided([{"parallel_s": 0.9}], cpus=1)[0].pairing == "lockstep"
