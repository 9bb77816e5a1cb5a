"""Adds flags and variables to the command of a benchmark harness, such as pytest-benchmark or Google Benchmark.

They make the harness write its results, and run only the benchmarks that --tests asks for.
"""

import json
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.measure.work import SCRATCH, Command
from pipeline.readers.benchmarks.blas_bench import NAMING_FLAGS
from variants.build.file_kinds import is_elf

RESULTS_FILE = "perf-compare-results.json"
_RESULTS = f"{SCRATCH}/{RESULTS_FILE}"
MOST_FILTERED = 200
"""The most benchmarks that are named on one command line."""
_PYTEST_SUBSET = Path(__file__).resolve().with_name("pytest_subset.py")
_RUNNERS = ("make", "ninja", "cmake", "ctest", "tox", "nox", "just")
_SHELLS = ("sh", "bash", "dash", "zsh")
_LAUNCHERS = ("env", "srun", "mpirun", "mpiexec", "taskset", "numactl", "nice", "timeout", "stdbuf")
_ROCBLAS = r"rocblas-bench(?:\.\w+)?"
_ROCBLAS_IN_A_SCRIPT = re.compile(
    rf"(?:^|[;&|(\n]|\b(?:do|then|else|exec)\s)\s*(?:\w+=\S*\s+)*(?:(?:{'|'.join(_LAUNCHERS)})\s[^;&|\n]*?)?"
    rf"[\"']?(?:[^\s;&|]*/)?{_ROCBLAS}[\"']?(?=[\s;&|)]|$)"
)


def prepared(name: str, command: Command, wanted: Sequence[str]) -> Command:
    """Return the command with what a harness of the format `name` needs.

    `wanted` holds the patterns of --tests. The harness may still run more benchmarks than they match.
    """
    return _PREPARERS[name](command, wanted) if name in _PREPARERS and command.argv else command


def _pytest(command: Command, wanted: Sequence[str]) -> Command:
    # -rfE has pytest print its short summary, which is the only place that names the failed tests.
    flags = [f"--benchmark-json={_RESULTS}", "-rfE"]
    words = _words_of(wanted, r"test_\w+")
    inherited = command.env.get("PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", ""))
    if words and not re.search(r"(^|\s)-k", " ".join([*command.argv, inherited])):
        flags += ["-k", " or ".join(words)]
    return with_flags(command, flags, PYTEST_ADDOPTS=" ".join([inherited, *(f'"{flag}"' for flag in flags)]).strip())


def _google(command: Command, wanted: Sequence[str]) -> Command:
    settings = {"benchmark_out": _RESULTS, "benchmark_out_format": "json"}
    words = _words_of(wanted, r"[A-Za-z_]\w+")
    if words and "benchmark_filter" not in " ".join([*command.argv, *command.env, *os.environ]).lower():
        settings["benchmark_filter"] = "|".join(words)
    flags = [f"--{name}={value}" for name, value in settings.items()]
    variables = {name.upper(): value for name, value in settings.items()}
    # Several programs in one script overwrite each other's file, so their results must also be printed.
    shown = command.env.get("BENCHMARK_FORMAT", "json")
    return with_flags(command, flags, BENCHMARK_FORMAT=shown, **variables)


def _blas(command: Command, wanted: Sequence[str]) -> Command:
    """Add the flags that make rocblas-bench print the columns by which its results are named.

    hipblaslt-bench is left alone: it prints them anyway, and refuses --log_datatype.
    """
    argv = command.argv
    flags = [flag for flag in NAMING_FLAGS if flag not in " ".join(argv)]
    first = posixpath.basename(argv[0])
    if first in _SHELLS and any(re.match(r"-\w*c", word) for word in argv[1:]):
        scripts = (_ROCBLAS_IN_A_SCRIPT.sub(lambda call: " ".join([call[0], *flags]), word) for word in argv)
        return replace(command, argv=tuple(scripts))
    # Choose the words that may name the program: any word after a launcher, none after a build tool, and otherwise the
    # first two, since the second may be a script for an interpreter.
    if first in _LAUNCHERS:
        programs = argv
    elif first in _RUNNERS:
        programs = ()
    else:
        programs = argv[:2]
    is_rocblas = any(re.fullmatch(_ROCBLAS, posixpath.basename(word)) for word in programs)
    return replace(command, argv=(*argv, *flags)) if is_rocblas else command


