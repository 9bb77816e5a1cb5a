import csv
import math
import sqlite3
from collections import defaultdict
from contextlib import closing
from statistics import fmean, median

import pytest
from playwright.sync_api import expect

from pipeline.reports.workloads import load
from plots.html import workload_page
from tests.support import gpu_fixtures as made
from tests.support.browser import PHONE, chromium, overflows, rows, settled, show, visit  # noqa: F401
from tests.support.gpu_fixtures import COPY, GEMM, SOL, make_database, make_folder
from tests.support.program import SHARED, needs_shared, perf_compare

# ruff: noqa: F811
TABS = ("Summary", "Kernel details", "Table", "Workload details", "Comparison")
DATABASE = SHARED / "data/compute/rocprof_compute_23ed6f36.db"
NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


@pytest.fixture
def view(tmp_path, visit):
    def viewed(paths, address="", **settings):
        workload_page.write(load(paths), tmp_path)
        return visit(tmp_path / "workloads.html", address, **settings)

    return viewed


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()
    return settled(page)


def choose(page, menu, option):
    page.get_by_label(menu, exact=True).select_option(label=option)
    return settled(page)


def exported(page, label):
    holder = page.locator(".table", has=page.get_by_role("table", name=label, exact=True))
    with page.expect_download() as download:
        holder.get_by_role("button", name="Export CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def shown(text):
    """A cell's number, in nanoseconds if it is a time."""
    digits, _, unit = text.replace(",", "").removesuffix("%").partition(" ")
    return math.nan if text == "–" else float(digits) * NS.get(unit, 1)


def test_every_view_draws_every_kind_of_input(tmp_path, visit):
    paths = [make_database(tmp_path / f"{one}.db", one, names=[one]) for one in ("1.0.0", "1.2.0", "3.0.0")]
    paths.append(make_folder(tmp_path / "app" / "MI200", "long passes gzipped"))
    (tmp_path / "none").mkdir()
    (tmp_path / "none" / "pmc_perf.csv").write_text("Dispatch_ID,Kernel_Name\n")
    outcome = perf_compare("view", *paths, "none", "--outdir", "out", cwd=tmp_path)
    assert "Most time: gemm<float, 128>, 7,500 ns (94.9%)" in outcome.stdout, outcome.stderr
    page = visit(tmp_path / "out" / "workloads.html", viewport=PHONE, theme="dark")
    for place in range(5):
        show(page, f"#gpu-summary?w={place}")
        for tab in TABS[1:4]:
            expect(click(page, "link", tab).get_by_label("Workload", exact=True)).to_have_value(str(place))
            assert not overflows(page), tab
        assert not overflows(show(page, f"#gpu-comparison?a={place}"))
    expect(page.get_by_text("No kernel was recorded")).to_be_visible()
    for name in ("summary", "kernels", "table", "workload", "comparison"):
        show(page, f"#gpu-{name}?w=0&k=constructor&m=1,9999,x&a=-1&ak=99&b=length&category=__proto__&type=x&over=x")
        expect(page.get_by_role("table").first).to_be_visible()


def test_the_summary_has_ten_kernels_and_the_rest_in_the_pie(tmp_path, view):
    page = view([make_database(tmp_path / "a.db", durations={f"k{n}()": [n * 1000] for n in range(1, 13)})])
    assert [row[:3] for row in rows(page, "Top kernels")][::9] == [["1. k12", "1", "12 µs"], ["10. k3", "1", "3 µs"]]
    expect(page.locator(".bars rect")).to_have_count(10)
    expect(page.locator(".pie li").last).to_have_text("2 other kernels3.8%")
    assert rows(page, "Speed-of-Light") == [["VALU Utilization", "18.75", "150", "Pct", "18.8%"]]
    expect(page.locator(".gpu-dot")).to_have_count(24)
    expect(choose(page, "Memory level", "HBM").locator(".gpu-dot")).to_have_count(12)
    expect(choose(page, "Data type", "FP64").get_by_text("10,000 GFLOP/s")).to_be_visible()
    page.get_by_role("link", name="k1 HBM: 2 FLOP/byte, 100 GFLOP/s").click()
    assert rows(settled(page), "Roofline points") == [["L2", "0.5", "100"], ["HBM", "2", "100"]]


def test_a_kernel_at_the_ridge_lies_where_the_ceilings_meet(tmp_path, view):
    path = make_database(tmp_path / "a.db", durations={GEMM: [5]})
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE compute_kernel_roofline_data SET total_flops = 10000, l2_cache_data = 2")
    page = view([path], "#gpu-summary?type=FP64&level=L2")
    slope, dot = page.locator(".gpu-roof").first, page.locator(".gpu-dot")
    assert [dot.get_attribute(name) for name in ("cx", "cy")] == [slope.get_attribute(name) for name in ("x2", "y2")]


def test_a_kernel_without_a_dot_is_not_said_to_be_idle_unless_it_was(tmp_path, view):
    path = make_database(tmp_path / "a.db", durations={"idle": [3], "unmeasured": [2], "absent": [1]})
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            """UPDATE compute_kernel_roofline_data SET total_flops = 0 WHERE kernel_uuid = 1;
            UPDATE compute_kernel_roofline_data SET hbm_cache_data = NULL, l2_cache_data = NULL WHERE kernel_uuid = 2;
            DELETE FROM compute_kernel_roofline_data WHERE kernel_uuid = 3"""
        )
    page = view([path])
    expect(page.get_by_text("1 kernel did no floating-point work")).to_be_visible()
    expect(page.get_by_text("2 kernels cannot be placed")).to_be_visible()


