"""The size of a 200-test report.html, and how soon it can be used.

    python -m benchmarks.report_page [--tests 200] [--repeats 5]

The reports are made from seeded numbers. Every profile in them has 30 lines, 30 functions and a flame graph of about
300 boxes, all of random words, which compress worse than code. The peer is an empty page in the same browser.
Exits 1 if a report is over 5 MB, or is not usable within 2 s.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pipeline.analysis.report import analyse
from plots.html import report_page
from tests.support import browser, sample_reports, synthetic

MOST_MB, MOST_S = 5.0, 2.0
_STEPS = ("empty page", "summary", "heatmap", "test", "link to a test")


def reports(tests):
    yield "timed, with hotspots", sample_reports.explained(analyse(synthetic.large(tests)))
    yield "rocSHMEM, 1 variant", sample_reports.curves(tests)
    yield "rocSHMEM, 8 variants", sample_reports.curves(tests, variants=8)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def one_visit(chromium, path, empty):
    """Seconds from each request or click until its view is drawn. Every load is in a new context, with no cache."""

    def load(url, wait=browser.settled):
        page = chromium.new_context(offline=True, viewport=browser.LAPTOP).new_page()
        return page, seconds(lambda: (page.goto(url), wait(page)))

    def click(page, selector):
        return seconds(lambda: (page.locator(selector).first.click(), browser.settled(page)))

    _, empty_s = load(empty.as_uri(), lambda page: page.evaluate("new Promise(requestAnimationFrame)"))
    page, summary_s = load(path.as_uri())
    times = [empty_s, summary_s, click(page, ".tabs [data-section=heatmap]"), click(page, ".cell a")]
    linked, linked_s = load(page.url)
    assert linked.locator(".sample").count(), "the test's samples were not drawn"
    for context in chromium.contexts:
        context.close()
    return [*times, linked_s]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tests", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=5)
    flags = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as name, browser.launched() as chromium:
        path, empty = Path(name, "report.html"), Path(name, "empty.html")
        empty.write_text("<!doctype html>")
        print(f"{flags.tests} tests, 10 rounds; Chromium {chromium.version}; median (slowest) of {flags.repeats}")
        for title, report in reports(flags.tests):
            start = time.perf_counter()
            report_page.write(report, path.parent)
            size_mb = path.stat().st_size / 1e6
            print(f"{title}: {size_mb:.2f} MB, written in {time.perf_counter() - start:.1f} s", flush=True)
            steps = list(zip(*(one_visit(chromium, path, empty) for _ in range(flags.repeats)), strict=True))
            for step, times in zip(_STEPS, steps, strict=True):
                ratio = median(times) / median(steps[0])
                print(f"  {step:<15}{median(times):5.2f} s ({max(times):.2f})  {ratio:4.1f}× the empty page")
            met &= size_mb < MOST_MB and max(map(median, steps)) < MOST_S
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
