"""The frame that all pages share, with sections made for the purpose."""

import csv
import io
import json
import random
import shutil

import pytest

from plots.html import bundle, page
from plots.html.page import Section
from tests.support.browser import IN_FIREFOX, chromium, downloaded, open_page, rows, settled, show, visit  # noqa: F401

pytestmark = pytest.mark.xdist_group("page")

# ruff: noqa: F811

MARKUP = '</script><!--<img src="x" onerror="alert(1)">&amp;\u2028é'
ECHO = """import { h } from "../frame/dom.js";
export function render(root, data, params) {
  root.append(h("pre", { id: "data" }, JSON.stringify(data)), h("pre", { id: "params" }, JSON.stringify(params)));
}
"""
TABLE = """import { table } from "../frame/table.js";
import { remember } from "../frame/route.js";
export function render(root, rows) {
  const columns = [{ key: "name", title: "Name" }, { key: "calls", title: "Calls", numeric: true }];
  root.append(table({ id: "t", label: "Rows", columns, rows, onSelect: (row) => remember({ chosen: row.name }) }));
}
"""
FILTER = """import { compile, listSubject } from "../frame/filter.js";
export function render(root, { rows, columns, queries }) {
  const valued = columns.map((column, place) => ({ ...column, value: (row) => row[place] }));
  const subject = listSubject(rows, (row) => [row[0]], valued);
  const answer = ({ test, problem }) => problem || rows.flatMap((row, place) => (test?.(row) ? place : [])).join("");
  root.append(JSON.stringify(queries.map((query) => answer(compile(query, subject)))));
}
"""
FILTERED = {
    "columns": [
        {"title": "Name"},
        {"title": "Total", "numeric": True, "unit": "ns", "main": True},
        {"title": "L2 Cache Hit Rate (Avg, Pct)", "numeric": True, "unit": "Pct"},
        {"title": "L2 Cache BW (Avg, GB/s)", "numeric": True, "unit": "GB/s"},
        {"title": "Change", "group": "Count", "numeric": True},
        {"title": "Change", "group": "Time", "numeric": True, "unit": "ns"},
        {"title": "Peak (MB)", "numeric": True, "unit": "MB"},
    ],
    "rows": [
        ["gemm<float, 4> #b71a9c", 1_100_000, 80, 2000, 0, 5, 2048],
        ["reduce<512, a<1> >", 1_000_000, 50, 900, 1200, -5, 1],
        ['ns::copy "x" = y', 9_000, None, 10, -1, 0, 0.5],
    ],
}
# The places of the rows that each query finds.
UNDERSTOOD = {
    "GEMM": "0",
    "#b71a9c": "0",
    "-gemm": "12",
    '"float, 4"': "0",
    '"""x"" ="': "2",
    "ns::copy": "2",
    "(": "",
    "gemm<float, 4>": "0",
    "reduce<512, a<1> >": "1",
    '="reduce<512, a<1> >"': "1",
    '="reduce"': "",
    "total>100us": "01",
    "total > 100 µs": "01",
    ">10μs": "01",
    ">1 ms": "0",
    ">=1ms": "01",
    ">.5ms": "01",
    "total=1.1ms": "0",
    "total != 1ms": "02",
    "total≥1e6ns": "01",
    "total>0": "012",
    "reduce >1us": "1",
    "L2 Cache Hit Rate>50": "0",
    "l2  cache hit rate >= 50%": "01",
    "-L2 Cache Hit Rate>50": "12",
    "L2 Cache Hit Rate<90": "01",
    "L2 Cache BW (Avg, GB/s) < 1,000 GB/s reduce": "1",
    "peak>1GiB": "0",
    "time change>0": "0",
    "count change>0": "1",
    "count change<-.5": "2",
    "peak<1": "2",
    "peak>=1 total<1.05ms": "1",
    "name:COPY": "2",
    "name=gemm": "",
    "gemm or copy": "02",
    "gemm OR reduce and total<1ms": "0",
    "total>1us and not gemm || peak>1GiB": "012",
    "gemm<float, 4> or reduce<512, a<1> >": "01",
    "gemm<float, total>1ms": "0",
    "gemm<float, -2>": "",
    "gemm and >1 ms": "0",
    '"or"': "",
    'ns::copy "x" = y': "2",
    'name!="gemm<float, 4> #b71a9c"': "12",
}
REFUSED = {
    "l2>1000": 'No column is called "l2". Use "L2 Cache Hit Rate (Avg, Pct)" or "L2 Cache BW (Avg, GB/s)".',
    "change>0": 'Which column is meant: "Count Change" or "Time Change"?',
    "total>100000": '"Total" is a time, so 100000 needs a unit',
    "totl > 5 ms": 'No column is called "totl"',
    "totl>": 'No column is called "totl"',
    "total>5%": '"Total" is a time, so "%" does not fit',
    "count change > 5 ms": "has no unit",
    "peak>5parsecs": 'is in MB, so "parsecs" does not fit',
    **dict.fromkeys(("total>", "total>much", "peak>1,5", "peak>1.2.3", "peak=>1", "peak:1"), "and a number"),
    **dict.fromkeys(("or gemm", "gemm and", "gemm or and copy", "not"), "A term is missing"),
    "(gemm or copy) total>0": "Brackets do not group",
    "category:blas": 'No column is called "category". Use "Name".',
    "name>5": "holds text",
    '"gemm': "A quote is not closed.",
}
STATEFUL = """import { h } from "../frame/dom.js";
import { orWarn, remember, rememberSoon } from "../frame/route.js";
import { table } from "../frame/table.js";
import { disclosure } from "../frame/widgets.js";
export function render(root, _, params) {
  orWarn(undefined, "thing", "a thing");
  const drag = () => { for (let at = 1; at <= 500; at++) rememberSoon({ at }); };
  const rows = Array.from({ length: 90 }, (_, n) => ({ n }));
  root.append(
    h("button", { onclick: () => remember({ common: "c", own: "o" }) }, "Choose"),
    h("button", { onclick: drag }, "Drag"),
    disclosure("more", {}, "More", "text"),
    table({ label: "Rows", columns: [{ key: "n", title: "N", numeric: true }], rows }),
    h("pre", { id: "params" }, JSON.stringify(params)),
    h("div", { style: { height: "2000px" } }),
  );
}
"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    """make(script, *data) writes a page with a section s0, s1... for each of the data."""
    assets = shutil.copytree(bundle.ASSETS / "frame", tmp_path / "assets" / "frame").parent
    monkeypatch.setattr(bundle, "ASSETS", assets)
    (assets / "own").mkdir()

    def make(script, *data, title="Title"):
        (assets / "own/view.js").write_text(script)
        sections = [Section(f"s{n}", f"{title} {n}", "own/view.js", one) for n, one in enumerate(data or [None])]
        page.write(tmp_path / "page.html", title, sections)
        return tmp_path / "page.html"

    return make


def echoed(view, name):
    return json.loads(view.locator(f"#{name}").text_content())


@pytest.mark.parametrize("copies", [1, 5000], ids=["plain", "compressed"])
def test_data_and_titles_arrive_as_they_are(make, visit, copies):
    path = make(ECHO, {"texts": [MARKUP] * copies, "absent": (float("nan"), float("inf"))}, title=MARKUP)
    view = visit(path)
    assert echoed(view, "data") == {"texts": [MARKUP] * copies, "absent": [None, None]}
    assert view.locator("h1").text_content() == MARKUP
    assert view.locator("img").count() == 0
    assert path.stat().st_size < 60_000


def test_data_that_sections_share_is_stored_once(make):
    shared = {"word": "needle"}
    assert make(ECHO, shared, shared).read_text().count("needle") == 1


def test_a_part_is_unpacked_only_when_it_is_asked_for(make, visit):
    path = make("export async function render(root, _, params, part) { root.append(await part(params.n)); }\n")
    page.write(path, "Title", [Section("s", "S", "own/view.js", parts=["zero", "one", "two"])])
    path.write_text(path.read_text().replace('"two"', "not JSON"))
    assert visit(path, "#s?n=1").locator("main").inner_text() == "one"


def test_the_address_names_the_section_and_its_parameters(make, visit):
    view = visit(make(ECHO, "first", "second"), "#s1?name=a%26b%3F+%23&broken=%E0")
    assert (echoed(view, "data"), echoed(view, "params")["name"]) == ("second", "a&b? #")
    view.get_by_role("link", name="Title 0").click()
    assert echoed(settled(view), "data") == "first"
    view.go_back()
    assert settled(view).locator(".tabs [aria-current]").inner_text() == "Title 1"


def test_an_unknown_section_shows_the_first_and_says_so(make, visit):
    view = visit(make(ECHO, "first", "second"), "#gone")
    assert echoed(view, "data") == "first"
    assert "names a view that this page lacks" in view.get_by_role("note").inner_text()


def test_the_policy_blocks_requests_and_injected_scripts(make, chromium):
    script = """export async function render(root) {
      root.textContent = await fetch("data:,reached").then((answer) => answer.text(), () => "blocked");
      root.append(Object.assign(document.createElement("script"), { textContent: "document.title = 'ran'" }));
    }"""
    problems = []
    view = open_page(chromium, make(script), problems=problems)
    assert (view.locator("main").inner_text(), view.title()) == ("blocked", "Title")
    assert IN_FIREFOX or any("Content Security Policy" in problem for problem in problems)


def test_a_broken_view_says_so_and_leaves_the_others_working(make, chromium):
    problems = []
    script = "export function render(root, data) { root.append(data.text); }\n"
    view = open_page(chromium, make(script, None, {"text": "fine"}), problems=problems)
    assert "could not be drawn" in view.get_by_role("alert").inner_text()
    assert show(view, "#s1").locator("main").inner_text() == "fine"
    assert len(problems) == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('import { a } from "./view.js";\n', "import each other"),
        ("export default 1;\n", "export default"),
        ('const end = "</script>";\n', "</script"),
    ],
)
def test_a_module_that_cannot_be_inlined_is_refused(make, script, message):
    with pytest.raises(ValueError, match=message):
        make(script)


@pytest.mark.skipif(IN_FIREFOX, reason="Firefox cannot be told that the system is dark")
def test_the_theme_follows_the_system_until_it_is_chosen(make, visit):
    view = visit(make(ECHO), theme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    dark = view.evaluate(background)
    view.get_by_role("button", name="Light theme").click()
    light = view.evaluate(background)
    view.reload()
    assert dark != light == settled(view).evaluate(background)


def test_a_long_table_is_paged_sorted_and_filtered_and_its_link_shows_the_same(make, visit):
    path = make(TABLE, [{"name": f"kernel{n}", "calls": None if n == 0 else n} for n in range(50_000)])
    view = visit(path)
    assert len(rows(view, "Rows")) == 100
    view.get_by_role("button", name="Calls").click()
    assert rows(view, "Rows")[0] == ["kernel49999", "49,999"]
    view.get_by_label("Filter").fill("KERNEL1 calls<2000")
    view.get_by_role("button", name="Next").click()
    assert rows(view, "Rows")[0] == ["kernel1899", "1,899"]
    assert view.get_by_role("status").inner_text() == "101–200 of 1,111 rows, filtered from 50,000"
    assert rows(visit(path, "#" + view.url.partition("#")[2]), "Rows") == rows(view, "Rows")


def test_a_filter_means_what_it_says_or_says_what_it_does_not_understand(make, visit):
    queries = [*UNDERSTOOD, *REFUSED]
    text = visit(make(FILTER, {**FILTERED, "queries": queries})).locator("main").text_content()
    answers = dict(zip(queries, json.loads(text), strict=True))
    assert {query: answers[query] for query in UNDERSTOOD} == UNDERSTOOD
    assert {query: answers[query] for query, reason in REFUSED.items() if reason not in answers[query]} == {}


def answers_to(queries, names, make, visit):
    """The places of the names that each query finds, or the reason for which it is refused."""
    columns = [{"title": "Name"}, {"title": "Calls", "numeric": True}]
    data = {"columns": columns, "rows": [[name, place] for place, name in enumerate(names)], "queries": queries}
    return json.loads(visit(make(FILTER, data)).locator("main").text_content())


def test_and_or_and_not_in_a_filter_mean_what_they_do_in_python(make, visit):
    rng = random.Random(1)
    names = ["red", "red ox", "ox cat", "cat", "red cat", "android", "orb", "knot"]
    terms = {word: f"{word!r} in name" for word in ("red", "ox", "cat", "android", "orb", "knot")}
    terms |= {"calls > 3": "calls > 3", "name:cat": "'cat' in name", "-ox": "'ox' not in name"}
    joiners = {" ": " and ", " and ": " and ", " OR ": " or ", " or not ": " or not ", " not ": " and not "}
    queries, expected = [], []
    for _ in range(300):
        pieces = [rng.choice(list(joiners if place % 2 else terms)) for place in range(rng.choice((1, 3, 5, 7)))]
        python = "".join((terms | joiners)[piece] for piece in pieces)
        queries.append("".join(pieces))
        expected.append("".join(str(n) for n, name in enumerate(names) if eval(python, {"name": name, "calls": n})))
    assert answers_to(queries, names, make, visit) == expected


def test_a_pasted_name_finds_its_kernel_alone_and_beside_other_terms(make, visit):
    rng = random.Random(2)

    def arguments(depth):
        plain = ("-2", "-1l", "4", "(mode)-3", "float const &", "a or b", "calls>1", "T &&", "x = 1", "not")
        nested = [f"inner<{arguments(depth - 1)} >"] if depth else []
        return ", ".join(rng.choices([*plain, *nested * 4], k=rng.randint(1, 4)))

    for _ in range(4):
        names = [f"void ns::k{place}<{arguments(2)}, -2>({arguments(0)})" for place in range(9)]
        names.append(f"long<{'argument_' * 5000}, -2>")
        forms = ("{}", " {} calls>=0", "calls<99 and {}", "{} or nothing")
        queries = [form.format(name) for name in names for form in forms]
        assert answers_to(queries, names, make, visit) == [str(place) for place in range(10) for _ in forms]
    assert answers_to(["-2>", "1, -2>"], ["k<1, -2>", "k<1, 2>"], make, visit) == ["0", "0"]


def test_a_filter_says_when_no_row_has_the_value(make, visit):
    view = visit(make(TABLE, [{"name": ("gemm", "copy")[n % 2], "calls": n} for n in range(20)]))
    view.get_by_label("Filter").fill("name:fft")
    assert view.locator(".filter").inner_text() == 'Name contains "fft". There is no such name, only "gemm", "copy".'
    view.get_by_label("Filter").fill("name:gemm calls>99")
    assert view.locator(".filter").inner_text() == 'Name contains "gemm" and Calls > 99'


def test_a_link_a_reload_back_and_a_change_of_tab_keep_the_view(make, visit):
    path = make(STATEFUL)
    page.write(path, "Title", [Section(name, name, "own/view.js", shared=("common",)) for name in ("one", "two")])
    view = visit(path)
    for name in ("Choose", "N"):
        view.get_by_role("button", name=name, exact=True).click()
    view.get_by_text("More", exact=True).click()
    view.get_by_label("Filter").fill("n > 5 ms")
    assert view.locator(".filter").inner_text().startswith('Not applied. "N" has no unit')
    assert (view.get_by_label("Filter").get_attribute("aria-invalid"), len(rows(view, "Rows"))) == ("true", 90)
    view.get_by_label("Filter").fill("n>5")
    assert view.locator(".filter").inner_text() == "N > 5"
    view.get_by_role("button", name="Drag").click()
    view.evaluate("() => { document.querySelector('.table-scroll').scrollTop = 700; scrollTo(0, 300); }")

    def tab(name):
        view.locator(f"[data-section={name}][href]").evaluate("tab => tab.click()")
        return echoed(settled(view), "params")

    def seen():
        return settled(view).evaluate("""[location.hash, scrollY, document.querySelector(".table-scroll").scrollTop,
            document.querySelector("details").open, document.querySelector("td").textContent]""")

    left = ["#one?common=c&own=o&rows.sort=-n&more.open=1&rows.q=n%3E5&at=500", 300, 700, True, "89"]
    assert tab("two") == {"common": "c"}
    assert seen()[1:] == [0, 0, False, "0"]
    view.evaluate("history.back()")
    view.locator("main[data-section=one]").wait_for()
    assert seen() == left
    view.reload()
    assert seen() == left
    tab("two")
    view.reload()
    settled(view)
    tab("one")
    assert seen() == left
    assert "names a thing that this page lacks" in show(view, "#two?thing=7").get_by_role("note").inner_text()


def test_missing_values_are_dashes_and_come_last_in_both_orders(make, visit):
    view = visit(make(TABLE, [{"name": str(calls), "calls": calls} for calls in (None, 10, 0, 9)]))
    assert [calls for _, calls in rows(show(view, "#s0?t.sort=calls"), "Rows")] == ["0", "9", "10", "–"]
    assert [calls for _, calls in rows(show(view, "#s0?t.sort=-calls&t.page=7"), "Rows")] == ["10", "9", "0", "–"]


def test_rows_are_chosen_by_keyboard(make, visit):
    view = visit(make(TABLE, [{"name": name, "calls": 1} for name in "abcd"]))
    view.get_by_role("button", name="Calls").focus()
    for key in ("Tab", "End", "ArrowUp", "Enter"):
        view.keyboard.press(key)
    assert view.url.endswith("chosen=c")


def test_exported_text_is_never_a_formula(make, visit):
    names = ["=1+1", " @SUM(A1)", "-x", "+x", 'a,"b"\nc', "é"]
    view = visit(make(TABLE, [{"name": name, "calls": -1.23456789} for name in names]))
    table = list(csv.reader(io.StringIO(downloaded(view, view.get_by_role("button", name="Export CSV")))))
    assert [name for name, _ in table] == ["Name", "'=1+1", "' @SUM(A1)", "'-x", "'+x", 'a,"b"\nc', "é"]
    assert table[1][1] == "-1.23456789"


def test_numbers_and_ticks_read_as_people_write_them(make, visit):
    expected = {
        "number(1234567.8)": "1,234,568",
        "number(0.000123456)": "0.0001235",
        "number(null)": "–",
        "percent(-0.01, true)": "+0.0%",
        "percent(-12.34)": "-12.3%",
        "duration(1250000)": "1.25 ms",
        "duration(0)": "0 ns",
        "bytes(2048)": "2 KiB",
        "scale([0, 0.3], [0, 1]).ticks(3)": [0, 0.1, 0.2, 0.3],
        "scale([0.5, 2000], [0, 1], true).ticks(5)": [1, 10, 100, 1000],
        "scale([4, 4], [0, 10])(4)": pytest.approx(5),
    }
    script = f"""import {{ bytes, duration, number, percent }} from "../frame/format.js";
import {{ scale }} from "../frame/charts.js";
export function render(root) {{ root.append(JSON.stringify([{", ".join(expected)}])); }}
"""
    assert json.loads(visit(make(script)).locator("main").inner_text()) == list(expected.values())
