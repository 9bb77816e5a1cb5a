#!/usr/bin/env python3
"""perf-compare: did my branch make it faster or slower, and why?

Each command gets a report from `pipeline` and hands it to `plots`. Imports sit in the commands, because --help
must be quick, and must work before the dependencies are installed.
"""

from __future__ import annotations

import atexit
import errno
import gc
import logging
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("perf-compare needs Python 3.10 or later.")

from pipeline import interruption
from pipeline.commands import cli
from pipeline.commands.shared.report_flags import ReportOptions, report_options
from pipeline.commands.shared.values import typed
from variants.system.errors import UsageError
from variants.system.secrets.masking import Masker, remember

if TYPE_CHECKING:
    from pipeline.model.report import Report
    from pipeline.model.runs import Recording

DONE, GATE_TRIPPED, BAD_USAGE, TEST_FAILED, INTERRUPTED = 0, 1, 2, 3, 130


def main_command(flags: Namespace) -> int:
    """Build and measure the sides, report the verdicts, and return the exit status.

    This runs when no subcommand is named, and for `demo`.
    """
    from pipeline.commands.main import run as main_run
    from pipeline.commands.shared.options import comparison_options
    from pipeline.store import outdir

    options = comparison_options(flags)
    request = main_run.checked_request(main_run.for_demo(options) if flags.command == "demo" else options)
    if options.dry_run:
        return _say(main_run.dry_run(request))
    if options.prepare_only and not request.has_nothing_to_run:
        return _say(main_run.prepare(request))
    recording, folder = main_run.run(request)
    # `request.fail_on` already combines --fail-on, --fail-on-regression and the configuration.
    wanted = replace(request.options.report, fail_on=request.fail_on, fail_on_regression=False)
    if recording.experiment.finished:
        return _publish(recording, folder, wanted)
    # The results of an interrupted run must not replace the last whole ones.
    _publish(recording, folder / "partial" if outdir.has_results(folder) else folder, wanted)
    return INTERRUPTED


def report(flags: Namespace) -> int:
    from pipeline.commands.report.flags import RedrawOptions
    from pipeline.commands.report.run import reopen

    recording, wanted, in_place = reopen(typed(RedrawOptions, flags, report=report_options(flags)))
    assert wanted.outdir
    return _publish(recording, wanted.outdir, wanted, in_place=in_place)


def compare(flags: Namespace) -> int:
    from pipeline.commands.compare.flags import compare_options
    from pipeline.commands.compare.run import gather

    options = compare_options(flags)
    return _publish(*gather(options), options.report)


def hotspots(flags: Namespace) -> int:
    from pipeline.commands.hotspots.flags import HotspotsOptions
    from pipeline.commands.hotspots.run import examine
    from pipeline.store import outdir
    from plots.exports import hotspot_command

    options = typed(HotspotsOptions, flags)
    findings, folder = examine(options)
    if findings is None:
        return TEST_FAILED
    with outdir.replacing(folder, "hotspots", outdates=() if options.outdir else ("*",)) as staging:
        hotspot_command.write(findings, staging, options.formats)
    hotspot_command.show(findings, folder, options.formats)
    return DONE


def kernels(flags: Namespace) -> int:
    from pipeline.commands.kernels import run

    compared = run.compare(flags)
    return _say(compared) if isinstance(compared, str) else _publish(*compared)


def view(flags: Namespace) -> int:
    from pipeline.commands.view import traces
    from pipeline.commands.view.flags import ViewOptions
    from pipeline.reports import workloads
    from pipeline.store import outdir

    options = typed(ViewOptions, flags)
    outdir.check(options.outdir, ("workloads.html", "traces.html"))
    trace_paths, workload_paths = traces.split(options.paths)
    gpu_views = workloads.load(workload_paths) if workload_paths else None
    trace_views = traces.load(trace_paths, options.time_range) if trace_paths else None
    lines = []
    with outdir.replacing(options.outdir, "view") as staging:
        if gpu_views:
            from plots.html import workload_page

            lines += workload_page.write(gpu_views, staging)
        if trace_views:
            from plots.html import trace_page

            lines += trace_page.write(trace_views, staging)
        lines += [f"Wrote {options.outdir / name}" for name in outdir.names_in(staging)]
    return _say("\n".join(lines))


def bisect(flags: Namespace) -> int:
    from pipeline.commands.bisect.options import bisect_options
    from pipeline.commands.bisect.run import dry_run, search
    from pipeline.store import outdir
    from plots.exports import bisection
    from plots.terminal import ci

    options = bisect_options(flags)
    if options.comparison.dry_run:
        return _say(dry_run(options))
    folder, wanted = options.folder, options.comparison.report
    found = search(options)
    with outdir.replacing(folder, "bisect", outdates=("*" if found.finished else "bisect-partial*",)) as staging:
        bisection.write(found, staging, wanted.formats)
        written = outdir.names_in(staging)
    bisection.show(found, folder)
    ci.announce(folder, written, as_artifacts=wanted.as_artifacts)
    if not found.finished:
        return INTERRUPTED
    return GATE_TRIPPED if found.regressed and wanted.conditions else DONE


