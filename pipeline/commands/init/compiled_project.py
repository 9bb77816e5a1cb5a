"""Recognises a project of CMake, Cargo or Go, and writes a build that is optimised and can be profiled."""

import posixpath
import re
from collections.abc import Sequence

from pipeline.commands.init.draft import Finding, TargetSetting, literal
from pipeline.commands.init.hip_project import HipCode, build_without_cmake
from pipeline.commands.init.tree import Tree

# -g1 adds the lines and the inlined functions, which is all that a profile needs. It does not change the code. CMake
# reads these variables at the first configuration, and a project's own flags are added to them.
_WITH_LINES = 'CFLAGS="${CFLAGS-} -g1" CXXFLAGS="${CXXFLAGS-} -g1"'
_BUILT_BY_ITS_PACKAGE = re.compile(r"(?i)cmake|scikit.build|skbuild|maturin|setuptools.rust")


def cmake_settings(options: Sequence[str], targets: Sequence[str], hip: HipCode | None) -> list[TargetSetting]:
    """Returns the keys that build a CMake project. The options and targets are words that are quoted for a shell."""
    start = f'export {hip.assignments}; {_WITH_LINES} HIPFLAGS="${{HIPFLAGS-}} -g1"' if hip else _WITH_LINES
    options = [*options, *(hip.cmake_options if hip else ())]
    configure = " ".join([start, 'cmake -B "$0" -DCMAKE_BUILD_TYPE=Release', *options, '"$@"'])
    build = " ".join(['cmake --build "$0" -j "$(nproc)"', *(["--target", *targets] if targets else [])])
    comment = '"$0" is the build folder, and "$@" is what --cmake-args gives. -g1 adds line numbers for profiles.'
    return [
        TargetSetting("build", ["sh", "-c", literal(f"{configure} && {build}"), "{build}"], comment),
        TargetSetting("incremental", True, "CMake notices what has changed, so a build folder is kept."),
    ]


def compiled_project(tree: Tree, hip: HipCode | None) -> Finding | None:
    """Returns the build of a project without Google Benchmark, unless installing its Python package builds it."""
    if _BUILT_BY_ITS_PACKAGE.search(tree.text("pyproject.toml") + tree.text("setup.py")):
        return None
    if "CMakeLists.txt" in tree.names:
        return Finding("a CMake project", cmake_settings(["-S", "."], [], hip), example=[_cmake_program(tree)])
    if "Cargo.toml" in tree.names:
        return _cargo_project(tree)
    is_a_package = "setup.py" in tree.names or "pyproject.toml" in tree.names
    return build_without_cmake(tree, hip) if hip and not is_a_package else _go_benchmarks(tree)


def _cmake_program(tree: Tree) -> str:
    """Guesses the path of the project's first program, as an example of a test's command."""
    for script in sorted(tree.own(r"(^|/)CMakeLists\.txt$"), key=lambda name: name.count("/")):
        if target := re.search(r"(?im)^\s*add_executable\s*\(\s*([\w.+-]+)\s", tree.text(script)):
            return posixpath.join("{build}", literal(posixpath.dirname(script)), target[1])
    return "{build}/PROGRAM"


def _cargo_project(tree: Tree) -> Finding:
    variables = ["CARGO_PROFILE_RELEASE_DEBUG=1", "CARGO_PROFILE_RELEASE_STRIP=none"]
    build = ["env", *variables, "cargo", "build", "--release", "--target-dir", "{build}"]
    settings = [
        TargetSetting("build", build, "The two variables add the debug information that gives a profile its lines."),
        TargetSetting("incremental", True, "Cargo notices what has changed, so a build folder is kept."),
    ]
    manifest = tree.text("Cargo.toml")
    tables = (r"\[\[bin\]\]", *([r"\[package\]"] if "src/main.rs" in tree.names else []))
    names = (re.search(rf"(?m)^{table}[^[]*?^name\s*=\s*[\"']([\w-]+)", manifest) for table in tables)
    program = next((name[1] for name in names if name), "PROGRAM")
    return Finding("a Cargo project", settings, example=[f"{{build}}/release/{program}"])


def _go_benchmarks(tree: Tree) -> Finding | None:
    if "go.mod" not in tree.names:
        return None
    files = [name for name in tree.own(r"_test\.go$") if re.search(r"(?m)^func Benchmark", tree.text(name))]
    if not files:
        return None
    test = {"command": ["go", "test", "-run=^$", "-bench=.", "./..."], "format": "go"}
    return Finding("benchmarks of Go", tests={"go": test})
