"""The log reader, on every layout and on what surrounds a table in real logs."""

import math
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.model.runs import Run
from pipeline.readers import rocshmem_log
from pipeline.readers.rocshmem_log import parse_log, read_log
from pipeline.readers.rocshmem_round import as_runs, key_of, read_logs
from tests.support.rocshmem_logs import HEADER, table
from variants.system.errors import UsageError

LATENCY, BANDWIDTH, RATE = (f"{title:>20}" for title in ("Latency (us)", "Bandwidth (GB/s)", "Msg Rate (Msg/s)"))
CURRENT_ROW = "{volume:<15}{size:<15}10             {us:20.2f}{gbs:20.2f}  1234.50"
BLOCK = "\n##### Message Size {size} #####\n     Latency AVG (us)     Bandwidth (GB/s)"
# A header, and the form of a row.
LAYOUTS = {
    "2 columns": ("", BLOCK + "\n{us:20.2f} {gbs:20.2f}"),
    "3 columns": ("", BLOCK + "Avg Message rate (Messages/s)\n{us:20.2f} {gbs:20.2f} 1234.50"),
    "4 columns": (f"# Size (B)  {LATENCY}{BANDWIDTH}{RATE}", "{size:<12}{us:20.2f}{gbs:20.2f}  1234.50"),
    "5 columns": (
        f"# Size (B)     # of timed Msgs{LATENCY}{BANDWIDTH}{RATE}",
        "{size:<15}10{us:20.2f}{gbs:20.2f}  1234.50",
    ),
    "6 columns": (HEADER, CURRENT_ROW),
    "typed": (HEADER + "   Type: long long", CURRENT_ROW),
    "bus bandwidth before the rate": (
        f"# Volume (B)   Msg Size (B)   # of timed Msgs{LATENCY}{BANDWIDTH}"
        f"AlgBwAlignRccl (GB/s) BusBwAlignRccl (GB/s){RATE}",
        "{volume} {size} 10 {us:.2f} {gbs:.2f} N/A 7.00 1234.50",
    ),
    "utilisation after the rate": (HEADER + "     WGs DeviceUtil(%)", CURRENT_ROW + "   16   12.50"),
    "commas": (
        f"# Size (B)    ,# of timed Msgs,{LATENCY},{BANDWIDTH},{RATE},",
        "{size:<14},10      ,{us:20.2f},{gbs:20.2f},   1234.50,",
    ),
    "commas, long": (
        f"# Size (B) ,# of timed Msgs,{LATENCY},  NW Bandwidth (GB/s),  Mem BW (GB/s), Comp BW (GFLOP/s),{RATE},",
        "{size:<14},10      ,{us:20.2f},{gbs:20.2f},  3.00,  4.00,  1234.50,",
    ),
}
NOISE = (
    "",
    "# mpirun -n 2 --timeout 300 tests/functional_tests/rocshmem_functional_tests -a 2 -w 1 -z 1",
    "\x1b[33mWarning: the heap is small\x1b[0m",
    "[node7:01234] 3 more processes have sent help message help-mpi-btl-openib.txt / no active ports found",
    "[1700000000.123456] [node7:1234 :0]  ucp_context.c:1234 UCX  WARN  transport 'rocm' is not available",
    "2 total processes were started on 1 node",
    "-" * 74,
    "error = 0",
)
hundredths = st.integers(0, 10**9).map(lambda value: value / 100)
tables = st.dictionaries(st.integers(1, 2**34), st.tuples(hundredths, hundredths), min_size=1, max_size=12)


def lines_of(layout, points):
    header, row = LAYOUTS[layout]
    rows = [row.format(volume=size * 64, size=size, us=us, gbs=gbs) for size, (us, gbs) in points.items()]
    return "\n".join(["### Creating Test:\tPut\tB=ipc PE=2 W=1 Z=64 ###", header, *rows]).split("\n")


def points_of(curve):
    return dict(zip(curve.sizes, zip(*curve.values.values(), strict=True), strict=True))


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=30)
@given(points=tables, random=st.randoms(use_true_random=False))
def test_a_table_is_read_whatever_surrounds_it(layout, points, random, tmp_path_factory):
    lines = lines_of(layout, points)
    for _ in range(random.randrange(4)):
        lines.insert(random.randrange(len(lines) + 1), random.choice(NOISE))
    form = random.choice(["{}", "1: {}", "117: {}", "\x1b[32m{}\x1b[0m", "[1,0]<stdout>:{}", "{}  "])
    end = random.choice(["\n", "\r\n"])
    file = tmp_path_factory.getbasetemp() / "any.log"
    text = end.join(map(form.format, lines)) + random.choice(["", end])
    file.write_bytes(text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))
    log = read_log(file)
    ((_, curve),) = log.tables
    assert (points_of(curve), log.damaged_rows, log.crash) == (points, 0, "")
    assert list(curve.sizes) == sorted(points)


@given(layout=st.sampled_from(list(LAYOUTS)), points=tables, share=st.floats(0, 1))
def test_a_log_that_is_cut_anywhere_gives_no_wrong_number(layout, points, share):
    text = "\n".join(lines_of(layout, points)) + "\n"
    for cut in (int(len(text) * share), *range(len(text) - 30, len(text))):
        for _, curve in parse_log(text[:cut]).tables:
            assert points_of(curve).items() <= points.items()


@given(
    st.lists(st.sampled_from([*NOISE, *(line for name in LAYOUTS for line in lines_of(name, {8: (1, 2)}))]) | st.text())
)
def test_any_text_gives_whole_curves_or_none(lines):
    for _, curve in parse_log("\n".join(lines)).tables:
        assert {len(values) for values in curve.values.values()} == {len(set(curve.sizes))} != {0}