def test_any_metric_becomes_a_column_that_sorts_filters_and_is_shared(tmp_path, view, visit):
    page = view([make_database(tmp_path / "a.db")], "#gpu-kernels")
    assert [row[-1] for row in rows(page, "Dispatches")] == ["4 µs", "1 µs", "2.5 µs"]
    expect(page.locator(".gpu-box")).to_have_text("L2 cacheL2 Hit80")
    page.get_by_label("Add a metric as a column").fill("l2 read")
    click(page, "button", "Add Read BW, Avg")
    for order in (["100", "50"], ["50", "100"]):
        page.get_by_role("columnheader", name="Read BW (Avg, GB/s)").get_by_role("button").click()
        assert [row[-1] for row in rows(page, "Kernels")] == order
    page.get_by_label("Filter").fill("read<60")
    page.get_by_role("row", name="copy").press("Enter")
    again = visit(tmp_path / "workloads.html", page.evaluate("location.hash"))
    assert [(row[0], row[-1]) for row in rows(again, "Kernels")] == [("2. copy", "50")]
    assert [row[-1] for row in rows(again, "Dispatches")] == ["100 ns", "300 ns"]
    click(page, "button", "Remove Read BW (Avg, GB/s)")
    expect(page.get_by_role("columnheader", name="Read BW")).to_have_count(0)
    click(page, "link", "Table").get_by_role("link", name="L2 Cache").click()
    assert rows(settled(page), "Accesses") == [["10.1.0", "Read BW", "50", "–", "GB/s", "What Read BW means."]]
    page.get_by_label("Search all metrics").fill("valu")
    assert rows(page, SOL)[0][:3] == ["2.1.0", "VALU Utilization", "12.5"]
    assert ["gpu_arch", "gfx90a"] in rows(click(page, "link", "Workload details"), "System information")
    assert ["device", "1"] in rows(page, "Profiling configuration")


