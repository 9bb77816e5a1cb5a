"""report.html: the answer, the heatmap, every test, the GPU's views, and where it all came from."""

from pathlib import Path

from pipeline.model.report import Report
from plots import words
from plots.html import page, report_data, report_provenance
from plots.html.page import Section

_STYLES = tuple(f"report/{name}.css" for name in ("summary", "heatmap", "test", "hotspots"))


def write(report: Report, folder: Path) -> None:
    page.write(folder / "report.html", words.title(report), sections(report), _subtitle(report))


def sections(report: Report) -> list[Section]:
    def section(name: str, title: str, data: object, under: str = "") -> Section:
        return Section(name, title, f"report/{name}.js", data, _STYLES, under=under)

    # The samples and profiles are most of the page, and are unpacked only when a test is opened.
    overview = report_data.overview(report)
    whole = {**overview, "details": report_data.details(report)}
    found = [section("summary", "Summary", overview)]
    if report.compared:
        found.append(section("heatmap", "Heatmap", overview))
    found.append(section("test", "Test", whole, under=found[-1].id))
    if report.explanations:
        found.append(section("hotspots", "Hotspots", overview))
    if report.gpu:
        from plots.html import workload_page

        found += workload_page.sections(report.gpu)
    return [*found, section("provenance", "Provenance", report_provenance.provenance(report))]


def _subtitle(report: Report) -> str:
    experiment = report.experiment
    suite = experiment.suite and f"suite {experiment.suite}"
    return " · ".join(filter(None, (experiment.target, suite, report_provenance.started(experiment))))
