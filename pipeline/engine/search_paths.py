"""Point the usual search paths at a side's own files. What goes astray all the same is caught in the warm-up."""

import os
import shutil
import sys
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

from pipeline.measure.work import SCRATCH, Command
from pipeline.targets.project import Project
from pipeline.targets.target import entry_in
from variants.build.builds import Build
from variants.build.environments import ready_environment
from variants.build.redirection import own_output_folders
from variants.system.errors import UsageError
from variants.system.files import is_third_party, source_files

_OTHERS = ("LD_LIBRARY_PATH", "LD_PRELOAD", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH")


class SearchPaths:
    def __init__(self, project: Project, build: Build, env: Mapping[str, str]) -> None:
        """`env` holds the side's own variables, which go before a test's."""
        self._project, self._build, self._env = project, build, env
        self._known: dict[tuple[tuple[str, str], ...], tuple[dict[str, str], list[str]]] = {}

    def variables(self, of_test: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
        """All that is set for a run; and warnings about paths that were left off."""
        key = tuple(of_test.items())
        if key not in self._known:
            given = {**self._from_source(of_test), **self._env}
            self._known[key] = self._redirected({**own_output_folders(self._build.source, given), **given})
        return self._known[key]

    def _from_source(self, env: Mapping[str, str]) -> dict[str, str]:
        """A test runs in its side's project folder, so that is where its relative paths start."""

        def placed(item: str) -> str:
            return item if item.startswith(SCRATCH) else os.path.join(self._build.source, item)

        lists = {name: env[name].split(os.pathsep) for name in ("PATH", "PYTHONPATH") if name in env}
        return {**env, **{name: os.pathsep.join(map(placed, items)) for name, items in lists.items()}}

    def _redirected(self, env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
        given = {**os.environ, **env}
        found = {name: value for name, value in env.items() if name != "PYTHONPATH"}
        for name in ("PATH", *_OTHERS):
            items = os.get_exec_path(given) if name == "PATH" else given.get(name, "").split(os.pathsep)
            own = [place for item in items if item for place in self._places(name, item)]
            if name == "PATH" and self._build.environment:
                own.insert(0, str(self._build.environment.python.parent))
            if own != [item for item in items if item]:
                found[name] = os.pathsep.join(own)
        modules, warnings = self._modules(given)
        if modules:
            found["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(modules))
        return found, warnings

    def _places(self, name: str, item: str) -> list[str]:
        """What stands for one item of a search path."""
        if SCRATCH in item or (name != "PATH" and not os.path.isabs(item)):
            return [item]
        own = self._counterpart(item)
        if name != "LD_LIBRARY_PATH" and not (name in ("PATH", "LD_PRELOAD") and self._is_in_checkout(item)):
            return [own or item]
        # The user's build folder or install prefix has another name than ours, but holds files of the same names.
        if os.path.isfile(item):
            return [own or self._products.get(os.path.basename(item), item)]
        names = sorted(os.listdir(item)) if os.access(item, os.R_OK) and not self._is_own(item) else []
        wanted = [one for one in names if one in self._products and (name == "PATH" or ".so" in one)]
        return list(
            dict.fromkeys(
                [*filter(None, [own]), *(os.path.dirname(self._products[one]) for one in wanted), own or item]
            )
        )

    @cached_property
    def _products(self) -> dict[str, str]:
        """The programs and libraries that the side's build made, by name."""
        build = self._build
        folders = (build.source, build.folder) if build.step_digest or not build.revision else ()
        paths = [folder / name for folder in folders for name in sorted(source_files(folder), key=len, reverse=True)]
        return {path.name: str(path) for path in paths if ".so" in path.name or os.access(path, os.X_OK)}

    def _modules(self, given: Mapping[str, str]) -> tuple[list[str], list[str]]:
        build, target, warnings = self._build, self._project.target, []
        entry = entry_in(build.source, target.entries)
        roots = [folder for path in target.import_paths if _is_import_root(folder := build.source / path)]
        names = {name for folder in (*roots, *([entry.parent] if entry else [])) for name in _importable(folder)}
        modules = [str(folder) for folder in roots]
        for item in filter(None, given.get("PYTHONPATH", "").split(os.pathsep)):
            own = item if item.startswith(SCRATCH) or self._is_own(item) else self._counterpart(item)
            if not own and names & _importable(Path(item)):
                warnings.append(
                    f"{item} was left off PYTHONPATH, because it holds another copy of the project's modules."
                )
            else:
                modules.append(own or os.path.abspath(item))
        # An editable install points into the user's checkout.
        installed = build.environment.import_paths if build.environment else _active_import_paths(given.get("PATH"))
        return [*modules, *filter(None, map(self._counterpart, installed))], warnings

    def _is_own(self, item: str) -> bool:
        build = self._build
        return os.path.isabs(item) and any(map(Path(item).is_relative_to, (build.tree or build.source, build.folder)))

    def _is_in_checkout(self, item: str) -> bool:
        return self._in_checkout(item) is not None

    def _in_checkout(self, item: str) -> Path | None:
        """The path from the project's folder, for an item in one of the user's checkouts."""
        if SCRATCH in item or self._is_own(item):
            return None
        path, project = Path(item).resolve(), self._project
        if any(map(path.is_relative_to, project.target.recipe.shared)):
            return None
        tops = [(top, top / project.place.home) for top in project.territory.checkouts if self._build.revision]
        for top, home in sorted(tops or [(project.place.folder,) * 2], key=lambda pair: -len(pair[0].parts)):
            if path.is_relative_to(top):
                between = (one for one in (path, *path.parents) if top in one.parents)
                return None if any(map(is_third_party, between)) else Path(os.path.relpath(path, home))
        return None

    def _counterpart(self, item: str) -> str | None:
        """This side's own version of a folder or file in the user's checkout."""
        relative = self._in_checkout(item)
        own = os.path.normpath(self._build.source / relative) if relative else ""
        return own if os.path.exists(own) else None


def shadowed_program(build: Build, command: Command) -> list[str]:
    """A warning where a bare name finds an installed program, though the side has its own of that name."""
    name = command.argv[0] if command.argv else os.sep
    path = command.env.get("PATH")
    found = None if os.sep in name or SCRATCH in (path or "") else shutil.which(name, path=path)
    folders = {"{build}": build.folder, "{source}": build.source}
    own = [*folders.values(), *([build.environment.python.parent] if build.environment and build.installed else [])]
    if found is None or any(map(Path(found).is_relative_to, own)):
        return []
    return [
        f"Every side ran {found}, not its own {name}. If that is not meant, write {word}/{path} in the command."
        for word, folder in folders.items()
        for path in (name, f"bin/{name}")
        if shutil.which(folder / path)
    ][:1]


@cache
def _active_import_paths(path: str | None) -> tuple[str, ...]:
    """Those of the virtual environment that a command's `python3` is from, if any."""
    python = None if SCRATCH in (path or "") else shutil.which("python3", path=path)
    try:
        return ready_environment(python).import_paths if python and is_third_party(Path(python).parent.parent) else ()
    except UsageError:
        return ()


def _is_import_root(folder: Path) -> bool:
    """A src/ that is itself a package may well have a types.py, which would hide the standard one."""
    is_package = (folder / "__init__.py").is_file()
    return folder.is_dir() and not (is_package and _importable(folder) & sys.stdlib_module_names)


def _importable(folder: Path) -> set[str]:
    found = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/*.py")}
    return found - {"setup", "conftest", "tests", "test", "docs", "__init__"}
