"""Formulas that turn raw hardware counters into metrics.

The metrics have rocprof-compute's names, so that a workload folder, which holds only counters, can be compared with an
analysis database. In every formula, `c` maps the name of a counter or of a fact about the GPU to its value.

The definitions are those of rocprof-compute 3.3, with two exceptions. A metric here is a ratio of means, where theirs
is a mean of ratios. The reads of 128 bytes on gfx950 are counted as in 3.5.
`workload_peaks.py` says where the peaks differ.
"""

from functools import cache
from typing import NamedTuple

from pipeline.analysis.gpu import workload_peaks as peaks
from pipeline.analysis.gpu.workload_peaks import ARCHITECTURES, LANES, Formula, Numbers

_SINCE_MI200 = ARCHITECTURES[1:]
_OPERATIONS_PER_MOP = 512
# The sequencer counts some times in steps of four cycles, and a compute unit has four matrix units.
_CYCLES_PER_STEP = _MATRIX_UNITS = 4


class ReportTable(NamedTuple):
    """The table of rocprof-compute in which a metric is shown, and that table's columns."""

    name: str
    part: str
    statistics: tuple[str, ...]


class Derived(NamedTuple):
    """A metric that is computed from counters, on the architectures that have them."""

    name: str
    unit: str
    description: str
    value: Formula
    peak: Formula | None = None
    architectures: tuple[str, ...] = ARCHITECTURES


def _total(*counters: str) -> Formula:
    return lambda c: sum(c[name] for name in counters)


def _hit_rate(hits: str, misses: str) -> Formula:
    return lambda c: 100 * c[hits] / (c[hits] + c[misses])


def _cycles(c: Numbers) -> float:
    return c["GRBM_GUI_ACTIVE"] / c["num_xcd"]


def _share(name: str, description: str, value: Formula) -> Derived:
    return Derived(name, "Percent", description, value, lambda _: 100)


def _busy(name: str, unit: str, busy_cycles: Formula, architectures: tuple[str, ...] = ARCHITECTURES) -> Derived:
    """Defines the metric for the share of the cycles in which one hardware unit was busy."""
    description = f"The share of the kernel's cycles in which {unit} was busy."
    share = _share(name, description, lambda c: 100 * busy_cycles(c) / _cycles(c) / c["cu_per_gpu"])
    return share._replace(architectures=architectures)


def _bandwidth(name: str, description: str, size: Formula, peak: Formula | None = None) -> Derived:
    return Derived(name, "GB/s", description, lambda c: size(c) / c["ns"], peak)


def _vector_flops(name: str, *widths: int) -> Derived:
    weights = {"ADD": 1, "MUL": 1, "TRANS": 1, "FMA": 2}

    def rate(c: Numbers) -> float:
        each = (weight * c[f"SQ_INSTS_VALU_{kind}_F{bits}"] for kind, weight in weights.items() for bits in widths)
        return LANES * sum(each) / c["ns"]

    description = "Floating-point operations of the vector units, without matrix instructions."
    return Derived(name, "GFLOP/s", description, rate, peaks.vector, _SINCE_MI200)


def _matrix_operations(kind: str) -> Derived:
    word, unit, suffix = ("IOPs", "GIOP/s", "I8") if kind == "Int8" else ("FLOPs", "GFLOP/s", kind)
    return Derived(
        f"MFMA {word} ({kind})",
        unit,
        f"{kind} operations of the matrix units.",
        lambda c: _OPERATIONS_PER_MOP * c[f"SQ_INSTS_VALU_MFMA_MOPS_{suffix}"] / c["ns"],
        peaks.matrix(kind),
        tuple(name for name, kinds in peaks.MATRIX_OPERATIONS.items() if kind in kinds),
    )


def _fabric(c: Numbers, counter: str) -> float:
    """Returns a counter of the traffic between the L2 cache and memory, under whichever name the recording uses.

    The name starts with `TCC_EA0_` from MI300 on, and in some versions on MI100. Otherwise it starts with `TCC_EA_`.
    """
    old, new = f"TCC_EA_{counter}_sum", f"TCC_EA0_{counter}_sum"
    return c[old] if old in c or (new not in c and c["is_one_die"]) else c[new]


def _bytes_read(large_requests: Formula) -> Formula:
    def size(c: Numbers) -> float:
        large, small = large_requests(c), _fabric(c, "RDREQ_32B")
        return 128 * large + 32 * small + 64 * (_fabric(c, "RDREQ") - large - small)

    return size


# The formula that counts reads of 128 bytes, by GPU family. On gfx950 TCC_BUBBLE stays at 0, so using it there would
# halve the bytes read.
_LARGE_READS: dict[tuple[str, ...], Formula] = {
    peaks.ONE_DIE: lambda _: 0,
    ("gfx940", "gfx941", "gfx942"): _total("TCC_BUBBLE_sum"),
    ("gfx950",): _total("TCC_EA0_RDREQ_128B_sum"),
}


