import csv
import io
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
from tests.support.browser import PHONE, chromium, downloaded, overflows, rows, settled, show, visit  # noqa: F401
from tests.support.gpu_counters import BUSY, make_kernel, reading
from tests.support.gpu_fixtures import COPY, GEMM, SOL, make_database, make_folder
from tests.support.program import SHARED, needs_shared, perf_compare

pytestmark = pytest.mark.xdist_group("workload_page")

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
    return list(csv.DictReader(io.StringIO(downloaded(page, holder.get_by_role("button", name="Export CSV")))))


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
    assert "Most time: gemm<float, 128>, 7.5 us (94.9% of all kernel time)" in outcome.stdout, outcome.stderr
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
    assert "names a workload that this page lacks" in text_of(show(page, "#gpu-summary?w=9"))


def test_the_summary_has_ten_kernels_and_the_rest_in_the_pie(tmp_path, view):
    page = view([make_database(tmp_path / "a.db", durations={f"k{n}()": [n * 1000] for n in range(1, 13)})])
    assert [[row[0], *row[2:4]] for row in rows(page, "Top kernels")][::9] == [
        ["1. k12", "1", "12 µs"],
        ["10. k3", "1", "3 µs"],
    ]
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
    expect(page.get_by_text("1 kernel did no FP32 work")).to_be_visible()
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
    page.get_by_label("Filter").fill("Read BW < 60 GB/s")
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
    click(click(page, "link", "Summary"), "link", "Comparison")
    assert [row[0] for row in rows(page, "Metrics compared")] == ["L2 Hit"]
    show(page, "#gpu-comparison?ak=0&statistics=all")
    assert ["Percent of Peak", "25", "30"] in [row[2:5] for row in rows(page, "Metrics compared")]


def test_a_folder_compares_with_a_database_and_a_kernel_with_its_neighbour(tmp_path, view):
    database = make_database(tmp_path / "a.db", durations={COPY: [100], GEMM: [200]})
    page = view([database, make_folder(tmp_path / "w")], "#gpu-comparison")
    assert [(row[0], row[3], row[4]) for row in rows(page, "Metrics compared")] == [("L2 Hit", "60", "75")]
    choose(choose(choose(page, "Workload B", "app/MI200"), "Kernel A", "2. copy"), "Kernel B", "1. gemm<float, 128>")
    assert {row[6] for row in rows(page, "Metrics compared")} == {"+100.0%"}


def text_of(page):
    return " ".join(page.locator("#view").inner_text().split())


def test_every_kernel_has_its_bound_with_the_evidence_or_the_gap(tmp_path, view):
    partial = make_kernel(tmp_path / "b", {"TCC_REQ_sum": None})
    page = view([make_kernel(tmp_path / "a", reading(1800)), partial, make_folder(tmp_path / "c")])
    statement = "HBM bandwidth at 90% of the measured peak (1,800 of 2,000 GB/s)"
    assert statement in text_of(page) and "Vector ALU 2.0% of the kernel's cycles" in text_of(page)
    assert exported(page, "Top kernels")[0]["Bound"] == "Memory-bound"
    assert statement in text_of(click(page, "link", "Kernel details"))
    both = text_of(show(page, "#gpu-comparison?a=0&b=1&ak=0"))
    assert f"A Memory-bound {statement}" in both and "B Cannot be told" in both and "lacks TCC_REQ_sum" in both
    show(page, "#gpu-kernels?w=2").get_by_role("row", name="copy").click()
    expect(page.get_by_role("heading", name="What bounds copy")).to_be_visible()
    assert "Not known: L2 bandwidth: the recording lacks TCC_REQ_sum." in text_of(page)


def test_the_roofline_of_a_data_type_has_that_types_work(tmp_path, view):
    work = {"SQ_INSTS_VALU_MFMA_MOPS_BF16": 50 * BUSY, "SQ_INSTS_VALU_INT32": BUSY, "SQ_INSTS_VALU_INT64": 3 * BUSY}
    copy = make_kernel(tmp_path / "copy", {**reading(128), "SQ_INSTS_VALU_INT32": BUSY})
    no_bytes = make_kernel(tmp_path / "old", {**work, "TCC_EA0_RDREQ_128B_sum": None})
    paths = [make_kernel(tmp_path / "gemm", {**work, **reading(128)}), copy, no_bytes, make_database(tmp_path / "a.db")]
    page = view(paths, "#gpu-kernels")
    expect(page.get_by_label("Data type")).to_have_value("BF16")
    assert ["HBM", "200", "25,600"] in rows(page, "Roofline points")
    assert ["HBM", "0.5", "64"] in rows(choose(page, "Data type", "INT32"), "Roofline points")
    assert "Performance (GOP/s)" in page.locator(".plot").text_content()
    expect(choose(page, "Data type", "FP32").locator(".gpu-dot")).to_have_count(0)
    assert "This kernel did no FP32 work" in text_of(page)
    expect(show(page, "#gpu-kernels?w=1").get_by_label("Data type")).to_have_value("INT32")
    assert "for HBM: the recording lacks TCC_EA0_RDREQ_128B_sum" in text_of(show(page, "#gpu-kernels?w=2"))
    assert "does not split by type" in text_of(show(page, "#gpu-kernels?w=3"))