def test_a_value_that_is_no_number_is_absent_and_the_rest_of_its_row_counts():
    ((_, curve),) = parse_log(f"{HEADER}\n8 8 10 0.00 inf inf\n16 16 10 N/A 2.00 -nan\n").tables
    latency, bandwidth = curve.values.values()
    assert (latency[0], bandwidth[1]) == (0, 2)
    assert math.isnan(latency[1]) and math.isnan(bandwidth[0])


def test_a_row_that_a_message_broke_is_counted_and_one_that_it_follows_is_kept():
    log = parse_log(f"{HEADER}\n8 8 10 1.[node:1] hello\n50 2.00 3.00\n16 16 10 1.50 2.00 3.00[node:1] hello\n")
    assert (points_of(log.tables[0][1]), log.damaged_rows) == ({16: (1.5, 2)}, 2)


def test_a_row_behind_a_message_is_counted_as_damaged():
    log = parse_log(f"{HEADER}\nDeregistration Error8 8 10 1.50 2.00 3.00\n16 16 10 1.50 2.00 3.00\n")
    assert (points_of(log.tables[0][1]), log.damaged_rows) == ({16: (1.5, 2)}, 1)


@pytest.mark.parametrize(
    "line",
    [
        "data validation error",
        "HIP error: 719 line: 512",
        "Error allocating memory from symmetric heap",
        "prterun has exited due to process rank 0 with PID 7 on node a exiting",
        "mpirun was unable to launch the specified application as it could not access",
    ],
)
def test_the_words_of_a_failed_test_are_known(line):
    assert parse_log(f"{table([(8, 1)])}{line}\n").crash == line


def test_a_pipe_is_read_to_its_end(tmp_path):
    (tmp_path / "long.log").write_text(table((size, 1) for size in range(1, 2001)))
    with subprocess.Popen(["cat", tmp_path / "long.log"], stdout=subprocess.PIPE) as cat:
        assert read_log(Path(f"/dev/fd/{cat.stdout.fileno()}")).rows == 2000


def test_a_log_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.log").open("wb") as stream:
        stream.truncate((rocshmem_log.LIMIT_MB + 1) << 20)
    with pytest.raises(UsageError, match="limit"):
        read_log(tmp_path / "huge.log")


def folder_of(tmp_path, files):
    """The first latency of each test (or its status), and the remarks by file."""
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    logs = read_logs(tmp_path.iterdir())
    runs = as_runs(logs, Run("", None, "new", 1, "s"), logs.split)
    found = {run.test: run.curve.values["msg_latency_us"][0] if run.curve else run.status for run in runs}
    return found, {name: remark for remark, name in logs.remarks}


def test_data_types_and_repeated_blocks_are_never_mixed(tmp_path):
    found, _ = folder_of(
        tmp_path,
        {
            "amo_add_n2_w1_z1.log": table([(8, 1)], "int") + table([(8, 2)], "long long"),
            "put_n2_w1_z1_v64B.log": table([(8, 3)], "char"),
            "get_n2_w1_z1_64B.log": table([(8, 4)]) + table([(4, 5), (8, 9)]) + table([(16, 7)]),
            "get_nbi_th.log": table([(8, 6)]),
        },
    )
    assert found == {
        "amo_add_pe2w1z1_int": 1,
        "amo_add_pe2w1z1_long_long": 2,
        "put_pe2w1z1": 3,
        "get_pe2w1z1": 4,
        "get_pe2w1z1_block2": 5,
        "get_pe2w1z1_block3": 7,
        "get_nbi_th": 6,
    }


def test_a_retry_replaces_the_first_attempt_and_the_longest_of_one_key_counts(tmp_path):
    found, remarks = folder_of(
        tmp_path,
        {
            "put_n2_w1_z1.log": table([(8, 1), (16, 1)]) + "Data validation error at idx 3\n",
            "put_n2_w1_z1.retry.log": table([(8, 2)]),
            "get_n2_w1_z1_16B.log": table([(8, 3), (16, 3)]),
            "get_n2_w1_z1_8B.log": table([(8, 4)]),
            "init_n2_w1_z1.log": "### Creating Test: Init ###\n",
            "p_n2_w1_z1.log": "*** Creating Test: P***\nerror = 101\n",
        },
    )
    assert found == {"put_pe2w1z1": 2, "get_pe2w1z1": 3, "p_pe2w1z1": "failed"}
    assert remarks.keys() == {"put_n2_w1_z1.retry.log", "get_n2_w1_z1_8B.log", "init_n2_w1_z1.log"}
    assert "No rows" in remarks["init_n2_w1_z1.log"]


@pytest.mark.parametrize(("age_s", "latency"), [(1, 2), (3600, 1)])
def test_a_retry_from_an_earlier_run_in_the_folder_does_not_count(tmp_path, age_s, latency):
    retry = tmp_path / "put_n2_w1_z1.retry.log"
    retry.write_text(table([(8, 2)]))
    os.utime(retry, (0, retry.stat().st_mtime - age_s))
    found, remarks = folder_of(tmp_path, {"put_n2_w1_z1.log": table([(8, 1)])})
    assert found == {"put_pe2w1z1": latency} and retry.name in remarks


def test_a_free_name_is_the_same_test_under_any_suffix():
    assert {key_of(name) for name in ("get_nbi.log", "get_nbi.out", "get_nbi.retry.txt", "get_nbi")} == {"get_nbi"}
