"""`perf-compare -- PROGRAM ARGS` without a configuration: each side runs that command on its own files."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.measure.work import Command
from pipeline.model.names import listing
from pipeline.targets.command_paths import SOURCE, CommandPaths
from pipeline.targets.config import FILE_NAME
from pipeline.targets.kinds import Process
from pipeline.targets.options import TargetOptions
from pipeline.targets.target import ProjectLocation, Target
from pipeline.targets.test import CommandContext, Test
from variants.build.builds import Recipe
from variants.build.resolving import is_project
from variants.git.repository import Repository
from variants.system.errors import SideError, UsageError
from variants.system.files import content_digest, start_of
from variants.system.text import decode_output

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# The profiler starts a script without the interpreter's options, so these options are passed as the equivalent
# environment variables.
_AS_VARIABLE = {"-u": ("PYTHONUNBUFFERED", "1"), "-O": ("PYTHONOPTIMIZE", "1"), "-OO": ("PYTHONOPTIMIZE", "2")}
_CAUSES = (
    (
        r"No such file|FileNotFoundError|No module named|: not found|No rule to make target",
        "Each version runs in a fresh checkout, which has only the files that git tracks and those that the command "
        f"names. If it needs more, run 'perf-compare init'. Then, in {FILE_NAME}, list input files under harness, "
        "Python packages under packages, and the command that generates files under build.",
    ),
)


@dataclass(frozen=True)
class _CommandLine:
    """The user's command, taken apart, with `SOURCE` standing for the side's own folder."""

    words: tuple[str, ...]
    """The program and its arguments. If `python` is set, these are the words after the interpreter."""
    env: Mapping[str, str]
    python: str | None = None
    is_script: bool = False


def load(start: Path, repository: Repository | None, options: TargetOptions) -> tuple[ProjectLocation, Target]:
    """Make a target whose only test is the command that the user typed."""
    if options.workload:
        raise UsageError("--workload has no effect on a command without a configuration. Name the file in it.")
    root = repository.root if repository else (options.branch_dir or start).resolve()
    start = start if repository else root
    # Folders that the user supplies as sides already have their built programs and their inputs.
    are_ready = options.branch_dir and (options.baseline_dir or options.no_baseline)
    paths = CommandPaths(root, start, None if are_ready else repository, options.args)
    line = _line(options.args, paths)
    harness = paths.harness()
    recipe = Recipe(homes=(".",), python=bool(line.python), interpreter=line.python, harness=harness)
    folder = os.path.relpath(start, root)

    def command(context: CommandContext) -> Command:
        return _command(line, folder, paths, context)

    # In a repository of several packages, the one around the current folder comes first.
    enclosing = [path for path in (start, *start.parents) if root in path.parents and is_project(path)][:1]
    homes = [os.path.relpath(path, root) for path in (*enclosing, root)]
    test = Test("ad-hoc", shlex.join(options.args), command, Process(may_be_a_harness=True), required=True)
    target = Target(root.name, recipe, {}, ad_hoc=lambda _: test, causes=_CAUSES)
    target = replace(target, import_paths=tuple(path for home in homes for path in (home, f"{home}/src")))
    if line.is_script:
        if line.words[0] == "-m":
            target = replace(target, module=line.words[1])
        else:
            script = os.path.join(folder, line.words[0]).rpartition(f"{SOURCE}/")[2]
            target = replace(target, entries=(script,))
    if harness:
        warning = (
            f"Git does not track {listing(harness.paths)}, or not all of that, so every version got your copy. "
            "Only the rest is compared."
        )
        target = replace(target, warnings=(warning,))
    return ProjectLocation(root, "."), target


def _line(args: Sequence[str], paths: CommandPaths) -> _CommandLine:
    """Split the typed words into leading variables, the interpreter if it is Python, and the rest."""
    words, env = list(args), {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        env[name] = paths.in_text(value)
    if not words:
        raise UsageError("After -- there are only variables. Add the program, as in: -- N=5 python3 tool.py")
    executable = _program(words[0], paths.start, env.get("PATH"))
    if _PYTHON.fullmatch(os.path.basename(words[0])) and executable:
        return _python_line(_behind_shim(str(executable), paths.start), words[1:], env, paths)
    is_in_checkout = executable and paths.is_project_file(executable)
    program = paths.program(str(executable) if is_in_checkout and "/" not in words[0] else words[0])
    rest = [paths.argument(word) for word in words[1:]]
    if executable and (python := _python_of(executable)):
        python = _behind_shim(python, paths.start)
        return _CommandLine((program if "/" in program else str(executable), *rest), env, python, is_script=True)
    return _CommandLine((program, *rest), env)


def _program(word: str, start: Path, search_path: str | None) -> Path | None:
    """Find the program that the command's first word names.

    Return None for a path that does not exist here, since a side may still have it.
    """
    if "/" in word:
        path = Path(os.path.normpath(start / word))
        if path.is_file() and not os.access(path, os.X_OK):
            raise UsageError(f"{word} is not executable. Put its interpreter before it, or run: chmod +x {word}")
        return path if path.is_file() else None
    if on_path := shutil.which(word, path=search_path):
        return Path(on_path).absolute()
    if re.search(r"\s", word):
        fix = f"Leave out the quotes; for pipes and the like, write: -- sh -c {shlex.quote(word)}"
    elif (start / word).is_file():
        fix = f"For the file here, write {'python3 ' if word.endswith('.py') else './'}{word}."
    else:
        fix = "Check its name, or activate the environment that has it."
    raise UsageError(
        f"There is no program '{word}' on PATH. Without a {FILE_NAME}, the words after -- are a whole command. {fix}"
    )


def _python_line(python: str, args: Sequence[str], env: dict[str, str], paths: CommandPaths) -> _CommandLine:
    """Take apart the arguments of a Python interpreter, and find out whether they run a script or module."""
    words = list(args)
    while words and words[0] in _AS_VARIABLE:
        env.update([_AS_VARIABLE[words.pop(0)]])
    if words and re.fullmatch(r"-m\w[\w.]*", words[0]):
        words[:1] = ["-m", words[0][2:]]
    if len(words) > 1 and words[0] == "-m":
        paths.module(words[1])
        return _CommandLine((*words[:2], *map(paths.argument, words[2:])), env, python, is_script=True)
    if words and not words[0].startswith("-"):
        is_script = not (paths.start / words[0]).is_dir()
        return _CommandLine(
            (paths.program(words[0], is_file=True), *map(paths.argument, words[1:])), env, python, is_script
        )
    return _CommandLine(tuple(map(paths.argument, words)), env, python)


def _python_of(script: Path) -> str | None:
    """The interpreter that a script's first line names, if that is a plain Python."""
    match = re.match(r"#!\s*(?:\S*/env\s+)?(\S+)[ \t]*\n", decode_output(start_of(script, 512)))
    return shutil.which(match[1]) if match and _PYTHON.fullmatch(os.path.basename(match[1])) else None