def history(flags: Namespace) -> int:
    from pipeline.commands.history.options import history_options
    from pipeline.commands.history.planned_run import dry_run, plan_run
    from pipeline.commands.history.run import follow
    from pipeline.store import ledger, outdir, recordings
    from plots import formats
    from plots.exports import history as files
    from plots.terminal import ci
    from plots.wording.history_words import causes

    options = history_options(flags)
    folder, wanted = options.folder, options.comparison.report

    def publish(comparison: Report, recording: Recording, place: Path) -> dict[str, str]:
        with outdir.replacing(place) as staging:
            formats.write(comparison, staging, wanted.formats)
            recordings.save(staging / "runs", recording)
        return causes(comparison)

    with ledger.exclusive(folder):
        run = plan_run(options)
        if options.comparison.dry_run:
            return _say(dry_run(run))
        found = follow(run, publish)
        with outdir.replacing(folder, "history") as staging:
            files.write(found, staging, wanted.formats)
            written = [*outdir.names_in(staging), ledger.FILE, *found.comparisons]
        files.show(found, folder)
        ci.announce(folder, written, as_artifacts=wanted.as_artifacts)
        if not found.finished:
            return INTERRUPTED
        # Mark the steps as reported only now, so that after a kill the next run still reports them as new.
        run.ledger.announce(found)
    return GATE_TRIPPED if found.trips(run.request.fail_on) else DONE


def doctor(flags: Namespace) -> int:
    from pipeline.commands.doctor.flags import DoctorOptions
    from pipeline.commands.doctor.run import examine

    for line in examine(typed(DoctorOptions, flags)):
        _say(line)
    return DONE


def clean(flags: Namespace) -> int:
    from pipeline.commands.clean.flags import CleanOptions
    from pipeline.commands.clean.run import clean_up

    return _say(clean_up(typed(CleanOptions, flags)))


def init(flags: Namespace) -> int:
    from pipeline.commands.init.flags import InitOptions
    from pipeline.commands.init.run import initialise

    return _say(initialise(typed(InitOptions, flags)))


_RESUMABLE = ("", "bisect")
COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "": main_command,
    "init": init,
    "demo": main_command,
    "report": report,
    "compare": compare,
    "hotspots": hotspots,
    "kernels": kernels,
    "view": view,
    "bisect": bisect,
    "history": history,
    "doctor": doctor,
    "clean": clean,
}


def _publish(recording: Recording, folder: Path, wanted: ReportOptions, *, in_place: bool = False) -> int:
    """Compute the verdicts from the runs, write and show the report, and return the exit status.

    `in_place` means that the runs were read from `folder` itself. The folder then keeps its stored runs, and its files
    in the formats that were not asked for.
    """
    from pipeline.reports.assemble import make_report
    from pipeline.store import outdir, recordings
    from plots import formats
    from plots.terminal import ci, overview

    made = make_report(recording, wanted.conditions)
    with outdir.replacing(folder, outdates=() if in_place else ("*",)) as staging:
        formats.write(made, staging, wanted.formats)
        written = outdir.names_in(staging)
        if not in_place:
            recordings.save(staging / "runs", recording)
    overview.show(made, full_table=wanted.full_table)
    print(f"Results are in {folder}")
    ci.announce(folder, written, as_artifacts=wanted.as_artifacts)
    if made.failures:
        return TEST_FAILED
    return GATE_TRIPPED if made.tripped else DONE


def main(argv: Sequence[str] | None = None) -> int:
    flags = cli.parse(sys.argv[1:] if argv is None else argv)
    remember(flags.argv)
    _set_up_process()
    try:
        if __name__ == "__main__":
            from pipeline.bootstrap import enter_environment

            enter_environment(__file__)
        return COMMANDS[flags.command](flags)
    except KeyboardInterrupt:
        hint = " To keep any finished runs, repeat the command with --resume." if flags.command in _RESUMABLE else ""
        print(f"perf-compare: interrupted.{hint}", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        sys.stdout = None
        return 128 + signal.SIGPIPE
    except UsageError as error:
        return _refuse(str(error))
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "Free some space ('perf-compare clean' helps)" if full else "Fix that"
        where = f" ({error.filename})" if error.filename else ""
        return _refuse(f"{error.strerror or error}{where}. {fix}; --resume then keeps what was already measured.")
    except Exception:
        if interruption.was_received():
            return INTERRUPTED
        # An uncaught exception would exit with status 1, which here means that the gate tripped.
        return _refuse(f"this is a fault in perf-compare; stored runs are kept.\n{traceback.format_exc()}")


def _say(text: str) -> int:
    print(Masker().setting(text), flush=True)
    return DONE


def _refuse(message: str) -> int:
    print(f"perf-compare: error: {Masker().setting(message)}", file=sys.stderr)
    return BAD_USAGE


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return Masker().setting(super().format(record))


def _set_up_process() -> None:
    # The garbage collector would search our libraries' objects for cycles as they load, and again at the end. That
    # takes a sixth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    handler = logging.StreamHandler()
    handler.setFormatter(_MaskingFormatter())
    for package in ("pipeline", "variants"):
        logging.getLogger(package).handlers = [handler]
        logging.getLogger(package).setLevel(logging.INFO)
    interruption.install()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")


if __name__ == "__main__":
    sys.exit(main())
