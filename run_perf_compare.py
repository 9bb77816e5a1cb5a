#!/usr/bin/env python3
"""perf-compare: did my branch make it faster or slower, and why?

Each command gets a report from `pipeline` and hands it to `plots`. Imports sit in the commands, because --help
must be quick, and must work before the dependencies are installed.
"""

from __future__ import annotations

import errno
import logging
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("perf-compare needs Python 3.10 or later.")

from pipeline import interruption
from pipeline.commands import cli
from variants.system.errors import UsageError

if TYPE_CHECKING:
    from pipeline.commands.shared.options import Options
    from pipeline.model.runs import Recording

DONE, GATE_TRIPPED, BAD_USAGE, TEST_FAILED, INTERRUPTED = 0, 1, 2, 3, 130


def main_command(flags: Namespace) -> int:
    from pipeline.commands.shared.options import main_options

    return _measure(main_options(flags), flags)


def demo(flags: Namespace) -> int:
    from pipeline.commands.shared.options import main_options
    from pipeline.targets.demo import demo_options

    return _measure(demo_options(main_options(flags)), flags)


def report(flags: Namespace) -> int:
    from pipeline.commands.shared.options import output_folder
    from pipeline.reports.assemble import load_output_folder
    from pipeline.store import outdir

    recording = load_output_folder(flags.folder, flags.threshold)
    home = flags.folder.parent if flags.folder.name == "runs" else flags.folder
    folder = output_folder(flags) or home
    outdir.check(folder)
    in_place = folder.resolve() == home.resolve()
    if in_place and flags.threshold:
        # Or the folder would hold two verdicts for one cell.
        flags.formats = sorted({*flags.formats, *outdir.formats_in(folder)})
    return _publish(recording, folder, flags, in_place=in_place)


def compare(flags: Namespace) -> int:
    from pipeline.commands.compare.run import gather

    recording, folder = gather(flags)
    return _publish(recording, folder, flags)


def hotspots(flags: Namespace) -> int:
    from pipeline.commands.hotspots.run import examine
    from pipeline.store import outdir
    from plots.exports import hotspot_command

    findings, folder = examine(flags)
    if findings is None:
        return TEST_FAILED
    with outdir.replacing(folder, outdates=() if flags.outdir else ("*",)) as staging:
        hotspot_command.write(findings, staging, flags.formats)
    hotspot_command.show(findings, folder, flags.formats)
    return DONE


def view(flags: Namespace) -> int:
    from pipeline.commands.view import traces
    from pipeline.reports import workloads
    from pipeline.store import outdir

    outdir.check(flags.outdir)
    trace_paths, workload_paths = traces.split(flags.paths)
    gpu_views = workloads.load(workload_paths) if workload_paths else None
    trace_views = traces.load(trace_paths, flags) if trace_paths else None
    lines = []
    with outdir.replacing(flags.outdir, outdates=("workloads.html", "traces.html", "chrome_trace*.json")) as staging:
        if gpu_views:
            from plots.html import workload_page

            lines += workload_page.write(gpu_views, staging)
        if trace_views:
            from plots.html import trace_page

            lines += trace_page.write(trace_views, staging)
        lines += [f"Wrote {flags.outdir / name}" for name in outdir.names_in(staging)]
    print("\n".join(lines))
    return DONE


def bisect(flags: Namespace) -> int:
    from pipeline.commands.bisect.run import search
    from pipeline.store import outdir
    from plots.exports import bisection
    from plots.terminal import ci

    found, folder = search(flags)
    if found:
        with outdir.replacing(folder, outdates=("bisect*" if found.finished else "bisect-partial*",)) as staging:
            bisection.write(found, staging, flags.formats)
            written = outdir.names_in(staging)
        bisection.show(found, folder)
        ci.announce(folder, written, as_artifacts=bool(flags.artifact_dir))
        if not found.finished:
            return INTERRUPTED
    return GATE_TRIPPED if found and found.regressed and flags.fail_on_regression else DONE


