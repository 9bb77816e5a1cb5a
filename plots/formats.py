"""Maps each output format to the modules that write it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pipeline.model.report import Report

# Each module has `write(report, folder)`. They are named, not imported, since some take seconds to load.
_RENDERERS = {
    "png": ("plots.figures.pictures", "plots.figures.hotspots"),
    "txt": ("plots.exports.text",),
    "csv": ("plots.exports.tables",),
    "json": ("plots.exports.document",),
    "md": ("plots.exports.hotspots", "plots.exports.summary"),
    "html": ("plots.html.report_page",),
    "junit": ("plots.exports.junit",),
}


def write(report: Report, folder: Path, formats: Sequence[str]) -> None:
    for name in formats:
        if name == "png" and not report.tests:
            # Nothing was run, and loading the drawing libraries would take most of the time.
            continue
        for module in _RENDERERS[name]:
            import_module(module).write(report, folder)
    for name, content in report.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
