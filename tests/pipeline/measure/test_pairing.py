"""Lockstep with real processes. The effects are large, and the programs count CPU time, so load does no harm."""

import os
import re
import sys
from contextlib import ExitStack
from functools import cache

import pytest

from pipeline import machine
from pipeline.measure import pairing
from tests.support.background import ON_SLURM, stored_runs
from tests.support.program import CONFIG
from variants.system.process import Launch, Supervisor

BURN = """
import os, subprocess, sys, threading, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))
"""
AUTO = CONFIG.replace("[target]\n", '[target]\npairing = "auto"\n')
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
        "subprocess.run(['sleep', '0.5'])",
        "for _ in range(5): os.wait() if os.fork() else (burn(0.1), os._exit(0))",
        "both = [threading.Thread(target=burn, args=(0.125,)) for _ in range(2)]\n"
        "[one.start() for one in both], [one.join() for one in both], time.sleep(0.25)",
        # Nobody waits for this child, and it leaves the process group.
        "r, w = os.pipe()\nos.read(r, 1) if os.fork() else (os.setsid(), burn(0.5), os.write(w, b'x'), time.sleep(9))",
    ],
    ids=["work", "sleep", "sleeping child", "working children", "threads and sleep", "server"],
)
def test_a_side_is_charged_for_its_own_work_and_waiting_only(run_round, added):
    before, after, neighbour = run_round(pairing.lockstep, "burn(0.3)", f"burn(0.3)\n{added}", "burn(1)")
    assert after.wall_s - before.wall_s == pytest.approx(0.5, abs=0.15)
    assert before.wall_s < 0.55 and neighbour.wall_s < 1.25


def test_an_open_device_is_seen_in_a_child(run_round, monkeypatch):
    monkeypatch.setattr(pairing, "_GPU_DEVICES", ("/dev/zero",))
    scripts = ("os.system('sleep 0.5 3</dev/zero')", "time.sleep(0.2)")
    assert [outcome.opened_device for outcome in run_round(pairing.watched_alone, *scripts)] == [True, False]


def test_free_memory_is_some_of_all_memory():
    assert 0 < machine.free_memory_mb() <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


def project(repo, before, after, config=AUTO):
    repo.branch_from({"perf-compare.toml": config, "tool.py": BURN + before}, {"tool.py": f"{BURN}{after}\n"})


def reason(done):
    (paired,) = done.report["pairing"]
    return paired["reason"]


@pytest.mark.parametrize("executor", ["local", pytest.param("slurm", marks=ON_SLURM)])
def test_any_number_of_sides_run_in_lockstep_and_the_report_says_so(repo, executor):
    project(repo, "burn(0.3)", "burn(float(os.environ.get('SECONDS_OF_WORK', 0.6)))")
    flags = ("--variant-args", "less:SECONDS_OF_WORK=0.1:", "--executor", executor, "--formats", "json,md,txt")
    done = repo.quick("--pairing", "lockstep", *flags, iterations=5)
    cells = [done.cell(variant=name) for name in ("feature", "less")]
    assert [(cell["verdict"], cell["pairing"], cell["lengthened"]) for cell in cells] == [
        ("worse", "lockstep", True),
        ("better", "lockstep", True),
    ]
    assert 60 < cells[0]["estimate_pct"] < 110 and not done.cell(variant="less", metric="peak_rss_mb")["lengthened"]
    for text in (done.stdout, *((repo.outdir / name).read_text() for name in ("summary.md", "heatmap_summary.txt"))):
        assert "ran in lockstep" in text and re.search(r"(\d|ms)†", text)


def test_auto_chooses_lockstep_for_plain_work_and_goes_on_with_it_when_resumed(repo, tmp_path):
    project(repo, "burn(0.4)", f"burn(0.4); open({str(tmp_path / 'runs')!r}, 'a').write('x')")
    assert repo.quick(iterations=2).cell()["pairing"] == "lockstep"
    before = len((tmp_path / "runs").read_text())
    done = repo.quick("--resume", iterations=5)
    assert (done.cell()["pairing"], done.cell()["runs"]) == ("lockstep", 5)
    # A warm-up and three rounds, without a second trial.
    assert len((tmp_path / "runs").read_text()) == before + 4


