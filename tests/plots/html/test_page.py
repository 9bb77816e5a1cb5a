"""The frame that all pages share, with sections made for the purpose."""

import csv
import io
import json
import shutil

import pytest

from plots.html import bundle, page
from plots.html.page import Section
from tests.support.browser import chromium, open_page, rows, settled, show, visit  # noqa: F401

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
    assert "no view of the name" in view.get_by_role("note").inner_text()


def test_the_policy_blocks_requests_and_injected_scripts(make, chromium):
    script = """export async function render(root) {
      root.textContent = await fetch("data:,reached").then((answer) => answer.text(), () => "blocked");
      root.append(Object.assign(document.createElement("script"), { textContent: "document.title = 'ran'" }));
    }"""
    problems = []
    view = open_page(chromium, make(script), problems=problems)
    assert (view.locator("main").inner_text(), view.title()) == ("blocked", "Title")
    assert any("Content Security Policy" in problem for problem in problems)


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
    with view.expect_download() as download:
        view.get_by_role("button", name="Export CSV").click()
    table = list(csv.reader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))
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
