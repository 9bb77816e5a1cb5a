"""From tests and builds to the jobs that workers run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.measure.overlay import overlay_for
from pipeline.measure.work import Command, Job, Profiling
from pipeline.model.runs import Case, TestInfo
from pipeline.secrets import Masker
from pipeline.settings.options import Options
from pipeline.targets.project import Project
from pipeline.targets.target import Setting, Test, entry_in
from variants.builds import Build
from variants.cache import digest
from variants.errors import UsageError

DEFAULT_TIMEOUT_S = 600.0


@dataclass(frozen=True)
class Contender:
    """A side that is to be measured."""

    build: Build
    env: Mapping[str, str]


def make_jobs(
    project: Project,
    options: Options,
    tests: Sequence[Test],
    contenders: Sequence[Contender],
    reference: Build,
    warnings: list[str],
    *,
    profiled: bool,
) -> tuple[list[Job], list[TestInfo]]:
    envs = {one.build.name: {**_own_tree_first(project, one.build, warnings), **one.env} for one in contenders}
    profilers = {one.build.name: _profiling(project, options, one.build, warnings) for one in contenders if profiled}
    jobs, infos = [], []
    for test in tests:
        digests = {}
        for size in () if test.skipped else test.sizes:
            commands = {}
            for build in (one.build for one in contenders):
                command = test.command(Setting(build, reference, size, project.workdir))
                commands[build.name] = _completed(command, build, envs[build.name], profilers.get(build.name))
            timeout_s = options.timeout or test.timeout_s or DEFAULT_TIMEOUT_S
            jobs.append(Job(Case(test.name, size), commands, timeout_s, not test.unchecked, test.ignore_output))
            # Frozen inputs lie in folders named by their content.
            given = test.command(Setting(reference, reference, size, project.workdir)).inputs
            digests[str(size)] = digest(test.shown, test.ignore_output, test.unchecked, [i.source for i in given])
        if test.warning and not test.skipped:
            warnings.append(test.warning)
        shown = Masker()(test.shown)
        infos.append(
            TestInfo(test.name, test.sizes, test.size_label, False, shown, test.skipped, test.unchecked, digests)
        )
    return jobs, infos


def _completed(command: Command, build: Build, env: Mapping[str, str], profiling: Profiling | None) -> Command:
    paths = {str(build.folder): "{build}", str(build.source): "{source}"}
    if build.environment:
        paths[str(build.environment.python.parent.parent)] = "{env}"
    return replace(
        command,
        env={**command.env, **env},
        profiling=profiling if command.is_script else None,
        paths={path: word for path, word in paths.items() if len(Path(path).parts) > 2},
    )


def _profiling(project: Project, options: Options, build: Build, warnings: list[str]) -> Profiling | None:
    if build.environment is None or not project.target.entries:
        return None
    try:
        return Profiling(build.source, overlay_for(build.environment, project.workdir), options.scalene_args)
    except UsageError as error:
        cause = str(error).splitlines()[-1].strip()
        warnings.append(
            f"No hotspots: Scalene could not be installed for Python {build.environment.version} ({cause})."
        )
        return None


def _own_tree_first(project: Project, build: Build, warnings: list[str]) -> dict[str, str]:
    """PATH and PYTHONPATH such that this side imports its own tree, and no other copy of the project."""
    entry = entry_in(build.source, project.target.entries)
    roots = [folder for path in project.target.import_paths if (folder := build.source / path).is_dir()]
    names = {name for folder in (*roots, *([entry.parent] if entry else [])) for name in _importable(folder)}
    kept = [str(folder) for folder in roots]

    def own(item: str) -> str | None:
        """This side's counterpart of a folder in the user's checkout."""
        folder = Path(item).resolve()
        if folder.is_relative_to(project.place.folder):
            counterpart = build.source / folder.relative_to(project.place.folder)
            return str(counterpart) if counterpart.is_dir() else None
        return None

    for item in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        if not own(item) and names & _importable(Path(item)):
            warnings.append(f"{item} was left off PYTHONPATH, because it holds another copy of the project's modules.")
        else:
            kept.append(own(item) or os.path.abspath(item))
    programs = [own(item) or item for item in os.get_exec_path() if item]
    if build.environment:
        programs.insert(0, str(build.environment.python.parent))
    env = {"PYTHONPATH": os.pathsep.join(dict.fromkeys(kept))} if kept else {}
    return env if programs == os.get_exec_path() else {**env, "PATH": os.pathsep.join(programs)}


def _importable(folder: Path) -> set[str]:
    found = {path.stem for path in folder.glob("*.py")} | {path.parent.name for path in folder.glob("*/*.py")}
    return found - {"setup", "conftest", "tests", "test", "docs", "__init__"}
