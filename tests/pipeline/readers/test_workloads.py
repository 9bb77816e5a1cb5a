import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest

from pipeline.model.kernel_names import short_names
from pipeline.model.workloads import Timing
from pipeline.readers.workloads import database, parts, stored
from pipeline.reports.workloads import load
from tests.support import gpu_fixtures as made
from tests.support.gpu_fixtures import COPY, GEMM, make_database, make_folder, readings, write_csv
from tests.support.program import perf_compare
from variants.system.errors import UsageError

TIMINGS = [(GEMM, 3, Timing(7500, 2500, 2500, 1000, 4000)), (COPY, 2, Timing(400, 200, 200, 100, 300))]


def read(path):
    (workload,) = load([path]).workloads
    return workload


def timings(workload):
    return [(kernel.name, kernel.calls, kernel.timing) for kernel in workload.kernels]


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def rewrite(path, change):
    changed = change(path.read_bytes().decode().replace("\r\n", "\n"))
    path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())


@pytest.mark.parametrize("schema", made.SCHEMAS)
def test_every_schema_gives_the_same_run(tmp_path, schema):
    first, workload = load([make_database(tmp_path / "a.db", schema, names=("first", "second"))]).workloads
    gemm = workload.kernels[0]
    assert (first.name, workload.name) == ("first/MI200", "second/MI200")
    assert timings(first) == timings(workload) == TIMINGS
    assert [metric.id for metric in workload.metrics if metric.table != "Roofline"] == ["2.1.0", "3.1.0", "10.1.0"]
    key = ("VALU Utilization", "Percent of Peak")
    assert readings(workload, gemm).get(key) == (None if schema == "1.0.0" else 25)
    assert readings(workload, workload).get(key) == (None if schema in ("1.1.0", "1.2.0") else 18.75)
    assert readings(workload, gemm if gemm.values else workload)["Read BW", "Min"] is None
    assert readings(workload, gemm).get(("HBM Bandwidth", "Value")) == (700 if schema == "3.0.0" else None)
    assert gemm.roofline.gflops == 200
    assert gemm.roofline.intensity == {"HBM": 2, "L2": 0.5, **({"LDS": 8} if schema >= "1.4" else {})}
    assert workload.ceilings == made.CEILINGS
    assert (workload.system["gpu_arch"], workload.config["filter_blocks"]) == ("gfx90a", '["2"]')
    assert [one.start_ns for one in gemm.dispatches] == ([None] * 3 if schema == "1.0.0" else [400, 4400, 5400])


