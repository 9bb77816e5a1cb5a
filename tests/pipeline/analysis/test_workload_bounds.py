import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from pipeline.analysis.gpu.workload_findings import analysed
from pipeline.readers.workloads.folder import read_folder
from pipeline.reports.workloads import load
from tests.support.gpu_counters import BUSY, CYCLES, NS, SYSTEM, make_kernel, reading
from tests.support.gpu_fixtures import make_database, make_folder, readings
from tests.support.program import SHARED, needs_shared, perf_compare

DATABASE = SHARED / "data/compute/rocprof_compute_23ed6f36.db"
VALU, MATRIX, BF16 = "SQ_ACTIVE_INST_VALU", "SQ_VALU_MFMA_BUSY_CYCLES", "SQ_INSTS_VALU_MFMA_MOPS_BF16"


def read(path):
    return load([path]).workloads[0]


def bound(path):
    return read(path).kernels[0].bound


def metrics_of(folder):
    """Its derived metrics, as `make_database` takes them."""
    workload = read(folder)
    values = readings(workload, workload.kernels[0])
    return [
        (f"{place}.1.0", one.table, one.sub_table, one.name, one.unit, {s: values[one.name, s] for s in one.statistics})
        for place, one in enumerate(workload.metrics)
        if one.kind == "derived"
    ]


def database_of(path, metrics, schema="1.3.0", durations=(NS,)):
    return make_database(path / "a.db", schema, durations={"k": durations}, metrics=metrics, system=SYSTEM)


KERNELS = [
    (reading(1800), "memory", "HBM bandwidth at"),
    ({"TCC_REQ_sum": 70 * BUSY}, "memory", "L2 bandwidth at 70% of the theoretical peak (8,960 of 12,800 GB/s)"),
    ({"TCP_TOTAL_CACHE_ACCESSES_sum": 65 * BUSY}, "memory", "L1 bandwidth at 65%"),
    ({"TA_TA_BUSY_sum": 75 * BUSY}, "memory", "Load and store unit at 75%"),
    ({"SQ_LDS_IDX_ACTIVE": 90 * BUSY, "SQ_LDS_BANK_CONFLICT": 85 * BUSY}, "memory", "Local data share at 90%"),
    ({VALU: 59.7 * BUSY}, "compute", "Vector ALU at 60%"),
    ({MATRIX: 4 * 85 * BUSY}, "compute", "Matrix unit at 85%"),
    ({BF16: 8 * 70 * BUSY}, "compute", "Matrix operations at 70% of the peak (BF16: 286,720 of 409,600 GOP/s)"),
    ({"SQ_ACTIVE_INST_SCA": 95 * BUSY}, "compute", "Scalar ALU at 95%"),
    ({**reading(1800), VALU: 70 * BUSY}, "memory and compute", "Vector ALU at 70%"),
    ({"TA_TA_BUSY_sum": 40 * BUSY}, "partly memory", "latency counts too"),
    ({VALU: 59 * BUSY}, "partly compute", "Vector ALU at 59%"),
    ({VALU: 39 * BUSY}, "latency", "No limit is near. The nearest: Vector ALU at 39%"),
]


@pytest.mark.parametrize(("counters", "kind", "evidence"), KERNELS)
def test_the_nearest_limit_decides_in_a_folder_and_in_a_database(tmp_path, counters, kind, evidence):
    folder = make_kernel(tmp_path / "w", counters)
    for found in (bound(folder), bound(database_of(tmp_path, metrics_of(folder)))):
        assert (found.kind, found.missing) == (kind, ())
        assert evidence in found.reason