def doctor(flags: Namespace) -> int:
    from pipeline.commands.doctor.run import examine

    for line in examine(flags.args, flags.iterations, flags.cpus):
        print(line, flush=True)
    return DONE


def clean(flags: Namespace) -> int:
    from pipeline.commands.clean.run import clean_up

    print(clean_up(flags.repo, flags.workdir, runs=flags.runs, dry_run=flags.dry_run))
    return DONE


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "": main_command,
    "demo": demo,
    "report": report,
    "compare": compare,
    "hotspots": hotspots,
    "view": view,
    "bisect": bisect,
    "doctor": doctor,
    "clean": clean,
}


def _measure(options: Options, flags: Namespace) -> int:
    from pipeline.commands.main.request import dry_run, make_request
    from pipeline.engine import experiment as job
    from pipeline.store import outdir

    request = make_request(options)
    if options.dry_run:
        print(dry_run(request))
        return DONE
    if options.prepare_only:
        job.prepare_only(request)
        print("Prepared. The same command with --skip-build in place of --prepare-only measures.")
        return DONE
    measured = job.run(request)
    if measured.recording.experiment.finished:
        return _publish(measured.recording, measured.outdir, flags)
    # The last whole results are worth more than these.
    folder = measured.outdir / "partial" if outdir.has_results(measured.outdir) else measured.outdir
    _publish(measured.recording, folder, flags)
    return INTERRUPTED


def _publish(recording: Recording, folder: Path, flags: Namespace, *, in_place: bool = False) -> int:
    """Write the report. Redrawing `in_place` keeps the stored runs, and the formats that were not asked for."""
    from pipeline.reports.assemble import make_report
    from pipeline.store import outdir, recordings
    from plots import formats
    from plots.terminal import ci, overview

    made = make_report(recording)
    with outdir.replacing(folder, outdates=() if in_place else ("*",)) as staging:
        formats.write(made, staging, flags.formats)
        written = outdir.names_in(staging)
        if not in_place:
            recordings.save(staging / "runs", recording)
    overview.show(made)
    print(f"Results are in {folder}")
    ci.announce(folder, written, as_artifacts=bool(flags.artifact_dir))
    if made.failures:
        return TEST_FAILED
    tripped = flags.fail_on_regression and any(result.verdict == "worse" for result in made.judged)
    return GATE_TRIPPED if tripped else DONE


def main(argv: Sequence[str] | None = None) -> int:
    flags = cli.parse(sys.argv[1:] if argv is None else argv)
    _set_up_process()
    try:
        if __name__ == "__main__":
            from pipeline.bootstrap import enter_environment

            enter_environment(__file__)
        return COMMANDS[flags.command](flags)
    except KeyboardInterrupt:
        print("perf-compare: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        sys.stdout = None
        return 128 + signal.SIGPIPE
    except UsageError as error:
        return _refuse(str(error))
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "Free some space ('perf-compare clean' helps)" if full else "Mend that"
        where = f" ({error.filename})" if error.filename else ""
        return _refuse(f"{error.strerror or error}{where}. {fix}; --resume then keeps the rounds already stored.")
    except Exception:
        if interruption.was_received():
            return INTERRUPTED
        # Python's own status would be 1, which says that the gate tripped.
        return _refuse(f"this is a fault in perf-compare; stored runs are kept.\n{traceback.format_exc()}")


def _refuse(message: str) -> int:
    from pipeline.secrets import Masker

    print(f"perf-compare: error: {Masker()(message)}", file=sys.stderr)
    return BAD_USAGE


def _set_up_process() -> None:
    handler = logging.StreamHandler()
    for package in ("pipeline", "variants"):
        logging.getLogger(package).handlers = [handler]
        logging.getLogger(package).setLevel(logging.INFO)
    interruption.install()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")


if __name__ == "__main__":
    sys.exit(main())
