"""Metrics from raw counters, under rocprof-compute's names, so that a folder compares with a database.

Only those are here whose definition is the same on all the GPUs that they are given for. A formula gets the means
per dispatch: of each counter, of the duration as `ns`, and the numbers of sysinfo.csv.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

Means = Mapping[str, float]
Formula = Callable[[Means], float]
ARCHITECTURES = ("gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950")
_BEFORE_GFX950 = ARCHITECTURES[:-1]
_LANES = 64
_OPERATIONS_PER_MOP = 512


class Derived(NamedTuple):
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


def _cycles(c: Means) -> float:
    return c["GRBM_GUI_ACTIVE"] / c["num_xcd"]


def _busy(unit: str, *counters: str) -> Derived:
    description = f"The share of the kernel's cycles in which the {unit} unit was issued an instruction."
    return _share(
        f"{unit} Utilization", description, lambda c: 100 * _total(*counters)(c) / _cycles(c) / c["cu_per_gpu"]
    )


def _share(name: str, description: str, value: Formula) -> Derived:
    return Derived(name, "Percent", description, value, lambda _: 100)


def _vector_flops(c: Means) -> float:
    weights = {"ADD": 1, "MUL": 1, "TRANS": 1, "FMA": 2}
    return _LANES * sum(n * c[f"SQ_INSTS_VALU_{kind}_F{bits}"] for kind, n in weights.items() for bits in (16, 32, 64))


def _vector_peak(c: Means) -> float:
    return c["max_sclk"] / 1000 * c["cu_per_gpu"] * _LANES * 2


def flops(c: Means) -> float:
    usual = sum(c[f"SQ_INSTS_VALU_MFMA_MOPS_{kind}"] for kind in ("F16", "BF16", "F32", "F64"))
    # Older GPUs have no such instructions, and so no counters for them.
    newer = sum(c.get(f"SQ_INSTS_VALU_MFMA_MOPS_{kind}", 0) for kind in ("F8", "F6F4"))
    return _vector_flops(c) + _OPERATIONS_PER_MOP * (usual + newer)


def _fabric(c: Means, counter: str) -> float:
    return c[f"TCC_EA_{counter}_sum"] if f"TCC_EA_{counter}_sum" in c else c[f"TCC_EA0_{counter}_sum"]


def _bytes_read(c: Means) -> float:
    # From MI300 on, whose chips have several dies, a request can be for 128 bytes.
    large = c["TCC_BUBBLE_sum"] if c["has_large_reads"] else 0
    small = _fabric(c, "RDREQ_32B")
    return 128 * large + 32 * small + 64 * (_fabric(c, "RDREQ") - large - small)


def _bytes_written(c: Means) -> float:
    return 32 * (_fabric(c, "WRREQ") + _fabric(c, "WRREQ_64B"))


def _memory_peak(c: Means) -> float:
    return c["max_mclk"] / 1000 * 32 * (c.get("num_memory_channels") or c["num_hbm_channels"])


_l2_atomics = _total("TCP_TCC_ATOMIC_WITH_RET_REQ_sum", "TCP_TCC_ATOMIC_WITHOUT_RET_REQ_sum")


def _l2_requests(c: Means) -> float:
    return c["TCP_TCC_READ_REQ_sum"] + c["TCP_TCC_WRITE_REQ_sum"] + _l2_atomics(c)


def _l1_hit_rate(c: Means) -> float:
    return 100 - 100 * _l2_requests(c) / c["TCP_TOTAL_CACHE_ACCESSES_sum"]


_l2_hit_rate = _hit_rate("TCC_HIT_sum", "TCC_MISS_sum")

SPEED_OF_LIGHT = (
    Derived(
        "VALU FLOPs",
        "GFLOP/s",
        "Floating-point operations of the vector units, without matrix instructions.",
        lambda c: _vector_flops(c) / c["ns"],
        _vector_peak,
    ),
    Derived(
        "VALU IOPs",
        "GIOP/s",
        "Integer operations of the vector units.",
        lambda c: _LANES * (c["SQ_INSTS_VALU_INT32"] + c["SQ_INSTS_VALU_INT64"]) / c["ns"],
        _vector_peak,
    ),
    _busy("SALU", "SQ_ACTIVE_INST_SCA"),
    _busy("VALU", "SQ_ACTIVE_INST_VALU"),
    _busy("VMEM", "SQ_ACTIVE_INST_FLAT", "SQ_ACTIVE_INST_VMEM")._replace(architectures=ARCHITECTURES[1:]),
    _busy("Branch", "SQ_ACTIVE_INST_MISC")._replace(architectures=ARCHITECTURES[1:]),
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
        lambda c: c["SQ_LEVEL_WAVES_ACCUM"] / _cycles(c),
        lambda c: c["max_waves_per_cu"] * c["cu_per_gpu"],
    ),
    _share("vL1D Cache Hit Rate", "Accesses of the vector L1 cache that did not go on to L2.", _l1_hit_rate),
    _share("L2 Cache Hit Rate", "Requests that the L2 cache could serve.", _l2_hit_rate),
    Derived(
        "L2-Fabric Read BW",
        "GB/s",
        "Bytes that the L2 cache read from memory.",
        lambda c: _bytes_read(c) / c["ns"],
        _memory_peak,
        _BEFORE_GFX950,
    ),
    Derived(
        "L2-Fabric Write BW",
        "GB/s",
        "Bytes that the L2 cache wrote to memory.",
        lambda c: _bytes_written(c) / c["ns"],
        _memory_peak,
    ),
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
MEMORY_CHART = (
    *(Derived(name, "", f"{counter} for each dispatch.", _total(counter)) for name, counter in _COUNTED.items()),
    Derived("VL1 Hit", "", "The hit rate in percent.", _l1_hit_rate),
    Derived("L2 Hit", "", "The hit rate in percent.", _l2_hit_rate),
    Derived("Fabric_L2 Rd", "", "Read requests for each dispatch.", lambda c: _fabric(c, "RDREQ")),
    Derived("Fabric_L2 Wr", "", "Write requests for each dispatch.", lambda c: _fabric(c, "WRREQ")),
    Derived("HBM Rd", "", "Read requests for each dispatch.", lambda c: _fabric(c, "RDREQ_DRAM")),
    Derived("HBM Wr", "", "Write requests for each dispatch.", lambda c: _fabric(c, "WRREQ_DRAM")),
)

BYTES_MOVED = (
    Derived("L1", "", "", lambda c: 64 * c["TCP_TOTAL_CACHE_ACCESSES_sum"], architectures=("gfx90a",)),
    Derived("L2", "", "", lambda c: 64 * _l2_requests(c), architectures=("gfx90a",)),
    Derived("HBM", "", "", lambda c: _bytes_read(c) + _bytes_written(c), architectures=_BEFORE_GFX950),
)
"""For the roofline, by memory level."""
