"""Replace a harness's whole suite by a test for each of its benchmarks, so that those can run in lockstep.

A whole suite cannot: it repeats each benchmark until some time has passed, so the sides drift apart, and one benchmark
that waits or uses threads would spoil the trial for all. Alone, a benchmark gets the same number of iterations on every
side, its own trial, and only as many rounds as it needs. `suites` has the table of the harnesses that can be split.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from pipeline.measure.work import Command, FinishedProcess
from pipeline.model.runs import Run, Size
from pipeline.readers.benchmarks.results import UnreadableError
from pipeline.targets import collectors
from pipeline.targets.collectors import Wanted
from pipeline.targets.exemptions import RunsAlone, Unchecked, Unjudged
from pipeline.targets.kinds import HarnessResults
from pipeline.targets.test import Ask, CommandContext, Handling, Test, TestKind
from variants.system.cache import Workdir
from variants.system.errors import UsageError

RUN_S = 0.1
"""For how long a benchmark computes in a round, on the slowest side."""
_MOST_APART = 3
"""A benchmark relies on the others if its time alone differs by this factor. A noisy machine alone gives up to 2."""


@dataclass(frozen=True)
class Splitter(TestKind):
    """A suite that is split once the sides are built. Each harness has a subclass."""

    whole: Test
    kind: HarnessResults

    @property
    def handling(self) -> Handling:
        return replace(self.kind.handling, is_listed_first=True)

    @property
    def asked(self) -> Test:
        """The whole test, as the start of a question to the sides."""
        return replace(self.whole, shown=repr((self.whole.shown, self.kind.wanted.patterns)), required=False)

    def listed(self, ask: Ask, workdir: Workdir) -> Iterable[Test]:
        try:
            return self.split(ask, workdir) or [self.whole]
        except (UsageError, UnreadableError):
            # The whole test then shows what is wrong, if anything is.
            return [self.whole]

    def split(self, ask: Ask, workdir: Workdir) -> list[Test]:
        """Return the tests that replace the whole one, or none if it must stay whole."""
        raise NotImplementedError

    def test_of(
        self,
        benchmark: str,
        sizes: Iterable[Size],
        command: Callable[[CommandContext], Command],
        runs_alone: RunsAlone | None = None,
    ) -> Test:
        """Return the test of one benchmark of the suite."""
        return replace(
            self.whole,
            name=f"{self.whole.name}/{benchmark}",
            plain_command=command,
            kind=_OneBenchmark(runs_alone),
            sizes=tuple(sorted(sizes, key=lambda size: size or 0)),
        )


@dataclass(frozen=True)
class _OneBenchmark(TestKind):
    runs_alone: RunsAlone | None = None

    @property
    def handling(self) -> Handling:
        return Handling(Unchecked.IS_MEASUREMENT, Unjudged.TIMES_ITSELF, self.runs_alone, key="one benchmark")


def takes_as_long(alone_s: Iterable[float], together_s: Iterable[float]) -> bool:
    """Whether a benchmark does about the same work alone as after the others, given its real and CPU time in each.

    Either clock will do: a busy machine distorts the real time, and the CPU time of a wait varies widely.
    """
    return any(max(times) <= _MOST_APART * min(times) for times in zip(alone_s, together_s, strict=True))


def run_of_the_benchmark(harness: str, suite: str, process: FinishedProcess) -> Run:
    """Read the results of a process that ran one benchmark of the test `suite`, and return them as its own run."""
    case = process.run.case
    of_the_suite = replace(process, run=replace(process.run, test=suite, size=None))
    command_run, *rows = collectors.of_harness(harness, (), Wanted(), of_the_suite)
    run = next((row for row in rows if row.case == case), None)
    if run is None or (command_run.status != "ok" and run.status == "ok"):
        reason = command_run.reason or "did not report this benchmark."
        status = "failed" if command_run.status == "ok" else command_run.status
        return replace(command_run, test=case.test, size=case.size, status=status, reason=reason, values={})
    return replace(run, job=None, metrics=command_run.metrics, notes=command_run.notes)
