"""Decide which instruments explain each case after its verdict, and say why where none can."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from pipeline.analysis.hotspots.faults import faults
from pipeline.engine.subjects import Subject
from pipeline.instruments import choosing, table
from pipeline.measure.work import Task
from pipeline.model.metrics import Quantity
from pipeline.model.names import listing
from pipeline.model.runs import Case, Kind, Recording

Request = tuple[Case, Kind]
"""A case, and an instrument under which it is to run."""
_NO_KNOWN_CODE = (
    "It starts neither a Python script nor compiled code of the project. "
    "If it runs Python, start the test's command with {python} and the script."
)
_ONLY_WAITS = "Its CPU time did not change with its wall time, and the profilers for compiled code see no waiting."
_REUSED = "The reused runs of {} have no such profile. Measure that version again."


class Explainer:
    """Keeps the tasks that are to be profiled, and prepares an instrument for them when it is first requested."""

    def __init__(self, subjects: Iterable[Subject], preparer: choosing.Preparer, reused_sides: Iterable[str]) -> None:
        self._subjects = {subject.task.case: subject for subject in subjects}
        self._preparer, self._reused_sides = preparer, sorted(reused_sides)
        self._asked: set[Request] = set()
        self._granted: set[Request] = set()
        self._obstacles: dict[Case, dict[Kind, str]] = defaultdict(dict)
        """For each case, why each instrument that suits it cannot run."""

    @property
    def tasks(self) -> list[Task]:
        """The tasks, with the settings of every instrument that was granted."""
        return [subject.task for subject in self._subjects.values()]

    def first_requests(self, recording: Recording, chosen: str, from_the_start: Iterable[Kind]) -> list[Request]:
        """Return what the verdicts call for, beyond the instruments that ran from the start.

        `chosen` is the value of --profiler.
        """
        started = set(from_the_start)
        unprofiled = {fault.case for fault in faults(recording) if fault.kind in started}
        requests = []
        for case, subject in self._subjects.items():
            so_far = subject.case._replace(lacks_a_profile=case in unprofiled)
            # A changed test that --profiler does not suit gets the instruments that do.
            is_left_to_us = chosen == choosing.AUTO or (so_far.changed and not _suits(chosen, subject.task))
            for name in choosing.wanted_for(so_far, choosing.AUTO if is_left_to_us else chosen):
                if so_far.is_a_benchmark or name not in started:
                    requests.append((case, name))
        ran = {(run.case, run.kind) for run in recording.runs if run.kind in started}
        self._asked |= ran.difference(requests)
        self._granted |= ran.difference(requests)
        return self._grant(requests, recording)

    def stand_ins(self, recording: Recording) -> list[Request]:
        """Return the instruments that take over from those that cannot run, failed, or missed much of the run."""
        lost = {(case, name) for case, obstacles in self._obstacles.items() for name in obstacles}
        lost |= {(fault.case, fault.kind) for fault in faults(recording)}
        lost |= {(run.case, run.kind) for run in recording.runs if run.kind != "bare" and run.reason}
        requests = [
            (case, table.STAND_INS[name]) for case in self._subjects for name in table.STAND_INS if (case, name) in lost
        ]
        return self._grant(requests, recording)

    def _grant(self, requests: Iterable[Request], recording: Recording) -> list[Request]:
        """Prepare the instruments, and return those of the new requests that can be met."""
        stored = {(run.task_case, run.variant, run.kind) for run in recording.runs}
        granted = []
        for case, name in requests:
            if (case, name) in self._asked:
                continue
            self._asked.add((case, name))
            if not self._prepare(case, name):
                continue
            # Lines are compared only between profiles of one profiler, and a side whose runs are reused gets no more.
            if without := [side for side in self._reused_sides if (case, side, name) not in stored]:
                self._obstacles[case][name] = _REUSED.format(listing(without))
            else:
                granted.append((case, name))
        self._granted.update(granted)
        return granted

    def _prepare(self, case: Case, name: Kind) -> bool:
        """Give the case's commands the instrument's settings. Return whether it can watch any of them."""
        subject = self._subjects[case]
        commands = dict(subject.task.commands)
        for side, command in subject.task.commands.items():
            if (profiling := command.profiling) and not command.can_run(name):
                ready = self._preparer.prepare(profiling.program, [name])
                self._obstacles[case].update(ready.unavailable)
                settings = {**profiling.settings, **ready.settings}
                commands[side] = replace(command, profiling=replace(profiling, settings=settings))
        self._subjects[case] = subject._replace(task=replace(subject.task, commands=commands))
        return any(command.can_run(name) for command in commands.values())

    def warnings(self) -> Iterator[str]:
        """Yield a line for the changed cases that no instrument could watch. Cases with the same reason share one."""
        cases: dict[tuple[str, str], list[str]] = defaultdict(list)
        for case, subject in self._subjects.items():
            if subject.case.changed - {"bytes"} and (reason := self._why_unwatched(subject, "time")):
                cases["No profiler can say why the time of {} changed.", reason].append(str(case))
            elif reason := self._why_no_extension(case):
                cases["No profiler can look into the compiled extension that {} may call.", reason].append(str(case))
            if "bytes" in subject.case.changed and (reason := self._why_unwatched(subject, "bytes")):
                cases["No profiler can say why the memory of {} changed.", reason].append(str(case))
        for (sentence, reason), names in cases.items():
            yield f"{sentence.format(listing(names, most=3))} {reason}"

    def _why_unwatched(self, subject: Subject, quantity: Quantity) -> str:
        case = subject.task.case
        names = [name for name in table.NAMES if table.instrument(name).profiler.quantity == quantity]
        if any((case, name) in self._granted for name in names):
            return ""
        unsuited = _ONLY_WAITS if quantity == "time" and subject.case.only_waits_differ else _NO_KNOWN_CODE
        return self._obstacles_of(case, names) or unsuited

    def _why_no_extension(self, case: Case) -> str:
        """Say why a Python program, which was profiled, has no profile of its compiled code although one was wanted."""
        profilers = [instrument.profiler for instrument in table.instruments()]
        names = [profiler.name for profiler in profilers if (profiler.code, profiler.quantity) == ("compiled", "time")]
        return "" if any((case, name) in self._granted for name in names) else self._obstacles_of(case, names)

    def _obstacles_of(self, case: Case, names: Collection[Kind]) -> str:
        obstacles = {name: reason for name, reason in self._obstacles[case].items() if name in names}
        return choosing.reasons(obstacles) if obstacles else ""


def _suits(name: Kind, task: Task) -> bool:
    programs = (command.profiling.program for command in task.commands.values() if command.profiling)
    return any(map(table.instrument(name).suits, programs))