LOCKED = "import fcntl; lock = open({path!r}, 'w'); fcntl.flock(lock, fcntl.LOCK_EX{flags}); burn(0.3)"


@pytest.mark.parametrize(
    ("before", "after", "phrase"),
    [
        pytest.param("burn(0.4)", "child = os.fork(); burn(0.3); child and os.wait()", "several CPUs", marks=two_cpus),
        pytest.param("child = os.fork(); burn(0.3); child and os.wait()", "burn(0.4)", "several CPUs", marks=two_cpus),
        (LOCKED.replace("{flags}", ""), None, "waits longer"),
        (LOCKED.replace("{flags}", " | fcntl.LOCK_NB"), None, "exited with status 1 beside another side"),
        ("t = time.time(); burn(0.1); print(time.time() - t)", None, "may time itself"),
        ("burn(0.2)", "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); burn(0.2)", "SIGCHLD"),
    ],
    ids=["onto two cores", "onto one core", "waiting lock", "refusing lock", "prints its time", "no SIGCHLD"],
)
def test_auto_runs_sequentially_where_lockstep_would_measure_something_else(repo, tmp_path, before, after, phrase):
    project(repo, *(script.format(path=str(tmp_path / "lock")) for script in (before, after or before)))
    done = repo.quick(iterations=2)
    assert (done.status, done.cell()["pairing"], done.cell()["lengthened"]) == (0, "sequential", False)
    assert phrase in reason(done) and reason(done) in done.stdout


def test_a_failure_that_only_lockstep_causes_in_a_later_round_is_no_failed_cell(repo, tmp_path):
    """The sides meet at a lock only once the test says so, and lockstep is insisted on."""
    script = f"if os.path.exists({str(tmp_path / 'meet')!r}): "
    script += LOCKED.format(path=str(tmp_path / "lock"), flags=" | fcntl.LOCK_NB") + "\nburn(0.1)"
    project(repo, script, script)
    assert repo.quick("--pairing", "lockstep", iterations=2).cell()["pairing"] == "lockstep"
    (tmp_path / "meet").touch()
    done = repo.quick("--pairing", "lockstep", "--resume", iterations=4)
    assert (done.status, done.cell()["runs"], done.cell()["pairing"]) == (0, 4, "sequential")
    assert reason(done).startswith("after round 2, ") and done.cell()["lengthened"]
    assert "BlockingIOError" in done.warnings and "but not alone" in done.warnings


def test_a_failure_of_its_own_is_still_a_failed_cell(repo):
    project(repo, "burn(0.1)", "sys.exit('broken')")
    done = repo.quick(iterations=2)
    assert (done.status, done.cell()["verdict"]) == (3, "failed")


def test_insisting_on_lockstep_gives_the_objection_as_a_warning(repo):
    project(repo, "burn(0.1); print(time.time())", "burn(0.1); print(time.time())")
    done = repo.quick("--pairing", "lockstep")
    assert done.cell()["pairing"] == "lockstep" and "may be measured wrongly: the output" in done.warnings


def test_the_flag_goes_before_the_test_and_the_test_before_the_target(repo):
    project(repo, "burn(0.1)", "burn(0.1)", AUTO.replace("auto", "lockstep") + '[tests.own]\npairing = "sequential"\n')
    done = repo.quick()
    assert (done.cell()["pairing"], done.cell("own")["pairing"]) == ("lockstep", "sequential")
    assert {cell["pairing"] for cell in repo.quick("--pairing", "sequential").report["results"]} == {"sequential"}
    assert repo.quick("--pairing", "lockstep").cell("own")["pairing"] == "lockstep"


def test_a_configuration_that_does_not_say_never_runs_twice_at_once(repo, tmp_path):
    script = LOCKED.format(path=str(tmp_path / "lock"), flags=" | fcntl.LOCK_NB")
    project(repo, script, script, CONFIG)
    done = repo.quick()
    assert "does not set pairing" in reason(done) and "add --pairing auto" in done.warnings


def test_beside_a_reused_baseline_nothing_runs_in_lockstep(repo):
    project(repo, "burn(0.1)", "burn(0.1)")
    repo.quick("--pairing", "sequential")
    assert repo.quick("--skip-baseline", "--pairing", "lockstep", "--variant-args", "twin::").status == 0
    assert {run.pairing for run in stored_runs(repo)} == {"sequential"}
