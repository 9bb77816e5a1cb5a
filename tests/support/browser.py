"""Pages in headless Chromium with the network off, or in Firefox.

    from tests.support.browser import chromium, visit  # noqa: F401

    def test_something(visit):  # noqa: F811
        page = visit(path, "#section?name=value")

`page` is Playwright's. A test fails if its pages log an error or ask for anything but their own file. The pages'
policy forbids `eval`, so wait with `expect` or `settled`, not with `wait_for_function`.

With PERF_COMPARE_BROWSER=firefox, the page tests run in the `firefox-esr` or `firefox` on the PATH, by WebDriver BiDi.
The pinned Playwright sends a command that Firefox 153 ESR does not know, so put an older Playwright before it:

    .venv/bin/pip install --target /tmp/playwright playwright==1.60.0
    PYTHONPATH=/tmp/playwright PERF_COMPARE_BROWSER=firefox .venv/bin/python -m pytest -n0 tests/plots/html

In Firefox, the system's theme is always light, and an export is checked without being saved. The tests of the theme and
of touch are skipped.
"""

import itertools
import os
import shutil
from contextlib import contextmanager

import pytest

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 844}
IN_FIREFOX = os.environ.get("PERF_COMPARE_BROWSER") == "firefox"

# Without the GPU process and the toolbar's pages, a new window takes little more than half the CPU time. This list
# replaces Playwright's own, so it also names the features that would use the network or delay painting.
_UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,"
    "SpareRendererForSitePerProcess,MediaRouter,DialMediaRouteProvider,OptimizationHints,Translate,PaintHolding"
)
# Firefox cannot be told to emulate these, so it has the light theme in every test.
_NO_EMULATION = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
_idle = []
_VISITS = itertools.count()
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
    """The headless shell comes first, since it has no user interface to keep up and so takes much less CPU time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if IN_FIREFOX:
            # This channel drives a stock Firefox by WebDriver BiDi.
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=find_firefox())
        else:
            args = ["--disable-gpu", f"--disable-features={_UNUSED_FEATURES}"]
            browser = playwright.chromium.launch(executable_path=find_chromium(), args=args)
        yield browser
        browser.close()


class Window:
    """A browser window that can be used again, since opening one costs more than most tests do."""

    def __init__(self, browser):
        self.page = browser.new_context(
            offline=True, viewport=LAPTOP, **(_NO_EMULATION if IN_FIREFOX else {})
        ).new_page()
        self.problems, self.url = [], ""
        self.page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(error.stack or error.message))
        self.page.on("request", self._check)

    def _check(self, request):
        if not request.url.startswith((self.url, "data:", "blob:", "about:")):
            self.problems.append(f"asked for {request.url}")

    def open(self, path, address="", *, problems, viewport=LAPTOP, theme="light"):
        """The page, drawn. Its errors and requests are added to the list `problems`."""
        self.problems, self.url = problems, path.resolve().as_uri()
        if self.page.viewport_size != viewport:
            self.page.set_viewport_size(viewport)
        if not IN_FIREFOX:
            self.page.emulate_media(color_scheme=theme)
        # An address that was never used loads the file anew, and has no state in the history.
        self.page.goto(f"{self.url}?{next(_VISITS)}{address}")
        return settled(self.page)

    def clear(self):
        self.page.evaluate("localStorage.clear()")
        self.page.mouse.move(0, 0)


def open_page(browser, path, address="", **settings):
    """As `Window.open`, in a new window."""
    return Window(browser).open(path, address, **settings)


def settled(page):
    """Wait until the view that the address names is drawn."""
    page.evaluate(_SETTLED)
    return page


def show(page, address):
    """Follow a link within the page."""
    page.evaluate("address => { location.hash = address; }", address)
    return settled(page)


def tap(locator):
    """Touch the middle of an element with a finger. Only Chromium can be told to do that in a window with a mouse."""
    if IN_FIREFOX:
        pytest.skip("Firefox cannot emulate a touch here")
    locator.scroll_into_view_if_needed()
    settled(locator.page)
    box, session = locator.bounding_box(), locator.page.context.new_cdp_session(locator.page)
    middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [middle]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def rows(page, label):
    """The text of the cells in the body of the table with that label."""
    lines = page.get_by_role("table", name=label, exact=True).locator("tbody tr")
    return lines.evaluate_all("lines => lines.map(line => [...line.cells].map(cell => cell.innerText.trim()))")


def downloaded(page, button):
    """The text of the file that a click on the button saves. Firefox reports no download, so there it is the blob's."""
    if IN_FIREFOX:
        page.evaluate("() => { window.saved = new Promise((done) => { URL.createObjectURL = done; }); }")
        page.evaluate("() => { HTMLAnchorElement.prototype.click = () => {}; }")
        button.click()
        return page.evaluate("saved.then((blob) => blob.text())")
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes().decode("utf-8-sig")


def overflows(page):
    """Whether the page as a whole scrolls sideways."""
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


# Not for the session: Playwright runs an event loop in this thread for as long as it is open.
@pytest.fixture(scope="module")
def chromium():
    pytest.importorskip("playwright")
    if IN_FIREFOX:
        assert find_firefox(), "firefox-esr is not on the PATH"
    elif not find_chromium():
        pytest.skip("chromium is not on the PATH")
    with launched() as browser:
        yield browser
        _idle.clear()


@pytest.fixture
def visit(chromium):
    """visit(path, address="", viewport=LAPTOP, theme="light") gives a page."""
    problems, used = [], []

    def visit(path, address="", **settings):
        used.append(_idle.pop() if _idle else Window(chromium))
        return used[-1].open(path, address, problems=problems, **settings)

    yield visit
    for window in used:
        window.clear()
        _idle.append(window)
    assert not problems
