"""Several cases at once: who may have neighbours, how the cores are shared, and that an interruption loses nothing."""

import os
import signal
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle, pairwise

import pytest

from pipeline import machine
from pipeline.measure.cores import Cores, cores_for
from pipeline.measure.dispatch import run_rounds
from pipeline.measure.host import open_host
from pipeline.measure.pairing import ways
from pipeline.measure.pairing.evidence import Attempt, PairingEvidence
from pipeline.measure.pairing.footprint import Footprint
from pipeline.measure.pairing.pairer import Pairer
from pipeline.measure.threads import Step, run_in_threads
from pipeline.measure.work import Command, ExperimentContext, Round, Task
from pipeline.measure.worker import start_worker
from pipeline.model.pairing import Choice, PairingRequest
from pipeline.model.runs import Case, Run
from tests.pipeline.measure.test_pairing import BURN, two_cpus
from tests.pipeline.measure.test_pairing_choice import PLAIN, ROOMY, taking
from tests.support.background import stored_runs
from tests.support.program import QUICK, in_background, wait_until
from variants.system.observation import Seen, observe
from variants.system.process import Launch, Supervisor

SIDES = ("baseline", "branch")


def planned(name="case", number=1):
    return Round(Task(Case(name), {}, 1), "bare", number, SIDES)


def paired(seconds, *, footprint=Footprint(), earlier=None):  # noqa: B008 (it is frozen)
    """Five rounds of a made-up case. `seconds(side, is_alone, has_neighbours)` gives a run's time.

    Gives the runs that would be stored, and for each attempt whether it was alone and whether it had neighbours.
    """
    attempts = []

    def attempt(wanted, way, needs_mb):
        how = (way in (ways.watched_alone, ways.sequential), needs_mb is not None)
        attempts.append(how)
        outcomes = {side: replace(PLAIN, **taking(seconds(side, *how))) for side in SIDES}
        values = {side: {"wall_s": outcomes[side].wall_s, "had_neighbours": how[1]} for side in SIDES}
        return Attempt([Run("case", None, side, wanted.number, "", values=values[side]) for side in SIDES], outcomes)

    evidence = PairingEvidence(PairingRequest("auto"), ROOMY, dict.fromkeys(SIDES, footprint), earlier)
    pairer = Pairer(evidence, attempt, [0, 1], 0, has_company=True)
    pairer.begin(planned())
    return [run for number in range(1, 6) for run in pairer.runs_of(planned(number=number))], attempts


@pytest.mark.quick
@pytest.mark.parametrize(
    ("waits", "sampled"),
    [
        ([1] * 7, [False] * 5),
        ([3] * 7, [True] * 5),
        ([1, 1, 1, 1, 2, 1, 1], [False, False, False, True, True]),
    ],
    ids=["never", "always", "once"],
)
def test_only_a_case_that_waits_is_interrupted_by_sampling(waits, sampled):
    ways_used = []

    def attempt(wanted, way, _):
        count = waits[len(ways_used)]
        ways_used.append(way)
        outcome = replace(PLAIN, waits=count)
        return Attempt([Run("case", None, side, wanted.number, "") for side in SIDES], dict.fromkeys(SIDES, outcome))

    evidence = PairingEvidence(PairingRequest("auto"), ROOMY, dict.fromkeys(SIDES, Footprint()))
    pairer = Pairer(evidence, attempt, [0, 1], 0, has_company=False)
    for number in range(1, 6):
        pairer.runs_of(planned(number=number))
    assert [way.keywords["expects_waiting"] for way in ways_used if way is not ways.watched_alone] == sampled


@pytest.mark.quick
def test_plain_work_needs_the_whole_machine_only_once():
    runs, attempts = paired(lambda *_: 1)
    assert [has_neighbours for _, has_neighbours in attempts] == [False] + [True] * 6
    assert {run.pairing_choice for run in runs} == {Choice("confirmed_with_neighbours")}


@pytest.mark.quick
@pytest.mark.parametrize("change", [1.3, 3])
def test_a_change_that_neighbours_hide_is_measured_without_them(change):
    """The baseline fits into the cache and the branch does not. Neighbours flood it, so that neither does."""
    runs, _ = paired(lambda side, _, has_neighbours: change if has_neighbours or side == "branch" else 1)
    assert {(run.variant, run.values["wall_s"]) for run in runs} == {("baseline", 1), ("branch", change)}
    assert {(run.pairing, run.values["had_neighbours"]) for run in runs} == {("lockstep", False)}


