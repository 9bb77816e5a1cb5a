"""Every view of the trace page, used in a browser."""

import csv
import json
import re
from urllib.parse import urlencode

import pytest

from plots.html import trace_page
from tests.support import trace_files as made
from tests.support.browser import PHONE, chromium, downloaded, overflows, rows, settled, show, visit  # noqa: F401
from tests.support.program import SHARED, needs_shared
from tests.support.trace_files import MS, ORIGIN, PID, Event, small_run

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)
pytestmark = pytest.mark.xdist_group("trace_page")

GEMM = "gemm<float, 4>(a, b)"
GEMM_LABEL = "gemm<float, 4>"
HOSTILE = '=1+1 "</script><img src=x onerror=alert(1)>'
# The middle of some lanes of small_run's timeline, from the canvas's top.
LANE_Y = {"calls": 71, "queue 1": 176}
LABELS_PX = 190


def page_of(folder, *paths):
    trace_page.write(made.load(*paths), folder)
    return folder / "traces.html"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    before = made.write_rocpd(folder / "before.db", small_run(extra=made.samples()))
    extra = [
        Event("kernel", HOSTILE, 91 * MS, 93 * MS, 1, 9, HOSTILE),
        Event("kernel", f"other_{GEMM}", 94 * MS, 95 * MS),
    ]
    return page_of(folder, before, made.write_rocpd(folder / "after.db", small_run(35, extra)))


@pytest.fixture
def open_at(visit, pair):  # noqa: F811
    return lambda address, path=pair, **settings: visit(path, address, **settings)


@pytest.fixture
def page(open_at):
    return open_at("#timeline")


def canvas(page):
    return page.get_by_role("application", name="Timeline")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, section):
    page.locator(f".tabs [data-section={section}]").click()
    return settled(page)