def test_versions_are_compared_by_name_and_never_by_id(tmp_path, view):
    old = [
        *made.METRICS,
        ("10.1.1", "L2 Cache", "Accesses", "Req", "Req per kernel", {"Avg": 0.0}),
        ("10.1.2", "L2 Cache", "Accesses", "Write BW", "Bytes per kernel", {"Avg": 7.0}),
    ]
    new = [
        ("2.1.0", SOL, SOL, "CU Utilization", "Percent", {"Avg": 1.0}),
        ("2.1.7", SOL, SOL, "VALU Utilization", "Percent", {"Avg": 30.0, "Percent of Peak": 30.0}),
        ("17.1.0", "L2 cache", "L2 accesses", "Read BW", "Gb/s", {"Avg": 75.0}),
        ("17.1.1", "L2 cache", "L2 accesses", "Req", "Requests per kernel", {"Avg": 3.0}),
        ("17.1.2", "L2 cache", "L2 accesses", "Write BW", "Gb/s", {"Avg": 7.0}),
    ]
    durations = {f"{GEMM} [clone .kd]": [5000], "fresh()": [10]}
    paths = [
        make_database(tmp_path / "old.db", "1.3.0", metrics=old),
        make_database(
            tmp_path / "new.db", "2.2.0", metrics=new, durations=durations, system={**made.SYSTEM, "num_xcd": 8}
        ),
    ]
    page = view(paths, "#gpu-comparison")
    kernels = {row[0]: row[-1] for row in rows(page, "Kernels compared")}
    assert kernels == {"gemm<float, 128>": "+100.0%", "copy": "only in A", "fresh": "only in B"}
    assert exported(page, "Kernels compared")[0]["A Total (ns)"] == "7500"
    assert rows(page, "Settings compared") == [["num_xcd", "System", "1", "8"]]
    click(page, "link", "gemm<float, 128>")
    assert rows(page, "Time compared")[0] == ["Total", "7.5 µs", "5 µs", "-33.3%"]
    assert {row[0]: row[6] for row in rows(click(page, "button", "All (6)"), "Metrics compared")} == {
        "VALU Utilization": "+20.0%",
        "Read BW": "-25.0%",
        "Req": "from zero",
        "Write BW": "units differ",
        "L2 Hit": "only in A",
        "CU Utilization": "only in B",
    }
    assert [row[0] for row in rows(click(page, "button", "Only in B (1)"), "Metrics compared")] == ["CU Utilization"]
    assert [row[0] for row in rows(click(page, "button", "Swap A and B"), "Metrics compared")] == ["L2 Hit"]
    show(page, "#gpu-comparison?ak=0&statistics=all")
    assert ["Percent of Peak", "25", "30"] in [row[2:5] for row in rows(page, "Metrics compared")]


def test_a_folder_compares_with_a_database_and_a_kernel_with_its_neighbour(tmp_path, view):
    database = make_database(tmp_path / "a.db", durations={COPY: [100], GEMM: [200]})
    page = view([database, make_folder(tmp_path / "w")], "#gpu-comparison")
    assert [(row[0], row[3], row[4]) for row in rows(page, "Metrics compared")] == [("L2 Hit", "60", "75")]
    choose(choose(choose(page, "Workload B", "app/MI200"), "Kernel A", "2. copy"), "Kernel B", "1. gemm<float, 128>")
    assert {row[6] for row in rows(page, "Metrics compared")} == {"+100.0%"}


def test_names_stay_text_and_tokens_stay_out(tmp_path, view):
    name, token = "=1+1</script><img src=x onerror=alert>", "ghp_" + "a" * 30
    metrics = [("2.1.0", SOL, name, name, name, {"Avg": 1.0, name: 2.0})]
    system = {name: name, "command": f"./app {token}"}
    page = view([make_database(tmp_path / "a.db", durations={name: [5]}, metrics=metrics, names=[name], system=system)])
    assert exported(page, "Top kernels")[0]["Kernel"] == f"'{name}"
    for tab in TABS:
        expect(click(page, "link", tab).locator("#view")).to_contain_text(name)
        expect(page.locator("img")).to_have_count(0)
    assert ["command", "./app ***"] in rows(show(page, "#gpu-workload"), "System information")