def _behind_shim(python: str, start: Path) -> str:
    """Return the real interpreter behind a version manager's shim, such as pyenv's.

    A shim chooses the version by the current folder, and its start-up time would dilute every change.
    """
    if Path(python).parent.name != "shims":
        return python
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        argv = [python, "-c", "import sys; print(sys.executable)"]
        done = subprocess.run(argv, cwd=start, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
        return shutil.which(os.fsdecode(done.stdout.strip())) or python
    return python


def _command(line: _CommandLine, folder: str, paths: CommandPaths, context: CommandContext) -> Command:
    """Return one side's version of the command. `folder` is where it was typed, relative to the checkout's root."""
    build = context.build
    for path in (folder, *paths.needed):
        if not (build.source / path).exists():
            if any((other.source / path).exists() for other in context.builds):
                raise _lacking(build.name, path, paths)
            return Command((), missing=f"it has no {path}")

    def placed(text: str) -> str:
        return text.replace(SOURCE, str(build.source))

    python = [str(build.environment.python)] if line.python and build.environment else []
    return Command(
        (*python, *map(placed, line.words)),
        cwd=os.path.normpath(build.source / folder),
        env={name: placed(value) for name, value in line.env.items()},
        is_script=line.is_script,
        warning=_about_the_inputs(paths.own_inputs, context),
    )


def _lacking(side: str, path: str, paths: CommandPaths) -> SideError:
    """Make the error for a side that lacks a file which the command needs and which another side has."""
    configuration = paths.as_configuration(f"harness = {json.dumps([path], ensure_ascii=False)}")
    return SideError(
        side,
        f"{side} has no {path}, so there is nothing to compare. If that is a benchmark or its input, and not the code "
        "to be judged, every version can get your copy. Write this file, "
        f"and run perf-compare alone:\n\n{configuration}",
    )


def _about_the_inputs(paths: Sequence[str], context: CommandContext) -> str:
    """Return a warning if the sides have different versions of these input files, or else an empty string."""

    def versions(path: str) -> set[str]:
        copies = (build.source / path for build in context.builds)
        return {content_digest(copy) if copy.exists() else "" for copy in copies}

    differing = [path for path in paths if len(versions(path)) > 1]
    if not differing:
        return ""
    return (
        f"The versions differ in {listing(differing)}, and each uses its own, so they may not do the same work. "
        "To give "
        "all the same, list it in harness in a perf-compare.toml, or name a copy outside the repository."
    )
