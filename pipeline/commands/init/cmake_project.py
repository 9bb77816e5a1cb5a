"""Recognises a CMake project with Google Benchmark.

Its targets are often made by loops and functions, so CMake itself is asked for them. They are guessed from the scripts
only if that fails.
"""

import json
import logging
import os
import posixpath
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pipeline.commands.init.compiled_project import cmake_settings
from pipeline.commands.init.draft import Finding, literal
from pipeline.commands.init.hip_project import HipCode
from pipeline.commands.init.tree import Tree, benchmark_folder
from variants.system.process import Launch, Supervisor, end_of, inherited_env

log = logging.getLogger(__name__)
TIMEOUT_S = 120
LIMIT_GB = 1
_SOURCES = "cc|cpp|cxx|cu|hip"
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]benchmark/benchmark\.h[>"]', re.MULTILINE)
_REGISTRATION = re.compile(
    r"\bBENCHMARK(_(MAIN|CAPTURE|TEMPLATE\w*|F|REGISTER_F))?\s*\(|\bbenchmark::RegisterBenchmark\s*\("
)
_SWITCH = re.compile(r"BENCH(ES|MARKS?|MARKING)?(_?(TESTS?|ENABLED?|BUILD))?$")
"""Matches the name of an option that turns the benchmarks on, such as BUILD_BENCHMARKS."""
# Matches the options to leave alone: Google Benchmark's own, those that say where it comes from, and those that turn
# something off.
_NO_SWITCH = re.compile(
    r"^BENCHMARK_(ENABLE_|BUILD_32|USE_)|SYSTEM|DOWNLOAD|FETCH|EXTERNAL|BUNDLED|DISABLE|SKIP|(^|_)NO_"
)


class _Program(NamedTuple):
    target: str
    path: str
    """The program's path, as the first word of its test's command."""
    sources: tuple[str, ...]
    """The program's source files that define benchmarks."""


class _Build(NamedTuple):
    """The options with which to configure the project, and the benchmark programs that it then builds."""

    options: tuple[str, ...]
    programs: Sequence[_Program] = ()
    trouble: str = ""
    """Why CMake could not name the programs, so that they must be guessed."""


def google_benchmarks(tree: Tree, hip: HipCode | None) -> Finding | None:
    if "CMakeLists.txt" not in tree.names:
        return None
    sources = [name for name in tree.own(rf"\.({_SOURCES})$") if _REGISTRATION.search(tree.text(name))]
    # Other libraries have a BENCHMARK macro too, and a header of the project may include Google's.
    if not any(_INCLUDE.search(tree.text(name)) for name in (*sources, *tree.own(r"\.(h|hh|hpp)$"))) or not sources:
        return None
    scripts = {name: re.sub(r"#.*", "", tree.text(name)) for name in tree.own(r"(^|/)CMakeLists\.txt$|\.cmake$")}
    build = _ask_cmake(tree, list(_ways_to_configure(scripts, sources)), sources, hip)
    programs = build.programs or _guessed(scripts, sources)
    if not programs:
        return None
    settings = cmake_settings(
        list(map(shlex.quote, build.options)), [shlex.quote(program.target) for program in programs], hip
    )
    tests = {program.target: {"command": [program.path], "format": "google-benchmark"} for program in programs}
    # Only files that are named like benchmarks go under the `harness` key, which gives all sides the same copy. Any
    # other file may also hold the code under test.
    named = (name for program in programs for name in program.sources if re.search(r"(?i)bench|perf|(^|[/_])bm_", name))
    note = f"Check the targets in build, and the paths in the tests: they are guessed, because {build.trouble}"
    return Finding(
        f"a CMake project with Google Benchmark ({', '.join(tests)})",
        settings,
        harness=[benchmark_folder(name) or name for name in named],
        tests=tests,
        notes=[note] if build.trouble else [],
    )


def _ways_to_configure(scripts: dict[str, str], sources: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yields sets of options with which CMake may build the benchmarks, the likeliest first."""
    text = "\n".join(scripts.values())
    options = dict.fromkeys(re.findall(r"(?i)option\s*\(\s*(\w+)", text))
    switches = dict.fromkeys([*options, *re.findall(r"(?i)\bif\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_\w+)\s*\)", text)])
    on = [f"-D{name}=ON" for name in switches if _SWITCH.search(name.upper()) and not _NO_SWITCH.search(name.upper())]
    tests = [name for name in options if re.search(r"(?i)test(s|ing)?$", name) and not _NO_SWITCH.search(name.upper())]
    tests = [name for name in tests if "BENCH" not in name.upper()]
    # Tests need packages of their own, so they are turned off first. But some projects build benchmarks only with them.
    yield ("-S", ".", *on, *(f"-D{name}=OFF" for name in tests))
    if tests:
        yield ("-S", ".", *on, *(f"-D{name}=ON" for name in tests))
    folder = benchmark_folder(sources[0])
    if folder and re.search(r"(?im)^\s*project\s*\(", scripts.get(f"{folder}/CMakeLists.txt", "")):
        yield ("-S", folder, *on)


def _ask_cmake(tree: Tree, ways: Sequence[tuple[str, ...]], sources: Sequence[str], hip: HipCode | None) -> _Build:
    """Returns the first way to configure that gives benchmark programs.

    It configures a copy of the project, since configuring may write among the sources.
    """
    if shutil.which("cmake") is None:
        return _Build(ways[0], trouble="cmake is not on PATH.")
    paths = [tree.folder / name for name in tree.names if os.path.lexists(tree.folder / name)]
    files = [
        file for path in paths for file in (path.rglob("*") if path.is_dir() and not path.is_symlink() else [path])
    ]
    if sum(file.lstat().st_size for file in files) > LIMIT_GB << 30:
        return _Build(ways[0], trouble=f"the project has over {LIMIT_GB} GB, and CMake is asked about a copy.")
    log.info("Asking CMake for the benchmark programs")
    troubles = []
    with tempfile.TemporaryDirectory(prefix="perf-compare-") as scratch:
        source = Path(scratch, "source").resolve()
        for file in (file for file in files if file.is_symlink() or file.is_file()):
            copy = source / file.relative_to(tree.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy, follow_symlinks=False)
        for number, options in enumerate(ways):
            folder = source.parent / f"build-{number}"
            trouble = _configure(source, folder, options, hip)
            if not trouble and (programs := _programs(source, folder, sources)):
                return _Build(options, programs)
            troubles.append(trouble or f"CMake builds no program from {sources[0]} with the options in build.")
    # Without an option for the benchmarks, they may be built only along with the tests, which then must stay on.
    has_a_switch = any(option.endswith("=ON") for option in ways[0])
    guess = tuple(option for option in ways[0] if has_a_switch or not option.endswith("=OFF"))
    return _Build(guess, trouble=troubles[0])


def _configure(source: Path, folder: Path, options: Sequence[str], hip: HipCode | None) -> str:
    """Runs CMake with a query for its file API. Returns what went wrong, or an empty string."""
    query = folder / ".cmake/api/v1/query/codemodel-v2"
    query.parent.mkdir(parents=True)
    query.touch()
    output = folder.with_suffix(".log")
    argv = ["cmake", "-B", str(folder), "-DCMAKE_BUILD_TYPE=Release", *options, *(hip.cmake_options if hip else ())]
    env = {**inherited_env(), **(hip.variables if hip else {})}
    with Supervisor() as supervisor:
        outcome = supervisor.run(Launch(argv, cwd=source, env=env, stdout=output, stderr=output, timeout_s=TIMEOUT_S))
    if outcome.ok:
        return ""
    log_text = end_of(output, lines=200).replace(f"{source}/", "")
    error = re.search(r"CMake Error.*(\n+ .*){0,3}", log_text)
    return (
        f"configuring failed here: {' '.join(error[0].split())}"
        if error
        else f"configuring failed, or took over {TIMEOUT_S} s."
    )


def _programs(source: Path, folder: Path, sources: Sequence[str]) -> list[_Program]:
    """Returns the executables that are built from any of `sources`, from the reply of CMake's file API."""
    reply, wanted = folder / ".cmake/api/v1/reply", {source / name: name for name in sources}
    models = [json.loads(file.read_bytes()) for file in reply.glob("codemodel-v2-*.json")]
    programs = []
    for model in models:
        configurations = sorted(model["configurations"], key=lambda configuration: configuration["name"] != "Release")
        targets = [
            json.loads((reply / entry["jsonFile"]).read_bytes()) for entry in configurations[0].get("targets", ())
        ]
        for target in (target for target in targets if target["type"] == "EXECUTABLE"):
            files = (Path(model["paths"]["source"], entry["path"]) for entry in target.get("sources", ()))
            if benchmark_sources := tuple(wanted[file] for file in files if file in wanted):
                path = _placed(folder / target["artifacts"][0]["path"], source, folder)
                programs.append(_Program(target["name"], path, benchmark_sources))
    return sorted(programs)


def _placed(program: Path, source: Path, folder: Path) -> str:
    """Returns a program's path under `{build}`, or under `{source}` if the project puts it among the sources."""
    word, top = ("{source}", source) if program.is_relative_to(source) else ("{build}", folder)
    return f"{word}/{literal(os.path.relpath(program, top))}"


def _guessed(scripts: dict[str, str], sources: Sequence[str]) -> list[_Program]:
    """Guesses the program of each source file from the CMake scripts.

    It is the target that names the file. Failing that, a file in a folder of benchmarks is taken to have a target of
    its own name.
    """
    programs: dict[str, _Program] = {}
    for source in map(PurePosixPath, sources):
        naming = rf"(?i)(?:add_executable|target_sources)\s*\(\s*([\w.+-]+)\s[^)]*\b{re.escape(source.name)}"
        named = [(name, match[1]) for name, text in scripts.items() if (match := re.search(naming, text))]
        if named or benchmark_folder(str(source)):
            script, target = named[0] if named else (str(source), source.stem)
            path = posixpath.join("{build}", literal(posixpath.dirname(script)), literal(target))
            programs[target] = _Program(
                target, path, (*(programs[target].sources if target in programs else ()), str(source))
            )
    return list(programs.values())
