"""Makes the target that a perf-compare.toml describes, or adds that file's tests to a built-in target."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.measure.work import SCRATCH, Command, RunInput
from pipeline.model.metrics import BUILT_IN
from pipeline.targets import inputs
from pipeline.targets.asv.settings import benchmark_folder
from pipeline.targets.asv.suite import Suite
from pipeline.targets.config import ASV, FILE_NAME, Config, TargetTable, TestTable
from pipeline.targets.kinds import Process, configured_kind, size_label
from pipeline.targets.options import TargetOptions
from pipeline.targets.target import ProjectLocation, Target
from pipeline.targets.test import CommandContext, Test
from variants.build.builds import Build, BuildStep, Recipe
from variants.build.file_kinds import is_source
from variants.build.locks import workspace_of
from variants.system.errors import UsageError, did_you_mean

IMPORT_PATHS = (".", "src")
# {{name}} is a literal {name}, and ${name} is the shell's.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")
_BUILD_PLACEHOLDERS = ("source", "build", "python")


def configured_target(config: Config, file: Path, location: ProjectLocation, options: TargetOptions) -> Target:
    """Make the target of a project that its perf-compare.toml describes in full."""
    table = config.target
    if options.runs_tests and not config.tests and not options.args:
        without = " To compare only the GPU kernels in the builds: perf-compare kernels" if table.build else ""
        raise UsageError(
            f"{file} has no tests. Add one to it, such as:\n\n"
            '[tests.mine]\ncommand = ["./benchmark.sh"]\n\n'
            f"If the file sets entry, you can also give that program's arguments after --.{without}"
        )
    for key, path in (("entry", table.entry), ("requirements", table.requirements)):
        if path and posixpath.isabs(path):
            raise UsageError(f"{file}: {key} is '{path}', but each variant has its own. Make it relative to this file.")
        if path and not (table.build and key == "entry") and not _anywhere(path, location, options):
            raise UsageError(f"{file}: {key} is '{path}', but there is no {location.folder / path}. Correct the path.")
    words = [*(table.build or []), *(word for test in config.tests.values() for word in _words(test))]
    _check_placeholders(table.build or [], _BUILD_PLACEHOLDERS, f"{file}: build")
    _check_command(table.build or [], file, f"{file}: build", _shared(config, file))
    paths = (".", *table.include, *_workspace(table, location))
    if any(posixpath.normpath(f"{location.home}/{path}").startswith("..") for path in paths):
        raise UsageError(f"{file}: include names a folder outside the repository. Keep to folders inside it.")
    is_python = table.entry or table.module or table.requirements or table.install or table.packages
    has_asv = any(test.format == ASV for test in config.tests.values())
    recipe = Recipe(
        homes=(location.home,),
        hints=(FILE_NAME, *([table.entry] if table.entry else [])),
        paths=paths,
        submodules=paths,
        measured=paths,
        python=bool(is_python or has_asv or any("{python}" in word for word in words)),
        requirements=table.requirements,
        install=table.install,
        named=(*filter(None, [table.requirements]), *table.include),
        step=partial(_build_step, table.build) if table.build else None,
        incremental=table.incremental,
        step_name=shlex.join(table.build or []),
    )
    entries = (table.entry,) if table.entry else ()
    target = Target(
        location.folder.name, recipe, {}, entries, import_paths=IMPORT_PATHS, pairing="unset", module=table.module or ""
    )
    ad_hoc = partial(_ad_hoc, target) if target.python_program else None
    return with_tests(replace(target, ad_hoc=ad_hoc), config, file, location, options)


def _workspace(table: TargetTable, location: ProjectLocation) -> list[str]:
    """If the project is a member of a uv workspace, return its root, which has the lock file and all members."""
    project = (location.folder / (table.requirements or "pyproject.toml")).resolve()
    if project.name != "pyproject.toml" or not (table.requirements or table.install):
        return []
    top = (location.folder / os.path.relpath(".", location.home)).resolve()
    root = workspace_of(project.parent, top)
    return [os.path.relpath(root, location.folder)] if root and not root.is_relative_to(location.folder) else []


def _shared(config: Config, file: Path) -> tuple[Path, ...]:
    paths = tuple(file.parent / os.path.expanduser(path) for path in config.target.shared)
    for path in paths:
        if not path.exists():
            raise UsageError(f"{file}: shared names {path}, which does not exist. Correct the path.")
    return tuple(path.resolve() for path in paths)


def _words(table: TestTable) -> list[str]:
    """Return all the texts of a test that may hold placeholders."""
    return [*(table.command or table.args or []), *table.env.values()]


def with_tests(target: Target, config: Config, file: Path, location: ProjectLocation, options: TargetOptions) -> Target:
    """Add the file's tests, suites and packages to the target. A test replaces a built-in one of the same name."""
    if config.target.install and not target.recipe.install:
        raise UsageError(f"{file}: {target.name} runs from its source, so install has no effect. Leave it out.")
    if any(test.handling.has_benchmarks for suite in target.suites.values() for test in suite):
        own_names = {name for table in config.tests.values() for name in table.metrics}
        for metric in BUILT_IN:
            if metric.of_curve and metric.name in own_names:
                raise UsageError(f"{file}: {target.name} has a metric {metric.name} already. Give yours another name.")
    recipe = replace(target.recipe, packages=tuple(config.target.packages), shared=_shared(config, file))
    target = replace(target, recipe=recipe)
    # A configured test runs in lockstep only if the configuration or the command line allows it.
    configured_tests = {
        name: replace(
            _asv_test(name, table, file, location)
            if table.format == ASV
            else _test(name, table, target, file, options),
            pairing=table.pairing or config.target.pairing or "unset",
        )
        for name, table in config.tests.items()
    }
    tests = {**{test.name: test for test in target.suites.get("all", ())}, **configured_tests}
    suites = {name: [configured_tests.get(test.name, test) for test in suite] for name, suite in target.suites.items()}
    for suite, names in config.suites.items():
        for name in names:
            if name not in tests:
                raise UsageError(
                    f"{file}: the suite '{suite}' names the test '{name}', which does not exist."
                    f"{did_you_mean(name, tests)} These do: {', '.join(tests)}."
                )
        suites[suite] = [tests[name] for name in dict.fromkeys(names)]
    if (
        options.workload
        and not target.suites
        and not any("{workload}" in test.shown for test in configured_tests.values())
    ):
        raise UsageError(f"--workload has no effect: no test in {file} uses {{workload}}. Leave it out.")
    return replace(
        target, suites={**suites, "all": list(tests.values())}, pairing=config.target.pairing or target.pairing
    )


