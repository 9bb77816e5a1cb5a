"""Adds metrics to a workload that has only raw counters."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu.workload_formulas import Derived, formulas_for
from pipeline.analysis.gpu.workload_peaks import Numbers, evaluate
from pipeline.model.workloads import GpuMetric, Kernel, Values, Workload


def with_derived_metrics(workload: Workload) -> Workload:
    """Returns the workload with the metrics that its counters give. A metric that lacks a counter is left out."""
    if not workload.counters:
        return workload
    overall = means(workload, workload.values, workload.kernels)
    chosen = [
        (
            GpuMetric(
                table.name,
                table.part,
                derived.name,
                table.statistics,
                derived.unit,
                derived.description,
                kind="derived",
            ),
            derived,
        )
        for table, derived in formulas_for(workload.system.get("gpu_arch", ""))
        if evaluate(derived.value, overall) is not None
    ]

    def values(numbers: Numbers) -> Values:
        return tuple(
            value for metric, derived in chosen for value in _against_peak(derived, numbers)[: len(metric.statistics)]
        )

    def completed(kernel: Kernel) -> Kernel:
        if not kernel.values:
            return kernel
        return replace(kernel, values=values(means(workload, kernel.values, [kernel])) + kernel.values)

    return replace(
        workload,
        metrics=(*(metric for metric, _ in chosen), *workload.metrics),
        values=values(overall) + workload.values,
        kernels=tuple(map(completed, workload.kernels)),
    )


def means(workload: Workload, values: Values, kernels: Sequence[Kernel]) -> dict[str, float]:
    """Returns the input of a formula: the GPU's facts, each counter's mean, and the kernels' mean duration as `ns`."""
    slots = ((metric.name, statistic) for metric in workload.metrics for statistic in metric.statistics)
    pairs = zip(slots, values, strict=False)
    averages = {name: value for (name, statistic), value in pairs if statistic == "Avg" and value is not None}
    timed = [(kernel.timing.mean_ns, kernel.calls) for kernel in kernels if kernel.timing and kernel.timing.mean_ns]
    if timed:
        averages["ns"] = sum(mean * calls for mean, calls in timed) / sum(calls for _, calls in timed)
    return peaks.machine(workload.system) | averages


def _against_peak(derived: Derived, numbers: Numbers) -> Values:
    """Returns the metric's value, its peak, and the value as a percentage of the peak."""
    value, peak = evaluate(derived.value, numbers), evaluate(derived.peak, numbers)
    return value, peak, 100 * value / peak if value is not None and peak else None
