"""Find the script, module or compiled program that `hotspots` is to profile, and prepare its Python environment."""

import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.commands.hotspots.flags import HotspotsOptions
from pipeline.engine.sides import Side, ready_side
from pipeline.model.runs import SideInfo
from pipeline.targets import config as configuration
from pipeline.targets import configured
from pipeline.targets.project import KNOWN, Project, checked_out, location_of
from pipeline.targets.rocprof_compute import target as rocprof_compute
from pipeline.targets.rocprof_compute.program import ENTRIES
from pipeline.targets.rocprof_compute.program import variables as rocprof_variables
from pipeline.targets.target import ProjectLocation, Target, entry_in
from variants.build.builder import Builder
from variants.build.builds import Build, Recipe
from variants.build.environments import ready_environment
from variants.build.file_kinds import is_elf
from variants.git.repository import Repository
from variants.system.cache import Workdir
from variants.system.errors import UsageError


@dataclass(frozen=True)
class Program:
    root: Path
    entry: Path | None
    """The script or the compiled program to run, or None if the program is a module."""
    requirements: str | None = None
    import_paths: tuple[str, ...] = ()
    module: str = ""
    packages: tuple[str, ...] = ()
    install: bool | None = None
    is_compiled: bool = False
    """Whether `entry` is a program that runs by itself, rather than a Python script."""

    @property
    def name(self) -> str:
        return self.entry.name if self.entry else self.module

    @property
    def words(self) -> tuple[str, ...]:
        """The words between the interpreter and the arguments."""
        return (str(self.entry),) if self.entry else ("-m", self.module)

    @property
    def is_rocprof_compute(self) -> bool:
        return self.name in [Path(entry).name for entry in ENTRIES]


def find_program(
    options: HotspotsOptions, start: Path, repository: Repository | None
) -> tuple[Program, tuple[str, ...]]:
    """Find the program to profile, and return it with its arguments.

    It is named by --entry, by a configuration, or by a checkout of rocprof-compute. Failing those, it is the first word
    after `--`.
    """
    if options.source_dir and not options.source_dir.is_dir():
        raise UsageError(f"--source-dir: {options.source_dir} is not a folder. Name the project's folder.")
    source_dir = options.source_dir.resolve() if options.source_dir else None
    top = source_dir or (repository.root if repository else start)
    start = source_dir or start
    file = options.config.resolve() if options.config else configuration.find(start, top)
    program = _configured(file, source_dir or location_of(file.parent, start, repository).folder) if file else None
    program = program or rocprof_compute_at(start, top)
    if options.entry:
        program = _with_entry(options.entry, program, source_dir, top)
        return replace(program, is_compiled=program.entry is not None and is_elf(program.entry)), options.args
    if program is None and options.args and re.fullmatch(r"python[\d.]*|.*\.py", Path(options.args[0]).name):
        raise UsageError("Name a Python script with --entry, and give only its arguments after --.")
    if program is None and options.args and (executable := shutil.which(options.args[0])):
        return Program(top, Path(executable).absolute(), is_compiled=True), options.args[1:]
    if program is None and options.args and "/" in options.args[0]:
        raise UsageError(
            f"{options.args[0]} is not a program that can be run. Build it first, or name a Python script with --entry."
        )
    if program is None:
        raise UsageError(
            f"Found no {' or '.join(ENTRIES[:2])} under {start}, and no entry in a {configuration.FILE_NAME}. "
            "Name the project's folder with --source-dir, a script with --entry, or a compiled program after --."
        )
    if program.entry and not program.entry.is_file():
        raise UsageError(f"{file}: there is no {program.entry}. Correct entry, or name the script with --entry.")
    return program, options.args


def _configured(file: Path, root: Path) -> Program | None:
    table = configuration.load(file).target
    if not (table.entry or table.module):
        return None
    if table.requirements and not (root / table.requirements).is_file():
        raise UsageError(f"{file}: there is no {root / table.requirements}. Correct requirements.")
    entry, module = root / table.entry if table.entry else None, table.module or ""
    return Program(
        root, entry, table.requirements, configured.IMPORT_PATHS, module, tuple(table.packages), table.install
    )


def rocprof_compute_at(start: Path, top: Path) -> Program | None:
    location = checked_out(KNOWN[rocprof_compute.NAME], start, top)
    entry = entry_in(location.folder, ENTRIES) if location else None
    return Program(location.folder, entry, "requirements.txt") if location and entry else None


def _with_entry(name: Path, program: Program | None, source_dir: Path | None, top: Path) -> Program:
    """Return the program for --entry. It keeps the settings of the project that was found, if the script lies in it."""
    places = [*([source_dir / name] if source_dir else []), name, *([program.root / name] if program else [])]
    entry = next((place.parent.resolve() / place.name for place in places if place.is_file()), None)
    if entry is None:
        raise UsageError(f"--entry: there is no file {name}. Name the Python script to profile.")
    if program and entry.is_relative_to(program.root):
        return replace(program, entry=entry)
    return Program(source_dir or (top if entry.resolve().is_relative_to(top) else entry.resolve().parent), entry)


def made_ready(program: Program, python: str | None, workdir: Workdir) -> Side:
    """Give a Python program its environment, and return the program as the only side of an experiment."""
    if program.is_compiled:
        return Side(SideInfo("program"), Build("program", None, program.root, program.root, (), None, ""))
    has_requirements = program.requirements and (program.root / program.requirements).is_file()
    if not (has_requirements or program.packages or program.install):
        # A script that states no requirements probably relies on the packages that the user has installed.
        python = python or shutil.which("python3") or sys.executable
    entries = (str(program.entry),) if program.entry else ()
    recipe = Recipe(
        homes=(".",),
        measured=entries or (configuration.FILE_NAME,),
        python=True,
        requirements=program.requirements,
        packages=program.packages,
        install=program.install,
        any_python=program.is_rocprof_compute,
    )
    builder = Builder(None, workdir, recipe, ready_environment(python) if python else None)
    variables = rocprof_variables if program.is_rocprof_compute else None
    target = Target(program.root.name, recipe, {}, entries, import_paths=program.import_paths, variables=variables)
    project = Project(None, ProjectLocation(program.root, "."), target, workdir)
    (build,), warnings = builder.finish([builder.from_folder("program", program.root)])
    side = ready_side(project, build, {})
    return replace(side, warnings=(*warnings, *side.warnings))
