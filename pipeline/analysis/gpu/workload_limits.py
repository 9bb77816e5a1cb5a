"""Works out how near a kernel comes to each of the GPU's limits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu.workload_readings import Readings, UnknownError
from pipeline.model.workloads import Limit

NEAR_PCT = 60
"""A kernel that reaches this share of a limit is bound by it."""
FAR_PCT = 40
"""A kernel that stays below this share of every limit is bound by latency."""
_LARGEST_READ_BYTES = 128
_Share = tuple[float, str]
"""A share in percent, and the words that say what it is a share of."""
_Measure = Callable[[Readings], _Share | None]
"""A function that measures one limit. It returns None for a limit that does not apply, or that another one covers."""
# The share of the theoretical HBM bandwidth that a kernel is assumed to be able to reach. The roofline benchmark
# reached 63% on MI350, 80% on MI300X and 85% on MI200.
_ATTAINABLE_HBM = 0.8
# A wrong clock rate cannot explain a greater share than this, so a count or a peak must be wrong.
_MOST_PLAUSIBLE_PCT = 200
# Traffic to the host's or another GPU's memory counts only above this share of the requests and this rate in GB/s. The
# share allows for counters from different passes, which disagree by a few percent. The rate is too low to fill a link:
# even PCIe 4 carries three times as much.
_LEAST_REMOTE_SHARE, _LEAST_REMOTE_GBS = 0.1, 10
# A rate in GB/s that is more than all the links of one GPU can carry. Such traffic must go to the GPU's own memory.
_SURELY_LOCAL_GBS = 600
_MOST_BUSY_PCT = 110
"""If a unit seems busy for over this percentage of the kernel's cycles, it was counted in a slower profiler pass."""
_NOTICEABLE_PCT = 2
"""The share as counted is shown too, if correcting it by `excess_cycles` adds at least this many percentage points."""


def limits_of(kernel: Readings) -> Iterator[Limit]:
    """Yields each limit that applies to the kernel, with its share or with the reason why that is unknown."""
    as_recorded = kernel.without_assumed_clocks()
    for name, side, measure in _LIMITS:
        if not (limit := _limit(kernel, name, side, measure)):
            continue
        rests_on_assumption = (
            limit.share_pct is not None
            and as_recorded.machine != kernel.machine
            and limit != _limit(as_recorded, name, side, measure)
        )
        yield replace(limit, detail=f"{limit.detail}, at an assumed clock") if rests_on_assumption else limit


def _limit(kernel: Readings, name: str, side: Literal["memory", "compute"], measure: _Measure) -> Limit | None:
    try:
        share = measure(kernel)
    except UnknownError as why:
        return Limit(name, side, None, str(why), why.remedy)
    if share is None:
        return None
    if 0 <= share[0] <= _MOST_PLAUSIBLE_PCT:
        return Limit(name, side, *share)
    return Limit(name, side, None, f"the recording puts it at {share[0]:,.0f}%, which cannot be right")


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _against(rate: float, peak: float, origin: str = "the theoretical peak") -> _Share:
    return 100 * rate / peak, f"of {origin} ({amount(rate)} of {amount(peak)} GB/s)"


def _hbm(kernel: Readings) -> _Share:
    if kernel.get_rate("L2-Fabric Read BW") is None and (most := _most_read_rate(kernel)) is not None:
        # An upper bound cannot show that the limit is reached, but it can show that the limit is far.
        share, detail = _of_hbm_peak(kernel, most + kernel.rate("L2-Fabric Write BW"))
        if round(share) < FAR_PCT:
            return share, f"or less {detail}"
    return _of_hbm_peak(kernel, kernel.rate("L2-Fabric Read BW") + kernel.rate("L2-Fabric Write BW"))


def _most_read_rate(kernel: Readings) -> float | None:
    """Returns the most GB/s that the kernel can have read, for a recording that counts reads but not their sizes."""
    requests, timing = kernel.get("Fabric_L2 Rd"), kernel.kernel.timing
    # A database may give its counts for each wavefront or cycle, where a folder's are for each dispatch.
    if requests is None or not (kernel.workload.counters and timing and timing.mean_ns):
        return None
    return requests * _LARGEST_READ_BYTES / timing.mean_ns


def _of_hbm_peak(kernel: Readings, rate: float) -> _Share:
    if (measured := kernel.workload.ceilings.get("HBMBw", 0)) > 0:
        share, detail = _against(rate, measured, "the measured peak")
    else:
        try:
            share, detail = _against(rate, _ATTAINABLE_HBM * kernel.peak(peaks.hbm), "what is attainable")
        except UnknownError as why:
            raise why.after(f"the kernel moves {amount(rate)} GB/s, but no peak was measured, and") from None
        detail += f", taken as {_ATTAINABLE_HBM:.0%} of the theoretical peak"
    # From MI300 on, the bytes include hits in Infinity Cache, which no counter separates from HBM traffic.
    return share, detail if kernel.machine["is_one_die"] else f"{detail}, with any hits in Infinity Cache"


