"""Turn a process that has ended into the runs that are stored for it."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from pipeline.instruments import table
from pipeline.instruments.profiles import observed
from pipeline.instruments.protocol import NoProfileError, Observation
from pipeline.measure import output
from pipeline.measure.profiled_runs import profiled_run, with_observation
from pipeline.measure.streaming import run_streaming
from pipeline.measure.work import SCRATCH, Command, FinishedProcess, Round, Task
from pipeline.measure.workspace import Workspace
from pipeline.model.failures import names_an_error
from pipeline.model.runs import Case, Run
from pipeline.store.recordings import Blobs
from variants.system.process import Outcome, Supervisor, end_of
from variants.system.text import decode_output

# How many different outputs are stored for a case and side. Two are enough to show that the output varies.
_OUTPUTS_KEPT = 2
# Comparing an output that is too long for a file costs an extra run, so it is done only in this many rounds.
_ROUNDS_WITH_LONG_OUTPUT = 3
_CAUSES = (
    (
        "ModuleNotFoundError",
        "A module is missing: add its package to the requirements, or give a ready interpreter with --python.",
    ),
    ("error while loading shared libraries", "Install that library, or add its folder to LD_LIBRARY_PATH."),
    ("(?m)^cannot start .*No such file|: (command )?not found$", "Install that program, or add its folder to PATH."),
)


class Reader:
    """Turns finished processes into runs, and stores their outputs and profiles as blobs."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._outputs: dict[tuple[Case, str], set[str]] = defaultdict(set)
        """The digests of the different outputs seen so far, by case and side."""

    def runs_of(self, run: Run, task: Task, space: Workspace, outcome: Outcome) -> list[Run]:
        """Return the runs that a finished process gives: one, or one for each benchmark that its collector finds.

        `run` identifies the case, the side and the round, and has no results yet.
        """
        command = task.commands[space.side]
        if command.is_under_an_instrument(run.kind):
            return [self._profiled(run, task, space, outcome)]
        if outcome.ok:
            values = {"wall_s": outcome.wall_s, "cpu_s": outcome.cpu_s, "peak_rss_mb": outcome.peak_rss_mb}
            is_compared = task.check_output and not outcome.stdout_cut and run.round > 0
            run = replace(run, values=values, blobs={"output": self._output(task, space)} if is_compared else {})
            run = replace(run, outlived_s=round(outcome.outlived_s, 4), unfinished=outcome.unfinished)
            run = replace(run, queued_s=round(outcome.queued_s, 4))
        else:
            run = failed(run, command, space, outcome)
        if not command.collect:
            return [run]
        clean = _cleaner(command, space)
        process = FinishedProcess(run, outcome, space.scratch, space.stdout, self._blobs, space.folder.parent, clean)
        runs = command.collect(process)
        return [replace(run, stderr=clean(run.stderr)) if run.stderr else run for run in runs]

    def with_long_output(self, run: Run, planned: Round, space: Workspace, supervisor: Supervisor) -> Run:
        """Return the run with its output, for a program that printed more than a timed run keeps.

        The program is run again, untimed, and its output is read as it comes.
        """
        task, command = planned.task, planned.task.commands[space.side]
        is_compared = task.check_output and run.kind == "bare" and run.status == "ok"
        if not (is_compared and 0 < run.round <= _ROUNDS_WITH_LONG_OUTPUT):
            return run
        outcome, output_digest = run_streaming(supervisor, space.launch(planned), partial(self._stored, task, space))
        if outcome.status > 0:
            # Some programs work only if their output is a file, as it is in timed runs.
            outcome = supervisor.run(replace(space.launch(planned), keeps_all_output=True))
            output_digest = self._output(task, space)
        if not outcome.ok:
            return failed(replace(run, values={}), command, space, outcome)
        return replace(run, blobs={**run.blobs, "output": output_digest})

    def _profiled(self, run: Run, task: Task, space: Workspace, outcome: Outcome) -> Run:
        """Add the instrument's profile to the run, or else the reason why there is none."""
        command = task.commands[space.side]
        instrument, profiled = table.instrument(run.kind), profiled_run(run.kind, command, space.profile)
        if not outcome.ok:
            if command.is_standalone:
                instrument.check_failure(profiled)
            return failed(run, command, space, outcome)
        clean = _cleaner(command, space)
        try:
            observation = observed(instrument, profiled, lambda text: clean(text.replace(SCRATCH, "{scratch}")))
            if command.profiling and command.profiling.counted:
                profile = command.profiling.counted(observation.profile, space.scratch, space.stderr)
                observation = Observation(profile, observation.sources)
        except NoProfileError as error:
            return replace(run, status="missing", reason=str(error))
        run = with_observation(run, observation, self._blobs, with_sources=command.is_standalone)
        if command.is_standalone:
            printed = self._blobs.add_text([clean(decode_output(space.stdout.read_bytes()))])
            run = replace(run, blobs={**run.blobs, "output": printed})
        elif task.check_output and not outcome.stdout_cut:
            run = replace(run, blobs={**run.blobs, "output": self._output(task, space)})
        return run

    def _output(self, task: Task, space: Workspace) -> str:
        with space.stdout.open("rb") as stream:
            return self._stored(task, space, stream)

    def _stored(self, task: Task, space: Workspace, stream: BinaryIO) -> str:
        """Normalise and store an output, and return its digest."""
        pieces = output.normalised(stream, _paths(task.commands[space.side], space), task.ignore_output)
        seen = self._outputs[task.case, space.side]
        output_digest = self._blobs.add_text(output.abridged(pieces), keep=len(seen) < _OUTPUTS_KEPT)
        seen.add(output_digest)
        return output_digest


def failed(run: Run, command: Command, space: Workspace, outcome: Outcome, subject: str = "") -> Run:
    """Mark the run as failed or timed out, with the end of its error output and a hint at the cause.

    `subject` starts the reason if it was not the command itself that failed, as in 'its untimed set-up '.
    """
    space.check_disk()
    stderr, stdout = end_of(space.stderr), end_of(space.stdout)
    # Some programs, rocprof-compute among them, log their errors to stdout.
    if not stderr or (names_an_error(stdout) and not names_an_error(stderr)):
        stderr = f"{stderr}\n{stdout}".lstrip("\n")
    known_causes = (cause for pattern, cause in (*command.causes, *_CAUSES) if re.search(pattern, stderr))
    hint = (
        "If it only needs longer, raise --timeout." if outcome.timed_out else next(known_causes, command.failure_hint)
    )
    return replace(
        run,
        status="timeout" if outcome.timed_out else "failed",
        reason=f"{subject}{outcome.reason}. {hint}".strip(),
        stderr=_cleaner(command, space)(stderr),
        was_killed=outcome.status < 0 and not outcome.timed_out,
    )


def _cleaner(command: Command, space: Workspace) -> Callable[[str], str]:
    """Return a function that replaces this side's folders in a text by their placeholders."""
    return partial(output.plain, paths=_paths(command, space))


def _paths(command: Command, space: Workspace) -> dict[str, str]:
    return {**command.paths, str(space.scratch): "{scratch}", str(space.tmp): "{tmp}"}
