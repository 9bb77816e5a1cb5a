"""Lockstep with real processes. The effects are large, and the programs count CPU time, so load does no harm."""

import os
import re
import socket
import sys
import time
from contextlib import ExitStack
from functools import cache, partial

import pytest

from pipeline import machine
from pipeline.measure.pairing import ways
from tests.support.background import ON_SLURM, stored_runs
from tests.support.program import CONFIG
from variants.system.process import Launch, Supervisor

BURN = """
import os, sys, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))
"""
AUTO = CONFIG.replace("[target]\n", '[target]\npairing = "auto"\n')
# For tests that insist on lockstep. The trial objects to output that varies, and so ends after two rounds.
ENDS_THE_TRIAL = "print(os.getpid())\n"
two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@pytest.fixture
def run_round(tmp_path):
    def run_round(how, *scripts):
        cpu, log = min(os.sched_getaffinity(0)), tmp_path / "log"
        argvs = ([sys.executable, "-I", "-S", "-c", BURN + script] for script in scripts)
        with ExitStack() as stack:
            supervisors = cache(lambda _: stack.enter_context(Supervisor()))
            outcomes = how(
                [Launch(argv, tmp_path, os.environ, log, log, 60, first_cpu=cpu) for argv in argvs], supervisors
            )
        assert all(outcome.ok for outcome in outcomes), log.read_text()
        return outcomes

    return run_round


@pytest.mark.parametrize(
    "added",
    [
        "burn(0.5)",
        "time.sleep(0.5)",
        "os.system('sleep 0.5')",
        "for _ in range(5): os.wait() if os.fork() else (burn(0.1), os._exit(0))",
        "import threading\n"
        "both = [threading.Thread(target=burn, args=(0.125,)) for _ in range(2)]\n"
        "[one.start() for one in both], [one.join() for one in both], time.sleep(0.25)",
        # Nobody waits for this child, and it leaves the process group.
        "r, w = os.pipe()\nos.read(r, 1) if os.fork() else (os.setsid(), burn(0.5), os.write(w, b'x'), time.sleep(9))",
    ],
    ids=["work", "sleep", "sleeping child", "working children", "threads and sleep", "server"],
)
def test_a_side_is_charged_for_its_own_work_and_waiting_only(run_round, added):
    before, after, neighbour = run_round(ways.lockstep, "burn(0.1)", f"burn(0.1)\n{added}", "burn(0.7)")
    assert after.wall_s - before.wall_s == pytest.approx(0.5, abs=0.15)
    assert before.wall_s < 0.25 and neighbour.wall_s < 0.87


def test_without_sampling_a_sleep_still_counts_and_the_wait_for_the_cpu_does_not(run_round):
    unsampled = partial(ways.lockstep, expects_waiting=False)
    plain, sleeping, neighbour = run_round(unsampled, "burn(0.2)", "burn(0.2); time.sleep(0.5)", "burn(0.7)")
    assert plain.wall_s < 0.35 and neighbour.wall_s < 0.87 and not sleeping.never_waited
    assert sleeping.wall_s - plain.wall_s == pytest.approx(0.5, abs=0.15)


@two_cpus
def test_a_side_in_lockstep_is_told_of_all_its_cpus_but_runs_on_one(run_round):
    cpus = sorted(os.sched_getaffinity(0))
    script = f"""
import subprocess
assert sorted(os.sched_getaffinity(0)) == {cpus} and subprocess.check_output(['nproc']) == b'{len(cpus)}\\n'
assert 'Cpus_allowed_list:\\t{cpus[0]}\\n' in open('/proc/self/status').read()
"""
    assert not run_round(partial(ways.lockstep, apparent_cpus=cpus), script)[0].saw_true_cpus


def test_measuring_contention_takes_little_from_a_run_and_leaves_our_cpus_as_they_were(run_round):
    cpus = os.sched_getaffinity(0)
    script = f"assert os.sched_getaffinity(0) == {cpus}; burn(0.3)"
    began = time.thread_time()
    first, second = run_round(ways.watched_alone, script, script)
    assert time.thread_time() - began < 0.1 * (first.cpu_s + second.cpu_s)
    assert 1 != first.contention != second.contention and os.sched_getaffinity(0) == cpus


def test_free_memory_is_some_of_all_memory():
    assert 0 < machine.free_memory_mb() <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


def project(repo, before, after, config=AUTO):
    repo.branch_from({"perf-compare.toml": config, "tool.py": BURN + before}, {"tool.py": f"{BURN}{after}\n"})


def brief_project(repo, config=AUTO):
    """For tests that insist on lockstep. The trial soon objects to so short a program, which ends it."""
    repo.branch_from({"perf-compare.toml": config, "tool.py": ""}, {"tool.py": "pass"})