def test_the_summary_opens_with_the_answer_and_shows_an_assumed_clock(tmp_path, view):
    system = {"gpu_model": "MI300X_A1", "max_mclk": ""}
    page = view([make_kernel(tmp_path / "in", reading(3000), system, ceilings=None)])
    text = text_of(show(page, "#gpu-summary"))
    assert "Peaks assume max_mclk = 1300 MHz, as is usual for MI300X_A1." in text
    assert "This kernel takes the most time: 1 ms, or 100.0% of all kernel time." in text
    assert "Memory-bound Moving data limits its speed" in text
    assert "at an assumed clock" in text


def test_a_missing_peak_or_roofline_has_its_reason(tmp_path, view):
    disabled = "INFO [roofline] Roofline temporarily disabled in MI300\n"
    cases = [
        ({"max_sclk": 0, "max_mclk": ""}, {}, "the system information gives max_sclk as 0 and has no max_mclk"),
        ({}, {"log.txt": disabled}, 'log says: "Roofline temporarily disabled in MI300"'),
        ({}, {"log.txt": "[roofline] Skipping roofline\n"}, "was profiled with --no-roof"),
        ({}, {"profiling_config.yaml": "no_roof: true"}, "was profiled with --no-roof"),
        ({}, {"roofline.csv": "device,HBMBw\n0,1\n"}, "gave no peak of operations"),
        ({}, {"roofline.csv": "device,HBMBw\n0,fast\n"}, "Roofline No roofline."),
        ({"gpu_arch": "gfx908"}, {}, "no roofline benchmark for gfx908"),
        ({}, {}, "does not say why"),
    ]
    for place, (system, files, _) in enumerate(cases):
        folder = make_kernel(tmp_path / "in" / str(place), system=system, ceilings=None)
        for name, text in files.items():
            (folder / name).write_text(text)
    page = view([tmp_path / "in"])
    for place, (_, _, reason) in enumerate(cases):
        text = text_of(show(page, f"#gpu-summary?w={place}"))
        assert reason in text
        assert ("Profile without it" in text) == ("--no-roof" in reason)
    assert cases[0][2] in text_of(show(page, "#gpu-table?w=0"))


def test_side_b_follows_side_a_or_the_page_warns(tmp_path, view):
    old = make_folder(tmp_path / "old", durations={"big": [900], "both": [50], "gone": [5]})
    page = view([old, make_folder(tmp_path / "new", durations={"both": [70], "big": [9], "fresh": [800]})])
    show(page, "#gpu-comparison")

    def after(menu, option):
        choose(page, menu, option)
        chosen = [page.get_by_label(f"Kernel {side}").locator("option:checked").inner_text() for side in "AB"]
        return *chosen, " ".join(page.locator(".notice.warning").all_inner_texts())

    whole = "Whole workload"
    assert after("Kernel A", "1. big") == ("1. big", "3. big", "")
    assert after("Kernel A", "3. gone")[2] == "Workload B has no kernel of A's name. A is gone, and B is fresh."
    assert after("Kernel A", whole) == (whole, whole, "")
    assert after("Kernel B", "3. big") == ("1. big", "3. big", "")
    assert after("Kernel B", "2. both")[2] == "These are different kernels. A is big, and B is both."
    assert after("Kernel B", whole)[2].startswith("A is one kernel and B is a whole workload")
    assert after("Workload A", f"{tmp_path.name}/new")[0] == "3. big"


def test_metrics_of_one_name_get_headings_that_differ(tmp_path, view):
    places = [("L1", "Speed"), ("L2", "Speed"), ("L2", "Accesses"), ("L2", "Accesses")]
    metrics = [(f"{n}.1.0", *place, "Hit Rate", "Pct", {"Avg": 1.0}) for n, place in enumerate(places)]
    metrics += [(f"9.{n}.0", table, "Speed", "Busy", "", {"Avg": 1.0}) for n, table in enumerate(("L1", "L2"))]
    page = view([make_database(tmp_path / "a.db", metrics=metrics)], "#gpu-kernels?m=0,1,2,3,4,5")
    titles = list(exported(page, "Kernels")[0])[-6:]
    assert [title.startswith("Hit Rate, ") for title in titles[:4]] == [True] * 4
    assert titles[4:] == ["Busy, L1 (Avg)", "Busy, L2 (Avg)"]
    assert len({tuple(row[:2]) for row in rows(show(page, "#gpu-comparison"), "Metrics compared")}) == 6


