"""Turn sides and tests into the tasks that workers run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.engine.conditions import Conditions
from pipeline.engine.first_instruments import FirstInstruments
from pipeline.engine.search_paths import shadowed_program
from pipeline.engine.sides import Side
from pipeline.measure.work import Command, Task
from pipeline.model.pairing import PairingRequest
from pipeline.model.runs import Case, Size, TestInfo
from pipeline.targets.exemptions import in_words
from pipeline.targets.inputs import pointers_in
from pipeline.targets.test import CannotRunError, CommandContext, Test
from variants.build.builds import Build
from variants.system.cache import digest
from variants.system.errors import UsageError
from variants.system.files import content_digest

DEFAULT_TIMEOUT_S = 600.0


class TaskList(NamedTuple):
    """The tasks of an experiment, what is stored about each test, and warnings for the report."""

    tasks: list[Task]
    tests: list[TestInfo]
    warnings: list[str]


def make_tasks(
    sides: Sequence[Side],
    tests: Sequence[Test],
    conditions: Conditions,
    *,
    profiler: str | None,
    has_baseline: bool = True,
) -> TaskList:
    """Make a task of each test at each of its sizes. A skipped test gets no task, but is still described.

    `profiler` is the value of --profiler, or None if nothing is to be profiled.
    """
    maker = _TaskMaker(sides, conditions, profiler, has_baseline)
    tasks, infos, warnings = [], [], []
    for test in tests:
        skip_reason, cases = test.skip_reason, []
        if not skip_reason:
            try:
                cases = [maker.task(test, size) for size in test.sizes]
            except CannotRunError as error:
                skip_reason = str(error)
        tasks += [case.task for case in cases]
        warnings += [text for case in cases for text in (*case.warnings, *test.warnings) if text]
        infos.append(_described(test, cases, skip_reason))
    if tasks and tasks[0].commands:
        maker.profilers.check_the_choice()
    return TaskList(tasks, infos, [*maker.profilers.warnings, *warnings])


class _CaseTask(NamedTuple):
    task: Task
    digest: str
    """A digest of the case's definition and input. Stored runs must match it to be reused."""
    warnings: list[str]


def _described(test: Test, cases: Sequence[_CaseTask], skip_reason: str | None) -> TestInfo:
    """What is stored of a test."""
    handling = test.handling
    return TestInfo(
        test.name,
        test.sizes,
        test.size_label,
        handling.sizes_are_bytes,
        command=test.shown,
        skipped=skip_reason or "",
        unchecked=in_words(handling.unchecked),
        digests={
            str(case.task.case.size): digest(case.digest, handling.key) if handling.key else case.digest
            for case in cases
        },
        unjudged=in_words(handling.unjudged),
    )


class _TaskMaker:
    def __init__(self, sides: Sequence[Side], conditions: Conditions, profiler: str | None, has_baseline: bool) -> None:
        self._sides, self._conditions = sides, conditions
        self.profilers = FirstInstruments(profiler, conditions, has_baseline=has_baseline)

    def task(self, test: Test, size: Size) -> _CaseTask:
        sides, conditions = self._sides, self._conditions
        reference = conditions.reference or sides[0].build
        assert reference
        context = CommandContext(
            reference,
            reference,
            size,
            conditions.workdir,
            tuple(filter(None, (side.build or side.last_build for side in sides))),
        )
        commands, warnings = {}, []
        for side in sides:
            if side.build and side.reuse != "all":
                command = test.command(replace(context, build=side.build))
                commands[side.build.name], side_warnings = self._completed(command, side, side.build)
                warnings += side_warnings
        timeout_s = conditions.timeout_s or test.timeout_s or DEFAULT_TIMEOUT_S
        handling, has_reused_side = test.handling, any(side.reuse == "all" for side in sides)
        task = Task(
            Case(test.name, size),
            commands,
            timeout_s,
            check_output=not handling.unchecked,
            ignore_output=test.ignore_output,
            pairing=PairingRequest(test.pairing or "unset", in_words(handling.runs_alone), has_reused_side),
            profiles_only_changes=handling.profiles_only_changes,
        )
        reference_command = test.command(context)
        if (
            test.required
            and all(side.build for side in sides)
            and all(command.missing for command in (reference_command, *commands.values()))
        ):
            fix = "Correct the path or the build." if reference.step_digest else "Correct the path."
            raise UsageError(f"No version can run the test '{test.name}': {reference_command.missing}. {fix}")
        warnings += [text for item in reference_command.inputs if not item.link for text in pointers_in(item.source)]
        # The path of a copied input already contains a digest of its content, so only a linked one must be read.
        named_inputs = [
            content_digest(item.source) if item.link else item.source
            for item in reference_command.inputs
            if item.is_named
        ]
        key = digest(
            test.shown + reference_command.warning, test.ignore_output, in_words(handling.unchecked), named_inputs
        )
        return _CaseTask(task, key, warnings)

    def _completed(self, command: Command, side: Side, build: Build) -> tuple[Command, list[str]]:
        """Add the side's profiling settings, variables and checks to a test's command. Return it with its warnings."""
        command = replace(command, profiling=self.profilers.profiling(command, build))
        env, left_off = side.paths.variables(command.env) if side.paths else (command.env, [])
        command = replace(
            command, env=env, warm_up_checks=side.warm_up_checks, causes=side.causes, paths=_paths(command, build)
        )
        return command, [command.warning, *left_off, *shadowed_program(build, command)]


def _paths(command: Command, build: Build) -> dict[str, str]:
    """Return the side's folders, each with the placeholder that replaces it when outputs are compared."""
    paths = {str(build.folder): "{build}", str(build.source): "{source}"}
    if build.environment:
        paths[str(build.environment.python.parent.parent)] = "{env}"
    # A standalone profile (`hotspots --label`) is compared with no other side, so its output keeps the real paths.
    return {
        path: placeholder
        for path, placeholder in paths.items()
        if len(Path(path).parts) > 2 and not command.is_standalone
    }
