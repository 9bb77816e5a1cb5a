"""The benchmarks of a Python suite are warmed up together, and each still gets its own findings."""

import pytest

from pipeline.measure.worker import Worker
from tests.pipeline.measure.test_reach import coverage, footprints_of_a_run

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


def suite_of(repo, benchmarks, **more):
    files = {"perf-compare.toml": CONFIG, "asv.conf.json": "{}", "benchmarks/__init__.py": ""}
    benchmarks += "time_a.number = time_a.repeat = time_b.number = time_b.repeat = 2\n"
    files |= {f"benchmarks/{name}.py": text for name, text in {"all": benchmarks, **more}.items()}
    repo.branch_from({**files, "library.py": LIBRARY.format(100)}, {"library.py": LIBRARY.format(200)})


@pytest.mark.parametrize("folder", ["'.'", "os.environ['TMPDIR']"])
def test_a_file_that_one_benchmark_leaves_does_not_hide_the_code_of_the_next(repo, folder):
    suite_of(
        repo,
        f"import os, library\nMADE = {folder} + '/made'\n"
        "def time_a(): open(MADE, 'w').close()\n"
        "def time_b(): os.path.exists(MADE) or library.second()\n",
    )
    done = repo.quick("--jobs", 1, "--fail-on", "untested")
    assert (done.status, coverage(done)) == (0, {"library.py": (1, 1)})


def test_a_failure_is_reported_although_a_second_warm_up_passes(repo):
    suite_of(
        repo,
        "import sys, library\ndef time_a(): pass\n"
        "def time_b(): assert not sys.argv[0].endswith('rehearsal.py'), 'only once'\n",
    )
    done = repo.quick("--jobs", 1)
    assert (done.status, "only once" in done.stdout) == (3, True)
    assert {cell["test"] for cell in done.report["results"] if cell["verdict"] == "failed"} == {"suite/all.time_b"}


def test_the_imports_of_a_skipped_benchmark_test_nothing(repo):
    skipped = "import library\nlibrary.second()\ndef setup(): raise NotImplementedError\ndef time_c(): pass\n"
    suite_of(repo, "def time_a(): pass\ndef time_b(): pass\n", gpu=skipped)
    assert coverage(repo.quick("--jobs", 1)) == {"library.py": (0, 1)}


def test_a_benchmark_that_hangs_does_not_get_the_limit_of_another(repo):
    suite_of(
        repo,
        "import sys, time\ndef time_a(): pass\ndef time_b(): 'survey' in sys.argv or time.sleep(3600)\n"
        "time_a.timeout, time_b.timeout = 3600, 1\n",
    )
    assert "timed out" in repo.quick("--jobs", 1).stdout