def test_two_kinds_of_gpu_compare_by_their_renamed_counters_and_without_channels(tmp_path, view):
    def folder(name, layout, prefix, channels):
        counters = {f"{prefix}_ATOMIC_sum": channels, **{f"{prefix}_ATOMIC[{n}]": 1 for n in range(channels)}}
        return make_folder(tmp_path / name, layout, counters=counters, durations={"k": [5]})

    paths = [folder("a", "wide", "TCC_EA", 2), folder("b", "long", "TCC_EA0", 4), folder("c", "wide", "TCC_EA", 2)]
    page = view(paths, "#gpu-comparison?show=all")
    counters = [(row[0], row[6]) for row in rows(page, "Metrics compared") if "TCC" in row[0]]
    assert counters == [("TCC_EA_ATOMIC_sum / TCC_EA0_ATOMIC_sum", "+100.0%")]
    assert "A's come from the mean over the counter passes. B's come from the median" in text_of(page)
    assert "TCC_EA0_ATOMIC[3]" in text_of(choose(page, "Statistics", "All"))
    assert "different ways" not in text_of(show(page, "#gpu-comparison?b=2"))


# What reaches past the screen, or past a box that clips or scrolls it. A menu shows its whole text once it is open.
CUT_OFF = """async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    const isCut = (one) =>
        one.getBoundingClientRect().right > innerWidth + 1 ||
        (!one.matches("select, input") && one.clientWidth > 0 && one.scrollWidth > one.clientWidth + 1);
    const all = [...document.querySelectorAll("nav, #view *:not(svg *)")];
    return all.filter(isCut).map((one) => one.outerHTML.slice(0, 150));
}"""


def test_nothing_is_cut_off_at_any_width(tmp_path, view):
    name = "void ns::" + "a_long_name_" * 8 + "<float, 128>(int)"
    work = {**reading(900), "SQ_INSTS_VALU_MFMA_MOPS_BF16": 50 * BUSY, "TCC_EA0_RDREQ_DRAM_CREDIT_STALL_sum": 10**14}
    paths = [make_kernel(tmp_path / ("folder" * 8), work, name=name), make_database(tmp_path / "a.db")]
    page = view([*paths, DATABASE] if DATABASE.exists() else paths)
    addresses = ["summary?w=0", "kernels?w=0", "table?w=0&q=tcc", "workload?w=0", "comparison", "comparison?ak=0"]
    addresses += [f"{one}?w={1 + DATABASE.exists()}" for one in ("summary", "kernels", "table")]
    for address in addresses:
        show(page, f"#gpu-{address}")
        for width in (320, 390, 520, 680, 899, 900, 960, 1100, 1366, 1920):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(CUT_OFF) == [], (address, width)
            assert not overflows(page), (address, width)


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
        assert [shown(cell) for cell in (*row[2:4], *row[5:])] == pytest.approx(kernel[1:], rel=1e-3)
    expected = [whole[f"2.1.{place}", name] for place in range(34) for name in ("Avg", "Peak")]
    assert [shown(cell) for row in rows(page, "Speed-of-Light") for cell in row[1:3]] == pytest.approx(
        expected, rel=1e-3, nan_ok=True
    )
    hbm = next(row for row in rows(show(page, "#gpu-kernels?k=0"), "Roofline points") if row[0] == "HBM")
    assert [shown(cell) for cell in hbm[1:]] == pytest.approx(point, rel=1e-3)
    page.get_by_label("Add a metric as a column").fill("L2 Cache Hit Rate")
    page.locator(".gpu-offers button").first.click()
    listed = rows(settled(page), "Kernels")
    tagged = next(row[0] for row in listed if "#" in row[0])
    for query, wanted in {
        "L2 Cache Hit Rate>50": [row[0] for row in listed if shown(row[-1]) > 50],
        "total > 100us": [row[0] for row in listed if shown(row[3]) > 1e5],
        tagged.split()[-1]: [tagged],
    }.items():
        page.get_by_label("Filter").first.fill(query)
        assert [row[0] for row in rows(page, "Kernels")] == wanted and len(wanted) < len(listed), query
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
    lines = exported(page, "Metrics compared")
    compared = {(name, row["Statistic"]): row for row in lines for name in row["Metric"].split(" / ")}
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
