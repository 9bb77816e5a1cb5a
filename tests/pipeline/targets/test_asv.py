"""asv suites, run by the real asv_runner."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pipeline.measure.work import SCRATCH, Round, Task
from pipeline.measure.workspace import Workspace
from pipeline.model.runs import Case, Run
from pipeline.targets.asv.settings import benchmark_folder
from pipeline.targets.asv.suite import Suite
from pipeline.targets.test import ANSWER_FILE
from tests.support.program import Repo

CONFIG = '[target]\npairing = "auto"\n[tests.suite]\nformat = "asv"\n'
LIBRARY = """\
SIZE = {size}
def search(n):
    return sum(range(n * {factor}))
"""
BENCHMARKS = """\
import time
import library

class Search:
    params = [[100, 1000], ["a", "b"]]
    param_names = ["rows", "way"]
    def setup(self, rows, way):
        if way == "b":
            raise NotImplementedError
        self.fresh = [rows]
    def time_search(self, rows, way):
        library.search(self.fresh.pop())

class Cached:
    def setup_cache(self):
        return 7
    def track_size(self, cached):
        return cached * library.SIZE
    track_size.unit = "rows"

def time_nap():
    time.sleep(0.02 * library.SIZE)

def peakmem_block():
    b"x" * (library.SIZE * 60_000_000)

def time_broken():
    assert library.SIZE == 1, "wrong size"
"""
FILES = {"perf-compare.toml": CONFIG, "asv.conf.json": '{\n// where\n"benchmark_dir": "speed",\n}'}
FLAGS = ("--formats", "json")
pytestmark = pytest.mark.xdist_group("asv")


def prepare(repo):
    """The benchmarks are not even committed, and asv would run them on both commits all the same."""
    slow = LIBRARY.format(size=3, factor=200)
    repo.branch_from({**FILES, "library.py": LIBRARY.format(size=1, factor=10)}, {"library.py": slow})
    repo.write({"speed/__init__.py": "", "speed/core.py": BENCHMARKS})
    return repo


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return prepare(Repo.create(tmp_path_factory.mktemp("asv") / "project"))


def test_each_kind_of_benchmark_gives_its_own_number(suite):
    done = suite.run(*FLAGS, "--iterations", 1, "--scalene-iterations", 0, "--pairing", "sequential")

    def ratio(name, metric="time_s", **keys):
        cell = done.cell(f"suite/core.{name}", metric, **keys)
        return cell["value"] / cell["baseline"]

    assert all(ratio("Search.time_search(N, 'a')", size=size) > 5 for size in (100, 1000))
    assert ratio("time_nap") > 1.5 and ratio("peakmem_block", "peakmem_bytes") > 2
    assert done.cell("suite/core.Cached.track_size", "track_rows")["value"] == 21
    assert {result["metric"] for result in done.report["results"]} == {"time_s", "peakmem_bytes", "track_rows"}
    (failure,) = done.report["failures"]
    assert (failure["test"], failure["variant"]) == ("suite/core.time_broken", "feature")
    assert "wrong size" in failure["stderr"] and "time_search(N, 'b')" in done.stdout


def test_a_slowdown_trips_the_gate_has_its_line_and_can_be_replotted(suite):
    chosen = ("--tests", "suite/core.Search.time_search(N, 'a') [1000]")
    rounds = ("--iterations", 5, "--scalene-iterations", 1, "--profiler", "py-spy")
    done = suite.run(*FLAGS, *chosen, *rounds, "--fail-on-regression")
    assert done.status == 1 and done.cell("suite/core.Search.time_search(N, 'a')", "time_s")["verdict"] == "worse"
    top = done.report["hotspots"][0]
    assert (top["file"], top["line"], top["profiler"]) == (
        "library.py",
        3,
        "py-spy",
    ) and "library.py:3 in search" in done.stdout
    results = done.report["results"]
    again = suite.run(*FLAGS, "--skip-build", "--skip-baseline")
    assert again.report["results"] == results and "Asking" not in again.stderr


@pytest.mark.parametrize(
    ("files", "flags", "phrase"),
    [
        ({"speed/core.py": "import absent\n"}, (), "No module named 'absent'"),
        ({}, ("--tests", "nothing"), "No benchmark of suite matches nothing"),
        ({"asv.conf.json": '{"benchmark_dir": "../up"}'}, (), "inside"),
        ({"perf-compare.toml": CONFIG + 'command = ["asv"]'}, (), "Leave command out"),
    ],
)
def test_a_suite_that_cannot_run_is_refused_with_the_cause(repo, files, flags, phrase):
    prepare(repo).write(files)
    repo.run(*FLAGS, *flags).assert_refused(phrase)


def test_a_branch_that_crashes_on_import_has_failed(repo):
    prepare(repo).write({"library.py": "import os\nos.kill(os.getpid(), 11)\n"})
    done = repo.run(*FLAGS, "--iterations", 1, "--scalene-iterations", 0, "--tests", "time_nap")
    assert done.status == 3 and "signal 11" in done.report["failures"][0]["reason"]


def test_parameters_keep_their_meaning_across_processes_and_sides_and_a_first_call_counts(repo):
    benchmarks = """
        import functools, time, library
        def track_set(word): return ord(word)
        track_set.params = list({"a", "b", "c"})
        def track_sizes(size): return size * library.SIZE
        track_sizes.params = [100, 200][: library.SIZE]
        @functools.cache
        def fill(): time.sleep(0.05)
        def time_cold(): fill()
        time_cold.number, time_cold.repeat, time_cold.warmup_time = 1, 1, 0
    """
    prepare(repo).write({"speed/core.py": benchmarks})
    done = repo.run(*FLAGS, "--iterations", 2, "--scalene-iterations", 0, "--pairing", "sequential")
    assert [done.cell(f"suite/core.track_set('{word}')", "track")["value"] for word in "abc"] == [97, 98, 99]
    assert done.cell("suite/core.track_sizes", "track", size=100)["change_pct"] == 200
    assert done.cell("suite/core.time_cold", "time_s")["value"] >= 0.05


def test_the_suite_is_found_at_any_depth_but_not_in_copies(repo):
    copies = {f"{folder}/asv.conf.json": "{}" for folder in ("build/lib", "third_party/other", "a/node_modules")}
    repo.write({".gitignore": "build\n", **copies, "tools/dev/speed/asv.conf.json": '{"benchmark_dir": "suite"}'})
    assert benchmark_folder(repo.path, "here") == "tools/dev/speed/suite"


CACHED = """\
import library
def setup_cache():
    return library.DELAY
