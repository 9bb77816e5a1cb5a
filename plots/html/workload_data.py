"""Turns the GPU views into the data of a page. assets/workloads/data.js reads it."""

from dataclasses import asdict

from pipeline.model.kernel_names import canonical, short_names
from pipeline.model.workloads import Bound, GpuMetric, GpuViews, Kernel, Pairing, Values, Workload
from plots.wording.words import WORST_FIRST
from plots.wording.workload_words import BOUND_LABELS, BOUND_MEANINGS

_DIGITS = 10


def page_data(views: GpuViews) -> dict[str, object]:
    # Workloads of one GPU and version share their thousands of definitions.
    catalogues = list(dict.fromkeys(workload.metrics for workload in views.workloads))
    short = short_names(kernel.name for workload in views.workloads for kernel in workload.kernels)
    return {
        "catalogues": [[_metric(metric) for metric in metrics] for metrics in catalogues],
        "workloads": [_workload(workload, catalogues.index(workload.metrics), short) for workload in views.workloads],
        "pairings": [_pairing(pairing) for pairing in views.pairings],
    }


def _pairing(pairing: Pairing) -> dict[str, object]:
    verdicts = sorted(
        pairing.verdicts, key=lambda verdict: (WORST_FIRST.index(verdict.verdict), -abs(verdict.change_pct or 0))
    )
    named = {"case": str(pairing.case), "size": pairing.case.size}
    return {**asdict(pairing), **named, "verdicts": [asdict(verdict) for verdict in verdicts]}


def _metric(metric: GpuMetric) -> list[object]:
    about = [metric.unit, metric.description, metric.id, metric.kind]
    return [metric.table, metric.sub_table, metric.name, metric.statistics, *about]


def _workload(workload: Workload, catalogue: int, short: dict[str, str]) -> dict[str, object]:
    return {
        "name": workload.name,
        "source": workload.source,
        "layout": workload.layout,
        "timedBy": workload.timed_by,
        "notes": workload.notes,
        "doubt": workload.doubt,
        "system": list(workload.system.items()),
        "config": list(workload.config.items()),
        "ceilings": list(workload.ceilings.items()),
        "whyNoPeaks": workload.why_no_peaks,
        "whyNoRoofline": workload.why_no_roofline,
        "catalogue": catalogue,
        "values": _rounded(workload.values),
        "kernels": [_kernel(kernel, short[kernel.name]) for kernel in workload.kernels],
    }


def _kernel(kernel: Kernel, short: str) -> dict[str, object]:
    return {
        "name": canonical(kernel.name),
        "short": short,
        "calls": kernel.calls,
        **(asdict(kernel.timing) if kernel.timing else {}),
        "dispatches": [
            [dispatch.id, dispatch.gpu, dispatch.start_ns, dispatch.duration_ns] for dispatch in kernel.dispatches
        ],
        "values": _rounded(kernel.values),
        "roofline": asdict(kernel.roofline) if kernel.roofline else None,
        "whyNoPoint": kernel.why_no_point,
        "bound": _bound(kernel.bound) if kernel.bound else None,
    }


def _rounded(values: Values) -> list[float | None]:
    """Rounds the fractions, whose last digits would be half of the page's size. Counts stay exact."""

    def rounded(value: float) -> float:
        return int(value) if value == int(value) else float(f"{value:.{_DIGITS}g}")

    return [None if value is None else rounded(value) for value in values]


def _bound(bound: Bound) -> dict[str, object]:
    return {**asdict(bound), "label": BOUND_LABELS[bound.kind], "meaning": BOUND_MEANINGS[bound.kind]}