NO_CLOCK = {"max_sclk": 0}
NO_READ_SIZES = {"TCC_EA0_RDREQ_128B_sum": None}
GAPS = [
    ({BF16: 8 * 70 * BUSY}, NO_CLOCK, "does BF16 matrix work, but the system information gives max_sclk as 0"),
    ({MATRIX: None}, {}, "Matrix unit: the recording lacks SQ_VALU_MFMA_BUSY_CYCLES."),
    (
        {**reading(1800), **NO_READ_SIZES},
        {},
        "HBM bandwidth: the recording lacks TCC_EA0_RDREQ_128B_sum. Profile again",
    ),
    ({**reading(50), **NO_READ_SIZES, "TCC_EA0_RDREQ_DRAM_sum": 0}, {}, "50 GB/s go over a link"),
    ({}, {"max_mclk": "", "gpu_model": "MI999"}, "Enter max_mclk (in MHz) in the sysinfo.csv"),
    ({"TCC_REQ_sum": None, VALU: 79 * BUSY}, {}, "L2 bandwidth: the recording lacks TCC_REQ_sum."),
    (
        reading(900),
        {"max_mclk": ""},
        "moves 900 GB/s, but no peak was measured, and the system information has no max_",
    ),
    ({**reading(50), "TCC_EA0_RDREQ_DRAM_sum": 0}, {}, "50 GB/s go over a link whose peak is not recorded"),
    (
        {**reading(50), "TCC_EA0_RDREQ_DRAM_sum": None},
        {},
        "Link to other memory: the recording lacks TCC_EA0_RDREQ_DRAM",
    ),
    ({"GRBM_GUI_ACTIVE": 16 * CYCLES, VALU: 112 * BUSY}, {}, "do not fit into the kernel's duration"),
    ({}, {"gpu_arch": "gfx908"}, "Matrix unit: gfx908 has no counters for this."),
    ({}, {"num_xcd": None}, "the system information has no num_xcd"),
    ({"GRBM_GUI_ACTIVE": 0}, {}, "cycles were counted as 0"),
    ({"TCC_REQ_sum": 900 * BUSY}, {}, "puts it at 900%, which cannot be right"),
    ({"GRBM_GUI_ACTIVE": 80 * CYCLES, VALU: 200 * BUSY}, {}, "do not fit into the kernel's duration"),
]


@pytest.mark.parametrize(("counters", "system", "gap"), GAPS)
def test_one_unknown_limit_forbids_a_guess_and_is_named(tmp_path, counters, system, gap):
    found = bound(make_kernel(tmp_path, counters, system, ceilings=None))
    assert found.kind == "unknown"
    assert gap in " ".join(found.missing)


def test_no_metric_of_a_database_can_be_lost_and_leave_a_busy_kernel_latency_bound(tmp_path):
    for place, (counters, _, _) in enumerate(KERNELS[:7]):
        metrics = metrics_of(make_kernel(tmp_path / str(place), counters))
        workload = read(database_of(tmp_path / str(place), metrics))
        (kernel,) = workload.kernels
        for slot in range(len(kernel.values)):
            without = replace(kernel, values=(*kernel.values[:slot], None, *kernel.values[slot + 1 :]))
            assert analysed(replace(workload, kernels=(without,))).kernels[0].bound.kind != "latency"


def test_counters_without_a_wavefront_are_no_evidence_of_latency(tmp_path):
    found = bound(make_kernel(tmp_path, {"SQ_WAVES": 0}))
    assert found.kind == "unknown" and "no wavefront" in found.reason


def test_a_limit_that_is_all_but_reached_needs_no_other(tmp_path):
    found = bound(make_kernel(tmp_path / "a", {**reading(1700), MATRIX: None}))
    assert (found.kind, len(found.missing)) == ("memory", 1)
    roof_only = {VALU: None, MATRIX: None, "SQ_INSTS_VALU_FMA_F32": 18000 * NS / 128}
    assert bound(make_kernel(tmp_path / "b", roof_only)).reason.startswith("Vector operations at 90%")


def test_hbm_is_held_against_the_measured_peak_or_else_most_of_the_theoretical(tmp_path):
    assert "80% of the measured peak (1,600 of 2,000 GB/s)" in bound(make_kernel(tmp_path / "a", reading(1600))).reason
    assert "50% of what is attainable" in bound(make_kernel(tmp_path / "b", reading(1600), ceilings=None)).reason


