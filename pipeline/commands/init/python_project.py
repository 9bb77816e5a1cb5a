"""Examines a Python project: how it is installed, and which of its declared packages the benchmarks need."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from pipeline.commands.init.draft import Finding, TargetSetting
from pipeline.commands.init.tree import LIMIT_MB, Tree
from pipeline.model.names import listing
from variants.system.text import read_toml

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(\[[\w, -]*\])?\s*($|[<>=!~;(#@])")
# Well-known packages that are imported under another name.
_IMPORTED_AS = {"yaml": "pyyaml", "pil": "pillow", "sklearn": "scikit_learn", "attr": "attrs", "bs4": "beautifulsoup4"}
_SUPPLIED = ("pytest", "_pytest", "pytest_benchmark", "asv", "asv_runner")
"""Imports of the benchmark frameworks themselves, which do not count among the packages that benchmarks need."""


class PythonProject:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        file = tree.folder / "pyproject.toml"
        self._settings = read_toml(file, "a project file", LIMIT_MB) if file.is_file() else {}

    def finding(self) -> Finding | None:
        """Returns how each side's package or dependencies are to be installed, or None if the project does not say."""
        tree, is_described = self._tree, bool(self._table("project") or self._table("tool", "poetry"))
        is_built = bool(self._table("build-system")) and (is_described or "[metadata]" in tree.text("setup.cfg"))
        is_refused = False in (
            self._table("tool", "uv").get("package"),
            self._table("tool", "poetry").get("package-mode"),
        )
        if (is_built or "setup(" in tree.text("setup.py")) and not is_refused:
            comment = "Build and install each version's own package, with its dependencies."
            return Finding("a Python package", [TargetSetting("install", True, comment)])
        if is_described:
            comment = "Each version gets its own dependencies, and its own package if that can be built."
            return Finding("a Python project", [TargetSetting("requirements", "pyproject.toml", comment)])
        if "requirements.txt" in tree.names:
            comment = "Each version gets the packages of its own copy."
            return Finding("Python requirements", [TargetSetting("requirements", "requirements.txt", comment)])
        return None

    def needs(self, files: Sequence[str], matrix: Sequence[str] = ()) -> tuple[list[str], list[str]]:
        """Returns the packages that these files import, and a note on any that the project declares nowhere.

        Only declared names are taken, since a guessed one could be anybody's package. `matrix` has the names in the
        `matrix` of asv's configuration, which count as declared.
        """
        imports = {name for file in files for name in _imports(self._tree.text(file))}
        optional, required = {_key(name): name for name in self._optional()}, set(map(_key, self._required()))
        declared = {_key(name): name for name in _names(list(matrix))} | optional
        # The matrix may also hold conda's names and build tools, so it is not taken whole. But an optional dependency
        # that it lists is needed, even if no benchmark imports it.
        packages = {optional[key] for key in map(_key, matrix) if key in optional and key not in required}
        unknown: set[str] = set()
        beside = {PurePosixPath(file).stem for file in files}
        for name in imports:
            top, *below = name.split(".")
            if top in self._own_modules or (top in beside and _key(top) not in declared):
                # One of the project's modules that is named after an optional dependency, such as `mylib.numba`,
                # usually needs that dependency.
                packages |= {declared[part] for part in below if part in declared and part not in required}
            elif top not in sys.stdlib_module_names and top not in _SUPPLIED:
                key = _key(top)
                keys = (key, _IMPORTED_AS.get(key), f"python_{key}", f"py{key}", f"{key}_py")
                if required.isdisjoint(keys):
                    if package := next((declared[spelling] for spelling in keys if spelling in declared), None):
                        packages.add(package)
                    else:
                        unknown.add(top)
        note = (
            f"The benchmarks import {listing(sorted(unknown))}, which the project does not declare. If a run fails "
            "for that, add it to packages under [target]."
        )
        return sorted(packages), [note] if unknown else []

    @cached_property
    def _own_modules(self) -> set[str]:
        """The top-level names under which the project's own code can be imported.

        A module inside a package is left out. It is not imported under its bare name, and it may well be named after
        the third-party package that it supports.
        """
        files = list(map(PurePosixPath, self._tree.own(r"\.pyx?$")))
        packages = {file.parent for file in files if file.name == "__init__.py" and file.parent.name not in ("", "src")}
        return {path.stem for file in files for path in (file, *file.parents) if path.parent not in packages}

    def _required(self) -> Iterator[str]:
        """Yields the names of the dependencies that are installed with the project."""
        yield from _names(self._table("project").get("dependencies"))
        for name, wanted in self._table("tool", "poetry", "dependencies").items():
            if not (isinstance(wanted, dict) and wanted.get("optional")):
                yield name
        if (finding := self.finding()) and finding.settings[0].value == "requirements.txt":
            yield from _names(self._tree.text("requirements.txt").splitlines())

    def _optional(self) -> Iterator[str]:
        """Yields the names of all other packages that the project declares: extras, groups and requirements files."""
        for table in (self._table("project", "optional-dependencies"), self._table("dependency-groups")):
            yield from (name for group in table.values() for name in _names(group))
        yield from _names(self._table("tool", "uv").get("dev-dependencies"))
        groups = [("group", name, "dependencies") for name in self._table("tool", "poetry", "group")]
        for keys in (("dependencies",), ("dev-dependencies",), *groups):
            yield from _names(list(self._table("tool", "poetry", *keys)))
        for file in self._tree.own(r"requirements[^/]*(/[^/]+)?\.(txt|in)$"):
            yield from _names(self._tree.text(file).splitlines())
        for arguments in re.findall(r"(?s)(?:_requires?|_deps)\W+[\[{].*?\n\s*[\]}]", self._tree.text("setup.py")):
            yield from _names(re.findall(r"""["']([^"']+)["'](?!\s*:)""", arguments))

    def _table(self, *keys: str) -> dict[str, Any]:
        table: Any = self._settings
        for key in keys:
            table = table.get(key) if isinstance(table, dict) else None
        return table if isinstance(table, dict) else {}


def nodes(source: str) -> Iterator[ast.AST]:
    """Returns all nodes of the source's syntax tree, or none if this version of Python cannot parse it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.walk(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return iter(())


def _imports(source: str) -> Iterator[str]:
    for node in nodes(source):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _names(requirements: object) -> list[str]:
    """Returns the package names in a list of requirements, such as 'numpy' for 'numpy>=1.20'."""
    lines = [line for line in requirements if isinstance(line, str)] if isinstance(requirements, list) else []
    # A requirement that comes from a URL is left out, since it is not the index's package of that name.
    return [match[1] for match in map(_NAME.match, lines) if match and match[3] != "@"]


def _key(name: str) -> str:
    """Normalises a package's name for comparison: 'Foo-Bar' becomes 'foo_bar'."""
    return re.sub(r"[-_.]+", "_", name).lower()
