"""What only Slurm can do to a run."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.measure.slurm import cluster, coordinator, node
from pipeline.measure.slurm.cluster import SlurmSettings
from pipeline.measure.work import Command, ExperimentContext, Round, Task
from pipeline.model.runs import Case
from pipeline.store import recordings
from tests.support.background import ON_SLURM, SECRET, stalled_pid, stalling, start, stored_runs
from tests.support.program import CONFIG, ROOT, is_running, sleeper, wait_until
from tests.support.synthetic import recording
from variants.system.cache import Workdir
from variants.system.errors import UsageError

SLURM = ("--executor", "slurm")
SETTINGS = SlurmSettings(None, 0, 60, False, 8)


def on_slurm(test):
    for mark in ON_SLURM:
        test = mark(test)
    return test


def slurm_says(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


def variables_of(pid):
    return dict(item.partition("=")[::2] for item in Path(f"/proc/{pid}/environ").read_text().split("\0"))


def rounds_of(cases, command=Command(("true",))):  # noqa: B008
    jobs = [Task(Case("test", size), {"a": command, "b": command}, 10) for size in range(cases)]
    return [Round(job, "bare", number, ("a", "b")) for number in (1, 2) for job in jobs]


def context_in(folder):
    (folder / "store").mkdir()
    return ExperimentContext(folder / "store", "id", folder / "scratch", folder / "pycache", 0)


def pre_empt(job, _):
    slurm_says("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")


def kill_the_worker(job, _):
    slurm_says("scancel", "--batch", "--signal=KILL", job)


def end_the_program_first(job, pid):
    os.kill(pid, signal.SIGTERM)
    slurm_says("scancel", job)


def suspend(job, pid):
    def is_stopped():
        return is_running(pid) and Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")

    slurm_says("scontrol", "suspend", job)
    wait_until(is_stopped)
    slurm_says("scontrol", "resume", job)
    # The worker may hear of it only when the program ends, if one of numpy's threads took the signal.
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        wait_until(lambda: not is_stopped())
        os.kill(pid, signal.SIGTERM)


@on_slurm
@pytest.mark.parametrize(
    ("mishap", "state"),
    [(pre_empt, "PREEMPTED"), (kill_the_worker, ""), (end_the_program_first, "CANCELLED"), (suspend, "FAILED")],
)
def test_a_job_that_is_cut_short_is_retried_and_is_not_the_tests_failure(repo, tmp_path, mishap, state):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": stalling(tmp_path, after=8)})
    with start(repo, *SLURM, "--iterations", 4) as process:
        pid = stalled_pid(tmp_path)
        kept = stored_runs(repo)
        mishap(variables_of(pid)["SLURM_JOB_ID"], pid)
        said = process.communicate(timeout=120)[1]
    assert process.returncode == 0, said
    assert f"ended as {state}" in said
    assert "retrying 2 rounds" in said
    runs = stored_runs(repo)
    assert runs[:4] == kept
    assert [(run.round, run.status) for run in runs] == [(number, "ok") for number in (1, 1, 2, 2, 3, 3, 4, 4)]


@on_slurm
def test_a_test_that_always_ends_its_job_is_given_up_and_the_others_are_kept(repo):
    # The id of an array's last job also stands for the whole array.
    job = "$SLURM_JOB_ID${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    config = f'{CONFIG}[tests.fatal]\ncommand = ["sh", "-c", "scancel {job}; sleep 60"]\n'
    repo.branch_from({"perf-compare.toml": config, "tool.py": ""})
    done = repo.quick(*SLURM)
    done.assert_refused("3 Slurm jobs in a row finished no round of fatal", "CANCELLED", "--resume")
    assert done.stderr.count("Submitted") == 3
    assert [(run.test, run.status) for run in stored_runs(repo)] == [("work", "ok")] * 2


@on_slurm
def test_a_job_that_ends_well_but_whose_rounds_never_arrive_is_not_taken_for_done(tmp_path, monkeypatch):
    monkeypatch.setattr(coordinator, "_VISIBLE_WITHIN_S", 0)
    monkeypatch.setattr(coordinator, "MOST_FRUITLESS_TRIES", 1)
    context = context_in(tmp_path)
    recordings.save_experiment(context.store, recording({"test": {"a": [1]}}).experiment)
    losing = Command(("find", str(context.store), "-name", "*.jsonl", "-exec", "ln", "-sf", "/dev/null", "{}", ";"))
    with (
        coordinator.slurm_executor(Workdir(context.scratch.parent), SETTINGS) as execute,
        pytest.raises(UsageError, match="not in the work folder"),
    ):
        execute({context: rounds_of(1, losing)})


@on_slurm
def test_the_settings_reach_the_tasks_of_one_array(repo, tmp_path):
    script = f"scontrol --oneliner show job $SLURM_JOB_ID | grep ^JobId=$SLURM_JOB_ID > '{tmp_path}/job-{{size}}'"
    repo.branch_from({"perf-compare.toml": f'[tests.work]\ncommand = ["sh", "-c", "{script}"]\nsizes = [1, 2]\n'})
    flags = ("--slurm-partition", "urgent", "--slurm-time", 7, "--slurm-exclusive", "--slurm-jobs", 1)
    done = repo.quick(*SLURM, *flags, env={"SBATCH_PARTITION": "main", "SLURM_JOB_ID": "1", "SLURM_NTASKS": "99"})
    assert done.status == 0, done.stderr
    for task in (0, 1):
        fields = set((tmp_path / f"job-{task + 1}").read_text().split())
        wanted = {"Partition=urgent", "TimeLimit=00:07:00", "NumCPUs=8", "ArrayTaskThrottle=1", f"ArrayTaskId={task}"}
        assert wanted <= fields


@on_slurm
@pytest.mark.parametrize(
    ("flags", "phrases"),
    [
        (("--slurm-partition", "nope"), ("invalid partition", "urgent (up, time limit 2:00:00")),
        (("--slurm-gpus", 2), ("resources gpu:1",)),
        (("--slurm-time", 500), ("PartitionTimeLimit", "lower --slurm-time")),
    ],
)
def test_a_job_that_could_never_start_is_refused(repo, flags, phrases):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""})
    repo.quick(*SLURM, *flags).assert_refused(*phrases)
    assert not slurm_says("squeue", "--noheader", "--states=PENDING")


@on_slurm
def test_the_next_run_cancels_the_tasks_of_one_that_died_with_its_machine(repo):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": ""})
    assert repo.quick().status == 0
    (repo.workdir / "jobs" / "perf-compare-left").mkdir(parents=True)
    left, other = (
        slurm_says("sbatch", "--parsable", f"--job-name={name}", "--output=/dev/null", "--wrap=sleep 300")
        for name in ("perf-compare-left", "perf-compare-other")
    )
    assert repo.quick().status == 0
    assert slurm_says("squeue", "--noheader", "--format=%i", f"--jobs={left},{other}") == other
    slurm_says("scancel", other)
    wait_until(lambda: not slurm_says("squeue", "--noheader"))


@pytest.mark.parametrize(("silence_s", "rounds"), [(0, 2), (node.ABANDONED_AFTER_S + 5, 0)])
def test_a_job_stops_by_itself_when_nobody_waits_for_it(tmp_path, silence_s, rounds):
    (tmp_path / "packed").write_bytes(node.pack(context_in(tmp_path), rounds_of(1), []))
    heartbeat = tmp_path / node.HEARTBEAT
    heartbeat.touch()
    os.utime(heartbeat, (0, heartbeat.stat().st_mtime - silence_s))
    code = (
        "import pathlib, sys; from pipeline.measure.slurm.node import Journal, work;"
        "folder = pathlib.Path(sys.argv[1]);"
        "work((folder / 'packed').read_bytes(), Journal(folder / 'journal'))"
    )
    env = {**os.environ, node.SECRETS_VARIABLE: "[]"}
    subprocess.run([sys.executable, "-c", code, tmp_path], cwd=ROOT, env=env, check=True)
    seconds, end = node.Journal(tmp_path / "journal").read()
    assert len(seconds) == rounds
    assert ("had not looked at it" in end) == (rounds == 0)


def test_packed_work_holds_no_secret_and_unpacks_whole(tmp_path):
    env = {"MY_TOKEN": SECRET, "INDEX": "https://me:pw123@localhost/", "PASSWORD": "pw123"}
    command = Command(("tool", f"--key={SECRET}"), env=env)
    context, rounds, secrets = context_in(tmp_path), rounds_of(2, command), []
    packed = node.pack(context, rounds, secrets)
    assert SECRET.encode() not in packed
    assert b"pw123" not in packed
    assert node.unpack(packed, secrets) == (context, rounds)


def test_more_cases_than_an_array_may_hold_share_jobs_and_none_is_split():
    rounds = rounds_of(250)
    shares = coordinator.share_out(rounds)
    assert len(shares) == coordinator.MOST_JOBS
    assert sum(map(len, shares)) == len(rounds)
    assert sum(len({planned.task.case for planned in share}) for share in shares) == 250


def test_without_slurms_programs_nothing_is_built(repo, tmp_path):
    repo.branch_from({"perf-compare.toml": CONFIG, "tool.py": sleeper(0)})
    (tmp_path / "bin").mkdir()
    for program in ("git", "env"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    repo.quick(*SLURM, env={"PATH": str(tmp_path / "bin")}).assert_refused("sbatch is not on PATH")
    assert not repo.workdir.exists()


def test_without_submitit_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(UsageError, match="'slurm' extra"):
        cluster.check(SETTINGS)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [(("--slurm-gpus", 1), "need --executor slurm"), ((*SLURM, "--cpus", 0), "needs --slurm-exclusive")],
)
def test_flags_that_would_be_ignored_are_refused(repo, flags, phrase):
    repo.quick(*flags).assert_refused(phrase)
