"""PATH and PYTHONPATH such that each side runs its own tree, and no other copy of the project."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from pipeline.measure.work import Command
from pipeline.targets.project import Project
from pipeline.targets.target import entry_in
from variants.build.builds import Build


def own_tree_first(project: Project, build: Build, env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """A side's variables, with its search paths added; and warnings about paths that were left off."""
    warnings = []
    given = {**os.environ, **env}
    entry = entry_in(build.source, project.target.entries)
    roots = [folder for path in project.target.import_paths if (folder := build.source / path).is_dir()]
    names = {name for folder in (*roots, *([entry.parent] if entry else [])) for name in _importable(folder)}
    modules = [str(folder) for folder in roots]
    for item in filter(None, given.get("PYTHONPATH", "").split(os.pathsep)):
        own = _counterpart(project, build, item)
        if not own and names & _importable(Path(item)):
            warnings.append(f"{item} was left off PYTHONPATH, because it holds another copy of the project's modules.")
        else:
            modules.append(own or os.path.abspath(item))
    programs = [_counterpart(project, build, item) or item for item in os.get_exec_path(given) if item]
    if build.environment:
        # An editable install points into the user's checkout.
        modules += filter(None, (_counterpart(project, build, item) for item in build.environment.import_paths))
        programs.insert(0, str(build.environment.python.parent))
    found = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    if modules:
        found["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(modules))
    if programs != os.get_exec_path(given):
        found["PATH"] = os.pathsep.join(programs)
    return found, warnings


def shadowed_program(build: Build, command: Command) -> list[str]:
    """A warning where a bare name finds an installed program, though the side has its own of that name."""
    name = command.argv[0] if command.argv else os.sep
    found = None if os.sep in name else shutil.which(name, path=command.env.get("PATH"))
    folders = {"{build}": build.folder, "{source}": build.source}
    if found is None or any(map(Path(found).is_relative_to, folders.values())):
        return []
    return [
        f"Every side ran {found}, not its own {name}. If that is not meant, write {word}/{path} in the command."
        for word, folder in folders.items()
        for path in (name, f"bin/{name}")
        if shutil.which(folder / path)
    ][:1]


def _counterpart(project: Project, build: Build, item: str) -> str | None:
    """This side's own version of a folder in the user's checkout."""
    folder = Path(item).resolve()
    top = project.repository.root if project.repository and build.revision else project.place.folder
    if not folder.is_relative_to(top):
        return None
    own = os.path.normpath(build.source / os.path.relpath(folder, project.place.folder))
    return own if os.path.isdir(own) else None


def _importable(folder: Path) -> set[str]:
    found = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/*.py")}
    return found - {"setup", "conftest", "tests", "test", "docs", "__init__"}