@pytest.mark.quick
def test_a_sequential_case_stores_no_round_that_had_neighbours():
    # The trial's rounds in lockstep are without and with busy loops in turn, and the loops change the result.
    in_lockstep = cycle([1, 1.04])
    runs, attempts = paired(lambda side, is_alone, _: next(in_lockstep) if side == "branch" and not is_alone else 1)
    assert {run.pairing for run in runs} == {"sequential"} and (True, True) in attempts
    assert [run.round for run in runs[::2]] == [1, 2, 3, 4, 5]
    assert not any(run.values["had_neighbours"] for run in runs)


@pytest.mark.quick
def test_without_evidence_a_case_has_no_neighbours(tmp_path):
    writer = Footprint.of(Seen(written=frozenset({f"{tmp_path}/source/cache"})), [], [tmp_path / "source"])
    for settings in ({"footprint": writer}, {"earlier": Choice("confirmed")}):
        runs, attempts = paired(lambda *_: 1, **settings)
        assert {run.pairing for run in runs} == {"lockstep"}
        assert not any(has_neighbours for _, has_neighbours in attempts)
    assert paired(lambda *_: 1, earlier=Choice("confirmed_with_neighbours"))[1] == [(False, True)] * 5


@pytest.mark.quick
def test_the_cores_respect_siblings_the_affinity_and_the_quota(monkeypatch):
    monkeypatch.setattr(machine, "core_of", lambda cpu: str(cpu % 4))
    monkeypatch.setattr(machine, "cpu_limit", lambda: None)
    assert (cores_for(None, range(8)), cores_for(2, range(8)), cores_for(9, [1, 5, 6])) == (
        [0, 1, 2, 3],
        [0, 1],
        [1, 6],
    )
    for quota, expected in ((2.5, [0, 1]), (0.5, [0])):
        monkeypatch.setattr(machine, "cpu_limit", lambda quota=quota: quota)
        assert cores_for(None, range(8)) == expected


@pytest.mark.quick
def test_eight_cores_are_shared_without_a_clash(monkeypatch):
    monkeypatch.setattr(machine, "free_memory_mb", lambda: 1250)
    cores, needs = Cores(range(8)), {"alone": None, "large": 600, "huge": 5000, **dict.fromkeys("abcdefghij", 100)}
    running, seen, done = {}, [], []

    def run(wanted):
        with cores.seat(needs[wanted.task.case.test]) as seat:
            running[wanted.task.case.test] = seat
            seen.append(dict(running))
            with cores.unlocked():
                time.sleep(0.02)
            del running[wanted.task.case.test]
        done.append((wanted.task.case.test, wanted.number))

    with cores.lock:
        steps = [Step(name, partial(run, planned(name, number))) for number in (1, 2, 3) for name in needs]
        run_in_threads(steps, cores, lambda: None)
    assert sorted(done, key=lambda entry: entry[0]) == [
        (name, number) for name in sorted(needs) for number in (1, 2, 3)
    ]
    assert max(map(len, seen)) > 4
    for together in (moment for moment in seen if len(moment) > 1):
        assert "alone" not in together and sum(needs[name] for name in together) <= 1000
        assert (
            len({seat.cpu for seat in together.values()})
            == len({seat.number for seat in together.values()})
            == len(together)
        )


@pytest.mark.quick
def test_an_error_in_one_case_ends_the_programs_of_the_others():
    cores, ended, started = Cores([0, 1]), threading.Event(), []

    def run(wanted):
        started.append(wanted.task.case.test)
        with cores.seat(0), cores.unlocked():
            if wanted.task.case.test == "failing":
                raise OSError("the disk is full")
            assert ended.wait(60)

    with cores.lock, pytest.raises(OSError, match="the disk is full"):
        steps = [Step(name, partial(run, planned(name))) for name in ("long", "failing", "later")]
        run_in_threads(steps, cores, ended.set)
    assert started == ["long", "failing"]