@pytest.mark.parametrize(
    ("system", "marked"),
    [
        ({"gpu_model": "MI300X_A1", "max_mclk": ""}, {"HBM bandwidth"}),
        ({"gpu_model": "MI350", "max_sclk": 0}, {"L2 bandwidth", "L1 bandwidth"}),
        ({"gpu_model": "MI350", "max_mclk": "", "hbm_bw": 4000}, set()),
        ({"gpu_model": "MI350"}, set()),
    ],
)
def test_a_missing_clock_is_the_models_usual_one_and_marks_what_rests_on_it(tmp_path, system, marked):
    workload = read(make_kernel(tmp_path, reading(3000), system, ceilings=None))
    found = workload.kernels[0].bound
    assert (found.kind, found.missing) == ("memory", ())
    assert {limit.name for limit in found.limits if "assumed clock" in limit.detail} == marked
    assert any("Peaks assume" in note for note in workload.notes) == bool(marked)


def test_reads_of_unknown_size_can_still_be_far_from_the_limit(tmp_path):
    found = bound(make_kernel(tmp_path, {**reading(600), **NO_READ_SIZES}))
    assert found.kind == "latency"
    assert "HBM bandwidth at 30% or less of the measured peak" in found.reason


def test_the_profilers_own_cycles_do_not_make_a_short_kernel_look_idle(tmp_path):
    found = bound(make_kernel(tmp_path, {"GRBM_GUI_ACTIVE": 3 * 8 * CYCLES, VALU: 90 * BUSY}))
    assert found.kind == "compute"
    assert found.reason == "Vector ALU at 90% of the kernel's cycles (30% with the profiler's own cycles)."


def test_a_database_is_not_trusted_past_what_it_holds(tmp_path):
    metrics = metrics_of(make_kernel(tmp_path / "w", {VALU: 30 * BUSY}))

    def variant(name, changed=metrics, **settings):
        (tmp_path / name).mkdir()
        return database_of(tmp_path / name, changed, **settings)

    no_cycles = [one for one in metrics if one[3] != "Kernel Time (Cycles)"]
    assert bound(variant("one kernel in the oldest schema", no_cycles, schema="1.0.0")).kind == "partly compute"
    new_type = [*metrics, ("2.9.9", "System Speed-of-Light", "", "MFMA FLOPs (F2)", "GFLOP/s", {"Avg": 5.0})]
    assert "does F2 matrix work, but no peak is known" in bound(variant("type", new_type)).missing[0]
    odd_unit = [(*one[:4], "Furlongs" if one[3] == "L2 Cache BW" else one[4], one[5]) for one in metrics]
    assert "does not know, 'Furlongs'" in bound(variant("unit", odd_unit)).missing[0]
    assert "the profiler's own" in bound(variant("short", no_cycles, durations=[5000])).missing[0]
    uneven = variant("uneven", durations=[10, 10, 10, 4 * NS])
    assert "gives each the same weight" in bound(uneven).missing[0]
    with closing(sqlite3.connect(uneven)) as database, database:
        database.execute("UPDATE compute_metadata SET compute_version = '3.10.0'")
    assert bound(uneven).kind == "latency"


def test_a_kernel_without_limits_says_why(tmp_path):
    assert "but not of gfx1151" in bound(make_kernel(tmp_path / "a", system={"gpu_arch": "gfx1151"})).reason
    assert "(gpu_arch)" in bound(make_kernel(tmp_path / "b", system={"gpu_arch": ""})).reason
    assert "whole workload only" in bound(make_database(tmp_path / "a.db", "1.0.0")).reason
    assert "No metrics were kept" in analysed(read_folder(make_folder(tmp_path / "c"), 1)).kernels[1].bound.reason
    made_up = replace(read_folder(make_kernel(tmp_path / "d", reading(1900))), doubt="Stand-ins.")
    assert analysed(made_up).kernels[0].bound.kind == "unknown"
    assert "no usable timestamps" in bound(make_kernel(tmp_path / "e", ns=-1)).missing[0]


