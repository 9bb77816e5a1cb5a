"""Decides whether a kernel is bound by memory, compute or latency.

One limit that is nearly reached proves a bound. A kernel is bound by latency if it is near no limit, so that can be
said only if every limit is known.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu.workload_limits import FAR_PCT, NEAR_PCT, amount, excess_cycles, limits_of
from pipeline.analysis.gpu.workload_readings import Readings
from pipeline.model.workloads import Bound, BoundKind, Limit

SURE_PCT = 80
"""A kernel that reaches this share of a limit is bound by it, even if another limit is unknown and might be nearer."""
_SHORT_NS = 20_000
"""A dispatch that is shorter than this spends much of its time on starting and ending."""
_UNEVEN = 1.5
"""Dispatches are uneven if their mean length, weighted by time, is over this many times their plain mean."""


def bound_of(kernel: Readings) -> Bound:
    if why := _why_no_limits(kernel):
        return Bound("unknown", why)
    limits = tuple(limits_of(kernel))
    known = sorted((limit for limit in limits if limit.share_pct is not None), key=_share, reverse=True)
    top_pct = _share(known[0]) if known else 0
    missing = tuple(_missing(limits))
    if top_pct < NEAR_PCT:
        missing = missing or (*_uneven(kernel, top_pct), *_too_short(kernel))
    if missing and top_pct < SURE_PCT:
        if top_pct < FAR_PCT:
            return Bound("unknown", "No known limit is near, but not all are known.", limits, missing)
        return Bound("unknown", f"{_evidence(known[0])} A limit that is not known may be nearer.", limits, missing)
    nearest, signs = known[0], tuple(_signs_of_latency(kernel))
    if top_pct < FAR_PCT:
        return Bound("latency", f"No limit is near. The nearest: {_evidence(nearest)}", limits, signs=signs)
    other = next((limit for limit in known if limit.side != nearest.side), None)
    if top_pct < NEAR_PCT:
        evidence = [_evidence(limit) for limit in (nearest, other) if limit and _share(limit) >= FAR_PCT]
        kind: BoundKind = "partly memory" if nearest.side == "memory" else "partly compute"
        return Bound(kind, f"{' '.join(evidence)} No limit is reached, so latency counts too.", limits, signs=signs)
    if other and _share(other) >= NEAR_PCT:
        return Bound("memory and compute", f"{_evidence(nearest)} {_evidence(other)}", limits, missing)
    return Bound(nearest.side, _evidence(nearest), limits, missing)


def _share(limit: Limit) -> int:
    """Returns the share rounded as it is shown, so that a conclusion never contradicts the number printed beside it."""
    return round(limit.share_pct or 0)


def _evidence(limit: Limit) -> str:
    return f"{limit.name} at {_share(limit)}% {limit.detail}."


def _why_no_limits(kernel: Readings) -> str:
    workload = kernel.workload
    if workload.doubt:
        return "These numbers are not measurements."
    if not (architecture := workload.system.get("gpu_arch")):
        return "The system information does not name the GPU's architecture (gpu_arch), so its limits are not known."
    if architecture not in peaks.ARCHITECTURES:
        return f"perf-compare knows the limits of {', '.join(peaks.ARCHITECTURES)}, but not of {architecture}."
    if kernel.get("Total Wavefronts") == 0:
        return "Its counters show no wavefront at all, so they did not record it. Profile it again."
    if kernel.values:
        return ""
    if any(other.values for other in workload.kernels):
        return "No metrics were kept for this kernel. To get them, give rocprof-compute --kernel."
    if workload.values:
        return "This database has metrics for the whole workload only. View the workload's folder instead."
    return "The recording has no counters or metrics."


def _missing(limits: Sequence[Limit]) -> Iterator[str]:
    """Returns a sentence for each reason why limits are not known, followed by the remedy if there is one."""
    by_reason = defaultdict(list)
    for limit in limits:
        if limit.share_pct is None:
            by_reason[limit.detail, limit.remedy].append(limit.name)
    return (f"{', '.join(names)}: {reason}. {remedy}".rstrip() for (reason, remedy), names in by_reason.items())


def _uneven(kernel: Readings, top_pct: float) -> Iterator[str]:
    """Warns if the dispatches differ so much in length that the metrics may not show what limits the long ones.

    In a mean of ratios, many short dispatches outweigh the few long ones that take the time.
    """
    timing = kernel.kernel.timing
    lengths = [dispatch.duration_ns for dispatch in kernel.kernel.dispatches if dispatch.duration_ns]
    if not (kernel.workload.averages_ratios and timing and lengths):
        return
    weighted_mean_ns = sum(length * length for length in lengths) / sum(lengths)
    # The second condition asks whether weighting by time could, at the most, raise the nearest limit to FAR_PCT.
    if weighted_mean_ns > _UNEVEN * timing.mean_ns and top_pct * timing.max_ns / timing.mean_ns >= FAR_PCT:
        yield (
            f"What limits its long dispatches: they range from {timing.min_ns:,.0f} to {timing.max_ns:,.0f} ns, and "
            "this database gives each the same weight. View the workload's folder, or analyze one with --dispatch."
        )


def _too_short(kernel: Readings) -> Iterator[str]:
    """Warns if a kernel is short, and the cycles that the profiler added to it cannot be worked out."""
    timing = kernel.kernel.timing
    if kernel.get("Kernel Time (Cycles)") is None and timing and timing.mean_ns < 5 * _SHORT_NS:
        why = kernel.why_absent("Kernel Time (Cycles)")
        yield f"How much of this short kernel's cycles is the profiler's own: {why}."


def _signs_of_latency(kernel: Readings) -> Iterator[str]:
    """Yields a sentence for each likely source of latency, such as too few wavefronts or spilled registers."""
    lifetime, waiting = kernel.get("Wave Cycles"), kernel.get("Dependency Wait Cycles")
    if lifetime and waiting is not None and waiting <= lifetime:
        yield f"Wavefronts wait for data or for each other in {waiting / lifetime:.0%} of their cycles."
    launched, units = kernel.get("Total Wavefronts"), kernel.machine.get("cu_per_gpu")
    resident, room = kernel.get("Wavefront Occupancy"), peaks.evaluate(peaks.wavefronts, kernel.machine)
    if launched and units and launched < units:
        noun = "wavefront" if launched == 1 else "wavefronts"
        yield f"It launches {amount(launched)} {noun} on {units:.0f} compute units, so some get no work."
    elif resident and room and (share := resident * excess_cycles(kernel) / room) <= 1:
        yield f"On average it fills {share:.0%} of the GPU's room for wavefronts."
    if scratch := kernel.get("Scratch Allocation", "Wavefront") or kernel.get("Scratch per Work-item"):
        yield f"Each work-item has {amount(scratch)} bytes of scratch memory, as when registers spill."
    if (timing := kernel.kernel.timing) and timing.mean_ns < _SHORT_NS:
        yield f"A dispatch takes only {timing.mean_ns / 1000:.1f} µs, so starting and ending it count for much."