def _go(command: Command, wanted: Sequence[str]) -> Command:
    """Add -bench if it is missing, since Go runs no benchmark without it."""
    program, *args = command.argv
    if any(re.match(r"--?(test\.)?bench(=|$)", word) for word in args):
        return command
    if posixpath.basename(program) == "go" and "test" in args:
        # The flags go at the end, but before -args: all that follows -args goes to the test program, and a flag must
        # not split the list of packages.
        end = args.index("-args") if "-args" in args else len(args)
        run = [] if any(re.match(r"--?run(=|$)", word) for word in args) else ["-run=^$"]
        return replace(command, argv=(program, *args[:end], "-bench=.", *run, *args[end:]))
    return replace(command, argv=(program, "-test.bench=.", *args)) if program.endswith(".test") else command


def with_flags(command: Command, flags: Sequence[str], **variables: str) -> Command:
    """Add the variables to the command, and the flags too unless the harness runs inside a script or a build tool.

    Such a wrapper would lose or refuse the flags, but it passes the variables on.
    """
    program, *args = command.argv
    name = posixpath.basename(program)
    is_wrapped = (
        name in _RUNNERS or "--" in args or (name in _SHELLS and any(re.match(r"-\w*c", word) for word in args))
    )
    return replace(command, argv=(*command.argv, *(() if is_wrapped else flags)), env={**command.env, **variables})


def exactly(name: str) -> str:
    """Return a regular expression, in the dialects of both C++ and Go, that matches just this text."""
    return re.sub(r"[.^$*+?()\[{|\\]", r"\\\g<0>", name)


def google_filter(names: Sequence[str]) -> str:
    return f"--benchmark_filter=^({'|'.join(map(exactly, names))})$"


def starts_the_harness_itself(command: Command) -> bool:
    """Whether the command's program is a compiled one of the project, and not a script or a launcher."""
    program = posixpath.join(command.cwd, command.argv[0]) if command.argv else ""
    is_a_tool = posixpath.basename(program) in (*_RUNNERS, *_SHELLS, *_LAUNCHERS) or command.is_script
    return is_elf(program) and not is_a_tool and "--" not in command.argv


def _some_of_pytest(command: Command, names: Sequence[str]) -> Command | None:
    if command.argv[1:3] != ("-m", "pytest") or len(names) > MOST_FILTERED:
        return None
    return replace(command, argv=(command.argv[0], str(_PYTEST_SUBSET), json.dumps(names), *command.argv[3:]))


def _words_of(wanted: Sequence[str], form: str) -> list[str]:
    """Turn the patterns of --tests into words for the harness's own filter, such as 'test_sort' for 'test_sort[100]'.

    Each word matches the regular expression `form`. If a pattern has no such word, nothing can be filtered, and the
    list is empty.
    """
    candidates = [re.findall(rf"\b{form}", re.split(r"\[| \(", pattern)[0], re.ASCII) for pattern in wanted]
    return list(dict.fromkeys(words[-1] for words in candidates)) if all(candidates) else []


_PREPARERS: dict[str, Callable[[Command, Sequence[str]], Command]] = {
    "pytest-benchmark": _pytest,
    "google-benchmark": _google,
    "go": _go,
    "blas-bench": _blas,
}
ONLY_BENCHMARKS = {"pytest-benchmark": _some_of_pytest}
"""The `Command.only_benchmarks` of each format that can be told which benchmarks to time.

Google Benchmark cannot. Its filter leaves the others out altogether, which changes a benchmark that relies on them.
"""
