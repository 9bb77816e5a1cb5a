"""The benchmarks of a Python suite are warmed up together, and each still gets its own findings."""

import pytest

from pipeline.measure.worker import Worker
from tests.pipeline.measure.test_reach import footprints_of_a_run

CONFIG = '[target]\npairing = "auto"\n[tests.suite]\nformat = "asv"\n'
LIBRARY = "def first():\n    return sum(range(100))\n\n\ndef second():\n    return sum(range({}))\n"
# Few calls make a run too short for lockstep, which ends its trial at once.
BENCHMARKS = """
import os, library
def time_first(): library.first()
def time_second(): library.second()
def time_third(): {third}
for benchmark in (time_first, time_second, time_third):
    benchmark.number, benchmark.repeat = 2, 2
"""


@pytest.fixture
def warmed_up(repo, monkeypatch):
    def run(third, library=None):
        """Give the number of warm-ups, and the sides' footprints by benchmark."""
        rounds, usual = [], Worker.attempt_at

        def attempt_at(worker, seat, planned, way):
            rounds.append(planned.number)
            return usual(worker, seat, planned, way)

        monkeypatch.setattr(Worker, "attempt_at", attempt_at)
        suite = {"benchmarks/__init__.py": "", "benchmarks/all.py": BENCHMARKS.format(third=third)}
        files = {"perf-compare.toml": CONFIG, "asv.conf.json": "{}", "library.py": LIBRARY.format(100), **suite}
        repo.branch_from(files, {"library.py": library or LIBRARY.format(200)})
        found = footprints_of_a_run(repo, monkeypatch, "--jobs", "1")
        return rounds.count(0), {test.rpartition("_")[2]: footprints for test, footprints in found.items()}

    return run


def unchanged(found):
    return {name for name, footprints in found.items() if all(footprint.runs_no_change for footprint in footprints)}


def test_one_warm_up_for_each_side_tells_which_benchmarks_run_the_change(warmed_up):
    warm_ups, found = warmed_up("library.first()")
    assert (warm_ups, unchanged(found)) == (2, {"first", "third"})
    assert all(footprint.is_independent for footprints in found.values() for footprint in footprints)


def test_a_change_that_runs_in_the_imports_counts_for_every_benchmark(warmed_up):
    warm_ups, found = warmed_up("pass", LIBRARY.format(100) + "LIMIT = 2\n")
    assert (warm_ups, len(found), unchanged(found)) == (2, 3, set())


@pytest.mark.parametrize("habit", ["outside", "chooses_cpus"])
def test_what_one_benchmark_does_is_not_held_against_the_others(warmed_up, tmp_path, habit):
    third = {
        "outside": f"os.symlink('to', name := {str(tmp_path / 'link')!r}); os.unlink(name)",
        "chooses_cpus": "os.sched_setaffinity(0, os.sched_getaffinity(0))",
    }
    _, found = warmed_up(third[habit])
    assert {name: [bool(getattr(footprint, habit)) for footprint in sides] for name, sides in found.items()} == {
        "first": [False, False],
        "second": [False, False],
        "third": [True, True],
    }
