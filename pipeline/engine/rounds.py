"""Decide which rounds an experiment still lacks: first the bare ones, and then the profiled ones that explain them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

from pipeline.analysis.verdicts import stopping
from pipeline.engine.conditions import Conditions
from pipeline.engine.explaining import Explainer, Request
from pipeline.engine.kernel_counters import counter_rounds
from pipeline.engine.open_benchmarks import narrowed_to_the_undecided
from pipeline.engine.subjects import subjects, with_bare_times
from pipeline.instruments import choosing, table
from pipeline.measure import schedule
from pipeline.measure.work import ExperimentContext, Round, Task
from pipeline.model.kernel_times import COUNTERS
from pipeline.model.runs import Case, Kind, Plan
from pipeline.store import recordings

# An instrument that is added after a case's verdict shows a change starts with this many rounds. It gets the rest only
# if no source line stands out as the cause.
_FIRST_EXPLAINING_ROUNDS = 3
# A memory profiler has no sampling error, and is slow. A second round shows whether its figures repeat.
_MEMORY_ROUNDS = 2
_Wanted = dict[tuple[Case, Kind], int]
"""How many rounds of each kind each case should have."""


def lacking(
    tasks: Sequence[Task], plan: Plan, context: ExperimentContext, conditions: Conditions, warn: Callable[[str], None]
) -> Iterator[list[Round]]:
    """Yield the rounds that the store lacks, in batches. A first run, a resumed run and a replot all use this.

    The caller must run each batch before it asks for the next, since the next depends on the results. `warn` is
    told why a change gets no profile.
    """
    planner = _Planner(tasks, plan, context, conditions)
    if plan.adaptive:
        yield from planner.until_decided()
    else:
        yield from planner.fixed_number()
    if any(command.profiling for task in tasks for command in task.commands.values()):
        yield from planner.explaining(warn)
    if plan.profiled_rounds and any(command.with_counters for task in tasks for command in task.commands.values()):
        yield from planner.with_counters(warn)


class _Planner:
    """Plans the rounds of one experiment. Each public method is one phase, and yields batches of rounds to run."""

    def __init__(self, tasks: Sequence[Task], plan: Plan, context: ExperimentContext, conditions: Conditions) -> None:
        self._tasks, self._plan, self._context, self._conditions = tasks, plan, context, conditions
        self._recording = recordings.load(context.store).without(COUNTERS)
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
            tasks = narrowed_to_the_undecided(self._tasks, self._recording, self._conditions.undecided(results))
            if not (yield from self._up_to({(case, "bare"): count for case, count in wanted.items()}, tasks)):
                break
        cases = stopping.worth_explaining(self._recording.runs, results) if self._has_baseline else self._cases
        yield from self._up_to(self._profiled(cases, self._first))

    def fixed_number(self) -> Iterator[list[Round]]:
        """Yield the planned number of bare rounds, and the rounds under the instruments used from the start."""
        judge = self._conditions.judge
        always_profiled = [task.case for task in self._tasks if not (task.profiles_only_changes and self._has_baseline)]
        bare: _Wanted = {(case, "bare"): self._plan.iterations for case in self._cases}
        profiled = self._profiled(always_profiled, self._first)
        if self._conditions.profiles_unchanged_cases_less and self._has_baseline and self._plan.profiled_rounds:
            # Start with one profiled round, and run the rest only for the cases that may have changed.
            yield from self._up_to(bare | dict.fromkeys(profiled, 1))
            not_same = stopping.not_shown_unchanged(self._recording.runs, judge(self._recording))
            yield from self._up_to(self._profiled(not_same.intersection(always_profiled), self._first))
        else:
            yield from self._up_to(bare | profiled)
        if len(always_profiled) < len(self._cases):
            changed = stopping.worth_explaining(self._recording.runs, judge(self._recording))
            yield from self._up_to(self._profiled(changed, self._first))

    def explaining(self, warn: Callable[[str], None]) -> Iterator[list[Round]]:
        """Yield the rounds under the instruments that are added once the verdicts are known, and under stand-ins."""
        found, warnings = subjects(self._tasks, self._recording)
        reused = {side.name for side in self._recording.experiment.variants}.difference(self._tasks[0].commands)
        preparer = choosing.Preparer(self._conditions.workdir, self._conditions.instrument_args)
        explainer = Explainer(found, preparer, reused)
        requests = explainer.first_requests(self._recording, self._plan.profiler, self._first)
        while requests := requests or explainer.stand_ins(self._recording):
            yield from self._explaining_rounds(requests, explainer.tasks)
            requests = []
        for warning in (*warnings, *explainer.warnings()):
            warn(warning)

    def with_counters(self, warn: Callable[[str], None]) -> Iterator[list[Round]]:
        """Yield the rounds that collect the hardware counters of the GPU kernels that changed most."""
        results = self._conditions.judge(self._recording)
        if rounds := list(counter_rounds(self._tasks, recordings.load(self._context.store), results, warn)):
            yield rounds

    def _explaining_rounds(self, requests: Sequence[Request], tasks: Sequence[Task]) -> Iterator[list[Round]]:
        planned, unexplained = self._plan.profiled_rounds, self._conditions.unexplained
        of_time = [(case, name) for case, name in requests if name not in table.FOR_MEMORY]
        first = dict.fromkeys(requests, min(planned, _MEMORY_ROUNDS))
        yield from self._up_to(first | dict.fromkeys(of_time, min(planned, _FIRST_EXPLAINING_ROUNDS)), tasks)
        if of_time and planned > _FIRST_EXPLAINING_ROUNDS:
            still_open = unexplained(self._recording) if unexplained else [case for case, _ in of_time]
            yield from self._up_to({(case, name): planned for case, name in of_time if case in still_open}, tasks)

    def _profiled(self, cases: Iterable[Case], names: Sequence[str]) -> _Wanted:
        """Ask for all rounds under these instruments, or under the stand-ins that were prepared in their place."""
        return {(case, name): self._plan.profiled_rounds for case in cases for name in (*names, *table.ONLY_STAND_INS)}

    def _up_to(self, wanted: _Wanted, tasks: Sequence[Task] = ()) -> Generator[list[Round], None, bool]:
        """Yield the rounds of `wanted` that the store lacks as one batch, and reload the store once they have run.

        Return whether any round was lacking. `tasks` replaces the experiment's own.
        """
        tasks = tasks or with_bare_times(self._tasks, self._recording)
        if rounds := schedule.remaining(tasks, wanted, self._recording.runs, self._context.seed):
            yield rounds
            self._recording = recordings.load(self._context.store).without(COUNTERS)
        return bool(rounds)
