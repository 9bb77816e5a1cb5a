"""Give each benchmark of a pytest-benchmark suite a test of its own, so that it can run in lockstep.

`pytest_timing.py` does the work in the target's interpreter, and `splitting` says why a whole suite cannot.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.measure.work import SCRATCH, Benchmark, Command, FinishedProcess, Profiling
from pipeline.model.runs import Run, Size
from pipeline.readers.benchmarks.pytest_benchmark import case_of
from pipeline.targets import single_benchmarks
from pipeline.targets.exemptions import RunsAlone
from pipeline.targets.harness_commands import RESULTS_FILE
from pipeline.targets.splitting import RUN_S, Splitter, run_of_the_benchmark, takes_as_long
from pipeline.targets.test import ANSWER_FILE, Ask, CommandContext, Test
from variants.system.cache import Workdir

_FORMAT = "pytest-benchmark"
_DRIVER = str(Path(__file__).resolve().with_name("pytest_timing.py"))
# By default, pytest and its plugin write these into the source folder, which the side's other benchmarks use too.
_OWN_FOLDERS = ("-o", f"cache_dir={SCRATCH}/.pytest_cache", f"--benchmark-storage={SCRATCH}/.benchmarks")
_Costs = Mapping[str, Mapping[str, Any]]
"""What the survey found for each benchmark of one side, by name."""


class _OneSize(NamedTuple):
    """How to run a benchmark at one size."""

    name: str
    calls: int
    clock: str
    only_computes: bool
    sides: frozenset[str]
    """The sides whose suite has it."""


@dataclass(frozen=True)
class PytestSplitter(Splitter):
    def split(self, ask: Ask, workdir: Workdir) -> list[Test]:
        question = replace(self.asked, name=f"list the benchmarks of {self.whole.name}", plain_command=self._survey)
        answers = ask(question)
        if not all("together" in answer and _are_independent(answer) for answer in answers.values()):
            return []
        sides: dict[str, _Costs] = {side: answer["together"] for side, answer in answers.items()}
        plans: dict[str, dict[Size, _OneSize]] = defaultdict(dict)
        for name in dict.fromkeys(name for costs in sides.values() for name in costs):
            case, found = case_of(name), {side: costs[name] for side, costs in sides.items() if name in costs}
            if case.size in plans.get(case.test, ()):
                # Two tests would have one name.
                return []
            if self.kind.wanted.holds(case, name):
                proposed = math.ceil(RUN_S / max(cost["call_s"] for cost in found.values()))
                calls = ask.agreed_calls(f"{self.whole.name}/{name}", proposed)
                clock = "usual" if all(cost["has_short_samples"] for cost in found.values()) else "own"
                only_computes = all(cost["only_computes"] for cost in found.values())
                plans[case.test][case.size] = _OneSize(name, calls, clock, only_computes, frozenset(found))
        fit = {test for test, by_size in plans.items() if all(plan.only_computes for plan in by_size.values())}
        return [
            self.test_of(
                test,
                by_size,
                partial(self._one, by_size, test in fit),
                None if test in fit else RunsAlone.DOES_NOT_ONLY_COMPUTE,
            )
            for test, by_size in plans.items()
            if fit
        ]

    def _survey(self, context: CommandContext) -> Command:
        usual = self.whole.command(context)
        if usual.argv[1:3] != ("-m", "pytest"):
            return Command(("false",))
        python, _, _, *args = usual.argv
        return replace(usual, argv=(python, _DRIVER, "survey", f"{SCRATCH}/{ANSWER_FILE}", *_OWN_FOLDERS, *args))

    def _one(self, by_size: Mapping[Size, _OneSize], is_fit: bool, context: CommandContext) -> Command:
        plan = by_size[context.size]
        if context.build.name not in plan.sides:
            return Command((), missing="its suite does not have this benchmark")
        usual = self.whole.command(replace(context, size=None))
        python, _, _, *args = usual.argv
        words = (
            "run",
            f"{SCRATCH}/{RESULTS_FILE}",
            plan.name,
            *((str(plan.calls), plan.clock) if is_fit else ("0", "usual")),
        )
        return replace(
            usual,
            argv=(python, _DRIVER, *words, *_OWN_FOLDERS, *args),
            # The survey ran the benchmark in a fork too, so that is known to work.
            fork_server=(python, _DRIVER, *_OWN_FOLDERS, *args),
            collect=partial(_collect, self.whole.name),
            single_benchmark=partial(_for_a_profile, usual.argv),
            only_benchmarks=None,
        )


def _are_independent(answer: Mapping[str, _Costs]) -> bool:
    """Whether each benchmark does about the same work in a process of its own as it does after the other tests."""
    alone, together = answer["alone"], answer["together"]
    times_s = itemgetter("call_s", "cpu_s")
    return alone.keys() == together.keys() and all(
        takes_as_long(times_s(alone[name]), times_s(together[name])) for name in together
    )


def _collect(suite: str, process: FinishedProcess) -> list[Run]:
    return [run_of_the_benchmark(_FORMAT, suite, process)]


def _for_a_profile(
    argv: tuple[str, ...], command: Command, profiling: Profiling, benchmark: Benchmark
) -> Command | None:
    return single_benchmarks.FOR_FORMAT[_FORMAT](replace(command, argv=argv), profiling, benchmark)
