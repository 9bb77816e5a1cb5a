"""A suite's rounds go to the benchmarks that are undecided, and those that only compute run in lockstep."""

import json
import sys
import textwrap

import pytest

from tests.support.background import stored_runs
from tests.support.program import is_running
from variants.system.fork_server import ForkServer
from variants.system.process import Launch

# Debian's Google Benchmark is too old to take a number of iterations. This program has the flags and the JSON of a
# newer one. benchmarks/google_suite.py runs the real library.
STAND_IN = r"""
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
static double now(clockid_t clock) { struct timespec t; clock_gettime(clock, &t); return t.tv_sec * 1e9 + t.tv_nsec; }
static void *burn(void *ns) { double end = now(CLOCK_THREAD_CPUTIME_ID) + (long) ns; while (now(CLOCK_THREAD_CPUTIME_ID) < end); return 0; }
static void steady(void) { burn((void *) 1000000); }
static void grows(void) { burn((void *) (CHANGED ? 1500000L : 1000000L)); }
static void hands_over(void) { steady(); pthread_t other; if (CHANGED) { pthread_create(&other, 0, burn, (void *) 2000000); pthread_join(other, 0); } }
static long prepared;
static void prepares(void) { prepared = 1; steady(); }
static void relies(void) { burn((void *) (!prepared ? 20000L : CHANGED ? 3000000L : 1000000L)); }
static void sleeps(void) { burn((void *) 5000); if (CHANGED) usleep(10000); }
static const struct { const char *name; void (*work)(void); } ALL[] = {BENCHMARKS};
int main(int count, char **words) {
    const char *filter = ".", *out = 0, *length = "0.02", *comma = "";
    for (int i = 1; i < count; i++) {
        if (!strncmp(words[i], "--benchmark_filter=", 19)) filter = words[i] + 19;
        if (!strncmp(words[i], "--benchmark_out=", 16)) out = words[i] + 16;
        if (!strncmp(words[i], "--benchmark_min_time=", 21)) length = words[i] + 21;
    }
    regex_t wanted;
    regcomp(&wanted, filter, REG_EXTENDED);
    FILE *json = fopen(out, "w");
    fprintf(json, "{\"context\": {\"executable\": \"suite\", \"mhz_per_cpu\": 1000%s}, \"benchmarks\": [", VERSION);
    for (int i = 0; i < sizeof ALL / sizeof *ALL; i++) {
        if (regexec(&wanted, ALL[i].name, 0, 0, 0)) continue;
        long iterations = strchr(length, 'x') ? atol(length) : 20;
        double real = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID);
        for (long n = 0; n < iterations; n++) ALL[i].work();
        real = (now(CLOCK_MONOTONIC) - real) / iterations, cpu = (now(CLOCK_THREAD_CPUTIME_ID) - cpu) / iterations;
        fprintf(json, "%s{\"name\": \"%s\", \"run_name\": \"%s\", \"run_type\": \"iteration\", \"iterations\": %ld,"
                " \"real_time\": %f, \"cpu_time\": %f, \"time_unit\": \"ns\"}", comma, ALL[i].name, ALL[i].name, iterations, real, cpu);
        comma = ",";
    }
    fprintf(json, "]}");
    return fclose(json);
}
"""  # noqa: E501
CONFIG = """
[target]
build = ["cc", "-pthread", "-g1", "suite.c", "-o", "{build}/suite"]
pairing = "auto"
[tests.suite]
command = ["{build}/suite"]
format = "google-benchmark"
"""


def google_project(repo, names, on_branch=None, *, is_new=True):
    def source(changed, names):
        version = json.dumps(', "library_version": "v1.9.5"' if is_new else "")
        listed = ", ".join(f'{{"{name}", {name.partition("/")[0].replace("on_a_gpu", "steady")}}}' for name in names)
        return {
            "suite.c": f"#define CHANGED {changed}\n#define VERSION {version}\n#define BENCHMARKS {listed}\n{STAND_IN}"
        }

    repo.branch_from({"perf-compare.toml": CONFIG, **source(0, names)}, source(1, on_branch or names))