def _with_reads(name: str, description: str, other_bytes: Formula) -> list[Derived]:
    """Defines a bandwidth of the bytes read from memory plus `other_bytes`, once for each GPU family."""

    def size(large: Formula) -> Formula:
        return lambda c: _bytes_read(large)(c) + other_bytes(c)

    return [
        _bandwidth(name, description, size(large), peaks.hbm)._replace(architectures=family)
        for family, large in _LARGE_READS.items()
    ]


def _bytes_written(c: Numbers) -> float:
    return 32 * (_fabric(c, "WRREQ") + _fabric(c, "WRREQ_64B"))


def _lds_bytes(c: Numbers) -> float:
    return 4 * c["lds_banks_per_cu"] * (c["SQ_LDS_IDX_ACTIVE"] - c["SQ_LDS_BANK_CONFLICT"])


_l2_atomics = _total("TCP_TCC_ATOMIC_WITH_RET_REQ_sum", "TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum")


def _l2_requests(c: Numbers) -> float:
    return c["TCP_TCC_READ_REQ_sum"] + c["TCP_TCC_WRITE_REQ_sum"] + _l2_atomics(c)


def _l1_hit_rate(c: Numbers) -> float:
    return 100 - 100 * _l2_requests(c) / c["TCP_TOTAL_CACHE_ACCESSES_sum"]


_l2_hit_rate = _hit_rate("TCC_HIT_sum", "TCC_MISS_sum")

_SPEED_OF_LIGHT = (
    _vector_flops("VALU FLOPs", 16, 32, 64),
    Derived(
        "VALU IOPs",
        "GIOP/s",
        "Integer operations of the vector units.",
        lambda c: LANES * (c["SQ_INSTS_VALU_INT32"] + c["SQ_INSTS_VALU_INT64"]) / c["ns"],
        peaks.vector,
    ),
    *map(_matrix_operations, ("F8", "BF16", "F16", "F32", "F64", "F6F4", "Int8")),
    _busy("SALU Utilization", "the scalar ALU", _total("SQ_ACTIVE_INST_SCA")),
    _busy("VALU Utilization", "the vector ALU", _total("SQ_ACTIVE_INST_VALU")),
    _busy("MFMA Utilization", "a matrix unit", lambda c: c["SQ_VALU_MFMA_BUSY_CYCLES"] / _MATRIX_UNITS, _SINCE_MI200),
    _busy(
        "VMEM Utilization",
        "the issue of loads and stores",
        _total("SQ_ACTIVE_INST_FLAT", "SQ_ACTIVE_INST_VMEM"),
        _SINCE_MI200,
    ),
    _busy("Branch Utilization", "the branch unit", _total("SQ_ACTIVE_INST_MISC"), _SINCE_MI200),
    Derived(
        "IPC",
        "Instructions per cycle",
        "Instructions for each cycle in which a compute unit was busy.",
        lambda c: c["SQ_INSTS"] / c["SQ_BUSY_CU_CYCLES"],
        lambda _: 5,
    ),
    Derived(
        "Wavefront Occupancy",
        "Wavefronts",
        "Wavefronts on the GPU at a time. Rough for kernels under a millisecond.",
        # Recent recordings do not name the accumulated counter. The sum of the wavefronts' lifetimes gives the same
        # number, and is used instead.
        lambda c: (c.get("SQ_LEVEL_WAVES_ACCUM") or _CYCLES_PER_STEP * c["SQ_WAVE_CYCLES"]) / _cycles(c),
        peaks.wavefronts,
    ),
    _bandwidth("Theoretical LDS Bandwidth", "Bytes that the LDS could have moved when used.", _lds_bytes, peaks.lds),
    _share("vL1D Cache Hit Rate", "Accesses of the vector L1 cache that did not go on to L2.", _l1_hit_rate),
    _bandwidth(
        "vL1D Cache BW",
        "Bytes looked up in the vector L1 cache, as a whole line for each access.",
        lambda c: c["l1_line_bytes"] * c["TCP_TOTAL_CACHE_ACCESSES_sum"],
        peaks.l1,
    ),
    _share("L2 Cache Hit Rate", "Requests that the L2 cache could serve.", _l2_hit_rate),
    _bandwidth(
        "L2 Cache BW",
        "Bytes looked up in the L2 cache, as a whole line for each request.",
        lambda c: c["l2_line_bytes"] * c["TCC_REQ_sum"],
        peaks.l2,
    ),
    *_with_reads("L2-Fabric Read BW", "Bytes that the L2 cache read from memory.", lambda _: 0),
    _bandwidth("L2-Fabric Write BW", "Bytes that the L2 cache wrote to memory.", _bytes_written, peaks.hbm),
    _share(
        "sL1D Cache Hit Rate",
        "Requests that the scalar L1 cache could serve.",
        _hit_rate("SQC_DCACHE_HITS", "SQC_DCACHE_MISSES"),
    ),
    _share(
        "L1I Hit Rate",
        "Requests that the instruction cache could serve.",
        _hit_rate("SQC_ICACHE_HITS", "SQC_ICACHE_MISSES"),
    ),
)

