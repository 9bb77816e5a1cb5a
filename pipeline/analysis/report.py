"""Makes the whole report from the stored runs alone. The docstring of `verdicts` describes each step."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from pipeline.analysis.changed_code.coverage import coverage
from pipeline.analysis.verdicts.aggregate import aggregate
from pipeline.analysis.verdicts.caveats import caveats
from pipeline.analysis.verdicts.curves import curve_findings, slower_middles
from pipeline.analysis.verdicts.outputs import check_outputs
from pipeline.analysis.verdicts.pairings import gaining_from_lockstep, pairings, suggestion
from pipeline.analysis.verdicts.results import compare
from pipeline.analysis.verdicts.set_up import set_up_fault
from pipeline.analysis.verdicts.stopping import rounds_needed
from pipeline.analysis.verdicts.twins import aligned
from pipeline.model.report import Failure, Overall, Report, Result
from pipeline.model.runs import Case, Recording, TestInfo


def analyse(recording: Recording) -> Report:
    """Returns the report for a recording, without the explanations from profiles and the GPU views."""
    recording = aligned(recording)
    series = aggregate(recording)
    outputs = check_outputs(recording)
    results = compare(recording, series, {(check.case, check.variant): check.status for check in outputs})
    failures = {
        (run.case, run.variant): Failure(run.case, run.variant, run.reason, run.stderr)
        for run in recording.runs
        if run.kind == "bare" and run.status in ("failed", "timeout")
    }
    case_pairings, fault = pairings(recording), set_up_fault(recording)
    middles = slower_middles(recording, series)
    return Report(
        experiment=recording.experiment,
        tests=_tests(recording),
        series=tuple(series),
        results=tuple(results),
        outputs=tuple(outputs),
        failures=tuple(failures.values()),
        overall=tuple(_overall(results)),
        explanations=(),
        warnings=(
            *filter(None, [fault]),
            *curve_findings(recording, series),
            *(middle.warning for middle in middles),
            *caveats(recording, results, outputs),
            *suggestion(case_pairings, results),
        ),
        metrics=recording.metrics,
        pairings=tuple(case_pairings),
        would_gain_from_lockstep=bool(gaining_from_lockstep(case_pairings, results)),
        rounds_needed=rounds_needed(results),
        set_up_failed=bool(fault),
        code_checked=_code_checked(recording),
        coverage=tuple(coverage(recording, results)),
        slower_middles=tuple(middles),
        rows_of=_rows_of(recording),
    )


def _code_checked(recording: Recording) -> frozenset[str]:
    """Returns the sides whose successful bare runs all have `Run.code_checked`."""
    measured = [run for run in recording.runs if run.kind == "bare" and run.status == "ok"]
    return frozenset({run.variant for run in measured} - {run.variant for run in measured if not run.code_checked})


def _rows_of(recording: Recording) -> dict[str, tuple[str, ...]]:
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    for run in recording.runs:
        if run.test != run.task_case.test:
            rows[run.task_case.test][run.test] = None
    return {test: tuple(names) for test, names in rows.items()}


def _tests(recording: Recording) -> tuple[TestInfo, ...]:
    """Returns the experiment's tests, plus those that appear only in runs, such as the benchmarks inside a harness."""
    tests = {test.name: test for test in recording.experiment.tests}
    for run in sorted(recording.runs, key=lambda run: (run.test, run.curve is None)):
        if run.test not in tests:
            parent = tests.get(run.task_case.test, TestInfo(run.test))
            label = "Message Size" if run.curve else parent.size_label
            tests[run.test] = TestInfo(run.test, parent.sizes, label, bool(run.curve) or parent.sizes_are_bytes)
    return tuple(tests.values())


def _overall(results: Sequence[Result]) -> Iterable[Overall]:
    """Yields the geometric mean of the change over the cases, for each variant and each metric with the role `judged`.

    A case that gives no usable ratio for one variant is left out for all, so that their figures can be compared.
    """
    cells: dict[tuple[str, str], list[Result]] = defaultdict(list)
    left_out: set[tuple[Case, str]] = set()
    for result in results:
        if result.is_judged:
            cells[result.variant, result.metric].append(result)
            has_ratio = result.change_pct is not None and min(result.baseline or 0, result.value or 0) > 0
            if not has_ratio or result.difference or result.is_withheld or result.obstacle == "unfinished_work":
                left_out.add((result.case, result.metric))
    for (variant, metric), group in cells.items():
        common = [result for result in group if (result.case, metric) not in left_out]
        if common:
            intervals = [result.interval_pct for result in common if result.interval_pct]
            # The interval is the mean of the cells' lower bounds and that of their upper bounds. It is valid however
            # strongly the cells are correlated.
            bounds = [_geometric_mean(bound) for bound in zip(*intervals, strict=True)]
            interval = (bounds[0], bounds[1]) if len(intervals) == len(common) else None
            change_pct = _geometric_mean(result.change_pct or 0 for result in common)
            estimate_pct = _geometric_mean(result.shown_pct or 0 for result in common)
            yield Overall(variant, metric, change_pct, interval, len(common), estimate_pct)


def _geometric_mean(changes_pct: Iterable[float]) -> float:
    return math.expm1(fmean(math.log(max(1 + change / 100, 1e-9)) for change in changes_pct)) * 100