def _asv_test(name: str, table: TestTable, file: Path, location: ProjectLocation) -> Test:
    _check_placeholders(_words(table), _BUILD_PLACEHOLDERS, f"{file}: [tests.{name}]")

    def variables(build: Build) -> dict[str, str]:
        return dict(zip(table.env, _filled(list(table.env.values()), _build_values(build)), strict=True))

    folder = benchmark_folder(location.folder, f"{file}: [tests.{name}]")
    return Suite(name, folder, variables, repr(table.env), table.timeout_s).as_test()


def _anywhere(path: str, location: ProjectLocation, options: TargetOptions) -> bool:
    """Whether some side may have the file: it is in the checkout, or the branch is another revision or folder."""
    return (location.folder / path).exists() or bool(options.pr or options.branch_ref or options.branch_dir)


def _test(name: str, table: TestTable, target: Target, file: Path, options: TargetOptions) -> Test:
    where = f"{file}: [tests.{name}]"
    words = table.command or table.args or []
    if not table.command and not target.python_program:
        raise UsageError(f"{where} needs a program: set entry or module under [target], or give the test a command.")
    _check_command(table.command or [], file, where, target.recipe.shared)
    uses = _check_placeholders(_words(table), (*_BUILD_PLACEHOLDERS, "workload", "size", "scratch"), where)
    workload = options.workload or (table.workload and file.parent / table.workload) if "workload" in uses else None
    for placeholder, key, value in (
        ("size", "sizes", table.sizes),
        ("workload", "workload", workload or table.workload),
    ):
        if placeholder in uses and not value:
            raise UsageError(f"{where} uses {{{placeholder}}} but has no {key}. Add that key.")
        if value and placeholder not in uses:
            raise UsageError(f"{where} has {key} but never uses {{{placeholder}}}. Put it into the arguments.")
    if workload and not workload.exists():
        raise UsageError(f"{where}: the workload {workload} does not exist. Correct the path.")
    variables = [f"{key}={value}" for key, value in table.env.items()]
    ignore_output = (*table.ignore_output, *(() if table.command else target.ignore_output))
    return Test(
        name,
        shown=shlex.join([*variables, *(() if table.command else target.python_program), *words]),
        plain_command=partial(_command, table, target, workload or None, options.own_workloads),
        kind=configured_kind(table, ignore_output),
        sizes=tuple(table.sizes or [None]),
        size_label=size_label(table),
        timeout_s=table.timeout_s,
        ignore_output=ignore_output,
        workload=workload or None,
        has_kernel_times=table.kernel_times,
        required=True,
    )