@needs_shared
def test_the_page_agrees_with_sql_on_the_real_database(view):
    with closing(sqlite3.connect(f"{DATABASE.as_uri()}?immutable=1", uri=True)) as database:
        times = ", ".join(f"duration_ns_{name}" for name in ("sum", "mean", "median", "min", "max"))
        kernels = database.execute(
            f"SELECT kernel_name, dispatch_count, {times} FROM compute_kernel_view ORDER BY 3 DESC"
        ).fetchall()
        query = "SELECT metric_id, replace(value_name, 'Pct', 'Percent'), value FROM compute_{}_metric_view"
        whole = {
            tuple(key): math.nan if value is None else value
            for *key, value in database.execute(query.format("workload"))
        }
        of_kernel = f"{query.format('kernel')} WHERE kernel_name = ? AND value < 9e999"
        values = [sorted(value for *_, value in database.execute(of_kernel, [kernel[0]])) for kernel in kernels]
        point = database.execute(
            "SELECT hbm_cache_data, total_flops FROM compute_kernel_roofline_data"
            " JOIN compute_kernel USING (kernel_uuid) WHERE kernel_name = ?",
            [kernels[0][0]],
        ).fetchone()
    page = view([DATABASE])
    columns = ["Calls", *(f"{name} (ns)" for name in ("Total", "Mean", "Median", "Min", "Max"))]
    assert [
        (row["Kernel"], *(float(row[name]) for name in columns)) for row in exported(page, "Top kernels")
    ] == kernels
    for row, kernel in zip(rows(page, "Top kernels"), kernels, strict=True):
        assert [shown(cell) for cell in (*row[1:3], *row[4:])] == pytest.approx(kernel[1:], rel=1e-3)
    expected = [whole[f"2.1.{place}", name] for place in range(34) for name in ("Avg", "Peak")]
    assert [shown(cell) for row in rows(page, "Speed-of-Light") for cell in row[1:3]] == pytest.approx(
        expected, rel=1e-3, nan_ok=True
    )
    hbm = rows(show(page, "#gpu-kernels?k=0"), "Roofline points")[-1]
    assert [shown(cell) for cell in hbm[1:]] == pytest.approx(point, rel=1e-3)
    table = rows(show(page, "#gpu-table?k=all&category=L2+Cache"), "L2 Cache Accesses")
    expected = [whole[row[0], name] for row in table for name in ("Avg", "Min", "Max")]
    assert [shown(cell) for row in table for cell in row[2:5]] == pytest.approx(
        expected, rel=1e-3, nan_ok=True
    ) and len(table) == 24
    for place, wanted in enumerate(values):
        show(page, f"#gpu-comparison?ak={place}&bk={place}&statistics=all")
        assert sorted(float(row["A"]) for row in exported(page, "Metrics compared")) == pytest.approx(wanted, rel=1e-9)


@needs_shared
def test_the_page_agrees_with_the_real_counter_files(view):
    folders = [SHARED / "data/workloads" / name for name in ("MI200", "MI300X_A1_rocpd")]
    wide, long = (list(csv.DictReader((path / "pmc_perf.csv").read_text().splitlines())) for path in folders)
    blocks = ("SQ", "TC", "TA_", "TD_", "SPI", "CP", "GRBM")
    counters = {"A": {name: [float(row[name]) for row in wide] for name in wide[0] if name.startswith(blocks)}}
    counters["B"], lengths = defaultdict(list), defaultdict(list)
    for row in long:
        counters["B"][row["Counter_Name"]].append(float(row["Counter_Value"]))
        lengths[row["Dispatch_ID"]].append(int(row["End_Timestamp"]) - int(row["Start_Timestamp"]))
    durations = [
        [int(row["End_Timestamp"]) - int(row["Start_Timestamp"]) for row in wide],
        list(map(median, lengths.values())),
    ]
    page = view(folders, "#gpu-comparison?show=all&statistics=all")
    compared = {(row["Metric"], row["Statistic"]): row for row in exported(page, "Metrics compared")}
    for side, samples in counters.items():
        assert len(samples) > 900
        for statistic, of in {"Avg": fmean, "Min": min, "Max": max}.items():
            on_page = {name: float(compared[name, statistic][side]) for name in samples}
            assert on_page == pytest.approx({name: of(values) for name, values in samples.items()}, rel=1e-9)
    assert len(rows(page, "Kernels compared")) == 1
    for place, expected in enumerate(durations):
        assert [
            float(row["Duration (ns)"]) for row in exported(show(page, f"#gpu-kernels?w={place}"), "Dispatches")
        ] == expected
    waves = rows(show(page, "#gpu-table?w=0&q=SQ_WAVE_CYCLES"), "SQ: Sequencer")[0]
    assert shown(waves[1]) == round(fmean(counters["A"]["SQ_WAVE_CYCLES"]))
