"""The work of every process that a run starts is counted."""

import sys
from dataclasses import replace

import pytest

from pipeline.analysis.report import analyse
from pipeline.model.gate import Threshold
from tests.support.program import CONFIG
from tests.support.synthetic import noisy, recording
from variants.system.process import Launch, Supervisor

WORK = """\
import multiprocessing, os, signal, time

def work():
    held = b"x" * (100 << 20)
    while time.process_time() < 0.4:
        pass
    time.sleep(1.5)

def in_children(start):
    read, write = os.pipe()
    for _ in range(2):
        if not os.fork():
            start()
            work()
            os._exit(0)
    os.close(write)
    os.read(read, 1)

if __name__ == "__main__":
"""
WAYS = {
    "forkserver": "workers = [multiprocessing.get_context('forkserver').Process(target=work) for _ in range(2)]; "
    "[worker.start() for worker in workers]; [worker.join() for worker in workers]",
    "daemons": "in_children(lambda: (os.setsid(), os.fork() and os._exit(0)))",
    "never waited for": "in_children(lambda: None)",
    "SIGCHLD ignored": "signal.signal(signal.SIGCHLD, signal.SIG_IGN); in_children(lambda: None)",
}


@pytest.mark.parametrize("way", WAYS)
def test_the_cpu_time_and_memory_of_two_workers_add_up(tmp_path, way):
    (tmp_path / "tool.py").write_text(f"{WORK}    {WAYS[way]}\n")
    launch = Launch([sys.executable, "tool.py"], tmp_path, {}, tmp_path / "out", tmp_path / "err", 60, grace_s=5.0)
    with Supervisor() as supervisor:
        outcome = supervisor.run(launch)
    assert outcome.ok and not outcome.unfinished
    assert 0.7 < outcome.cpu_s < 1.5
    assert 190 < outcome.peak_rss_mb < 290


def test_a_branch_that_leaves_its_work_behind_is_not_better(repo):
    tool = "import subprocess\nsubprocess.Popen(['sleep', '%s'])%s"
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": tool % (0.3, ".wait()")}, {"tool.py": tool % (600, "")})
    done = repo.quick(iterations=5)
    assert done.cell()["change_pct"] < 0 and "feature left processes running after work (sleep)" in done.warnings
    assert "better" not in {result["verdict"] for result in done.report["results"]}


@pytest.mark.parametrize(
    ("left", "note"),
    [
        ({"outlived_s": 0.5, "unfinished": ("sleep",)}, "left work unfinished"),
        ({"outlived_s": 0.4}, "ends before the processes"),
        ({"outlived_s": 0.04}, ""),
    ],
)
def test_a_gain_stands_only_if_little_of_it_is_work_that_went_on(left, note):
    made = recording({"work": {"baseline": noisy(1.0, 10), "feature": noisy(0.5, 10)}})
    runs = tuple(replace(run, **left) if run.variant == "feature" else run for run in made.runs)
    report = analyse(replace(made, runs=runs))
    (cell,) = report.results
    assert cell.verdict == ("inconclusive" if note else "better") and note in cell.note
    assert bool(report.overall) == (not note)


@pytest.mark.parametrize(("own_pct", "verdict"), [(50, "same"), (5, "inconclusive")])
def test_work_that_went_on_is_held_against_the_tests_own_threshold(own_pct, verdict):
    made = recording({"work": {"baseline": noisy(1.0, 30), "feature": noisy(1.0, 30)}})
    runs = tuple(replace(run, outlived_s=0.2) if run.variant == "feature" else run for run in made.runs)
    plan = replace(made.experiment.plan, threshold_pct=55 - own_pct, thresholds=(Threshold("work", "", own_pct),))
    (cell,) = analyse(replace(made, experiment=replace(made.experiment, plan=plan), runs=runs)).results
    assert cell.verdict == verdict