def test_the_terminal_has_the_top_kernels_statement(tmp_path):
    make_kernel(tmp_path / "in" / "idle")
    make_kernel(tmp_path / "in" / "partial", {MATRIX: None})
    lines = [line.strip() for line in perf_compare("view", "in", "--outdir", "out", cwd=tmp_path).stdout.splitlines()]
    assert lines[2:5] == [
        "Latency-bound. No limit is near. The nearest: Vector ALU at 2% of the kernel's cycles.",
        "Wavefronts wait for data or for each other in 90% of their cycles.",
        "It launches 4 wavefronts on 100 compute units, so some get no work.",
    ]
    assert lines[7].startswith("What bounds it cannot be told.")
    assert lines[8].startswith("Not known: Matrix unit: the recording lacks SQ_VALU_MFMA_BUSY_CYCLES. Profile again")


@pytest.mark.parametrize(("architecture", "gbs"), [("gfx90a", 60), ("gfx942", 66.4), ("gfx950", 98.4)])
def test_each_family_counts_large_reads_in_its_own_way(tmp_path, architecture, gbs):
    requests = {"EA0_RDREQ": 1000, "EA0_RDREQ_32B": 125, "EA0_RDREQ_128B": 600, "BUBBLE": 100}
    counters = {f"TCC_{name}_sum": count for name, count in requests.items()}
    workload = read(make_kernel(tmp_path, counters, {"gpu_arch": architecture}, ns=1000))
    assert readings(workload, workload)["L2-Fabric Read BW", "Avg"] == pytest.approx(gbs)


@needs_shared
def test_real_recordings_get_their_statements():
    database, copy, no_clock = load([DATABASE, SHARED / "data/workloads"]).workloads
    kinds = ["partly memory", "latency", "partly compute", "partly compute", "partly memory", "latency", "latency"]
    assert [kernel.bound.kind for kernel in database.kernels] == kinds
    assert copy.kernels[0].bound.reason == "HBM bandwidth at 62% of the measured peak (864 of 1,389 GB/s)."
    assert no_clock.kernels[0].bound.kind == "partly memory"
    assert "(2,282 of 4,260 GB/s)" in no_clock.kernels[0].bound.reason


@needs_shared
def test_gfx950s_formulas_give_a_real_databases_rates_from_its_counts(tmp_path):
    real = read(DATABASE)
    kernel = next(one for one in real.kernels if "generate_xorwow" in one.name)
    theirs = readings(real, kernel)
    reads = {size: theirs[f"Read ({size}B)", "Avg"] for size in (32, 64, 128)}
    counters = {f"TCC_EA0_RDREQ_{size}B_sum": count for size, count in reads.items()}
    counters |= {"TCC_EA0_RDREQ_sum": sum(reads.values()), "TCC_EA0_WRREQ_sum": theirs["Fabric_L2 Wr", "Value"]}
    counters["TCC_EA0_WRREQ_64B_sum"] = theirs["Write and Atomic (64B)", "Avg"]
    for kind in ("ADD", "MUL", "FMA", "Trans"):
        counters[f"SQ_INSTS_VALU_{kind.upper()}_F32"] = theirs[f"F32-{kind}", "Avg"]
    workload = read(make_kernel(tmp_path, counters, real.system, ns=kernel.timing.total_ns))
    ours = readings(workload, workload)
    keys = [("L2-Fabric Read BW", "Avg"), ("L2-Fabric Write BW", "Peak"), ("VALU FLOPs", "Avg")]
    keys += [(name, "Peak") for name in ("MFMA FLOPs (BF16)", "MFMA FLOPs (F64)", "L2 Cache BW", "vL1D Cache BW")]
    assert [ours[key] for key in keys] == pytest.approx([theirs[key] for key in keys])
    assert workload.kernels[0].roofline.intensity["HBM"] == pytest.approx(kernel.roofline.intensity["HBM"])
