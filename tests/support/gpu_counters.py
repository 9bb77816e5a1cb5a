"""A made-up GPU with round peaks, and the counters of a kernel that takes 1 ms on it."""

from tests.support.gpu_fixtures import make_folder, write_csv

NS = CYCLES = 1_000_000
UNITS = 100
SYSTEM = {
    "gpu_arch": "gfx950",
    "num_xcd": 8,
    "cu_per_gpu": UNITS,
    "max_waves_per_cu": 32,
    "lds_banks_per_cu": 32,
    "total_l2_chan": 100,
    "num_hbm_channels": 125,
    "max_sclk": 1000,
    "max_mclk": 1000,
}
CEILINGS = {"HBMBw": 2000, "L2Bw": 9000, "FP32Flops": 20000, "MFMABF16Flops": 200000, "I32Ops": 6000}
BUSY = CYCLES * UNITS // 100
"""The count of a unit that is busy for 1% of the time."""
_KINDS = [f"{kind}_F{bits}" for kind in ("ADD", "MUL", "TRANS", "FMA") for bits in (16, 32, 64)]
_KINDS += [f"MFMA_MOPS_{kind}" for kind in ("F6F4", "F8", "F16", "BF16", "F32", "F64", "I8")]
IDLE = {
    **{f"SQ_INSTS_VALU_{kind}": 0 for kind in (*_KINDS, "INT32", "INT64")},
    **{f"TCC_EA0_{kind}_sum": 0 for kind in ("RDREQ", "RDREQ_32B", "RDREQ_128B", "RDREQ_DRAM", "WRREQ", "WRREQ_64B")},
    **dict.fromkeys(("TCC_BUBBLE_sum", "SQ_VALU_MFMA_BUSY_CYCLES", "SQ_LDS_IDX_ACTIVE", "SQ_LDS_BANK_CONFLICT"), 0),
    **dict.fromkeys(("TCC_REQ_sum", "TCP_TOTAL_CACHE_ACCESSES_sum", "SQ_ACTIVE_INST_SCA", "TA_TA_BUSY_sum"), BUSY),
    "SQ_ACTIVE_INST_VALU": 2 * BUSY,
    "GRBM_GUI_ACTIVE": 8 * CYCLES,
    "SQ_WAVES": 4,
    "SQ_WAVE_CYCLES": 1000,
    "SQ_WAIT_ANY": 900,
}


def reading(gbs):
    """The counters for reading that many GB/s from HBM."""
    return {f"TCC_EA0_{kind}_sum": gbs * NS / 128 for kind in ("RDREQ", "RDREQ_128B", "RDREQ_DRAM")}


def make_kernel(path, counters=(), system=(), *, ceilings=CEILINGS, ns=NS, name="k"):
    """A folder with an idle kernel, but for `counters` and `system`. None leaves one out."""

    def changed(usual, changes):
        return {key: value for key, value in {**usual, **dict(changes)}.items() if value is not None}

    make_folder(path, durations={name: [ns]}, counters=changed(IDLE, counters), system=changed(SYSTEM, system))
    (path / "roofline.csv").unlink()
    if ceilings:
        write_csv(path / "roofline.csv", [{"device": 0, **ceilings}])
    return path