def test_the_schema_number_and_the_file_name_are_not_trusted(tmp_path):
    path = make_database(tmp_path / "odd ?#% name.csv", "1.1.0")
    execute(path, "UPDATE compute_metadata SET schema_version = '9.0.0'")
    (tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    assert timings(read(path)) == timings(read(tmp_path / "packed")) == TIMINGS


def test_reading_leaves_a_database_and_its_folder_untouched(tmp_path):
    path = make_database(tmp_path / "a.db")
    execute(path, "PRAGMA journal_mode = WAL")
    before = path.read_bytes(), tmp_path.stat().st_mtime_ns
    read(path)
    assert (path.read_bytes(), tmp_path.stat().st_mtime_ns) == before


@pytest.mark.parametrize(("mode", "ending", "gemm_calls"), [("WAL", "COMMIT", 2), ("DELETE", "", 3)])
def test_a_killed_writer_leaves_its_committed_rows_and_only_those(tmp_path, mode, ending, gemm_calls):
    (tmp_path / "live").mkdir()
    with closing(sqlite3.connect(make_database(tmp_path / "live" / "a.db"), isolation_level=None)) as writer:
        # Past the cache's size, the changes of an open transaction spill into the file.
        writer.executescript(
            f"""PRAGMA journal_mode = {mode}; PRAGMA cache_size = 1; BEGIN;
            DELETE FROM compute_dispatch WHERE dispatch_id = 2;
            CREATE TABLE filler AS SELECT zeroblob(500000); {ending}"""
        )
        left = shutil.copytree(tmp_path / "live", tmp_path / "left", ignore=shutil.ignore_patterns("*-shm"))
    before = {path: path.read_bytes() for path in left.iterdir()}
    assert [(kernel.name, kernel.calls) for kernel in read(left / "a.db").kernels] == [(GEMM, gemm_calls), (COPY, 2)]
    assert {path: path.read_bytes() for path in left.iterdir()} == before


def test_odd_cells_in_a_database_are_missing_and_not_zero(tmp_path):
    path = make_database(tmp_path / "a.db")
    execute(
        path,
        "UPDATE compute_dispatch SET end_timestamp = NULL WHERE kernel_uuid = 1;"
        "UPDATE compute_kernel_metric_value SET value = 'N/A' WHERE value_name = 'Avg';"
        "UPDATE compute_kernel_metric_value SET value = 9e999 WHERE value_name = 'Peak';"
        "UPDATE compute_workload SET sys_info_extdata = '{cut'",
    )
    workload = read(path)
    assert timings(workload) == [TIMINGS[0], (COPY, 2, None)]
    values = readings(workload, workload.kernels[0])
    assert (values["VALU Utilization", "Avg"], values["VALU Utilization", "Peak"]) == (None, None)
    assert "sys_info_extdata is damaged" in workload.notes[0]
    assert "2 dispatches have no usable timestamps" in workload.notes[1]


def test_past_the_limit_only_the_slowest_kernels_keep_their_metrics(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MOST_DETAILED", 1)
    workload = read(make_database(tmp_path / "a.db", durations={COPY: [1] * 500, GEMM: [900]}))
    gemm, copy = workload.kernels
    assert (bool(gemm.values), copy.values) == (True, ())
    assert (copy.calls, copy.timing.total_ns, len(copy.dispatches)) == (500, 500, 200)
    assert "the 1 kernel with most time, of 2" in workload.notes[0]


@pytest.mark.parametrize("layout", made.LAYOUTS)
def test_every_layout_gives_the_same_run(tmp_path, layout):
    workload = read(make_folder(tmp_path / "app" / "MI200", layout))
    assert (workload.name, workload.notes) == ("app/MI200", ())
    assert timings(workload) == TIMINGS
    assert workload.counters == set(made.COUNTERS)
    gemm = readings(workload, workload.kernels[0])
    assert [gemm["TCC_MISS[3]", statistic] for statistic in ("Avg", "Min", "Max")] == [4, 2, 6]
    assert (gemm["Grid Size", "Avg"], gemm["L2 Cache Hit Rate", "Avg"]) == (1024, 75)
    assert readings(workload, workload)["SQ_WAVES", "Avg"] == 18
    assert workload.ceilings == made.CEILINGS
    assert workload.config == {"device": "-1", "kernel": "", "remaining": '["./app"]'}
    assert stored.parse(stored.dump(workload)) == workload


def test_a_duration_in_the_long_form_is_the_median_over_the_rows(tmp_path):
    passes = [(0, 100, "A"), (0, 100, "B"), (0, 100, "C"), (5000, 5900, "D"), (9000, 9500, "E")]
    columns = ("Start_Timestamp", "End_Timestamp", "Counter_Name")
    rows = [
        {"Dispatch_ID": 1, "Kernel_Name": "k", **dict(zip(columns, row, strict=True)), "Counter_Value": 1}
        for row in passes
    ]
    write_csv(tmp_path / "any name.txt", rows)
    assert timings(read(tmp_path / "any name.txt")) == [("k", 1, Timing(100, 100, 100, 100, 100))]


def test_what_merging_repeats_is_no_counter_and_accumulators_get_their_names(tmp_path):
    row = {
        "Dispatch_ID": 0,
        "Kernel_Name": "k",
        "Start_Timestamp": "1.5000000000000004e+16",
        "End_Timestamp": "15000000000000011.0",
    }
    repeats = {
        "SQ_WAVES_1": 9,
        "wave_size_2": 64,
        "obj_1": "0x7f",
        "SQ_ACCUM_PREV_HIRES": 1,
        "SQ_ACCUM_PREV_HIRES_1": 2,
    }
    write_csv(
        tmp_path / "pmc_perf.csv", [{**row, "SQ_WAVES": 4, "SQC_DCACHE_REQ_READ_1": 3, "Remark": "fine", **repeats}]
    )
    write_csv(tmp_path / "SQ_LEVEL_WAVES.csv", [{**row, "SQ_WAVES": 8, "SQ_ACCUM_PREV_HIRES": 77}])
    workload = read(tmp_path / "pmc_perf.csv")
    means = {name: value for (name, statistic), value in readings(workload, workload).items() if statistic == "Avg"}
    assert means == {"SQ_WAVES": 4, "SQC_DCACHE_REQ_READ_1": 3, "SQ_LEVEL_WAVES_ACCUM": 77}
    assert (workload.kernels[0].calls, workload.kernels[0].timing.total_ns) == (1, 7)


def test_a_merged_file_is_not_counted_again_with_its_passes(tmp_path):
    make_folder(tmp_path, "long passes gzipped")
    assert timings(read(make_folder(tmp_path, "long"))) == TIMINGS


def native_rows(kernel, lengths, **counters):
    about = {"Kernel_Name": kernel, "Grid_Size": 64, "Start_Timestamp": 1000, **counters}
    return [{"Dispatch_ID": number, **about, "End_Timestamp": 1000 + ns} for number, ns in enumerate(lengths, 1)]


def test_native_ids_hold_within_one_process_and_pass(tmp_path):
    for ending, rows, counter in (
        ("pmc_perf_0_99", native_rows("k", [10, 20], SQ_WAVES=4), "SQ_WAVES"),
        ("pmc_perf_0_100", native_rows("k", [30], SQ_WAVES=16), "SQ_WAVES"),
        ("pmc_perf_0_101", native_rows("other", [5], SQ_WAVES=1), "SQ_WAVES"),
        ("pmc_perf_1_205", native_rows("k", [12, 22], SQ_WAVES=999), "SQ_WAVES"),
        ("SQ_LEVEL_WAVES_310", native_rows("k", [90, 90], SQ_ACCUM_PREV_HIRES=8), "SQ_ACCUM_PREV_HIRES"),
    ):
        made.write_native(tmp_path, f"{ending}.csv.gz", rows, [counter])
    workload = read(tmp_path)
    k, other = workload.kernels
    assert [(one.gpu, one.duration_ns) for one in k.dispatches] == [(0, 12), (0, 22), (0, 30)]
    values = readings(workload, k)
    assert [values[name, "Avg"] for name in ("SQ_WAVES", "SQ_LEVEL_WAVES_ACCUM", "VGPRs")] == [8, 8, 8]
    assert (other.name, readings(workload, other)["SQ_LEVEL_WAVES_ACCUM", "Avg"]) == ("other", None)


def test_native_files_come_before_results_unless_some_are_lost(tmp_path):
    make_folder(tmp_path, "long passes gzipped", durations={"from results": [5]})
    assert timings(read(make_folder(tmp_path, "native gzipped"))) == TIMINGS
    for kind in ("counters", "dispatch"):
        outcome = perf_compare("view", f"{kind}_pmc_perf_0_700.csv.gz", "--outdir", "out", cwd=tmp_path)
        assert "native form, 2 passes): 2 kernels, 5 dispatches" in outcome.stdout, outcome.stderr
    (tmp_path / "dispatch_pmc_perf_1_701.csv.gz").unlink()
    assert [kernel.name for kernel in read(tmp_path).kernels] == ["from results"]
    for path in tmp_path.glob("results_*"):
        path.unlink()
    with pytest.raises(UsageError, match=r"without dispatch_pmc_perf_1_701\.csv\.gz"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("kind", "number", "lost"), [("dispatch", 4, "1 dispatch"), ("kernel_symbols", 7, "2 dispatches")]
)
def test_counts_of_an_unknown_dispatch_or_kernel_are_left_out_with_a_note(tmp_path, kind, number, lost):
    path = make_folder(tmp_path, "native") / f"{kind}_pmc_perf_0_700.csv"
    rewrite(path, lambda text: text.replace(f"\n{number},", "\n99,"))
    assert read(tmp_path).notes[0].startswith(f"Left out: {lost} of counters_pmc_perf_0_700.csv")


@pytest.mark.parametrize(
    ("kind", "column"), [("counters", "counter_value"), ("dispatch", "kernel_id"), ("kernel_symbols", "kernel_name")]
)
def test_a_native_file_without_a_needed_column_is_refused(tmp_path, kind, column):
    rewrite(make_folder(tmp_path, "native") / f"{kind}_pmc_perf_0_700.csv", lambda text: text.replace(column, "x"))
    with pytest.raises(UsageError, match=f"{kind}_pmc_perf_0_700.csv has no header with the column {column}"):
        read(tmp_path)


def test_side_files_need_no_one_column_and_old_columns_get_todays_names(tmp_path):
    system = {"workload_name": "old", "gpu_soc": "gfx90a", "numCU": 104, "sclk": 1700}
    write_csv(make_folder(tmp_path, system=system) / "roofline.csv", [made.CEILINGS])
    workload = read(tmp_path)
    assert workload.system == {"workload_name": "old", "gpu_arch": "gfx90a", "cu_per_gpu": "104", "max_sclk": "1700"}
    assert (workload.ceilings, workload.notes) == (made.CEILINGS, ())
    assert readings(workload, workload)["L2 Cache Hit Rate", "Avg"] == 75


def test_roofline_points_and_rates_come_from_the_counters(tmp_path):
    counters = {f"SQ_INSTS_VALU_{kind}_F{bits}": 0 for kind in ("ADD", "MUL", "TRANS", "FMA") for bits in (16, 32, 64)}
    counters |= {f"SQ_INSTS_VALU_MFMA_MOPS_{kind}": 0 for kind in ("F16", "BF16", "F32", "F64")}
    counters |= {"SQ_INSTS_VALU_FMA_F32": 1000, "SQ_INSTS_VALU_MFMA_MOPS_F16": 250}
    counters |= {
        "TCC_EA_RDREQ_sum": 600,
        "TCC_EA_RDREQ_32B_sum": 200,
        "TCC_EA_WRREQ_sum": 500,
        "TCC_EA_WRREQ_64B_sum": 500,
    }
    workload = read(make_folder(tmp_path / "a", durations={"k": [1000]}, counters=counters))
    values = readings(workload, workload.kernels[0])
    assert [values["VALU FLOPs", name] for name in ("Avg", "Peak", "Percent of Peak")] == [128, 12800, 1]
    assert (values["L2-Fabric Read BW", "Avg"], values["L2-Fabric Read BW", "Peak"]) == (32, None)
    assert ("IPC", "Avg") not in values
    point = workload.kernels[0].roofline
    assert (point.gflops, point.intensity) == (256, {"HBM": 4})
    assert point.rates == {"FP16": 128, "FP32": 128, "FP64": 0, "BF16": 0}
    unknown = read(make_folder(tmp_path / "b", counters=counters, system={**made.SYSTEM, "gpu_arch": "gfx1151"}))
    assert "derived" not in {metric.kind for metric in unknown.metrics}


SAVED = {
    "CRLF and a BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "blank lines and a title": lambda text: "My run\n\n" + text.replace("\n", "\n\n") + ",,,\n",
    "semicolons": lambda text: text.replace(",", ";").replace("; ", ", ").replace(";10\n", ";10,0\n"),
    "padding": lambda text: text.replace("\n0,", "\n0 ,", 1).replace("*, d", "*,\xa0d", 1),
    "lower case": lambda text: text.replace("TCC_HIT_sum", "tcc_hit_sum").replace("Kernel_Name", "kernel name"),
    "joined with its header": lambda text: text + "\ufeff" + text.partition("\n")[0],
    "tabs": lambda text: text.replace(",", "\t").replace("\t ", ", "),
}


@pytest.mark.parametrize("change", SAVED.values(), ids=SAVED)
def test_counter_files_as_people_save_them(tmp_path, change):
    clean = read(make_folder(tmp_path, "long"))
    for name in ("pmc_perf.csv", "sysinfo.csv", "roofline.csv"):
        rewrite(tmp_path / name, change)
    assert read(tmp_path) == clean


def test_a_column_of_row_numbers_is_not_the_dispatch_id(tmp_path):
    def numbered(text):
        return "".join(f"{number or 'index'},{line}\n" for number, line in enumerate(text.splitlines()))

    for layout in ("long", "wide"):
        clean = read(make_folder(tmp_path, layout))
        rewrite(tmp_path / "pmc_perf.csv", numbered)
        assert read(tmp_path) == clean


def test_a_start_that_was_not_read_gives_no_duration(tmp_path):
    times = [(0, 1411551767656192), (1411551767749472, 1411551767765792), (0, 80)]
    rows = [{"Dispatch_ID": 0, "Kernel_Name": "k", "Start_Timestamp": a, "End_Timestamp": b} for a, b in times]
    write_csv(tmp_path / "pmc_perf.csv", rows)
    assert [one.duration_ns for one in read(tmp_path).kernels[0].dispatches] == [None, 16320, 80]


def test_a_secret_in_the_recorded_command_is_known_by_its_name(tmp_path):
    workload = read(make_folder(tmp_path, system={**made.SYSTEM, "command": "env API_TOKEN=s3cret N=4 ./app"}))
    assert workload.system["command"] == "env API_TOKEN=*** N=4 ./app"


@pytest.mark.parametrize("form", ["1.6206{}E+14", "1.6206{}E+014", "1.700000000123{}E+18", "{}E+14"])
def test_timestamps_that_a_spreadsheet_rounded_give_no_duration(tmp_path, form):
    row = {"Dispatch_ID": 0, "Kernel_Name": "k", "Start_Timestamp": form.format(8), "End_Timestamp": form.format(9)}
    write_csv(tmp_path / "pmc_perf.csv", [row])
    assert timings(read(tmp_path)) == [("k", 1, None)]
    assert "spreadsheet has rounded" in read(tmp_path).notes[0]
    write_csv(tmp_path / "timestamps.csv", [{**row, "Start_Timestamp": 5, "End_Timestamp": 25}])
    assert read(tmp_path).kernels[0].timing.total_ns == 20


def test_a_clock_with_a_thousands_point_gives_no_peak(tmp_path):
    (make_folder(tmp_path) / "sysinfo.csv").write_text("command;gpu_arch;max_sclk\n./app;gfx90a;1.700\n")
    workload = read(tmp_path)
    assert not workload.system and "sysinfo.csv: line 2 has '1.700'" in workload.notes[0]


def test_damaged_side_files_cost_only_their_own_part(tmp_path):
    make_folder(tmp_path)
    (tmp_path / "sysinfo.csv").write_text("")
    (tmp_path / "roofline.csv").write_text("device,HBMBw\n0,fast\n")
    (tmp_path / "profiling_config.yaml").write_text("a: [")
    workload = read(tmp_path)
    assert (timings(workload), workload.system, workload.config, workload.ceilings) == (TIMINGS, {}, {}, {})
    assert all(name in "".join(workload.notes) for name in ("sysinfo.csv", "roofline.csv", "profiling_config.yaml"))


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda text: text[:-25], "line 6 has"),
        (lambda text: text.replace(",30,", ',"1,030",'), "line 2 has '1,030' where a plain number belongs"),
        (lambda text: text.replace(",", ";").replace(";30;", ";1.030;"), "line 2 has '1.030', whose point may"),
        (lambda text: "", "no header with the column Kernel_Name"),
        (lambda text: gzip.compress(text.encode())[:-20], "damaged or cut short"),
    ],
)
def test_a_damaged_counter_file_is_refused(tmp_path, change, phrase):
    rewrite(make_folder(tmp_path) / "pmc_perf.csv", change)
    with pytest.raises(UsageError, match=phrase):
        read(tmp_path)


