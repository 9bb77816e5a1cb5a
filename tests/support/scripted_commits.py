"""`bisect` and `history` on real repositories and builds, but with scripted runs, in which no time passes."""

import io
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import run_perf_compare
from pipeline.commands import cli
from pipeline.engine import experiment
from pipeline.model.runs import Run
from pipeline.store import recordings
from tests.support.program import Outcome
from variants.system.cache import reset_caches
from variants.system.errors import UsageError

CONFIG = '[tests.work]\ncommand = ["{source}/tool.sh"]\n'
TOOL = "#!/bin/sh\n"
"""It has to exist, but is never run."""


def sum_of_files(source, argv):
    """A program that takes as many milliseconds as the files named *.n add up to, and fails beside a file `crash`."""
    if (source / "crash").exists():
        raise RuntimeError("Error: it crashed")
    return sum(int(path.read_text()) for path in source.glob("*.n"))


def scripted(*args, cwd, program=sum_of_files):
    """Run a command in this process. The outcome's `ran` has the commits that were run.

    `program` gets a side's source folder and its command line, and gives its milliseconds, or those of each of its
    benchmarks by name. If it raises RuntimeError, the run has failed.
    """
    ran, stdout, stderr = set(), io.StringIO(), io.StringIO()

    def execute(work):
        for context, rounds in work.items():
            commits = {side.name: side.commit for side in recordings.load(context.store).experiment.variants}
            log = recordings.RunLog(context.store, context.experiment_id, "scripted")
            for planned in rounds:
                ran.update(commits[side] for side in planned.order)
                log.add_round([run for side in planned.order for run in _runs(program, planned, side)])

    @contextmanager
    def open_executor(*_):
        yield execute

    with pytest.MonkeyPatch.context() as patch, redirect_stdout(stdout), redirect_stderr(stderr):
        patch.setattr(experiment, "open_executor", open_executor)
        patch.chdir(cwd)
        reset_caches()
        try:
            flags = cli.parse(list(map(str, args)))
            status = run_perf_compare.COMMANDS[flags.command](flags)
        except SystemExit as refusal:
            status = refusal.code
        except UsageError as error:
            status = run_perf_compare.BAD_USAGE
            stderr.write(str(error))
    done = Outcome(status, stdout.getvalue(), stderr.getvalue(), None)
    done.ran = ran
    return done


def _runs(program, planned, side):
    case, argv = planned.task.case, planned.task.commands[side].argv
    source = next(Path(word).parent for word in argv if Path(word).stem == "tool")
    where = (side, planned.number, "scripted", planned.kind)
    try:
        times = program(source, argv)
    except RuntimeError as error:
        return [Run(*case, *where, status="failed", reason="exited with status 1.", stderr=str(error))]
    if not isinstance(times, dict):
        return [Run(*case, *where, values={"wall_s": times / 1000})]
    return [
        Run(f"{case.test}/{name}", case.size, *where, values={"wall_s": ms / 1000}, job=case)
        for name, ms in times.items()
    ]
