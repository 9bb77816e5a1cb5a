"""Speed-of-Light, memory chart and roofline points for a workload that has only raw counters."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pipeline.analysis.gpu import workload_formulas as formulas
from pipeline.analysis.gpu.workload_formulas import Derived, Formula, Means
from pipeline.model.workloads import GpuMetric, Kernel, RooflinePoint, Values, Workload

_TABLES = {
    "System Speed-of-Light": (formulas.SPEED_OF_LIGHT, ("Avg", "Peak", "Percent of Peak")),
    "Memory Chart": (formulas.MEMORY_CHART, ("Value",)),
}


def with_derived_metrics(workload: Workload) -> Workload:
    """A metric whose counters were not collected is left out."""
    architecture = workload.system.get("gpu_arch", "")
    if not workload.counters or architecture not in formulas.ARCHITECTURES:
        return workload
    machine = {"has_large_reads": float(architecture not in ("gfx908", "gfx90a"))}
    for name, text in workload.system.items():
        with suppress(ValueError):
            machine[name] = float(text)
    overall = {**machine, **_means(workload.metrics, workload.values, workload.kernels)}
    chosen = [
        (GpuMetric(table, table, one.name, statistics, one.unit, one.description, kind="derived"), one)
        for table, (candidates, statistics) in _TABLES.items()
        for one in candidates
        if architecture in one.architectures and _evaluate(one.value, overall) is not None
    ]
    levels = [level for level in formulas.BYTES_MOVED if architecture in level.architectures]

    def values(means: Means) -> Values:
        return tuple(value for metric, one in chosen for value in _against_peak(one, means)[: len(metric.statistics)])

    def completed(kernel: Kernel) -> Kernel:
        if not kernel.values:
            return kernel
        means = {**machine, **_means(workload.metrics, kernel.values, [kernel])}
        return replace(kernel, values=values(means) + kernel.values, roofline=_roofline_point(means, levels))

    return replace(
        workload,
        metrics=(*(metric for metric, _ in chosen), *workload.metrics),
        values=values(overall) + workload.values,
        kernels=tuple(map(completed, workload.kernels)),
    )


def _means(metrics: Sequence[GpuMetric], values: Values, kernels: Sequence[Kernel]) -> dict[str, float]:
    slots = ((metric.name, statistic) for metric in metrics for statistic in metric.statistics)
    pairs = zip(slots, values, strict=False)
    means = {name: value for (name, statistic), value in pairs if statistic == "Avg" and value is not None}
    timed = [(kernel.timing.mean_ns, kernel.calls) for kernel in kernels if kernel.timing]
    if timed:
        means["ns"] = sum(mean * calls for mean, calls in timed) / sum(calls for _, calls in timed)
    return means


def _evaluate(formula: Formula | None, means: Means) -> float | None:
    try:
        value = formula(means) if formula else math.nan
    except (KeyError, ZeroDivisionError):
        return None
    return value if math.isfinite(value) else None


def _against_peak(derived: Derived, means: Means) -> Values:
    value, peak = _evaluate(derived.value, means), _evaluate(derived.peak, means)
    return value, peak or None, 100 * value / peak if value is not None and peak else None


def _roofline_point(means: Means, levels: Sequence[Derived]) -> RooflinePoint | None:
    operations = _evaluate(formulas.flops, means)
    moved = {level.name: size for level in levels if (size := _evaluate(level.value, means))}
    if operations is None or not moved or not means.get("ns"):
        return None
    return RooflinePoint(operations / means["ns"], {level: operations / size for level, size in moved.items()})
