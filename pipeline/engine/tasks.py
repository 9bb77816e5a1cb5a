"""From sides and tests to the tasks that workers run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.engine.conditions import Conditions
from pipeline.engine.search_paths import shadowed_program
from pipeline.engine.sides import Side
from pipeline.instruments import choosing
from pipeline.instruments.protocol import WatchedProgram
from pipeline.measure.work import Command, Profiling, Task
from pipeline.model.pairing import PairingRequest
from pipeline.model.runs import Case, Size, TestInfo
from pipeline.targets.exemptions import in_words
from pipeline.targets.inputs import pointers_in
from pipeline.targets.test import CannotRunError, Setting, Test
from variants.build.builds import Build
from variants.system.cache import digest
from variants.system.errors import UsageError
from variants.system.files import content_digest

DEFAULT_TIMEOUT_S = 600.0


class Prepared(NamedTuple):
    tasks: list[Task]
    tests: list[TestInfo]
    warnings: list[str]


def make_tasks(sides: Sequence[Side], tests: Sequence[Test], conditions: Conditions, *, profiled: bool) -> Prepared:
    maker = _Maker(sides, conditions, profiled)
    tasks, infos, warnings = [], [], []
    for test in tests:
        skip_reason, made = test.skip_reason, []
        try:
            made = [maker.task(test, size) for size in (() if skip_reason else test.sizes)]
        except CannotRunError as error:
            skip_reason = str(error)
        tasks += [case.task for case in made]
        warnings += [text for case in made for text in (*case.warnings, *test.warnings) if text]
        infos.append(_described(test, made, skip_reason))
    return Prepared(tasks, infos, [*(text for _, texts in maker.profilers.values() for text in texts), *warnings])


class _Made(NamedTuple):
    task: Task
    digest: str
    """Of the case's definition and input."""
    warnings: list[str]


def _described(test: Test, made: Sequence[_Made], skip_reason: str | None) -> TestInfo:
    """What is stored of a test."""
    traits = test.traits
    return TestInfo(
        test.name,
        test.sizes,
        test.size_label,
        traits.sizes_are_bytes,
        command=test.shown,
        skipped=skip_reason or "",
        unchecked=in_words(traits.unchecked),
        digests={
            str(case.task.case.size): digest(case.digest, traits.key) if traits.key else case.digest for case in made
        },
        unjudged=in_words(traits.unjudged),
    )


class _Maker:
    def __init__(self, sides: Sequence[Side], conditions: Conditions, profiled: bool) -> None:
        self._sides, self._conditions, self._profiled = sides, conditions, profiled
        self.profilers: dict[tuple[str, bool], tuple[Profiling | None, list[str]]] = {}
        """By side, and by whether the command is a Python script."""

    def task(self, test: Test, size: Size) -> _Made:
        sides, conditions = self._sides, self._conditions
        reference = conditions.reference or sides[0].build
        assert reference
        setting = Setting(
            reference,
            reference,
            size,
            conditions.workdir,
            tuple(filter(None, (side.build or side.last_build for side in sides))),
        )
        commands, warnings = {}, []
        for side in sides:
            if side.build and side.reuse != "all":
                command = test.command(replace(setting, build=side.build))
                commands[side.build.name], found = self._completed(command, side, side.build)
                warnings += found
        timeout_s = conditions.timeout_s or test.timeout_s or DEFAULT_TIMEOUT_S
        traits, has_reused_side = test.traits, any(side.reuse == "all" for side in sides)
        task = Task(
            Case(test.name, size),
            commands,
            timeout_s,
            check_output=not traits.unchecked,
            ignore_output=test.ignore_output,
            pairing=PairingRequest(test.pairing or "unset", in_words(traits.runs_alone), has_reused_side),
            profiles_only_changes=traits.profiles_only_changes,
        )
        first = test.command(setting)
        if test.required and all(s.build for s in sides) and all(one.missing for one in (first, *commands.values())):
            fix = "Correct the path or the build." if reference.step_digest else "Correct the path."
            raise UsageError(f"No side can run the test '{test.name}': {first.missing}. {fix}")
        warnings += [text for one in first.inputs if not one.link for text in pointers_in(one.source)]
        # Frozen inputs lie in folders named by their content.
        given = [content_digest(one.source) if one.link else one.source for one in first.inputs if one.is_named]
        key = digest(test.shown + first.warning, test.ignore_output, in_words(traits.unchecked), given)
        return _Made(task, key, warnings)

    def _completed(self, command: Command, side: Side, build: Build) -> tuple[Command, list[str]]:
        if self._profiled and not command.profiling:
            key = build.name, command.is_script
            if key not in self.profilers:
                program = WatchedProgram(build.source, build.environment if command.is_script else None)
                self.profilers[key] = _profiling(program, self._conditions)
            command = replace(command, profiling=self.profilers[key][0])
        env, left_off = side.paths.variables(command.env) if side.paths else (command.env, [])
        command = replace(command, env=env, watch=side.watch, causes=side.causes, paths=_paths(command, build))
        return command, [command.warning, *left_off, *shadowed_program(build, command)]


def _paths(command: Command, build: Build) -> dict[str, str]:
    paths = {str(build.folder): "{build}", str(build.source): "{source}"}
    if build.environment:
        paths[str(build.environment.python.parent.parent)] = "{env}"
    # A standalone profile is compared with no other side, and its reader wants the real paths.
    return {path: word for path, word in paths.items() if len(Path(path).parts) > 2 and not command.is_standalone}


def _profiling(program: WatchedProgram, conditions: Conditions) -> tuple[Profiling | None, list[str]]:
    """What the instruments need in order to watch a program, and a warning for each one that cannot."""
    ready = choosing.prepare(program, conditions.workdir, conditions.instrument_args)
    left = f"only {choosing.titles(list(ready.settings))}" if ready.settings else "no profiler"
    warnings = [f"{why} Timings are not affected, but {left} can find hotspots." for why in ready.unavailable.values()]
    return Profiling(program.root, ready.settings) if ready.settings else None, warnings
