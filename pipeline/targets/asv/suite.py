"""An asv suite as one test for each benchmark, with the same number of calls on every side."""

import importlib.util
import itertools
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.measure.work import SCRATCH, Command, FinishedProcess
from pipeline.model import units
from pipeline.model.failures import error_summary
from pipeline.model.metrics import Metric, own_metric
from pipeline.model.names import listing
from pipeline.model.runs import Case, Run, Size
from pipeline.readers.benchmarks.results import LARGEST, MOST_BENCHMARKS, metric_name, size_in
from pipeline.targets.collectors import Wanted
from pipeline.targets.exemptions import RunsAlone, Unchecked, Unjudged
from pipeline.targets.test import ANSWER_FILE, Ask, CommandContext, Handling, Test, TestKind
from variants.build.builds import Build
from variants.system.cache import Workdir, cached, digest
from variants.system.errors import UsageError
from variants.system.files import write_atomically

_DRIVER = Path(__file__).with_name("driver.py")
_RUN_S = 0.1
"""For how long the slowest side calls a benchmark in one round."""
_PROFILED_LOOPS = 5
"""A profiled run makes this many times as many calls as a bare one."""
_MOST_LOOPS = 10**7
_TIMEOUT_MARGIN = 2
"""asv's time limits are multiplied by this, since ours also cover the interpreter's start and the traced warm-up."""
_LONGEST_UNIT = 30
_SURVEY_TIMEOUT_S = 6 * 3600.0
_TIME = own_metric("time_s", "s", title="Time per call")
_METRICS = {
    "TimeBenchmark": _TIME,
    "TimerawBenchmark": _TIME,
    "PeakMemBenchmark": own_metric("peakmem_bytes", "bytes", title="Peak memory"),
    "MemBenchmark": own_metric("mem_bytes", "bytes", title="Size of the object"),
}


class _BenchmarkCase(NamedTuple):
    """A benchmark with one choice of its parameters."""

    case: Case
    size_label: str
    ids: dict[str, str]
    """For each side that has this case: the benchmark's name and the text of its parameters, as a JSON list."""
    described: Mapping[str, Any]
    """The benchmark as the driver's `list` describes it."""


@dataclass(frozen=True)
class _AsvBenchmark(TestKind):
    """One benchmark of a suite. Its result is what the driver measured of its calls."""

    key: str
    only_computes: bool

    @property
    def handling(self) -> Handling:
        runs_alone = None if self.only_computes else RunsAlone.DOES_NOT_ONLY_COMPUTE
        return Handling(
            Unchecked.NO_OUTPUT, Unjudged.ONLY_CALLS_ARE_TIMED, runs_alone, self.key, profiles_only_changes=True
        )