def project(repo):
    config = '[target]\nentry = "tool.py"\npairing = "lockstep"\n'
    config += "".join(f'[tests.{name}]\nargs = ["{name}"]\n' for name in ("a", "b", "c", "writer"))
    config += '[tests.apart]\nargs = ["apart"]\npairing = "sequential"\n'
    tool = BURN + "burn(0.06)\nif sys.argv[1] == 'writer': open('cache', 'w')\n"
    repo.branch_from({"perf-compare.toml": config, "tool.py": tool}, {"README": ""})


@two_cpus
def test_only_independent_cases_overlap_and_an_interruption_loses_nothing(repo):
    project(repo)
    flags = (*repo.flags(), *QUICK, "--iterations", 12, "--jobs", 2)
    with in_background(*flags, cwd=repo.path) as process:
        wait_until(lambda: len(stored_runs(repo)) >= 30, seconds=200)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    before = stored_runs(repo)
    assert 30 <= len(before) < 120
    done = repo.quick("--jobs", 2, "--resume", iterations=12)
    runs = stored_runs(repo)
    assert (done.status, len(runs), runs[: len(before)]) == (0, 120, before)
    overlapping = {
        name
        for one, other in combinations(runs, 2)
        if one.test != other.test and abs(one.started_at - other.started_at) < 0.055
        for name in (one.test, other.test)
    }
    # On a busy machine the trial may object to a case, which then has the whole machine.
    assert overlapping <= {"a", "b", "c"}
    assert overlapping or "may be measured wrongly" in done.warnings


@pytest.mark.parametrize(
    "crossing",
    [
        "open('../outside', 'w')",
        "os.symlink('..', 'link'); open('link/outside', 'w')",
        "subprocess.run(['sh', '-c', 'mkdir ../outside'])",
        "socket.socket(socket.AF_UNIX).bind('../outside')",
        "data = b'x' * 300_000_000; time.sleep(60); open('../outside', 'w')",
    ],
)
def test_a_fence_ends_a_program_before_it_can_disturb_another(tmp_path, crossing):
    def observed(code):
        (tmp_path / "own").mkdir(exist_ok=True)
        argv = [sys.executable, "-B", "-c", f"import os, socket, subprocess, time; open('inside', 'w'); {code}"]
        launch = Launch(argv, tmp_path / "own", os.environ, tmp_path / "log", tmp_path / "log", 120)
        with Supervisor() as supervisor:
            return observe(supervisor, replace(launch, fence=[str(tmp_path / "own")], most_memory_mb=200.0))[0]

    assert observed(crossing).crossed_the_fence
    assert (tmp_path / "own" / "inside").exists() and not (tmp_path / "outside").exists()
    harmless = observed("open(os.devnull, 'w'); open('/etc/passwd'); os.mkdir('folder')")
    assert harmless.ok and not harmless.crossed_the_fence


@two_cpus
def test_warm_ups_run_at_once_unless_they_would_share_something(tmp_path):
    def warm_ups(code):
        """Run one round of two sides, and give the start and the end of each warm-up that ran to its end."""
        command = Command((sys.executable, "-B", "-c", f"import time; time.sleep(1); {code}"), collect=collect)
        task = Task(Case("case"), dict.fromkeys(SIDES, command), 60, pairing=PairingRequest("auto"))
        context = ExperimentContext(tmp_path / "store", "id", tmp_path / "scratch", tmp_path / "pycache", 0, jobs=2)
        spans.clear()
        with open_host(context) as host, start_worker(context, host) as worker:
            run_rounds(host, {worker: [Round(task, "bare", 1, SIDES)]})
        return sorted(spans)

    def collect(process):
        if process.run.round == 0:
            spans.append((process.outcome.started_at, process.outcome.started_at + process.outcome.wall_s))
        return [process.run]

    spans = []
    (tmp_path / "store").mkdir()
    first, second = warm_ups("")
    assert second[0] < first[1]
    in_turn = warm_ups(f"open({str(tmp_path / 'common')!r}, 'a').write('.')")
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(in_turn))
    # Each side has two warm-ups and a round. The warm-ups that the fence ended wrote nothing.
    assert (len(in_turn), (tmp_path / "common").read_text()) == (4, "." * 6)


def test_bad_values_of_jobs(repo):
    repo.quick("--jobs", "0").assert_refused("neither a whole number")
    repo.quick("--jobs", "2", "--executor", "slurm").assert_refused("--slurm-jobs")