_COUNTED = {
    "SALU": "SQ_INSTS_SALU",
    "SMEM": "SQ_INSTS_SMEM",
    "VALU": "SQ_INSTS_VALU",
    "MFMA": "SQ_INSTS_MFMA",
    "VMEM": "SQ_INSTS_VMEM",
    "BR": "SQ_INSTS_BRANCH",
    "LDS Req": "SQ_INSTS_LDS",
    "VL1 Rd": "TCP_TOTAL_READ_sum",
    "VL1 Wr": "TCP_TOTAL_WRITE_sum",
    "VL1_L2 Rd": "TCP_TCC_READ_REQ_sum",
    "VL1_L2 Wr": "TCP_TCC_WRITE_REQ_sum",
    "sL1D Rd": "SQC_DCACHE_REQ",
    "sL1D_L2 Rd": "SQC_TC_DATA_READ_REQ",
    "IL1 Fetch": "SQC_ICACHE_REQ",
    "IL1_L2 Rd": "SQC_TC_INST_REQ",
    "L2 Rd": "TCC_READ_sum",
    "L2 Wr": "TCC_WRITE_sum",
    "L2 Atomic": "TCC_ATOMIC_sum",
}
_MEMORY_CHART = (
    *(Derived(name, "", f"{counter} for each dispatch.", _total(counter)) for name, counter in _COUNTED.items()),
    Derived("VL1 Hit", "", "The hit rate in percent.", _l1_hit_rate),
    Derived("L2 Hit", "", "The hit rate in percent.", _l2_hit_rate),
    Derived("Fabric_L2 Rd", "", "Read requests for each dispatch.", lambda c: _fabric(c, "RDREQ")),
    Derived("Fabric_L2 Wr", "", "Write requests for each dispatch.", lambda c: _fabric(c, "WRREQ")),
    Derived("HBM Rd", "", "Read requests for each dispatch.", lambda c: _fabric(c, "RDREQ_DRAM")),
    Derived("HBM Wr", "", "Write requests for each dispatch.", lambda c: _fabric(c, "WRREQ_DRAM")),
)

_ROOFLINE = (
    *(_vector_flops(f"VALU FLOPs (F{bits})", bits) for bits in (16, 32, 64)),
    *_with_reads(
        "HBM Bandwidth", "Bytes that the L2 cache read and wrote, with those of Infinity Cache.", _bytes_written
    ),
    _bandwidth("L2 Cache Bandwidth", "64 bytes for each request of an L1 cache.", lambda c: 64 * _l2_requests(c)),
    _bandwidth("L1 Cache Bandwidth", "64 bytes for each access.", lambda c: 64 * c["TCP_TOTAL_CACHE_ACCESSES_sum"]),
    _bandwidth("LDS Bandwidth", "Bytes that the LDS could have moved when used.", _lds_bytes),
)


def _wave_cycles(name: str, description: str, counter: str) -> Derived:
    return Derived(name, "Cycles per kernel", description, lambda c: _CYCLES_PER_STEP * c[counter])


_AGAINST_PEAK, _MEAN, _VALUE = ("Avg", "Peak", "Percent of Peak"), ("Avg",), ("Value",)
_TABLES = {
    ReportTable("System Speed-of-Light", "System Speed-of-Light", _AGAINST_PEAK): _SPEED_OF_LIGHT,
    ReportTable("Memory Chart", "Memory Chart", _VALUE): _MEMORY_CHART,
    ReportTable("Roofline", "Roofline Performance Rates", _VALUE): _ROOFLINE,
    ReportTable("Wavefront", "Wavefront Launch Stats", _MEAN): (
        Derived("Total Wavefronts", "Wavefronts", "Wavefronts launched by a dispatch.", _total("SQ_WAVES")),
    ),
    ReportTable("Wavefront", "Wavefront Runtime Stats", _MEAN): (
        Derived("Kernel Time (Cycles)", "Cycles", "With those of starting and stopping the counters.", _cycles),
        _wave_cycles("Wave Cycles", "The lifetimes of all wavefronts.", "SQ_WAVE_CYCLES"),
        _wave_cycles("Dependency Wait Cycles", "Cycles in which wavefronts waited for data or others.", "SQ_WAIT_ANY"),
    ),
    ReportTable("Compute Units - Instruction Mix", "VALU Arithmetic Instruction Mix", _MEAN): tuple(
        Derived(kind, "Instructions per kernel", f"Vector instructions on {kind}.", _total(f"SQ_INSTS_VALU_{kind}"))
        for kind in ("INT32", "INT64")
    ),
    ReportTable("Local Data Share (LDS)", "LDS Speed-of-Light", _MEAN): (
        _busy("Utilization", "the LDS, with its bank conflicts,", _total("SQ_LDS_IDX_ACTIVE")),
    ),
    ReportTable("Address Processing Unit and Data Return Path (TA/TD)", "Address Processing Unit", _MEAN): (
        _busy("Address Processing Unit Busy", "the unit that takes loads and stores", _total("TA_TA_BUSY_sum")),
    ),
}


@cache
def formulas_for(architecture: str) -> tuple[tuple[ReportTable, Derived], ...]:
    return tuple(
        (table, derived)
        for table, group in _TABLES.items()
        for derived in group
        if architecture in derived.architectures
    )