def view_ms(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return [int(ns) / MS for ns in canvas(page).get_attribute("data-view").split()]


def point(page, ms, y):
    """Where a time is in the window."""
    box, (first, last) = canvas(page).bounding_box(), view_ms(page)
    return box["x"] + LABELS_PX + (ms - first) / (last - first) * (box["width"] - LABELS_PX), box["y"] + y


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def opacity(element, x, y):
    """Of what is painted at a point of the window."""
    script = """(canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        return canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data[3];
    }"""
    return element.evaluate(script, [x, y])


def painted(page, ms, y):
    return opacity(canvas(page), *point(page, ms, y))


def names(page, label="Events"):
    return page.get_by_role("table", name=label, exact=True).locator("tbody td:first-child")


def fact(page, name):
    return page.locator(f"dt:text-is('{name}') + dd")


def test_events_are_painted_where_they_happened(page):
    assert [painted(page, ms, LANE_Y["queue 1"]) for ms in (29, 31, 49, 51, 71, 69)] == [0, 255, 255, 0, 255, 0]
    assert all(0 < painted(page, ms, LANE_Y["queue 1"]) < 60 for ms in (11, 91)), "shaded outside the GPU's work"
    # The counter's area reaches this high only at 500 W.
    assert [painted(page, ms, 245) > 0 for ms in (11, 63)] == [False, True]
    page.mouse.move(*point(page, 63, 260))
    expect(page.get_by_role("tooltip")).to_contain_text("500 W")


def record_writing(page):
    """From now on, `written` in the page lists the texts on its canvases."""
    page.evaluate("""() => {
        const { fillText } = CanvasRenderingContext2D.prototype;
        window.written = [];
        CanvasRenderingContext2D.prototype.fillText = function (...given) {
            written.push(given[0]);
            fillText.apply(this, given);
        };
    }""")


@pytest.mark.parametrize("width", [320, 390, 810])
def test_a_narrow_ruler_has_a_few_labels_at_every_zoom(open_at, width):
    page = open_at("#timeline", viewport={"width": width, "height": 800})
    record_writing(page)
    # Just under 2 and 5 times a power of ten, one round step is longer than the view.
    for length in (19, 49, 4_999, 19_999, 49_999, 100_000):
        page.evaluate("written.length = 0")
        show(page, f"#timeline?view={60 * MS + 1}_{60 * MS + 1 + length}")
        labels = {text for text in page.evaluate("written") if re.fullmatch(r"60\.\d+ ms", text)}
        assert 1 <= len(labels) <= 3, length


def test_the_busy_share_beside_a_track_follows_the_view(page):
    record_writing(page)
    button(page, "Zoom in").click()
    assert view_ms(page) == [25, 75]
    # The stream, whose kernels overlap, then the two queues and the copies.
    shares = [text for text in page.evaluate("written") if text.endswith("busy")][-4:]
    assert shares == ["60.0% busy", "50.0% busy", "20.0% busy", "0.0% busy"]


def test_every_view_gives_one_busy_share_whatever_surrounds_the_work(open_at, tmp_path):
    events = [
        Event("sample", "power", 0, 900 * MS, link=100),
        Event("kernel", "gemm", 100 * MS, 130 * MS, 1, 1),
        Event("kernel", "gemm", 190 * MS, 200 * MS, 1, 2),
        Event("copy", "Barrier", 140 * MS, 180 * MS, 1, 3),
        Event("call", "rpdflush", 200 * MS, 400 * MS, PID, 4),
    ]
    lines = trace_page.write(made.load(made.write_rpd(tmp_path / "run", events)), tmp_path)
    assert "busy for 40 ms (40.0%)" in lines[1]
    page = open_at("#summary", tmp_path / "traces.html")
    assert rows(page, "GPU busy and idle time")[0][1:] == ["40 ms", "60 ms", "40.0%"]
    record_writing(page)
    show(page, "#timeline")
    assert {text for text in page.evaluate("written") if text.endswith("busy")} == {"40.0% busy"}


def test_the_terminal_and_the_page_give_one_length_when_samples_outlast_the_events(open_at, tmp_path):
    events = [Event("sample", "power", 0, 900 * MS, link=100), Event("kernel", "gemm", 100 * MS, 130 * MS, 1, 1)]
    lines = trace_page.write(made.load(made.write_rpd(tmp_path / "run", events)), tmp_path)
    assert "900 ms): 1 kernel dispatch, 1 counter sample" in lines[0]
    page = open_at("#timeline", tmp_path / "traces.html")
    assert view_ms(page) == [0, 900]
    assert re.search(r"Length\s+900 ms", show(page, "#summary").locator("main").inner_text())


def test_the_first_screen_of_a_phone_has_the_finding_and_the_timeline(open_at):
    page = open_at("#timeline", viewport=PHONE)
    expect(page.get_by_text(re.compile("was busy for 67.9% of the 78 ms .* went to gemm"))).to_be_in_viewport()
    assert canvas(page).bounding_box()["y"] < page.locator(".topology").bounding_box()["y"]
    expect(show(page, "#comparison").get_by_text("The time of all kernels went from")).to_be_in_viewport()


@pytest.mark.parametrize("column", ["name", "category"])
def test_a_search_says_when_no_event_has_the_value(page, column):
    page.get_by_label("Search events").fill(f"{column}:absent")
    expect(page.locator(".filter").first).to_contain_text(f"There is no such {column}")


def test_one_click_frames_the_gpu_work(page):
    button(page, "GPU work").click()
    assert view_ms(page) == [12, 90]


def test_zoom_and_pan_by_mouse_and_keyboard(page):
    page.mouse.move(*point(page, 30, 100))
    page.mouse.wheel(0, -400)
    expect(canvas(page)).not_to_have_attribute("data-view", f"0 {100 * MS}")
    first, last = view_ms(page)
    assert last - first < 50
    assert (30 - first) / (last - first) == pytest.approx(0.3, abs=0.01)
    drag(page, point(page, 35, 100), point(page, 30, 100))
    assert view_ms(page)[0] == pytest.approx(first + 5, abs=0.2)
    canvas(page).press("a")
    assert view_ms(page)[0] < first + 4
    canvas(page).press("0")
    canvas(page).press("s")
    assert view_ms(page) == [0, 100]


def test_a_call_shows_its_arguments_and_leads_to_its_kernel(page):
    page.mouse.click(*point(page, 26, LANE_Y["calls"]))
    expect(fact(page, "address")).to_have_text("0xbeef")
    names(page, "Linked events").click()
    expect(page.locator(".event-name")).to_have_text(GEMM)
    expect(fact(page, "grid")).to_have_text("1024 × 1 × 1")
    expect(names(page, "Linked events")).to_have_text(["hipLaunchKernel"])
    button(page, "Zoom to both").click()
    assert view_ms(page) == [18.75, 56.25]


@pytest.mark.parametrize("write", made.WRITERS.values(), ids=made.WRITERS)
def test_a_launch_shows_its_grid_wherever_the_format_records_it(open_at, tmp_path, write):
    page = open_at("#timeline?event=5", page_of(tmp_path, write(tmp_path / "run", small_run())))
    expect(page.locator(".event-name")).to_have_text("hipLaunchKernel")
    expect(fact(page, "grid")).to_have_text("1024 × 1 × 1")


def test_timestamps_are_exact(open_at):
    page = open_at("#timeline?event=5")
    expect(fact(page, "Timestamps")).to_have_text(f"{ORIGIN + 35 * MS + 1} to {ORIGIN + 38 * MS} ns")


def test_search_dims_or_hides_the_rest_and_steps_through_matches(page):
    search, count = page.get_by_label("Search events"), page.get_by_label("Matches", exact=True)
    for query, found in (
        ("LAUNCH", "3 matches"),
        ("hip -launch", "1 match"),
        (">15ms", "3 matches"),
        ("arg:beef", "1 match"),
        ("kind=kernel duration >= 20 ms", "2 matches"),
    ):
        search.fill(query)
        expect(count).to_have_text(found)
    search.fill(">15")
    expect(page.locator(".filter").first).to_contain_text("needs a unit")
    search.fill("launch")
    expect(count).to_have_text("3 matches")
    assert 0 < painted(page, 49, LANE_Y["queue 1"]) < 60
    page.get_by_label("Only matches").check()
    assert painted(page, 49, LANE_Y["queue 1"]) == 0
    for key, place in (("Enter", 1), ("Enter", 2), ("Shift+Enter", 1), ("Shift+Enter", 3)):
        search.press(key)
        expect(count).to_have_text(f"{place} of 3 matches")
    expect(fact(page, "Start")).to_have_text("60.000000 ms")


def test_a_range_limits_the_tables_and_the_summary(page):
    drag(page, point(page, 65, 10), point(page, 95, 10))
    expect(names(page)).to_have_text(["step", GEMM_LABEL])
    button(tab(page, "summary"), "Table").click()
    assert "range=" in settled(page).url
    assert [row[:3] for row in rows(page, "Top kernels")] == [[GEMM_LABEL, "1", "20 ms"]]
    assert float(rows(page, "GPU busy and idle time")[0][3].rstrip("%")) == pytest.approx(80, abs=1)
    tab(page, "timeline")
    button(page, "Clear the range").click()
    expect(names(page)).to_have_count(9)


def test_bookmarks_and_the_view_survive_a_change_of_tab_and_a_reload(page):
    button(page, "Zoom in").click()
    button(page, "Bookmark").click()
    page.get_by_label(f"Show Process {PID}, Threads").uncheck()
    button(page, "Zoom in").click()
    tab(tab(page, "summary"), "timeline")
    page.reload()
    assert view_ms(settled(page)) == [37.5, 62.5]
    expect(button(page, "Show 2 hidden tracks")).to_be_visible()
    canvas(page).press("1")
    assert view_ms(page) == [25, 75]
    button(page, "Remove bookmark 1").click()
    expect(page.locator(".chip")).to_have_count(0)


def test_the_topology_hides_shows_and_jumps(page):
    page.get_by_label("Show Software", exact=True).uncheck()
    expect(names(page)).to_have_count(4)
    assert painted(page, 49, 54) == 255, "the first queue has moved to the top"
    page.get_by_label("Show GPU 0, Queue 1").uncheck()
    expect(names(page)).to_have_text([made.TO_DEVICE, "réduire"])
    assert page.get_by_label("Show Hardware", exact=True).evaluate("box => box.indeterminate")
    button(page, "Go to GPU 0, Queue 1").click()
    expect(names(page)).to_have_count(4)


def hide_the_first_queue(page):
    for track in ("GPU 0, Queue 1", f"Process {PID}, Stream 1"):
        page.get_by_label(f"Show {track}", exact=True).uncheck()


def show_only_launches(page):
    page.get_by_label("Search events").fill("launch")
    page.get_by_label("Only matches").check()


@pytest.mark.parametrize("hide", [hide_the_first_queue, show_only_launches])
def test_a_dispatch_chosen_in_the_summary_is_shown_whatever_hid_it(page, hide):
    hide(page)
    button(tab(page, "summary"), "Table").click()
    names(page, "Top kernels").first.click()
    names(page, "Dispatches").last.click()
    expect(fact(page, "Start")).to_have_text("70.000000 ms")
    expect(page.get_by_label("Show GPU 0, Queue 1")).to_be_checked()
    expect(page.get_by_label("Only matches")).not_to_be_checked()


def test_search_counts_the_matches_on_hidden_tracks_and_can_show_them(page):
    hide_the_first_queue(page)
    page.get_by_label("Search events").fill("gemm")
    count = page.get_by_label("Matches", exact=True)
    expect(count).to_have_text("0 matches, and 2 on hidden tracks")
    button(page, "Show their tracks").click()
    expect(count).to_have_text("2 matches")
    expect(button(page, "Show their tracks")).to_be_hidden()


def test_a_jump_scrolls_to_a_track_far_down(open_at, tmp_path):
    threads = [Event("call", "work", 0, MS, tid, tid) for tid in range(1, 61)]
    page = open_at("", page_of(tmp_path, made.write_rpd(tmp_path / "run", threads)))
    button(page, f"Expand Process {PID}, Threads").click()
    button(page, f"Go to Process {PID}, Thread 50").click()
    scrolled = page.locator(".timeline").evaluate("box => box.scrollTop")
    canvas(page).click(position={"x": 400, "y": 24 + 19 + 49 * 23 + 10 - scrolled})
    expect(fact(page, "Track")).to_have_text(f"Process {PID}, Thread 50")


def test_the_minimap_shows_density_and_level_and_navigates(page):
    minimap = page.get_by_role("img", name="Minimap")
    box = minimap.bounding_box()

    def at(ms, track):
        return box["x"] + box["width"] * ms / 100, box["y"] + 18 + (box["height"] - 18) * (track + 0.5) / 7

    assert [opacity(minimap, *at(ms, 3)) > 0 for ms in (20, 40, 60, 80)] == [False, True, False, True]
    assert opacity(minimap, *at(10, 6)) < opacity(minimap, *at(35, 6)) < opacity(minimap, *at(60, 6))
    drag(page, at(20, 0), at(40, 0))
    assert view_ms(page) == pytest.approx([20, 40], abs=0.3)
    page.mouse.click(*at(80, 0))
    assert view_ms(page) == pytest.approx([70, 90], abs=0.3)
    drag(page, at(80, 0), at(60, 0))
    assert view_ms(page) == pytest.approx([50, 70], abs=0.5)


def exported(page):
    return list(csv.DictReader(downloaded(page, button(page, "Export CSV")).splitlines()))


def test_tables_filter_group_and_export(page):
    page.get_by_label("Filter").fill("launch")
    expect(names(page)).to_have_count(3)
    first, second, _ = exported(page)
    assert json.loads(first["arguments"])["address"] == "0xbeef"
    assert second["start_timestamp"] == str(ORIGIN + 35 * MS + 1)
    page.get_by_label("Filter").fill("")
    page.get_by_label("Kind").select_option(label="kernel")
    page.get_by_label("Group by").select_option("name")
    expect(names(page, "Groups")).to_have_text([GEMM_LABEL, "réduire"])
    assert rows(page, "Groups")[0] == [GEMM_LABEL, "2", "40 ms", "80.0%", "20 ms", "20 ms", "20 ms"]
    assert exported(page)[1]["Total (ns)"] == str(10 * MS)
    page.get_by_label("Filter").fill(">.5 ms")
    for _ in ("descending", "ascending"):
        page.get_by_role("button", name=re.compile(r"^Count\b")).click()
    page.reload()
    expect(names(settled(page), "Groups")).to_have_text(["réduire", GEMM_LABEL])
    expect(page.get_by_label("Filter")).to_have_value(">.5 ms")
    button(page, "Counter samples").click()
    expect(names(page, "Samples")).to_have_count(4)
    assert [row[2] for row in rows(page, "Samples")] == ["100", "300", "500", "200"]


def test_the_summary_as_bars_pie_and_table(open_at):
    page = open_at("#summary")
    expect(page.locator(".bars .numeric")).to_have_text(["40 ms (80.0%)", "10 ms (20.0%)"])
    assert rows(page, "GPU busy and idle time")[0][1:] == ["53 ms", "25 ms", "67.9%"]
    button(page, "Pie").click()
    expect(page.locator(".pie circle")).to_have_count(2)
    button(page, "Table").click()
    names(page, "Top kernels").first.click()
    expect(names(page, "Dispatches")).to_have_count(2)
    names(page, "Dispatches").last.click()
    expect(fact(page, "Start")).to_have_text("70.000000 ms")


def test_the_comparison_leads_to_the_timeline(open_at):
    page = tab(open_at(f"#timeline-2?range=1_{99 * MS}&flip=0_0"), "comparison")
    changes = rows(page, "Changes")
    assert changes[0] == [GEMM_LABEL, "kernel", "2", "2", "0", "40 ms", "55 ms", "+15 ms", "+37.5%"]
    assert changes[1][-1] == "new"
    expect(names(page, "Changes").nth(1).locator("span")).to_have_attribute("title", HOSTILE)
    page.get_by_role("link", name="55 ms").click()
    expect(page.get_by_label("Matches", exact=True)).to_have_text("2 matches")
    expect(page.locator(".chips button")).to_contain_text(["Range", "Show 1 hidden track"])
    page.go_back()
    show(settled(page), "#comparison?changes.q=change>0")
    expect(page.locator(".filter")).to_contain_text('"Count Change" or "Time Change"')
    page.get_by_label("Filter").fill("time change > 10 ms")
    expect(names(page, "Changes")).to_have_text([GEMM_LABEL])
    page.get_by_label("Filter").fill("")
    button(page, "API calls").click()
    expect(names(page, "Changes")).to_have_text(["hipMemcpy", "hipLaunchKernel"])


def test_names_that_differ_only_at_their_end_have_labels_that_differ(open_at, tmp_path):
    start = "void library::kernel<" + "library::Tile<128, 64>, " * 9
    events = [
        Event(kind, f"{start}{end}>(int)", 0, end * MS, link=link)
        for link, (kind, end) in enumerate([("kernel", 1), ("kernel", 2), ("marker", 3), ("marker", 4)], 1)
    ]
    paths = made.write_rpd(tmp_path / "a", events), made.write_rpd(tmp_path / "b", events[1:])
    lines = trace_page.write(made.load(*paths), tmp_path)
    page = open_at("#summary", tmp_path / "traces.html")
    kernels = page.locator(".bars a").all_inner_texts()
    assert len(set(kernels)) == 2
    assert [line.rpartition("  ")[2] for line in lines[3:5]] == kernels
    assert show(page, "#summary?as=Pie").locator(".legend .clipped").all_inner_texts() == kernels
    assert names(show(page, "#summary-2?as=Table"), "Top kernels").all_inner_texts() == kernels[:1]
    everything = set(names(show(page, "#timeline")).all_inner_texts())
    assert len(everything) == 4 and max(map(len, everything)) <= 80
    tag = kernels[1].split()[-1]
    page.get_by_label("Search events").fill(tag)
    expect(page.get_by_label("Matches", exact=True)).to_have_text("1 match")
    assert set(names(show(page, "#comparison"), "Changes").all_inner_texts()) == everything
    show(page, "#comparison?" + urlencode({"changes.q": tag}))
    assert [row["Name"] for row in exported(page)] == [events[0].name]


def test_names_and_arguments_stay_text(open_at):
    page = open_at("")
    page.get_by_role("link", name="2 ms", exact=True).click()
    button(page, "Next match").click()
    expect(page.locator(".event-name")).to_have_text(HOSTILE)
    expect(fact(page, "address")).to_have_text(HOSTILE)
    assert not page.locator("img").count()
    button(page, "Events").click()
    expect(names(page)).to_have_count(11)
    assert f"'{HOSTILE}" in [row["name"] for row in exported(page)]


def test_a_mistyped_address_and_a_phone_still_get_every_view(open_at):
    page = open_at("#timeline?view=9_x&event=99&range=5_1&flip=-9_1e99&marks=*&tab=nope", viewport=PHONE, theme="dark")
    assert view_ms(page) == [0, 100]
    for address in ("#timeline-2", "#summary?gpu=x&kernel=-1&as=constructor", "#comparison?kind=x&trace=7"):
        assert not overflows(show(page, address))


def test_one_event_among_thousands_in_a_pixel_can_be_found(open_at, tmp_path):
    events = [*made.large_run(20_000), Event("call", "needle", 77 * MS, 77 * MS + 3, PID, 99_999, "0xabc")]
    page = open_at("#timeline?q=needle", page_of(tmp_path, made.write_rpd(tmp_path / "run", events)))
    button(page, "Next match").click()
    expect(fact(page, "address")).to_have_text("0xabc")
    expect(fact(page, "Timestamps")).to_have_text(f"{ORIGIN + 77 * MS} to {ORIGIN + 77 * MS + 3} ns")
    first, last = view_ms(page)
    assert last - first < 0.001


@needs_shared
def test_the_page_of_a_real_trace_agrees_with_the_analysis(open_at, tmp_path):
    views = made.load(SHARED / "data/rpd/mytrace.rpd.gz")
    trace_page.write(views, tmp_path)
    page = open_at("#summary?as=Table", tmp_path / "traces.html")
    tables = [list(csv.reader(downloaded(page, one).splitlines()))[1:] for one in button(page, "Export CSV").all()]
    (summary,) = views.summaries
    top = [[name, str(total.count), str(total.time_ns)] for name, total in summary.kernels.items()][:10]
    assert [row[:3] for row in tables[0]] == top
    assert [int(row[1]) for row in tables[1]] == list(summary.busy_ns.values())


@pytest.mark.parametrize(
    "events", [made.samples(), [Event("marker", "only", 5, 5, PID, 1)]], ids=["counter", "instant"]
)
def test_a_trace_without_any_duration_or_gpu_work_is_drawn(open_at, tmp_path, events):
    page = open_at("", page_of(tmp_path, made.write_rpd(tmp_path / "run", events)))
    first, last = view_ms(page)
    assert first < last
    expect(show(page, "#summary").get_by_text("No kernel was recorded here.")).to_be_visible()
