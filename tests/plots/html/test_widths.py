"""The pages at every width from a small phone to a large screen."""

import pytest

from plots.html import report_page, trace_page
from tests.support import sample_reports
from tests.support import trace_files as made
from tests.support.browser import chromium, overflows, show, visit  # noqa: F401
from tests.support.trace_files import MS, PID, Event, small_run

pytestmark = pytest.mark.xdist_group("widths")

# Both sides of each width at which a layout changes, and common screens between them.
WIDTHS = (320, 360, 390, 480, 560, 561, 640, 720, 759, 760, 800, 801, 810, 900, 1000, 1250, 1366, 1920)
_LAID_OUT = "async () => { for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame); }"
# A node of the topology may cut its side note, and a menu its choice: each has the whole text a click away.
_CUT_OFF = """() => [...document.querySelectorAll("body *")]
    .filter((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1)
    .filter((one) => getComputedStyle(one).overflowX !== "visible" && !one.matches(".node span, select"))
    .map((one) => `${one.className}: ${one.textContent.slice(0, 40)}`)"""


def at_each_width(page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate(_LAID_OUT)
        yield width


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    long = [
        Event("kernel", "Cijk_" + "Alik_Bljk_" * 90, 91 * MS, 99 * MS, 1, 8, "0x" + "f" * 200),
        Event("marker", "unbroken" * 40, 0, 49 * MS, PID, 9),
        *made.samples(),
    ]
    paths = [
        made.write_rocpd(folder / f"a_long_name_that_tells_when_and_where_it_ran_{ms}.db", small_run(ms, long))
        for ms in (20, 35)
    ]
    trace_page.write(made.load(*paths), folder)
    return folder / "traces.html"


@pytest.mark.parametrize(
    "address",
    [
        "#comparison",
        f"#timeline?q=gemm&range={MS}_{99 * MS}&marks=1_{MS}&flip=0_0",
        "#timeline-2?event=10",
        "#timeline?tab=samples",
        "#summary?kernel=5",
        "#summary?as=Pie",
        "#summary?as=Table",
    ],
)
def test_traces_fit_every_width(visit, traces, address):  # noqa: F811
    page = visit(traces, address)
    for width in at_each_width(page):
        assert not overflows(page), width
        assert page.evaluate(_CUT_OFF) == [], width


def test_a_table_is_stacked_only_while_its_columns_do_not_fit(visit, traces):  # noqa: F811
    page = visit(traces, "#comparison")
    stacked = [page.locator(".stacked").count() for _ in at_each_width(page)]
    assert (stacked[0], stacked[-1]) == (2, 0)
    assert stacked == sorted(stacked, reverse=True)


def test_no_view_of_a_report_scrolls_sideways(visit, tmp_path):  # noqa: F811
    report_page.write(sample_reports.troubled(), tmp_path)
    page = visit(tmp_path / "report.html")
    tabs, tests = (
        page.locator(links).evaluate_all("all => all.map(a => a.hash)") for links in (".tabs a", ".subject a")
    )
    for address in (*tabs, *tests[:3]):
        show(page, address).evaluate("document.querySelectorAll('details').forEach(one => { one.open = true; })")
        assert [width for width in at_each_width(page) if overflows(page)] == [], address