def test_a_damaged_database_is_refused(tmp_path):
    path = make_database(tmp_path / "a.db")
    (tmp_path / "cut.db").write_bytes(path.read_bytes()[:9000])
    with pytest.raises(UsageError, match=r"as an analysis database.*damaged"):
        read(tmp_path / "cut.db")
    execute(path, "DROP TABLE compute_dispatch")
    with pytest.raises(UsageError, match="lacks the tables"):
        read(path)


def test_sizes_are_limited_as_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LIMIT_MB", 1)
    monkeypatch.setattr(parts, "CSV_LIMIT_MB", 1)
    (tmp_path / "a.db.gz").write_bytes(gzip.compress(make_database(tmp_path / "a.db").read_bytes() + bytes(2 << 20)))
    rewrite(make_folder(tmp_path / "w") / "pmc_perf.csv", lambda text: gzip.compress((text + " " * (2 << 20)).encode()))
    for path in (tmp_path / "a.db.gz", tmp_path / "w"):
        with pytest.raises(UsageError, match="over 1 MB"):
            read(path)


def test_view_says_what_it_expected(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").mkdir()
    execute(tmp_path / "other.db", "CREATE TABLE songs (title)")
    causes = {
        "notes.txt": "no known format",
        "empty": "holds no workload",
        "other.db": "SQLite",
        "lost": "No such file",
    }
    for name, cause in causes.items():
        outcome = perf_compare("view", name, "--outdir", "out", cwd=tmp_path)
        outcome.assert_refused(name, cause, "analysis database", "workload folder", ".rpd")
    assert not (tmp_path / "out" / "workloads.html").exists()


def test_a_parent_folder_gives_each_workload_once_under_its_own_name(tmp_path):
    folders = [make_folder(tmp_path / side / "app" / "MI200") for side in ("new", "old")]
    names = [workload.name for workload in load([tmp_path, folders[0]]).workloads]
    assert names == [f"app/MI200 ({folder})" for folder in folders]


def test_short_names_tell_kernels_apart():
    long = "void ns::run<" + "ns::wrap<" * 20 + "{}" + ">" * 21 + "(int)"
    names = [
        "f(int)",
        "f(float)",
        long.format(1),
        long.format(2),
        GEMM,
        f"{GEMM} [clone .kd]",
        "(anonymous namespace)::g()",
    ]
    short = list(short_names(names).values())
    assert len(set(short[:4])) == 4 and max(map(len, short)) <= 56
    assert short[4:] == ["gemm<float, 128>", "gemm<float, 128>", "g"]
    assert short_names(names[2:3]) == {names[2]: short[2]}


def test_a_short_name_is_the_function_and_not_its_return_type():
    name = "std::enable_if<((8)>(0))&&is<c10::Half>::value, void>::type vllm::rms_norm<c10::Half, 8>(c10::Half*, int)"
    assert list(short_names([name, "my kernel(2)"]).values()) == ["rms_norm<Half, 8>", "my kernel"]
