"""Point PATH, PYTHONPATH and the other search paths at a side's own files.

A search path of the user's may lead into their checkout, and every side would then run the same code. For example,
PYTHONPATH=~/project/lib must become the lib folder of each side's worktree. Whatever still leads to the wrong code is
caught in the warm-up.
"""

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

_OTHER_SEARCH_PATHS = ("LD_LIBRARY_PATH", "LD_PRELOAD", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH")


class SearchPaths:
    """Works out the variables of one side's runs."""

    def __init__(self, project: Project, build: Build, env: Mapping[str, str]) -> None:
        """`env` holds the variables that the user gave this side. They override those of a test."""
        self._project, self._build, self._env = project, build, env
        self._known: dict[tuple[tuple[str, str], ...], tuple[dict[str, str], list[str]]] = {}

    def variables(self, test_env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
        """Return all the variables that are set for a run, and warnings about folders that were left off a path."""
        key = tuple(test_env.items())
        if key not in self._known:
            env = {**self._from_source(test_env), **self._env}
            self._known[key] = self._redirected({**own_output_folders(self._build.source, env), **env})
        return self._known[key]

    def _from_source(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the relative items of PATH and PYTHONPATH made absolute.

        They are taken as relative to the side's project folder, where tests run.
        """

        def placed(item: str) -> str:
            return item if item.startswith(SCRATCH) else os.path.join(self._build.source, item)

        lists = {name: env[name].split(os.pathsep) for name in ("PATH", "PYTHONPATH") if name in env}
        return {**env, **{name: os.pathsep.join(map(placed, items)) for name, items in lists.items()}}

    def _redirected(self, env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
        """Return `env` with the search paths, inherited ones included, pointed at the side's own files."""
        full_env = {**os.environ, **env}
        redirected = {name: value for name, value in env.items() if name != "PYTHONPATH"}
        for name in ("PATH", *_OTHER_SEARCH_PATHS):
            items = os.get_exec_path(full_env) if name == "PATH" else full_env.get(name, "").split(os.pathsep)
            own_items = [place for item in items if item for place in self._places(name, item)]
            if name == "PATH" and self._build.environment:
                own_items.insert(0, str(self._build.environment.python.parent))
            if own_items != [item for item in items if item]:
                redirected[name] = os.pathsep.join(own_items)
        modules, warnings = self._modules(full_env)
        if modules:
            redirected["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(modules))
        return redirected, warnings

    def _places(self, name: str, item: str) -> list[str]:
        """Return the paths that take the place of one item of the search path `name`."""
        if SCRATCH in item or (name != "PATH" and not os.path.isabs(item)):
            return [item]
        counterpart = self._counterpart(item)
        if name != "LD_LIBRARY_PATH" and not (name in ("PATH", "LD_PRELOAD") and self._is_in_checkout(item)):
            return [counterpart or item]
        # The user's build folder or install prefix is not named like ours, so look for files of the same names among
        # those that the side's build made.
        if os.path.isfile(item):
            return [counterpart or self._products.get(os.path.basename(item), item)]
        names = sorted(os.listdir(item)) if os.access(item, os.R_OK) and not self._is_own(item) else []
        built = [file for file in names if file in self._products and (name == "PATH" or ".so" in file)]
        places = [counterpart] if counterpart else []
        places += [os.path.dirname(self._products[file]) for file in built]
        places.append(counterpart or item)
        return list(dict.fromkeys(places))

    @cached_property
    def _products(self) -> dict[str, str]:
        """The programs and libraries that the side's build made, by name."""
        build = self._build
        folders = (build.source, build.folder) if build.step_digest or not build.revision else ()
        paths = [folder / name for folder in folders for name in sorted(source_files(folder), key=len, reverse=True)]
        return {path.name: str(path) for path in paths if ".so" in path.name or os.access(path, os.X_OK)}

    def _modules(self, env: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """Return the items of the side's PYTHONPATH, and a warning for each of the user's items that is left off."""
        build, target, warnings = self._build, self._project.target, []
        entry = entry_in(build.source, target.entries)
        roots = [folder for path in target.import_paths if _is_import_root(folder := build.source / path)]
        project_modules = {
            name for folder in (*roots, *([entry.parent] if entry else [])) for name in _importable(folder)
        }
        modules = [str(folder) for folder in roots]
        for item in filter(None, env.get("PYTHONPATH", "").split(os.pathsep)):
            own_item = item if item.startswith(SCRATCH) or self._is_own(item) else self._counterpart(item)
            if not own_item and project_modules & _importable(Path(item)):
                warnings.append(
                    f"{item} was left off PYTHONPATH, because it holds another copy of the project's modules."
                )
            else:
                modules.append(own_item or os.path.abspath(item))
        # An editable install points into the user's checkout.
        installed = build.environment.import_paths if build.environment else _active_import_paths(env.get("PATH"))
        return [*modules, *filter(None, map(self._counterpart, installed))], warnings

    def _is_own(self, item: str) -> bool:
        """Return whether the path lies in this side's own tree or build folder."""
        build = self._build
        return os.path.isabs(item) and any(map(Path(item).is_relative_to, (build.tree or build.source, build.folder)))

    def _is_in_checkout(self, item: str) -> bool:
        return self._in_checkout(item) is not None

    def _in_checkout(self, item: str) -> Path | None:
        """If the item lies in one of the user's checkouts, return its path relative to the project's folder there.

        Return None for anything else, and for what all sides may share, such as a virtual environment in the checkout.
        """
        if SCRATCH in item or self._is_own(item):
            return None
        path, project = Path(item).resolve(), self._project
        if any(map(path.is_relative_to, project.target.recipe.shared)):
            return None
        tops = [(top, top / project.location.home) for top in project.territory.checkouts if self._build.revision]
        for top, home in sorted(tops or [(project.location.folder,) * 2], key=lambda pair: -len(pair[0].parts)):
            if path.is_relative_to(top):
                between = (folder for folder in (path, *path.parents) if top in folder.parents)
                return None if any(map(is_third_party, between)) else Path(os.path.relpath(path, home))
        return None

    def _counterpart(self, item: str) -> str | None:
        """Return this side's version of a path in the user's checkout, or None if there is none."""
        relative = self._in_checkout(item)
        path = os.path.normpath(self._build.source / relative) if relative else ""
        return path if os.path.exists(path) else None


def shadowed_program(build: Build, command: Command) -> list[str]:
    """Return a warning if PATH finds the command's program outside the side, although the side has one of that name."""
    name = command.argv[0] if command.argv else os.sep
    path = command.env.get("PATH")
    program = None if os.sep in name or SCRATCH in (path or "") else shutil.which(name, path=path)
    folders = {"{build}": build.folder, "{source}": build.source}
    own_folders = [
        *folders.values(),
        *([build.environment.python.parent] if build.environment and build.installed else []),
    ]
    if program is None or any(map(Path(program).is_relative_to, own_folders)):
        return []
    return [
        f"Every version ran {program}, not its own {name}. "
        f"If that is not meant, write {placeholder}/{path} in the command."
        for placeholder, folder in folders.items()
        for path in (name, f"bin/{name}")
        if shutil.which(folder / path)
    ][:1]


@cache
def _active_import_paths(path: str | None) -> tuple[str, ...]:
    """Return the import paths of the virtual environment whose `python3` is on this PATH, if there is one."""
    python = None if SCRATCH in (path or "") else shutil.which("python3", path=path)
    try:
        return ready_environment(python).import_paths if python and is_third_party(Path(python).parent.parent) else ()
    except UsageError:
        return ()


def _is_import_root(folder: Path) -> bool:
    """Return whether the folder may go on PYTHONPATH.

    It may not if it is itself a package and has a module such as types.py, which would hide the standard one.
    """
    is_package = (folder / "__init__.py").is_file()
    return folder.is_dir() and not (is_package and _importable(folder) & sys.stdlib_module_names)


def _importable(folder: Path) -> set[str]:
    """Return the names of the modules and packages in the folder, without those that many projects have."""
    names = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/*.py")}
    return names - {"setup", "conftest", "tests", "test", "docs", "__init__"}
