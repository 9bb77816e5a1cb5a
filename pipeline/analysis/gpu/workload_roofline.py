"""Finds where a kernel stands on the roofline for each data type, and why a workload has no roofline."""

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu.workload_readings import Readings
from pipeline.model.workloads import RooflinePoint, Workload

_BANDWIDTHS = {"L1": "L1 Cache Bandwidth", "L2": "L2 Cache Bandwidth", "HBM": "HBM Bandwidth", "LDS": "LDS Bandwidth"}
_DAMAGE = ("No roofline", "The column roofline")
"""The opening words of the notes that the readers write when the roofline benchmark's results are damaged."""
_FLOATING = {
    **{f"FP{bits}": (f"VALU FLOPs (F{bits})", f"MFMA FLOPs (F{bits})") for bits in (16, 32, 64)},
    "BF16": ("MFMA FLOPs (BF16)",),
    "FP8": ("MFMA FLOPs (F8)",),
    "FP6 and FP4": ("MFMA FLOPs (F6F4)",),
}


def point_of(kernel: Readings) -> RooflinePoint | None:
    """Returns the kernel's point on the roofline.

    If a database recorded a point, that is kept and split by data type.
    """
    rates = _floating_rates(kernel)
    total = sum(rates.values())
    bandwidths = {level: rate for level, name in _BANDWIDTHS.items() if (rate := kernel.get_rate(name))}
    if recorded := kernel.kernel.roofline:
        gflops, intensity = recorded.gflops, recorded.intensity
        if gflops:
            # The recorded total and the metrics are averaged in different ways and differ a little, so scale the rates
            # to it.
            rates = {kind: rate * gflops / total for kind, rate in rates.items()} if total else {}
            bandwidths |= {level: gflops / per_byte for level, per_byte in intensity.items()}
        else:
            rates = dict.fromkeys(_FLOATING, 0)
    else:
        gflops, intensity = total, {level: total / rate for level, rate in bandwidths.items()}
    rates |= _integer_rates(kernel)
    return RooflinePoint(gflops, intensity, rates, bandwidths) if recorded or rates else None


def _floating_rates(kernel: Readings) -> dict[str, float]:
    """Returns the floating-point rates by data type. A type is known only if each unit that can do it was counted."""
    rates_by_type = {kind: [kernel.get_rate(name) for name in names] for kind, names in _FLOATING.items()}
    return {kind: sum(filter(None, rates)) for kind, rates in rates_by_type.items() if None not in rates}


def _integer_rates(kernel: Readings) -> dict[str, float]:
    """Returns the integer rates by data type.

    The vector units have one rate for INT32 and INT64 together. It is split in proportion to their instruction counts.
    """
    rates = {"INT8": kernel.get_rate("MFMA IOPs (Int8)")}
    both, narrow, wide = kernel.get_rate("VALU IOPs"), kernel.get("INT32"), kernel.get("INT64")
    if both is not None and narrow is not None and wide is not None:
        each = both / (narrow + wide) if narrow + wide else 0
        rates |= {"INT32": each * narrow, "INT64": each * wide}
    return {kind: rate for kind, rate in rates.items() if rate is not None}


def why_no_point(kernel: Readings) -> str:
    """Returns a clause that says why a kernel has no roofline point: why its operations or its bytes are unknown."""
    architecture = kernel.workload.system.get("gpu_arch")
    if not kernel.values and not kernel.kernel.roofline:
        return "no metrics were kept"
    if not kernel.workload.counters:
        return "the database lacks the operations or the bytes moved"
    if architecture not in peaks.ARCHITECTURES:
        return f"perf-compare has no formulas for {architecture or 'a GPU that the recording does not name'}"
    needed = ("VALU FLOPs (F32)", "MFMA FLOPs (F32)", "HBM Bandwidth")
    return next((kernel.why_absent(name) for name in needed if kernel.get(name) is None), "")


def why_no_roofline(workload: Workload) -> str:
    """Returns a sentence that says why the workload has no roofline, or an empty string if it has one."""
    peak_names = [name for name, rate in workload.ceilings.items() if rate > 0]
    has_bandwidth = any(name.endswith("Bw") for name in peak_names)
    has_operations = any(not name.endswith("Bw") for name in peak_names)
    if has_bandwidth and has_operations:
        return ""
    if peak_names:
        return f"The roofline benchmark gave no peak of {'operations' if has_bandwidth else 'bandwidth'}."
    if damage := next((note for note in workload.notes if note.startswith(_DAMAGE)), None):
        return damage
    if workload.system.get("gpu_arch") == "gfx908":
        return "rocprof-compute has no roofline benchmark for gfx908."
    # Under --no-roof, the log says only "Skipping roofline".
    if workload.config.get("no_roof", "").lower() == "true" or workload.roofline_remark == "Skipping roofline":
        return "This workload was profiled with --no-roof. Profile without it to get a roofline."
    if workload.roofline_remark:
        return f'The roofline benchmark did not run. The profiler\'s log says: "{workload.roofline_remark}".'
    return "This workload has no roofline benchmark, and does not say why. --no-roof and --block can leave it out."