def times(done):
    assert done.status == 0, done.stderr
    return {cell["test"]: cell for cell in done.report["results"] if cell["metric"] == "time_ns"}


def test_each_benchmark_that_only_computes_runs_in_lockstep(repo):
    google_project(repo, ["steady/8", "grows", "hands_over", "on_a_gpu/manual_time"])
    done = repo.quick(iterations=6)
    cells = times(done)
    assert set(cells) == {"suite/steady", "suite/grows", "suite/hands_over", "suite/on_a_gpu/manual_time"}
    reasons = {entry["test"]: entry["reason"] for entry in done.report["pairing"]}
    assert (cells["suite/hands_over"]["pairing"], reasons["suite"]) == ("sequential", "it times itself")
    assert cells["suite/hands_over"]["estimate_pct"] > 50
    in_lockstep = [cells[name] for name in ("suite/steady", "suite/grows") if cells[name]["pairing"] == "lockstep"]
    assert in_lockstep, reasons
    for cell in in_lockstep:
        expected = (None, "worse", 1.5e6) if cell["test"] == "suite/grows" else (8, "same", 1e6)
        assert (cell["size"], cell["verdict"], cell["value"]) == (*expected[:2], pytest.approx(expected[2], rel=0.05))
    again = repo.run("--skip-build", "--skip-baseline", "--formats", "json")
    assert again.report["results"] == done.report["results"]
    one = repo.quick("--tests", "suite/grows", "--pairing", "lockstep", "--skip-build")
    assert {cell["test"] for cell in one.report["results"]} == {"suite/grows"}


def test_an_old_library_stays_whole(repo):
    google_project(repo, ["steady/8", "grows"], is_new=False)
    assert set(times(repo.quick())) == {"suite/steady", "suite/grows"}
    assert {run.task_case.test for run in stored_runs(repo)} == {"suite"}


def test_a_benchmark_that_relies_on_an_earlier_one_keeps_the_program_whole(repo):
    google_project(repo, ["prepares", "relies"])
    assert times(repo.quick())["suite/relies"]["baseline"] >= 1e6
    assert {run.task_case.test for run in stored_runs(repo)} == {"suite"}


@pytest.mark.parametrize("added", ["grows", "on_a_gpu/manual_time"])
def test_a_benchmark_on_one_side_only_is_missing_and_no_failure(repo, added):
    google_project(repo, ["steady", "prepares"], ["steady", added])
    missing = {test for test, cell in times(repo.quick()).items() if cell["verdict"] == "missing"}
    assert missing == {"suite/prepares", f"suite/{added}"}


def test_a_benchmark_that_starts_to_sleep_gets_few_iterations(repo):
    google_project(repo, ["sleeps"])
    assert times(repo.quick("--timeout", 10))["suite/sleeps"]["value"] >= 1e7


