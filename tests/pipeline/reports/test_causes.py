"""Causes in compiled code, in benchmark suites and in memory, through the main command with real profilers."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.compiled import needs
from tests.support.program import CONFIG, PROGRAM, perf_compare
from tests.support.ptrace import without_system_call

# ruff: noqa: F811

pytestmark = pytest.mark.xdist_group("causes")
C_CONFIG = """\
[target]
build = ["cc", "-O2", "-g", "work.c", "main.c", "-o", "{build}/program"]
[tests.work]
command = ["{build}/program"]
"""
# The work is counted in CPU time, so that a busy machine changes nothing.
WORK = """\
#include <stdlib.h>
#include <string.h>
#include <time.h>
volatile long sum;
void *volatile kept;
void steady(void) { for (long end = clock() + STEADY_US; clock() < end;) for (int i = STEADY_US * 99; i--;) sum++; }
void work(void) { for (long end = clock() + WORK_US; clock() < end;) for (int i = 0; i < WORK_US * 99; i++) sum--; }
void hold(void) { kept = memset(malloc(MEGABYTES << 20), 1, MEGABYTES << 20); }
"""
MAIN = "void steady(void), work(void), hold(void);\nint main(void) { steady(); work(); hold(); }\n"
ROUNDS = ("--iterations", 3, "--scalene-iterations", 2)
PYTHON = ("--python", sys.executable)


def work(work_us, megabytes=1, steady_us=20_000):
    text = WORK.replace("WORK_US", str(work_us)).replace("STEADY_US", str(steady_us))
    return text.replace("MEGABYTES", str(megabytes))


def compiled(repo, after, config=C_CONFIG):
    repo.branch_from({"perf-compare.toml": config, "main.c": MAIN, "work.c": work(10_000)}, {"work.c": after})
    return repo


def first(done, key="hotspots", *names):
    assert done.report[key], done.stdout + done.stderr
    return tuple(done.report[key][0][name] for name in ("file", "line", "function", *names))


def forbidding_perf(tmp_path, *args, cwd, env=None):
    argv = [without_system_call("perf_event_open", tmp_path), *PROGRAM, *map(str, args)]
    return subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


@needs("perf")
@needs("heaptrack")
def test_a_compiled_program_has_the_lines_of_its_time_and_its_memory_in_every_output(repo, visit):
    done = compiled(repo, "// Two lines\n// further down.\n" + work(200_000, 40)).run(
        *ROUNDS, "--formats", "json,md,html"
    )
    assert first(done, "hotspots", "status", "touched") == ("work.c", 9, "work", "regressed", True)
    assert first(done, "memory_hotspots", "baseline_mb", "value_mb", "change_mb") == ("work.c", 10, "hold", 1, 40, 39)
    for text in (done.stdout, *((done.outdir / name).read_text() for name in ("summary.md", "hotspots.md"))):
        assert "work.c:9 in work" in text
        assert "work.c:10 in hold" in text
    page = visit(done.outdir / "report.html")
    assert page.locator(".cause a").all_inner_texts() == ["work.c:9 in work", "work.c:10 in hold"]
    page = visit(done.outdir / "report.html", "#test?test=work&line=work.c:10")
    assert "+39.0 MB" in page.locator(".card[data-target]").inner_text()
    assert "work" in page.locator(".flame").inner_text().split()
    again = perf_compare("report", done.outdir, "--formats", "json", cwd=repo.path, outdir=done.outdir)
    assert first(again, "memory_hotspots") == ("work.c", 10, "hold")


@needs("gperftools")
def test_where_perf_is_forbidden_another_profiler_takes_over_without_a_warning(repo, tmp_path):
    compiled(repo, work(200_000))
    done = forbidding_perf(tmp_path, *repo.flags(), *ROUNDS, "--formats", "json", cwd=repo.path)
    assert "(by gperftools)" in done.stdout, done.stdout + done.stderr
    assert "work.c:7 in work" in done.stdout
    assert "perf " not in " ".join(json.loads((repo.outdir / "report.json").read_text())["warnings"])
    refused = forbidding_perf(tmp_path, *repo.flags(), "--profiler", "perf", cwd=repo.path)
    assert (refused.returncode, "--profiler perf cannot be used" in refused.stderr) == (2, True)


def test_without_any_profiler_the_verdict_stands_and_one_line_gives_the_command(repo, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("git", "env", "sh", "cc", "as", "ld"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    done = compiled(repo, work(200_000)).run(*ROUNDS, "--formats", "json", env={"PATH": str(tmp_path / "bin")})
    assert done.status == 0, done.stderr
    assert done.cell(metric="cpu_s")["verdict"] == "worse"
    (line,) = [warning for warning in done.report["warnings"] if "No profiler" in warning]
    assert "why the time of work changed" in line
    assert "sudo apt-get install" in line


@needs("gperftools")
def test_a_profiler_that_crashes_costs_only_its_own_explanation(repo, tmp_path):
    repo.write({"../bin/perf": '#!/bin/sh\ncase "$*" in *--freq*) kill -SEGV $$;; esac\n'})
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    done = compiled(repo, work(200_000)).run(*ROUNDS, "--formats", "json", env={"PATH": path})
    assert (done.status, done.cell(metric="cpu_s")["verdict"]) == (0, "worse")
    assert first(done, "hotspots", "profiler") == ("work.c", 7, "work", "gperftools")


def test_a_change_in_waiting_is_not_profiled_and_a_note_says_why(repo):
    config = '[target]\n[tests.work]\ncommand = ["sh", "wait.sh"]\n'
    repo.branch_from({"perf-compare.toml": config, "wait.sh": "sleep 0.01", "unused.c": ""}, {"wait.sh": "sleep 0.4"})
    done = repo.run(*ROUNDS, "--formats", "json")
    assert not done.report["hotspots"]
    assert "the profilers for compiled code see no waiting" in done.warnings


def test_a_script_that_starts_python_is_told_how_to_get_a_cause(repo):
    config = '[target]\n[tests.work]\ncommand = ["sh", "-c", "python3 -S tool.py"]\n'
    burn = "import time\nwhile time.process_time() < {}: pass\n"
    repo.branch_from({"perf-compare.toml": config, "tool.py": burn.format(0)}, {"tool.py": burn.format(0.3)})
    assert "start the test's command with {python}" in repo.run(*ROUNDS, "--formats", "json").warnings


def test_a_changed_source_whose_name_is_not_utf_8_is_compared(repo):
    name, config = os.fsdecode(b"caf\xe9.c"), '[target]\n[tests.work]\ncommand = ["sh", "-c", "cat *.c"]\n'
    repo.branch_from({"perf-compare.toml": config, name: "int a;\n"}, {name: "int b;\n"})
    assert [entry["file"] for entry in repo.quick().report["changed_code"]] == ["caf?.c"]


def test_a_profiler_that_suits_no_test_is_refused(repo):
    compiled(repo, work(1)).run("--profiler", "py-spy").assert_refused("--profiler py-spy cannot be used", "Python")


@needs("gperftools")
def test_each_row_of_a_pattern_has_the_cause_of_its_program(repo):
    config = C_CONFIG + "metrics.took = { pattern = '(?P<row>\\w+): (?P<value>\\d+)', unit = 'us', better = 'lower' }\n"
    main = "#include <stdio.h>\n#include <time.h>\n" + MAIN.replace("hold(); }", 'printf("all: %ld\\n", clock()); }')
    repo.branch_from({"perf-compare.toml": config, "main.c": main, "work.c": work(10_000)}, {"work.c": work(200_000)})
    done = repo.run(*ROUNDS, "--formats", "json,md", "--profiler", "gperftools")
    row = next(line for line in (done.outdir / "summary.md").read_text().splitlines() if line.startswith("| work/all"))
    assert "work.c:7 in work" in row


@needs("gperftools")
def test_the_hotspots_command_profiles_and_compares_a_compiled_program(repo):
    for label, work_us in (("before", 20_000), ("after", 400_000)):
        repo.write({"main.c": MAIN, "work.c": work(work_us)})
        subprocess.run(["cc", "-O2", "-g", "work.c", "main.c", "-o", "program"], cwd=repo.path, check=True)
        done = perf_compare("hotspots", "--label", label, "--workdir", repo.workdir, "--", "./program", cwd=repo.path)
        assert done.status == 0, done.stderr
    assert "--label after-2" in done.stdout
    assert "-- ./program" in done.stdout
    found = json.loads(
        perf_compare("hotspots", "--compare", "before", "after", "--formats", "json", cwd=repo.path).stdout
    )
    assert "the largest change is at work.c:7 in work, regressed" in found["verdict"]
    perf_compare("hotspots", "--label", "x", "--", "build/none", cwd=repo.path).assert_refused("Build it first")
    perf_compare("hotspots", "--label", "x", "--", "python3", "x.py", cwd=repo.path).assert_refused("--entry")


@needs("gperftools")
def test_python_time_in_the_projects_own_extension_leads_into_it(repo):
    module = (
        "#include <Python.h>\nvoid work(void);\n"
        "static PyObject *run(PyObject *self, PyObject *none) { work(); Py_RETURN_NONE; }\n"
        'static PyMethodDef methods[] = {{"run", run, METH_NOARGS}, {0}};\n'
        'static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext", 0, -1, methods};\n'
        "PyObject *PyInit_ext(void) { return PyModule_Create(&module); }\n"
    )
    build = ["cc", "-O2", "-g", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "ext.c", "work.c", "-oext.so"]
    config = CONFIG.replace("[tests", f"build = {json.dumps(build)}\n[tests")
    develop = {
        "perf-compare.toml": config,
        "tool.py": "import ext\next.run()\n",
        "ext.c": module,
        "work.c": work(20_000),
    }
    repo.branch_from(develop, {"work.c": work(300_000)})
    done = repo.run(*PYTHON, *ROUNDS, "--formats", "json")
    assert first(done) == ("work.c", 7, "work")
    assert done.report["hotspots"][0]["through"]["line"] in (2, 3)


def test_the_memory_of_a_numpy_array_is_named_and_memory_that_is_freed_before_the_peak_is_not(repo):
    tool = "import numpy\nbytearray({early} << 20)\nkept = bytearray(30 << 20)\narray = numpy.ones({megabytes} << 17)\n"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool.format(early=1, megabytes=1)})
    repo.commit({"tool.py": tool.format(early=20, megabytes=60)})
    done = repo.run(*PYTHON, "--iterations", 3, "--scalene-iterations", 1, "--formats", "json")
    assert first(done, "memory_hotspots", "profiler", "allocated_in")[:4] == ("tool.py", 4, "<module>", "memray")
    assert [round(entry["change_mb"]) for entry in done.report["memory_hotspots"]] == [59]


GOOGLE = """\
#include <benchmark/benchmark.h>
extern "C" void work(), steady();
static void BM_work(benchmark::State &state) { for (auto _ : state) { work(); steady(); } }
static void BM_work_steady(benchmark::State &state) { for (auto _ : state) steady(); }
BENCHMARK(BM_work)->Name("BM_work<char[2]>")->Arg(8);
BENCHMARK(BM_work_steady);
BENCHMARK_MAIN();
"""


@needs("gperftools")
@pytest.mark.skipif(not os.path.exists("/usr/include/benchmark/benchmark.h"), reason="Google Benchmark is absent")
def test_a_google_benchmark_that_changed_is_profiled_alone_and_per_iteration(repo):
    script = 'cc -O2 -g -c work.c -o "$0/work.o" && g++ -O1 -g1 bench.cpp "$0/work.o" -lbenchmark -o "$0/bench"'
    config = f"[target]\nbuild = {json.dumps(['sh', '-c', script, '{build}'])}\n[tests.suite]\n"
    config += 'command = ["{build}/bench", "--benchmark_min_time=0.02"]\nformat = "google-benchmark"\n'
    develop = {"perf-compare.toml": config, "bench.cpp": GOOGLE, "work.c": work(1000, steady_us=2000)}
    repo.branch_from(develop, {"work.c": work(9000, steady_us=2000)})
    done = repo.run("--iterations", 5, "--scalene-iterations", 1, "--formats", "json")
    entries = [
        entry for entry in done.report["hotspots"] if (entry["test"], entry["size"]) == ("suite/BM_work<char[2]>", 8)
    ]
    # Left to the harness, the slower side would make fewer iterations, and `steady` would seem to have got faster.
    assert [(entry["function"], entry["status"]) for entry in entries[:2]] == [
        ("work", "regressed"),
        ("steady", "same"),
    ]
    assert entries[0]["value_s"] > 4 * entries[0]["baseline_s"]


def test_a_pytest_benchmark_is_profiled_without_its_imports_and_fixtures(repo, monkeypatch):
    # pytest-benchmark measures nothing if it takes itself for one of our workers.
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    config = '[target]\ninstall = false\n[tests.suite]\nformat = "pytest-benchmark"\n'
    config += 'command = ["{python}", "-m", "pytest", "--benchmark-max-time=0.02", "-p", "no:hypothesispytest"]\n'
    library = "import time\ndef prepare():\n    time.sleep({prepare})\ndef work():\n    time.sleep({work})\n"
    suite = "import pytest, library\n@pytest.fixture\ndef data():\n    library.prepare()\n"
    suite += "def test_work(benchmark, data):\n    benchmark(library.work)\n"
    develop = {"perf-compare.toml": config, "test_suite.py": suite, "library.py": library.format(prepare=0, work=0.002)}
    repo.branch_from(develop, {"library.py": library.format(prepare=0.8, work=0.05)})
    done = repo.run(*PYTHON, "--iterations", 3, "--scalene-iterations", 1, "--formats", "json")
    assert [(entry["function"], entry["change_s"] > 0.4) for entry in done.report["hotspots"]][:1] == [("work", True)]
    assert "prepare" not in [entry["function"] for entry in done.report["hotspots"]]


@pytest.mark.skipif(not shutil.which("go"), reason="Go is absent")
def test_a_go_benchmark_is_explained_from_init_and_one_command(repo):
    library = "package sums\n\nfunc Sum() (sum int) {\n\tfor i := 0; i < LIMIT; i++ { sum += i * i % 7 }\n\treturn\n}\n"
    suite = 'package sums\n\nimport "testing"\n\nvar kept int\n\nfunc BenchmarkSum(b *testing.B) {\n'
    suite += '\tb.Run("n=1", func(b *testing.B) { for i := 0; i < b.N; i++ { kept = Sum() } })\n}\n'
    develop = {"go.mod": "module example.com/m\n", "other.go": "package m\n", "sums/sums_test.go": suite}
    repo.branch_from({**develop, "sums/sums.go": library.replace("LIMIT", "10000")})
    repo.commit({"sums/sums.go": library.replace("LIMIT", "200000")})
    assert perf_compare("init", cwd=repo.path).status == 0
    # The cache of the user's compiled standard library is kept, since filling a new one takes long.
    cache = os.environ.get("GOCACHE", os.path.expanduser("~/.cache/go-build"))
    env = {"GOFLAGS": "-benchtime=20x", "GOCACHE": cache}
    done = repo.run("--iterations", 4, "--scalene-iterations", 1, "--formats", "json", env=env)
    assert first(done, "hotspots", "profiler", "status") == ("sums/sums.go", 4, "sums.Sum", "pprof", "regressed")
    assert repo.git("status", "--porcelain") == "?? perf-compare.toml"
