"""For each GPU kernel whose time changed, gather what the compiler and the hardware counters say about it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pipeline.model.architectures import processor_of
from pipeline.model.kernel_times import Counters, KernelCause, Move, Reading, is_row_of, row_name, traced_test
from pipeline.model.kernels import KernelChange
from pipeline.model.report import Report
from pipeline.model.runs import Case
from pipeline.model.workloads import Kernel, Workload

_MOST_MOVES = 4
# There is one profile of each side, so a smaller change than these is not told from noise.
_LEAST_RATIO, _LEAST_POINTS = 1.15, 5.0
_RATIO_FROM_ZERO = 10.0
# `analyze` has hundreds of metrics. Those that sum a kernel up are in the tables with these words in their titles.
_TELLING_TABLES = ("system speed-of-light", "launch stats", "spill", "overall instruction mix")
Analyses = Mapping[tuple[Case, str], Mapping[str, Sequence[Reading]]]
"""By the case of a tracing test and a side, the metrics of each kernel that was analysed."""


def kernel_causes(
    report: Report, tasks: Mapping[Case, Case], gpus: Collection[str], analyses: Analyses
) -> Iterator[KernelCause]:
    """`tasks` has the tracing test's case for each kernel's row, and `gpus` the architectures that the traces name."""
    changed = {
        (result.case, result.variant): None
        for result in report.judged
        if result.case in tasks and result.verdict in ("worse", "better")
    }
    compiled = defaultdict(list)
    for change in report.kernels.changes if report.kernels and changed else ():
        kernel = change.latest.kernel
        if change.value and (not gpus or processor_of(kernel.arch) in gpus):
            for row in {row_name(kernel.name), row_name(kernel.name, with_parameters=True)}:
                compiled[change.variant, row].append(change)
    for case, variant in changed:
        row = case.test.removeprefix(f"{traced_test(tasks[case].test)}/")
        in_binaries: list[KernelChange] = compiled.get((variant, row), [])
        yield KernelCause(case, variant, tuple(in_binaries), _counters(report, tasks[case], variant, row, analyses))


def _counters(report: Report, task: Case, variant: str, row: str, analyses: Analyses) -> Counters | None:
    pairings = report.gpu.pairings if report.gpu else ()
    pairing = next((pairing for pairing in pairings if (pairing.case, pairing.variant) == (task, variant)), None)
    if not (report.gpu and pairing):
        return None
    workloads = [report.gpu.workloads[place] for place in (pairing.before, pairing.after)]
    old, new = (next((one for one in workload.kernels if is_row_of(row, one.name)), None) for workload in workloads)
    if not (old and new):
        return None
    before, after = (
        [
            reading
            for name, readings in analyses.get((task, side or ""), {}).items()
            for reading in (readings if is_row_of(row, name) else ())
            if any(words in reading.table.lower() for words in _TELLING_TABLES)
        ]
        for side in (report.baseline, variant)
    )
    if not (before and after):
        before, after = list(_derived(workloads[0], old)), list(_derived(workloads[1], new))
    return Counters(_largest_moves(before, after), new.bound, (pairing.before, pairing.after))


def _derived(workload: Workload, kernel: Kernel) -> Iterator[Reading]:
    """Yield the metrics that we derive from a kernel's counters, for when `analyze` gave none."""
    slots = ((metric, statistic) for metric in workload.metrics for statistic in metric.statistics)
    for (metric, statistic), value in zip(slots, kernel.values, strict=False):
        if metric.kind == "derived" and statistic == metric.statistics[0] and value is not None:
            yield Reading(metric.table, metric.name, metric.unit, value)


def _largest_moves(before: Iterable[Reading], after: Iterable[Reading]) -> tuple[Move, ...]:
    baseline = {reading[:3]: reading.value for reading in before}
    moves = {
        reading.name: Move(*_name_and_unit(reading), baseline[reading[:3]], reading.value)
        for reading in after
        if reading[:3] in baseline
    }
    return tuple(sorted(filter(_extent, moves.values()), key=_extent, reverse=True)[:_MOST_MOVES])


def _name_and_unit(reading: Reading) -> tuple[str, str]:
    # That table calls its rows just 'VALU' and the like, and some versions give them the unit 'ns' by mistake.
    is_a_count = "instruction mix" in reading.table.lower()
    return (f"{reading.name} instructions", "") if is_a_count else (reading.name, reading.unit)


def _extent(move: Move) -> float:
    """Return how far a metric moved, as the logarithm of a ratio, or 0 if that is too little to mention."""
    low, high = sorted((move.baseline, move.value))
    if low == high or low < 0:
        return 0.0
    if move.unit.lower().startswith(("pct", "percent", "%")):
        # From 0.1% to 0.5% is a large ratio, and means nothing.
        return math.log((high + _LEAST_POINTS) / (low + _LEAST_POINTS)) if high - low >= _LEAST_POINTS else 0.0
    ratio = min(high / low, _RATIO_FROM_ZERO) if low else _RATIO_FROM_ZERO
    return math.log(ratio) if ratio >= _LEAST_RATIO else 0.0
