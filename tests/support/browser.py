"""Pages in headless Chromium with the network off.

    from tests.support.browser import chromium, visit  # noqa: F401

    def test_something(visit):  # noqa: F811
        page = visit(path, "#section?name=value")

`page` is Playwright's. A test fails if its pages log an error or ask for anything but their own file. The pages'
policy forbids `eval`, so wait with `expect` or `settled`, not with `wait_for_function`.
"""

import shutil
from contextlib import contextmanager

import pytest

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 844}

# Without the GPU process and the toolbar's pages, a new window takes little more than half the CPU time. This list
# replaces Playwright's own, so it also names the features that would use the network or delay painting.
_UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,"
    "SpareRendererForSitePerProcess,MediaRouter,DialMediaRouteProvider,OptimizationHints,Translate,PaintHolding"
)
_SETTLED = """async () => {
    const view = document.getElementById("view");
    const end = performance.now() + 30000;
    while (view.ariaBusy !== "false" || view.dataset.section === undefined || view.dataset.address !== location.hash) {
        if (performance.now() > end) throw new Error(`${location.hash} was never drawn`);
        await new Promise((done) => setTimeout(done, 5));
    }
    await new Promise(requestAnimationFrame);
}"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        args = ["--disable-gpu", f"--disable-features={_UNUSED_FEATURES}"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=args)
        yield browser
        browser.close()


def open_page(browser, path, address="", *, problems, viewport=LAPTOP, theme="light"):
    """The page, drawn. Its errors and requests are added to the list `problems`."""
    url = path.resolve().as_uri()
    page = browser.new_context(offline=True, viewport=viewport, color_scheme=theme).new_page()
    own = (url, "data:", "blob:")
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack or error.message))
    page.on("request", lambda request: request.url.startswith(own) or problems.append(f"asked for {request.url}"))
    page.goto(url + address)
    return settled(page)


def settled(page):
    """Wait until the view that the address names is drawn."""
    page.evaluate(_SETTLED)
    return page


def show(page, address):
    """Follow a link within the page."""
    page.evaluate("address => { location.hash = address; }", address)
    return settled(page)


def rows(page, label):
    """The text of the cells in the body of the table with that label."""
    lines = page.get_by_role("table", name=label, exact=True).locator("tbody tr")
    return lines.evaluate_all("lines => lines.map(line => [...line.cells].map(cell => cell.innerText.trim()))")


def overflows(page):
    """Whether the page as a whole scrolls sideways."""
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


# Not for the session: Playwright runs an event loop in this thread for as long as it is open.
@pytest.fixture(scope="module")
def chromium():
    pytest.importorskip("playwright")
    if not find_chromium():
        pytest.skip("chromium is not on the PATH")
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """visit(path, address="", viewport=LAPTOP, theme="light") gives a page."""
    problems = []
    yield lambda path, address="", **settings: open_page(chromium, path, address, problems=problems, **settings)
    for context in chromium.contexts:
        context.close()
    assert not problems
