"""report.html: the answer, the heatmap, every test, the GPU's views, and where it all came from."""

from dataclasses import replace
from pathlib import Path

from pipeline.model.report import Report
from plots.html import kernel_data, page, report_data, report_provenance
from plots.html.page import Section
from plots.wording import words

_STYLES = tuple(f"report/{name}.css" for name in ("summary", "heatmap", "test", "hotspots"))
_TESTS_PER_PART = 10


def write(report: Report, folder: Path) -> None:
    page.write(folder / "report.html", words.title(report), sections(report), _subtitle(report))


def sections(report: Report) -> list[Section]:
    def section(name: str, title: str, data: object) -> Section:
        return Section(name, title, f"report/{name}.js", data, _STYLES)

    # Samples and profiles are most of the page's size, so they are stored in parts. Opening a test unpacks only its
    # part.
    details = report_data.details(report)
    parts = [details[start : start + _TESTS_PER_PART] for start in range(0, len(details), _TESTS_PER_PART)]
    tests = [{"name": test.name, "part": place // _TESTS_PER_PART} for place, test in enumerate(report.tests)]
    overview = {**report_data.overview(report), "tests": tests}
    overview["kernels"] = kernel_data.highlights(report)
    views = [section("summary", "Summary", overview)]
    if report.compared and not report.is_only_about_kernels:
        views.append(section("heatmap", "Heatmap", overview))
    views.append(replace(section("test", "Test", overview), under=views[-1].id, parts=parts))
    if report.explanations:
        views.append(section("hotspots", "Hotspots", overview))
    if report.kernels:
        # A summary has little to say about the kernels of a single build, so that page opens with their table.
        is_a_list = report.is_only_about_kernels and not report.baseline
        views.insert(0 if is_a_list else len(views), kernel_data.section(report, _STYLES))
    if report.gpu:
        from plots.html import workload_page

        views += workload_page.sections(report.gpu)
    return [*views, section("provenance", "Provenance", report_provenance.provenance(report))]


def _subtitle(report: Report) -> str:
    experiment = report.experiment
    suite = experiment.suite and f"suite {experiment.suite}"
    return " · ".join(filter(None, (experiment.target, suite, report_provenance.started(experiment))))