def _command(
    table: TestTable, target: Target, workload: Path | None, own_workloads: bool, context: CommandContext
) -> Command:
    """Return one side's command for a configured test, with its placeholders filled in."""
    build = context.build
    values = {**_build_values(build), "size": str(context.size), "scratch": SCRATCH}
    copies: tuple[RunInput, ...] = ()
    if workload:
        source = build.source / str(table.workload) if own_workloads else workload.resolve()
        if not source.exists():
            return Command((), missing=f"it has no {table.workload}")
        copies = (RunInput(inputs.cached_copy(source, context.workdir), source.name),)
        values["workload"] = f"{SCRATCH}/{source.name}"
    words = _filled(table.command or table.args or [], values)
    if lacking := _lacking_input(table.command[1:] if table.command else table.args or [], context):
        fix = f'To give every version your copy, set workload = "{lacking}" in the test, and write {{workload}} there'
        command = Command((), missing=f"it has no {lacking}. {fix}")
    elif not table.command:
        command = target.python_command(build, words)
    elif "/" in words[0] and SCRATCH not in words[0] and not (build.source / words[0]).exists():
        command = Command((), missing=f"it has no {table.command[0]}")
    else:
        is_script = table.command[0] == "{python}" and len(words) > 1 and (words[1] == "-m" or words[1].endswith(".py"))
        command = Command(tuple(words), is_script=is_script)
    env = dict(zip(table.env, _filled(list(table.env.values()), values), strict=True))
    return replace(command, cwd=str(build.source), inputs=copies, env=env)


def _lacking_input(arguments: Sequence[str], context: CommandContext) -> str:
    """Return a file of data that the arguments name, and that another side has but this one does not.

    Many programs go on without their input, and would then seem far faster. One whose script is lacking fails anyway.
    """
    for name in (word.rpartition("=")[2].removeprefix("{source}/") for word in arguments):
        is_elsewhere = any(os.path.isfile(build.source / name) for build in context.builds)
        if is_elsewhere and not os.path.exists(context.build.source / name) and not is_source(name):
            return name
    return ""


def _ad_hoc(target: Target, args: Sequence[str]) -> Test:
    """Make the test that runs the project's script or module with the arguments typed after `--`."""

    def command(context: CommandContext) -> Command:
        words, copies = inputs.named_in(args, context.workdir)
        return replace(target.python_command(context.build, words), inputs=copies)

    shown = shlex.join([*target.python_program, *args])
    return Test("ad-hoc", shown, command, Process(may_be_a_harness=True), required=True)


def _build_step(template: Sequence[str], build: Build) -> BuildStep:
    return BuildStep([*_filled(template, _build_values(build)), *build.args], cwd=build.source)


def _build_values(build: Build) -> dict[str, str]:
    python = str(build.environment.python) if build.environment else "python3"
    return {"source": str(build.source), "build": str(build.folder), "python": python}


def _filled(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda match: match[1] or values[match[2]], word) for word in words]


def _check_command(words: Sequence[str], file: Path, where: str, shared: Sequence[Path]) -> None:
    """Refuse a command that names a path in the user's checkout, or that was written as one string for a shell."""
    for path in (Path(text) for word in words for text in re.findall(r"(?<![\w.}/])/[^\s\"';:]+", word)):
        in_environment = any((folder / "pyvenv.cfg").exists() for folder in path.parents)
        if path.is_relative_to(file.parent) and not (in_environment or any(map(path.is_relative_to, shared))):
            raise UsageError(
                f"{where} would run your own checkout for every version. Write {{source}} for {file.parent}. "
                "If every version "
                f"is meant to use your {path.name}, list it in shared = [...] under [target]."
            )
    if len(words) == 1 and re.match(r"[\w.-]+\s", words[0]) and not os.path.exists(file.parent / words[0]):
        raise UsageError(
            f"{where}: no shell splits the command '{words[0]}'. Make each word an item, as in "
            f'{json.dumps(words[0].split()[:2])}; or for pipes, write ["sh", "-c", "..."].'
        )


def _check_placeholders(words: Sequence[str], known: Sequence[str], where: str) -> set[str]:
    """Refuse any placeholder that is not `known`, and return the names of those that are used."""
    used = {match[2] for word in words for match in _PLACEHOLDER.finditer(word) if match[2]}
    if unknown := used.difference(known):
        name = min(unknown)
        raise UsageError(
            f"{where} uses the unknown placeholder {{{name}}}. Known: {', '.join(f'{{{k}}}' for k in known)}. "
            f"For the text itself, write {{{{{name}}}}}."
        )
    return used
