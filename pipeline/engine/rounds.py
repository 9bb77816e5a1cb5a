"""Decide which rounds an experiment still lacks: first the bare ones, and then the profiled ones that explain them."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median

from pipeline.analysis.hotspots.changed_cases import changed_quantities
from pipeline.analysis.hotspots.faults import faults
from pipeline.analysis.verdicts import stopping
from pipeline.analysis.verdicts.estimate import FEWEST_RUNS
from pipeline.engine.conditions import Conditions
from pipeline.instruments import choosing
from pipeline.instruments.protocol import CaseSoFar
from pipeline.measure import schedule
from pipeline.measure.work import ExperimentContext, Round, Task
from pipeline.model.runs import Case, Kind, Plan, Recording
from pipeline.store import recordings

# An instrument that is added after a case's verdict shows a change starts with this many rounds. It gets the rest only
# if no source line stands out as the cause.
_FIRST_EXPLAINING_ROUNDS = 3
_Wanted = dict[tuple[Case, Kind], int]
"""How many rounds of each kind each case should have."""


def lacking(
    tasks: Sequence[Task], plan: Plan, context: ExperimentContext, conditions: Conditions
) -> Iterator[list[Round]]:
    """Yield the rounds that the store lacks, in batches. A first run, a resumed run and a replot all use this.

    The caller must run each batch before it asks for the next, since the next depends on the results.
    """
    planner = _Planner(tasks, plan, context, conditions)
    if plan.adaptive:
        yield from planner.until_decided()
    else:
        yield from planner.fixed_number()
    if any(command.profiling for task in tasks for command in task.commands.values()):
        if plan.profiler == choosing.AUTO:
            yield from planner.explaining()
        else:
            yield from planner.in_place_of_the_chosen()


class _Planner:
    """Plans the rounds of one experiment. Each public method is one phase, and yields batches of rounds to run."""

    def __init__(self, tasks: Sequence[Task], plan: Plan, context: ExperimentContext, conditions: Conditions) -> None:
        self._tasks, self._plan, self._context, self._conditions = tasks, plan, context, conditions
        self._recording = recordings.load(context.store)
        self._cases = [task.case for task in tasks]
        self._has_baseline = self._recording.experiment.has_baseline
        self._first = choosing.from_the_start(plan.profiler, has_baseline=self._has_baseline)
        """The instruments that are used from the start, rather than called in after the verdicts."""

    def until_decided(self) -> Iterator[list[Round]]:
        """Add bare rounds until every case is decided or at its limit, and then profile the cases that changed."""
        while True:
            results = self._conditions.judge(self._recording)
            measured = [run for run in self._recording.runs if run.variant in self._tasks[0].commands]
            wanted = stopping.next_rounds(self._cases, measured, results, self._plan, self._conditions.undecided)
            if not (yield from self._up_to({(case, "bare"): count for case, count in wanted.items()})):
                break
        cases = stopping.worth_explaining(self._recording.runs, results) if self._has_baseline else self._cases
        yield from self._up_to(self._profiled(cases, self._first))

    def fixed_number(self) -> Iterator[list[Round]]:
        """Yield the planned number of bare rounds, and the rounds under the instruments used from the start."""
        judge = self._conditions.judge
        always_profiled = [task.case for task in self._tasks if not (task.profiles_only_changes and self._has_baseline)]
        bare: _Wanted = {(case, "bare"): self._plan.iterations for case in self._cases}
        profiled = self._profiled(always_profiled, self._first)
        if (
            self._conditions.profiles_unchanged_cases_less
            and self._has_baseline
            and self._plan.profiled_rounds > FEWEST_RUNS
        ):
            # Start with a few profiled rounds, and run the rest only for the cases that may have changed.
            yield from self._up_to(bare | dict.fromkeys(profiled, FEWEST_RUNS))
            not_same = stopping.not_shown_unchanged(self._recording.runs, judge(self._recording))
            yield from self._up_to(self._profiled(not_same.intersection(always_profiled), self._first))
        else:
            yield from self._up_to(bare | profiled)
        if len(always_profiled) < len(self._cases):
            changed = stopping.worth_explaining(self._recording.runs, judge(self._recording))
            yield from self._up_to(self._profiled(changed, self._first))

    def explaining(self) -> Iterator[list[Round]]:
        """Yield the rounds under the instruments that are added once the verdicts are known."""
        wanted = dict.fromkeys(self._called_in(), self._plan.profiled_rounds)
        unexplained = self._conditions.unexplained
        if wanted and unexplained and self._plan.profiled_rounds > _FIRST_EXPLAINING_ROUNDS:
            yield from self._up_to(dict.fromkeys(wanted, _FIRST_EXPLAINING_ROUNDS))
            still_open = unexplained(self._recording)
            wanted = {(case, kind): count for (case, kind), count in wanted.items() if case in still_open}
        yield from self._up_to(wanted)

    def in_place_of_the_chosen(self) -> Iterator[list[Round]]:
        """Yield rounds under the default instruments, for the cases where the one from --profiler gave no profile."""
        chosen = self._plan.profiler
        cases = {fault.case for fault in faults(self._recording) if fault.kind == chosen and not fault.disturbed}
        yield from self._up_to(self._profiled(cases, choosing.wanted_for(CaseSoFar())))

    def _called_in(self) -> Iterator[tuple[Case, Kind]]:
        """Yield each case with each further instrument that its results so far call for."""
        recording = self._recording
        changed = changed_quantities(recording)
        unprofiled = {fault.case for fault in faults(recording) if fault.kind in self._first}
        # Lines are compared only between profiles of one profiler, and a side whose runs are reused cannot get more.
        reused = {side.name for side in recording.experiment.variants}.difference(self._tasks[0].commands)
        stored = {(run.task_case, run.variant, run.kind) for run in recording.runs}
        for case in self._cases:
            so_far = CaseSoFar(self._has_baseline, changed.get(case, frozenset()), case in unprofiled)
            for name in choosing.wanted_for(so_far):
                if name not in self._first and all((case, side, name) in stored for side in reused):
                    yield case, name

    def _profiled(self, cases: Iterable[Case], names: Sequence[str]) -> _Wanted:
        return {(case, name): self._plan.profiled_rounds for case in cases for name in names}

    def _up_to(self, wanted: _Wanted) -> Generator[list[Round], None, bool]:
        """Yield the rounds of `wanted` that the store lacks as one batch, and reload the store once they have run.

        Return whether any round was lacking.
        """
        tasks = _with_bare_times(self._tasks, self._recording)
        if rounds := schedule.remaining(tasks, wanted, self._recording.runs, self._context.seed):
            yield rounds
            self._recording = recordings.load(self._context.store)
        return bool(rounds)


def _with_bare_times(tasks: Sequence[Task], recording: Recording) -> Iterator[Task]:
    """Yield the tasks with `Profiling.bare_s` set to the median bare time of the slowest side.

    An instrument may choose its sampling rate from that time.
    """
    times: dict[Case, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in recording.runs:
        if run.kind == "bare" and run.values.get("wall_s"):
            times[run.task_case][run.variant].append(run.values["wall_s"])
    for task in tasks:
        commands = dict(task.commands)
        for side, command in task.commands.items():
            if command.profiling and task.case in times:
                bare_s = max(map(median, times[task.case].values()))
                commands[side] = replace(command, profiling=replace(command.profiling, bare_s=bare_s))
        yield replace(task, commands=commands)
