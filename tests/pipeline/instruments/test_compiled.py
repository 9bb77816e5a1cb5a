"""perf, gperftools and heaptrack on real compiled programs."""

import os
import shutil
import subprocess
import time
from collections import Counter

import pytest

from pipeline.instruments import profiles, table
from pipeline.instruments.compiled import symbols
from pipeline.instruments.protocol import NoProfileError, ProfiledRun, WatchedProgram
from pipeline.measure import profiled_runs
from tests.support.compiled import needs
from variants.system.cache import Workdir

pytestmark = pytest.mark.xdist_group("compiled")
# Each place burns the same CPU time, so a busy machine changes nothing. It seldom asks for the time, since on a busy
# machine each asking ends its turn before the kernel's tick, at which gperftools takes its sample.
SOURCE = """\
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <thread>
#include <sys/wait.h>
#include <unistd.h>
volatile int values[20000];
static double now() { timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec + t.tv_nsec / 1e9; }
#define BURN(work) for (double end = now() + 0.1; now() < end;) for (int i = 0; i < 800; i++) { work; }
template <class T> struct Counter {
    [[gnu::always_inline]] static void count() { BURN(values[0] = std::count(values, values + 20000, T(1))) }
};
void in_thread() { BURN(values[1] = std::count(values, values + 20000, 2)) }
void in_fork() { BURN(values[2] = std::count(values, values + 20000, 3)) }
void in_child() { BURN(values[3] = std::count(values, values + 20000, 4)) }
void *volatile kept;
void hold(int megabytes) { kept = memset(malloc(megabytes << 20), 1, megabytes << 20); }
void borrow() { kept = malloc(3 << 20); free(kept); }
char block[1 << 16]; void fill() { BURN(kept = memset(block, i, sizeof block - values[9])) }
int main(int count, char **words) {
    if (count > 2) { fill(); return 0; }
    if (count > 1) { borrow(); hold(8); in_child(); return 0; }
    Counter<int>::count();
    std::thread(in_thread).join();
    if (!fork()) { in_fork(); _exit(0); }
    wait(nullptr);
    if (!fork()) execl(words[0], words[0], "child", nullptr);
    wait(nullptr);
    return write(1, "done", 4) != 4;
}
"""
CPU_PROFILERS = [pytest.param(name, marks=needs(name)) for name in ("perf", "gperftools")]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled") / "my project"
    folder.mkdir()
    (folder / "main.cpp").write_text(SOURCE)
    # The paths in the debug information are those of a folder that does not exist, as after a build in a copy.
    for flags in (["-g1", "-c"], ["-g1", "-c", f"-ffile-prefix-map={folder}=/gone/copy", "-o", "moved.o"]):
        subprocess.run(["g++", "-O2", *flags, "main.cpp"], cwd=folder, check=True)
    links = {"program": ["main.o"], "moved": ["moved.o", "-no-pie"], "static": ["main.o", "-static"]}
    links |= {"plain": ["main.o", "-Wl,--strip-debug"], "stripped": ["main.o", "-s"]}
    for name, words in links.items():
        subprocess.run(["g++", "-pthread", *words, "-o", name], cwd=folder, check=True)
    return folder


def recorded(name, project, tmp_path, *argv):
    instrument = table.instrument(name)
    settings = instrument.prepare(WatchedProgram(project, None), Workdir(project.parent / "work"), ())
    run = ProfiledRun(tuple(map(str, argv)), project, settings, tmp_path / "result", bare_cpu_s=3)
    done = subprocess.run(instrument.argv(run), capture_output=True, text=True, timeout=120)
    return run, done


def observed(name, run):
    return profiles.observed(table.instrument(name), run, str).profile


def by_place(profile):
    costs = Counter()
    for stack in profile.stacks:
        costs[tuple(stack.frames[-1])] += stack.seen_s + stack.held_mb
    return costs