@dataclass(frozen=True)
class Suite(TestKind):
    """A whole asv suite. It is never measured itself: `listed` replaces it by a test for each benchmark."""

    name: str
    folder: str
    """The benchmarks' folder, relative to the project."""
    variables: Callable[[Build], Mapping[str, str]]
    variables_as_typed: str
    timeout_s: float | None
    wanted: Wanted = Wanted()  # noqa: RUF009 (it is frozen)

    @property
    def handling(self) -> Handling:
        key = repr(("asv", self.wanted.patterns))
        return Handling(key=key, has_benchmarks=True, can_be_narrowed=True, is_listed_first=True)

    def narrowed(self, patterns: Sequence[str]) -> TestKind:
        return replace(self, wanted=Wanted(tuple(patterns)))

    def as_test(self) -> Test:
        shown = f"the asv benchmarks in {self.folder}"
        return Test(self.name, shown, partial(self._command, ("list",)), self, timeout_s=self.timeout_s)

    def _command(self, words: Sequence[str], context: CommandContext) -> Command:
        """Return the command that runs the driver. `words` are its action and that action's own arguments."""
        build, (action, *rest) = context.build, words
        assert build.environment
        if not (build.source / self.folder).is_dir():
            return Command((), missing=f"it has no {self.folder}")
        start = (str(build.environment.python), str(_tools(context.workdir) / _DRIVER.name))
        argv = (*start, action, str(build.source / self.folder), f"{SCRATCH}/{ANSWER_FILE}", *rest)
        return Command(argv, env=self.variables(build), is_script=True)

    def listed(self, ask: Ask, workdir: Workdir) -> Iterator[Test]:
        """Ask each side which benchmarks it has and what one call of each costs, and yield a test for each."""
        question = f"list the asv benchmarks in {self.folder}"
        listed = ask(replace(self.as_test(), name=question, shown=self.variables_as_typed))
        rows = self._rows({side: answer.get("benchmarks", ()) for side, answer in listed.items()})
        errors = {side: answer.get("failure") or error_summary(answer["errors"]) for side, answer in listed.items()}
        troubles = {side: why for side, why in errors.items() if why}
        warning = "".join(
            f"Some benchmarks in {self.folder} cannot be imported on {side} ({why}). " for side, why in troubles.items()
        )
        warning += _about_namesakes(listed)
        chosen = [
            row
            for row in rows
            if self.wanted.holds(Case(row.case.test.removeprefix(f"{self.name}/"), row.case.size), row.case.test)
        ]
        if not chosen:
            raise UsageError(warning + self._why_none(rows, bool(troubles)))
        if len(chosen) > MOST_BENCHMARKS:
            raise UsageError(
                f"{self.name} has {len(chosen)} benchmarks, and the limit is {MOST_BENCHMARKS}. Use --tests."
            )
        names = _names_of(chosen)
        survey = partial(self._command, ("survey", str(_file_of(names, workdir))))
        costs = ask(Test("time one call of each asv benchmark", names, survey, self, timeout_s=_SURVEY_TIMEOUT_S))
        to_run = _file_of(_names_of([row for row in chosen if not _is_skipped(row, costs)]), workdir)
        for _, group in itertools.groupby(chosen, lambda row: row.case.test):
            test = self._test(list(group), costs, troubles, to_run, ask)
            yield replace(test, warnings=(warning.strip(),) if warning else ())

    def _why_none(self, rows: Sequence[_BenchmarkCase], has_errors: bool) -> str:
        if rows:
            names = listing(list(dict.fromkeys(row.case.test for row in rows)))
            return f"No benchmark of {self.name} matches {listing(self.wanted.patterns)}. These exist: {names}."
        if has_errors:
            return "If a package is missing, add it to packages under [target], or set install = true."
        return f"{self.folder} holds no asv benchmark. Their names begin with time_, peakmem_ or track_."

    def _rows(self, listed: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[_BenchmarkCase]:
        """Merge the sides' lists into one case for each benchmark and choice of parameters.

        Parameters are matched by their text, since a side may have other ones, or the same in another order.
        """
        on_any_side: dict[tuple[str, int], list[set[str]]] = {}
        for benchmark in (benchmark for benchmarks in listed.values() for benchmark in benchmarks):
            known = on_any_side.setdefault(
                (benchmark["name"], len(benchmark["params"])), [set() for _ in benchmark["params"]]
            )
            for so_far, texts in zip(known, benchmark["params"], strict=True):
                so_far.update(texts)
        rows: dict[Case, _BenchmarkCase] = {}
        for side, benchmarks in listed.items():
            for benchmark in benchmarks:
                size_position = _size_parameter(on_any_side[benchmark["name"], len(benchmark["params"])])
                for values in itertools.islice(itertools.product(*benchmark["params"]), MOST_BENCHMARKS + 1):
                    shown = ["N" if position == size_position else value for position, value in enumerate(values)]
                    has_other_parameters = len(values) > (0 if size_position is None else 1)
                    name = benchmark["name"] + (f"({', '.join(shown)})" if has_other_parameters else "")
                    case = Case(
                        f"{self.name}/{name}", None if size_position is None else size_in(values[size_position])
                    )
                    label = "Size" if size_position is None else benchmark["param_names"][size_position]
                    row = rows.setdefault(case, _BenchmarkCase(case, label, {}, benchmark))
                    row.ids[side] = json.dumps([benchmark["name"], *values])
        return sorted(rows.values(), key=lambda row: (row.case.test, row.case.size or 0))

    def _test(
        self,
        rows: Sequence[_BenchmarkCase],
        costs: Mapping[str, Any],
        troubles: Mapping[str, str],
        wanted: Path,
        ask: Ask,
    ) -> Test:
        """Make the test of one benchmark. `rows` are its sizes, and `troubles` has the sides' import errors.

        `wanted` is the file that lists all the benchmarks that will run.
        """
        first = rows[0].described
        costs_by_size = {row.case.size: _costs_of(row, costs) for row in rows}
        runnable = [row for row in rows if not _is_skipped(row, costs)]
        timed = [cost for row in runnable for cost in costs_by_size[row.case.size] if "call_s" in cost]
        only_computes = bool(timed) and all(cost["only_computes"] for cost in timed)
        plans = {
            row.case.size: (row, ask.agreed_calls(str(row.case), _loops(costs_by_size[row.case.size])))
            for row in runnable
        }
        unit = "" if first["unit"] == "unit" else str(first["unit"])[:_LONGEST_UNIT]
        metric = _METRICS.get(first["kind"]) or own_metric(metric_name(f"track {unit}"), unit, title="Tracked value")
        return Test(
            rows[0].case.test,
            shown=f"asv {first['name']}",
            plain_command=partial(self._run, plans, only_computes, metric, troubles, wanted),
            kind=_AsvBenchmark(repr(("asv", first["version"], self.variables_as_typed)), only_computes),
            sizes=tuple(row.case.size for row in runnable or rows),
            size_label=rows[0].size_label,
            timeout_s=self.timeout_s or (first["timeout"] and _TIMEOUT_MARGIN * float(first["timeout"])),
            skip_reason=None if runnable else "it skips itself",
        )

    def _run(
        self,
        plans: Mapping[Size, tuple[_BenchmarkCase, int]],
        only_computes: bool,
        metric: Metric,
        troubles: Mapping[str, str],
        wanted: Path,
        context: CommandContext,
    ) -> Command:
        """Return one side's command for a benchmark. `plans` has the case and the number of calls for each size."""
        (row, loops), side = plans[context.size], context.build.name
        # A side with errors in listing its benchmarks tries to run this one all the same, so that it is reported as
        # failed and not as missing.
        name = row.ids.get(side) or (next(iter(row.ids.values())) if side in troubles else "")
        if not name:
            return Command((), missing="its suite does not list this benchmark")
        clock = "cpu" if only_computes else "wall"
        command, longer = (self._command(("run", name, str(loops * n), clock), context) for n in (1, _PROFILED_LOOPS))
        if command.missing:
            return command
        python, driver, _, folder = command.argv[:4]
        # The survey ran the benchmark in a fork too. But a server's imports would not find the files of a setup_cache.
        can_fork = only_computes and not row.described["setup_cache_key"]
        return replace(
            command,
            fork_server=(python, driver, folder, str(wanted)) if can_fork else (),
            profiled_argv=longer.argv,
            is_profiled=row.described["kind"] == "TimeBenchmark",
            setup=(python, driver, "cache", folder, name) if row.described["setup_cache_key"] else (),
            setup_timeout_s=_TIMEOUT_MARGIN * row.described.get("setup_cache_timeout", 0),
            collect=partial(_collect, metric),
        )


def _names_of(rows: Sequence[_BenchmarkCase]) -> str:
    return json.dumps(sorted({name for row in rows for name in row.ids.values()}))


def _file_of(names: str, workdir: Workdir) -> Path:
    folder = workdir / "tools" / f"asv-wanted-{digest(names)}"
    cached(folder, lambda into: write_atomically(into / "names", names.encode()))
    return folder / "names"


def _costs_of(row: _BenchmarkCase, costs: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return what the survey found on each side that has this case."""
    return [costs[side].get(name, {}) for side, name in row.ids.items() if side in costs]


def _is_skipped(row: _BenchmarkCase, costs: Mapping[str, Any]) -> bool:
    return all(cost.get("skipped") for cost in _costs_of(row, costs) or [{}])


def _about_namesakes(listed: Mapping[str, Mapping[str, Any]]) -> str:
    """Return a warning if several benchmarks have the same name, or else an empty string.

    asv finds a benchmark by its name, so it can run only one of them.
    """
    counts = [Counter(benchmark["name"] for benchmark in answer.get("benchmarks", ())) for answer in listed.values()]
    shared = sorted({name for names in counts for name, count in names.items() if count > 1})
    if not shared:
        return ""
    return f"Several benchmarks are called {listing(shared)}, and only one of each runs. Rename them. "


def _size_parameter(parameters: Sequence[set[str]]) -> int | None:
    """Return the position of the parameter that serves as the size, or None.

    That is the only parameter with several values that are all different numbers, such as [10, 100, 1000].
    """
    numeric = [
        place
        for place, values in enumerate(parameters)
        if len(values) > 1 and None not in (sizes := set(map(size_in, values))) and len(sizes) == len(values)
    ]
    return numeric[0] if len(numeric) == 1 else None


def _loops(costs: Sequence[Mapping[str, Any]]) -> int:
    """Choose the number of calls, which is the same for all sides, so that the slowest side takes about `_RUN_S`."""
    slowest_s = max((cost.get("call_s", 0) for cost in costs), default=0)
    most = min((cost.get("most_calls") or _MOST_LOOPS for cost in costs), default=1)
    return min(max(round(_RUN_S / slowest_s), 1), most) if slowest_s else 1


def _collect(metric: Metric, process: FinishedProcess) -> list[Run]:
    run = process.run
    if run.status != "ok":
        return [run]
    try:
        answer = json.loads((process.scratch / ANSWER_FILE).read_bytes())
    except (OSError, ValueError):
        return [replace(run, status="failed", values={}, reason="ended before its benchmark had.")]
    if answer.get("skipped"):
        return [replace(run, status="missing", values={}, reason="it skips this benchmark")]
    if not abs(answer["value"]) < LARGEST:
        return [replace(run, status="failed", values={}, reason=f"reported {answer['value']}.")]
    # The unit of a tracked value may come from the code that is measured, and so differ between the sides.
    unit = metric.unit if metric in _METRICS.values() else answer.get("unit", "")[:_LONGEST_UNIT]
    factor = units.factor("" if unit == "unit" else unit, metric.unit)
    values = {**run.values, metric.name: answer["value"] * (factor or 1)}
    return [replace(run, values=values, metrics=(metric,), units={} if factor else {metric.name: unit})]


def _tools(workdir: Workdir) -> Path:
    """Return a folder with the driver and a copy of `asv_runner`, so that nothing is added to the target's packages."""
    spec = importlib.util.find_spec("asv_runner")
    assert spec and spec.origin
    package = Path(spec.origin).parent

    def fill(folder: Path) -> None:
        shutil.copy(_DRIVER, folder)
        shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__"))

    return cached(workdir / "tools" / f"asv-{digest(metadata.version('asv_runner'), _DRIVER.read_text())}", fill)
