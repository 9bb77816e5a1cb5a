"""Completes a recorded workload with derived metrics, and with each kernel's bound and roofline point."""

from dataclasses import replace

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu import workload_roofline as roofline
from pipeline.analysis.gpu.workload_bounds import bound_of
from pipeline.analysis.gpu.workload_metrics import with_derived_metrics
from pipeline.analysis.gpu.workload_readings import Readings, index_of
from pipeline.model.workloads import Kernel, Workload


def analysed(recorded: Workload) -> Workload:
    workload = with_derived_metrics(recorded)
    index = index_of(workload.metrics)

    def completed(kernel: Kernel) -> Kernel:
        readings = Readings(workload, index, kernel)
        point, why = roofline.point_of(readings), roofline.why_no_point(readings)
        return replace(kernel, bound=bound_of(readings), roofline=point, why_no_point=why)

    return replace(
        workload,
        kernels=tuple(map(completed, workload.kernels)),
        notes=tuple(dict.fromkeys((*workload.notes, *_about_assumed_clocks(workload)))),
        why_no_peaks=_why_no_peaks(workload),
        why_no_roofline=roofline.why_no_roofline(workload),
    )


def _about_assumed_clocks(workload: Workload) -> list[str]:
    assumed = peaks.assumed_clocks(workload.system)
    if not assumed:
        return []
    clocks = " and ".join(f"{name} = {mhz:.0f} MHz" for name, mhz in assumed.items())
    return [
        f"Peaks assume {clocks}, as is usual for {workload.system['gpu_model']}. "
        "The profiler recorded none; you can enter yours in sysinfo.csv."
    ]


def _why_no_peaks(workload: Workload) -> str:
    machine = peaks.machine(workload.system)
    formulas = (peaks.vector, peaks.l2, peaks.hbm, peaks.wavefronts) if machine else ()
    names = dict.fromkeys(name for formula in formulas for name in peaks.lacking(formula, machine))
    return f"Some peaks are not known, since {peaks.about_facts(names, workload.system)}." if names else ""