PYTEST_SUITE = """
import os, time, pytest
IS_BRANCH, STARTED_BY, prepared = os.path.exists("README"), os.getpid(), []
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""


@pytest.fixture
def pytest_project(repo, monkeypatch):
    # The plugin turns itself off in a worker of pytest-xdist.
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)

    def make(tests, pairing="auto"):
        words = [sys.executable, "-m", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-max-time=0.02"]
        config = f'[tests.suite]\ncommand = {json.dumps(words)}\nformat = "pytest-benchmark"\npairing = "{pairing}"\n'
        config += 'env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }'
        # The plugin takes a second to describe the CPU.
        conftest = "import pytest_benchmark.plugin as plugin\nplugin.get_cpu_info = dict\n"
        files = {"conftest.py": conftest, "test_work.py": PYTEST_SUITE + textwrap.dedent(tests)}
        repo.branch_from({"perf-compare.toml": config, **files}, {"README": ""})

    return make


def pytest_cells(done):
    return {(cell["test"].partition("::")[2], cell["size"]): cell for cell in done.report["results"]}


def test_each_pytest_benchmark_that_only_computes_runs_in_lockstep(repo, pytest_project):
    pytest_project(
        """
        @pytest.mark.parametrize("size", [1, 20])
        def test_grows(benchmark, size):
            benchmark(burn, size * (0.0015 if IS_BRANCH else 0.001))
        def test_pedantic(benchmark):
            assert benchmark.pedantic(lambda: burn(0.01) or 7, rounds=8) == 7
        def test_starts_to_sleep(benchmark):
            benchmark(lambda: (burn(0.001), IS_BRANCH and time.sleep(0.01)))
        """,
        "lockstep",
    )
    cells = pytest_cells(repo.quick(iterations=5))
    expected = {("test_grows", 1): 0.0015, ("test_grows", 20): 0.03, ("test_pedantic", None): 0.01}
    # The other side's turns are not in the time, even where a call is longer than a turn.
    assert {name: cells[name]["value"] for name in expected} == pytest.approx(expected, rel=0.1)
    assert [(cells[name]["pairing"], cells[name]["verdict"]) for name in expected] == [
        ("lockstep", verdict) for verdict in ("worse", "worse", "same")
    ]
    sleeper = cells["test_starts_to_sleep", None]
    assert (sleeper["pairing"], sleeper["value"] > 0.01) == ("sequential", True)


def test_benchmarks_share_interpreters_but_none_gets_the_same_one_twice(repo, pytest_project):
    """Each benchmark reports the id of the process that imported it, in place of a time."""
    pytest_project(
        """
        @pytest.mark.parametrize("name", "abc")
        def test_id(benchmark, name):
            # A process that mostly waits ends its trial after one round, so no round uses up further interpreters.
            time.sleep(0.5)
            benchmark.pedantic(burn, (0.001,))
            benchmark.stats.stats.data[:] = [STARTED_BY]
            vars(benchmark.stats.stats).pop("sorted_data", None)
        """
    )
    assert repo.quick("--jobs", 1, iterations=4).status == 0
    runs = [(run.test, run.variant, run.values["time_s"]) for run in stored_runs(repo)]
    assert len(set(runs)) == len(runs) == 24
    assert len({(side, process) for _, side, process in runs}) == len({process for *_, process in runs}) == 8


@pytest.mark.parametrize("alone", ["burn(0.00001)", "1 / 0"])
def test_a_pytest_benchmark_that_relies_on_an_earlier_test_keeps_the_suite_whole(repo, pytest_project, alone):
    pytest_project(
        f"""
        def test_prepares():
            prepared.append(1)
        def test_relies(benchmark):
            benchmark(lambda: burn(0.001) if prepared else {alone})
        """
    )
    assert pytest_cells(repo.quick(iterations=1))["test_relies", None]["baseline"] >= 0.001
    assert {run.task_case.test for run in stored_runs(repo)} == {"suite"}


def test_a_benchmark_that_fails_in_a_fork_is_failed_with_its_error(repo, pytest_project):
    pytest_project(
        """
        def test_late(benchmark):
            benchmark(burn, 0.001)
            assert not (IS_BRANCH and STARTED_BY != os.getpid() and benchmark.stats.stats.rounds > 1), "too late"
        """
    )
    done = repo.quick(iterations=2)
    assert (done.status, pytest_cells(done)["test_late", None]["verdict"]) == (3, "failed")
    assert "too late" in done.stdout


def test_a_fork_does_not_pay_for_copying_its_servers_memory(repo, pytest_project):
    """The benchmark reports its page faults, in place of a time. Its data lies on 4,000 pages."""
    pytest_project(
        """
        import resource
        DATA = [bytes(4000) + bytes([number % 256]) for number in range(4000)]
        def faults():
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        def test_walk(benchmark):
            before = faults()
            benchmark.pedantic(lambda: (burn(0.1), sum(map(len, DATA))))
            benchmark.stats.stats.data[:] = [(faults() - before + 1) * (STARTED_BY != os.getpid() or 0.001)]
            vars(benchmark.stats.stats).pop("sorted_data", None)
        """
    )
    assert 1 <= pytest_cells(repo.quick())["test_walk", None]["value"] < 500


def test_a_short_sample_is_timed_by_the_plugins_own_clock(repo, pytest_project):
    pytest_project(
        """
        def test_tiny(benchmark):
            clocks = set()
            benchmark.pedantic(lambda: clocks.add(benchmark._timer), rounds=1000)
            assert clocks == {time.perf_counter}
        """
    )
    assert repo.quick().status == 0
    assert {run.task_case.test for run in stored_runs(repo)} == {"suite/test_work.py::test_tiny"}


@pytest.mark.parametrize(
    "other",
    [
        "def test_other(request): request.getfixturevalue('benchmark')(list)",
        "import concurrent.futures as f; POOL = f.ThreadPoolExecutor(1); POOL.submit(list).result()\n"
        "def test_other(benchmark): benchmark(lambda: POOL.submit(list).result())",
    ],
)
def test_a_suite_stays_whole_if_a_benchmark_could_not_run_in_a_fork(repo, pytest_project, other):
    pytest_project(f"def test_plain(benchmark): benchmark(burn, 0.001)\n{other}")
    assert set(pytest_cells(repo.quick())) == {("test_plain", None), ("test_other", None)}
    assert {run.task_case.test for run in stored_runs(repo)} == {"suite"}


def test_a_suites_own_clean_up_runs_and_reused_runs_fix_the_number_of_calls(repo, pytest_project):
    """The benchmark reports its number of calls, in place of a time."""
    pytest_project(
        """
        import atexit
        os.mkdir("lock"), atexit.register(os.rmdir, os.path.abspath("lock"))
        def test_calls(benchmark):
            benchmark(burn, 0.01 if os.path.exists("slow") else 0.001)
            benchmark.stats.stats.data[:] = [len(benchmark.stats.stats.data)]
            vars(benchmark.stats.stats).pop("sorted_data", None)
        """
    )
    repo.commit({"slow": ""})
    first = pytest_cells(repo.quick())["test_calls", None]
    repo.commit({"slow": None})
    again = pytest_cells(repo.quick("--skip-baseline"))["test_calls", None]
    assert first["baseline"] == first["value"] == again["value"] <= 10


def test_a_fork_server_leaves_no_process_of_its_imports_behind(tmp_path):
    (tmp_path / "driver.py").write_text(
        "import subprocess\n"
        "def serve(args, forever):\n"
        "    open('pid', 'w').write(str(subprocess.Popen(['sleep', '600'], start_new_session=True).pid))\n"
        "    forever(len)\n"
    )
    log = tmp_path / "log"
    with ForkServer(Launch([sys.executable, str(tmp_path / "driver.py")], tmp_path, {}, log, log, 60)) as server:
        assert not server.gets_ready()
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_pytest_times_only_what_is_undecided_but_runs_every_test(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("COUNTER", str(tmp_path / "runs"))
    # The plugin turns itself off in a worker of pytest-xdist.
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    words = [sys.executable, "-m", "pytest", "-p", "pytest_benchmark.plugin"]
    suite = """
    import os
    seen, is_branch = [], os.path.exists("README")
    def reporting(benchmark, seconds):
        benchmark.pedantic(list, rounds=1)
        benchmark.stats.stats.data[:] = [seconds]
        vars(benchmark.stats.stats).pop("sorted_data", None)
    def test_exact(benchmark):
        seen.append(1)
        reporting(benchmark, 10.0 if is_branch else 1.0)
    def test_noisy(benchmark):
        assert seen
        with open(os.environ["COUNTER"] + str(is_branch), "a") as counter:
            reporting(benchmark, 1 + (counter.tell() + is_branch) % 2 / 4)
            counter.write(".")
    """
    config = f'[tests.suite]\ncommand = {json.dumps(words)}\nformat = "pytest-benchmark"\n'
    config += 'env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }'
    # The plugin takes a second to describe the CPU.
    conftest = "import pytest_benchmark.plugin as plugin\nplugin.get_cpu_info = dict\n"
    repo.branch_from({"perf-compare.toml": config, "conftest.py": conftest, "test_work.py": suite}, {"README": ""})
    done = repo.quick("--max-iterations", 7, iterations="auto")
    assert [(cell["test"].partition("::")[2], cell["runs"], cell["verdict"]) for cell in done.report["results"]] == [
        ("test_exact", 5, "worse"),
        ("test_noisy", 7, "inconclusive"),
    ]