def reason(done):
    (paired,) = done.report["pairing"]
    return paired["reason"]


@pytest.mark.parametrize("executor", ["local", pytest.param("slurm", marks=ON_SLURM)])
def test_any_number_of_sides_run_in_lockstep_and_the_report_says_so(repo, executor):
    work = ENDS_THE_TRIAL + "burn(float(os.environ.get('SECONDS_OF_WORK', {})) - time.thread_time())"
    project(repo, work.format(0.15), work.format(0.29))
    flags = ("--variant-args", "less:SECONDS_OF_WORK=0.05:", "--executor", executor, "--formats", "json,md,txt")
    done = repo.quick("--pairing", "lockstep", *flags, iterations=5)
    cells = [done.cell(variant=name) for name in ("feature", "less")]
    assert [(cell["verdict"], cell["pairing"], cell["lengthened"]) for cell in cells] == [
        ("worse", "lockstep", True),
        ("better", "lockstep", True),
    ]
    assert 60 < cells[0]["estimate_pct"] < 110 and not done.cell(variant="less", metric="peak_rss_mb")["lengthened"]
    for text in (done.stdout, *((repo.outdir / name).read_text() for name in ("summary.md", "heatmap_summary.txt"))):
        assert "ran in lockstep" in text and re.search(r"(\d|ms)†", text)


def test_auto_chooses_lockstep_for_plain_work_and_goes_on_with_it_when_resumed(repo):
    # The interpreter's start is a part of these seconds, so that its noise does not prolong the trial.
    work = "burn(0.2 - time.thread_time())"
    project(repo, work, f"{work}; open('runs', 'a').write('x')")
    assert reason(repo.quick(iterations=2)).startswith("the versions share nothing")
    (counter,) = [path for path in repo.workdir.rglob("runs") if path.is_file()]
    counter.unlink()
    done = repo.quick("--resume", iterations=5)
    assert (done.cell()["pairing"], done.cell()["runs"]) == ("lockstep", 5)
    # A warm-up and three rounds, without a second trial.
    assert len(counter.read_text()) == 4


LOCKED = "import fcntl; lock = open({path!r}, 'w'); fcntl.flock(lock, fcntl.LOCK_EX{flags}); burn(0.1)"


SHARING = {
    "file": ("open({path!r}, 'w').close()", "/common"),
    "renamed file": ("open('new', 'w').close(); import shutil; shutil.move('new', {path!r})", "/common"),
    "lock on a file that is only read": ("import fcntl; fcntl.flock(open({path!r}), fcntl.LOCK_EX)", "/common"),
    "folder as a lock": ("os.mkdir({path!r} + '.d'); os.rmdir({path!r} + '.d')", "/common.d"),
    "socket": ("import socket; socket.socket(socket.AF_UNIX).bind('\\0' + {path!r}[-80:])", "the socket @"),
    "port": ("import socket; socket.create_server(('127.0.0.1', {port}))", "port "),
    "shared memory": (
        "from multiprocessing.shared_memory import SharedMemory as S; S('pc{port}', True, 8).unlink()",
        "/shm/pc",
    ),
}


@pytest.mark.parametrize("kind", SHARING)
def test_sides_that_share_anything_writable_run_sequentially(repo, tmp_path, kind):
    (tmp_path / "common").touch()
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = SHARING[kind][0].format(path=str(tmp_path / "common"), port=server.getsockname()[1])
    project(repo, script, script)
    done = repo.quick("--pairing", "lockstep")
    assert (done.status, done.cell()["pairing"]) == (0, "sequential")
    assert reason(done).startswith("the versions would share") and SHARING[kind][1] in reason(done)


@pytest.mark.parametrize(
    "script",
    ["import multiprocessing; multiprocessing.Lock()", "os.path.exists({path!r}) or open({path!r}, 'w').close()"],
    ids=["random semaphore", "cache that is filled once"],
)
def test_what_no_other_side_can_disturb_does_not_count_as_shared(repo, tmp_path, script):
    project(repo, *[ENDS_THE_TRIAL + script.format(path=str(tmp_path / "cache"))] * 2)
    done = repo.quick("--pairing", "lockstep")
    assert done.cell()["pairing"] == "lockstep" and "could use too" not in done.warnings


# It does nothing but spin, so its own time follows its share of the CPU, however small that is on a busy machine.
SPIN = "end = time.monotonic() + 0.4\nwhile time.monotonic() < end: pass"


