"""Recognises benchmark suites of asv and of pytest-benchmark."""

import ast
import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from pipeline.commands.init.draft import Finding, literal
from pipeline.commands.init.python_project import PythonProject, nodes
from pipeline.commands.init.tree import LIMIT_MB, Tree, benchmark_folder
from pipeline.targets.asv.settings import nearest
from variants.build.harness import is_within
from variants.system.errors import UsageError
from variants.system.text import read_commented_json

_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


def asv_suite(tree: Tree, project: PythonProject) -> Finding | None:
    file = nearest(tree.names)
    if not file:
        return None
    settings = read_commented_json(tree.folder / file, "asv's configuration", LIMIT_MB)
    named = settings.get("benchmark_dir") or "benchmarks"
    if not isinstance(named, str):
        raise UsageError(f"{tree.folder / file}: benchmark_dir is {named!r}. Make it a folder's name, in quotes.")
    folder = posixpath.normpath(posixpath.join(posixpath.dirname(file), named))
    benchmarks = [name for name in tree.names if name.endswith(".py") and (folder == "." or is_within(name, [folder]))]
    if not benchmarks:
        note = f"{file} says that the benchmarks are in {folder}, but the project has no Python file there."
        return Finding(f"{file}, without benchmarks", notes=[note])
    matrix = settings.get("matrix")
    matrix = matrix.get("req", matrix) if isinstance(matrix, dict) else None
    listed = [name.removeprefix("pip+") for name in matrix] if isinstance(matrix, dict) else []
    packages, notes = project.needs(benchmarks, listed)
    # Every side gets the same copy of the files under the `harness` key, so the whole project must not be listed.
    harness = [file] if folder == "." else [folder, file]
    tests = {"asv": {"format": "asv"}}
    return Finding(f"an asv suite in {folder}", harness=harness, packages=packages, tests=tests, notes=notes)


def pytest_suite(tree: Tree, project: PythonProject) -> Finding | None:
    files = [name for name in tree.own(r"(?i)(test|bench|perf).*\.py$") if _has_benchmarks(tree.text(name))]
    if not files:
        return None
    places = list(dict.fromkeys(benchmark_folder(name) or name for name in files))
    above = {f"{folder}/conftest.py".removeprefix("./") for name in files for folder in PurePosixPath(name).parents}
    loaded = [name for name in tree.names if name in above or (name.endswith(".py") and is_within(name, places))]
    packages, notes = project.needs(loaded)
    arguments = [f"./{place}" if place.startswith(("-", "@")) else place for place in places]
    words = [*arguments, "--benchmark-only", *_overrides(tree, [name for name in files if name not in places])]
    test = {"command": ["{python}", "-m", "pytest", *map(literal, words)], "format": "pytest-benchmark"}
    return Finding(
        f"a pytest-benchmark suite in {', '.join(places)}",
        harness=places,
        packages=["pytest-benchmark", *packages],
        tests={"pytest": test},
        notes=notes,
    )


def _has_benchmarks(source: str) -> bool:
    functions = (node for node in nodes(source) if isinstance(node, ast.FunctionDef)) if "benchmark" in source else ()
    return any(function.name.startswith(("test", "bench")) and _calls_the_fixture(function) for function in functions)


def _calls_the_fixture(function: ast.FunctionDef) -> bool:
    """Returns whether the function uses pytest-benchmark's fixture `benchmark`.

    A helper function may have a parameter of that name too, but would only read its fields.
    """
    if "benchmark" not in [argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)]:
        return False
    return function.name.startswith("test") or bool(re.search(r"\bbenchmark(\(|\.pedantic)", ast.unparse(function)))


def _overrides(tree: Tree, files: Sequence[str]) -> list[str]:
    """Returns the options that pytest needs to run the benchmarks in these files, despite the project's settings."""
    settings = "\n".join(map(tree.text, _PYTEST_FILES))
    options = []
    if "addopts" in settings:
        # The project's addopts often turn benchmarks off, or turn on coverage and plug-ins that are not installed here.
        mode = re.search(r"--import-mode\W+(\w+)", settings)
        options += ["-o", f"addopts=--import-mode={mode[1]}" if mode else "addopts="]
    names = {posixpath.basename(name) for name in files}
    if unusual := [name for name in names if not re.fullmatch(r"test_.*|.*_test\.py", name)]:
        patterns = sorted({_file_pattern(name) for name in unusual})
        options += ["-o", f"python_files={' '.join(['test_*.py', '*_test.py', *patterns])}"]
    return options


def _file_pattern(name: str) -> str:
    """Returns a pattern for pytest's `python_files` that matches the name: `bench_*.py` for `bench_sort.py`.

    Spaces separate the patterns, so a space in a name becomes `?`.
    """
    return re.sub(r"^(bench\w*?_).*|\s", lambda match: f"{match[1]}*.py" if match[1] else "?", name)