def _link(kernel: Readings) -> None:
    """Raises UnknownError if the kernel may be limited by a link to the host's or another GPU's memory.

    Such a kernel can fill the link while HBM idles. The link's peak is not recorded, so there is never a share.
    """
    for way, bandwidth in (("Rd", "L2-Fabric Read BW"), ("Wr", "L2-Fabric Write BW")):
        requests, local, rate = kernel.get(f"Fabric_L2 {way}"), kernel.get(f"HBM {way}"), kernel.get_rate(bandwidth)
        if rate is None and way == "Rd":
            rate = _most_read_rate(kernel)
        if requests and local is None and _LEAST_REMOTE_GBS < (rate or 0) < _SURELY_LOCAL_GBS:
            raise kernel.absence(f"HBM {way}")
        if requests and local is not None and rate:
            remote = 1 - local / requests
            if remote > _LEAST_REMOTE_SHARE and remote * rate > _LEAST_REMOTE_GBS:
                raise UnknownError(f"{amount(remote * rate)} GB/s go over a link whose peak is not recorded")


def _cache(metric: str, peak: peaks.Formula) -> _Measure:
    return lambda kernel: _against(kernel.rate(metric), kernel.peak(peak))


def _busy(metric: str, table: str = "") -> _Measure:
    """Returns the measure for a unit whose metric is the percentage of cycles in which it was busy."""

    def measure(kernel: Readings) -> _Share:
        counted = kernel.value(metric, table)
        share = counted * excess_cycles(kernel)
        if share > _MOST_BUSY_PCT:
            # The pass that counted this took longer than the pass that was timed, so only the uncorrected share can be
            # used.
            if counted < NEAR_PCT:
                raise UnknownError("its busy cycles do not fit into the kernel's duration")
            share = counted
        share = min(share, max(counted, 100))
        as_counted = f" ({counted:.0f}% with the profiler's own cycles)" if share - counted >= _NOTICEABLE_PCT else ""
        return share, f"of the kernel's cycles{as_counted}"

    return measure


def excess_cycles(kernel: Readings) -> float:
    """Returns the factor, at least 1, by which the counted cycles exceed those that fit into the kernel's duration.

    The counted cycles include starting and stopping the counters, which makes a short kernel's units look idle.
    """
    cycles, clock_mhz = kernel.get("Kernel Time (Cycles)"), kernel.machine.get("max_sclk")
    ns = kernel.kernel.timing.mean_ns if kernel.kernel.timing else None
    return max(1, cycles / (ns * clock_mhz / 1000)) if cycles and clock_mhz and ns else 1


def _vector_operations(kernel: Readings) -> _Share | None:
    """Measures the vector units' load by their rate of operations, as a share of the peak rate.

    This is for a recording made with --roof-only, which does not count busy cycles.
    """
    rates = {bits: kernel.get_rate(f"VALU FLOPs (F{bits})") for bits in (16, 32, 64)}
    if kernel.get("VALU Utilization") is not None or not any(rates.values()):
        return None
    # The peak is the theoretical one or the one that the roofline benchmark measured, whichever is higher. Packed
    # instructions can exceed the theoretical peak, and the measured peak is below it for some data types.
    theoretical, measured = kernel.peak(peaks.vector), kernel.workload.ceilings
    tops = {bits: max(theoretical, measured.get(f"FP{bits}Flops", 0)) for bits in rates}
    return _summed([(f"F{bits}", rate, tops[bits]) for bits, rate in rates.items() if rate])


def _matrix_operations(kernel: Readings) -> _Share | None:
    """Returns the kernel's rate of matrix (MFMA) operations, as a share of the theoretical peak rate.

    The peaks that the roofline benchmark measured are not used, since for some data types they are under half of the
    theoretical ones.
    """
    work = []
    for name in (*kernel.names("MFMA FLOPs ("), *kernel.names("MFMA IOPs (")):
        if kernel.get(name):
            kind = name.partition("(")[2].rstrip(")")
            try:
                work.append((kind, kernel.rate(name), kernel.peak(peaks.matrix(kind))))
            except UnknownError as why:
                raise why.after(f"the kernel does {kind} matrix work, but") from None
    return _summed(work) if work else None


def _summed(work: list[tuple[str, float, float]]) -> _Share:
    """Adds up the shares of the data types, which take turns on one unit.

    `work` has each type's name, rate and peak.
    """
    texts = (f"{kind}: {amount(rate)} of {amount(peak)} GOP/s" for kind, rate, peak in work)
    return sum(100 * rate / peak for _, rate, peak in work), f"of the peak ({'; '.join(texts)})"


_LIMITS: tuple[tuple[str, Literal["memory", "compute"], _Measure], ...] = (
    ("HBM bandwidth", "memory", _hbm),
    ("Link to other memory", "memory", _link),
    ("L2 bandwidth", "memory", _cache("L2 Cache BW", peaks.l2)),
    ("L1 bandwidth", "memory", _cache("vL1D Cache BW", peaks.l1)),
    ("Load and store unit", "memory", _busy("Address Processing Unit Busy")),
    ("Local data share", "memory", _busy("Utilization", "Local Data Share")),
    ("Vector ALU", "compute", _busy("VALU Utilization")),
    ("Vector operations", "compute", _vector_operations),
    ("Matrix unit", "compute", _busy("MFMA Utilization")),
    ("Matrix operations", "compute", _matrix_operations),
    ("Scalar ALU", "compute", _busy("SALU Utilization")),
)
