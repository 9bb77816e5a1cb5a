"""Maps each output format to the modules that write it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pipeline.model.report import Report

# Each module has `write(report, folder)`. They are named, not imported, since some take seconds to load.
_RENDERERS: dict[str, tuple[str, ...]] = {
    "png": ("plots.figures.pictures", "plots.figures.hotspots"),
    "txt": ("plots.exports.text",),
    "csv": ("plots.exports.tables", "plots.exports.kernels"),
    "json": ("plots.exports.document",),
    "md": ("plots.exports.hotspots", "plots.exports.summary"),
    "html": ("plots.html.report_page",),
    "junit": ("plots.exports.junit",),
}
_KERNEL_PICTURE = ("plots.figures.kernels",)
_ONLY_OF_RUNS = {"plots.exports.text", "plots.exports.tables", "plots.exports.hotspots"}


def write(report: Report, folder: Path, formats: Sequence[str]) -> None:
    for name in formats:
        modules = _RENDERERS[name]
        if name == "png":
            # Loading the drawing libraries takes long, so that is done only if there is something to draw.
            modules = (*(modules if report.tests else ()), *(_KERNEL_PICTURE if report.kernels else ()))
        for module in modules if not report.is_only_about_kernels else sorted(set(modules) - _ONLY_OF_RUNS):
            import_module(module).write(report, folder)
    for name, content in report.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