setup_cache.timeout = 500
def track_delay(cached):
    return cached
track_delay.unit, track_delay.timeout = library.UNIT, 40
"""


def test_setup_cache_has_its_own_timeout_and_a_tracked_value_its_unit(tmp_path):
    """The driver really runs, but without a checkout, a build or rounds."""
    settings = {}
    for side, library in (("old", "DELAY, UNIT = 900, 'ms'"), ("new", "DELAY, UNIT = 1.8, 's'")):
        (tmp_path / side / "speed").mkdir(parents=True)
        for name, text in {"library.py": library, "speed/__init__.py": "", "speed/core.py": CACHED}.items():
            (tmp_path / side / name).write_text(text)
        build = SimpleNamespace(name=side, source=tmp_path / side, environment=SimpleNamespace(python=sys.executable))
        settings[side] = SimpleNamespace(build=build, workdir=tmp_path, size=None)

    def run(argv, side):
        words = [word.replace(SCRATCH, str(tmp_path)) for word in argv]
        subprocess.run(words, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / side)}, check=True)
        return json.loads((tmp_path / ANSWER_FILE).read_text())

    def ask(test):
        return {side: run(test.command(setting).argv, side) for side, setting in settings.items()}

    ask.agreed_calls = lambda _, proposed: proposed
    (test,) = Suite("asv", "speed", lambda build: {}, "", None).listed(ask, tmp_path)
    command = test.command(settings["new"])
    assert (test.timeout_s, command.setup_timeout_s) == (80, 1000)
    run(command.setup, "new")
    run(command.argv, "new")
    (measured,) = command.collect(SimpleNamespace(run=Run(test.name, None, "new", 1, "s"), scratch=tmp_path))
    assert measured.values == {"track_ms": pytest.approx(1800)}

    limits = []
    supervisor = SimpleNamespace(run=lambda launch: limits.append(launch.timeout_s) or SimpleNamespace(ok=True))
    context = SimpleNamespace(pycache=tmp_path, seed=0, cpus=None)
    planned = Round(Task(Case(test.name), {"new": command}, test.timeout_s), "bare", 1, ("new",))
    workspace = Workspace("new", context, tmp_path / "workspace")
    workspace.set_up(planned, supervisor)
    assert (limits, workspace.launch(planned).timeout_s) == ([1000], 80)
    shutil.rmtree(workspace.tmp)