@pytest.mark.parametrize(
    ("before", "after", "phrase"),
    [
        pytest.param("burn(0.1)", "child = os.fork(); burn(0.1); child and os.wait()", "several CPUs", marks=two_cpus),
        pytest.param("child = os.fork(); burn(0.1); child and os.wait()", "burn(0.1)", "several CPUs", marks=two_cpus),
        ("t = time.time(); burn(0.1); print(time.time() - t)", None, "may time itself"),
        ("burn(0.1)", "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); burn(0.1)", "SIGCHLD"),
        ("burn(0.1)", "burn(0.1); [time.sleep(0.001) for _ in range(50)]", "sleeps and wakes often"),
        ("burn(0.05)", SPIN, ""),
        ("burn(0.1)", "burn(0.1); open('/proc/self/status').read()", "reads /proc/self/status"),
    ],
    ids=["onto two cores", "onto one core", "prints its time", "no SIGCHLD", "short sleeps", "spins", "reads its CPUs"],
)
def test_auto_runs_sequentially_where_lockstep_would_measure_something_else(repo, before, after, phrase):
    project(repo, before, after or before)
    done = repo.quick(iterations=2)
    assert (done.status, done.cell()["pairing"], done.cell()["lengthened"]) == (0, "sequential", False)
    assert phrase in reason(done) and reason(done) in done.stdout


@two_cpus
def test_memory_that_is_taken_for_each_cpu_counts_in_lockstep(repo):
    project(repo, "", "kept = b'x' * (min(len(os.sched_getaffinity(0)) - 1, 1) * 40 << 20)")
    memory = repo.quick("--pairing", "lockstep", iterations=3).cell(metric="peak_rss_mb")
    assert memory["pairing"] == "lockstep" and memory["value"] - memory["baseline"] == pytest.approx(40, abs=3)


def test_a_crash_in_a_later_round_of_lockstep_is_a_failed_cell(repo):
    counted = "open('runs', 'a').write('x'); os.path.getsize('runs') == 16 and os.kill(os.getpid(), 11)"
    crashing = f"import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); {counted}"
    repo.branch_from({"perf-compare.toml": AUTO, "tool.py": ""}, {"tool.py": crashing})
    done = repo.quick("--pairing", "lockstep", iterations=16)
    assert (done.status, done.cell()["verdict"]) == (3, "failed") and "signal 11" in done.cell()["note"]


def test_a_failure_of_its_own_is_still_a_failed_cell(repo):
    project(repo, "burn(0.1)", "sys.exit('broken')")
    done = repo.quick(iterations=2)
    assert (done.status, done.cell()["verdict"]) == (3, "failed")


def test_insisting_on_lockstep_gives_the_objection_as_a_warning(repo):
    project(repo, "burn(0.1); print(time.time())", "burn(0.1); print(time.time())")
    done = repo.quick("--pairing", "lockstep")
    assert done.cell()["pairing"] == "lockstep" and "may be measured wrongly: the output" in done.warnings


def test_the_flag_goes_before_the_test_and_the_test_before_the_target(repo):
    brief_project(repo, AUTO.replace("auto", "lockstep") + '[tests.own]\npairing = "sequential"\n')
    done = repo.quick()
    assert (done.cell()["pairing"], done.cell("own")["pairing"]) == ("lockstep", "sequential")
    assert {cell["pairing"] for cell in repo.quick("--pairing", "sequential").report["results"]} == {"sequential"}
    assert repo.quick("--pairing", "lockstep").cell("own")["pairing"] == "lockstep"


def test_a_configuration_that_does_not_say_never_runs_twice_at_once(repo, tmp_path):
    script = LOCKED.format(path=str(tmp_path / "lock"), flags=" | fcntl.LOCK_NB")
    project(repo, script, script, CONFIG)
    done = repo.quick()
    assert "does not set pairing" in reason(done) and "add --pairing auto" in done.warnings
    assert re.search(r"to settle it: perf-compare .* --pairing auto --resume", done.stdout)


def test_beside_a_reused_baseline_nothing_runs_in_lockstep(repo):
    brief_project(repo)
    repo.quick("--pairing", "sequential")
    assert repo.quick("--skip-baseline", "--pairing", "lockstep", "--variant-args", "twin::").status == 0
    assert {run.pairing for run in stored_runs(repo)} == {"sequential"}


def test_beside_a_baseline_from_lockstep_the_branch_runs_alone_with_the_same_clock(repo):
    brief_project(repo)
    repo.quick("--pairing", "lockstep", iterations=3)
    done = repo.quick("--skip-baseline", iterations=3)
    assert "ran sequentially, because the runs of another version are reused" in done.stdout
    assert all(run.is_own_time for run in stored_runs(repo) if run.variant == "feature")