@pytest.mark.parametrize("name", CPU_PROFILERS)
@pytest.mark.parametrize("program", ["program", "moved"])
def test_threads_forks_children_and_inlined_templates_each_get_their_own_line(name, program, project, tmp_path):
    run, done = recorded(name, project, tmp_path, project / program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done", "")
    profile = observed(name, run)
    places = dict(by_place(profile).most_common(4))
    functions = {"Counter::count": 12, "in_thread": 14, "in_fork": 15, "in_child": 16}
    assert set(places) == {("main.cpp", function, line) for function, line in functions.items()}
    assert all(0.04 < seconds < 0.3 for seconds in places.values()), places
    largest = max((stack for stack in profile.stacks if stack.frames[-1].line == 12), key=lambda stack: stack.seen_s)
    assert ([frame.line for frame in largest.frames], largest.called) == ([24, 12], "std::count")


@needs("perf")
def test_perf_finds_the_callers_of_the_c_library_in_programs_that_a_shell_starts(project, tmp_path):
    """Whether perf alone loses them depends on where the libraries happen to lie, so the program runs many times."""
    script = 'for round in 1 2 3 4 5 6 7 8; do env "$0" fill it; done'
    run, _ = recorded("perf", project, tmp_path, "sh", "-c", script, project / "program")
    profile = observed("perf", run)
    assert by_place(profile)["main.cpp", "fill", 20] > 0.6
    assert not profile.gap


@needs("gperftools")
def test_addr2line_serves_where_there_is_no_llvm(project, tmp_path, monkeypatch):
    monkeypatch.setattr(symbols, "symbolizer", lambda: [shutil.which("addr2line")])
    symbols._cached.cache_clear()
    run, _ = recorded("gperftools", project, tmp_path, project / "program", "child")
    assert by_place(observed("gperftools", run)).most_common(1)[0][0] == ("main.cpp", "in_child", 16)


@needs("gperftools")
@pytest.mark.parametrize(("program", "function"), [("plain", "in_child"), ("stripped", "")])
def test_without_debug_information_a_frame_has_its_binary_and_no_line(program, function, project, tmp_path):
    run, _ = recorded("gperftools", project, tmp_path, project / program, "child")
    assert by_place(observed("gperftools", run)).most_common(1)[0][0] == (program, function, 0)


@pytest.mark.parametrize("name", [*CPU_PROFILERS, pytest.param("heaptrack", marks=needs("heaptrack"))])
def test_the_exit_status_and_the_users_preloaded_library_are_kept(name, project, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    _, done = recorded(name, project, tmp_path, "sh", "-c", "grep -c libm.so.6 /proc/self/maps; exit 7")
    assert (done.returncode, done.stdout != "0\n") == (7, True)


@needs("gperftools")
def test_a_program_that_replaces_itself_is_not_killed_by_the_timer(project, tmp_path):
    script = 'i=0; while [ $i -lt 3000 ]; do i=$((i+1)); done; [ $1 = 0 ] || exec sh -c "$0" "$0" $(($1 - 1))'
    assert recorded("gperftools", project, tmp_path, "sh", "-c", script, script, 40)[1].returncode == 0


@pytest.mark.parametrize("name", [pytest.param(name, marks=needs(name)) for name in ("gperftools", "heaptrack")])
def test_a_static_program_gives_no_profile_and_the_reason(name, project, tmp_path):
    run, done = recorded(name, project, tmp_path, project / "static", "child")
    assert done.returncode == 0
    with pytest.raises(NoProfileError, match="linked statically"):
        observed(name, run)


@needs("gperftools")
def test_a_profile_that_lacks_part_of_the_cpu_time_says_so(project, tmp_path):
    run, _ = recorded("gperftools", project, tmp_path, "sh", "-c", '"$0/static" child; "$0/program" child', project)
    assert "missed part of the CPU time" in observed("gperftools", run).gap


@pytest.mark.parametrize("name", [*CPU_PROFILERS, pytest.param("heaptrack", marks=needs("heaptrack"))])
def test_a_file_that_is_cut_off_or_too_large_gives_no_profile(name, project, tmp_path):
    run, _ = recorded(name, project, tmp_path, project / "program", "child")
    files = [path for path in profiles.files_of(run.result) if path.suffix != ".times"]
    for path in files:
        path.write_bytes(path.read_bytes()[:100].rstrip(b"\n"))
    with pytest.raises(NoProfileError):
        observed(name, run)
    os.truncate(files[0], profiles.RESULT_LIMIT_BYTES + 1)
    with pytest.raises(NoProfileError, match="over 1 GB, which is the limit"):
        observed(name, run)


def test_a_profile_that_outgrows_the_limit_gives_its_disk_space_back_while_it_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "RESULT_LIMIT_BYTES", 1 << 20)
    monkeypatch.setattr(profiled_runs, "_SIZE_CHECK_INTERVAL_S", 0.01)
    file, deadline = tmp_path / "result.123", time.monotonic() + 60
    file.write_bytes(os.urandom(2 << 20))
    with profiled_runs.within_size_limit([tmp_path / "result"]):
        while file.stat().st_blocks and time.monotonic() < deadline:
            time.sleep(0.01)
    assert (file.stat().st_blocks, file.stat().st_size) == (0, 2 << 20)


@needs("heaptrack")
@pytest.mark.parametrize("script", ['"$0" child; true', 'for i in {1..2000}; do x=$i; done; exec "$0" child'])
def test_heaptrack_follows_a_script_and_counts_only_what_is_held_at_the_peak(script, project, tmp_path):
    run, _ = recorded("heaptrack", project, tmp_path, "bash", "-c", script, project / "program")
    assert by_place(observed("heaptrack", run)) == {("main.cpp", "hold", 18): 8.0}
