"""`report`: the stored runs of an output folder, and where and how to draw them again."""

from dataclasses import replace

from pipeline.commands.report.flags import RedrawOptions
from pipeline.commands.shared.report_flags import ReportOptions
from pipeline.model.runs import Recording
from pipeline.reports.assemble import load_output_folder
from pipeline.store import outdir


def reopen(options: RedrawOptions) -> tuple[Recording, ReportOptions, bool]:
    """Return the stored runs, the options for their report, and whether the report goes into the runs' own folder."""
    recording = load_output_folder(options.folder, options.report.threshold)
    home = options.folder.parent if options.folder.name == "runs" else options.folder
    folder, formats = options.report.outdir or home, options.report.formats
    outdir.check(folder)
    in_place = folder.resolve() == home.resolve()
    if in_place and options.report.threshold:
        # Every format that is there is redrawn, or the folder would hold two verdicts for one cell.
        formats = tuple(sorted({*formats, *outdir.formats_in(folder)}))
    return recording, replace(options.report, outdir=folder, formats=formats), in_place
